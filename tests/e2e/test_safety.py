# SPDX-License-Identifier: GPL-2.0
"""The target computes what it would without us, and every call ends in the right way."""

import subprocess
from dataclasses import dataclass
from unittest.mock import ANY

import pytest

from harness.engines import with_both_engines

EVENTS = "-e page-faults"
BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]


@dataclass
class Expected:
    faults: int | None = None
    calls: int = 10
    unwound: int = 0
    unfinished: int = 0
    outermost: int | None = None
    slack: int = 4  # for first touches of code and stack; a miscount would be 10 or more
    warns: str | None = None


def mismatches(block, expected):
    found = {
        "calls": (block.calls, expected.calls),
        "outermost": (block.value("calls-outermost"), expected.outermost or expected.calls),
        "unwound": (block.value("calls-unwound"), expected.unwound),
        "unfinished": (block.value("calls-unfinished"), expected.unfinished),
        "lost": (block.value("calls-lost"), 0),
    }
    wrong = [
        f"{name} {got}, not {wanted}" for name, (got, wanted) in found.items() if got != wanted
    ]
    faults = block.value("page-faults")
    if expected.faults is not None and not 0 <= faults - expected.faults <= expected.slack:
        wrong.append(f"page-faults {faults}, not {expected.faults}")
    for word in ("tail call", "stack switch"):
        if any(word in warning for warning in block.warnings) != (expected.warns == word):
            wrong.append(f"warnings {block.warnings}")
    return [f"{block.object} {block.function}: {text}" for text in wrong]


def check_programs(machine, expectations, cramped="", faulting=""):
    """Measures all the programs in one run, since a run is slow in a guest.

    The functions that `cramped` names may have no room for a patch, in some builds. Those of
    `faulting` have room only if a load may move, which the guests' static shell rules out.
    """
    cramped += f" {faulting}" if machine.has("guest") else ""
    unpatched = dict.fromkeys(cramped.split(), ANY)
    names = ",".join(f"{path}:{name}" for path, table in expectations.items() for name in table)
    script = " && ".join(expectations)
    report = machine.stat(f"{EVENTS} -f '{names}' -- sh -c '{script}'", unpatched=unpatched)
    assert report.result.stdout == "OK\n" * len(expectations)
    wrong = [
        text
        for path, table in expectations.items()
        for name, expected in table.items()
        for text in mismatches(report.block(name, object=path.removeprefix("./")), expected)
    ]
    assert not wrong, "\n".join(wrong)
    return report


def endings_flags(machine, flags="-O2 -g"):
    return f"{flags} -DONE_STACK" if machine.engine == "patch" else flags


def endings(machine, optimised):
    contexts = {"sets_context": Expected(10, unwound=10), "yields": Expected(20)}
    return ({} if machine.engine == "patch" else contexts) | {
        "tail_caller": Expected(30),
        "sometimes_tail": Expected(10),
        "tail_to_library": Expected(10),
        "ping": Expected(30, calls=30, outermost=10),
        "indirect_tail": Expected(10, warns="tail call") if optimised else Expected(30),
        "switcher": Expected(10),
        "computed_goto": Expected(10),
        "has_cold_part": Expected(10),
        "walks_the_stack": Expected(),
        "jumps_out": Expected(20, calls=20, unwound=15),
        "is_jumped_into": Expected(30),
        "is_interrupted": Expected(10, unwound=10, slack=8),
        "is_reentered": Expected(40, calls=20, outermost=10),
        "is_cancelled": Expected(10, unwound=10, slack=40),
        "forks": Expected(calls=1),
        "exits": Expected(100, calls=1, unfinished=1, slack=8),
    }


EXCEPTIONS = {
    "throws": Expected(100, unwound=5),
    "cleans_up": Expected(300, unwound=5),
    "catches": Expected(500),
    "rethrows": Expected(50, unwound=5),
}


def build(machine, source, cc, flags, name=None, **options):
    name = name or f"{source.split('.')[0]}-{cc}{flags.replace(' ', '')}"
    flags = endings_flags(machine, flags) if source == "endings.c" else flags
    return machine.build(source, name=name, cc=cc, flags=flags, **options)


@with_both_engines
def test_every_way_in_which_a_call_ends(machine):
    programs = {}
    for cc, flags in BUILDS:
        programs[build(machine, "endings.c", cc, flags)] = endings(machine, flags != "-O0")
        programs[build(machine, "exceptions.cc", cc, flags)] = EXCEPTIONS
    check_programs(machine, programs, cramped="tail_to_library forks cleans_up")


@with_both_engines
def test_hardened_and_static_programs(machine):
    protection = "-fcf-protection" if machine.has("x86") else "-mbranch-protection=standard"
    hardened = f"-O2 {protection} -D_FORTIFY_SOURCE=2 -fstack-protector-all -fno-plt"
    table = endings(machine, True)
    programs = {
        build(machine, "endings.c", "gcc", hardened, name="hardened"): table,
        build(machine, "endings.c", "clang", "-Os -no-pie -fno-pic", name="small"): table,
        build(machine, "endings.c", "gcc", "-O2 -g", name="static", static=True): table,
        machine.build("exceptions.cc", static=True): EXCEPTIONS,
    }
    check_programs(machine, programs, cramped="tail_to_library forks")


