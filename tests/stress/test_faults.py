# SPDX-License-Identifier: GPL-2.0
"""perf is killed, its target dies, and its resources run out: the target is never the worse."""

import random
import re
import signal
import time

import pytest
from stressed import assert_all_returned, build, ends, printed

from harness.engines import with_both_engines, with_uprobes

pytestmark = pytest.mark.on("host")
# About how long perf takes to set up, so that random moments fall on both sides of the start.
SET_UP_SECONDS = 0.25


class Server:
    """A target that calls hot() for ever, and can be asked whether it is probed."""

    def __init__(self, machine):
        self.process = machine.start(f"{build(machine)} serve")
        self.process.wait_for_output("ready")
        self.pid, self.questions = self.process.pid, 0

    def state(self):
        self.questions += 1
        self.process.send("\n")
        return self.process.wait_for_output(rf"^{self.questions} (\w+)$")[1]

    def finish(self):
        self.process.close_stdin()
        output = self.process.wait().stdout
        assert printed(output, "sum") == 3 * printed(output, "calls")


def definitions_of(machine, pid):
    return re.findall(rf"funcstat_{pid}_", machine.read("/sys/kernel/tracing/uprobe_events"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
@with_both_engines
def test_perf_killed_at_random_moments(machine, seed, full, number):
    moments = random.Random(seed)
    server = Server(machine)
    killed = []
    for _ in range(40 if full else 4):
        perf = machine.start_stat(f"-f hot -p {server.pid}")
        time.sleep(moments.uniform(0, 2 * SET_UP_SECONDS))
        perf.signal(number)
        perf.wait(check=False)
        # The process that calibrates may outlive a killed perf by a moment.
        machine.wait_until(lambda: server.state() == "clean", "the breakpoints to go")
        killed.append(perf.pid)
        assert number == signal.SIGKILL or not definitions_of(machine, perf.pid)

    def swept():
        machine.stat(f"-f hot {build(machine)} threads 1")
        return not any(definitions_of(machine, pid) for pid in killed)

    server.finish()
    machine.wait_until(swept, "the next run to sweep up")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@with_both_engines
def test_a_signal_still_gives_the_report(machine, number):
    server = Server(machine)
    perf = machine.start_stat(f"-f hot -p {server.pid}")
    machine.wait_until(lambda: server.state() == "probed", "the probes")
    time.sleep(0.2)
    perf.signal(number)
    block = perf.wait(check=False)["hot"]
    assert block.calls > 0
    assert block.value("calls-unfinished") <= 1 and block.value("calls-lost") == 0
    assert server.state() == "clean"
    server.finish()


@with_both_engines
def test_target_dies_during_set_up(machine, seed, full):
    moments = random.Random(seed)
    for _ in range(60 if full else 6):
        server = Server(machine)
        perf = machine.start_stat(f"-f hot -p {server.pid}")
        time.sleep(moments.uniform(0, SET_UP_SECONDS) * moments.random())
        server.process.signal(signal.SIGKILL)
        server.process.wait(check=False)
        report = perf.wait(check=False)
        if report.result.status:
            assert report.result.status < 128 or report.result.status == 255
            assert str(server.pid) in report.result.stderr
        else:
            assert report["hot"].value("calls-unfinished") <= 1
            assert report["hot"].value("calls-lost") == 0
        assert not definitions_of(machine, perf.pid)


@pytest.mark.parametrize(("outer", "inner"), [("sites", "return"), ("return", "return")])
def test_two_runs_on_one_function(machine, outer, inner):
    program = build(machine)
    second = f"perf stat -x, -o inner -f hot --exit-probe={inner} {program} threads 4 500"
    report = machine.stat(f"-f {program}:hot --exit-probe={outer} -- {second}")
    assert assert_all_returned(report) == 2000
    assert re.search(r"^hot,stress,,2000,,calls,", machine.read("inner"), re.MULTILINE)


@pytest.mark.parametrize("probe", ["sites", "return"])
def test_beside_bpftrace(machine, probe):
    program = f"{machine.dir}/{build(machine)}"
    unprobed = machine.run(f"{program} inspect").stdout
    peer = machine.start(["bpftrace", "-e", f"uretprobe:{program}:hot {{ @returns = count(); }}"])
    machine.wait_until(lambda: machine.run(f"{program} inspect").stdout != unprobed, "bpftrace")
    report = machine.stat(f"-f hot --exit-probe={probe} {program} threads 4 500")
    assert assert_all_returned(report) == 2000
    # bpftrace notices a signal only if that interrupts its poll.
    machine.wait_until(lambda: peer.signal(signal.SIGTERM) or not peer.running(), "bpftrace to end")
    assert printed(peer.wait().stdout, "@returns:") == 2000


@with_uprobes
def test_more_frames_than_fit(machine):
    room = (1 << 20) + 32
    report = machine.stat(f"-f descend {build(machine)} recursion {room + 1000}", timeout=600)
    assert report["descend"].calls == printed(report.result.stdout, "calls") == room + 1000
    assert ends(report["descend"]) == {"unwound": 0, "unfinished": 0, "lost": 1000}
    assert any("memory" in warning for warning in report.warnings)


@with_uprobes
def test_more_suspended_stacks_than_fit(machine):
    count = 65536 + 100
    program = machine.build("stress.c", flags="-O2 -DCOROUTINES", libs="-pthread")
    report = machine.stat(f"-f pause_once {program} coroutines {count}", timeout=600)
    assert printed(report.result.stdout, "sum") == 3 * count
    assert report["pause_once"].calls == count
    assert ends(report["pause_once"]) == {"unwound": 0, "unfinished": 0, "lost": 100}


@with_both_engines
def test_more_threads_than_have_blocks(machine):
    count = 16384 + 6
    program = build(machine)
    report = machine.stat(f"-f hot -e duration_time --per-thread {program} short-threads {count}")
    assert report.total("calls") == count
    assert sum(block.calls == 1 for block in report.blocks if "calls" in block) == 16384


def test_allocations_fail(machine, seed, full):
    """Whichever allocation fails, the counts are right or labelled, or there is an error."""
    program = build(machine)
    failing = machine.build("failing-malloc.c", name="libfailing.so", flags="-O2 -shared -fPIC")
    run = f"-f hot {program} threads 2 50"

    def stat(nth):
        command = f"env LD_PRELOAD={failing} FAIL_ALLOCATION={nth} perf stat"
        return machine.stat(run, check=False, command=command)

    total = printed(stat(0).result.stderr, "allocations")
    for nth in random.Random(seed).sample(range(1, total), 300 if full else 10):
        report = stat(nth)
        if report.result.status:
            # Not a crash. 128 and 129 are the statuses of upstream's die() and usage().
            assert not 129 < report.result.status <= 160, f"allocation {nth}"
            assert report.result.stderr.strip(), f"allocation {nth}"
        elif report.total("probes-missed"):
            # The helper inherits the count, so a patch and its fallback can both fail.
            assert "during the run: Cannot allocate memory" in report.text, f"allocation {nth}"
        else:
            assert assert_all_returned(report) == 100, f"allocation {nth}"


@pytest.mark.parametrize("sink", ["-o /dev/full {run}", "{run} 2>&1 >out | true"])
def test_the_report_cannot_be_written(machine, sink):
    run = f"-f hot {build(machine)} threads 2 50"
    script = f"set -o pipefail; perf stat {sink.format(run=run)}"
    result = machine.run(["bash", "-c", script], check=False)
    output = machine.read("out") if machine.exists("out") else result.stdout
    assert result.status != 0
    assert (printed(output, "calls"), printed(output, "sum")) == (100, 300)
