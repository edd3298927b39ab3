# SPDX-License-Identifier: GPL-2.0
"""Which events can be asked for, and what they and their metrics say."""

import os
import re
import subprocess

import pytest

from harness.engines import with_both_engines

pytestmark = pytest.mark.on("host")

DEFAULTS = [
    *("duration_time", "task-clock", "context-switches", "cpu-migrations", "page-faults"),
    *("cycles", "instructions", "branches", "branch-misses"),
]
CLOSE, CLOSED = "syscalls:sys_enter_close", "syscalls:sys_exit_close"
MADE_UP = "env SYSFS_PATH=sys PERF_CPUID=GenuineIntel-6-8F-4 perf stat"


@pytest.fixture
def program(machine):
    return machine.build("events.c", static=True)


def events_of(block):
    return [event for event in block.events if not event.startswith(("calls", "probes-"))]


def make_up_pmu(machine, name, files):
    """A PMU whose events the kernel takes for software events: 2 is page faults, 5 minor ones."""
    files = {"type": 1, "format/event": "config:0-7", "format/umask": "config1:0-31", **files}
    for file, content in files.items():
        machine.write(f"sys/bus/event_source/devices/{name}/{file}", f"{content}\n")
    online = "devices/system/cpu/online"
    if not machine.exists(f"sys/{online}"):
        machine.write(f"sys/{online}", machine.read(f"/sys/{online}"))


def refusal(machine, arguments, command="perf stat"):
    program = machine.build("faults.c", static=True)
    result = machine.run(f"{command} -f hot {arguments} {program}", check=False)
    assert result.status != 0
    assert result.stdout == "", "the command must not start"
    return result.stderr


def test_default_events_and_what_options_add(machine, program):
    if machine.run("ls /sys/bus/event_source/devices/*/cpus", check=False).stdout.count("\n") > 1:
        program = f"--hybrid-merge {program}"
    assert events_of(machine.stat(f"-f work {program}")["work"]) == DEFAULTS
    for option, added in (("-d", 4), ("-ddd", 12)):
        events = events_of(machine.stat(f"-f work -e page-faults {option} {program}")["work"])
        assert events[:3] == ["page-faults", "L1-dcache-loads", "L1-dcache-load-misses"]
        assert len(events) == 1 + added
    block = machine.stat(f"-f work -n {program}")["work"]
    assert (block.calls, events_of(block)) == (50, [])


def test_tracepoints_filters_groups_and_modifiers(machine, program):
    block = machine.stat(
        f"-f work -e {CLOSED} -e {CLOSE} --filter 'fd == 1002' "
        "-e '{page-faults,minor-faults,task-clock}' -e '{faults,major-faults}:u' "
        "-e page-faults:k,context-switches:u,software/config=0xdead,name=missing/ "
        f"-e '{{software/config=0xdead,name=leader/,minor-faults:u}}' {program}"
    )["work"]
    expected = {CLOSED: 150, CLOSE: 100, "page-faults": 150, "minor-faults": 150, "faults": 150}
    expected |= {"major-faults": 0, "page-faults:k": 0, "context-switches:u": 0}
    expected |= {"minor-faults:u": 150}
    assert {event: block.value(event) for event in expected} == expected
    assert block["missing"]["counter-value"] == "<not supported>"
    assert block["leader"]["counter-value"] == "<not supported>"
    assert "duration_time" not in block


@pytest.mark.needs("x86")
def test_breakpoint_event(machine, program):
    symbols = subprocess.check_output(["nm", f"{machine.dir}/{program}"], text=True)
    address = re.search(r"^(\w+) B watched$", symbols, re.MULTILINE)[1]
    block = machine.stat(f"-f work -e mem:0x{address}/8:w/name=stores/u {program}")["work"]
    assert block.value("stores") == 200


@pytest.mark.parametrize(("option", "faults"), [("--all-user", 150), ("--all-kernel", 0)])
@with_both_engines
def test_privilege_levels(machine, program, option, faults):
    block = machine.stat(f"-f work {option} -e page-faults {program}")["work"]
    assert block.value("page-faults") == faults


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-e user_time", "user_time cannot be charged.*whole command"),
        ("-e cgroup-switches", "cgroup-switches cannot be charged.*use context-switches"),
        ("-e sched:sched_stat_runtime", "sched_stat_runtime cannot be charged"),
        (f"-e {CLOSE} --filter 'nosuchfield == 1'", "refuses the filter 'nosuchfield == 1'"),
        ("-e page-faults --filter 'period > 1'", "--filter cannot apply to page-faults"),
        ("-e " + ",".join(["faults"] * 129), "129 events.*can hold 128"),
        ("-M nosuchmetric", "cannot measure the metrics 'nosuchmetric'"),
    ],
    ids=["user_time", "cgroups", "sched_stat", "field", "filter", "many", "metric"],
)
def test_refusals(machine, arguments, message):
    assert re.search(message, refusal(machine, arguments))