@pytest.mark.on("host", "arm64-6.12")
@with_both_engines
def test_unwinders_that_have_lost_their_symbols(machine, tmp_path):
    programs = {}
    for source, table in (
        (
            "endings.c",
            {name: endings(machine, True)[name] for name in ("jumps_out", "is_cancelled")},
        ),
        ("exceptions.cc", EXCEPTIONS),
    ):
        full = machine.compile(source, flags=endings_flags(machine), static=True)
        bare = tmp_path / full.name
        keep = [f"--keep-symbol={name}" for name in table]
        subprocess.run([machine.tool("strip"), *keep, "-o", bare, full], check=True)
        programs[machine.put(bare)] = table
    check_programs(machine, programs)


def build_awkward(machine):
    return machine.build("awkward.c", f"awkward-{'x86' if machine.has('x86') else 'arm64'}.S")


def awkward(machine):
    table = {
        "lone_return": Expected(),
        "cheap_after_landing_pad": Expected(),
        "cheap_after_frame": Expected(calls=15),
        "unprobeable_first": Expected(),
        "loops_to_entry": Expected(),
        "loops_behind_entry": Expected(),
        "falls_through": Expected(),
        "has_side_door": Expected(calls=20),
        "jumps_into_another": Expected(),
        "conditional_tail": Expected(),
        "may_jump_out": Expected(warns="tail call"),
        "table_jump": Expected(),
        "tail_to_data": Expected(warns="tail call"),
        "on_a_fiber": Expected(warns="stack switch"),
    }
    if machine.has("arm64"):
        return table | {"loads_literal": Expected()}
    return table | {
        "unprobeable_exit": Expected(),
        "unprobeable_tail": Expected(warns="tail call"),
        "vector_first": Expected(),
        "exchange_first": Expected(),
        "repeat_first": Expected(),
    }


@with_both_engines
def test_code_that_kernels_refuse_or_mistake(machine):
    programs = {build_awkward(machine): awkward(machine)}
    cramped = """lone_return loops_behind_entry falls_through has_side_door jumps_into_another
        may_jump_out exchange_first repeat_first"""
    report = check_programs(machine, programs, cramped, faulting="unprobeable_first vector_first")
    assert any(warning.startswith("5 ") for warning in report["may_jump_out"].warnings)


@pytest.mark.on("host")
def test_data_among_the_code_is_refused_before_the_command_runs(machine):
    result = machine.run(f"perf stat -f holds_data {build_awkward(machine)}", check=False)
    assert result.status != 0
    assert "data among the code" in result.stderr
    assert result.stdout == ""


@pytest.mark.on("host")
def test_a_glob_leaves_out_what_it_cannot_prove(machine):
    result = machine.run(f"perf stat -f '*_data' {build_awkward(machine)}")
    assert result.stdout == "OK\n"
    assert "holds_data: there is data among the code" in result.stderr


@with_both_engines
def test_functions_that_would_notice_a_return_probe(machine):
    table = {
        "leaf": Expected(calls=20),
        "calls_leaf": Expected(),
        "recurses": Expected(calls=1000, outermost=10),
        "reads_return_address": Expected(),
        "reads_through_frame": Expected(),
        "has_nosy_callee": Expected(),
    }
    programs = {
        build(machine, "onlookers.c", cc, f"{flags} -fno-omit-frame-pointer"): table
        for cc, flags in BUILDS
    }
    check_programs(machine, programs, faulting="reads_through_frame")


@with_both_engines
def test_library_functions_that_return_twice_or_never(machine):
    program = build(machine, "onlookers.c", "gcc", "-O2 -fno-omit-frame-pointer")
    report = machine.stat(f"{EVENTS} -f vfork,_setjmp,dlsym,longjmp {program}")
    assert report.result.stdout == "OK\n"
    assert not mismatches(report["vfork"], Expected())
    assert not mismatches(report["dlsym"], Expected())
    assert not mismatches(report["longjmp"], Expected(unwound=10))
    assert not mismatches(report["_setjmp"], Expected(calls=11))  # libc calls it before main


@pytest.mark.on("host", "arm64-6.12")
def test_the_stack_switcher_and_the_unwinder_can_be_measured_themselves(machine):
    report = machine.stat(f"{EVENTS} -f swapcontext {machine.build('endings.c')}")
    assert not mismatches(report["swapcontext"], Expected(calls=22))
    report = machine.stat(f"{EVENTS} -f _Unwind_Resume {machine.build('exceptions.cc')}")
    assert not mismatches(report["_Unwind_Resume"], Expected(unwound=10))


