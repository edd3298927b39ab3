# SPDX-License-Identifier: GPL-2.0
"""Contexts between a start and a stop. tests/workloads/steps.c explains the scripts."""

import csv
import json
import os
import re
import shlex
from pathlib import Path

import pytest

OPEN, CLOSE = "syscalls:sys_enter_getpgid", "syscalls:sys_enter_getsid"
BRACKETS = f"--start {OPEN} --stop {CLOSE}"
CHDIR = "--start syscalls:sys_enter_chdir --stop syscalls:sys_exit_chdir"
RENAME = "task:task_rename"
SYSCALLS = "--start raw_syscalls:sys_enter --stop raw_syscalls:sys_exit"
GETPGID = {"x86": "121", "arm64": "155"}

host = pytest.mark.on("host")


@pytest.fixture
def steps(machine):
    """Runs perf stat with these options on a script."""
    program = machine.build("steps.c", flags="-O1 -g -Wl,-z,now")

    def run(options, script):
        return machine.stat(f"-e page-faults {options} -- {program} {shlex.join(script.split())}")

    return run


def counts(block):
    rows = ("calls", "calls-outermost", "calls-unfinished", "calls-lost", "page-faults")
    return tuple(int(block.value(row)) for row in rows)


def calls_by_key(report):
    return {block.key: block.calls for block in report.blocks if "calls" in block and block.calls}


def only(report):
    (block,) = [block for block in report.blocks if "calls" in block]
    return block


@host
def test_nested_starts_count_as_recursion(steps):
    block = only(steps(BRACKETS, "1 ( 2 ( 4 ) 8 ) 16 ( 32 ) 64"))
    assert block.function == f"{OPEN}..{CLOSE}"
    assert counts(block) == (3, 2, 0, 0, 2 + 4 + 8 + 32)


@host
def test_stop_without_start(steps):
    block = only(steps(BRACKETS, ") 1 ) ( 2 ) 4 )"))
    assert counts(block) == (1, 1, 0, 0, 2)
    assert block.value("stops-unmatched") == 3


@host
def test_start_without_stop(steps):
    calls, outermost, unfinished, lost, faults = counts(only(steps(BRACKETS, "( 1 ) 2 ( 400")))
    assert (calls, outermost, unfinished, lost) == (2, 2, 1, 0)
    assert 401 <= faults < 430  # Exiting takes a few more.


@host
def test_same_event_ends_one_and_begins_the_next(steps):
    block = only(steps(f"--start {OPEN} --stop {OPEN}", "1 ( 50 ( 50 ( 50 ("))
    assert counts(block)[:4] == (4, 4, 1, 0)
    assert (block["page-faults"]["p50"], block["page-faults"]["max"]) == (50, 50)


@host
def test_rejected_start_uses_up_its_stop(steps):
    options = f"{BRACKETS} --by pid --where 'pid < 0 && pid != -3 || pid > 0 && pid & 8'"
    report = steps(options, "(-1 1 (5 2 ) 4 ) (-3 8 ) (9 16 ) (-1 32 ) (7 64 )")
    assert calls_by_key(report) == {"-1": 2, "9": 1}
    assert report.block(key="-1").value("page-faults") == 1 + 2 + 4 + 32
    assert report.block(key="9").value("page-faults") == 16


def test_strings(machine, steps):
    long = "/" + "x" * 200
    options = (
        f"""{CHDIR} --by filename --where 'filename ~ "/no*[0-9]" || filename == "{long}"' """
        f"""--start {RENAME} --stop {CLOSE} --by newcomm --where 'oldcomm ~ "a*" && comm != ab' """
        f"--start sched:sched_process_exec --stop {OPEN} --by filename"
    )
    script = f"( /no1 /no2 /no1 /nox {long} {long}y /yes3 =a ) =fifteen-letters ) =ab ) =c )"
    report = steps(options, script)
    assert calls_by_key(report) == {
        "/no1": 2,
        "/no2": 1,
        long: 1,
        "fifteen-letters": 1,
        "./steps": 1,
    }


