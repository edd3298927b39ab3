# SPDX-License-Identifier: GPL-2.0
"""--by and --where on functions and markers. workloads/keyed.c has the true counts."""

import re

import pytest
from test_docs import RECIPES, examples, has_shape

from harness.engines import with_both_engines, with_patches, with_uprobes

host = pytest.mark.on("host")
FAULTS = "-e page-faults"
HEAVY = "a heavy one, with a name that is longer than one piece"


def calls(report):
    return {block.key: block.calls for block in report.blocks}


def assert_costs(report, expected):
    """`expected` has each key's calls and faults. The code's own pages may add a few."""
    assert calls(report) == {key: count for key, (count, _) in expected.items()}
    for block in report.blocks:
        assert 0 <= block.value("page-faults") - expected[block.key][1] <= 3, block


@pytest.mark.core
@with_both_engines
def test_arguments_result_and_caller(machine):
    program = machine.build("keyed.c")
    keys = "--by pages,last,retval,caller --where 'offset != 0 && (kind > 100 || retval < 0)'"
    report = machine.stat(f"{FAULTS} -f work {keys} {program}")
    assert_costs(report, {"1,6,1,light": (20, 20), "5,-6,-5,heavy": (10, 50)})


@pytest.mark.core
@with_uprobes
def test_strings(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"{FAULTS} -f work --by name,pages --where 'name ~ *h*' {program}")
    assert_costs(report, {"light,1": (20, 20), f"{HEAVY},5": (10, 50)})


@host
@with_both_engines
@pytest.mark.parametrize("compiler, flags", [("gcc", "-O0 -g"), ("clang", "-O2 -g")])
def test_types(machine, compiler, flags):
    program = machine.build("keyed.c", cc=compiler, flags=flags)
    report = machine.stat(f"-n -f work --by kind,offset:log2,place,last:x16 {program}")
    assert calls(report) == {"200,-15..-8,0x0,0x6": 20, "7,512..1023,0xabc,0xfffa": 10}


@host
@with_both_engines
def test_registers_without_dwarf(machine):
    program = machine.build("keyed.c", flags="-O2")
    report = machine.stat(f"{FAULTS} -f work --by arg3,arg5:s16 --where 'retval:s32 < 0' {program}")
    assert_costs(report, {"1000,-6": (10, 50)})


@host
@with_patches
def test_what_could_fault_is_read_by_bpf(machine):
    program = machine.build("keyed.c")
    report = machine.stat(
        f"-n -f work --by arg2:string {program} others", unpatched={"work": "uprobe"}
    )
    assert calls(report) == {"(null)": 10, "(unreadable)": 1}
    assert "without the risk of a fault" in report.text
    report = machine.stat(
        f"-n -f many --by seventh,f {program} others", unpatched={"many": "uprobe"}
    )
    assert calls(report) == {"-1,7": 5, "-2,7": 5}


@host
@with_both_engines
def test_each_nested_call_has_its_own_key(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"{FAULTS} -f descend --by depth,retval {program} others")
    assert_costs(report, {"2,20": (10, 30), "1,10": (10, 0), "0,0": (10, 0)})
    assert [block.value("calls-outermost") for block in report.blocks] == [0, 0, 10]
    assert "its cost under the outermost call's" in report.text
    # The outermost call that passes is the one that is charged.
    report = machine.stat(f"{FAULTS} -f descend --where 'depth < 2' {program} others")
    assert_costs(report, {None: (20, 20)})


@host
@with_both_engines
def test_calls_that_never_return(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"-n -f give_up --by how,retval {program} give-up")
    assert calls(report) == {"0,3": 6, "1,(no return)": 3, "2,(no return)": 1}
    assert report.block(key="1,(no return)").value("calls-unwound") == 3
    assert report.block(key="2,(no return)").value("calls-unfinished") == 1
    report = machine.stat(f"{FAULTS} -f give_up --where 'retval != 0' {program} give-up")
    assert_costs(report, {None: (6, 6)})
    assert "--where left out 4 calls" in report.text
    report = machine.stat(f"-n -f give_up --where 'how > 2' {program} give-up")
    assert calls(report) == {None: 0} and "no call matched --where" in report.text


