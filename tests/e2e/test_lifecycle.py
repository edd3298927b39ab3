# SPDX-License-Identifier: GPL-2.0
"""Exit statuses, signals, output files, errors, and what the command inherits."""

import os
import pty
import select
import signal

import pytest

from harness import obedient
from harness.engines import with_both_engines
from harness.obedient import Obedient, attach
from harness.report import Report

host_only = pytest.mark.on("host")


@pytest.fixture
def program(machine):
    return machine.build("faults.c")


@host_only
@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
@with_both_engines
def test_exit_status_is_the_commands(machine, program, ending, status):
    report = machine.stat(f"-f {program}:hot -- sh -c '{program} 5; {ending}'", check=False)
    assert (report.result.status, report["hot"].calls) == (status, 5)


@with_both_engines
def test_interrupt_reports_the_open_call(machine):
    target = Obedient(machine.start_stat(f"-f hot,stay {obedient.build(machine)}"))
    target.do("call 9")
    target.process.send("stay\n")
    target.process.wait_for_output("staying")
    target.process.signal(signal.SIGINT, group=True)
    report = target.process.wait(check=False)
    assert (report.result.status, report["hot"].calls) == (128 + signal.SIGINT, 9)
    assert (report["stay"].calls, report["stay"].value("calls-unfinished")) == (1, 1)
    assert 5 <= report["stay"].value("page-faults") <= 7


@host_only
def test_ctrl_c_reports_at_once_and_stays_while_the_command_does(machine, program):
    script = f"trap '' INT; {program} 6; echo ready; read line; exit 5"
    pid, terminal = pty.fork()
    if not pid:
        os.chdir(machine.dir)
        os.execv(machine.perf, ["perf", "stat", "-x,", "-f", f"{program}:hot", "sh", "-c", script])

    def expect(text, seen=b""):
        while text not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    try:
        expect(b"ready")
        os.write(terminal, b"\x03")
        expect(b"hot,faults,,6,,calls,")
    finally:
        os.write(terminal, b"\n")
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.close(terminal)
    assert status == 5


@host_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@with_both_engines
def test_a_signal_to_perf_alone_leaves_the_command_running(machine, number):
    target = Obedient(machine.start_stat(f"-f hot {obedient.build(machine)}"))
    perf = target.process
    target.do("call 4")
    perf.signal(number)
    report = perf.wait(check=False)
    assert (report.result.status, report["hot"].calls) == (128 + number, 4)
    assert f"runs on as process {target.pid}" in report.result.stderr
    assert "State:\tS" in machine.read(f"/proc/{target.pid}/status")
    machine.run(f"kill {target.pid}")


@host_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@with_both_engines
def test_a_signal_leaves_a_process_running_without_probes(machine, number):
    target = Obedient(machine.start(obedient.build(machine)))
    perf = attach(machine, f"-f hot -p {target.pid}")
    target.do("call 4")
    perf.signal(number)
    report = perf.wait(check=False)
    assert (report.result.status, report["hot"].calls) == (128 + number, 4)
    assert not target.is_probed()


@host_only
def test_nohup_is_respected(machine):
    perf = machine.start_stat(f"-f hot {obedient.build(machine)}", command="nohup perf stat")
    target = Obedient(perf)
    perf.signal(signal.SIGHUP)
    target.do("call 2", "call 2")
    perf.close_stdin()
    assert perf.wait()["hot"].calls == 4


@host_only
def test_commands_inherit_nothing_of_ours(machine, program):
    machine.write(
        "state",
        "ls /proc/$$/fd; cat /proc/$$/limits; env | grep -v ^_= | sort; umask\n"
        "exec grep -E '^(Sig(Blk|Ign)|Cpus_allowed|NoNewPrivs)' /proc/self/status\n",
    )
    prefix = "ulimit -Sn 200; exec 7</dev/null; trap '' USR2; perf stat -r 2"
    plain = machine.run(f"{prefix} -- bash state").stdout
    ours = f"{prefix} -f {program}:hot -o report --html page"
    assert "\n7\n" in plain
    assert machine.run(f"{ours} -- bash state").stdout == plain
    hooks = machine.run(f"{ours} --pre 'exec bash state' -- true").stdout
    assert hooks == machine.run(f"{prefix} -- sh -c 'exec bash state'").stdout


@host_only
def test_output_file_is_replaced_or_appended_to(machine, program):
    machine.write("report", "old\n" * 5000)
    machine.run(f"perf stat -j -o report -f hot {program} 1")
    machine.run(f"perf stat -j -o report --append -f hot {program} 20")
    machine.run(f"perf stat -j --log-fd 5 --append -f hot {program} 300 5>>report")
    rows = Report(machine.read("report")).rows
    assert [row.value for row in rows if row["event"] == "calls"] == [1, 20, 300]
    result = machine.run(f"perf stat -o report -f hot {program} 7")
    assert (result.stderr, machine.read("report")[:13]) == ("", "# started on ")


