# SPDX-License-Identifier: GPL-2.0
"""--max-calls and --max-overhead. tests/unit/budget.c holds the figures to tighter bounds."""

import re

import pytest

from harness import obedient
from harness.engines import with_both_engines, with_patches, with_uprobes
from harness.obedient import Obedient, attach

host_only = pytest.mark.on("host")


@pytest.fixture
def frequent(machine):
    return machine.build("frequent.c", libs="-pthread")


@pytest.mark.on("host", "x86-6.1", "arm64-6.12")
@with_uprobes
def test_max_calls_takes_the_probes_out_and_lets_the_command_run_on(machine):
    target = Obedient(machine.start_stat(f"--max-calls 25 -f hot {obedient.build(machine)}"))
    target.do("call 24")
    assert target.is_probed()
    target.do("call 100")
    machine.wait_until(lambda: not target.is_probed())
    target.process.send("exit 6\n")
    report = target.process.wait(check=False)
    hot = report["hot"]
    assert (report.result.status, hot.calls, hot.value("calls-unfinished")) == (6, 25, 0)
    assert 50 <= hot.value("page-faults") <= 52
    assert any("partial" in warning for warning in hot.warnings)
    assert "of the command" not in hot["task-clock"].get("metric-unit", "")


@host_only
def test_max_calls_waits_for_the_last_call_then_detaches(machine):
    target = Obedient(machine.start(obedient.build(machine)))
    perf = attach(machine, f"--max-calls 1 -f stay -p {target.pid}")
    target.process.send("stay\n")
    target.process.wait_for_output("staying")
    machine.run("sleep 0.1")
    assert perf.running()
    target.process.send("\n")
    stay = perf.wait()["stay"]
    assert (stay.calls, stay.value("calls-unfinished")) == (1, 0)
    assert target.process.running()


@host_only
@with_both_engines
def test_max_calls_holds_for_each_run_and_is_silent_unless_reached(machine):
    program = machine.build("faults.c")
    assert machine.stat(f"-r 2 --max-calls 7 -f hot {program} 50")["hot"]["calls"]["runs"] == [7, 7]
    report = machine.stat(f"--max-calls 51 -f hot {program} 50")
    assert report["hot"].calls == 50 and "partial" not in report.text


@host_only
@with_both_engines
def test_within_the_budget_results_are_exact(machine, frequent):
    hot = machine.stat(f"--max-overhead 5% -f hot {frequent} 100 1000000")["hot"]
    assert hot.calls == 100
    assert not any(row.get("estimated") for row in hot.rows)


def assert_within_budget(clock, percent):
    """How much coverage a budget buys depends on what a probe costs on this machine."""
    spent = float(clock["pcnt-running"]) * clock["probe-cost"]
    assert 0 < spent < percent * clock["mean"], clock


def assert_estimates(row, truth):
    assert row["estimated"] is True and 0 < float(row["pcnt-running"]) < 100, row
    assert 0 < row["error"] < truth, row
    # A 95% interval misses once in 20 runs; four times its width does not.
    assert abs(row.value - truth) < max(4 * row["error"], 0.2 * truth), row


def estimable(machine, frequent, options=""):
    """A command of 10^9 multiplications, and its calls, of three times their uprobes' cost.

    That cost is from 1 to 30 us, by the machine, and estimates of shorter calls can be withheld.
    """
    probed = machine.run(f"perf stat --user-probe=uprobe {options} -f hot {frequent} 2000 1")
    alone = machine.run(f"{frequent} 1 20000000")
    as_long_as_probes = float(probed.stdout) / 2000 / (float(alone.stdout) / 20000000)
    rounds = max(5000, round(3 * as_long_as_probes))
    calls = 10**9 // rounds // 50 * 50
    return f"{frequent} {calls} {rounds}", calls


@host_only
@pytest.mark.parametrize("mode", ["", "forks", "spinner"])
@with_uprobes
def test_over_the_budget_results_are_estimates(machine, frequent, mode):
    # A spinner that has to share the caller's CPU earns as much again. With exit sites, a busy
    # machine can halve its estimate, a limit that numbers.md states.
    percent, options = (2.5, "--exit-probe=return") if mode == "spinner" else (5, "")
    command, calls = estimable(machine, frequent, options)
    hot = machine.stat(f"--max-overhead {percent} {options} -f hot {command} {mode}")["hot"]
    assert_estimates(hot["calls"], calls)
    assert hot["task-clock"]["estimated"] is True
    assert_within_budget(hot["task-clock"], 5)


@host_only
@with_uprobes
def test_estimates_of_intervals_add_up(machine, frequent):
    command, calls = estimable(machine, frequent)
    report = machine.stat(f"--max-overhead 5 -I 200 --summary -f hot {command}")
    *intervals, summary = [row for row in report.rows if row["event"] == "calls"]
    assert_estimates(summary, calls)
    assert_within_budget([row for row in report.rows if row["event"] == "task-clock"][-1], 5)
    assert sum(row.value for row in intervals) == pytest.approx(summary.value, abs=len(intervals))


@host_only
def test_recalibration_is_not_counted(machine, frequent):
    """The process that recalibrates has the same libc, and calls recv() before every answer."""
    options = "-vv --max-overhead 5 --per-call=calls -f hot -f libc:recv"
    report = machine.stat(f"{options} {frequent} 1000000 1000")
    drifts = [float(drift) for drift in re.findall(r"drift (\S+),", report.result.stderr)]
    assert any(drifts)
    assert report["recv"].calls == 0
    lines = machine.read("calls").splitlines()
    assert lines and all('"hot"' in line for line in lines)


