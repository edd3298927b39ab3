# SPDX-License-Identifier: GPL-2.0
"""--simulate, against counts that can be read off tests/workloads/counted.c."""

import pytest

pytestmark = pytest.mark.on("host")

LEAF = 2 * 100 + 1


@pytest.fixture
def program(machine):
    return machine.build("counted.c", libs="-pthread")


def counts(block):
    return block.calls, block.value("calls-outermost"), block.value("instructions")


def test_known_counts_that_repeat(machine, program):
    report = machine.stat(f"--simulate -r 2 -f leaf,nested,recursive,tail,split {program} all 100")
    assert counts(report["leaf"]) == (30, 30, 10 * (3 * LEAF + 2))
    assert counts(report["nested"]) == (10, 10, 10 * (6 + 2 * LEAF))
    assert counts(report["recursive"]) == (1010, 10, 10 * 703)
    assert counts(report["tail"]) == (10, 10, 10 * (2 + LEAF + 2))
    assert counts(report["split"]) == (1010, 10, 10 * (9 * 100 + 3))
    assert report["nested"].value("branches") == 10 * 200
    assert report["nested"].value("L1-dcache-load-misses") == 0
    assert {block.probe for block in report.blocks} == {"simulated"}
    assert all(len(set(row["runs"])) == 1 for row in report.rows if "runs" in row)
    assert not report.warnings


def test_threads_children_and_execs_are_each_counted_once(machine, program):
    report = machine.stat(f"--simulate -e instructions -f leaf,forks {program} spread 100000")
    assert counts(report["leaf"]) == (7, 7, 7 * 200001)
    # What the child does is no part of its parent's call.
    assert report["forks"].calls == 1 and 0 < report["forks"].value("instructions") < 5000
    assert not report.warnings


def test_an_ifunc_is_followed_to_what_valgrinds_cpu_gets(machine, program):
    few, many = (machine.stat(f"--simulate -n -f strlen {program} strlen {n}") for n in (10, 60))
    assert many["strlen"].calls - few["strlen"].calls == 2 * 50


def test_what_is_missing_is_said(machine, program):
    process = machine.start_stat(f"--simulate -n -f leaf {program} orphan 1")
    assert "counts of 1 process are missing" in process.wait()["leaf"].warnings[0]
    process.close_stdin()

    address = machine.run(f"nm {program} | sed -n 's/ T relay$//p; s/ T split$//p'").stdout.split()
    machine.run(f"strip -o stripped {program}")
    report = machine.stat(f"--simulate -n -f addr=0x{address[1]} ./stripped all 1")
    assert "10 of its calls are missing" in report.blocks[0].warnings[0]


def test_labels_and_no_need_of_root(machine, program):
    nobody = "setpriv --bounding-set=-all --inh-caps=-all perf stat"
    text = machine.run(f"{nobody} --simulate --html page.html -f leaf {program} leaf 100").stderr
    assert "Simulated counter stats for 'leaf'" in text and f" {LEAF}      instructions" in text
    assert "imulated" in machine.read("page.html")
    csv = machine.run(f"perf stat --simulate -x, -e branches -f leaf {program} leaf 100").stderr
    assert all(line.endswith(",simulated") for line in csv.splitlines())

    machine.run(f"perf stat --simulate -j -o simulated.json -n -f leaf {program} leaf")
    machine.run(f"perf stat -j -o measured.json -n -f leaf {program} leaf")
    mixed = machine.run("perf funcstat diff measured.json simulated.json", check=False)
    assert mixed.status == 2 and "simulated.json has simulated counts" in mixed.stderr


def test_a_machine_without_the_counter_is_told_once(machine, program):
    text = machine.run(f"perf stat -f nested,tail {program} all 1").stderr
    lacks = "<not supported>" in machine.run("perf stat -e instructions true").stderr
    assert text.count("--simulate") == lacks


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("perf stat --self", 129, "--self does not work with --simulate"),
        ("perf stat -I 100", 129, "--interval-print does not work with --simulate"),
        ("perf stat --start leaf --stop tail", 129, "--start does not work with --simulate"),
        ("perf stat -e cycles", 255, "--simulate cannot count cycles"),
        ("perf stat -e instructions:k", 255, "--simulate cannot count instructions:k"),
        ("perf stat -f kernel:vfs_write", 255, "Valgrind sees only user code"),
        ("perf stat -f '*:tail'", 255, "*:NAME does not work with --simulate"),
        ("perf stat -f take_page_faults", 255, "take_page_faults: it is inlined"),
        ("PATH=/nowhere $(command -v perf) stat", 255, "install the package valgrind"),
    ],
)
def test_refusals(machine, program, command, status, message):
    result = machine.run(f"{command} --simulate -o report -f leaf {program} leaf", check=False)
    assert result.status == status and message in result.stderr
    assert not machine.exists("report")
