# SPDX-License-Identifier: GPL-2.0
"""Code that is copied, checked, relocated or rewritten, and tools that breakpoints upset."""

import os
import re
import signal
import subprocess

import pytest

from harness import obedient
from harness.engines import with_both_engines, with_uprobes
from harness.obedient import Obedient, attach
from harness.workloads import CACHE

host_only = pytest.mark.on("host")
QEMU = f"qemu-{os.uname().machine}"


def on_x86_host(test):
    return host_only(pytest.mark.needs("x86")(test))


def refusal(machine, arguments, environment=""):
    result = machine.run(f"env {environment} perf stat {arguments}", check=False)
    assert (result.status, result.stdout) == (255, "")
    return result.stderr


def warned(report, text):
    return text in report.text


RELOCATED = """
    .text
    .globl first, last, leaves, only
    .macro function name
    .type \\name, @function
    \\name:
    .endm
    .balign 8
    .skip 6, 0x90
    function first
    movabs $value, %rax
    mov (%rax), %rax
    ret
    .size first, . - first
    function leaves
    push %rbx
    pop %rbx
    movabs $last, %rax
    notrack jmp *%rax
    .size leaves, . - leaves
    function last
    mov $7, %eax
    ret
    .size last, . - last
    function only
    movabs $last, %rax
    notrack jmp *%rax
    .size only, . - only
    .data
value: .quad 35
    .section .note.GNU-stack
"""


@on_x86_host
@pytest.mark.parametrize("packing", ["", "-Wl,-z,pack-relative-relocs"])
def test_instructions_with_text_relocations_get_no_probe(machine, packing):
    flags = f"-shared -Wl,-z,notext {packing}"
    machine.build("relocated.s", text=RELOCATED, name="librelocated.so", flags=flags)
    text = "long first(), leaves(), only(); int main() { return first() + leaves() + only() - 49; }"
    program = machine.build("user.c", text=text, libs="-lrelocated -Wl,-rpath,$ORIGIN")
    report = machine.stat(f"-f first,leaves {program}")
    assert (report["first"].calls, report["leaves"].calls) == (1, 1)
    assert "text relocation" in refusal(machine, f"-f only {program}")


CHECKED = r"""
#include <string.h>
#include "workload.h"
#define IN_ORDER NOINLINE __attribute__((section(".text.module"), no_reorder))
IN_ORDER void START(void) {}
IN_ORDER void inside(void) { take_page_faults(1); }
IN_ORDER void END(void) {}
NOINLINE void outside(void) { inside(); }
NOINLINE void SIGN(void)
{
    extern const char __executable_start[];
    size_t size = (char *)END - (char *)START;
    FILE *file = fopen("/proc/self/exe", "r");
    char original[size];

    fseek(file, (char *)START - __executable_start, SEEK_SET);
    if (!fread(original, size, 1, file) || memcmp(original, (void *)START, size))
        abort();
}
int main(void) { outside(); SIGN(); puts("OK"); }
"""


@host_only
@pytest.mark.parametrize(
    "names",
    [
        "aws_BORINGSSL_bcm_text_start aws_BORINGSSL_bcm_text_end aws_BORINGSSL_integrity_test",
        "FIPS_text_start FIPS_text_end FIPS_incore_fingerprint",
        "wolfCrypt_FIPS_first wolfCrypt_FIPS_last wolfCrypt_GetCoreHash_fips",
    ],
)
def test_code_under_an_integrity_check_gets_no_probe(machine, tmp_path, names):
    start, end, sign = names.split()
    flags = f"-O2 -DSTART={start} -DEND={end} -DSIGN={sign}"
    built = machine.compile("checked.c", text=CHECKED, flags=flags)
    program = machine.put(built)
    assert "integrity check" in refusal(machine, f"-f inside {program}")
    report = machine.stat(f"-f outside {program}")
    assert (report["outside"].calls, report.result.stdout) == (1, "OK\n")
    assert warned(report, "ended at a tail call")

    bare = tmp_path / "bare"
    subprocess.run(["strip", "-N", start, "-N", end, "-o", bare, built], check=True)
    assert "integrity check" in refusal(machine, f"-f inside {machine.put(bare)}")


