# SPDX-License-Identifier: GPL-2.0
"""What must hold on every kernel: each option loads and runs, and preemption loses nothing."""

import pytest

from harness.engines import with_patches, with_uprobes

pytestmark = [pytest.mark.needs("guest"), pytest.mark.core]

OUTER_CALLS = ("outer", "calls")
PAIRS = (
    "--start inner --stop inner%return "
    "--start task:task_rename --stop task:task_rename --by newcomm --where 'oldcomm ~ \"*\"'"
)


# The verifier sees only the code of options that are on. Those that exclude none go together.
@pytest.mark.parametrize(
    "options",
    [
        "--no-inherit",
        "--no-inherit -n",
        f"--no-inherit --self --per-thread --max-calls 1000 --slowest 1 --per-call {PAIRS}",
        "--exit-probe=return --raw --max-overhead 90 -A -e page-faults,syscalls:sys_enter_write",
        "-C 0-{last_cpu} -G / -f sys_getppid",
    ],
)
def test_every_option_loads_and_runs(machine, options):
    program = machine.build("nesting.c", static=True)
    options = options.replace("{last_cpu}", "1" if machine.has("smp") else "0")
    report = machine.stat(f"{options} -f {program}:outer {program} 1")
    counts = [row.value for row in report.rows if (row["function"], row["event"]) == OUTER_CALLS]
    assert sum(counts) == 5


@pytest.mark.needs("preempt")
@pytest.mark.parametrize(
    "options",
    [
        pytest.param("", marks=with_patches, id="patch"),
        pytest.param("--self", marks=with_patches, id="--self-patch"),
        *(pytest.param(each, marks=with_uprobes) for each in ("", "--self", "--exit-probe=return")),
    ],
)
def test_threads_that_preempt_each_other_in_the_probes(machine, options):
    program = machine.build("preempted.c")
    report = machine.stat(f"{options} -f hot {program} 2500")
    hot = report["hot"]
    assert report.result.stdout == "OK\n"
    assert (hot.calls, hot.value("calls-outermost")) == (6000, 6000)
    assert (hot.value("calls-lost"), hot.value("calls-unfinished")) == (0, 0), hot
    assert sum(calls for _, _, calls in hot["task-clock"]["histogram"]) == 6000


@pytest.mark.needs("preempt")
def test_the_same_under_a_uprobe_of_perf_probes(machine):
    program = machine.build("preempted.c")
    machine.run(f"perf probe -x {program} preempted:hot=hot")
    report = machine.stat(f"--start preempted:hot --stop preempted:hot {program} 2500")
    machine.run("perf probe -d preempted:hot")
    assert report["preempted:hot..preempted:hot"].calls == 6000