@host_only
@pytest.mark.parametrize(
    "redirection, cause",
    [("-o /dev/full", "No space left"), ("--log-fd 5", "Broken pipe")],
)
def test_a_report_that_cannot_be_written_is_an_error(machine, program, redirection, cause):
    closed_pipe = "mkfifo pipe; exec 4<>pipe 5>pipe 4<&-"
    result = machine.run(f"{closed_pipe}; perf stat {redirection} -f hot {program}", check=False)
    assert (result.status, result.stdout) == (255, "OK\n")
    assert result.stderr.count(cause) == 1


@host_only
@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-f hott", "hot"),
        ("-f hot -e no_such_event", "no_such_event"),
        ("-f hot -e user_time", "user_time"),
        ("-f hot --hist=no_such_event", "no_such_event"),
        ("-f hot --html missing/page.html", "missing/page.html"),
        ("-f hot -p 99999999", "there is no process 99999999"),
        ("-f hot -t 1x", "-t takes ids"),
        ("-f hot -C 2047", "CPU 2047"),
        ("-f hot -C one", "-C takes a list"),
        ("-f hot -G no-such-cgroup", "there is no cgroup 'no-such-cgroup'"),
        ("-f hot --for-each-cgroup '^no-such-cgroup$'", "no cgroup matches"),
        ("-f hot --control fd:77", "descriptor 77 is not open"),
        ("-f hot --pre 'exit 3'", "--pre 'exit 3' failed with status 3"),
        ("-f ./faults:hot ./missing", "./missing"),
    ],
)
def test_bad_input_runs_nothing_and_loses_nothing(machine, program, arguments, message):
    machine.write("old", "precious\n")
    for output in ("old", "new"):
        result = machine.run(f"perf stat -o {output} {arguments} {program}", check=False)
        assert result.status in (129, 255) and result.stdout == ""
        assert message in result.stderr
    assert machine.read("old") == "precious\n"
    assert not machine.exists("new")


@host_only
def test_unwritable_output_runs_nothing(machine, program):
    for arguments, message in [("-o missing/report", "missing/report"), ("--log-fd 77", "77")]:
        result = machine.run(f"perf stat {arguments} -f hot {program}", check=False)
        assert (result.status, result.stdout) == (255, "")
        assert message in result.stderr


@host_only
def test_missing_privilege_names_the_remedy(machine, program):
    machine.put(machine.perf, "perf")
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/"
    result = machine.run(f"{nobody} ./perf stat -f hot {program}", check=False)
    assert (result.status, result.stdout) == (255, "")
    assert "sudo" in result.stderr and "CAP_" in result.stderr


@host_only
def test_a_function_that_is_never_called(machine, program):
    hot = machine.stat(f"-f hot {program} 0")["hot"]
    assert hot.calls == 0
    assert any("inlined" in warning for warning in hot.warnings)


@pytest.mark.on("x86-6.12")
@pytest.mark.reboot
def test_tracefs_is_mounted_if_needed(machine, program):
    machine.run("umount -a -t tracefs,debugfs; ! grep tracefs /proc/mounts")
    assert machine.stat(f"-f hot {program} 3")["hot"].calls == 3


@host_only
def test_details_show_only_when_asked_for(machine, program):
    normal, verbose, quiet = (
        machine.run(f"perf stat {option} -o report{option} -f hot {program}").stderr
        for option in ("", "-v", "--quiet")
    )
    assert (normal, quiet) == ("", "")
    assert "hot" in verbose
    assert not machine.exists("report--quiet")


@host_only
@pytest.mark.parametrize("command", ["perf funcstat", "perf funcstat stat", "perf-funcstat"])
def test_other_names_for_the_command(machine, program, command):
    machine.run(f"mv {program} report")
    arguments = "--func hot -- report 8"
    assert machine.stat(arguments, command=f"env PATH=.:$PATH {command}")["hot"].calls == 8


@host_only
@pytest.mark.needs("smp")
@with_both_engines
def test_holes_among_the_possible_cpus(machine, program):
    """Where perf alone sees CPU 1 as the only possible one, their count is no bound for them."""
    machine.write("possible", "1\n")
    script = 'mount --bind possible /sys/devices/system/cpu/possible && exec "$@"'
    command = f"taskset -c 1 unshare -m sh -c '{script}' sh perf stat"
    hot = machine.stat(f"-e page-faults -f hot {program} 100 3", command=command)["hot"]
    assert (hot.calls, hot.value("calls-lost")) == (100, 0)
    assert 300 <= hot.value("page-faults") <= 302