RESTARTABLE = r"""
#include <stdio.h>
static long total;
extern const volatile unsigned char commit[];
static inline __attribute__((always_inline)) void count_down(volatile int *left)
{
	while (--*left > 0)
		;
}
__attribute__((noipa)) void add_one(volatile int *left)
{
	__asm__ volatile(".pushsection __rseq_cs, \"aw\"; .balign 32; .quad 0, 1f, 2f - 1f, 0\n"
			".popsection; 1: mov %0, %%rax; inc %%rax; commit: mov %%rax, %0; 2:"
			: "+m"(total) : : "rax", "memory");
	count_down(left);
}
int main(void)
{
	for (int i = 0; i < 10; i++)
		add_one(&(int){ 3 });
	puts(*commit == 0xcc ? "probed" : "OK");
}
"""


@host_only
def test_no_probe_goes_in_a_restartable_sequence(machine):
    program = machine.build("restartable.c", text=RESTARTABLE, flags="-Os -g")
    report = machine.stat(f"--user-probe=uprobe --inline -f count_down {program}")
    assert (report["count_down"].calls, report.result.stdout) == (10, "OK\n")


HASHES = """package main
import ("crypto/sha256"; "fmt")
//go:noinline
func hot(i byte) byte { return sha256.Sum256([]byte{i})[0] }
func main() { for i := byte(0); i < 10; i++ { hot(i) }; fmt.Println("OK") }
"""


@on_x86_host
def test_gos_boringcrypto(machine):
    machine.write("hashes.go", HASHES)
    build = f"env GOEXPERIMENT=boringcrypto CGO_ENABLED=1 GOCACHE={CACHE / 'go'} go build"
    machine.run(f"{build} hashes.go", timeout=600)
    assert "integrity check" in refusal(machine, "-f _goboringcrypto_SHA256_Init ./hashes")
    report = machine.stat("-f 'main.hot,*SHA256*' ./hashes")
    assert (report["main.hot"].calls, report.result.stdout) == (10, "OK\n")


GO_FIPS = r"""
#include "workload.h"
NOINLINE void hot(void) { BARRIER(); }
__attribute__((used, section(".go.buildinfo"))) static const char build[] = "build\t" BUILD "\n";
__attribute__((used, section(".go.fipsinfo")))
static struct { char sums[56]; void *text[2]; } info = { "", { hot, (char *)hot + 1 } };
int main(void) { hot(); }
"""


@host_only
def test_gos_own_fips_module_is_refused_unless_its_check_is_off(machine):
    off, on = (
        machine.build("fips.c", text=GO_FIPS, name=name, flags=f"""-O2 '-DBUILD="{setting}"'""")
        for name, setting in (("off", "-compiler=gc"), ("on", "DefaultGODEBUG=fips140=on"))
    )
    assert machine.stat(f"-f hot {off}")["hot"].calls == 1
    assert "integrity check" in refusal(machine, f"-f hot {on}")
    assert "integrity check" in refusal(machine, f"-f hot {off}", "GODEBUG=fips140=only")
    assert "integrity check" in refusal(machine, f"-f {off}:hot sh -c {off}")


@host_only
@pytest.mark.parametrize("translator", ["valgrind -q --tool=none", QEMU, "rr record"])
def test_a_command_under_a_translator_is_refused(machine, translator):
    program = machine.build("faults.c")
    for name in (f"{program}:hot", "hot"):
        said = refusal(machine, f"-f {name} {translator} {program}")
        assert "a translator or emulator" in said


@host_only
@pytest.mark.parametrize("translator", ["valgrind -q --tool=none", QEMU])
@with_both_engines
def test_a_translator_that_a_script_starts_is_left_alone(machine, translator):
    program = obedient.build(machine)
    script = f"echo call 1 | {program}; echo fork 10 | {translator} {program}; exec {program}"
    perf = machine.start_stat(["-f", f"{program}:hot", "sh", "-ec", script])
    perf.send("call 100\nfork 1000\n")
    perf.close_stdin()
    report = perf.wait()
    assert (report["hot"].calls, report.result.stdout.count("done")) == (1101, 4)
    assert warned(report, "kept out of") and report.total("probes-missed") == 1


