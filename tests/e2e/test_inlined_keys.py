# SPDX-License-Identifier: GPL-2.0
"""--by and --where on the parameters of inlined functions. Each program prints the truth."""

import re
from collections import Counter, defaultdict
from unittest.mock import ANY

import pytest

from harness import inlining
from harness.engines import with_both_engines, with_patches, with_uprobes
from harness.names import refusal

host = pytest.mark.on("host")
# Which arguments have a place depends on the code that the compiler makes.
pytestmark = pytest.mark.needs("x86")

SHOP = """
#include "workload.h"
NOINLINE void note(const char *function, long value) { printf("%s %ld\\n", function, value); }
NOINLINE void label(const char *text) { printf("named %s\\n", text); }
NOINLINE void pause_for(long value) { BARRIER(); }
ALWAYS_INLINE void order(int pages)
{
    note("order", pages);
    take_page_faults(pages);
    BARRIER();
}
ALWAYS_INLINE void named(const char *text)
{
    label(text);
    BARRIER();
}
ALWAYS_INLINE void spilled(long value)
{
    pause_for(0);
    note("spilled", value);
    BARRIER();
}
ALWAYS_INLINE void bumped(long value)
{
    value += 1;
    note("bumped", value - 1);
    pause_for(value);
    BARRIER();
}
NOINLINE void by_register(int pages) { order(pages); }
NOINLINE void by_constant(void) { order(3); }
NOINLINE void by_name(const char *text) { named(text); }
NOINLINE void by_stack(long a, long b, long c, long d, long e, long f, long g) { spilled(g); }
NOINLINE void by_sum(long a) { pause_for(a + 1); bumped(a); }
int main(int argc, char **argv)
{
    note("start", 0);
    take_page_faults(1);
    for (int i = 0; i < 12 * argc; i++) {
        by_register(i % 4);
        by_constant();
        by_name(i % 3 ? "tea" : "coffee");
        by_stack(i, i, i, i, i, i, -(i % 5));
        by_sum(i % 2);
    }
}
"""


def printed(output):
    """For each function, how often it had each argument."""
    truth = defaultdict(Counter)
    for function, value in re.findall(r"^(\w+) (\S+)$", output, re.M):
        truth[function][value] += 1
    return truth


def calls(report):
    return {block.key: block.calls for block in report.blocks}


def stat(machine, function, arguments):
    report = machine.stat(f"-f {function} {arguments}", unpatched={function: ANY})
    return report, printed(report.result.stdout)[function]


@with_both_engines
@pytest.mark.parametrize("cc", ["gcc", pytest.param("clang", marks=host)])
def test_calls_are_split_and_filtered_by_an_argument(machine, cc):
    program = machine.build("shop.c", text=SHOP, cc=cc, libs="-Wl,-z,now")
    report, truth = stat(machine, "order", f"-e page-faults --by pages {program}")
    assert calls(report) == truth == {"0": 3, "1": 3, "2": 3, "3": 15}
    for block in report.blocks:
        assert 0 <= block.value("page-faults") - int(block.key) * block.calls <= 3
    report, _ = stat(machine, "order", f"-n --by pages,caller --where 'pages > 1' {program}")
    assert calls(report) == {"2,by_register": 3, "3,by_register": 3, "3,by_constant": 12}


@with_uprobes
def test_a_string_and_an_argument_on_the_stack(machine):
    program = machine.build("shop.c", text=SHOP)
    report, truth = stat(machine, "named", f"-n --by text --where 'text ~ *e*' {program}")
    assert calls(report) == truth == {"tea": 8, "coffee": 4}
    report, truth = stat(machine, "spilled", f"-n --by value {program}")
    assert calls(report) == truth and len(truth) == 5


@host
@with_patches
def test_patches_read_an_argument_register(machine):
    text = SHOP.replace('note("order", pages);', 'pause_for(pages); note("order", pages);')
    report = machine.stat(f"-n -f order --by pages {machine.build('early.c', text=text)}")
    assert calls(report) == printed(report.result.stdout)["order"]
    assert {block.probe for block in report.blocks} == {"patch"}


@host
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5 -gz", "-g -flto"])
def test_gcc_tells_an_argument_from_what_is_assigned_to_it(machine, flags):
    program = machine.build("shop.c", text=SHOP, flags=f"-O2 {flags}")
    report, truth = stat(machine, "bumped", f"-n --by value {program}")
    assert calls(report) == truth == {"0": 6, "1": 6}


