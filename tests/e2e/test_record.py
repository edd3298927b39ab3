# SPDX-License-Identifier: GPL-2.0
"""perf record -f keeps the samples inside the context, and no others."""

import re
import signal

import pytest

RECORD = "perf record -N --no-bpf-event"
FAULTS = "-e page-faults -c 1"
FRAME_POINTERS = "-O2 -g -fno-omit-frame-pointer"
host = pytest.mark.on("host")


def counts(result):
    """(kept, calls, dropped outside, dropped in the probes)"""
    pattern = r"Kept (\d+) samples from (\d+) calls?, dropped (\d+) outside and (\d+) in the probes"
    return tuple(map(int, re.search(pattern, result.stderr).groups()))


def symbols(machine):
    return machine.run("perf script -i perf.data -G -F ip,sym").stdout.split()[1::2]


def stacks(machine):
    text = machine.run("perf script -i perf.data --no-inline -F ip,sym").stdout
    samples = [sample for sample in text.split("\n\n") if sample.strip()]
    return [[line.split()[1] for line in sample.strip().splitlines()] for sample in samples]


def callers_of_helper(machine):
    """Samples that fall in helper(), by the function that called it."""
    found = [stack for stack in stacks(machine) if stack[0] == "helper"]
    return [sum(name in stack for stack in found) for name in ("inside", "outside")]


@pytest.mark.core
def test_every_fault_inside_is_kept_in_threads_and_children(machine):
    program = machine.build("sampled.c", flags=FRAME_POINTERS)
    result = machine.run(f"{RECORD} {FAULTS} -g -f inside {program} family 20 10")
    kept, calls, outside, _ = counts(result)
    assert callers_of_helper(machine) == [180, 0]
    assert calls == 60
    assert outside >= 180
    assert kept == len(symbols(machine))


@host
@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_clock_samples_have_whole_call_graphs(machine, mode):
    program = machine.build("sampled.c", flags=FRAME_POINTERS if mode == "fp" else "-O2")
    options = f"-e cpu-clock:u -c 1000000 --call-graph {mode} -m 16M"
    machine.run(f"{RECORD} {options} -f inside {program} plain 20 10000000")
    kept = stacks(machine)
    in_helper = [stack for stack in kept if stack[0] == "helper"]
    assert len(in_helper) >= max(20, 0.95 * len(kept))
    assert not [stack for stack in kept if "outside" in stack]
    whole = [stack for stack in in_helper if stack[1:4] == ["inside", "alternate", "main"]]
    assert len(whole) >= 0.95 * len(in_helper)


@host
def test_filtered_event_keeps_what_an_unfiltered_one_sees_inside(machine):
    """One run under both recorders, so that the machine's load is the same for both."""
    program = machine.build("sampled.c", flags=FRAME_POINTERS)
    clock = "-e cpu-clock:u -c 200000 -g -m 16M"
    filtered = f"{RECORD} {clock} -o filtered.data -f inside {program} plain 10 60000000"
    machine.run(f"{RECORD} {clock} {filtered}")
    truth, _ = callers_of_helper(machine)
    machine.run("mv filtered.data perf.data")
    inside, outside = callers_of_helper(machine)
    assert truth > 500
    assert inside > 0.95 * truth
    assert outside == 0


@pytest.mark.needs("pmu")
def test_hardware_cycles(machine):
    """The emulated PMU counts a cycle an instruction, so the number of samples is known."""
    program = machine.build("sampled.c", flags=FRAME_POINTERS)
    cycles = machine.stat(f"-e cycles:u -f inside {program} plain 10 1000000")["inside"]
    machine.run(f"{RECORD} -e cycles:u -c 100003 -g -f inside {program} plain 10 1000000")
    inside, outside = callers_of_helper(machine)
    assert inside == pytest.approx(cycles.value("cycles:u") / 100003, rel=0.04)
    assert inside > 250
    assert outside == 0


@host
def test_pair_and_subcommand(machine):
    program = machine.build("sampled.c")
    pair = "--start inside%return --stop outside%return"
    machine.run(f"perf funcstat record -N --no-bpf-event {FAULTS} {pair} {program} plain 7 10")
    assert symbols(machine).count("helper") == 21


@host
@pytest.mark.parametrize("target", ["-p {pid}", "-t {pid}", "-a"])
def test_running_targets(machine, target):
    program = machine.build("sampled.c", static=True)
    running = machine.start(f"{program} wait 10 10")
    running.wait_for_output("ready")
    target = target.format(pid=running.pid)
    perf = machine.start(
        f"{RECORD} {FAULTS} {target} -f {program}:inside -- sh -c 'echo begun; read line'"
    )
    perf.wait_for_output("begun")
    running.send("\n")
    running.wait()
    perf.send("\n")
    assert counts(perf.wait(check=False))[1] == 10
    assert symbols(machine).count("helper") == 30