@host_only
@pytest.mark.parametrize("translator", ["valgrind -q --tool=none", QEMU])
def test_a_running_translator_is_refused(machine, translator):
    program = obedient.build(machine)
    target = Obedient(machine.start(f"{translator} {program}"))
    for option in (f"-p {target.pid}", "-a"):
        assert "a translator or emulator" in refusal(machine, f"{option} -f {program}:hot true")
    target.do("call 1")


@pytest.mark.on("x86-6.1", "x86-newest")
@pytest.mark.needs("native")
def test_probes_that_are_in_every_process_come_out_when_a_translator_starts(machine):
    machine.borrow(QEMU)
    program = obedient.build(machine)
    target = Obedient(machine.start(program))
    perf = attach(
        machine, f"{'-a' if machine.has('scoped') else f'-p {target.pid}'} -f {program}:hot"
    )
    target.do("call 1")
    Obedient(machine.start(f"{QEMU} {program}")).do("call 10")
    assert not target.is_probed()
    perf.signal(signal.SIGINT)
    report = perf.wait(check=False)
    assert report["hot"].calls == 1 and warned(report, "all user probes were removed")


@host_only
def test_each_run_counts_its_own_translators(machine):
    program = machine.build("faults.c")
    report = machine.stat(f"-r 3 -f {program}:hot sh -c '{program} 7; {QEMU} {program} 1'")
    assert (report["hot"].calls, report.total("probes-missed")) == (7, 1)


@host_only
def test_a_namesake_of_a_translator_is_measured(machine):
    program = machine.build("faults.c", name="rr")
    report = machine.stat(f"-f {program}:hot sh -c '{program} 7'")
    assert (report["hot"].calls, report.total("probes-missed")) == (7, 0)


@host_only
def test_a_debugger_is_warned_of_and_strace_is_not(machine):
    program = machine.build("faults.c")
    report = machine.stat(f"-f {program}:hot gdb -q -nx -batch -ex run --args {program} 7")
    assert report["hot"].calls == 7
    assert warned(report, "breakpoint on a probed instruction may be hidden")
    assert "gdb is tracing a target" in report.result.stderr

    report = machine.stat(f"-f {program}:hot strace -f -o /dev/null {program} 7")
    assert (report["hot"].calls, report.result.stdout) == (7, "OK\n")
    assert not warned(report, "tracing")


VERSION = """#include "workload.h"
NOINLINE long hot(long value) { return %s; }
int main(void) { for (long i = 0; i < 10; i++) if (hot(i) != %s) return 1; puts("OK"); }"""


def build_versions(machine):
    """hot() has one address in both, and other instructions."""
    return [
        machine.build(
            "version.c", name=name, text=VERSION % (value.format("value"), value.format("i"))
        )
        for name, value in (("program", "{} + 1"), ("new", "{} * 0x123456789 - 5"))
    ]


@pytest.mark.core
def test_a_file_loses_its_probes_before_it_is_overwritten(machine):
    program, new = build_versions(machine)
    other = machine.build("faults.c")
    script = f"{program}; {other} 1; cat {new} > {program}; {program}; {other} 10"
    report = machine.stat(f"-f {program}:hot,{other}:hot sh -ec '{script}'")
    assert report.result.stdout == "OK\n" * 4
    assert report.block("hot", object="program").calls == 10
    assert report.block("hot", object="faults").calls == 11
    assert warned(report, "program was opened to be changed")


