# SPDX-License-Identifier: GPL-2.0
"""Names whose work a compiler or a runtime puts somewhere else, each against a known count."""

import os
import re
import subprocess

import pytest

from harness import workloads
from harness.engines import with_both_engines, with_uprobes
from harness.names import FAULTS, calls_by_name, refusal, stripped

pytestmark = pytest.mark.on("host")

NEW_GO = workloads.ROOT / "scripts/conda-go"


def notes(block):
    return " ".join(block["calls"].get("notes", []))


def build_go(machine, tmp_path, source, go="go", flags=()):
    environment = os.environ | {"CGO_ENABLED": "1", "GOCACHE": str(workloads.CACHE / "go")}
    output = tmp_path / source.removesuffix(".go")
    source = workloads.WORKLOADS / "names" / source
    subprocess.check_call([go, "build", *flags, "-o", output, source], env=environment)
    return machine.put(output)


def check_async(machine, flags):
    program = machine.build("names/polls.rs", flags=flags)
    report = machine.stat(f"{FAULTS} -f polls::download,Cache::refill,polls::ordinary {program}")
    download, refill = (block for block in report.blocks if "closure" in block.function)
    assert "the async body of polls::download" in notes(download)
    assert (download.calls, refill.calls, report["polls::ordinary"].calls) == (60, 60, 20)
    assert 140 <= download.value("page-faults") <= 143
    assert 60 <= refill.value("page-faults") <= 63
    assert 240 <= report.total("page-faults") <= 248


@with_both_engines
def test_an_async_fn_includes_its_body(machine):
    check_async(machine, "-g")


@pytest.mark.parametrize("flags", ["-O", "-O -g -Csymbol-mangling-version=v0"])
def test_an_optimised_async_fn_is_only_its_body(machine, flags):
    check_async(machine, flags)


def test_an_inlined_async_body_is_not_passed_over(machine):
    program = machine.build("names/polls.rs", flags="-O -g")
    body = machine.stat(f"-f polls::awaited {program}")["polls::awaited::{{closure}}"]
    assert body.calls == 20
    assert 80 <= body.value("page-faults") <= 82


@pytest.mark.parametrize("go", ["go", NEW_GO], ids=["debian", "new"])
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s"]], ids=["symbols", "stripped"])
def test_a_generics_wrapper_and_shape_are_one_call(machine, tmp_path, go, flags):
    program = build_go(machine, tmp_path, "queues.go", go, flags)
    names = "main.(*Queue[...]).Put,main.Queue.Len,main.Depth[...]"
    totals = dict.fromkeys(("Put", "Len", "Depth"), 0)
    for name, calls in calls_by_name(machine.stat(f"{FAULTS} -f '{names}' {program}")).items():
        totals[re.search("Put|Len|Depth", name)[0]] += calls
    assert totals == {"Put": 30, "Len": 20, "Depth": 30}


def test_a_generics_instance_has_its_direct_calls_too(machine, tmp_path):
    program = build_go(machine, tmp_path, "queues.go")
    (block,) = machine.stat(f"{FAULTS} -f 'main.(*Queue[main.Ticket]).Put' {program}").blocks
    assert block.calls == 20
    assert any("same shape" in warning for warning in block.warnings)


def test_a_stripped_cgo_program_of_go_1_26(machine, tmp_path):
    program = build_go(machine, tmp_path, "callbacks.go", NEW_GO, ["-ldflags=-s"])
    report = machine.stat(f"{FAULTS} -f main.walk,main.handle {program} call")
    assert calls_by_name(report) == {"main.walk": 20, "main.handle": 60}


@pytest.mark.parametrize("go", ["go", NEW_GO], ids=["debian", "new"])
def test_the_system_stack_works_for_its_goroutine(machine, tmp_path, go):
    program = build_go(machine, tmp_path, "systems.go", go)
    report = machine.stat(f"{FAULTS} -f main.survey,runtime.readmemstats_m {program}")
    assert calls_by_name(report) == {"main.survey": 40, "runtime.readmemstats_m": 40}
    assert (report.total("calls-lost"), report.total("calls-unwound")) == (0, 0)
    assert 200 <= report["main.survey"].value("page-faults") < 300


