# SPDX-License-Identifier: GPL-2.0
"""A tail callee is probed only while measured calls jump there, and -n probes only entries."""

import re
import signal

import pytest

from harness import obedient
from harness.engines import with_both_engines, with_uprobes
from harness.obedient import Control, Obedient, attach

host_only = pytest.mark.on("host")
IDLE_HITS = 4096
ENDS = ("calls-unwound", "calls-unfinished", "calls-lost")


@pytest.fixture
def program(machine):
    return obedient.build(machine)


def measure(machine, program, options=""):
    return Obedient(machine.start_stat(f"{options} -f forwarder {program}"))


def finish(target):
    target.process.close_stdin()
    return target.process.wait()


def stop_perf(machine, target):
    target.process.signal(signal.SIGSTOP)
    states = f"grep -h ^State /proc/{target.process.pid}/task/*/status"
    machine.wait_until(lambda: machine.run(states).stdout.split()[1::3] == ["T", "T"])


def assert_charged(block, calls, faults, first_touches=3):
    assert (block.calls, [block.value(end) for end in ENDS]) == (calls, [0, 0, 0]), block
    assert faults <= block.value("page-faults") <= faults + first_touches, block
    assert not any("tail call" in warning for warning in block.warnings), block


@pytest.mark.core
@with_uprobes
def test_a_callee_is_probed_only_while_calls_jump_there(machine, program):
    target = measure(machine, program)
    target.do("skip 10", "callee 10")
    assert not target.is_probed("callee")
    target.do("jump 10")
    assert target.is_probed("callee")
    target.do(f"callee {IDLE_HITS}")
    machine.wait_until(lambda: not target.is_probed("callee"), "the callee to be left alone")
    target.do("jump 10")
    assert_charged(finish(target)["forwarder"], 30, 60)


@pytest.mark.on("host", "newest", "rt")
@pytest.mark.parametrize("options", ["-p {pid}", "-a"])
@pytest.mark.core
def test_threads_and_children_that_jump_at_once(machine, program, options):
    target = Obedient(machine.start(program))
    perf = attach(machine, f"-f {program}:forwarder {options.format(pid=target.pid)}")
    target.do("crowd 20")
    perf.signal(signal.SIGINT)
    assert_charged(perf.wait(check=False)["forwarder"], 100, 300, first_touches=10)
    assert not target.is_probed("callee")


@host_only
def test_threads_that_each_start_the_next_need_no_probes_of_their_own(machine):
    text = """#include <pthread.h>
        #include "workload.h"
        NOINLINE void hot(void) { BARRIER(); }
        void *relay(void *left) {
            pthread_t next;
            pthread_detach(pthread_self());
            hot();
            usleep(1000);
            if (left) return pthread_create(&next, NULL, relay, left - 1) ? abort(), NULL : NULL;
            wait_for_go();
            exit(0);
        }
        int main(void) { wait_for_go(); relay((void *)500); pause(); }"""
    target = machine.start(machine.build("relay.c", text=text, libs="-pthread"))
    target.wait_for_output("ready")
    perf = attach(machine, f"-f hot -p {target.pid}")
    descriptors = f"ls /proc/{perf.pid}/fd | wc -l"
    before = int(machine.run(descriptors).stdout)
    target.send("\n")
    target.wait_for_output(r"ready[\s\S]*ready")
    assert int(machine.run(descriptors).stdout) - before < 10
    target.send("\n")
    assert perf.wait()["hot"].calls == 501


@host_only
def test_a_full_standard_error_holds_no_target_up(machine, program):
    """The notice about the cost cannot be written, and the callee must be armed all the same."""
    target = Obedient(machine.start(program))
    control = Control(machine)
    machine.run("mkfifo full")
    filler = machine.start("sh -c 'exec 3<>full; head -c 65536 /dev/zero >&3; echo full; read x'")
    filler.wait_for_output("full")
    command = f"perf stat {control.option} -x, -o report -f forwarder -p {target.pid}"
    perf = machine.start(f"sh -c 'exec {command} 2>full'")
    control.send("ping")
    threads = f"ls /proc/{perf.pid}/task | wc -l"
    machine.wait_until(lambda: target.do("skip 20000") or int(machine.run(threads).stdout) == 3)
    target.do("jump 1")
    assert target.is_probed("callee")


@host_only
@with_both_engines
def test_a_callee_stays_probed_while_a_call_is_inside(machine, program):
    target = measure(machine, program)
    target.do(f"linger {5 * IDLE_HITS}")
    assert_charged(finish(target)["forwarder"], 1, 3)


@host_only
def test_a_jump_from_a_call_that_is_not_measured_arms_nothing(machine, program):
    target = Obedient(machine.start(program))
    perf = attach(machine, f"-f forwarder -t {target.second_tid} --no-inherit")
    target.do("jump 5")
    assert not target.is_probed("callee")
    perf.signal(signal.SIGINT)
    assert perf.wait(check=False)["forwarder"].calls == 0


