# SPDX-License-Identifier: GPL-2.0
"""Text, CSV and JSON from real runs, and distributions whose truth is known."""

import csv
import os
import pty
import re
import subprocess

import pytest

pytestmark = pytest.mark.on("host")

NESTED_NAME = "shop::Box<img, shop::Box<char, long> >::fill(img const&, long)"


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A prefix for commands: a locale with a decimal comma, and points between thousands."""
    directory = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", directory / "de_DE"], check=True)
    return f"env LOCPATH={directory} LC_ALL=de_DE"


def test_text_block(machine):
    text = machine.run(f"perf stat -f hot {machine.build('faults.c')} 100 3").stderr
    assert "Performance counter stats for 'hot' (faults) in './faults 100 3':" in text
    assert re.search(r"^ +100 +calls$", text, re.M)
    assert re.search(r"^ +300 +page-faults ", text, re.M)
    assert re.search(r"msec task-clock +# +[\d.]+% of the command$", text, re.M)
    assert re.search(r"^ +per call +mean +min +p50 +p99 +max +probe cost removed$", text, re.M)
    assert re.search(r"^ +page-faults +3 +3 +3 +3 +3\b", text, re.M)
    assert "calls-" not in text


def test_only_text_follows_the_locale(machine, german):
    arguments = f"-e task-clock,page-faults -f hot {machine.build('faults.c')} 1000 3"

    text = machine.run(f"{german} perf stat {arguments}").stderr
    assert re.search(r"^ +3\.000 +page-faults", text, re.M)
    assert re.search(r"\d,\d\d msec task-clock", text)
    assert " 3000 " in machine.run(f"{german} perf stat --no-big-num {arguments}").stderr

    machine.run(f"{german} perf stat -x, -o out.csv {arguments}")
    rows = [row for row in csv.reader(machine.read("out.csv").splitlines()) if len(row) > 1]
    assert {len(row) for row in rows} == {10}
    values = {row[5]: float(row[3]) for row in rows}
    assert (values["calls"], values["page-faults"]) == (1000, 3000)

    report = machine.stat(arguments, command=f"{german} perf stat")
    assert report["hot"].value("page-faults") == 3000
    clock = report["hot"]["task-clock"]
    assert clock["mean"] == pytest.approx(clock.value / 1000, rel=1e-3)


def test_json_rows_have_the_keys_and_types_of_perfs(machine):
    machine.run("perf stat -j -o plain.json -e page-faults,task-clock true")
    report = machine.stat(f"-f hot -e page-faults,task-clock {machine.build('faults.c')}")
    assert report.header["funcstat-format"] == 1
    assert report.header["command"] == "./faults"
    assert report.header["machine"]["kernel"] == os.uname().release
    for theirs in type(report)(machine.read("plain.json")).rows:
        ours = report["hot"][theirs["event"]]
        assert ours["unit"] == theirs["unit"]
        assert {key: type(ours.get(key)) for key in theirs} == {
            key: type(value) for key, value in theirs.items()
        }


def test_percentiles_match_known_distributions(machine):
    report = machine.stat(f"--raw -f busy -e duration_time {machine.build('spread.c')}")
    timings = [map(int, line.split()) for line in report.result.stdout.splitlines()]
    inside, outside = (sorted(side) for side in zip(*timings, strict=True))
    duration = report["busy"]["duration_time"]
    # Each call's true length lies between its two timings, however loaded the machine is.
    for key, rank in {"min": 0, "p50": 99, "p90": 179, "p99": 197, "max": 199}.items():
        assert 0.97 * inside[rank] <= duration[key] <= 1.03 * outside[rank], key

    faults = machine.stat("-f ramp -e page-faults ./spread")["ramp"]["page-faults"]
    assert (faults.value, faults["mean"], faults["min"], faults["max"]) == (20100, 100.5, 1, 200)
    for key, exact in {"p50": 100, "p90": 180, "p99": 198}.items():
        assert faults[key] == pytest.approx(exact, rel=0.03)
    assert sum(calls for _, _, calls in faults["histogram"]) == 200
    for low, high, calls in faults["histogram"]:
        assert calls == min(high, 200) - low + 1


def test_hist(machine):
    program = machine.build("templates.cc")
    text = machine.run(f"perf stat --hist=page-faults -f '{NESTED_NAME}' {program} 5").stderr
    assert re.findall(r"^ +(\d+) +(\d+) +(\d+)  (#+)$", text, re.M) == [
        ("5", "5", "50", "#" * 40),
        ("6", "6", "50", "#" * 40),
    ]
    assert "duration per call of" in machine.run(f"perf stat --hist -f main {program}").stderr

    refused = machine.run(f"perf stat --hist=nope -f hot {machine.build('faults.c')}", check=False)
    assert refused.status and not refused.stdout
    assert "page-faults" in refused.stderr


def test_names_with_commas_stay_one_csv_field(machine):
    program = machine.build("templates.cc")
    machine.run(f"perf stat -x, -o out.csv -e page-faults -f 'shop::*' {program} 2")
    rows = [row for row in csv.reader(machine.read("out.csv").splitlines()) if len(row) > 1]
    assert [NESTED_NAME, "templates", "", "250", "", "page-faults"] in [row[:6] for row in rows]


def test_an_empty_function_is_warned_about(machine):
    source = '#include "workload.h"\nNOINLINE void empty(void) { BARRIER(); }\n'
    source += "int main(void) { for (int i = 0; i < 50000; i++) empty(); }\n"
    program = machine.build("empty.c", text=source)
    warnings = machine.stat(f"-e task-clock -f empty {program}")["empty"].warnings
    assert any("probes cost more than the function" in warning for warning in warnings)


def read_until_closed(terminal):
    shown = b""
    try:
        while chunk := os.read(terminal, 65536):
            shown += chunk
    except OSError:
        pass
    return shown.decode()


def test_progress_shows_on_a_terminal_only(machine):
    command = [machine.perf, "stat", "-f", "hot", machine.build("faults.c")]
    assert "\033" not in machine.run(command).stderr

    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=machine.dir, env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = read_until_closed(ours)
    os.close(ours)
    progress, _, rest = shown.rpartition("\r\033[K")
    assert progress.endswith("...")
    assert rest.startswith("OK")