@host
@with_both_engines
def test_a_tail_call_returns_for_both(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"-n -f forward,work --by retval --where 'pages > 0' {program} others")
    found = {(block.function, block.key): block.calls for block in report.blocks}
    assert found == {(name, key): 5 for name in ("forward", "work") for key in ("-5", "-10")}


@host
@with_both_engines
def test_callers_in_threads_children_and_new_programs(machine):
    program = machine.build("keyed.c")
    assert calls(machine.stat(f"-n -f work --by caller {program} family")) == {
        "light": 60,
        "heavy": 30,
    }


SUCCESSIVE_THREADS = """#include <pthread.h>
#include "workload.h"
NOINLINE void inner(long pages) { take_page_faults(pages); }
NOINLINE void outer(long pages) { inner(pages); BARRIER(); }
static void *run(void *is_last)
{
	is_last ? outer(20) : inner(1);
	return NULL;
}
int main(void)
{
	for (long i = 0; i < 3; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, run, (void *)(i / 2));
		pthread_join(thread, NULL);
		usleep(250000); /* for perf to give its memory to the next */
	}
}"""


@host
@with_patches
def test_a_thread_inherits_no_open_call_from_one_that_has_ended(machine):
    program = machine.build("successive.c", text=SUCCESSIVE_THREADS, libs="-pthread")
    report = machine.stat(f"{FAULTS} -f inner,outer --by arg0 {program}")
    (nested,) = (block for block in report.blocks if (block.function, block.key) == ("inner", "20"))
    assert nested.value("calls-outermost") == 1
    assert 20 <= nested.value("page-faults") <= 23


@host
@with_both_engines
def test_callers_in_a_running_process(machine):
    target = machine.start(f"{machine.build('keyed.c')} attach")
    target.wait_for_output("ready")
    perf = machine.start_stat(f"-n -f work --by caller -p {target.pid} -- sh -c 'echo on; read x'")
    perf.wait_for_output("on\n")
    target.send("\n")
    target.wait()
    perf.send("\n")
    assert calls(perf.wait()) == {"light": 20, "heavy": 10}


@host
@with_both_engines
def test_an_inlined_function_is_split_by_its_holders(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"{FAULTS} -f folded --by caller {program} others")
    assert_costs(report, {"first_holder": (20, 20), "second_holder": (10, 20)})


@pytest.mark.on("host", "arm64-newest")
def test_marker_arguments(machine):
    program = machine.build("keyed.c")
    pair = f"{FAULTS} --start sdt_shop:order --stop sdt_shop:served"
    report = machine.stat(f"{pair} --by arg0,arg1:string,arg2 {program} others")
    assert_costs(report, {"1,tea,-3": (5, 5), "2,cake,-3": (5, 10)})
    assert_costs(machine.stat(f"{pair} --where 'arg0 == 2' {program} others"), {None: (5, 10)})


@host
@with_both_engines
def test_keys_past_the_limit_share_a_block(machine):
    program = machine.build("keyed.c")
    found = calls(machine.stat(f"-n -f echo --by value {program} echo 17000 17000"))
    assert sum(found.values()) == 17000 and found["0"] == 1
    assert 16000 < len(found) <= 16385


@host
@with_patches
def test_a_budget_leaves_each_key_its_calls(machine):
    program = machine.build("keyed.c")
    for key in ("value", "retval"):
        options = f"-e task-clock --max-overhead 100 -f echo --by {key}"
        report = machine.stat(f"{options} {program} echo 300000 3")
        assert calls(report) == {"0": 100000, "1": 100000, "2": 100000}


