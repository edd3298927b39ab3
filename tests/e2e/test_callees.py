# SPDX-License-Identifier: GPL-2.0
"""--callees: a tree of what a function calls, counted only inside it."""

import csv
import json
import re

import pytest

from harness.engines import with_both_engines, with_patches

host_only = pytest.mark.on("host")
ROUNDS = 10
# Each path's calls, faults and own faults in one call of its root; see workloads/callees.c.
TOP = {
    "top": (1, 24, 4),
    "top;left": (1, 3, 1),
    "top;left;leaf": (2, 2, 2),
    "top;right": (1, 7, 2),
    "top;right;leaf": (1, 5, 5),
    "top;leaf": (1, 4, 4),
    "top;rare": (1, 6, 6),
}


@pytest.fixture
def program(machine):
    # Or taking a page would be a call too.
    flags = "-mno-outline-atomics" if machine.arch == "arm64" else ""
    return machine.build("callees.c", flags=f"-O2 -g {flags}", libs="-pthread")


def by_path(report):
    return {block.key or block.function: block for block in report.blocks}


def assert_tree(report, expected, rounds=ROUNDS):
    """The first touch of a page of code or stack can add a fault, but the parts add up exactly."""
    blocks = by_path(report)
    assert {path: block.calls for path, block in blocks.items()} == {
        path: rounds * calls for path, (calls, _, _) in expected.items()
    }
    for path, (_, total, own) in expected.items():
        row = blocks[path]["page-faults"]
        assert 0 <= row.value - rounds * total <= 4, path
        assert 0 <= row["self-value"] - rounds * own <= 4, path
        callees = [block for key, block in blocks.items() if key.rpartition(";")[0] == path]
        assert row["self-value"] + sum(it.value("page-faults") for it in callees) == row.value
        assert row.get("parent") == [None, *path.split(";")][-2]
        assert blocks[path].value("calls-lost") == 0


@pytest.mark.core
@with_both_engines
def test_calls_tail_calls_and_cold_parts_in_two_threads(machine, program):
    report = machine.stat(f"-e page-faults,task-clock -f top --callees=2 {program} threads")
    assert_tree(report, TOP, 2 * ROUNDS)
    assert any("through pointers" in note for note in report["top"]["calls"]["notes"])
    assert report.header["options"] == ["--callees=2"]


@pytest.mark.on("arm64-newest")
@with_both_engines
def test_instructions_are_exact_at_every_level(machine, program):
    def instructions(options):
        report = machine.stat(f"-e instructions:u {options} {program}")
        return {path: block["instructions:u"] for path, block in by_path(report).items()}

    tree = instructions("-f top --callees=2")
    flat = instructions("-f top,right,rare")
    assert tree["top"].value == flat["top"].value
    assert tree["top;right"].value == flat["right"].value
    assert tree["top;rare"]["self-value"] == flat["rare"].value


@host_only
@with_both_engines
def test_the_depth_is_one_by_default(machine, program):
    expected = {path: counts for path, counts in TOP.items() if path.count(";") < 2}
    expected |= {"top;left": (1, 3, 3), "top;right": (1, 7, 7)}
    assert_tree(machine.stat(f"-e page-faults -f top --callees {program}"), expected)


@host_only
@with_both_engines
def test_calls_alone(machine, program):
    blocks = by_path(machine.stat(f"-n -f top --callees=2 {program}"))
    assert {path: block.calls / ROUNDS for path, block in blocks.items()} == {
        path: counts[0] for path, counts in TOP.items()
    }


@host_only
@with_both_engines
@pytest.mark.parametrize("flags", ["", "-fno-plt"])
def test_imports_have_the_names_that_the_source_calls(machine, flags):
    program = machine.build("callees.c", flags=f"-O2 {flags}", libs="-pthread")
    report = machine.stat(f"-e page-faults -f imports --callees {program}")
    assert {block.key: (block.object, block.calls) for block in report.blocks if block.key} == {
        "imports;memcpy": ("libc.so.6", ROUNDS),
        "imports;getppid": ("libc.so.6", 2 * ROUNDS),
    }


@host_only
@with_both_engines
def test_recursion_and_longjmp_count_each_cost_once(machine, program):
    report = machine.stat(f"-e page-faults -f descend,ping --callees {program}")
    # The inner calls of ping reach leaf while pong is open, and so stay in pong.
    assert_tree(
        report,
        {
            "descend": (4, 4, 0),
            "descend;leaf": (4, 4, 4),
            "ping": (3, 7, 0),
            "ping;pong": (2, 6, 6),
            "ping;leaf": (1, 1, 1),
        },
    )
    blocks = by_path(machine.stat(f"-e page-faults -f catcher --callees=2 {program}"))
    assert blocks["catcher;thrower"].value("calls-unwound") == ROUNDS
    assert blocks["catcher;thrower;leaf"].value("page-faults") == 2 * ROUNDS
    assert blocks["catcher;leaf"].value("page-faults") == ROUNDS


