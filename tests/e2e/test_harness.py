# SPDX-License-Identifier: GPL-2.0
"""The ground that the other tests stand on, checked with plain perf stat."""

import signal

import pytest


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
