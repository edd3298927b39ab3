# SPDX-License-Identifier: GPL-2.0
"""Patches harm nothing: whatever the target, other tools or perf itself do meanwhile."""

import random
import re
import signal

import pytest

from harness.patched import CALLS, PATCH, Target, detach

pytestmark = pytest.mark.on("host", "arm64")
x86_only = pytest.mark.needs("x86")
host_only = pytest.mark.on("host")  # for tools that the guests lack


def warned(report, text):
    return any(text in warning for warning in report.warnings)


def helper_of(machine, perf):
    children = machine.read(f"/proc/{perf.pid}/task/{perf.pid}/children").split()
    (helper,) = (p for p in children if machine.read(f"/proc/{p}/comm") == "perf-patcher\n")
    return int(helper)


def patch_and_strike(target, step, victims):
    """Puts patches in and takes them out, under assassin.c. Returns the steps that this took."""
    if not target.machine.exists("assassin"):
        target.machine.build("assassin.c")
    perf = f"perf stat {PATCH} -f counted,hot -p {target.pid} -- true"
    command = f"exec env ASAN_OPTIONS=detect_leaks=0 ./assassin {step} {victims} {perf}"
    return int(target.machine.run(command, check=not step).stdout)


def run_words(machine, words, before="", **options):
    program = machine.build("patched.c", **options)
    return machine.stat(f"{PATCH} -v -f {program}:counted -- {before} {program} {words}")


@pytest.mark.core
def test_cycles_in_and_out_leave_no_trace_and_interrupt_no_wait(machine):
    target = Target(machine, "workers all_sleepers")
    target.process.wait_for_output("^receiving")
    descriptors = target.descriptors()
    for _ in range(4 if machine.has("host") else 2):
        perf = target.attach("counted,hot,libc:usleep")
        assert target.is_patched()
        assert target.descriptors() == descriptors
        target.do("call")
        assert detach(perf)["counted"].calls == CALLS
        assert target.is_pristine()
    assert target.descriptors() == descriptors
    target.finish()


def test_cycles_among_threads_children_and_signals_that_come_and_go(machine, full):
    target = Target(machine, "churn sleepers")
    for _ in range(100 if full else 3 if machine.has("host") else 1):
        perf = target.attach("counted,hot")
        assert target.is_patched()
        target.do("call")
        assert detach(perf)["counted"].calls == CALLS
        assert target.is_pristine()
    target.finish()


@pytest.mark.parametrize("victims", ["perf", "helper", "perf,helper"])
def test_a_kill_while_patches_go_in_or_out(machine, victims, seed, full):
    program = machine.build("patched.c")
    target = Target(machine, "workers sleepers", program)
    steps = range(1, patch_and_strike(target, 0, "nobody") + 1)
    target.finish()
    assert len(steps) > 100
    some = random.Random(f"{seed}{victims}").sample(steps, 5 if machine.has("host") else 2)
    for step in steps if full else some:
        target = Target(machine, "workers sleepers", program)
        descriptors = target.descriptors()
        patch_and_strike(target, step, victims)
        target.do("call")
        if victims == "perf":
            machine.wait_until(
                lambda t=target, d=descriptors: t.is_pristine() and t.descriptors() == d
            )
        target.do("call")
        target.finish()


@pytest.mark.parametrize("victims", ["perf", "helper", "perf,helper"])
def test_a_kill_while_they_count_and_the_loss_of_the_clock_after_it(machine, victims):
    target = Target(machine, "workers")
    perf = target.attach("counted,hot")
    target.do("call")
    if "helper" in victims:
        machine.run(f"kill -KILL {helper_of(machine, perf)}")
    if "perf" in victims:
        perf.signal(signal.SIGKILL)
        machine.wait_until(lambda: not perf.running())
    else:
        assert detach(perf)["counted"].calls == CALLS
    target.do("call", "no_tsc", "call")
    machine.wait_until(target.is_pristine if victims == "perf" else target.is_patched)
    target.finish()


@pytest.mark.parametrize(
    "wait", [pytest.param("in_pause", marks=pytest.mark.core), "in_epoll", "in_sleep", "in_read"]
)
def test_a_signal_during_the_stop_does_to_a_wait_what_it_would_have(machine, wait):
    target = Target(machine)
    target.tell(wait)
    machine.wait_until(lambda: catches_usr1(target) and "State:\tS" in target.proc("status"))
    # By then the only thread is making our system calls.
    assert patch_and_strike(target, 30, target.pid) > 30
    target.do("call")
    target.finish()


