# SPDX-License-Identifier: GPL-2.0
"""sleep_time and runqueue_time, and the longest sleeps of --slowest."""

import csv
import re

import pytest
from test_docs import FENCED, RECIPES, examples

from harness.engines import with_both_engines
from harness.names import refusal
from harness.postgres import POSTGRES

host = pytest.mark.on("host")
MS = 1e6
TIMES = "-e duration_time,task-clock,sleep_time,runqueue_time"


@pytest.fixture
def program(machine):
    return machine.build("waits.c", flags="-O2 -g -pthread")


def waits(block):
    """Checks that the parts add up to the whole."""
    sleep, runqueue = block.value("sleep_time"), block.value("runqueue_time")
    parts = sleep + runqueue + block.value("task-clock") * MS
    assert parts == pytest.approx(block.value("duration_time"), rel=0.01)
    assert block["sleep_time"]["unit"] == block["runqueue_time"]["unit"] == "ns"
    return sleep, runqueue


def functions(call):
    return [frame.get("function") for frame in call["stack"]]


@host
@with_both_engines
def test_sleeps_have_a_distribution(machine, program):
    block = machine.stat(f"{TIMES} -f nap {program} nap")["nap"]
    assert waits(block)[0] >= 99 * MS
    for event in ("sleep_time", "runqueue_time"):
        assert sum(bucket[-1] for bucket in block[event]["histogram"]) == block.calls == 100
    assert block["sleep_time"]["p90"] == 0 and block["sleep_time"]["p99"] >= 19 * MS
    assert block.warnings == []


@host
@with_both_engines
def test_a_preempted_call_does_not_sleep(machine, program):
    report = machine.stat(f"{TIMES} -f crowded {program} crowded")
    sleep, runqueue = waits(report["crowded"])
    # The program's own figure also has the time that a hypervisor took.
    assert sleep == 0 and 10 * MS < runqueue
    assert runqueue == pytest.approx(int(report.result.stdout), rel=0.3)


@with_both_engines
def test_a_sleep_ends_at_the_wake_up(machine, program):
    sleep, runqueue = waits(machine.stat(f"{TIMES} -f woken {program} woken")["woken"])
    assert sleep >= 19 * MS and runqueue >= 25 * MS


@host
@with_both_engines
def test_an_unfinished_call_has_slept_so_far(machine, program):
    block = machine.stat(f"{TIMES} -f woken {program} stuck")["woken"]
    assert block.value("calls-unfinished") == 1
    assert waits(block)[0] >= 29 * MS


@host
@with_both_engines
def test_self_leaves_out_the_callees_sleeps(machine, program):
    report = machine.stat(f"--self -e sleep_time -f request,nap {program} requests")
    assert report["request"].value("sleep_time") == 0
    assert report["nap"].value("sleep_time") >= 160 * MS


@host
def test_a_suspended_coroutine_sleeps(machine):
    program = machine.build("waits.c", flags="-O2 -pthread -DFIBER")
    assert waits(machine.stat(f"{TIMES} -f suspended {program}")["suspended"])[0] >= 19 * MS


@host
def test_a_pair(machine, program):
    pair = "--start syscalls:sys_enter_clock_nanosleep --stop syscalls:sys_exit_clock_nanosleep"
    (block,) = machine.stat(f"{TIMES} {pair} {program} nap").blocks
    assert block.calls == 5 and waits(block)[0] >= 99 * MS


@pytest.mark.on("guest")
def test_a_kernel_function_and_its_longest_sleep(machine, program):
    report = machine.stat(f"{TIMES} --slowest 1 -f hrtimer_nanosleep {program} requests")
    assert waits(report["hrtimer_nanosleep"])[0] >= 155 * MS
    stack = functions(report.slowest[0]["longest-sleep"])
    assert stack.index("hrtimer_nanosleep") < stack.index("longest") < stack.index("main")