@host
def test_ctrl_c_leaves_a_file_and_a_living_target(machine):
    program = machine.build("sampled.c")
    running = machine.start(f"{program} wait 1 10")
    running.wait_for_output("ready")
    machine.run("mkfifo control ack")
    perf = machine.start(f"{RECORD} {FAULTS} -p {running.pid} -f inside --control fifo:control,ack")
    machine.run("echo ping > control; head -c 3 ack")
    perf.signal(signal.SIGINT)
    assert "never called" in perf.wait(check=False).stderr
    assert symbols(machine) == []
    running.send("\n")
    running.wait()


@host
def test_no_inherit(machine):
    program = machine.build("sampled.c")
    result = machine.run(f"{RECORD} {FAULTS} -i -f inside {program} family 5 10")
    assert counts(result)[1] == 5
    assert symbols(machine).count("helper") == 15


@pytest.mark.on("x86-6.1", "arm64-6.12")
def test_kernel_function_and_the_samplers_own_interrupt(machine):
    """Every cpu-clock sample is taken in hrtimer_interrupt(), and none belongs to it."""
    command = "dd if=/dev/zero of=/dev/null bs=4M count=50"
    result = machine.run(f"{RECORD} -e cpu-clock -c 200000 -g -f vfs_read {command}")
    kept = stacks(machine)
    assert len(kept) == counts(result)[0] > 20
    assert sum("vfs_read" in stack for stack in kept) > 0.8 * len(kept)

    result = machine.run(f"{RECORD} -e cpu-clock -c 1000000 -f hrtimer_interrupt {command}")
    kept, calls, outside, _ = counts(result)
    assert kept == 0
    assert calls > 0
    assert outside > 0


@host
def test_precise_events_are_kept_from_batching(machine):
    program = machine.build("sampled.c")
    machine.run(f"{RECORD} -e cpu-clock:p -c 100000 -f inside {program} plain 1 1")
    assert "wakeup_events" in machine.run("perf evlist -i perf.data -v").stdout


@host
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-f inside -e sched:sched_switch", "would hide it from its other users"),
        ("-f inside -e cpu-clock --filter 'period > 1'", "only one BPF filter"),
        ("-f inside -e '{cpu-clock,page-faults}:S'", "leave out :S"),
        ("-f inside -e bpf-output", "do not pass through"),
        ("-f inside --off-cpu", "--off-cpu does not work with -f"),
        ("-f inside -s", "--stat does not work with -f"),
        ("-f inside -u nobody", "--uid does not work with -f"),
        ("--start raw_syscalls:sys_enter --stop raw_syscalls:sys_exit --by id", "--by does not"),
        ("--start inside", "needs a --stop"),
        ("--exit-probe=sites", "needs -f"),
        ("-f insdie", "insdie"),
    ],
)
def test_refusals_come_before_the_command_and_keep_the_old_file(machine, options, message):
    program = machine.build("sampled.c")
    machine.write("perf.data", "old")
    result = machine.run(f"{RECORD} {options} {program} wait 1 1", check=False)
    assert result.status != 0
    assert message in result.stderr
    assert result.stdout == ""
    assert machine.read("perf.data") == "old"


@host
@pytest.mark.parametrize("command", ["perf record", "perf funcstat record"])
def test_exit_status_for_an_unknown_function(machine, command):
    """perf record exits with the negated errno, here ENOENT."""
    result = machine.run(f"{command} -f nosuch {machine.build('sampled.c')} wait 1 1", check=False)
    assert (result.status, result.stdout) == (254, "")
    assert "nosuch" in result.stderr


@host
def test_command_gets_what_plain_perf_record_gives_it(machine):
    script = "sh -c 'ulimit -n; ls /proc/self/fd | wc -l; grep ^Sig[BI] /proc/self/status; exit 3'"
    plain = machine.run(f"ulimit -Sn 500; {RECORD} {script}", check=False)
    filtered = machine.run(f"ulimit -Sn 500; {RECORD} -f libc:malloc {script}", check=False)
    assert (filtered.status, filtered.stdout) == (3, plain.stdout)
    assert "Kept" not in plain.stderr


@host
def test_abbreviations_of_perfs_options_keep_their_meaning(machine):
    machine.run(f"{RECORD} -e cpu-clock --sta --fr 123 --kernel -g true")
    attributes = machine.run("perf evlist -i perf.data -v").stdout
    for expected in ("inherit_stat: 1", "sample_freq }: 123", "exclude_callchain_user: 1"):
        assert expected in attributes
