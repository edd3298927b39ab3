# SPDX-License-Identifier: GPL-2.0
"""What only arm64's patches meet: its instructions, and a CPU with BTI, signed pointers and SVE."""

import signal

import pytest

from harness.engines import with_both_engines, with_patches
from harness.patched import CALLS, PATCH, Target, detach

pytestmark = [pytest.mark.on("arm64-newest"), pytest.mark.boot("qemu.cpu=max maxcpus=2")]
EVENTS = "-e duration_time,page-faults"


@with_patches
@pytest.mark.parametrize("flags, events", [("-O2", EVENTS), ("-O2 -no-pie", "-e instructions:u")])
def test_moved_instructions_do_the_same(machine, flags, events):
    program = machine.build("arm64/forms.c", "arm64/forms.S", flags=flags)
    report = machine.stat(
        f"{events} -f 'form_*,exclusive' {program}", unpatched={"exclusive": "uprobe"}
    )
    assert report.result.stdout == ""
    calls = {block["calls"]["function"]: block.calls for block in report.blocks}
    assert len(calls) == 21
    assert {name: count for name, count in calls.items() if count != 4} == {"form_b": 2}
    assert not any("lost" in warning for warning in report.warnings)


CHAIN = """#include "workload.h"
NOINLINE void chain(void) { __asm__ volatile(".rept 99; nop; .endr"); }
int main(void)
{
	for (long i = 0; i < 20000; i++) {
		chain();
		spin(random() % 16);
	}
}"""


@with_patches
def test_the_mean_is_finer_than_the_clock(machine):
    """The guest takes 1 ns for an instruction, and its clock ticks at 62.5 MHz."""
    chain = machine.stat(f"{EVENTS} -f chain {machine.build('chain.c', text=CHAIN)}")["chain"]
    assert 92 <= chain.value("duration_time") / chain.calls <= 108
    assert any("ticks every 16 ns" in note for note in chain["calls"]["notes"])


@with_patches
@pytest.mark.parametrize("architecture", ["armv8-a", "armv8.5-a"])  # autiasp and ret, or retaa
def test_guarded_pages_stay_guarded(machine, architecture):
    flags = f"-O2 -march={architecture} -mbranch-protection=standard -nostartfiles -Wl,-z,force-bti"
    machine.build("arm64/guarded.c", name="libguarded.so", flags=f"{flags} -DLIBRARY -shared -fPIC")
    program = machine.build("arm64/guarded.c", flags=flags, libs="-lguarded -Wl,-rpath,$ORIGIN")
    assert machine.run(program).stdout == "bt\nbt\n"
    names = ["program_leaf", "program_caller", "library_leaf", "library_caller"]
    report = machine.stat(f"{EVENTS} -f {','.join(names)} {program}")
    assert report.result.stdout == "bt wr\nbt wr\n"
    assert [report[name].calls for name in names] == [10] * 4


@with_both_engines
def test_a_signed_return_address_names_its_caller(machine):
    program = machine.build("keyed.c", flags="-O2 -g -mbranch-protection=pac-ret+leaf")
    report = machine.stat(f"-n -f work --by caller {program}")
    assert {block.key: block.calls for block in report.blocks} == {"light": 20, "heavy": 10}


STORE_OUT_OF_LINE = """#include "workload.h"
ALWAYS_INLINE long successor(long value) { return (value ^ 5) * 3 + 1; }
NOINLINE int advance(long *word)
{
	long value;
	int failed;

	do {
		__asm__ volatile("ldxr %0, %1" : "=r"(value) : "Q"(*word));
		if (__builtin_expect(value < 0, 1))
			return 0;
		__asm__ volatile("stxr %w0, %2, %1" : "=&r"(failed), "=Q"(*word) : "r"(successor(value)));
	} while (failed);
	return 1;
}
int main(void) { return !advance(&(long){ 1 }); }"""


@pytest.mark.parametrize("probe", ["patch", "uprobe"])
def test_no_probe_comes_before_an_exclusive_store_that_is_out_of_line(machine, probe):
    program = machine.build("out-of-line.c", text=STORE_OUT_OF_LINE, flags="-O2 -g")
    result = machine.run(f"perf stat --user-probe={probe} -n -f successor {program}", check=False)
    assert result.status and "no probe can go where it begins" in " ".join(result.stderr.split())


@with_patches
def test_a_thread_with_live_vectors_makes_none_of_our_system_calls(machine):
    target = machine.start(machine.build("arm64/vectors.c"))
    machine.wait_until(lambda: "State:\tT" in machine.read(f"/proc/{target.pid}/status"))
    timer = "sh -c 'echo attached; read line; true'"
    perf = machine.start_stat(f"{EVENTS} -f counted -p {target.pid} -- {timer}")
    perf.wait_for_output("^attached")
    target.signal(signal.SIGCONT)
    assert target.wait().stdout == "0 lanes lost\n"
    assert detach(perf)["counted"].calls == 1


LIBRARIES = """#include <map>
#include <sstream>
#include <stdexcept>
int main()
{
	std::map<std::string, double> numbers;
	for (int i = 0; i < 5; i++) {
		std::ostringstream name;
		name << "number " << i * 1.5;
		try { numbers.at(name.str()); } catch (std::out_of_range &) { numbers[name.str()] = i; }
	}
	for (auto &number : numbers)
		printf("%s %g\\n", number.first.c_str(), number.second);
}"""


def test_both_engines_count_the_same_calls_in_libraries(machine):
    program = machine.build("libraries.cc", text=LIBRARIES)
    functions = "libc:_IO_[df]*,libc:malloc,libc:free,libstdc++:__cxa_*,libstdc++:std::locale::*"
    patched, probed = (
        machine.stat(f"--user-probe={probe} {EVENTS} -f '{functions}' {program}")
        for probe in ("patch", "uprobe")
    )

    def calls(report):
        return sorted((block["calls"]["function"], block.calls) for block in report.blocks)

    assert patched.result.stdout == probed.result.stdout == machine.run(program).stdout
    assert calls(patched) == calls(probed)
    assert sum(block.probe == "patch" and block.calls > 0 for block in patched.blocks) >= 15


def test_threads_and_children_on_two_cpus(machine):
    target = Target(machine, "churn")
    perf = target.attach("counted,hot")
    assert target.is_patched()
    target.do("call")
    report = detach(perf)
    assert (report["counted"].calls, report.total("probes-missed")) == (CALLS, 0)
    assert report["hot"].calls > 0
    target.finish()


FAR = """#include <sys/mman.h>
__attribute__((constructor)) static void fill_what_is_below(void)
{
	mmap((void *)(1 << 29), 1 << 29, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}"""


def test_code_beyond_the_reach_of_a_branch_gets_uprobes(machine):
    flags = f"-O2 -no-pie -Wl,-Ttext-segment={1 << 30:#x}"
    program = machine.build("far.c", "patched.c", text=FAR, flags=flags)
    target = Target(machine, program=program)
    perf = target.attach(options=f"{PATCH} -v")
    target.do("call")
    report = detach(perf)
    assert report["counted"].calls == CALLS
    assert "gets uprobes, because it has no room" in report.result.stderr
    target.finish()
