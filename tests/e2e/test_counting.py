# SPDX-License-Identifier: GPL-2.0
"""What a call is charged, in programs whose counts are known."""

import re
import statistics

import pytest

from harness.engines import with_both_engines, with_patches, with_uprobes

host_only = pytest.mark.on("host")
PATCHED = pytest.param("auto", marks=with_patches)


def assert_faults(block, expected, first_touches=2):
    """A page of code or data that is first touched inside a call is a true fault of that call."""
    assert expected <= block.value("page-faults") <= expected + first_touches, block


@with_both_engines
def test_one_function(machine):
    report = machine.stat(f"-f hot {machine.build('faults.c')} 200 3")
    hot = report["hot"]
    assert report.result.stdout == "OK\n"
    assert (hot.object, hot.calls, hot.value("calls-outermost")) == ("faults", 200, 200)
    assert [hot.value(f"calls-{end}") for end in ("unwound", "unfinished", "lost")] == [0, 0, 0]
    assert_faults(hot, 600)
    assert hot["page-faults"]["p50"] == 3


@host_only
@pytest.mark.parametrize("exit_probe", [PATCHED, "sites", "return"])
@pytest.mark.parametrize(
    "flags", ["-O2 -pie -fPIE", "-O2 -no-pie", "-O2 -static", "-O0 -static-pie -fPIE"]
)
def test_kinds_of_executable(machine, flags, exit_probe):
    program = machine.build("faults.c", flags=flags)
    hot = machine.stat(f"--exit-probe {exit_probe} -f hot {program} 100 2")["hot"]
    assert hot.calls == 100
    assert_faults(hot, 200)


def gauges(report):
    """From -vv: how often the CPUs' speed was gauged."""
    return sum(int(found) for found in re.findall(r"(\d+) gauges", report.result.stderr))


@pytest.mark.parametrize("exit_probe", [PATCHED, "sites", "return"])
def test_every_call_is_in_every_histogram(machine, exit_probe):
    arguments = f"--exit-probe {exit_probe} -f hot {machine.build('faults.c')} 200 3"
    for hot in (machine.stat(arguments)["hot"], machine.stat(f"--self {arguments}")["hot"]):
        assert (hot.calls, hot.value("calls-outermost"), hot.value("calls-lost")) == (200, 200, 0)
        assert_faults(hot, 600)
        for event in ("duration_time", "context-switches", "cpu-migrations", "page-faults"):
            assert sum(calls for _, _, calls in hot[event]["histogram"]) == 200


@host_only
@with_both_engines
def test_a_call_that_sleeps_keeps_its_counts(machine):
    report = machine.stat(f"-f hot {machine.build('neighbour.c')} 20")
    assert_faults(report["hot"], 80)


@host_only
@with_uprobes
def test_the_cpus_speed_is_gauged_only_where_times_are_corrected(machine):
    program = machine.build("faults.c")
    cases = {"": True, "--self": True, "--raw": False, "-e page-faults": False}
    for options, gauged in cases.items():
        assert (gauges(machine.stat(f"-vv {options} -f hot {program} 200")) > 0) == gauged


@host_only
@with_uprobes
def test_the_cpus_speed_is_gauged_within_a_long_recursion(machine):
    report = machine.stat(f"-vv -f dive {machine.build('nesting.c')} 20000")
    assert gauges(report) > report["dive"].value("calls-outermost") == 5


def parts_removed(report):
    """For each function and time, what was taken off over what the probes added: 1 is right."""
    inner_ns, outer_ns, probed_outer_ns = map(int, report.result.stdout.split())
    parts = {}
    for event, unit_ns in [("duration_time", 1), ("task-clock", 1e6)]:
        inner, outer = report["inner"][event], report["outer"][event]
        left_ns = outer["p50"] * unit_ns - outer_ns
        parts["outer", event] = 1 - left_ns / (probed_outer_ns - outer_ns)
        # No caller can see what part of its own probes falls inside a call.
        uncorrected_ns = (inner["p50"] + inner["probe-cost"]) * unit_ns
        left_ns = inner["p50"] * unit_ns - inner_ns
        parts["inner", event] = 1 - left_ns / (uncorrected_ns - inner_ns)
    return parts


