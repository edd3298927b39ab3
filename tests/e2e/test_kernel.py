# SPDX-License-Identifier: GPL-2.0
"""Kernel functions, with every kind of probe that each guest has."""

import re

import pytest

pytestmark = pytest.mark.needs("guest")

SCENES = "writes=50 zeros=20 polls=10 flags=7 sleepers=64 refusals=30"
ENDS = ("calls-unwound", "calls-unfinished", "calls-lost")


@pytest.fixture
def program(machine):
    return machine.build("kernel_calls.c", libs="-pthread")


def mechanisms(report):
    """What -v says of each symbol."""
    return dict(re.findall(r"(\S+): probed with ([^;\n]+)", report.result.stderr + report.text))


def kprobe_mechanism(machine):
    return "a kprobe and a kretprobe" + (", in multi links" if machine.has("kprobe-multi") else "")


def assert_all_returned(block, calls, outermost=None):
    assert (block.calls, block.value("calls-outermost")) == (calls, outermost or calls), block
    assert [block.value(end) for end in ENDS] == [0, 0, 0], block


def assert_nothing_left(machine):
    assert machine.read("/sys/kernel/tracing/kprobe_events") == ""


def test_system_call(machine):
    report = machine.stat("-f sys_write dd if=/dev/zero of=/dev/null bs=1 count=321 status=none")
    block = report.block("sys_write", object="kernel")
    assert_all_returned(block, 321)
    if machine.has("pmu"):
        assert block["instructions"]["probe-cost"] > 100
        assert 50 < block["instructions"]["p50"] < 1000
        assert 50 < block["cycles"]["p50"] < 1000


def test_address(machine):
    (line,) = machine.run("grep -w vfs_write /proc/kallsyms").stdout.splitlines()
    command = "dd if=/dev/zero of=/dev/null bs=1 count=321 status=none"
    for where in ("", "kernel:"):
        report = machine.stat(f"-n -f {where}addr=0x{line.split()[0]} {command}")
        assert_all_returned(report.block("vfs_write", object="kernel"), 321)


def check_scenes(machine, report):
    assert_all_returned(report["read_zero"], 20)
    assert report["read_zero"].value("page-faults") == 60
    # Each call in a soft interrupt is on top of one in the task, but is no recursion.
    # Linux 6.1 leaves a soft interrupt to ksoftirqd, which is no target, whenever that is awake.
    calls = report["ip_output"].calls
    assert 55 <= calls <= 60
    # Under PREEMPT_RT it is part of the task, and nests.
    assert_all_returned(report["ip_output"], calls, 30 if machine.has("rt") else calls)


def check_sleepers(block):
    assert_all_returned(block, 64)
    assert block.value("context-switches") >= 64
    assert block["duration_time"]["min"] >= 100e6
    assert block.value("task-clock") * 1e6 < block.value("duration_time") / 10


@pytest.mark.core
def test_best_probes(machine, program):
    functions = "libc:write,vfs_write,kernel:read_zero,ip_output,flags_show,__ep_eventpoll_poll"
    report = machine.stat(f"-v -f {functions} {program} {SCENES}")
    check_scenes(machine, report)
    assert_all_returned(report["write"], 51)
    assert_all_returned(report["vfs_write"], 51)
    assert_all_returned(report["__ep_eventpoll_poll"], 32, outermost=12)

    namesakes = [block for block in report.blocks if block.function == "flags_show"]
    assert sorted(block.calls for block in namesakes) == [0] * (len(namesakes) - 1) + [7]
    assert len({block.key for block in namesakes}) == len(namesakes) > 1

    used = mechanisms(report)
    best = "fentry and fexit" if machine.has("fentry") else kprobe_mechanism(machine)
    assert used["vfs_write"] == best
    assert used["flags_show"] == used["__ep_eventpoll_poll.isra.0"] == kprobe_mechanism(machine)
    assert_nothing_left(machine)


@pytest.mark.on("arm64-6.12")
def test_a_namesakes_prototype_is_not_trusted(machine):
    """This kernel's BTF gives read_zero two arguments, and a trampoline would ruin its third."""
    assert "another function" in refusal(machine, "--kernel-probe=fentry -f read_zero")


@pytest.mark.needs("guest", "fentry")
def test_fentry(machine, program):
    report = machine.stat(
        f"--kernel-probe=fentry -f kernel:eventfd_read,ep_loop_check_proc"
        f" {program} sleepers=64 polls=1"
    )
    block = report["eventfd_read"]
    if machine.has("preempt") and (missed := report.total("probes-missed")):
        # The sleepers wake together, and one that is preempted in fexit hides it from the rest.
        assert 64 - block.calls + sum(block.value(end) for end in ENDS) <= missed, block
        assert "--kernel-probe=kprobe" in report.text
    else:
        check_sleepers(block)
    assert_all_returned(report["ep_loop_check_proc"], 2)