@pytest.mark.parametrize("go", ["go", NEW_GO], ids=["debian", "new"])
def test_c_that_calls_back_into_go(machine, tmp_path, go):
    program = build_go(machine, tmp_path, "callbacks.go", go)
    # Calls, those of them that are unwound, and page faults.
    expected = {
        "call": {"main.walk": (20, 0, 180), "visit": (20, 0, 160), "main.handle": (60, 0, 120)},
        "panic": {"main.walk": (20, 0, 40), "visit": (20, 20, 40), "main.handle": (20, 20, 20)},
        "thread": {"visit": (20, 0, 160), "main.handle": (60, 0, 120)},
    }
    for mode, functions in expected.items():
        report = machine.stat(f"{FAULTS} -f main.walk,visit,main.handle,leaf {program} {mode}")
        assert (report.total("calls-lost"), report.total("calls-unfinished")) == (0, 0)
        for name, (calls, unwound, faults) in functions.items():
            block = report[name]
            assert (block.calls, block.value("calls-unwound")) == (calls, unwound), mode
            assert block["page-faults"]["p50"] == faults / calls, mode


def build_fibers(machine, way):
    libs = "-l:libboost_context.so.1.74.0" if way == "BOOST" else ""
    return machine.build("fibers.c", flags=f"-O2 -U_FORTIFY_SOURCE -D{way}", libs=libs)


def test_boost_context_is_followed(machine):
    report = machine.stat(f"{FAULTS} -f in_fiber,in_main {build_fibers(machine, 'BOOST')}")
    for name, faults in (("in_fiber", 90), ("in_main", 300)):
        block = report[name]
        assert (block.calls, block.value("calls-unwound"), block.value("calls-lost")) == (30, 0, 0)
        assert faults <= block.value("page-faults") <= faults + 4
    assert not re.search("too high|too low", report.text)


@pytest.mark.parametrize("function", ["in_fiber", "in_main"])
@pytest.mark.parametrize("way", ["SIGJMP", "SIGNAL"])
def test_coroutines_on_siglongjmp_get_a_true_warning(machine, function, way):
    (block,) = machine.stat(f"{FAULTS} -f {function} {build_fibers(machine, way)}").blocks
    assert block.calls == 30
    assert any(re.match("30 calls spanned a stack switch.*too low", w) for w in block.warnings)


@with_both_engines
@pytest.mark.needs("x86")
def test_a_programs_own_stack_switch_is_named(machine):
    (block,) = machine.stat(f"{FAULTS} -f in_main {build_fibers(machine, 'OWN')}").blocks
    assert block.calls == 30
    assert any("may be too high: switch_stacks jumps" in warning for warning in block.warnings)


ESCAPE = """
#include "workload.h"
static void *way_out[5];
NOINLINE void escape(void) { __builtin_longjmp(way_out, 1); }
void (*volatile hidden_escape)(void) = escape;
NOINLINE void direct(void) { take_page_faults(1); escape(); BARRIER(); }
NOINLINE void indirect(void) { take_page_faults(1); hidden_escape(); BARRIER(); }
NOINLINE void innocent(int n) { volatile char room[n]; room[0] = 1; take_page_faults(room[0]); }
int main(int argc, char **argv)
{
	innocent(argc);
	if (!__builtin_setjmp(way_out))
		argc > 1 ? direct() : indirect();
	take_page_faults(50);
	exit(0);
}
"""


@with_both_engines
def test_a_call_left_by_an_unseen_jump_may_be_too_high(machine):
    program = machine.build("escape.c", text=ESCAPE)
    report = machine.stat(f"{FAULTS} -f direct,innocent {program} direct")
    assert any("may be too high: escape jumps" in text for text in report["direct"].warnings)
    assert (report["innocent"].calls, report["innocent"].warnings) == (1, [])
    (block,) = machine.stat(f"{FAULTS} -f indirect {program}").blocks
    assert (block.calls, block.value("calls-unfinished")) == (1, 1)
    assert "may be too high" in notes(block)


@with_both_engines
@pytest.mark.parametrize("has_symbols", [True, False])
def test_a_function_names_its_openmp_regions(machine, tmp_path, has_symbols):
    built = machine.compile("names/regions.c", flags="-O2 -fopenmp -rdynamic")
    program = machine.put(built) if has_symbols else stripped(machine, built, tmp_path)
    report = machine.stat(f"{FAULTS} -f smooth,serial {program}")
    assert not any("OpenMP" in warning for warning in report["serial"].warnings)
    (region,) = re.findall(r"OpenMP.* measure (\S+)$", "\n".join(report.warnings), re.MULTILINE)
    assert region == "smooth._omp_fn.0" or not has_symbols
    (block,) = machine.stat(f"{FAULTS} -f {region} {program}").blocks
    assert block.calls == 20
    assert 600 <= block.value("page-faults") <= 612


