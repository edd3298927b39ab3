# SPDX-License-Identifier: GPL-2.0
"""The ground that the other tests stand on, checked with plain perf stat."""

import signal

import pytest

from harness import callgrind
from harness.guest import GuestError


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_workload_takes_the_faults_it_is_asked_for(machine, cc):
    program = machine.build("faults.c", cc=cc)
    idle, busy = (machine.stat(f"-e page-faults {program} 1000 {n}") for n in (0, 3))
    assert busy.result.stdout == "OK\n"
    # Start-up faults vary a little with the address space's layout.
    assert busy.total("page-faults") - idle.total("page-faults") == pytest.approx(3000, abs=15)


def test_background_processes(machine):
    program = machine.build("faults.c", static=True)
    released, killed = (machine.start(f"{program} 1 1 wait") for _ in range(2))
    for process in (released, killed):
        process.wait_for_output("ready")
    assert machine.read(f"/proc/{killed.pid}/comm") == "faults\n"
    released.send("\n")
    killed.signal(signal.SIGINT)
    assert released.wait().stdout == "ready\nOK\n"
    assert killed.wait(check=False).status == 128 + signal.SIGINT


def test_a_command_that_hangs_times_out(machine):
    with pytest.raises(TimeoutError):
        machine.start("cat").wait(timeout=0.2)
    assert machine.run("echo alive").stdout == "alive\n"


def test_cxx_program_with_a_library(machine):
    machine.build("a.c", text="int six(void) { return 6; }", name="libsix.so", flags="-shared")
    text = 'extern "C" int six(); int main() { try { throw six(); } catch (int n) { return n; } }'
    program = machine.build("main.cc", text=text, libs="-lsix -Wl,-rpath,$ORIGIN")
    assert machine.run(program, check=False).status == 6


@pytest.mark.on("guest")
@pytest.mark.core
def test_guest_runs_its_kernel_and_loads_modules(machine):
    release, series = machine.run("uname -r").stdout, machine.name.split("-")[1]
    if series[0].isdigit():
        assert release.startswith(series + ".")
    else:
        assert tuple(map(int, release.split(".")[:2])) >= (6, 18)
        assert "PREEMPT" in machine.run("uname -v").stdout
    if machine.has("x86-newest"):
        machine.run("mount -t debugfs none /sys/kernel/debug", check=False)
        assert "(full)" in machine.read("/sys/kernel/debug/sched/preempt")
    assert ("PREEMPT_RT" in machine.run("uname -v").stdout) == (series == "rt")
    machine.load_module("dummy")
    assert "dummy_xmit\t[dummy]" in machine.run("grep dummy_xmit /proc/kallsyms").stdout


@pytest.mark.needs("pmu")
def test_emulated_pmu_counts_instructions(machine):
    text = '#include "workload.h"\nint main(int argc, char **argv) { spin(argc * 1000000L); }'
    program = machine.build("spin.c", text=text, static=True)
    once, twice = (machine.stat(f"-e instructions:u {program} {more}") for more in ("", "x"))
    extra = twice.total("instructions:u") - once.total("instructions:u")
    assert extra == pytest.approx(3_000_000, abs=1000)


@pytest.mark.on("x86-6.12")
@pytest.mark.boot("preempt=full")
def test_boot_options_and_a_hung_guest(machine, monkeypatch):
    assert "preempt=full" in machine.read("/proc/cmdline")
    machine.run("echo '<3>last words' > /dev/kmsg")
    monkeypatch.setattr(machine.backend, "timeout", 1)
    with pytest.raises(GuestError, match=r"(?s)hung for 1 s.*last words"):
        machine.run("kill -STOP $PPID")


@pytest.mark.on("x86-newest")
def test_a_kernel_warning_fails_the_test(machine):
    machine.backend.check_console()
    machine.run("echo '<4>WARNING: made up' > /dev/kmsg")
    machine.wait_until(lambda: "made up" in machine.backend.log())
    with pytest.raises(GuestError, match="WARNING: made up"):
        machine.backend.check_console()


@pytest.mark.on("host")
def test_callgrind_counts_calls_by_name_and_by_address(machine):
    program = machine.build("faults.c")
    symbols = machine.run(f"nm {program}").stdout.split()
    profile = callgrind.run(machine, f"{program} 100 3")
    assert profile.calls("faults", "hot") == 100
    assert profile.calls("faults", int(symbols[symbols.index("hot") - 2], 16)) == 100
    assert profile.calls("libc.so.6", "madvise") == 1
    callees = profile.callees("faults", "main")
    assert [calls for callee, calls in callees.items() if callee.name == "hot"] == [100]