@host
@with_both_engines
def test_the_default_text_splits_the_waits(machine, program):
    def text(arguments):
        return machine.run(f"perf stat --user-probe={machine.engine} {arguments}").stderr

    split = text(f"-f woken {program} woken")
    rows = dict(re.findall(r"^ +([\d,]+) ns +(\w+_time) +#.*% of all wall time", split, re.M))
    times = {name: int(count.replace(",", "")) for count, name in rows.items()}
    assert times["sleep_time"] >= 19 * MS and times["runqueue_time"] >= 25 * MS
    assert re.search(r"sleep_time +runqueue_time", text(f"-f 'wok*' {program} woken"))
    assert "sleep_time" not in text(f"-f woken {program} nap")
    assert "sleep_time" not in text(f"-x, -f woken {program} woken")
    assert "sleep_time" not in machine.stat(f"-f woken {program} woken")["woken"]


@pytest.mark.on("host", "x86-6.1")
def test_each_call_has_its_own_longest_sleep(machine, program):
    report = machine.stat(f"-n --slowest 2:sleep_time -f request,inner {program} requests")
    outer, inner = report.slowest
    for call, napper, ms in [(outer, "longest", 120), (inner, "after", 40)]:
        sleep = call["longest-sleep"]
        stack = functions(sleep)
        assert stack[stack.index("nap") + 1 :][:2] == [napper, call["function"]]
        assert sleep["stack"][0]["object"] == "kernel" and sleep["stack-whole"]
        assert (ms - 1) * MS <= sleep["duration"] < call["sleep-time"]
        assert call["sleep-time"] + call["runqueue-time"] <= call["values"]["duration_time"]


@host
def test_a_call_that_never_wakes_has_its_stack(machine, program):
    (call,) = machine.stat(f"--slowest 1 -f woken {program} stuck").slowest
    assert call["end"] == "unfinished"
    assert "stay_asleep" in functions(call["longest-sleep"])


@host
def test_ranking_by_an_event(machine, program):
    by_faults = machine.stat(f"-n --slowest 2:page-faults -f request {program} requests").slowest
    assert by_faults[0]["values"]["page-faults"] in (50, 51)
    assert ["longest-sleep" in call for call in by_faults] == [False, True]

    text = machine.run(f"perf stat -x, --slowest 3:sleep_time -f request {program} requests").stderr
    (call,) = csv.DictReader(text.partition("# the slowest calls\n")[2].splitlines())
    assert 119 * MS <= float(call["longest-sleep"]) < float(call["sleep_time"])
    assert "; longest (" in call["longest-sleep-stack"]


@host
def test_bad_requests(machine, program):
    for options, message in [
        ("-e sleep_time", "need -f"),
        ("-f nap --slowest 3:", "an event after"),
        ("-f nap --slowest :sleep_time", "whole number"),
        ("-f nap --slowest 3:no_such_event", "cannot rank calls by 'no_such_event'"),
        ("-f nap --slowest 3:page-faults,cs", "not one event"),
    ]:
        assert message in refusal(machine, f"{options} {program}")


@host
def test_the_recipe_for_a_slow_server(machine, postgres):
    server, client = postgres
    [(command, shown)] = [pair for pair in examples(RECIPES, "text") if "pgbench" in pair[0]]
    script = dict(FENCED.findall(RECIPES.read_text()))["sql"]
    # The waits for the row must outlast a busy machine's waits for a CPU.
    machine.write("sell.sql", script.replace("10 ms", "80 ms"))
    setup = f"export {client.removeprefix('env ')} PATH=$PATH:{POSTGRES} POSTMASTER={server.pid}"
    machine.run(f"{setup}; psql -Xc 'create table stock as select 1 id, 1000 items'")
    real = machine.run(f"{setup}; {command.removeprefix('sudo ')}").stderr

    def frames_at_the_sleep(output):
        return re.findall(r"(\w+) \(postgres\)", output.partition("its longest sleep")[2])

    # An update that has waited once waits again from another caller.
    *expected, _ = frames_at_the_sleep(shown)
    assert expected[-1] == "XactLockTableWait"
    assert [name for name in frames_at_the_sleep(real) if name in expected] == expected
    assert re.search(r" 120 +calls\n(.*\n){2}.* sleep_time +# +[\d.]+% of all wall time", real)