@pytest.mark.core
def test_kprobes(machine, program):
    functions = "read_zero,ip_output,kernel:eventfd_read"
    report = machine.stat(f"-v --kernel-probe=kprobe -f {functions} {program} {SCENES}")
    assert set(mechanisms(report).values()) == {kprobe_mechanism(machine)}
    check_scenes(machine, report)
    block = report["eventfd_read"]
    if not machine.has("x86-6.12"):
        check_sleepers(block)
        return
    # Before Linux 6.14, a multi link has two instances for each CPU and function.
    assert (block.calls, block.value("calls-lost")) == (64, 64 - 2 * 2 * 3)
    assert block.value("calls-unfinished") == 0
    assert any("return probe" in warning for warning in block.warnings), block


def test_glob_and_module(machine, program):
    machine.load_module("dummy")
    report = machine.stat(
        f"-e page-faults -f 'kernel:vfs_*[de],dummy:dummy_get_*' {program} dummy=9 writes=5"
    )
    assert len(report.blocks) > 16
    assert_all_returned(report["vfs_write"], 5)
    assert_all_returned(report.block("dummy_get_stats64", object="dummy"), 9)
    assert_nothing_left(machine)


def test_system_wide(machine, program):
    machine.load_module("dummy")
    functions = "refresh_vm_stats,tick_nohz_idle_enter,dummy:dummy_get_stats64,do_exit"
    report = machine.stat(f"-a -f {functions} {program} refreshes=5 dummy=3 sleepers=2")
    assert_all_returned(report["refresh_vm_stats"], 5 * (2 if machine.has("smp") else 1))
    assert_all_returned(report["dummy_get_stats64"], 3)
    idle = report["tick_nohz_idle_enter"]
    assert idle.calls > 0 and idle.value("calls-lost") == 0
    assert report["do_exit"].value("calls-unfinished") == report["do_exit"].calls >= 3


@pytest.mark.on("x86-6.1", "x86-6.12")
def test_skipped_probes_are_reported(machine):
    """The kernel runs no kprobe program while a system call updates a BPF map."""
    program = machine.build("map_writer.c")
    report = machine.stat(f"--kernel-probe=kprobe -f array_map_update_elem {program} 25")
    block = report["array_map_update_elem"]
    assert block.calls == 0
    assert report.total("probes-missed") >= 50
    assert any("BPF system call" in warning for warning in block.warnings), block


def refusal(machine, arguments):
    result = machine.run(f"perf stat {arguments} touch ran", check=False)
    assert result.status != 0 and not machine.exists("ran")
    return result.stderr


@pytest.mark.on("x86-6.12", "arm64-6.1")
def test_refusals(machine):
    assert "notrace" in refusal(machine, "-f sched_clock")
    assert "the probes themselves call it" in refusal(machine, "-f migrate_disable")
    assert "inlined" in refusal(machine, "-f kernel:preempt_count")
    forced = refusal(machine, "--kernel-probe=fentry -f seq_printf")
    assert ("--kernel-probe=kprobe" if machine.has("fentry") else "without fentry") in forced
    if not machine.has("kprobe-multi"):
        assert re.search("blacklist|notrace", refusal(machine, "-f notify_die"))
    assert_nothing_left(machine)


@pytest.mark.on("x86-6.1", "x86-6.12")
@pytest.mark.reboot
def test_hardened_kernel(machine, program):
    machine.run("sysctl kernel.kptr_restrict=2")
    report = machine.stat(f"-f vfs_write,__ep_eventpoll_poll {program} writes=4 polls=1")
    assert (report["vfs_write"].calls, report["__ep_eventpoll_poll"].calls) == (4, 5)
    assert "kptr_restrict" in refusal(machine, "-f flags_show")

    machine.run("sysctl kernel.kptr_restrict=0 kernel.ftrace_enabled=0")
    assert "ftrace_enabled" in refusal(machine, "-f vfs_write")
    machine.run("sysctl kernel.ftrace_enabled=1")
    machine.run("echo confidentiality > /sys/kernel/security/lockdown")
    assert "lockdown" in refusal(machine, "-f vfs_write")


@pytest.mark.on("arm64-6.1")
def test_killed_run_is_swept(machine):
    killed = machine.start_stat("-f vfs_write sh -c 'echo ready; read line'")
    killed.wait_for_output("ready")
    killed.signal(9, group=True)
    killed.wait(check=False)
    assert "funcstat" in machine.read("/sys/kernel/tracing/kprobe_events")
    machine.stat("-f vfs_read true")
    assert_nothing_left(machine)