@host_only
@pytest.mark.parametrize("exit_probe", [PATCHED, "sites", "return"])
def test_the_probes_cost_is_removed_from_times(machine, exit_probe):
    """A busy machine can put one run's calibration far out, so the middle run is judged."""
    program = machine.build("timed-chain.c" if exit_probe == "auto" else "timed.c")
    arguments = f"--exit-probe {exit_probe} -f outer,inner {program}"
    runs = [parts_removed(machine.stat(arguments)) for _ in range(5)]
    parts = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    assert all(0.6 < part < 1.8 for part in parts.values()), parts


@pytest.mark.core
@with_both_engines
def test_threads_and_children_from_their_first_instruction(machine):
    hot = machine.stat(f"-f hot {machine.build('family.c', libs='-pthread')}")["hot"]
    assert (hot.calls, hot.value("calls-lost")) == (3231, 0)
    assert_faults(hot, 3231, first_touches=10)


@host_only
def test_no_inherit_leaves_out_threads_and_children(machine):
    report = machine.stat(f"--no-inherit -f hot {machine.build('family.c', libs='-pthread')}")
    assert (report["hot"].calls, report.result.stdout) == (1, "OK\n")


@with_both_engines
def test_a_sleeping_call_is_not_charged_its_neighbour(machine):
    hot = machine.stat(f"-f hot {machine.build('neighbour.c')} 20")["hot"]
    assert hot.calls == 20
    assert_faults(hot, 80)
    assert hot.value("context-switches") >= 20
    assert hot.value("cpu-migrations") == (20 if machine.has("smp") else 0)
    asleep_ns = hot.value("duration_time") - hot.value("task-clock") * 1e6
    assert asleep_ns > 20 * 1e6


@with_both_engines
def test_recursion_and_nesting(machine):
    program = machine.build("nesting.c")
    report = machine.stat(f"-f dive,ping,pong -f outer -f middle,inner {program} 150")
    expected = {
        "dive": (750, 5, 750),
        "ping": (200, 5, 400),
        "pong": (200, 5, 395),
        "outer": (5, 5, 45),
        "middle": (10, 10, 40),
        "inner": (35, 35, 35),
    }
    for function, (calls, outermost, faults) in expected.items():
        block = report[function]
        assert (block.calls, block.value("calls-outermost")) == (calls, outermost), block
        assert block.value("calls-lost") == 0
        assert_faults(block, faults)


@host_only
@pytest.mark.parametrize(
    "options",
    [
        *(
            pytest.param(option, marks=engine, id=f"{option}-{engine.args[0]}")
            for option in ("--self", "--raw", "--per-thread", "-r 2", "--max-calls 1000")
            for engine in (with_patches, with_uprobes)
        ),
        "-a",
        "--slowest 3",
        "--per-call=calls",
        "--exit-probe=sites",
    ],
)
def test_no_option_changes_a_single_functions_counts(machine, options):
    """One context has a record of its own kind, which runs with several do not exercise."""
    program = machine.build("nesting.c", static=options == "-a")
    dive = machine.stat(f"{options} -f dive {program} 20")["dive"]
    assert (dive.calls, dive.value("calls-outermost")) == (100, 5)
    assert_faults(dive, 100)


@host_only
@with_both_engines
def test_deep_recursion(machine):
    dive = machine.stat(f"-f dive {machine.build('nesting.c')} 5000")["dive"]
    assert (dive.calls, dive.value("calls-outermost"), dive.value("calls-lost")) == (25000, 5, 0)
    assert_faults(dive, 25000)