@pytest.mark.on("host")
def test_auto_never_replaces_a_return_address(machine):
    program = build(machine, "onlookers.c", "gcc", "-O2 -fno-omit-frame-pointer")
    events = "/sys/kernel/tracing/uprobe_events"
    for option, kinds in (("", {"p"}), ("--exit-probe=return", {"p", "r"})):
        command = f"grep funcstat_${{PPID}}_ {events}"
        result = machine.run(f"perf stat -v {option} -f {program}:leaf sh -c '{command}'")
        assert {line[0] for line in result.stdout.splitlines()} == kinds
        assert ("exit sites, because" in result.stderr) == (not option)


@pytest.mark.on("host", "arm64-newest")
@with_both_engines
def test_code_that_is_reached_by_distances_between_labels(machine):
    table = {"interpret": Expected(50, calls=30, unwound=10, slack=100)}
    builds = [*BUILDS, ("gcc", "-Os -DOFFSET=short"), ("clang", "-O2 -DOFFSET=long")]
    builds += [(cc, "-O2 -no-pie -fno-pic") for cc in ("gcc", "clang")]
    programs = {build(machine, "interpreter.cc", cc, flags): table for cc, flags in builds}
    check_programs(machine, programs, cramped="interpret")


@pytest.mark.on("host")
@pytest.mark.needs("x86")
@with_both_engines
def test_return_thunks_are_returns(machine):
    programs = {
        build(machine, "endings.c", "gcc", f"-O2 -mfunction-return={kind}"): endings(machine, True)
        for kind in ("thunk", "thunk-inline")
    }
    check_programs(machine, programs, cramped="tail_to_library forks switcher computed_goto")
    for program in programs:
        assert "also in" not in machine.run(f"perf funcstat list switcher {program}").stdout


@pytest.mark.on("host")
@pytest.mark.needs("x86")
@with_both_engines
def test_a_tail_call_of_the_large_model_is_no_switch(machine):
    table = {
        "tail_caller": Expected(10, warns="tail call"),
        "switcher": Expected(10),
        "computed_goto": Expected(10),
        "jumps_out": endings(machine, True)["jumps_out"],
    }
    builds = ("-O2 -mcmodel=large -fPIC", "-O2 -mcmodel=large -fno-pic -no-pie")
    programs = {build(machine, "endings.c", "gcc", flags): table for flags in builds}
    check_programs(machine, programs, cramped="switcher computed_goto")


@pytest.mark.on("host", "arm64-newest")
def test_signal_handlers_that_throw_or_switch_stacks(machine):
    flags = "-O2 -fnon-call-exceptions -static-libstdc++ -static-libgcc"
    report = machine.stat(
        f"-f thrown_out,switched_out {machine.build('intruders.cc', flags=flags)}"
    )
    assert report.result.stdout == "OK\n"
    assert not mismatches(report["thrown_out"], Expected(unwound=10))
    assert report["switched_out"].calls == 20


@pytest.mark.on("host")
def test_a_forced_return_probe_is_warned_of_or_refused(machine):
    program = build(machine, "onlookers.c", "gcc", "-O2 -fno-omit-frame-pointer")
    block = machine.stat(f"--exit-probe=return -f calls_library {program}")["calls_library"]
    assert block.calls == 10
    assert any("may harm the target" in warning for warning in block.warnings)

    for function, command in (("_setjmp", program), ("main.waits", machine.build("goroutines.go"))):
        result = machine.run(f"perf stat --exit-probe=return -f {function} {command}", check=False)
        assert result.status != 0
        assert "would crash the target" in result.stderr
        assert result.stdout == ""


@pytest.mark.on("host")
@with_both_engines
def test_rust_panics(machine):
    check_programs(
        machine, {machine.build("panics.rs"): {"panics": Expected(0, unwound=5, slack=99)}}
    )


GOROUTINES = {
    "main.stackMoves": Expected(calls=20),
    "main.prologueRestarts": Expected(calls=20),
    "main.waits": Expected(400, calls=20, slack=100),
    "main.panics": Expected(calls=20, unwound=20),
    "main.recovers": Expected(calls=20),
    "main.endsGoroutine": Expected(calls=20, unwound=20),
    "main.isPreempted": Expected(calls=20),
    "main.(*wrapper).add": Expected(calls=20),
}


def test_goroutines(machine):
    builds = {"plain": "", "stripped": "-ldflags=-s", "unoptimised": "-gcflags=-N"}
    # The kernel makes no difference to these, and an arm64 guest takes half a minute for each.
    if machine.has("arm64-6.1"):
        builds = {"plain": ""}
    programs = [machine.build("goroutines.go", name=name, flags=builds[name]) for name in builds]
    check_programs(machine, dict.fromkeys(programs, GOROUTINES))


@pytest.mark.on("host")
def test_the_core_of_the_go_runtime_is_refused(machine):
    result = machine.run(
        f"perf stat -f runtime.mcall {machine.build('goroutines.go')}", check=False
    )
    assert result.status != 0
    assert "switches stacks" in result.stderr