@host_only
@with_both_engines
def test_a_root_inside_another_keeps_all_its_calls(machine, program):
    expected = {path: counts for path, counts in TOP.items() if path != "top;left;leaf"}
    expected |= {"top;left": (1, 3, 3), "left": (2, 6, 2), "left;leaf": (4, 4, 4)}
    assert_tree(machine.stat(f"-e page-faults -f top,left --callees=2 {program}"), expected)


@host_only
@with_patches
def test_a_callee_that_cannot_be_patched_stays_in_self(machine):
    # A thread can be cancelled anywhere in a function of this name.
    text = """#include "workload.h"
        NOINLINE void odd_asynccancel(void) { take_page_faults(2); }
        NOINLINE void plain(void) { take_page_faults(3); }
        NOINLINE void top(void) { odd_asynccancel(); plain(); BARRIER(); }
        int main(void) { for (int i = 0; i < 10; i++) top(); }"""
    report = machine.stat(f"-e page-faults -f top --callees {machine.build('odd.c', text=text)}")
    assert_tree(report, {"top": (1, 5, 2), "top;plain": (1, 3, 3)})
    assert "odd_asynccancel, which cannot be patched" in str(report["top"]["calls"]["notes"])


@host_only
@with_patches
def test_a_callee_in_the_loader_costs_the_rest_no_patches(machine):
    text = """#include "workload.h"
        __thread int count;
        NOINLINE void plain(void) { take_page_faults(3); }
        NOINLINE void top(void) { count++; plain(); BARRIER(); }"""
    machine.build("tls.c", text=text, name="libtls.so", flags="-O2 -shared -fPIC")
    main = "void top(void); int main(void) { for (int i = 0; i < 10; i++) top(); }"
    program = machine.build("main.c", text=main, libs="-ltls -Wl,-rpath,.")
    report = machine.stat(f"-e page-faults -f top --callees {program}")
    assert_tree(report, {"top": (1, 3, 0), "top;plain": (1, 3, 3)})


@host_only
def test_text_csv_html_and_diff(machine, program):
    stat = "perf stat -e page-faults -f top --callees=2"
    text = machine.run(f"{stat} --html page.html {program}").stderr
    rows = re.findall(r"^   ( *\w+) +(\d+) +\d+ +\d+$", text, re.M)
    assert [(name, int(calls) // ROUNDS) for name, calls in rows] == [
        ("top", 1),
        ("  right", 1),
        ("    leaf", 1),
        ("  rare", 1),
        ("  leaf", 1),
        ("  left", 1),
        ("    leaf", 2),
    ]

    frames = re.findall(r'y="(\d+)" width="([\d.]+)%".*?<title>(\w+)', machine.read("page.html"))
    assert [name for _, _, name in frames] == [name.strip() for name, _ in rows]
    assert float(frames[1][1]) == pytest.approx(100 * 7 / 24, abs=1)

    lines = csv.reader(machine.run(f"{stat} -x, {program}").stderr.splitlines())
    calls = {line[2] or line[0]: int(line[3]) for line in lines if line[5] == "calls"}
    assert calls == {path: ROUNDS * counts[0] for path, counts in TOP.items()}

    machine.run(f"{stat} -j -o old.json {program}; {stat} -j -o new.json {program} threads")
    changes = machine.run("perf funcstat diff -j old.json new.json").stdout.splitlines()
    assert {json.loads(line).get("key") for line in changes} >= set(TOP) - {"top"}


@host_only
def test_too_large_a_tree_is_refused_with_the_depth_that_fits(machine):
    def function(name, callee):
        calls = "".join(f"{callee}{i}();" for i in range(70)) if callee else ""
        return f"NOINLINE void {name}(void) {{ {calls} BARRIER(); }}\n"

    text = '#include "workload.h"\n'
    text += "".join(function(f"low{i}", "") for i in range(70))
    text += "".join(function(f"high{i}", "low") for i in range(70))
    text += function("top", "high") + 'int main(void) { puts("ran"); }'
    program = machine.build("wide.c", text=text, flags="-O0")
    result = machine.run(f"perf stat -f top --callees=3 {program}", check=False)
    assert "at most 4000" in result.stderr and "use --callees=1" in result.stderr
    assert not result.stdout


@host_only
@pytest.mark.parametrize(
    "options, words",
    [
        ("--callees=0", "a whole number above 0"),
        ("--callees=33", "at most 32"),
        ("--callees --self", "does not work with --self"),
        ("--callees --by arg0", "does not work with --by"),
        ("--callees --max-overhead 5", "does not work with --max-overhead"),
        ("--callees --simulate", "does not work with --simulate"),
    ],
)
def test_refusals(machine, program, options, words):
    assert words in machine.run(f"perf stat -f top {options} {program}", check=False).stderr
