# SPDX-License-Identifier: GPL-2.0
"""What must not pass diff --fail-above, and the reports that it must take."""

import json

import pytest

from harness import ROOT

pytestmark = pytest.mark.on("host")

FORMAT_1 = ROOT / "tests/fixtures/report-format-1.json"


def save(machine, name, arguments):
    machine.run(f"perf stat -j -o {name}.json -e page-faults {arguments}", check=False)


def diff(machine, options, files="old.json new.json"):
    return machine.run(f"perf funcstat diff {options} {files}", check=False)


def edit(machine, name, change):
    """Saves the first release's report, with `change` applied to each of its lines."""
    lines = [json.loads(line) for line in FORMAT_1.read_text().splitlines()]
    machine.write(name, "".join(json.dumps(line | change(line)) + "\n" for line in lines))


def test_more_calls_and_vanished_functions(machine):
    program = machine.build("gated.c")
    inlined = machine.build("gated.c", name="inlined", flags="-O2 -DINLINE")
    save(machine, "old", f"-f 'h[oe]*' {program} 10 4")
    save(machine, "new", f"-f 'h[oe]*' {program} 100 4")
    assert diff(machine, "--fail-above 10").status == 0
    assert diff(machine, "--fail-above p99:10 --fail-above total:950").status == 0
    more = diff(machine, "--fail-above total:10")
    assert more.status == 1 and "+900.0%  REGRESSION, total above 10%" in more.stdout

    for command in (f"{inlined} 10 4", f"{program} 10 0"):
        save(machine, "new", f"-f 'h[oe]*' {command}")
        gone = diff(machine, "--fail-above 10")
        assert gone.status == 2 and "cannot judge helper" in gone.stderr
        assert "no regression" not in gone.stdout
        assert diff(machine, "").status == 0
        assert diff(machine, "--fail-above 1e9", "new.json old.json").status != 2


@pytest.mark.parametrize(
    ("options", "end", "message"),
    [
        ("", "crash", "crashed (Segmentation fault)"),
        ("-I 10", "crash", "crashed (Segmentation fault)"),
        ("", "7", "status 0 in the old report and 7 in the new"),
        ("--self", "0", "only the new report was made with --self"),
        ("--raw", "0", "only the new report was made with --raw"),
        ("--max-calls 3", "0", "only the new report was made with --max-calls=3"),
        ("--no-inherit", "0", "only the new report was made with --no-inherit"),
    ],
)
def test_unlike_reports_are_bad_input_for_a_gate(machine, options, end, message):
    program = machine.build("gated.c")
    save(machine, "old", f"-f hot,helper {program} 100 4")
    save(machine, "new", f"{options} -f hot,helper {program} 100 4 {end}")
    refused = diff(machine, "--fail-above 10")
    assert (refused.status, refused.stdout) == (2, "") and message in refused.stderr
    shown = diff(machine, "")
    assert shown.status == 0 and message in " ".join(shown.stdout.split())
    assert diff(machine, "--fail-above 10", "new.json new.json").status == 2 * (end == "crash")


def test_the_first_line_has_the_first_failure_of_any_run(machine):
    program = machine.build("gated.c")
    script = f"{program} 1 1; test -e ran; status=$?; touch ran; exit $status"
    header = machine.stat(f"-r 2 --self -D 1 -f {program}:hot sh -c '{script}'").header
    assert (header["status"], header["self"], header["options"]) == (1, True, ["--delay=1"])


def test_the_first_release_is_accepted_and_mixtures_are_not(machine):
    machine.put(FORMAT_1, "old.json")
    told = {"self": True, "status": 0, "options": []}
    edit(machine, "new.json", lambda line: told if "machine" in line else {})
    accepted = diff(machine, "--fail-above page-faults=0")
    assert accepted.status == 0 and "does not tell" in " ".join(accepted.stdout.split())
    machine.run("""sed 's/"self": true/"self": false/' new.json | cat - new.json > mixed.json""")
    assert "different options" in diff(machine, "--fail-above 5", "mixed.json new.json").stderr


def test_noise_wider_than_the_limit_is_inconclusive(machine):
    machine.put(FORMAT_1, "old.json")
    noisy = {"runs": [250, 300, 350]}
    edit(machine, "new.json", lambda line: noisy if line.get("event") == "page-faults" else {})
    result = diff(machine, "--fail-above page-faults=5")
    assert result.status == 0
    assert "inconclusive" in result.stdout and "no regression" not in result.stdout
    assert diff(machine, "--fail-above page-faults=5 --strict").status == 3
    assert diff(machine, "--fail-above page-faults=50 --strict").status == 0
    header = diff(machine, "--fail-above page-faults=5 -j").stdout.splitlines()[0]
    assert json.loads(header)["gate"] == "inconclusive"


@pytest.mark.parametrize("options", [".", "-s .", "-sc .", "-S --tab .", "-Ssc ."])
def test_reports_that_went_through_jq(machine, options):
    machine.write("old.json", FORMAT_1.read_text() * 2)
    machine.run(f"cp old.json new.json; jq {options} old.json > jq.json")
    clean = diff(machine, "-j").stdout
    assert diff(machine, "-j", "old.json jq.json").stdout == clean.replace("new.json", "jq.json")
    machine.run("head -c -20 jq.json > cut.json")
    assert "truncated" in diff(machine, "", "old.json cut.json").stderr


@pytest.mark.parametrize("packer", ["gzip", "xz"])
def test_a_compressed_report_is_named(machine, packer):
    machine.put(FORMAT_1, "old.json")
    machine.run(f"{packer} < old.json > new.json")
    result = diff(machine, "")
    assert result.status == 2 and f"new.json is compressed with {packer}" in result.stderr


def test_a_label_matches_a_pair_that_has_moved(machine):
    program = machine.build("gated.c")
    save(machine, "old", f"--label work --start hot --stop helper {program} 10 4")
    save(machine, "new", f"--start hot --stop hot%return --label work {program} 10 4")
    result = diff(machine, "--markdown --fail-above 10")
    assert result.status == 1 and "| work | page-faults | 4 | 5 | +25.0% |" in result.stdout

    pair = "--start hot --stop helper"
    for options in (f"{pair} --label a {pair} --label a", f"{pair} --label hot -f hot"):
        assert "names two" in machine.run(f"perf stat {options} {program}", check=False).stderr
    alone = machine.run(f"perf stat --label a -f hot {program}", check=False)
    assert alone.status == 129 and "--label needs a --start" in alone.stderr
