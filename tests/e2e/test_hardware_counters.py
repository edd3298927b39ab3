# SPDX-License-Identifier: GPL-2.0
"""Hardware events on the emulated PMU, the pinned fallback, and CPUs that come and go."""

import re
import signal

import pytest

from harness.engines import with_patches, with_uprobes

PINNED = "env PERF_FUNCSTAT_PINNED=1 perf stat"
CALLED = [
    *("leaf_10", "leaf_1000", "leaf_100000", "leaf_10000000", "branch_first_10", "framed_10"),
    *("two_exits_12", "tail_13", "outer_3014", "recursive_34", "sleeps_10"),
]
LONG = "leaf_10000000"


def length_of(function):
    return int(function.rpartition("_")[2])


def copies_of_instructions(prefix, count, modifiers="u"):
    return ",".join(f"instructions/name={prefix}{i}/{modifiers}" for i in range(count))


def can_multiplex(machine):
    return bool(re.search("read_value +yes", machine.run("perf funcstat check").stdout))


@pytest.mark.needs("pmu")
@pytest.mark.parametrize(
    ("exit_probe", "command"),
    [("return", "perf stat"), ("sites", "perf stat"), ("auto", PINNED)],
    ids=["return", "sites", "pinned"],
)
@pytest.mark.core
def test_every_call_has_its_exact_instructions(machine, exit_probe, command):
    program = machine.build("instructions.c", static=True)
    measured = [*CALLED, "inner_1000"]
    report = machine.stat(
        f"-f {','.join(measured)} --exit-probe={exit_probe} -e instructions:u,context-switches "
        f"{program} 6 {' '.join(CALLED)}",
        command=f"env RIVAL=1 {command}",
    )
    assert report.result.stdout == "OK\n"
    found, truth = {}, {}
    for name in measured:
        row, calls = report[name]["instructions:u"], 18 if name == "inner_1000" else 6
        found[name] = (row["min"], row["max"], row.value, row.get("estimated", False))
        truth[name] = (length_of(name), length_of(name), calls * length_of(name), False)
    assert found == truth
    assert report[LONG].value("context-switches") >= 6
    assert report["sleeps_10"]["context-switches"]["min"] >= 1


@pytest.mark.needs("pmu")
def test_default_events_and_their_metrics(machine):
    program = machine.build("instructions.c", static=True)
    block = machine.stat(f"-f {LONG} {program} 5 {LONG}")[LONG]
    # The emulated CPU runs one instruction in each cycle, and one cycle in each nanosecond.
    assert block["instructions"]["p50"] == pytest.approx(10**7, rel=0.03)
    for event, unit in (("instructions", "insn per cycle"), ("cycles", "GHz")):
        assert block[event]["metric-unit"] == unit
        assert float(block[event]["metric-value"]) == pytest.approx(1, abs=0.01)
    assert block["branch-misses"]["counter-value"] == "<not supported>"


@pytest.mark.needs("pmu")
def test_more_events_than_counters(machine):
    program = machine.build("instructions.c", static=True)
    # Too large for the PMU, this weak group is broken up.
    events = f"{{{copies_of_instructions('i', 8)}}}:W,{copies_of_instructions('j', 2)}"
    block = machine.stat(f"-f {LONG} -e 'instructions:u,cycles:u,{events}' {program} 40 {LONG}")[
        LONG
    ]
    rows = [block[event] for event in block.events if not event.startswith(("calls", "probes"))]
    assert len(rows) == 12
    if not can_multiplex(machine):
        assert_pinned(block, rows, 40)
        return
    for row in rows:
        assert row.value == pytest.approx(40 * 10**7, rel=0.02)
        assert row["estimated"] is True
        assert 10 < float(row["pcnt-running"]) < 90
    coverage = [float(block[event]["pcnt-running"]) for event in ("instructions:u", "cycles:u")]
    assert coverage[0] == pytest.approx(coverage[1], abs=0.05), "a ratio's events run together"


