# SPDX-License-Identifier: GPL-2.0
"""What --start and --stop can name in user code."""

import re

import pytest

from harness.names import FAULTS, refusal
from harness.workloads import WORKLOADS

host = pytest.mark.on("host")

SOURCE = (WORKLOADS / "names/lines.c").read_text().splitlines()
LINE = {
    match[1]: f"lines.c:{number}"
    for number, text in enumerate(SOURCE, 1)
    if (match := re.search(r"/\* ([a-z-]+) \*/$", text))
}


def assert_passes(block, passes, faults):
    assert (block.calls, block.value("calls-unfinished")) == (passes, 0)
    assert passes * faults <= block.value("page-faults") <= passes * faults + 2


def check_lines(machine, program, expected):
    pairs = " ".join(f"--start {LINE[start]} --stop {LINE[stop]}" for start, stop in expected)
    report = machine.stat(f"{FAULTS} {pairs} {program}")
    for (start, stop), (passes, faults) in expected.items():
        assert_passes(report[f"{LINE[start]}..{LINE[stop]}"], passes, faults)
    return report


@host
@pytest.mark.parametrize(
    ("cc", "flags"),
    [("gcc", "-O0 -g"), ("gcc", "-O2 -g"), ("gcc", "-O3 -g -flto"), ("clang", "-O0 -g")],
)
def test_one_hit_for_each_pass_over_a_line(machine, cc, flags):
    expected = {
        ("inlined-start", "inlined-stop"): (20, 3),
        ("body-start", "body-stop"): (40, 1),
        ("header", "macro"): (10, 5),
        ("macro", "last"): (10, 2),
    }
    check_lines(machine, machine.build("names/lines.c", cc=cc, flags=flags), expected)


@host
def test_lines_that_clang_has_unrolled(machine):
    expected = {("inlined-start", "inlined-stop"): (20, 3), ("body-start", "body-stop"): (40, 1)}
    report = check_lines(machine, machine.build("names/lines.c", cc="clang"), expected)
    assert any("in several places" in text for text in report.warnings)


@pytest.mark.on("host", "arm64-6.12")
def test_markers_with_a_semaphore(machine):
    # Debian keeps the header, which serves every architecture, in the host's own folder.
    program = machine.build("names/markers.c", flags="-O2 -idirafter /usr/include/x86_64-linux-gnu")
    pairs = f"--start sdt_shop:open --stop {program}:sdt_shop:close"
    pairs += " --start trade%entry --stop %sdt_shop:close"
    for block in machine.stat(f"{FAULTS} {pairs} {program}").blocks:
        assert_passes(block, 30, 4)


@host
def test_tracepoint_wins_over_a_function(machine):
    code = "#include <unistd.h>\nvoid sys_enter_getppid(void) { getppid(); getppid(); }\n"
    code += "void done(void) {}\n"
    code += "int main(void) { for (int i = 0; i < 7; i++) sys_enter_getppid(), done(); }"
    program = machine.build("syscalls.c", text=code, flags="-O0")
    name = "syscalls:sys_enter_getppid"
    pairs = f"--start {name} --stop syscalls:sys_exit_getppid --start {name}%entry --stop done"
    assert [block.calls for block in machine.stat(f"{FAULTS} {pairs} {program}").blocks] == [14, 7]


@host
def test_bad_endpoints(machine):
    program = machine.build("names/lines.c")
    number = int(LINE["blank"].partition(":")[2])
    for start, message in {
        LINE["blank"]: rf"nearest lines that have some are \d+ and {number + 1}",
        "absent.c:3": "no line table has code from absent.c",
        "sdt_shop:open": "no SDT marker sdt_shop:open",
        "sched:sched_swich": "Nearest names: sched:sched_switch",
        "loping%return": "Nearest names: looping",
        "main,looping": "not one event",
        "looping --by id": "--by needs the fields of a tracepoint",
    }.items():
        assert re.search(message, refusal(machine, f"--start {start} --stop main {program}"))