@host
def test_long_strings_are_told_apart(steps):
    lengths = (30, 31, 32, 62, 63, 300, 4095)
    paths = ["/".ljust(length - 1, "x") + last for length in lengths for last in "ab"]
    calls = {path: 1 + index % 3 for index, path in enumerate(paths)}
    report = steps(f"{CHDIR} --by filename", " ".join(f"{path} " * calls[path] for path in paths))
    assert calls_by_key(report) == calls
    assert "are cut" not in report.text


@host
def test_strings_longer_than_a_path_are_marked(steps):
    longest = "/".ljust(4095, "x")
    report = steps(f"{CHDIR} --by filename", f"{longest} {longest}a {longest}{'b' * 900}")
    assert calls_by_key(report) == {longest: 1, f"{longest}...": 2}
    assert "longer than 4095 bytes are cut" in report.text


@host
def test_strings_that_find_no_room_share_the_overflow_block(machine):
    source = """
    #include <stdio.h>
    #include <unistd.h>
    int main(void)
    {
        char path[4000];
        for (int i = 0; i < 600; i++)
            snprintf(path, sizeof(path), "/%-3900d", i), (void)!chdir(path);
    }"""
    program = machine.build("many-paths.c", text=source)
    calls = calls_by_key(machine.stat(f"-e page-faults {CHDIR} --by filename {program}"))
    kept = 65536 // (3901 // 31)
    assert calls == {f"/{i:<3900}": 1 for i in range(kept)} | {"(others)": 600 - kept}


@host
def test_system_calls_by_number(machine, steps):
    report = steps(f"{SYSCALLS} --by id", "( 1 ( ( /tmp")
    assert counts(report.block(key=GETPGID[machine.arch.removesuffix("_64")])) == (3, 3, 0, 0, 0)
    assert report.total("calls-unfinished") == 1  # exit_group


@host
def test_keys_in_a_cgroup(machine):
    program, name = machine.build("steps.c"), f"funcstat-keys-{os.getpid()}"
    mounts = machine.read("/proc/mounts")
    found = re.search(r"(\S+) cgroup \S*perf_event", mounts) or re.search(r"(\S+) cgroup2 ", mounts)
    path = f"{found[1]}/{name}"
    script = shlex.quote(
        f"echo $$ > {path}/cgroup.procs; exec {program} '(7' ')' '(7' ')' '(8' ')'"
    )
    options = f"-e page-faults -G {name} {BRACKETS} --by pid --html page.html"
    single = "--per-call=calls.csv --slowest 3 --trace-json trace.json"
    machine.run(f"mkdir {path}")
    try:
        report = machine.stat(f"-a {options} {single} -- sh -c {script}")
        text = machine.run(f"perf stat -a -G {name} {BRACKETS} --by pid --per-call sh -c {script}")
    finally:
        machine.run(f"rmdir {path}")
    assert calls_by_key(report) == {"7": 2, "8": 1}
    assert report.block(key="7")["calls"]["cgroup"] == name
    assert f"<span>7</span>\n<span>{name}</span>" in machine.read("page.html")
    events = json.loads(machine.read("trace.json"))["traceEvents"]
    for calls in (
        report.slowest,
        csv.DictReader(machine.read("calls.csv").splitlines()),
        [event["args"] for event in events if event["ph"] == "X"],
    ):
        assert sorted((call["key"], call["cgroup"]) for call in calls) == [(k, name) for k in "778"]
    assert re.findall(rf" \[(\d), cgroup {name}\]$", text.stderr, re.MULTILINE) == list("778")


@host
def test_time_under_a_mutex(steps):
    options = "--start pthread_mutex_lock%return --stop pthread_mutex_unlock"
    block = only(steps(options, "locked 7 " * 20))
    # The loader takes a lock of its own at exit.
    assert 20 <= block.calls <= 22 and block.value("calls-unfinished") == 0
    assert block["page-faults"]["p50"] == 3 and 60 <= block.value("page-faults") <= 62


