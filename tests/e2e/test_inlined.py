# SPDX-License-Identifier: GPL-2.0
"""Functions that the compiler has inlined."""

import re
from collections import Counter
from unittest.mock import ANY

import pytest

from harness import inlining
from harness.engines import with_both_engines, with_patches
from harness.names import refusal
from harness.workloads import WORKLOADS

host = pytest.mark.on("host")
FAULTS = "-e page-faults"
REGIONS = "inlined/regions.cc"
# Calls, those that were unwound, and faults.
KNOWN = {
    "early": (10, 0, 15),
    "chilly": (10, 0, 15),
    "inner": (20, 0, 20),
    "outer": (10, 0, 50),
    "throws": (10, 5, 25),
    "catches": (10, 0, 20),
    "jumps": (10, 5, 15),
    "last": (10, 0, 20),
    "in_large_frame": (10, 0, 10),
    "recurses": (50, 0, 50),
}


class EitherProbe(dict):
    def get(self, *_):
        return ANY

    def __bool__(self):
        return True


def by_name(report):
    return {inlining.last_name(block.function): block for block in report.blocks}


def check_regions(report):
    blocks = by_name(report)
    for name, (calls, unwound, faults) in KNOWN.items():
        block = blocks[name]
        assert (block.calls, block.value("calls-unwound")) == (calls, unwound), block
        assert block.value("calls-lost") == block.value("calls-unfinished") == 0, block
        # The first hit of a probe may take a fault or two.
        assert faults <= block.value("page-faults") <= faults + 2, block
    assert blocks["recurses"].value("calls-outermost") == 1
    return blocks


@pytest.mark.core
@with_both_engines
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_call_lasts_until_control_leaves_for_good(machine, cc):
    program = machine.build(REGIONS, cc=cc, libs="-Wl,-z,now")
    report = machine.stat(f"{FAULTS} --inline -f 'in::*' {program}", unpatched=EitherProbe())
    blocks = check_regions(report)
    for name in ("chilly", "inner", "outer", "last", "recurses"):
        assert blocks[name].probe == machine.engine
        assert "approximate" not in blocks[name]["calls"]


@host
@with_both_engines
def test_self_leaves_out_the_copies_inside(machine):
    program = machine.build(REGIONS)
    blocks = by_name(machine.stat(f"{FAULTS} --self -f loops,in::outer,in::inner {program}"))
    for name, faults in (("inner", 20), ("outer", 30), ("loops", 70)):
        assert faults <= blocks[name].value("page-faults") <= faults + 2


@host
@pytest.mark.parametrize(
    ("cc", "flags"), [("gcc", "-gdwarf-4 -flto"), ("clang", "-gdwarf-5 -flto -fuse-ld=lld")]
)
def test_link_time_optimisation(machine, cc, flags):
    program = machine.build(REGIONS, cc=cc, flags=f"-O2 -g {flags}", libs="-Wl,-z,now")
    check_regions(machine.stat(f"{FAULTS} --inline -f 'in::*' {program}"))


@host
@pytest.mark.parametrize("compiler", ["g++ -gdwarf-4", "clang++ -gdwarf-5"])
def test_split_and_separate_debug_files(machine, compiler):
    machine.write("other.cc", "int other() { return 1; }")
    machine.run(
        f"{compiler} -O2 -g -gsplit-dwarf -I{WORKLOADS} -c {WORKLOADS / REGIONS} other.cc"
        " && g++ regions.o other.o -Wl,-z,now -o split"
        " && objcopy --only-keep-debug split split.debug"
        " && objcopy --strip-all --add-gnu-debuglink=split.debug split"
    )
    blocks = check_regions(machine.stat(f"{FAULTS} --inline -f 'in::*' ./split"))
    assert "approximate" not in blocks["outer"]["calls"]
    machine.run("rm other.dwo")
    (outer,) = machine.stat("-n -f in::outer ./split").blocks
    assert outer["calls"]["approximate"]
    assert any(".dwo files of split is missing" in warning for warning in outer.warnings)


@host
@with_both_engines
def test_inline_adds_the_copies_to_the_outlined_function(machine):
    program = machine.build("names/inlined.c")
    halfway = machine.stat(f"--inline -f halfway {program}", unpatched=EitherProbe())["halfway"]
    assert halfway.calls == 45
    places = "first_holder (inlined.c:20), second_holder (inlined.c:27)"
    assert f"includes 2 inlined copies, in {places}" in halfway["calls"]["notes"]


FOLDED = """
long total;
static inline void add(long value) { total += value; }
int main(int argc, char **argv) { for (long i = 0; i < 1000 * argc; i++) add(argc); }
"""


@host
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_calls_that_were_folded_are_marked(machine, cc):
    program = machine.build("folded.c", text=FOLDED, cc=cc)
    text = machine.run(f"perf stat {FAULTS} -f add {program}").stderr
    assert re.search(r"\d +calls +approximate", text)
    assert "1 inlined copy is approximate, in main (folded.c:4)" in " ".join(text.split())
    listing = machine.run(f"perf funcstat list add {program}").stdout
    assert re.search(r"inlined +0x\w+ in main \(folded.c:4\): approximate, because", listing)


@host
def test_list_shows_each_copy(machine):
    text = machine.run(f"perf funcstat list -v in::inner {machine.build(REGIONS)}").stdout
    assert len(re.findall(r"inlined +0x\w+ in loops \(regions.cc:\d+\): exact", text)) == 2
    assert text.count("a call begins") == 2