@host_only
@with_both_engines
def test_self_leaves_out_measured_callees(machine):
    program = machine.build("nesting.c")
    report = machine.stat(f"--self -f outer,middle,inner {program}")
    for function, faults in {"outer": 5, "middle": 10, "inner": 35}.items():
        assert_faults(report[function], faults)
    assert_faults(machine.stat(f"--self -f outer,inner {program}")["outer"], 15)
    assert_faults(machine.stat(f"--self -f outer {program}")["outer"], 45)


@with_both_engines
def test_through_a_shell(machine):
    program = machine.build("faults.c")
    script = f"{program} 10 1; {program} 20 1 | cat; exec {program} 40 1"
    hot = machine.stat(f"-f {program}:hot -- sh -c '{script}'")["hot"]
    assert hot.calls == 70
    assert_faults(hot, 70, first_touches=6)


LIBRARY = '#include "workload.h"\nNOINLINE void hot(void) { take_page_faults(%d); }\n'
CALLER = "void hot(void); int main(void) { for (int i = 0; i < 50; i++) hot(); }\n"


@host_only
@with_both_engines
def test_library_is_the_one_that_the_loader_takes(machine):
    for faults, name in enumerate(["path/libhot.so", "preload/libhot.so", "libhot.so"], 1):
        machine.build("hot.c", text=LIBRARY % faults, name=name, flags="-O2 -shared -fPIC")
    program = machine.build("caller.c", text=CALLER, libs="-lhot -Wl,-rpath,$ORIGIN")
    for environment, function, faults in [
        ("LD_LIBRARY_PATH=path", "hot", 50),
        ("LD_PRELOAD=./preload/libhot.so ASAN_OPTIONS=verify_asan_link_order=0", "hot", 100),
        ("", "hot", 150),
        ("", "libhot:hot", 150),
    ]:
        hot = machine.stat(f"-f {function} {program}", command=f"env {environment} perf stat")[
            "hot"
        ]
        assert (hot.object, hot.calls) == ("libhot.so", 50)
        assert_faults(hot, faults)


@pytest.mark.on("host", "newest", "rt")
@pytest.mark.needs("native")
@pytest.mark.core
@with_both_engines
def test_sqlite_steps_once_for_each_row_and_once_more(machine):
    machine.borrow("sqlite3")
    query = (
        "with recursive n(i) as (values(1) union all select i+1 from n limit 5000) select i from n"
    )
    report = machine.stat(["-f", "sqlite3_step", "--", "sqlite3", ":memory:", query])
    assert report["sqlite3_step"].calls == 5001
    assert report.result.stdout.split() == [str(i) for i in range(1, 5001)]


@host_only
@with_both_engines
def test_chosen_events_groups_and_modifiers(machine):
    events = "{minor-faults,major-faults},page-faults:u,page-faults:k,syscalls:sys_enter_write"
    hot = machine.stat(f"-e '{events}' -f hot {machine.build('neighbour.c')} 10")["hot"]
    assert 40 <= hot.value("minor-faults") == hot.value("page-faults:u") <= 42
    assert (hot.value("major-faults"), hot.value("page-faults:k")) == (0, 0)
    assert hot.value("syscalls:sys_enter_write") == 10
    assert "task-clock" not in hot


@host_only
@with_both_engines
def test_share_is_of_the_whole_command(machine):
    program = machine.build("frequent.c", libs="-pthread")
    other = machine.put(machine.compile("frequent.c", libs="-pthread"), "other")
    work = "10 5000000"
    script = f"{program} {work}; {other} {work}; {other} {work}; {other} {work}"
    report = machine.stat(f"-f {program}:hot -- sh -c '{script}'")
    # Each prints the CPU time that it took, so the truth holds on a loaded machine too.
    seconds = [float(line) for line in report.result.stdout.split()]
    row = report["hot"]["task-clock"]
    assert "of the command" in row["metric-unit"]
    assert float(row["metric-value"]) == pytest.approx(100 * seconds[0] / sum(seconds), rel=0.25)