def catches_usr1(target):
    caught = re.search(r"SigCgt:\t(\w+)", target.proc("status"))[1]
    return int(caught, 16) >> (signal.SIGUSR1 - 1) & 1


def test_a_sleep_does_not_start_again(machine):
    target = Target(machine)
    target.tell("in_sleep")
    machine.wait_until(lambda: catches_usr1(target) and "State:\tS" in target.proc("status"))
    perf = target.attach()
    restart_syscall = "219 " if machine.has("x86") else "128 "
    machine.wait_until(lambda: target.proc("syscall") != "running\n")
    assert target.is_patched() and target.proc("syscall").startswith(restart_syscall)
    target.process.signal(signal.SIGUSR1)
    target.do("call")
    assert detach(perf)["counted"].calls == CALLS
    target.finish()


@x86_only
def test_a_stopped_thread_inside_a_window(machine):
    target = Target(machine, "stop_inside")
    ip = int(target.proc("syscall").split()[-1], 16)
    perf = target.attach("loads")
    assert {ip - 1, ip} <= set(target.changes())
    machine.wait_until(target.is_stopped)
    machine.run(f"kill -CONT {target.pid}")
    target.do("call")
    detach(perf)
    target.finish()


def test_a_stopped_process_stays_stopped(machine):
    target = Target(machine, "workers sleepers")
    target.process.signal(signal.SIGSTOP)
    machine.wait_until(target.is_stopped)
    target.process.send("call\n")
    perf = target.attach("counted,hot")
    assert target.is_patched()
    report = detach(perf)
    assert (report["counted"].calls, report["hot"].calls) == (0, 0)
    machine.wait_until(target.is_stopped)
    assert target.is_pristine()
    assert "done 1" not in target.process.stdout
    target.process.signal(signal.SIGCONT)
    target.finish()


def test_handlers_that_will_return_into_a_window_or_a_trampoline(machine):
    target = Target(machine, "park")
    perf = target.attach("loads")
    assert target.is_patched()
    target.do("release", "park")
    # On arm64 the first handler returns to the entry, and so to a call.
    assert detach(perf)["loads"].calls == (1 if machine.has("x86") else 2)
    assert target.is_pristine()
    target.do("release")
    target.finish()


def test_a_handler_that_walks_the_stack_from_a_hook(machine):
    report = run_words(machine, "tell profile")
    assert (report.result.stdout, report["counted"].calls) == ("patched\nOK\n", 2000 * CALLS)
    assert "trampoline stops there" in report["counted"]["calls"]["notes"][-1]


def test_a_uprobe_that_was_there_first_keeps_patches_out(machine):
    target = Target(machine)
    first = target.attach(options="--user-probe=uprobe")
    second = target.attach(options=f"{PATCH} -v")
    assert not target.has_writable_code()
    target.do("call")
    assert detach(first)["counted"].calls == CALLS
    target.do("call")
    report = detach(second)
    assert report["counted"].calls == 2 * CALLS
    assert "such as another tool's probe" in report.result.stderr
    target.finish()


@pytest.mark.parametrize("probe", ["uprobe", "patch"])
def test_a_second_perf_leaves_the_patches_alone_and_says_so(machine, probe):
    target = Target(machine)
    first = target.attach()
    patches = target.changes()
    second = target.attach("counted,hot", f"--user-probe={probe}")
    target.do("call")
    assert "has writable code" in detach(second).result.stderr
    assert target.is_patched()
    assert target.changes() == patches
    assert detach(first)["counted"].calls == CALLS
    assert target.is_pristine()
    target.finish()


@x86_only
def test_no_jump_holds_what_the_kernel_would_take_for_a_breakpoint(machine):
    """It would put the file's byte there, as it removed any uprobe of that address."""
    text = "".join(
        f'__asm__(".type f{i}, @function; f{i}: .fill {12 + i % 23}, 1, 0x99; ret;'
        f' .size f{i}, .-f{i}");\n'
        for i in range(400)
    )
    target = Target(machine, program=machine.build("many.c", "patched.c", text=text))
    perf = target.attach("many:f[0-9]*")
    changes = target.changes()
    jumps = [address for address, byte in changes.items() if byte == 0xE9]
    assert len(jumps) >= 2 * 390
    assert 0xCC not in {changes.get(jump + i) for jump in jumps for i in range(1, 5)}
    detach(perf)
    target.finish()


def test_code_that_the_program_made_writable_stays_so(machine):
    target = Target(machine, "writable")
    assert "has writable code" in detach(target.attach()).result.stderr
    target.do("rewrite", "call")
    target.finish()


