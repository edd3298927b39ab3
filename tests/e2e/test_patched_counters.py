# SPDX-License-Identifier: GPL-2.0
"""Counters that patches must read: the emulated PMU's, and breakpoints, which go the same way."""

import signal

import pytest

from harness.engines import with_patches

WRITES = "mem:0x5a5a0000/8/name=writes/"
MAP_PAGES = "env PERF_FUNCSTAT_RDPMC=1 perf stat"
PINNED = "env PERF_FUNCSTAT_PINNED=1 perf stat"


def figures(block, event):
    row = block[event]
    return (row["min"], row["max"], row.value, row.get("estimated", False))


def exactly(each, calls):
    return (each, each, each * calls, False)


@pytest.mark.on("host", "x86-6.1")
@pytest.mark.parametrize(
    ("options", "command", "in_outer", "in_last"),
    [("", "perf stat", 8, 4), ("--self", "perf stat", 2, 1), ("", PINNED, 8, 4)],
    ids=["nested", "self", "pinned"],
)
@pytest.mark.core
@with_patches
def test_a_count_follows_its_thread(machine, options, command, in_outer, in_last):
    program = machine.build("watched.c")
    report = machine.stat(
        f"-f touch,outer,never_returns {options} -e {WRITES} -e context-switches "
        f"{program} restless 20",
        command=command,
    )
    assert report["touch"]["context-switches"]["min"] >= 1
    for name, each, calls in (("touch", 3, 41), ("outer", in_outer, 20)):
        row = report[name]["writes"]
        # A kernel may hide a switch, and the call around it is then left out.
        assert (report[name].calls, row["min"], row["max"], row["mean"]) == (calls, *[each] * 3)
    last = report["never_returns"]
    assert (last.value("calls-unfinished"), last["writes"]["max"]) == (1, in_last)


@pytest.mark.on("host")
@pytest.mark.needs("x86")
@with_patches
def test_a_child_of_fork_does_without_the_pages_for_rdpmc(machine):
    program = machine.build("watched.c")
    report = machine.stat(f"-f touch -e {WRITES} {program} fork 20", command=MAP_PAGES)
    cpus = int(machine.run("getconf _NPROCESSORS_ONLN").stdout)
    assert report.result.stdout == f"child: 0 pages\nparent: {cpus} pages\n"
    assert (report["touch"].calls, report["touch"]["writes"]["mean"]) == (80, 3)


@pytest.mark.on("host")
@pytest.mark.needs("x86")
@pytest.mark.parametrize(
    ("wrapper", "command", "define"),
    [
        ("", "perf stat", ""),
        ("setpriv --reuid=65534", MAP_PAGES, ""),
        ("", MAP_PAGES, "-DHANDLES_SIGNALS"),
    ],
    ids=["trial", "other user", "handler and fork"],
)
@with_patches
def test_no_page_for_rdpmc_is_mapped_unless_it_is_safe(machine, wrapper, command, define):
    program = machine.build("watched.c", flags=f"-O2 {define}")
    report = machine.stat(
        f"-f {program}:touch -e {WRITES} -- {wrapper} {program} fork 20",
        command=command,
    )
    assert report.result.stdout == "child: 0 pages\nparent: 0 pages\n"
    assert (report["touch"].calls, report["touch"]["writes"]["mean"]) == (80, 3)


@pytest.mark.on("host")
@pytest.mark.needs("x86")
@with_patches
def test_the_pages_for_rdpmc_outlast_perf(machine):
    program = machine.build("watched.c")
    perf = machine.start_stat(f"-f touch,outer -e {WRITES} {program} outlive 5", MAP_PAGES)
    pid, pages = perf.wait_for_output(r"^ready (\d+): ([1-9]\d*) pages").groups()
    perf.signal(signal.SIGKILL)
    maps = f"/proc/{pid}/maps"
    machine.wait_until(lambda: "funcstat-results" not in machine.read(maps), "the helper")
    assert machine.read(maps).count("[perf_event]") == int(pages)
    perf.close_stdin()
    machine.wait_until(lambda: "survived" in perf.stdout, "the program to end")


EXACT = [
    *("leaf_10", "leaf_1000", "leaf_10000000", "branch_first_10", "framed_10", "two_exits_12"),
    *("tail_13", "outer_3014", "recursive_34", "sleeps_10", "address_first_10", "test_first_12"),
    *("loop_first_11", "jumps_inside_12"),
]


@pytest.mark.needs("pmu", "arm64")
@pytest.mark.parametrize(
    "options", ["", pytest.param("--self", marks=pytest.mark.on("newest"))], ids=["nested", "self"]
)
@pytest.mark.core
@with_patches
def test_the_hooks_instructions_come_off_exactly(machine, options):
    program = machine.build("instructions.c", static=True)
    report = machine.stat(
        f"-f {','.join(EXACT)},inner_1000 {options} -e instructions:u,context-switches "
        f"{program} 6 {' '.join(EXACT)}",
        command="env RIVAL=1 perf stat",
    )
    assert report.result.stdout == "OK\n"
    truth = {name: exactly(int(name.rpartition("_")[2]), 6) for name in EXACT}
    truth["inner_1000"] = exactly(1000, 18)
    if options:
        truth["outer_3014"] = exactly(14, 6)
    assert {name: figures(report[name], "instructions:u") for name in truth} == truth
    assert report["leaf_10000000"].value("context-switches") >= 6


@pytest.mark.on("arm64-newest")
@with_patches
def test_short_calls_under_multiplexing(machine):
    program = machine.build("instructions.c", static=True)
    events = ",".join(f"instructions/name=i{i}/u" for i in range(10))
    block = machine.stat(f"-f leaf_1000 -e {events} {program} 2000 leaf_1000")["leaf_1000"]
    for i in range(10):
        row = block[f"i{i}"]
        assert (row["p50"], row["estimated"]) == (pytest.approx(1000, rel=0.02), True)
        assert row.value == pytest.approx(2000 * 1000, rel=0.1)


@pytest.mark.on("arm64-newest")
@with_patches
def test_a_budget_reads_a_sample_and_counts_every_call(machine):
    program = machine.build("instructions.c", static=True)
    block = machine.stat(
        f"-f uneven_400 --max-overhead=50 -e instructions:u {program} 1000000 uneven_400"
    )["uneven_400"]
    row = block["instructions:u"]
    assert (block.calls, block["calls"].get("estimated", False)) == (10**6, False)
    assert (row["min"], row["max"], row["estimated"]) == (380, 420, True)
    assert row.value == pytest.approx(400 * 10**6, rel=0.01)
    assert float(row["pcnt-running"]) < 5