def line_of(comment):
    lines = (Path(__file__).parent.parent / "workloads/steps.c").read_text().splitlines()
    return f"steps.c:{1 + next(i for i, line in enumerate(lines) if comment in line)}"


@host
def test_between_two_lines(steps):
    options = f"--start {line_of('first line')} --stop {line_of('last line')}"
    block = only(steps(options, "parse 3 " * 10))
    assert counts(block) == (10, 10, 0, 0, 50)


@pytest.mark.core
def test_mixed_pairs_and_functions_at_once(machine, steps):
    pairs = {
        ("sdt_steps:mark", RENAME): 1 + 9 + 2,
        (RENAME, "locked"): 4,
        ("parse%return", CLOSE): 2 + 4 + 5 + 8,
    }
    if machine.has("guest"):
        pairs[("sys_getpgid%return", "kernel:sys_getsid")] = 9 + 2 + 4 + 5 + 8
    options = " ".join(f"--start {start} --stop {stop}" for start, stop in pairs)
    report = steps(f"-f parse {options}", "mark 1 ( parse 2 =a 4 locked 8 ) 16 " * 5)
    assert counts(report["parse"]) == (5, 5, 0, 0, 45)
    for (start, stop), faults in pairs.items():
        assert counts(report[f"{start}..{stop}"]) == (5, 5, 0, 0, 5 * faults)


def test_another_perf_still_sees_the_tracepoints(machine):
    program = machine.build("steps.c")
    options = f"{BRACKETS} --where 'pid == 1' --start {RENAME} --stop {RENAME}"
    script = shlex.join(["(1", ")", "(2", ")", "(2", ")", "=a", "=b"])
    inner = f"{machine.perf} stat -x, -o counts -e {OPEN},{CLOSE},{RENAME} {program} {script}"
    report = machine.stat(f"-e page-faults {options} -- {inner}")
    assert report[f"{OPEN}..{CLOSE}"].calls == 1
    rows = [line.split(",") for line in machine.read("counts").splitlines() if "," in line]
    seen = {row[2]: int(row[0]) for row in rows}
    assert (seen[OPEN], seen[CLOSE]) == (3, 3) and seen[RENAME] in (2, 3)  # exec renames too


@pytest.mark.on("guest")
def test_interrupts_by_name(machine):
    """The clock's alarm is an interrupt that comes exactly when asked for."""
    program = machine.build("alarms.c")
    options = "-a --start irq:irq_handler_entry --stop irq:irq_handler_exit --by name -e cycles"
    report = machine.stat(f"{options},duration_time {program} 3")
    block = report.block(key="rtc0" if machine.has("x86") else "rtc-pl031")
    assert block.calls == int(report.result.stdout) >= 3
    assert block.value("calls-outermost") == block.calls and report.total("calls-lost") == 0
    if machine.has("pmu"):
        assert 10 < block["cycles"]["p50"] < 20000


@pytest.mark.on("x86-6.12", "arm64-6.1")
def test_dynamic_probe(machine, steps):
    events = "/sys/kernel/tracing/kprobe_events"
    machine.run(f"echo 'p:mine/chdir set_fs_pwd' >> {events}")
    try:
        block = only(steps(f"--start mine:chdir --stop {CLOSE}", "/ 3 ) 1 / 4 )"))
    finally:
        machine.run(f"echo '-:mine/chdir' >> {events}")
    assert counts(block) == (2, 2, 0, 0, 7)
    assert any("uncorrected" in warning for warning in block.warnings)


@host
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{SYSCALLS} --by nr", "no field 'nr'; its fields are: id, args"),
        (f"{SYSCALLS} --where 'id = 1'", "expected one of =="),
        (f"--start syscalls:sys_enter_getpgi --stop {CLOSE}", "syscalls:sys_enter_getpgid"),
    ],
)
def test_mistakes_stop_the_run(machine, options, message):
    result = machine.run(f"perf stat {options} touch ran", check=False)
    assert result.status != 0 and message in result.stderr and not machine.exists("ran")