@host
def test_too_many_copies_are_refused(machine):
    text = '#include "workload.h"\nvolatile int sink;\nALWAYS_INLINE void tiny(void) { sink++; }\n'
    text += "".join(f"void f{i}(void) {{ {'tiny();' * 100} }}\n" for i in range(83))
    program = machine.build("many.c", text=text + "int main(void) {}", flags="-O0 -g")
    assert "tiny has over 8192 inlined copies" in refusal(machine, f"-f tiny {program}")


@host
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_pair_starts_at_a_line_with_only_an_inlined_call(machine, cc):
    lines = (WORKLOADS / REGIONS).read_text().splitlines()
    start, stop = (
        next(f"regions.cc:{n}" for n, line in enumerate(lines, 1) if mark in line)
        for mark in ("only-call", "after-call")
    )
    program = machine.build(REGIONS, cc=cc)
    (pair,) = machine.stat(f"{FAULTS} --start {start} --stop {stop} {program}").blocks
    assert pair.calls == 10
    assert 50 <= pair.value("page-faults") <= 52


# The copy ends between a comparison and its branch, in a leaf that has values under its stack.
FLAGS_AND_RED_ZONE = """
#include "workload.h"
ALWAYS_INLINE void compare(long a) { __asm__ volatile("cmp $5, %0; .nops 8" : : "r"(a)); }
NOINLINE long holder(long a)
{
    volatile long kept[12];
    long is_less;
    for (int i = 0; i < 12; i++) kept[i] = a;
    compare(a);
    __asm__ volatile("setl %b0; movzbq %b0, %0" : "=r"(is_less));
    for (int i = 0; i < 12; i++) is_less += 100 * (kept[i] - a);
    return is_less;
}
int main(void) { for (long a = 0; a < 10; a++) printf("%ld", holder(a)); }
"""


@host
@pytest.mark.needs("x86")
@with_patches
def test_a_patch_keeps_the_flags_and_the_red_zone(machine):
    report = machine.stat(f"-f compare {machine.build('flags.c', text=FLAGS_AND_RED_ZONE)}")
    assert (report["compare"].calls, report.result.stdout) == (10, "1111100000")


@host
def test_drill_finds_the_hot_spot_of_a_rust_program(machine):
    program = machine.build("inlined/wc.rs", flags="-Copt-level=3 -Ccodegen-units=1 -g")
    text = machine.run(f"perf funcstat drill --top 1 {program} 600").stderr
    assert re.search(r"wc::count \(wc\) +[\d.]+% .* 600 ", text)
    offered = re.search(r"perf funcstat ((-f \S+) .*)", text)
    assert machine.stat(offered[1])["wc::count"].calls == 600
    closer = machine.stat(f"{offered[2]} --slowest 3 {program} 600")
    assert len(closer.slowest) == 3
    # A probe in the function's loop would be hit 200,000 times a call.
    assert float(closer["wc::count"]["duration_time"]["probe-cost"]) < 1e7


@host
def test_a_rust_program_without_dwarf_is_told_to_add_it(machine):
    program = machine.build("inlined/wc.rs", name="bare", flags="-O -Ccodegen-units=1")
    message = refusal(machine, f"-f wc::count {program} 1")
    assert re.search(r"build with -g|has no DWARF", message)


# Source, the compiler, its flags, and what names the functions.
PROGRAMS = [
    ("packer.c", "gcc", "-O2", "packer.c:*"),
    ("packer.c", "clang", "-O2", "packer.c:*"),
    ("calculator.cc", "gcc", "-O2", "calc::*"),
    ("calculator.cc", "clang", "-O2", "calc::*"),
    ("routes.rs", "rustc", "-O", "routes::map::*"),
    ("matrix.c", "gcc", "-O3", "f_*"),
    ("matrix.c", "clang", "-O2", "f_*"),
    ("matrix.rs", "rustc", "-O", "matrix::f_*"),
]


@host
@pytest.mark.parametrize(("name", "cc", "flags", "pattern"), PROGRAMS)
def test_every_unmarked_count_is_right(machine, name, cc, flags, pattern):
    """The truth comes from counters in the functions. It also holds for a build without them."""
    is_generated = name.startswith("matrix")
    path = name if is_generated else f"inlined/{name}"
    source = inlining.matrix(cc == "rustc") if is_generated else (WORKLOADS / path).read_text()
    builds = [
        machine.build(
            path,
            name=f"build{len(counts)}",
            text=source if is_generated else None,
            cc=cc,
            flags=f"{flags} -g {counts}",
        )
        for counts in ("--cfg counts" if cc == "rustc" else "-DCOUNTS", "")
    ]
    truth = inlining.true_counts(source, machine.run(builds[0]).stdout)
    for program in builds:
        output, calls = machine.run(program).stdout, []
        for engine in ("uprobe", "patch"):
            report = machine.stat(f"-n --user-probe={engine} --inline -f '{pattern}' {program}")
            assert report.result.stdout == output
            verdicts = inlining.judge(report, truth)
            shares = Counter({kind: len(found) for kind, found in verdicts.items()})
            print(f"shares of {name}, {cc}, {program}: {dict(shares)}")
            assert not verdicts["wrong"]
            assert shares["exact"] >= shares.total() / 4
            calls.append([block.calls for block in report.blocks])
        assert calls[0] == calls[1]
