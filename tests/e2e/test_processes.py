# SPDX-License-Identifier: GPL-2.0
"""However code comes into a process, and whoever runs it, both engines give the same counts."""

import pytest

from harness.engines import with_both_engines, with_patches

pytestmark = with_both_engines
host_only = pytest.mark.on("host")
on_x86 = pytest.mark.on("host", "x86")


def assert_counts(block, calls, faults, first_touches=2):
    ends = [block.value(f"calls-{end}") for end in ("unwound", "unfinished", "lost")]
    assert (block.calls, block.value("calls-outermost"), ends) == (calls, calls, [0, 0, 0]), block
    assert faults <= block.value("page-faults") <= faults + first_touches, block


def build_library(machine, name, text):
    return machine.build(f"{name}.c", text=text, name=f"lib{name}.so", flags="-O2 -shared -fPIC")


SHARERS = """
#define _GNU_SOURCE
#include <sched.h>
#include <sys/wait.h>
#include "workload.h"
NOINLINE void hot(void) { take_page_faults(1); }
static int call(void *count) { for (long i = 0; i < (long)count; i++) hot(); return 0; }
NOINLINE void spawns(void)
{
    take_page_faults(1);
    if (!vfork())
        _exit(call((void *)10));
    wait(NULL);
}
int main(void)
{
    static char stack[1 << 16];

    for (int i = 0; i < 3; i++) {
        hot();
        spawns();
    }
    clone(call, stack + sizeof(stack), CLONE_VM | SIGCHLD, (void *)1000);
    call((void *)1000);
    wait(NULL);
}
"""


@on_x86
@pytest.mark.core
def test_children_that_share_their_parents_memory_and_stack(machine):
    report = machine.stat(f"-f hot,spawns {machine.build('sharers.c', text=SHARERS)}")
    assert_counts(report["hot"], 2033, 2033, first_touches=6)
    assert_counts(report["spawns"], 3, 3, first_touches=6)


EXECUTES = """
#include <sys/wait.h>
#include "workload.h"
NOINLINE void hot(void) { take_page_faults(1); }
NOINLINE void spawns(void)
{
    if (!vfork()) {
        hot();
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
}
int main(void)
{
    for (int i = 0; i < 100; i++) {
        spawns();
        wait(NULL);
    }
}
"""


@host_only
def test_a_parent_that_returns_while_its_vforked_child_executes(machine):
    report = machine.stat(f"-f hot,spawns {machine.build('executes.c', text=EXECUTES)}")
    assert_counts(report["hot"], 100, 100)
    assert_counts(report["spawns"], 100, 0, first_touches=6)


JUMPS_OUT = """
#include <setjmp.h>
#include <signal.h>
#include "workload.h"
static sigjmp_buf loop;
static void jump_out(int signal) { siglongjmp(loop, signal); }
NOINLINE void hot(long faults) { take_page_faults(faults); }
int main(void)
{
    static volatile int jumps;

    signal(SIGALRM, jump_out);
    sigsetjmp(loop, 1);
    if (jumps++ < 3000)
        for (ualarm(100, 0);;)
            hot(0);
    for (int i = 0; i < 1000; i++)
        hot(1);
}
"""


@host_only
def test_calls_are_measured_after_handlers_have_jumped_out_of_the_probes(machine):
    report = machine.stat(f"-f hot {machine.build('jumps-out.c', text=JUMPS_OUT)}")
    # A jump out of a hook can leave that one call half recorded.
    assert 0 <= report["hot"].calls - report["hot"].value("calls-outermost") <= 3000
    assert 1000 <= report["hot"].value("page-faults") <= 1004


@host_only
def test_a_script_and_a_cleared_environment(machine):
    program = machine.build("faults.c")
    machine.write("inner", f"#!/bin/sh\n{program} 10 1\nexec env -i {program} 100 1\n", 0o755)
    machine.write("outer", f"#!/usr/bin/env sh\n{program} 1 1\n./inner\n", 0o755)
    assert_counts(machine.stat(f"-f {program}:hot ./outer")["hot"], 111, 111, first_touches=6)


@host_only
def test_another_user_in_new_namespaces(machine):
    program = machine.build("family.c", libs="-pthread")
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    report = machine.stat(f"-f {program}:hot unshare -mnipuf --mount-proc {nobody} {program}")
    assert_counts(report["hot"], 3231, 3231, first_touches=10)
    report = machine.stat(f"-f {program}:hot unshare -Urmnpf {program}")
    assert_counts(report["hot"], 3231, 3231, first_touches=10)


@host_only
def test_a_root_directory_that_holds_nothing_but_the_program(machine):
    program = machine.build("faults.c", name="jail/faults", static=True)
    report = machine.stat(f"-f {program}:hot chroot --userspec 65534:65534 jail /faults 20 1")
    assert_counts(report["hot"], 20, 20)


PLUGIN = """
#include "workload.h"
NOINLINE void hot(void) { take_page_faults(1); }
__attribute__((constructor)) static void loaded(void) { hot(); BARRIER(); }
__attribute__((destructor)) static void unloaded(void) { hot(); BARRIER(); }
"""
LOADS = """
#include <assert.h>
#include <dlfcn.h>
#include "workload.h"
NOINLINE void uses(void (*hot)(void)) { for (int i = 0; i < 10; i++) hot(); BARRIER(); }
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);

        uses(dlsym(library, "hot"));
        assert(!dlclose(library) && !dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD));
    }
}
"""


@on_x86
@pytest.mark.core
def test_a_library_that_is_loaded_and_unloaded_in_turn_with_its_copy(machine):
    """The copy is not measured, and the loader gives it the same place."""
    plugin, copy = (build_library(machine, name, PLUGIN) for name in ("plugin", "copy"))
    program = machine.build("loads.c", text=LOADS)
    report = machine.stat(f"-f {plugin}:hot,uses {program} {f'{plugin} {copy} ' * 3}")
    assert_counts(report["hot"], 36, 36, first_touches=6)
    assert_counts(report["uses"], 6, 60, first_touches=6)