@pytest.mark.core
@pytest.mark.needs("kprobes")
@pytest.mark.parametrize("probe", ["auto", "kprobe"])
def test_kernel_functions(machine, probe):
    program = machine.build("keyed.c")
    where = "--where 'count == 77 || count == 3333 || retval == -14'"
    keys = "count,retval" + ",caller" * (probe == "kprobe")
    report = machine.stat(
        f"-n --kernel-probe={probe} -f vfs_read --by {keys} {where} {program} zeros"
    )
    expected = {"77,77": 20, "3333,3333": 10, "55,-14": 4}
    suffix = ",ksys_read" * (probe == "kprobe")
    assert calls(report) == {key + suffix: count for key, count in expected.items()}


@pytest.mark.on("x86-newest")
def test_the_recipe_for_the_kernel(machine):
    [(command, shown)] = examples(RECIPES, "shellsession")
    real = machine.run(f"exec 2>&1; {command.removeprefix('sudo ')}").stdout
    assert has_shape(real, shown) and re.search(r"^ +65536\.\.131071 +\S+ +100 ", real, re.M)


@pytest.mark.needs("pmu", "arm64")
@with_both_engines
def test_instructions_are_exact_under_each_key(machine):
    program = machine.build("keyed.c")
    report = machine.stat(f"-e instructions:u -f echo --by value,retval {program} echo 30 3")
    # On arm64 it is a ret alone.
    assert [block.value("instructions:u") for block in report.blocks] == [10, 10, 10]


@host
def test_refusals(machine):
    program = machine.build("keyed.c")
    bare = machine.build("keyed.c", name="bare", flags="-O2")
    for arguments, message in {
        f"-f work --by size {program}": "it has no 'size'; its keys are: pages, kind, name",
        f"-f work --by pages {bare}": "it has no DWARF to say what 'pages' is",
        f"-f odd --by box {program}": "its box is a struct box, and only integers and pointers",
        f"-f odd --where 'retval > 0' {program}": "its retval is a double",
        f"-f light --by retval {program}": "it returns nothing",
        f"-f folded --by arg0 {program}": "follow no calling convention, so they have no arg0",
        f"-f work --by pages:s33 {program}": "the types are s8 to s64",
        f"-f work --by arg0,arg1,arg2,arg3,arg4 {program}": "at most 4 keys",
        f"-f work --by pages --by kind {program}": "join the keys with commas",
        f"-f work --where 'caller == light' {program}": "caller is only for --by",
        f"-f work --where 'kind > 256' {program}": "the number does not fit",
        f"--start sdt_shop:order --stop light --by arg3 {program}": "are: arg0, arg1, arg2",
    }.items():
        result = machine.run(f"perf stat {arguments}", check=False)
        assert result.status and message in " ".join(result.stderr.split()), arguments


@host
def test_record_keeps_the_samples_of_calls_that_match(machine):
    program = machine.build("keyed.c")
    record = "perf record -e page-faults -c 1 -f work"
    kept = machine.run(f"{record} --where pages==5 {program}").stderr
    assert re.search(r"Kept 5\d samples from 10 calls", kept)
    refused = machine.run(f"{record} --where retval==1 {program}", check=False).stderr
    assert "before the call returns" in refused


@host
def test_parameters_in_a_clone(machine):
    source = """
        static volatile int sink;
        static __attribute__((noinline)) void part(int unused, int fixed, int value)
        { sink = fixed * value; }
        int main(int argc, char **argv) { for (int i = 0; i < 6; i++) part(sink, 7, i % 2); }
    """
    program = machine.build("clone.c", text=source, flags="-O3 -g")
    assert calls(machine.stat(f"-n -f part --by fixed,value {program}")) == {"7,0": 3, "7,1": 3}
    result = machine.run(f"perf stat -f part --by unused {program}", check=False)
    assert "its unused is optimised away" in result.stderr


@host
def test_list_shows_parameters_and_markers(machine):
    program = machine.build("keyed.c")
    listed = machine.run(f"perf funcstat list work {program}").stdout
    assert "int (int pages, unsigned char kind, const char *name, long int offset," in listed
    listed = machine.run(f"perf funcstat list 'sdt_shop:*' {program}").stdout
    assert re.search(r"sdt_shop:order .*\n.* in order\n.*\(s32 arg0, u64 arg1, s32 arg2\)", listed)
    assert "sdt_shop:served" in listed