@pytest.mark.parametrize("words", ["no_tsc call", pytest.param("strict", marks=x86_only)])
def test_a_thread_that_gives_up_the_clock(machine, words):
    report = run_words(machine, f"tell call {words}")
    assert (report.result.stdout, report["counted"].calls) == ("patched\nOK\n", CALLS)
    assert warned(report, f"{CALLS} calls were missed because the thread had given up")


LOADER = """#include <dlfcn.h>
#include "workload.h"
NOINLINE long counted(long value) { return value * value + 12345; }
int main(void)
{
	for (long i = 0; i < 200; i++) {
		if (counted(i) != i * i + 12345 || (i == 99 && !dlopen("./plugin.so", RTLD_NOW)))
			return 1;
	}
}"""
PLUGIN = """#include <sys/prctl.h>
__attribute__((constructor)) static void start(void) { prctl(PR_SET_TSC, PR_TSC_SIGSEGV); }"""


def test_a_library_that_is_loaded_later_gives_up_the_clock(machine):
    machine.build("plugin.c", name="plugin.so", text=PLUGIN, flags="-O2 -shared -fPIC")
    report = machine.stat(f"{PATCH} -f counted {machine.build('loader.c', text=LOADER)}")
    assert report["counted"].calls == 100
    assert warned(report, "100 calls were missed because the thread had given up")


@pytest.mark.parametrize("word", ["no_socketpair", "no_recvmsg", "no_close", "no_mprotect", "mdwe"])
def test_a_process_that_forbids_a_step_gets_uprobes(machine, word):
    target = Target(machine, word)
    descriptors = target.descriptors()
    perf = target.attach(options=f"{PATCH} -v")
    target.do("call")
    assert not target.has_writable_code()
    report = detach(perf)
    assert report["counted"].calls == CALLS
    assert re.search("gets uprobes, because it (has a seccomp|may not make)", report.result.stderr)
    assert target.descriptors() == descriptors
    target.finish()


def test_each_program_of_a_command_is_judged_by_its_filter(machine):
    report = run_words(machine, "no_reboot exec tell call no_socketpair exec tell call")
    assert (report.result.stdout, report["counted"].calls) == ("patched\nplain\nOK\n", 2 * CALLS)


def test_a_filter_that_comes_after_the_patches(machine):
    target = Target(machine)
    perf = target.attach()
    target.do("no_mprotect", "call")
    assert detach(perf)["counted"].calls == CALLS
    assert not target.changes()
    target.do("call")
    target.finish()


@host_only
def test_leak_sanitizer_can_trace_its_process(machine):
    report = run_words(machine, "tell call", flags="-O2 -fsanitize=leak")
    assert (report.result.stdout, report["counted"].calls) == ("patched\nOK\n", CALLS)
    assert report.total("probes-missed") == 0


GDB = "gdb -q -nx -batch -ex 'break *counted+4'"


@host_only
def test_a_tracer_as_the_command(machine):
    report = run_words(machine, "tell call", "strace -f -o /dev/null")
    assert (report.result.stdout, report["counted"].calls) == ("plain\nOK\n", CALLS)

    report = run_words(machine, "tell call", f"{GDB} -ex run -ex delete -ex continue --args")
    assert re.search(r"(?s)^plain$.*^Breakpoint 1, .*^OK$", report.result.stdout, re.MULTILINE)
    assert report["counted"].calls == CALLS


@host_only
def test_a_debugger_that_attaches_later_finds_the_original_code(machine):
    target = Target(machine, "workers sleepers")
    perf = target.attach("counted,hot")
    target.do("call")
    assert target.is_patched()
    gdb = machine.start(f"{GDB} -ex continue -ex detach -p {target.pid}")
    gdb.wait_for_output("^Breakpoint 1 at")
    target.do("call")
    assert "hit Breakpoint 1" in gdb.wait().stdout
    report = detach(perf)
    assert report["counted"].calls == CALLS
    assert warned(report, "partial: a debugger stopped a target")
    assert target.is_pristine()
    target.finish()


@host_only
def test_strace_that_attaches_later_costs_no_call(machine):
    target = Target(machine)
    perf = target.attach()
    strace = machine.start(f"strace -o /dev/null -p {target.pid}")
    strace.wait_for_output("attached")
    target.do("call")
    report = detach(perf)
    assert (report["counted"].calls, report.total("probes-missed")) == (CALLS, 0)
    assert "keeps its patches, because it is being traced" in report.result.stderr
    strace.signal(signal.SIGINT)
    strace.wait(check=False)
    target.do("call")
    target.finish()


