# SPDX-License-Identifier: GPL-2.0
"""What real PMUs do and the emulated one does not, played by tests/workloads/made-up-pmu.c."""

import os

import pytest

from harness.engines import with_both_engines, with_uprobes

pytestmark = [pytest.mark.on("host"), pytest.mark.needs("x86", "smp")]

SKYLAKE, CASCADE_LAKE, SAPPHIRE_RAPIDS = (f"GenuineIntel-6-{m}" for m in ("55-4", "55-7", "8F-4"))
TERMS = {"event": "0-7", "umask": "8-15", "edge": "18", "any": "21", "inv": "23", "cmask": "24-31"}
TOPDOWN = [
    *("retiring", "bad-spec", "fe-bound", "be-bound"),
    *("heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"),
]
FAULTS = 3  # in each call of hot(), and so the count of nearly every event


def add_pmu(machine, name, files):
    files = {"type": 4, **{f"format/{t}": f"config:{bits}" for t, bits in TERMS.items()}, **files}
    for term in ("frontend", "offcore_rsp", "ldlat"):
        files[f"format/{term}"] = "config1:0-63"
    for file, content in files.items():
        machine.write(f"sys/bus/event_source/devices/{name}/{file}", f"{content}\n")


def perf_stat(machine, online=None, **settings):
    """The command that measures with the PMUs that were added."""
    cpus = machine.read("/sys/devices/system/cpu/online") if online is None else f"{online}\n"
    for file in ("online", "present", "possible"):
        machine.write(f"sys/devices/system/cpu/{file}", cpus)
    clock = "sys/devices/system/clocksource/clocksource0/current_clocksource"
    machine.write(clock, machine.read(f"/{clock}"))
    library = machine.build("made-up-pmu.c", name="pmu.so", flags="-O2 -shared -fPIC")
    settings |= {"SYSFS_PATH": "sys", "LD_PRELOAD": library}
    settings["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return f"env {' '.join(f'{name}={value}' for name, value in settings.items())} perf stat"


def intel(machine, model=SKYLAKE, **settings):
    events = {}
    if model == SAPPHIRE_RAPIDS:
        events = {f"events/topdown-{n}": f"event=0,umask={128 + i}" for i, n in enumerate(TOPDOWN)}
        events["events/slots"] = "event=0,umask=4"
    add_pmu(machine, "cpu", events)
    machine.write("sys/devices/system/cpu/smt/active", "1\n")
    return perf_stat(machine, PERF_CPUID=model, **settings)


def measure_hot(machine, options, command):
    program = machine.build("faults.c", static=True)
    return machine.stat(f"-f hot {options} {program} 100 3", command=command)


def metrics_of(report):
    units = {row.get("metric-unit", ""): row for row in report.rows}
    return {u.split()[-1]: float(row["metric-value"]) for u, row in units.items() if "tma_" in u}


def run_warnings(report):
    return " ".join(warning for row in report.rows for warning in row.get("warnings", []))


@pytest.mark.parametrize("model", [SKYLAKE, CASCADE_LAKE])
@with_uprobes
def test_topdown_with_smt(machine, model):
    command = intel(machine, model, PMU_COUNTERS=4)
    # With all counts equal, each is a quarter of the slots; recovery is half of them.
    expected = {"retiring": 25, "frontend_bound": 25, "bad_speculation": 50, "backend_bound": 0}
    found = metrics_of(measure_hot(machine, "--topdown", command))
    assert {name: found[f"tma_{name}"] for name in expected} == expected

    result = machine.run(f"{command} -f main -e cpu/event=0x3c,any=1/ ./faults", check=False)
    assert result.status != 0 and "drop its 'any'" in result.stderr


def test_a_broken_weak_group_keeps_topdown_events_under_slots(machine):
    others = ",".join(f"cpu/event=0x2e,umask={i},name=other{i}/" for i in range(1, 10))
    events = f"{{slots,topdown-retiring,topdown-be-bound,{others}}}:W"
    block = measure_hot(machine, f"-e '{events}'", intel(machine, SAPPHIRE_RAPIDS))["hot"]
    counted = [event for event in block.events if not event.startswith("calls")]
    assert [block[event]["p50"] for event in counted] == [FAULTS] * 12


def test_the_third_level_of_topdown(machine):
    report = measure_hot(machine, "-M TopdownL3", intel(machine, SAPPHIRE_RAPIDS))
    rows = [row for row in report["hot"].rows if "topdown-" in row.get("event", "")]
    assert len(report["hot"].events) > 64
    assert {row["p50"] for row in rows} == {FAULTS}
    assert metrics_of(report)["tma_divider"] == 100
    assert "left out" not in run_warnings(report)


def test_a_metric_without_its_inputs_is_left_out(machine):
    # INT_MISC.UOP_DROPPING. The formula of bad speculation has it under a max() with 0.
    command = intel(machine, SAPPHIRE_RAPIDS, PMU_LACKS="0x10ad")
    report = measure_hot(machine, "--topdown", command)
    assert metrics_of(report) == {"tma_retiring": 25, "tma_backend_bound": 25}
    assert "lack of a count of these: INT_MISC.UOP_DROPPING" in run_warnings(report)


@with_uprobes
def test_a_metric_of_the_probes_own_misses_is_left_out(machine):
    # The input of frontend_bound counts time here, and cold probes take more than a fault does.
    command = intel(machine, PMU_CLOCK="0x19c")
    program = machine.build("chilly.c", static=True)
    report = machine.stat(f"-f fault --topdown {program} fault 30 16384 0", command=command)
    assert "tma_frontend_bound" in run_warnings(report)
    assert "tma_frontend_bound" not in metrics_of(report)
    assert metrics_of(report)["tma_retiring"] == 25


@with_both_engines
def test_the_probes_cold_misses_are_not_the_functions(machine):
    program = machine.build("chilly.c", static=True)
    arguments = f"-f nothing -e cache-misses {program} nothing 30 16384 0"
    row = machine.stat(arguments, command=intel(machine))["nothing"]["cache-misses"]
    assert row["p50"] < row["probe-cost-error"]


@with_uprobes
def test_the_clock_is_read_inside_the_counters(machine):
    program = machine.build("chilly.c", static=True)
    events = ",".join(f"cycles/name=c{i}/" for i in range(32))
    arguments = f"-f nothing -e duration_time,{events} {program} nothing 10 0 0"
    block = machine.stat(arguments, command=intel(machine))["nothing"]
    # These count nanoseconds too, and each has the reads of all the others inside it.
    assert block["duration_time"]["probe-cost"] < 0.8 * block["c16"]["probe-cost"]


def two_cpus():
    return sorted(os.sched_getaffinity(0))[:2]


def hop(perf, first, second, line):
    perf.send(f"{first} {second}\n")
    perf.wait_for_output(f"^done {line}")


@with_uprobes
def test_each_core_type_has_its_own_calibration(machine):
    core, atom = two_cpus()
    add_pmu(machine, "cpu_core", {"cpus": core, "events/either": "event=0xee"})
    add_pmu(machine, "cpu_atom", {"cpus": atom, "events/either": "event=2", "type": 1})
    program, command = machine.build("cpu-hopper.c", static=True), perf_stat(machine)
    rows = {}
    for cpu in (core, atom):
        perf = machine.start_stat(f"-f hop --hybrid-merge -e either {program}", command)
        hop(perf, cpu, cpu, 1)
        perf.close_stdin()
        rows[cpu] = perf.wait()["hop"]["either"]
    # The probes add nanoseconds, and no page faults.
    assert rows[core]["probe-cost"] > 50
    assert (rows[atom].value, rows[atom]["min"], rows[atom]["max"]) == (80, 8, 8)


@with_uprobes
def test_a_core_that_comes_online_gets_its_own_counters(machine):
    core, atom = two_cpus()
    add_pmu(machine, "cpu_core", {"cpus": core, "events/touches": "event=2"})
    add_pmu(machine, "cpu_atom", {"cpus": "", "type": 1})
    command = perf_stat(machine, online=core, PMU_OFFLINE=atom)
    program = machine.build("cpu-hopper.c", static=True)
    perf = machine.start_stat(f"-v -f hop -e cpu_core/touches/ {program}", command)
    perf.wait_for_output("^ready")
    machine.write("online", "")
    perf.wait_for_output("has come online")
    stat = f"/proc/{perf.pid}/stat"
    machine.wait_until(lambda: ") S " in machine.read(stat), "perf to sleep")
    hop(perf, core, atom, 1)
    perf.close_stdin()
    row = perf.wait()["hop"]["cpu_core/touches/"]
    assert (row["p50"], row.get("estimated")) == (3, None)


GO_PROGRAM = """package main

//go:noinline
func leaf() {}

//go:noinline
func checksStack() { leaf() }

func main() {
	for i := 0; i < 100; i++ {
		checksStack()
	}
}
"""


@with_uprobes
def test_the_branch_of_gos_stack_check_is_added_back(machine):
    program = machine.build("check.go", text=GO_PROGRAM)
    arguments = f"-f main.checksStack -e branches:u {program}"
    row = machine.stat(arguments, command=intel(machine))["main.checksStack"]["branches:u"]
    # The counter stands still, which leaves what perf adds: the stack check and the return.
    assert (row["min"], row["max"]) == (2, 2)


def test_the_hooks_own_faults_come_off_a_counter(machine):
    program = machine.build("faults.c", static=True)
    arguments = f"--user-probe=patch -f main,hot -e cache-references,page-faults {program} 100 3"
    report = machine.stat(arguments, command=intel(machine))
    assert (report["hot"].probe, report["hot"].value("cache-references")) == ("patch", 100 * FAULTS)
    assert report["main"].value("cache-references") == report["main"].value("page-faults")


def test_trampolines_that_count_instructions_change_nothing(machine):
    """They differ from the usual ones at each branch."""
    query = "create table t(a); insert into t values (3), (1), (2); select a from t order by a;"
    command = intel(machine)
    calls = {}
    for event in ("instructions:u", "page-faults"):
        options = f"--user-probe=patch -f 'libsqlite3:sqlite3[A-S]*' -e {event}"
        report = machine.stat(f"{options} sqlite3 :memory: '{query}'", command=command)
        assert report.result.stdout == "1\n2\n3\n"
        called = [block for block in report.blocks if block.function and block.calls]
        assert sum(block.probe == "patch" for block in called) > 100
        calls[event] = {block.function: block.calls for block in called}
    assert calls["instructions:u"] == calls["page-faults"]