def test_a_counter_that_cannot_open_stops_drill_before_it_records(machine, program):
    arguments = f"-e {CLOSE} --filter 'nosuchfield == 1' sh -c 'touch ran; {program}'"
    result = machine.run(f"perf funcstat drill {arguments}", check=False)
    assert result.status == 255 and "refuses the filter" in result.stderr
    assert not machine.exists("ran")


def test_uncore_events_are_refused(machine):
    make_up_pmu(machine, "power", {"cpumask": 0, "events/energy-pkg": "event=2"})
    assert "(uncore, energy)" in refusal(machine, "-e power/energy-pkg/", MADE_UP)


def test_the_most_events_under_a_low_descriptor_limit(machine, program):
    events = ",".join(f"faults/name=f{i}/" for i in range(128))
    report = machine.stat(
        f"-f {program}:work -e {events} sh -c 'ulimit -n; ls /proc/$$/fd; exec {program}'",
        command="prlimit --nofile=24: perf stat",
    )
    assert report.result.stdout.split() == ["24", "0", "1", "2"]
    assert [report["work"].value(f"f{i}") for i in range(128)] == [150] * 128


@with_both_engines
def test_usual_rates_are_over_the_functions_own_time(machine, program):
    block = machine.stat(f"-f work --raw -e task-clock,page-faults {program}")["work"]
    row = block["page-faults"]
    prefix = {"/sec": 1, "K/sec": 1e3, "M/sec": 1e6}[row["metric-unit"]]
    seconds = block.value("task-clock") / 1e3
    assert float(row["metric-value"]) * prefix == pytest.approx(150 / seconds, rel=0.01)


@pytest.mark.needs("x86")
def test_a_metrics_rate_uses_each_functions_own_duration(machine):
    # A duration that is within the noise of its uprobes would get no metric.
    program = machine.build("events.c", static=True, flags="-O2 -DROUNDS=1000000")
    # This CPU's memory_bandwidth_read is 64 bytes for each event 5, in MB, over duration_time.
    make_up_pmu(machine, "uncore_imc", {})
    arguments = f"-f work,usleep -M memory_bandwidth_read {program}"
    report = machine.stat(arguments, command=MADE_UP)
    assert report["work"].value("UNC_M_CAS_COUNT.RD") == 150
    for block in (report["work"], report["usleep"]):
        row, seconds = block["UNC_M_CAS_COUNT.RD"], block.value("duration_time") / 1e9
        assert row["metric-unit"] == "MB/s  memory_bandwidth_read"
        rate = row.value * 64 / 1e6 / seconds
        assert float(row["metric-value"]) == pytest.approx(rate, rel=0.001, abs=0.06)

    apart = f"--metric-no-group --metric-no-merge --metric-no-threshold {arguments}"
    assert machine.stat(apart, command=MADE_UP)["work"].value("UNC_M_CAS_COUNT.RD") == 150

    only = machine.run(f"{MADE_UP} --metric-only {arguments}").stderr
    assert "memory_bandwidth_read" in only and "UNC_M_CAS_COUNT" not in only


@pytest.mark.needs("smp")
def test_a_call_that_moves_between_core_types_adds_up(machine):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    for name, cpu in (("cpu_core", first), ("cpu_atom", second)):
        make_up_pmu(machine, name, {"cpus": cpu, "events/touches": "event=2"})
    program = machine.build("cpu-hopper.c", static=True)

    def measure(options):
        perf = machine.start_stat(f"-f hop {options} -e touches {program}", MADE_UP)
        perf.send(f"{first} {second}\n")
        perf.close_stdin()
        block = perf.wait()["hop"]
        assert not any(row.get("estimated") for row in block.rows)
        return {event: block.value(event) for event in events_of(block)}

    assert measure("") == {"cpu_core/touches/": 30, "cpu_atom/touches/": 50}
    assert measure("--hybrid-merge") == {"touches": 80}
    assert measure("--cputype atom") == {"cpu_atom/touches/": 50}