LATE_THREADS = """
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include "workload.h"
static char **args;
static void *loads(void *unused)
{
    void (*hot)(void) = dlsym(dlopen(args[1], RTLD_NOW), "hot");

    hot();
    return unused;
}
static void *executes(void *unused) { execl(args[0], args[0], args[1], "again", NULL); abort(); }
static void *forks(void *unused) { if (!fork()) executes(unused); wait(NULL); return unused; }
static void in_new_thread(void *(*run)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}
int main(int argc, char **argv)
{
    args = argv;
    in_new_thread(loads);
    if (argc > 2)
        return 0;
    in_new_thread(forks);
    in_new_thread(executes);
}
"""


@on_x86
def test_threads_whose_first_act_is_to_load_fork_or_execute(machine):
    """Three processes load the plugin and call it once, and two of them unload it."""
    plugin = build_library(machine, "plugin", PLUGIN)
    program = machine.build("late-threads.c", text=LATE_THREADS, libs="-pthread")
    report = machine.stat(f"-f {plugin}:hot {program} {plugin}")
    assert_counts(report["hot"], 8, 8, first_touches=8)
    assert report.total("probes-missed") == 0


def many_functions(machine, calls_first=()):
    """f0 to f999. Each is called 1 + N % 7 times, and takes N % 3 faults in a callee."""
    text = '#include "workload.h"\n'
    text += "".join(f"NOINLINE void take{n}(void) {{ take_page_faults({n}); }}" for n in range(3))
    for n in range(1000):
        # No patch moves a call.
        code = f".globl f{n}; .type f{n}, @function; f{n}: call take{n % 3}; ret; .size f{n}, 6"
        usual = f"NOINLINE void f{n}(void) {{ take{n % 3}(); BARRIER(); }}\n"
        text += f'void f{n}(void); asm(".text; {code}");\n' if n in calls_first else usual
    calls = "".join(f"f{n}();" * (1 + n % 7) for n in range(1000))
    text += f"int main(void) {{ {calls} }}"
    return machine.build("many.c", text=text, flags="-O1 -falign-functions=32")


def assert_many_counts(report):
    assert len(report.blocks) == 1000
    for block in report.blocks:
        n = int(block.function[1:])
        assert_counts(block, 1 + n % 7, (1 + n % 7) * (n % 3))


@host_only
def test_a_glob_of_a_thousand(machine):
    program = many_functions(machine)
    assert_many_counts(machine.stat(f"-e page-faults -f '{program}:f[0-9]*' {program}"))


@with_patches
@host_only
def test_a_glob_in_which_some_functions_get_uprobes(machine):
    awkward = range(5, 1000, 100)
    program = many_functions(machine, awkward)
    unpatched = {f"f{n}": "uprobe" for n in awkward}
    arguments = f"-e page-faults -f '{program}:f[0-9]*' {program}"
    assert_many_counts(machine.stat(arguments, unpatched=unpatched))


@with_patches
@host_only
def test_a_traced_process_falls_back_with_its_children(machine):
    program = machine.build("family.c", libs="-pthread")
    traced = f"strace -f -o /dev/null {program}"
    report = machine.stat(f"-f {program}:hot {traced}", unpatched={"hot": "uprobe"})
    assert_counts(report["hot"], 3231, 3231, first_touches=10)

    script = f"{program} 10000; {traced}; {program} 20000"
    report = machine.stat(f"-f {program}:hot sh -c '{script}'", unpatched={"hot": "patch+uprobe"})
    assert_counts(report["hot"], 33231, 33231, first_touches=14)
    assert report.total("probes-missed") == 0


COROUTINES = """
#include <ucontext.h>
static ucontext_t home, away;
static char stack[1 << 16];
void begin(void (*body)(void))
{
    getcontext(&away);
    away.uc_stack = (stack_t){ stack, 0, sizeof(stack) };
    away.uc_link = &home;
    makecontext(&away, body, 0);
}
void resume(void) { swapcontext(&home, &away); }
void yield(void) { swapcontext(&away, &home); }
"""
SWITCHES = """
#include <sys/wait.h>
#include "workload.h"
void begin(void (*body)(void)), resume(void), yield(void);
NOINLINE void hot(void) { take_page_faults(1); }
NOINLINE void pauses(void) { take_page_faults(1); yield(); take_page_faults(1); }
static void body(void) { for (int i = 0; i < 20; i++) pauses(); }
static void call(int count) { while (count--) hot(); }
int main(int argc, char **argv)
{
    call(argc > 1 ? 1000 : 1);
    if (argc > 1)
        return 0;
    begin(body);
    for (int i = 0; i <= 20; i++) {
        resume();
        call(2);
    }
    if (!fork()) {
        call(100);
        execl(argv[0], argv[0], "child", NULL);
    }
    wait(NULL);
}
"""


@on_x86
@pytest.mark.core
def test_a_process_that_begins_to_switch_stacks_through_a_library(machine):
    build_library(machine, "coroutines", COROUTINES)
    program = machine.build("switches.c", text=SWITCHES, libs="-lcoroutines -Wl,-rpath,$ORIGIN")
    unpatched = {"hot": "patch+uprobe", "pauses": "uprobe"}
    report = machine.stat(f"-f hot,pauses {program}", unpatched=unpatched)
    assert_counts(report["hot"], 1143, 1143, first_touches=6)
    assert_counts(report["pauses"], 20, 40, first_touches=6)
    assert report.total("probes-missed") == 0