@host
def test_refusals_name_the_copy_and_the_cause(machine):
    machine.write("own.c", SHOP.replace("workload.h", str(inlining.WORKLOADS / "workload.h")))
    machine.run("clang -O2 -g -w own.c -o own")

    def refused(arguments):
        return " ".join(refusal(machine, f"{arguments} ./own").split())

    changed = refused("-f bumped --by value")
    assert re.search(r"copy in by_sum \(own.c:\d+\) begins: its source may have changed", changed)
    assert "has no 'size'; its keys are: pages, caller" in refused("-f order --by size")
    assert "so they have no retval" in refused("-f order --where retval==0")
    machine.run("touch -d tomorrow own.c")
    assert "is missing or newer than the program" in refused("-f order --by pages")


CUT = """
#include "workload.h"
struct wide { unsigned bits : 20; };
NOINLINE long opaque(long x) { BARRIER(); return x; }
ALWAYS_INLINE long flagged(_Bool x) { return opaque(x) + 1; }
ALWAYS_INLINE long packed(unsigned x) { return opaque(x) + 1; }
NOINLINE long first(long n) { opaque(0); return flagged(n & 1) + opaque(n); }
NOINLINE long second(long n) { struct wide w = { opaque(n << 18) }; return packed(w.bits) + n; }
int main(int argc, char **argv) { for (long n = 0; n < 8 * argc; n++) first(n), second(n); }
"""


@host
def test_what_gcc_gives_with_too_many_bits_is_refused(machine):
    program = machine.build("cut.c", text=CUT)
    for function, cause in (("flagged", "a bool or a byte"), ("packed", "a bit-field")):
        assert cause in " ".join(refusal(machine, f"-f {function} --by x {program}").split())


# These lose their argument before they have any code, if the holder has the new value at hand.
CHANGERS = {
    "next": ("return opaque(x + 1) + 1;", "opaque(x + 1) + 1"),
    "ignores": ("return opaque(3) + 1;", "opaque(3) + 1"),
    "bumps": ("x++; return opaque(x) + 1;", "x += 1; opaque(x) + 1"),
    "resets": ("total += x; x = 5; return opaque(x) + 1;", "TOTAL += x; x = 5; opaque(x) + 1"),
    "masks": ("x &= 6; return opaque(x) + 1;", "x &= 6; opaque(x) + 1"),
    "counts": (
        "x &= 3; while (x--) opaque(x); return 1;",
        "x &= 3; while x > 0 { x -= 1; opaque(x); } 1",
    ),
    "hides": ("bump(x); return opaque(x) + 1;", "let y = &mut x; *y += 1; opaque(x) + 1"),
    "escapes": (
        "opaque((long)&x); return x & 1;",
        "opaque(&mut x as *mut i64 as i64); x & 1",
    ),
}


@host
@pytest.mark.parametrize(("cc", "flags"), [("gcc", "-O2"), ("clang", "-O2"), ("rustc", "-O")])
def test_every_key_that_is_not_refused_is_right(machine, cc, flags):
    """The truth comes from a build in which each function first prints its argument."""
    rust = cc == "rustc"
    source = inlining.matrix(rust, inlining.BODIES | CHANGERS)
    if rust:
        changers = "|".join(CHANGERS)
        source = re.sub(rf"(fn f_(?:{changers})_\w+\()", r"\1mut ", source)
    else:
        source = "#define bump(v) ((v)++)\n" + source
    says = r'println!("\1 {}", x);' if rust else r'printf("\1 %ld\\n", x);'
    teller, program = (
        machine.build(
            f"{name}.{'rs' if rust else 'c'}",
            text=re.sub(r"(?:COUNT|count!)\((f_\w+)\);", first, source),
            cc=cc,
            flags=options,
        )
        for name, first, options in (("teller", says, "-g"), ("matrix", "", f"{flags} -g"))
    )
    truth = printed(machine.run(teller).stdout)
    for engine in ("uprobe", "patch"):
        pattern = "matrix::f_*" if rust else "f_*"
        report = machine.stat(f"-n --user-probe={engine} --inline -f '{pattern}' --by x {program}")
        found, marked = defaultdict(Counter), set()
        for block in report.blocks:
            name = inlining.last_name(block.function)
            if block.calls:
                found[name][block.key] += block.calls
            if block["calls"].get("approximate"):
                marked.add(name)
        patched = {block.function for block in report.blocks if block.probe == "patch"}
        print(f"{cc}, {engine}: {len(found)} of {len(truth)} read, {len(patched)} by patches")
        # A marked count may be off, but its keys are still arguments that the function had.
        wrong = {
            name: (keys, truth[name])
            for name, keys in found.items()
            if (keys.keys() - truth[name].keys() if name in marked else keys != truth[name])
        }
        assert not wrong
        assert len(found.keys() - marked) >= 25
