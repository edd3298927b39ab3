# SPDX-License-Identifier: GPL-2.0
"""Many threads, processes, frames, signals and moves: the counts stay exact."""

import pytest
from stressed import assert_all_returned, build, ends, printed

from harness.engines import with_both_engines, with_patches

pytestmark = [pytest.mark.on("host", "x86-6.12"), pytest.mark.needs("smp")]
KERNELS = ["as booted", pytest.param("preemptible", marks=pytest.mark.boot("preempt=full"))]
PATCHED = pytest.param("auto", marks=with_patches)
EXIT_PROBES = [PATCHED, "sites", "return"]


@pytest.fixture(params=KERNELS)
def size(request, machine, full):
    """Scales a full-size count down for CI, and for a guest, which is some 20 times slower."""
    divisor = (1 if full else 50) * (10 if machine.has("guest") else 1)
    return lambda count: max(10, count // divisor // 10 * 10)


@pytest.mark.parametrize("probe", EXIT_PROBES)
def test_many_calls_over_many_threads(machine, size, probe):
    each = size(39_070)
    command = f"-f hot --exit-probe={probe} {build(machine)} threads 256 {each}"
    report = machine.stat(command, timeout=900)
    assert assert_all_returned(report) == 256 * each
    assert sum(calls for _, _, calls in report["hot"]["task-clock"]["histogram"]) == 256 * each


@pytest.mark.parametrize(("mode", "count"), [("short-threads", 10_000), ("processes", 2_000)])
@with_both_engines
def test_short_lives(machine, size, mode, count):
    report = machine.stat(f"-f hot {build(machine)} {mode} {size(count)} 3", timeout=300)
    assert assert_all_returned(report) == 3 * size(count)


def test_a_reused_pid_is_a_target_only_if_it_is_a_child(machine, size):
    program = build(machine)
    # In a pid namespace, where nothing else can take the pid in between.
    script = f"""
        mkfifo go
        perf stat -j -o report -f hot {program} reuse-pid {size(1000)} 2 <go >out &
        exec 3>go
        until grep -q ready out; do sleep 0.1; done
        {program} take-pid $(sed -n 's/^pid //p' out) 7
        echo >&3
        wait $!
    """
    machine.write("script", script)
    result = machine.run("unshare -p -f -m --mount-proc sh -e script", timeout=300)
    assert printed(result.stdout, "calls") == 7
    assert printed(machine.read("out"), "calls") == 2 * size(1000)
    assert f'"counter-value" : "{2 * size(1000)}.000000"' in machine.read("report").split("\n")[1]


@with_both_engines
def test_deep_recursion(machine, size):
    depth = size(100_000)
    report = machine.stat(f"-f descend {build(machine)} recursion {depth}", timeout=300)
    assert printed(report.result.stdout, "sum") == depth * (depth + 1) // 2
    assert report["descend"].calls == depth
    assert report["descend"].value("calls-outermost") == 1
    assert not any(ends(report["descend"]).values())


@pytest.mark.parametrize("probe", [PATCHED, "sites"])
def test_signal_storm(machine, size, probe):
    calls = size(500_000)
    report = machine.stat(f"-f hot --exit-probe={probe} {build(machine)} signals {calls}")
    assert assert_all_returned(report) > calls


@pytest.mark.parametrize("probe", EXIT_PROBES)
def test_constant_migration(machine, size, probe):
    calls = size(200_000)
    command = f"-f hot --exit-probe={probe} {build(machine)} migration {calls}"
    report = machine.stat(command, timeout=300)
    assert assert_all_returned(report, result=4) == calls
    # A fault that meets the other thread's madvise() can be taken twice, but never by another task.
    faults = report["hot"]["page-faults"]
    assert calls <= report["hot"].value("page-faults") <= calls + 5
    assert (faults["min"], faults["p99"]) == (1, 1)
