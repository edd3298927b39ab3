# SPDX-License-Identifier: GPL-2.0
"""Figures against the targets' own totals. tests/unit/flaws.c has those that fail the check."""

import re

import pytest

from harness.engines import with_both_engines, with_uprobes

pytestmark = pytest.mark.on("host")

# Prints its own switches and CPU seconds.
SET_UP = """
    #include <sys/resource.h>
    #include "workload.h"
    NOINLINE void hot(long rounds) { spin(rounds); }
    NOINLINE void set_up(void) { take_page_faults(100); }
    NOINLINE void whole(long calls, long rounds) { while (calls--) hot(rounds); BARRIER(); }
    int main(int argc, char **argv)
    {
        struct rusage used;

        set_up();
        whole(atol(argv[1]), atol(argv[2]));
        getrusage(RUSAGE_SELF, &used);
        printf("%ld %f\\n", used.ru_nvcsw + used.ru_nivcsw,
               used.ru_utime.tv_sec + used.ru_stime.tv_sec +
               (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6);
    }
"""


@pytest.fixture
def program(machine):
    return machine.build("set-up.c", text=SET_UP)


def own_totals(report):
    switches, seconds = report.result.stdout.split()
    return int(switches), float(seconds)


@with_uprobes
def test_a_call_at_start_up_is_not_scaled(machine, program):
    report = machine.stat(f"--max-overhead 5 -f set_up,hot {program} 40000 20000")
    set_up = report["set_up"]
    assert report["hot"]["calls"]["estimated"] is True
    assert set_up.calls == 1
    assert 100 <= set_up.value("page-faults") <= 102
    assert set_up.value("task-clock") == pytest.approx(set_up["task-clock"]["mean"], rel=0.01)
    assert any("not scaled up" in warning for warning in set_up.warnings)


@with_both_engines
def test_perfs_wake_ups_are_not_the_functions_switches(machine, program):
    """On one CPU, each of perf's intervals preempts the call."""
    command = "taskset -c 0 nice -n -20 perf stat"
    options = "-I 1 --summary -e context-switches -f whole"
    report = machine.stat(f"{options} {program} 1 300000000", command=command)
    *intervals, summary = [row for row in report.rows if row["event"] == "context-switches"]
    assert own_totals(report)[0] - summary.value > len(intervals) / 4 > 2


@with_uprobes
@pytest.mark.parametrize("options", ["", "-r 2", "-I 100 --summary"])
def test_estimates_stay_within_the_targets_totals(machine, program, options):
    report = machine.stat(f"--max-overhead 5 {options} -f hot {program} 3000000 100")
    runs = [line.split() for line in report.result.stdout.splitlines()]
    most = {
        "context-switches": max(int(switches) for switches, _ in runs) + 20,
        "task-clock": 1500 * max(float(seconds) for _, seconds in runs),
    }
    rows = [row for row in report.rows if row.get("estimated") and row.value]
    assert any(row.get("unreliable") for row in rows)
    for row in rows:
        assert row.get("unreliable") or row["error"] <= row.value / 2, row
        assert row.get("unreliable") or row.value <= most.get(row["event"], row.value), row


@with_both_engines
def test_threads_may_wait_for_longer_than_the_run(machine):
    text = """
        #include <pthread.h>
        #include "workload.h"
        NOINLINE void *nap(void *unused) { usleep(200000); BARRIER(); return unused; }
        int main(void)
        {
            pthread_t threads[20];

            for (int i = 0; i < 20; i++)
                pthread_create(&threads[i], NULL, nap, NULL);
            for (int i = 0; i < 20; i++)
                pthread_join(threads[i], NULL);
        }
    """
    program = machine.build("naps.c", text=text, libs="-pthread")
    waited = machine.stat(f"-e duration_time -f nap {program}")["nap"]["duration_time"]
    assert waited.value >= 20 * 199e6
    assert "unreliable" not in waited


def test_goroutines_may_wait_for_longer_than_their_threads(machine):
    text = """
        package main
        import ("sync"; "time")
        //go:noinline
        func nap(group *sync.WaitGroup) { time.Sleep(200 * time.Millisecond); group.Done() }
        func main() {
            var group sync.WaitGroup
            group.Add(200)
            for i := 0; i < 200; i++ { go nap(&group) }
            group.Wait()
        }
    """
    program = machine.build("naps.go", text=text)
    waited = machine.stat(f"-e duration_time -f main.nap {program}")["main.nap"]["duration_time"]
    assert waited.value >= 200 * 199e6
    assert "unreliable" not in waited


@with_uprobes
def test_the_slowdown_is_a_factor_of_cpu_time(machine, program):
    """The command mostly sleeps, which must not hide what the probes did to it."""
    script = f"sleep 0.5; {program} 20000 10"
    report = machine.stat(f"-f {program}:hot sh -c '{script}'")
    (run,) = [row for row in report.rows if row["event"] == "probes-missed"]
    alone = float(machine.run(f"{program} 20000 10").stdout.split()[1])
    assert 2 < run["slowdown"] < own_totals(report)[1] / alone
    (said,) = re.findall(r"factor of at least ([\d.]+), in CPU time", " ".join(run["warnings"]))
    assert float(said) == pytest.approx(run["slowdown"], abs=0.11)