@host_only
def test_threads_that_are_no_targets_get_the_callee_back_too(machine, program):
    target = Obedient(machine.start(program))
    perf = attach(machine, f"-f forwarder -t {target.pid} --no-inherit")
    target.do("jump 1")
    assert target.is_probed("callee")
    target.do(f"elsewhere {IDLE_HITS}")
    machine.wait_until(lambda: not target.is_probed("callee"), "the callee to be left alone")
    perf.signal(signal.SIGINT)
    assert_charged(perf.wait(check=False)["forwarder"], 1, 3)


@pytest.mark.on("x86-newest", "6.1")
def test_perf_does_not_wait_for_itself(machine):
    """realloc(NULL) jumps to malloc, and perf calls it as it arms that."""
    text = """#include <stdlib.h>
        void *volatile nothing, *volatile block;
        int main(void) { for (int i = 0; i < 50; i++) block = realloc(nothing, 9); }"""
    program = machine.build("reallocs.c", text=text)
    report = machine.stat(f"-a --per-thread -e page-faults -f libc:realloc {program}")
    blocks = {block["calls"]["thread"].rpartition("-")[0]: block for block in report.blocks}
    block = blocks["reallocs"]
    assert block.calls == 50
    assert not any("tail call" in warning for warning in block.warnings), block


@host_only
@with_uprobes
def test_a_callee_is_armed_again_when_counting_is(machine, program):
    control = Control(machine)
    target = measure(machine, program, control.option)
    target.do("jump 1")
    control.send("disable")
    assert not target.is_probed("callee")
    target.do("jump 10")
    control.send("enable")
    target.do("jump 100")
    assert_charged(finish(target)["forwarder"], 101, 303)


@host_only
@with_uprobes
def test_a_call_is_not_charged_for_being_held(machine, program):
    """perf is stopped, so the first jump waits a second in vain, and the later ones do not."""
    target = measure(machine, program)
    stop_perf(machine, target)
    target.do("jump 200")
    target.process.signal(signal.SIGCONT)
    block = finish(target)["forwarder"]
    assert (block.calls, block.value("calls-lost"), block.value("page-faults")) == (200, 0, 0)
    assert any(w.startswith("200 calls ended at a tail call") for w in block.warnings), block
    assert block["duration_time"]["max"] < 0.5e9 and block["task-clock"]["max"] < 500


@pytest.mark.needs("pmu")
def test_a_call_is_not_charged_the_instructions_of_its_hold(machine, program):
    target = measure(machine, program, "-e instructions:u,instructions --per-call")
    target.do("callee 1", "call 1", "jump 5")
    first, *later = (call["values"] for call in finish(target).single_calls)
    assert {call["instructions:u"] for call in later} == {first["instructions:u"]}
    # An interrupt or a switch in the call takes tens of thousands, and the shortest hold millions.
    assert first["instructions"] < min(call["instructions"] for call in later) + 200_000


@pytest.mark.on("x86-newest")
@with_uprobes
def test_a_real_time_thread_is_not_held(machine, program):
    target = measure(machine, program)
    stop_perf(machine, target)
    ticks_in_kernel = f"cut -d' ' -f15 /proc/{target.pid}/stat"
    before = int(machine.run(ticks_in_kernel).stdout)
    target.do("realtime", "jump 1")
    assert int(machine.run(ticks_in_kernel).stdout) - before < 50  # a hold would spin for 100
    target.process.signal(signal.SIGCONT)
    block = finish(target)["forwarder"]
    assert (block.calls, block.value("page-faults")) == (1, 0)
    assert any(w.startswith("1 call ended at a tail call") for w in block.warnings), block


CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
CONDITIONAL = """
    .balign 64
    .globl if_{0}, holds_{0}, then_{0}
    .type if_{0}, @function
if_{0}: cmp %rsi, %rdi; j{0} then_{0}; ret
    .size if_{0}, . - if_{0}
holds_{0}: xor %eax, %eax; cmp %rsi, %rdi; set{0} %al; ret
    .type then_{0}, @function
then_{0}: ret
    .size then_{0}, . - then_{0}
"""
TRIES_CONDITIONS = """
#include <assert.h>
#include <limits.h>
static const long values[] = { LONG_MIN, -3, -1, 0, 1, 2, 3, LONG_MAX };
#define TRY(c) { long if_##c(long, long), holds_##c(long, long); extern unsigned char then_##c[]; \\
    for (int taken = 0; taken < 2; taken++) { \\
        for (int i = 0; i < 64; i++) \\
            if (holds_##c(values[i / 8], values[i %% 8]) == taken) \\
                if_##c(values[i / 8], values[i %% 8]); \\
        assert((*(volatile unsigned char *)then_##c == 0xcc) == taken); } }
int main(void) { %s }
"""


@host_only
@pytest.mark.needs("x86")
@with_uprobes
def test_a_conditional_tail_call_arms_its_callee_only_if_it_is_taken(machine):
    assembly = "".join(map(CONDITIONAL.format, CONDITIONS)).replace("\n", "\\n")
    text = TRIES_CONDITIONS % " ".join(f"TRY({name})" for name in CONDITIONS)
    program = machine.build("conditions.c", text=f'asm("{assembly}");{text}')
    report = machine.stat(f"-e page-faults -f '{program}:if_*' {program}")
    assert len(report.blocks) == 16
    for block in report.blocks:
        assert_charged(block, 64, 0)


