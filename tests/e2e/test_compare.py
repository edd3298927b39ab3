# SPDX-License-Identifier: GPL-2.0
"""perf funcstat compare, on counts that do not depend on the machine's speed."""

import json
import os
import re
import signal

import pytest

from harness import ROOT

on_host = pytest.mark.on("host")
FAULTS = "-e page-faults -f hot"


def compare(machine, arguments):
    return machine.run(f"perf funcstat compare {arguments}", check=False)


def parse(text, event="page-faults"):
    header, *rows = map(json.loads, text.splitlines())
    (row,) = (row for row in rows if row["event"] == event)
    return header, row


@on_host
def test_a_regression_between_two_builds(machine):
    old = machine.build("gated.c", name="old")
    new = machine.build("gated.c", name="new", flags="-O1 -no-pie")
    files = "--save-old old.json --save-new new.json --html page.html"
    result = compare(machine, f"-j {files} --fail-above 1.5 {FAULTS} -- '{old} 9 99' '{new} 9 102'")
    header, row = parse(result.stdout)
    assert (result.status, header["gate"], header["new"]["runs"]) == (1, "regression", 6)
    assert [row["per-call"][key] for key in ("old", "new", "change-pcnt")] == [100, 103, 3]
    assert "REGRESSION" in machine.read("page.html")
    again = machine.run("perf funcstat diff -j old.json new.json").stdout
    assert parse(again)[1]["per-call"] == row["per-call"]


@on_host
def test_no_change_and_more_calls(machine):
    program = machine.build("gated.c")
    same = compare(machine, f"{FAULTS} -- '{program} 10 9' '{program} 10 9'")
    assert same.status == 0 and "no regression" in same.stdout
    assert not re.search("OK|better|worse", same.stdout)
    more = compare(machine, f"--markdown -o table.md {FAULTS} -- '{program} 10 9' '{program} 20 9'")
    assert (more.status, more.stdout) == (1, "")
    assert "| +100.0% | REGRESSION, total above 2% |" in machine.read("table.md")


@on_host
def test_turns_cpus_and_names_behind_a_shell(machine):
    note = "grep Cpus_allowed_list /proc/self/status | sed s/^/$SIDE:/ >> ../log"
    for side in "ab":
        machine.build("gated.c", name=f"{side}/the app")
    old, new = (f"'cd {side} && \"./the app\" 1 9 > out; SIDE={side}; {note}'" for side in "ab")
    assert compare(machine, f"-r 8 {FAULTS} -- {old} {new}").status == 0
    runs = [line.split(":") for line in machine.read("log").splitlines()]
    assert "".join(run[0] for run in runs) == "ab" + "abbabaabbaababba"
    assert len({run[2] for run in runs[2:]}) == 1


@on_host
def test_too_much_noise_is_status_3_at_the_time_limit(machine):
    program = machine.build("gated.c")
    machine.write("runs", "")
    noisy = f"{program} 1 $((50 + $(wc -l < runs) % 2 * 100)); echo >> runs"
    result = compare(machine, f"-j --max-time 1ms {FAULTS} -- '{program} 1 100' '{noisy}'")
    header, _ = parse(result.stdout)
    assert (result.status, header["gate"], header["new"]["runs"]) == (3, "inconclusive", 6)


@on_host
def test_a_signal_keeps_the_whole_pairs(machine):
    program = machine.build("gated.c")
    command = f"'{program} 1 9; echo >> runs'"
    machine.write("runs", "")
    process = machine.start(f"perf funcstat compare -j -r 2000 {FAULTS} -- {command} {command}")
    machine.wait_until(lambda: len(machine.read("runs")) > 8)
    process.signal(signal.SIGTERM)
    result = process.wait(check=False)
    header, row = parse(result.stdout)
    assert result.status == 128 + signal.SIGTERM
    assert header["old"]["runs"] == header["new"]["runs"] >= 3 and row["per-call"]["new"] == 10


@on_host
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-f hot -- ./gated 1 1", "two commands"),
        ("-- ./gated ./gated", "needs -f"),
        ("-f hot -p 1 -- a b", "--pid does not work with compare"),
        ("-f hot -I 100 -- a b", "--interval-print does not work with compare"),
        ("-f hot --fail-above p95:1 -- a b", "STAT is"),
        ("-f hot --save-old kept --save-new ./kept -- a b", "two outputs"),
        ("-f hot --save-new kept -- './gated 1 1' ' '", "names no program"),
        ("-f hot --save-new kept -- './gated 1 1' true", "the new command, 'true', could not be"),
        ("-f hot -o kept -- './gated 9 1 crash' './gated 9 1'", "ended with status 139"),
        ("-f helper -- './gated 9 1' './gated 9 0'", "cannot judge helper"),
    ],
)
def test_bad_input_gives_status_2(machine, arguments, message):
    machine.build("gated.c")
    machine.write("kept", "kept")
    result = compare(machine, f"--fail-above 5 {arguments}")
    assert (result.status, result.stdout, machine.read("kept")) == (2, "", "kept")
    assert message in result.stderr


def steps_of(job):
    """The scripts of a job in the manual."""
    page = (ROOT / "Documentation/ci.md").read_text()
    (text,) = (
        block for block in re.findall(r"```yaml\n(.*?)```", page, re.S) if f" {job}:" in block
    )
    scripts = re.findall(r"^( +)run: \|\n((?:\1 .*\n)+)", text, re.M)
    return [script.replace("sudo ", "") for _, script in scripts]


APP = """#include "workload.h"
NOINLINE void parse(void) { spin(%d); }
int main(void) { for (int i = 0; i < 10; i++) parse(); }
"""
ENVIRONMENT = "set -e; GITHUB_BASE_REF=main GITHUB_STEP_SUMMARY=summary.md\n"


def check_gate(machine, job):
    result = machine.run(ENVIRONMENT + steps_of(job)[-1], check=False)
    assert result.status == 1
    row = r"\| parse \| instructions(:u)? \| .* \+(2\.9|3\.0|3\.1)% \| REGRESSION, above 1% \|"
    assert re.search(row, machine.read("summary.md"))


@on_host
def test_the_manuals_job_without_a_pmu(machine):
    commit = "git add app.c Makefile; git -c user.name=a -c user.email=a@example.com commit -m app"
    machine.write("Makefile", f"CFLAGS = -O2 -I{os.fspath(ROOT)}/tests/workloads\napp:\n")
    machine.write("app.c", APP % 100000)
    machine.run(f"git init -q; {commit}; git update-ref refs/remotes/origin/main HEAD")
    machine.run(f"sed -i s/100000/103000/ app.c; {commit}")
    build, _ = steps_of("simulated")
    assert steps_of("counted")[0] == build
    machine.run(ENVIRONMENT + build)
    check_gate(machine, "simulated")


@pytest.mark.on("arm64-newest")
def test_the_manuals_job_with_a_pmu(machine):
    machine.build("app.c", name="base/app", text=APP % 100000)
    machine.build("app.c", name="app", text=APP % 103000)
    check_gate(machine, "counted")