@pytest.mark.on("arm64-newest")
@with_uprobes
def test_short_calls_whose_probes_take_turns_with_them(machine):
    program = machine.build("instructions.c", static=True)
    # With the kernel's instructions, the probes cost more than the function.
    events = copies_of_instructions("i", 10, "uk")
    block = machine.stat(f"-f leaf_1000 -e {events} {program} 4000 leaf_1000")["leaf_1000"]
    for row in (block[f"i{i}"] for i in range(10)):
        assert row["estimated"] is True
        assert row.value == pytest.approx(4000 * 1000, abs=row["error"])
        assert row["error"] >= 4000 * row["probe-cost-error"] > 0


@pytest.mark.on("host", "x86-6.1")
@with_uprobes
def test_the_most_events_pass_the_verifier(machine):
    program = machine.build("faults.c", static=True)
    events = ",".join(f"faults/name=f{i}/" for i in range(127))
    report = machine.stat(f"-f hot,main --slowest 1 -e duration_time,{events} {program} 5 3")
    assert {report["hot"].value(f"f{i}") for i in range(127)} == {15}


def assert_pinned(block, rows, calls):
    """Six fit, beside the cycle counter. Which six is for the kernel to say."""
    values = sorted(row["counter-value"] for row in rows if "cycles" not in row["event"])
    assert [float(value) for value in values[:6]] == [calls * 10**7] * 6
    assert set(values[6:]) == {"<not counted>"}
    assert any("pinned" in warning for warning in block.warnings)


@pytest.mark.needs("pmu")
def test_pinned_events_that_do_not_fit_are_not_counted(machine):
    program = machine.build("instructions.c", static=True)
    events = f"{copies_of_instructions('a', 5)},{{{copies_of_instructions('b', 3)}}}"
    block = machine.stat(f"-f {LONG} -e '{events}' {program} 2 {LONG}", command=PINNED)[LONG]
    assert_pinned(block, [block[name] for name in re.findall(r"name=(\w+)", events)], 2)


@pytest.mark.needs("pmu")
def test_a_group_that_never_runs_gets_its_cause(machine):
    program = machine.build("instructions.c", static=True)
    machine.write("proc/sys/kernel/nmi_watchdog", "1\n")
    # The pinned event holds one of the six counters, as the watchdog would.
    events = f"instructions/name=holder/uD,{{{copies_of_instructions('g', 6)}}}"
    command = "env PROCFS_PATH=proc perf stat"
    block = machine.stat(f"-f {LONG} -e '{events}' {program} 2 {LONG}", command=command)[LONG]
    assert block["holder"]["counter-value"] == "20000000.000000", block.warnings
    starved, cause = (range(6), "NMI watchdog") if can_multiplex(machine) else ([5], "pinned")
    assert {block[f"g{i}"]["counter-value"] for i in starved} == {"<not counted>"}
    assert any(cause in warning for warning in block.warnings)

    if can_multiplex(machine):
        events = f"{{{copies_of_instructions('g', 7)}}}"
        result = machine.run(f"perf stat -f {LONG} -e '{events}' {program} 1 {LONG}", check=False)
        assert (result.status != 0, result.stdout) == (True, "")
        assert "does not fit" in result.stderr and ":W" in result.stderr


@pytest.mark.on("arm64-6.12")
def test_hybrid_cpus_get_the_default_events_for_each_core_type(machine):
    program = machine.build("instructions.c", static=True)
    pmu_type = machine.run("cat /sys/bus/event_source/devices/armv8*/type").stdout
    for name, cpus in (("big", "0\n"), ("little", "1\n")):
        machine.write(f"sys/bus/event_source/devices/{name}/type", pmu_type)
        machine.write(f"sys/bus/event_source/devices/{name}/cpus", cpus)
    machine.write("sys/devices/system/cpu/online", "0\n")
    command = "env SYSFS_PATH=sys perf stat --all-user"
    arguments = f"-f leaf_1000 {program} 5 leaf_1000"

    block = machine.stat(arguments, command=command)["leaf_1000"]
    assert block.value("big/instructions/") == 5000
    assert block["little/instructions/"]["counter-value"] == "<not supported>"