@host_only
@with_both_engines
def test_more_callees_than_can_be_armed_one_by_one(machine):
    text = '#include "workload.h"\n' + "".join(
        f"NOINLINE void to{i}(void) {{ take_page_faults({i}); }}"
        f"NOINLINE void from{i}(void) {{ to{i}(); }}"
        for i in range(40)
    )
    calls = "".join(f"from{i}(); to{i}(); from{i}();" for i in range(40))
    program = machine.build("many.c", text=f"{text} int main(void) {{ {calls} }}")
    report = machine.stat(f"-e page-faults -f '{program}:from*' {program}")
    for i in range(40):
        assert_charged(report[f"from{i}"], 2, 2 * i, first_touches=1)


@host_only
def test_list_names_the_sites_in_other_functions(machine, program):
    assert (
        "also in  middle, callee" in machine.run(f"perf funcstat list forwarder {program}").stdout
    )
    text = machine.run(f"perf funcstat list -v forwarder {program}").stdout
    sites = re.findall(r"site +0x\w+ in (.+) \((\S+)\): (.*)", text)
    assert {
        ("forwarder", "obedient", "entry"),
        ("forwarder", "obedient", "tail call"),
        ("middle", "obedient", "tail call, armed once a call jumps there"),
        ("callee", "obedient", "exit, armed once a call jumps there"),
        ("__longjmp", "obedient", "an exception or a long jump lands"),
    } <= set(sites)
    assert len(sites) == sum(map(int, re.findall(r"^(\d+) sites? in", text, re.MULTILINE)))


@host_only
@with_both_engines
def test_counting_calls_probes_only_the_entry(machine, program):
    target = measure(machine, program, "-n")
    target.do("jump 10", "skip 5")
    assert not target.is_probed("callee")
    report = finish(target)
    block = report["forwarder"]
    assert (block.calls, block.value("calls-lost")) == (15, 0)
    assert block["calls-unwound"]["counter-value"] == "<not counted>"
    assert any("only the entry" in note for note in block["calls"]["notes"])

    block = machine.stat(f"-n -f hot {machine.build('faults.c')} 9")["hot"]
    assert block.calls == block.value("calls-outermost") == 9


@host_only
@with_both_engines
def test_counting_calls_keeps_the_exits_where_entries_would_miscount(machine):
    report = machine.stat(f"-n -f dive,ping,outer {machine.build('nesting.c')} 20")
    for function, counts in {"dive": (100, 5), "ping": (200, 5), "outer": (5, 5)}.items():
        assert (report[function].calls, report[function].value("calls-outermost")) == counts
    assembly = f"awkward-{'x86' if machine.has('x86') else 'arm64'}.S"
    block = machine.stat(f"-n -f loops_to_entry {machine.build('awkward.c', assembly)}").blocks[0]
    assert (block.calls, block.value("calls-unfinished")) == (10, 0)


@host_only
def test_counting_calls_does_not_guess_at_hidden_recursion(machine):
    text = """#include "workload.h"
        void (*volatile again)(int);
        NOINLINE void hot(int depth) { if (depth) again(depth - 1); BARRIER(); }
        int main(void) { again = hot; hot(9); hot(9); }"""
    program = machine.build("hidden.c", text=text)
    block = machine.stat(f"-n -f hot {program}")["hot"]
    assert (block.calls, block["calls-outermost"]["counter-value"]) == (20, "<not counted>")
    block = machine.stat(f"-n --exit-probe=sites -f hot {program}")["hot"]
    assert (block.calls, block.value("calls-outermost")) == (20, 2)


@host_only
@pytest.mark.parametrize(
    "command", ["stat -p {pid}", "stat -n -t {pid}", "stat -a", "record -N -p {pid}"]
)
def test_a_costly_run_says_so_while_it_goes_on(machine, program, command):
    target = Obedient(machine.start(program))
    perf = machine.start(f"perf {command.format(pid=target.pid)} -f {program}:callee")
    target.process.send("callee 1000000000000\n")
    perf.wait_for_output("the probes are taking over a fifth of the targets' CPU time")
    assert perf.running()
    perf.signal(signal.SIGINT)
    assert perf.wait(check=False).stderr.count("over a fifth") == 1


@host_only
def test_a_cheap_run_does_not(machine):
    text = """#include "workload.h"
        NOINLINE void hot(void) { spin(5000000); }
        int main(void) { wait_for_go(); for (int i = 0; i < 1000; i++) hot(); }"""
    target = machine.start(machine.build("cheap.c", text=text))
    target.wait_for_output("ready")
    perf = attach(machine, f"-f hot -p {target.pid}")
    target.send("\n")
    report = perf.wait()
    assert (report["hot"].calls, report.result.stderr) == (1000, "")
