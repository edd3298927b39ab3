# SPDX-License-Identifier: GPL-2.0
"""perf funcstat diff, on real reports."""

import json

import pytest

from harness import ROOT

pytestmark = pytest.mark.on("host")

FORMAT_1 = ROOT / "tests/fixtures/report-format-1.json"


def diff(machine, arguments):
    return machine.run(f"perf funcstat diff {arguments}", check=False)


def change(machine, arguments, event, figure="per-call"):
    rows = map(json.loads, machine.run(f"perf funcstat diff -j {arguments}").stdout.splitlines())
    (row,) = (row for row in rows if row.get("event") == event)
    return row[figure]


def test_limit_across_a_rebuild(machine):
    old = machine.build("faults.c", name="old")
    new = machine.build("faults.c", name="new", flags="-O1 -no-pie")
    machine.run(f"perf stat -j -o old.json -r 2 -f hot {old} 100 4")
    machine.run(f"perf stat -j -o new.json -r 2 -f hot -f main {new} 50 5")

    assert change(machine, "old.json new.json", "page-faults") == {
        "old": 4,
        "new": 5,
        "change-pcnt": 25,
        "margin": 0,
        "verdict": "worse",
    }
    assert change(machine, "old.json new.json", "page-faults", "total")["change-pcnt"] == -37.5
    failed = diff(machine, "--fail-above page-faults=20 old.json new.json")
    assert failed.status == 1
    assert "REGRESSION" in failed.stdout
    assert "only in the new report: main (new)" in failed.stdout
    assert diff(machine, "old.json new.json").status == 0
    assert diff(machine, "old.json new.json --fail-above page-faults=30").status == 0
    backwards = diff(machine, "new.json old.json --fail-above page-faults=0")
    assert backwards.status == 2 and "cannot judge main" in backwards.stderr
    assert (
        diff(machine, "old.json new.json --fail-above 1e9 --fail-above page-faults=20").status == 1
    )


def test_intervals_appended_runs_and_standard_error(machine):
    arguments = f"-e page-faults -f ramp {machine.build('spread.c')}"
    machine.run(f"perf stat -j -o intervals.json -I 20 {arguments}")
    machine.run(f"perf stat -j -o appended.json -I 20 --summary {arguments}")
    machine.run(f"perf stat -j {arguments} >> appended.json 2>&1")
    files = "intervals.json appended.json"
    assert "2 runs" in diff(machine, files).stdout
    per_call = change(machine, files, "page-faults")
    assert (per_call["old"], per_call["new"], per_call["verdict"]) == (100.5, 100.5, "same")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good.json missing.json", "cannot read missing.json: No such file"),
        ("good.json .", "Is a directory"),
        ("good.json empty.json", "empty.json is empty"),
        ("cut.json good.json", "cut.json: line 10 is truncated"),
        ("good.json", "needs two reports"),
        ("--fail-above many good.json good.json", "[EVENT=]PERCENT"),
        ("--fail-above nope=5 good.json good.json", "nope"),
        ("--html good.json good.json good.json", "would overwrite"),
        ("good.json good.json > /dev/full", "No space left"),
    ],
)
def test_bad_input_gives_status_2(machine, arguments, message):
    lines = FORMAT_1.read_text().splitlines(keepends=True)
    machine.write("good.json", "".join(lines))
    machine.write("cut.json", "".join(lines[:9]) + lines[9][:60])
    machine.write("empty.json", "")
    result = diff(machine, arguments)
    assert result.status == 2
    assert message in result.stderr
    assert machine.read("good.json") == FORMAT_1.read_text()