SAMPLED = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <time.h>
    static volatile char *page;
    static volatile unsigned long sink = 1;
    __attribute__((noinline)) void rare(void)
    {
        madvise((void *)page, 1, MADV_DONTNEED);
        *page = 1;
    }
    __attribute__((noinline)) unsigned long hot(unsigned long value, long call)
    {
        for (int i = 0; i < 200; i++)
            value = value * value + 3;
        if (call % 64 == 0) {
            madvise((void *)page, 1, MADV_DONTNEED);
            *page = 1;
        }
        return value;
    }
    int main(void)
    {
        page = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (long call = 0; call < 1280000; call++) {
            sink = hot(sink, call);
            if (call % 12800 == 0)
                rare();
        }
    }
"""


@pytest.fixture
def sampled(machine):
    """hot() has 1,280,000 calls, and a fault in every 64th. rare() has 100, with one each."""
    return machine.build("sampled.c", text=SAMPLED)


def calls_in_histogram(row):
    return sum(bucket[-1] for bucket in row["histogram"])


@host_only
@with_patches
@pytest.mark.parametrize("options", ["", "-r 2", "--raw"])
def test_patches_count_every_call_and_time_a_sample(machine, sampled, options):
    events = "-e task-clock,page-faults"
    report = machine.stat(f"--max-overhead 10 {options} {events} -f hot,rare {sampled}")
    hot, rare = report["hot"], report["rare"]
    assert (hot.calls, hot["calls"].get("estimated")) == (1280000, None)
    assert_estimates(hot["page-faults"], 20000)
    assert hot["task-clock"]["estimated"] is True
    for row in hot["task-clock"], hot["page-faults"]:
        assert calls_in_histogram(row) == 1280000 * (2 if "-r 2" in options else 1)
    assert (rare.calls, rare.value("page-faults")) == (100, 100)
    assert not any(row.get("estimated") for row in rare.rows)


@host_only
@with_patches
def test_intervals_of_a_sample_have_exact_calls(machine, sampled):
    report = machine.stat(f"--max-overhead 10 -I 100 --summary -e page-faults -f hot {sampled}")
    *calls, all_calls = [row for row in report.rows if row["event"] == "calls"]
    *faults, all_faults = [row for row in report.rows if row["event"] == "page-faults"]
    assert sum(row.value for row in calls) == all_calls.value == 1280000
    assert not any(row.get("estimated") for row in calls)
    assert_estimates(all_faults, 20000)
    timed = [row for row in faults if "histogram" in row]
    assert sum(row.value for row in timed) == pytest.approx(all_faults.value, rel=0.05)
    assert sum(map(calls_in_histogram, timed)) == pytest.approx(1280000, rel=0.01)


RECURSIVE = """
    __attribute__((noinline)) long fib(long n)
    {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }
    int main(void)
    {
        return fib(25) != 75025;
    }
"""


@host_only
@with_patches
def test_half_the_cost_of_untimed_calls_is_in_doubt(machine, frequent):
    """Their hooks have no fence, so how much of them hides behind the caller is unknown."""
    fib = machine.build("fib.c", text=RECURSIVE, flags="-O1")
    recursive = machine.stat(f"-e task-clock -f fib {fib}")["fib"]
    assert recursive.calls == 242785
    drill = "perf funcstat drill"
    options = "--symbols=main,hot -e task-clock"
    sampled = machine.stat(f"{options} -- {frequent} 5000000 10", command=drill)
    assert sampled["hot"].calls == 5000000
    for clock in recursive["task-clock"], sampled["main"]["task-clock"]:
        assert clock["probe-cost-error"] > 0.4 * clock["probe-cost"] > 0, clock


@host_only
@with_patches
def test_counting_far_over_the_budget_goes_in_bursts(machine, frequent):
    report = machine.stat(f"--max-overhead 0.2 -e task-clock -f hot {frequent} 12000000 200")
    calls = report["hot"]["calls"]
    assert calls["estimated"] is True and float(calls["pcnt-running"]) < 80
    assert 6000000 < calls.value < 24000000
    assert "counting alone was over the budget" in report.text


@host_only
@with_patches
def test_a_process_without_patches_is_kept_within_the_budget(machine, frequent):
    command, calls = estimable(machine, frequent)
    traced = f"strace -o /dev/null {command}"
    report = machine.stat(
        f"--max-overhead 5 -f {frequent}:hot {traced}", unpatched={"hot": "uprobe"}
    )
    assert_estimates(report["hot"]["calls"], calls)
    assert_within_budget(report["hot"]["task-clock"], 5)


@host_only
@with_patches
def test_max_calls_is_for_patches_and_uprobes_together(machine, frequent):
    script = f"{frequent} 60 1; strace -o /dev/null {frequent} 100 5000000"
    report = machine.stat(
        f"--max-calls 70 -f {frequent}:hot sh -c '{script}'", unpatched={"hot": "patch+uprobe"}
    )
    calls = report["hot"].calls
    assert 70 <= calls < 130
    assert ("at --max-calls 70," if calls == 70 else f"after {calls:.0f} calls") in report.text