def test_fallback_counts_exactly(machine):
    program = machine.build("faults.c", static=True)
    report = machine.stat(
        f"-v -f hot -e '{{page-faults,minor-faults}},major-faults' {program} 200 3", command=PINNED
    )
    assert "read with bpf_perf_event_read" in report.result.stderr
    values = [report["hot"].value(e) for e in ("page-faults", "minor-faults", "major-faults")]
    assert values == [600, 600, 0]


class Hopper:
    """A run of cpu-hopper.c, while CPUs come and go."""

    def __init__(self, machine, command="perf stat"):
        self.machine, self.lines, self.reopened = machine, 0, 0
        program = machine.build("cpu-hopper.c", static=True)
        self.perf = machine.start_stat(f"-v -f hop -e page-faults {program}", command)
        self.perf.wait_for_output("^ready")

    def hop(self, first, second):
        self.lines += 1
        self.perf.send(f"{first} {second}\n")
        self.perf.wait_for_output(f"^done {self.lines}")

    def await_counters(self):
        self.reopened += 1
        self.perf.wait_for_output(f"(?s)(?:has come online.*){{{self.reopened}}}")
        # The message comes first; perf is done when it sleeps again.
        stat = f"/proc/{self.perf.pid}/stat"
        self.machine.wait_until(lambda: ") S " in self.machine.read(stat), "perf to sleep")

    def finish(self):
        self.perf.close_stdin()
        return self.perf.wait()["hop"]


def set_online(machine, cpu, *states):
    for state in states:
        machine.run(f"echo {state} > /sys/devices/system/cpu/cpu{cpu}/online")


@pytest.mark.needs("x86", "guest")
@pytest.mark.boot("maxcpus=3 possible_cpus=70")
@pytest.mark.parametrize("command", ["perf stat", PINNED], ids=["default", "pinned"])
@with_uprobes
def test_gaps_and_hotplug(machine, command):
    set_online(machine, 1, 0)
    assert machine.read("/sys/devices/system/cpu/online") == "0,2\n"
    run = Hopper(machine, command)
    run.hop(0, 2)
    set_online(machine, 1, 1)
    run.await_counters()
    run.hop(1, 2)
    set_online(machine, 2, 0, 1)
    run.await_counters()
    run.hop(2, 1)
    block = run.finish()
    row = block["page-faults"]
    assert (block.calls, row.value, row["min"], row["max"]) == (30, 240, 8, 8)
    assert "estimated" not in row


@pytest.mark.needs("x86", "guest")
@pytest.mark.boot("maxcpus=3 possible_cpus=70")
@with_patches
def test_patches_count_on_a_cpu_that_has_come_back_and_tell_of_the_gap(machine):
    run = Hopper(machine)
    set_online(machine, 1, 0, 1)
    run.await_counters()
    run.hop(0, 1)
    block = run.finish()
    assert (block.calls, block.value("page-faults")) == (10, 80)
    assert any("a CPU came online" in warning for warning in block.warnings)


@pytest.mark.needs("x86", "guest")
@pytest.mark.boot("maxcpus=3 possible_cpus=70")
@with_uprobes
def test_calls_on_a_cpu_whose_counters_have_stopped_are_not_zeros(machine):
    run = Hopper(machine)
    run.hop(0, 1)
    run.perf.signal(signal.SIGSTOP)
    set_online(machine, 1, 0, 1)
    run.hop(0, 1)
    run.perf.signal(signal.SIGCONT)
    block = run.finish()
    row = block["page-faults"]
    assert (block.calls, row["min"], row["max"], row["mean"]) == (20, 8, 8, 8)
    assert (row.value, row["estimated"], float(row["pcnt-running"])) == (160, True, 50)