@with_both_engines
@pytest.mark.needs("x86")
def test_bolts_warm_part_is_no_function(machine):
    program = machine.build("names/split.c")
    for name in ("route", "route.warm", "rout*"):
        (block,) = machine.stat(f"{FAULTS} -f '{name}' {program}").blocks
        assert (block.function, block.calls, block.value("calls-lost")) == ("route", 30, 0)
        assert 40 <= block.value("page-faults") <= 42


UNREAD_TABLE = r"""
long count_down(long n);
__asm__(".text; .globl count_down; .type count_down,@function\n"
	"count_down: xor %eax,%eax\n"
	"1: jmp 2f\n"
	"2: inc %eax; dec %rdi; jz 3f\n"
	"lea 4f+64(%rip),%rdx; movslq -64(%rdx),%rcx; lea -64(%rdx,%rcx),%rcx; jmp *%rcx\n"
	"3: ret; .size count_down,.-count_down\n"
	".section .rodata; 4: .long 1b-4b; .zero 128; .text");
int main(void) { for (int i = 0; i < 50; i++) count_down(4); }
"""


@with_uprobes
@pytest.mark.needs("x86")
@pytest.mark.parametrize("options", [FAULTS, "-n"])
def test_a_jump_to_just_after_the_entry_is_no_call(machine, options):
    program = machine.build("unread-table.c", text=UNREAD_TABLE)
    assert machine.stat(f"{options} -f count_down {program}")["count_down"].calls == 50


def build_fortran(machine, tmp_path, *flags):
    source = workloads.WORKLOADS / "names/mesh.f90"
    subprocess.check_call(["gfortran", *flags, "-o", "mesh", source], cwd=tmp_path)
    return machine.put(tmp_path / "mesh")


@with_both_engines
def test_fortran_names(machine, tmp_path):
    program = build_fortran(machine, tmp_path, "-g")
    report = machine.stat(f"{FAULTS} -f MESH::Relax,step,model::tidy {program}")
    assert calls_by_name(report) == {"__mesh_MOD_relax": 10, "step_": 10, "tidy": 7}
    report = machine.stat(f"{FAULTS} -f relax {program}")
    assert calls_by_name(report) == {"__mesh_MOD_relax": 10, "__fluid_MOD_relax": 20}


def test_suggestions_have_the_symbols_that_contain_the_name(machine, tmp_path):
    error = refusal(machine, f"-f mesh::RELAX {build_fortran(machine, tmp_path)}")
    (suggested,) = re.findall("Nearest names: (.*)", error)
    assert {"__mesh_MOD_relax", "__fluid_MOD_relax"} <= set(suggested.split(", "))


# What GNAT and GDC emit, less their language's number, which the test puts in.
FOREIGN = """
void first(void) __asm__("%s");
void second(void) __asm__("%s");
void first(void) {}
void second(void) {}
int main(void) { for (int i = 0; i < 4; i++) first(), second(), second(); }
"""
DW_LANG_C11, DW_LANG_ADA95, DW_LANG_D = 0x1D, 0x0D, 0x13


@pytest.mark.parametrize(
    ("language", "source_names", "symbols", "name", "calls"),
    [
        (DW_LANG_ADA95, "bank__pay bank__pay__2", "bank__pay bank__pay__2", "Bank.Pay", [4, 8]),
        (DW_LANG_ADA95, "bank__pay bank__repay", "bank__pay bank__repay", "Pay", [4]),
        (DW_LANG_D, "pay repay", "_D4bank3payFZv _D4bank5repayFZv", "repay", [8]),
        (DW_LANG_C11, "pay repay", "pay_v2 repay_v2", "pay", [4]),
    ],
)
def test_source_names_of_other_manglings(machine, language, source_names, symbols, name, calls):
    first, second = source_names.split()
    text = (FOREIGN % tuple(symbols.split())).replace("first", first).replace("second", second)
    assembly = machine.compile("foreign.c", text=text, flags="-std=gnu11 -g -dA -S").read_text()
    assembly, count = re.subn(r"0x1d(?=\s+\S+ DW_AT_language)", hex(language), assembly)
    assert count == 1
    program = machine.build("foreign.s", text=assembly, flags="")
    assert [block.calls for block in machine.stat(f"{FAULTS} -f {name} {program}").blocks] == calls