@pytest.mark.on("x86-6.12")
@pytest.mark.reboot
def test_a_file_without_a_lease_loses_its_probes_as_it_is_written(machine):
    machine.run("sysctl fs.leases-enable=0")
    program, new = build_versions(machine)
    events = "/sys/kernel/tracing/uprobe_events"
    wait = f"while grep -q sites {events} && [ $(grep -c . {events}) = $n ]; do sleep 1; done"
    script = f"n=$(grep -c . {events}); {program}; cat {new} > {program}; {wait}; {program}"
    report = machine.stat(f"-f {program}:hot sh -ec '{script}'")
    assert (report["hot"].calls, report.result.stdout) == (10, "OK\n" * 2)
    assert warned(report, "program was opened to be changed")


@pytest.mark.on("host", "arm64-newest")
@with_uprobes
def test_a_death_at_a_copied_breakpoint_is_explained(machine):
    report = machine.stat(f"-f hot {machine.build('self-aware.c')} copy", check=False)
    assert report.result.status == 128 + signal.SIGTRAP
    assert warned(report, "self-aware died of SIGTRAP, and the probes may be the cause")
    assert not warned(report, "never called")


@host_only
def test_only_deaths_that_a_probe_can_cause_are_explained(machine):
    program = machine.build("self-aware.c")
    numbers = [signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGSEGV]
    script = "".join(f"{program} {n}; " for n in (*numbers, signal.SIGTERM, signal.SIGFPE))
    report = machine.stat(f"-f {program}:hot sh -c 'ulimit -c 0; {script} exit 0'")
    blamed = re.findall(r"died of (\w+), and the probes may be the cause", report.text)
    assert set(blamed) == {number.name for number in numbers}


@host_only
def test_a_death_before_the_first_hit_is_explained_for_the_whole_system(machine):
    text = "__attribute__((noinline)) void hot(void) {} int main(void) { __builtin_abort(); }"
    program = machine.build("aborts.c", text=text, static=True)
    report = machine.stat(f"-a -f {program}:hot sh -c 'ulimit -c 0; {program}; exit 0'")
    assert warned(report, "died of SIGABRT, and the probes may be the cause")


BEGINS_WITH_A_CALL = r"""
    void other(void) {}
    asm(".globl hot; .type hot, @function; hot: call other; ret; .size hot, . - hot");
    int main(void) { void hot(void); hot(); hot(); }"""


@host_only
@pytest.mark.needs("x86")
@pytest.mark.parametrize(
    ("cpu_flags", "marking", "is_refused"),
    [
        ("fpu", "-Wl,-z,shstk", False),
        ("fpu user_shstk", "", False),
        ("fpu user_shstk", "-Wl,-z,shstk", True),
    ],
)
def test_no_probe_goes_on_a_call_under_a_shadow_stack(machine, cpu_flags, marking, is_refused):
    """No machine here has shadow stacks, so perf is shown another /proc/cpuinfo."""
    program = machine.build("shadowed.c", text=BEGINS_WITH_A_CALL, libs=marking)
    machine.run(rf"sed 's/^flags.*/flags\t: {cpu_flags}/' /proc/cpuinfo >cpuinfo")
    command = f"mount --bind cpuinfo /proc/cpuinfo && perf stat -x, -n -f hot {program}"
    result = machine.run(f"unshare -m sh -c '{command}'", check=False)
    assert (result.status != 0, "shadow stack" in result.stderr) == (is_refused, is_refused)
    assert is_refused or ",2,,calls," in result.stderr


@host_only
def test_a_translator_that_starts_while_perf_prepares_gets_no_probe(machine):
    program = obedient.build(machine)
    target = machine.start(["sh", "-c", f"echo waiting; read line; {QEMU} {program}; echo $?"])
    target.wait_for_output("waiting")
    perf = machine.start(f"perf stat -v --tree -f {program}:hot -p {target.pid} 2>&1")
    perf.wait_for_output("exit sites")
    perf.signal(signal.SIGSTOP)
    target.send("\n")
    target.wait_for_output("ready")
    perf.signal(signal.SIGCONT)
    machine.run("sleep 2")
    target.send("call 1\n")
    target.close_stdin()
    assert target.wait().stdout.endswith("done 1\n0\n")
    perf.wait(check=False)