CANCELS = """#include <atomic>
#include <pthread.h>
#include "workload.h"
static std::atomic<int> started, destroyed;
struct Guard { ~Guard() { destroyed++; } };
extern "C" NOINLINE long counted(long value) { return value * value + 12345; }
NOINLINE void loop() { for (started++;;) counted(1); }
static void (*volatile may_throw)() = loop;
static void *run(void *)
{
	Guard guard;
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
	may_throw();
	return nullptr;
}
int main()
{
	for (int i = 0; i < 20; i++) {
		pthread_t thread;
		pthread_create(&thread, nullptr, run, nullptr);
		while (started <= i)
			usleep(200);
		pthread_cancel(thread);
		pthread_join(thread, nullptr);
	}
	printf("%d\\n", destroyed.load());
}"""


def test_asynchronous_cancellation_keeps_patches_out(machine):
    report = machine.stat(f"{PATCH} -v -f counted {machine.build('cancels.cc', text=CANCELS)}")
    assert "may cancel a thread at any instruction" in report.result.stderr
    assert report.result.stdout == "20\n"


TIMES_OUT = """#include <csignal>
#include <unistd.h>
#include "workload.h"
extern "C" NOINLINE int counted(volatile int *pointer) { return *pointer * 3 + 1; }
static volatile int word, is_inside;
static NOINLINE void spin() { for (is_inside = 1;;) counted(&word); }
static void (*volatile work)() = spin;
int main()
{
	struct sigaction action = {};
	int caught = 0;
	action.sa_handler = [](int) {
		if (is_inside)
			throw is_inside--;
		ualarm(1000, 0);
	};
	action.sa_flags = SA_NODEFER;
	sigaction(SIGALRM, &action, nullptr);
	for (int i = 0; i < 20; i++)
		try { ualarm(1000, 0); work(); } catch (int) { caught++; }
	printf("%d\\n", caught);
}"""


def test_a_timer_that_throws_keeps_patches_out(machine):
    program = machine.build("times-out.cc", text=TIMES_OUT, flags="-O2 -fnon-call-exceptions")
    report = machine.stat(f"{PATCH} -v -f counted {program}")
    assert "may throw from a timer's signal" in report.result.stderr
    assert report.result.stdout == "20\n"


THROWS = """#include <csignal>
#include "workload.h"
extern "C" NOINLINE int counted(volatile int *pointer) { return *pointer + 1; }
int main()
{
	struct sigaction action = {};
	int caught = 0;
	action.sa_handler = [](int) { throw 1; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	for (int i = 0; i < 10; i++)
		try { counted(nullptr); } catch (int) { caught++; }
	printf("%d\\n", caught);
}"""


def test_a_fault_that_becomes_an_exception(machine):
    program = machine.build("throws.cc", text=THROWS, flags="-O2 -fnon-call-exceptions")
    report = machine.stat(f"{PATCH} -f counted {program}")
    assert (report.result.stdout, report["counted"].calls) == ("10\n", 10)


LOCKS = """#include <sys/mman.h>
__attribute__((constructor)) static void lock(void) { mlockall(MCL_FUTURE | MCL_ONFAULT); }"""


def test_memory_that_is_locked_or_limited_is_not_taken(machine):
    program = machine.build("locks.c", "patched.c", text=LOCKS)
    report = machine.stat(f"{PATCH} -v -f counted {program} tell call")
    assert (report.result.stdout, report["counted"].calls) == ("plain\nOK\n", CALLS)
    assert "may lock all of its memory" in report.result.stderr

    report = run_words(machine, "tell call", f"sh -c 'ulimit -v {2 << 20}; exec \"$@\"' sh")
    assert (report.result.stdout, report["counted"].calls) == ("plain\nOK\n", CALLS)
    assert "has a limit on its memory" in report.result.stderr


def test_a_file_that_is_rewritten_gets_no_stale_patch(machine):
    program = machine.build("patched.c")
    new = machine.build("patched.c", name="new", flags="-O0")
    script = f"{program} tell call; cat {new} > {program}; {program} tell call"
    report = machine.stat(f"{PATCH} -f {program}:counted sh -ec '{script}'")
    assert (report.result.stdout, report["counted"].calls) == ("patched\nOK\nplain\nOK\n", CALLS)
    assert warned(report, "was opened to be changed")


def test_a_target_that_fills_the_results_with_noise(machine):
    program = machine.build("patched.c")
    report = machine.stat(f"{PATCH} -f counted {program} tell call noise call")
    assert report.result.stdout == "patched\nOK\n"
    assert warned(report, "any figure may be wrong")
