# SPDX-License-Identifier: GPL-2.0
"""Whose calls count: -p, -t, -a, -C and cgroups. Each caller makes a different power of ten."""

import os
import re
import signal

import pytest

from harness import obedient
from harness.engines import with_both_engines
from harness.obedient import Obedient, attach

host_only = pytest.mark.on("host")
ALL_WAYS = ("call 1", "second 10", "thread 100", "fork 1000")


@pytest.fixture
def program(machine):
    return obedient.build(machine)


def start(machine, program):
    return Obedient(machine.start(program))


def interrupt(perf):
    perf.signal(signal.SIGINT)
    report = perf.wait(check=False)
    assert report.result.status == 128 + signal.SIGINT, report.result
    return report


@with_both_engines
def test_process_is_followed_until_it_exits(machine, program):
    target, bystander = start(machine, program), start(machine, program)
    target.do("call 7")
    perf = attach(machine, f"-f hot -p {target.pid}")
    bystander.do("call 5")
    target.do(*ALL_WAYS)
    assert target.is_probed()
    target.process.close_stdin()
    hot = perf.wait()["hot"]
    assert hot.calls == 1111
    assert 2222 <= hot.value("page-faults") <= 2226


@host_only
@pytest.mark.parametrize(
    "arguments, calls",
    [
        ("-p {pid} --no-inherit", 11),
        ("-p {tid}", 1111),
        ("-p {pid},{pid}", 1111),
        ("-t {tid}", 10),
        ("-t {pid}", 1101),
        ("-t {pid} --no-inherit", 1),
        ("-t {pid},{tid} --no-inherit", 11),
    ],
)
def test_processes_and_threads(machine, program, arguments, calls):
    target = start(machine, program)
    perf = attach(machine, "-f hot " + arguments.format(pid=target.pid, tid=target.second_tid))
    target.do(*ALL_WAYS)
    assert interrupt(perf)["hot"].calls == calls
    assert not target.is_probed()


@host_only
@with_both_engines
def test_a_command_beside_processes_only_sets_the_time(machine, program):
    first, second = start(machine, program), start(machine, program)
    timer = Obedient(machine.start_stat(f"-f hot -p {first.pid},{second.pid} -- {program}"))
    first.do("call 1")
    second.do("call 10")
    timer.do("call 100")
    timer.process.send("exit 3\n")
    report = timer.process.wait(check=False)
    assert (report["hot"].calls, report.result.status) == (11, 3)


@pytest.mark.on("host", "6.12")
@pytest.mark.parametrize("events", ["", "-e duration_time"])
@with_both_engines
def test_a_bystander_is_not_probed(machine, program, events):
    """Plain perf stat turns system-wide when duration_time is its only event."""
    before = start(machine, program)
    target = Obedient(machine.start_stat(f"{events} -f hot {program}"))
    after = start(machine, program)
    for process in (before, target, after):
        process.do("call 3")
    assert [process.is_probed() for process in (before, target, after)] == [False, True, False]
    target.process.close_stdin()
    assert target.process.wait()["hot"].calls == 3


def test_whole_system(machine, program):
    before = start(machine, program)
    perf = attach(machine, f"-a -f {program}:hot")
    before.do(*ALL_WAYS)
    start(machine, program).do("call 4")
    hot = interrupt(perf)["hot"]
    assert hot.calls == 1115
    assert "of the command" not in hot["task-clock"].get("metric-unit", "")
    assert not before.is_probed()


@host_only
def test_whole_system_with_a_command(machine, program):
    other = start(machine, program)
    command = Obedient(machine.start_stat(f"-a -f hot {program}"))
    command.do("call 1")
    other.do("call 10")
    command.process.close_stdin()
    assert command.process.wait()["hot"].calls == 11


@pytest.mark.needs("smp")
@pytest.mark.on("host", "6.12")
def test_chosen_cpus_and_a_block_for_each(machine, program):
    target = start(machine, program)
    reports = []
    for arguments in ("-C 1", "-a -A", f"-p {target.pid} --no-merge"):
        perf = attach(machine, f"{arguments} -f {program}:hot")
        target.do("cpu 0", "call 1", "cpu 1", "call 10")
        reports.append(interrupt(perf))
    assert reports[0]["hot"].calls == 10
    for report in reports[1:]:
        assert [report.block("hot", cpu=str(cpu)).calls for cpu in (0, 1)] == [1, 10]


@host_only
@with_both_engines
def test_a_block_for_each_thread(machine, program):
    target = Obedient(machine.start_stat(f"--per-thread -f hot {program}"))
    target.do(*ALL_WAYS)
    target.process.close_stdin()
    report = target.process.wait()
    assert report.block("hot", thread=f"obedient-{target.pid}").calls == 1
    assert report.block("hot", thread=f"second-{target.second_tid}").calls == 10
    assert sorted(block.calls for block in report.blocks if "calls" in block) == [1, 10, 100, 1000]


@pytest.fixture
def cgroups(machine):
    """Two new cgroups, the first with a child; yields the hierarchy and their parent."""
    mounts = machine.read("/proc/mounts")
    found = re.search(r"(\S+) cgroup \S*perf_event", mounts) or re.search(r"(\S+) cgroup2 ", mounts)
    if not found:
        assert machine.has("guest"), "the host has no cgroup hierarchy"
        machine.run("mount -t cgroup2 cgroup2 /sys/fs/cgroup")
    root, parent = found[1] if found else "/sys/fs/cgroup", f"funcstat-test-{os.getpid()}"
    machine.run(f"mkdir -p {root}/{parent}/a/child {root}/{parent}/b")
    yield root, parent
    machine.run(f"cd {root}/{parent} && rmdir a/child a b ../{parent}")


@pytest.mark.on("host", "x86-6.1")
def test_cgroups(machine, program, cgroups):
    root, parent = cgroups
    callers = {name: start(machine, program) for name in ("a", "a/child", "b", None)}
    a, b = f"{parent}/a", f"{parent}/b"
    try:
        for name, caller in callers.items():
            if name:
                machine.run(f"echo {caller.pid} > {root}/{parent}/{name}/cgroup.procs")
        for arguments, expected in [
            (f"-G {a} -f {program}:hot", {a: 11}),
            (f"-a -e page-faults -G {b} -f hot -- {program}", {b: 100}),
            (f"-f {program}:hot -G {a},{b}", {a: 11, b: 100}),
            (f"-a -f {program}:hot --for-each-cgroup '^{parent}/[ab]$'", {a: 11, b: 100}),
        ]:
            perf = attach(machine, arguments)
            for power, caller in enumerate(callers.values()):
                caller.do(f"call {10**power}")
            perf.signal(signal.SIGINT, group=True)
            rows = [row for row in perf.wait(check=False).rows if row["event"] == "calls"]
            assert {row["cgroup"]: row.value for row in rows} == expected
    finally:
        for caller in callers.values():
            caller.process.close_stdin()
            caller.process.wait()


@pytest.mark.on("host")
def test_a_zombie_is_not_taken_for_a_kernel_thread(machine):
    parent = machine.start(["sh", "-c", "sleep 0.3 & echo $!; exec sleep 60"])
    zombie = parent.wait_for_output(r"^(\d+)$")[1]
    machine.wait_until(lambda: "zombie" in machine.read(f"/proc/{zombie}/status"), "its exit")
    result = machine.run(f"perf funcstat list vfs_write -p {zombie}", check=False)
    assert result.status and f"process {zombie} has already exited" in result.stderr
