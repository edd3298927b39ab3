# SPDX-License-Identifier: GPL-2.0
"""Following what the targets really run: their descendants, their files, and their probes."""

import re
import signal

import pytest

from harness.engines import with_both_engines, with_uprobes
from harness.names import FAULTS, refusal, stat_attached
from harness.obedient import attach
from harness.postgres import POSTGRES
from harness.workloads import WORKLOADS

host = pytest.mark.on("host")


def run_warnings(report):
    (row,) = [row for row in report.rows if row["event"] == "probes-missed"]
    return [text for text in row.get("warnings", []) if "slowed" not in text]


def only_warning(report):
    (text,) = [text for text in run_warnings(report) if "lower bounds" not in text]
    return text


def start_ready(machine, command):
    target = machine.start(command)
    target.wait_for_output("ready")
    return target


def stop(machine, process):
    process.signal(signal.SIGSTOP)
    machine.wait_until(lambda: "T (stopped)" in machine.read(f"/proc/{process.pid}/status"))


def library(machine, name, faults):
    flags = f"-O2 -shared -fPIC -DFAULTS={faults}"
    return machine.put(machine.compile("names/plugin.c", name="libserve.so", flags=flags), name)


def assert_counts(block, calls, faults_each):
    assert block.calls == calls
    assert calls * faults_each <= block.value("page-faults") <= calls * faults_each + 8


# Processes


@host
@with_both_engines
def test_a_daemon_is_named_and_tree_waits_for_it(machine):
    program = machine.build("relatives.c")
    stat = machine.start_stat(f"{FAULTS} -f hot {program} daemon")
    report = stat.wait()
    stat.close_stdin()
    assert report["hot"].calls == 7
    assert re.search(r"still running.*\d+ \(relatives\).*--tree", only_warning(report))

    stat = machine.start_stat(f"{FAULTS} --tree -f hot {program} daemon")
    stat.wait_for_output("ready")
    stat.send("\n")
    report = stat.wait()
    assert_counts(report["hot"], 47, 2)
    assert run_warnings(report) == []


@host
@with_both_engines
def test_earlier_children_are_named_and_tree_includes_them(machine):
    program = machine.build("relatives.c")
    target = start_ready(machine, f"{program} workers")
    child = machine.read(f"/proc/{target.pid}/task/{target.pid}/children").strip()
    report = stat_attached(machine, target, f"{FAULTS} -f hot")
    assert report["hot"].calls == 0
    assert re.search(rf"{child} \(relatives\).*--tree", only_warning(report))
    assert not any("never called" in text for text in report.warnings)

    report = stat_attached(
        machine, start_ready(machine, f"{program} workers"), f"{FAULTS} --tree -f hot"
    )
    assert_counts(report["hot"], 530, 2)
    assert run_warnings(report) == []


@host
def test_tree_looks_names_up_in_descendants(machine):
    program = machine.build("relatives.c")
    target = start_ready(machine, ["sh", "-c", f"{program} workers; true"])
    assert stat_attached(machine, target, "-n --tree -f hot")["hot"].calls == 530


@host
def test_tree_needs_processes(machine):
    for options, message in [("-i", "--no-inherit"), ("-a", "a command or -p"), ("-t $$", "-p")]:
        assert message in refusal(machine, f"--tree {options} -f ./none:hot true")


@host
def test_tree_agrees_with_pgbench(machine, postgres):
    """The clients connect first, and wait for a lock while perf attaches."""
    server, client = postgres
    machine.write("query.sql", "select pg_advisory_xact_lock_shared(1);\n")
    waiting = "select count(*) from pg_locks where not granted"

    for option, probe in [("", "uprobe"), ("--user-probe=patch", "patch")]:
        holder = machine.start(f"{client} {POSTGRES}/psql -XAt")
        holder.send("select 'locked', pg_advisory_lock(1);\n")
        holder.wait_for_output("locked")
        bench = machine.start(f"{client} {POSTGRES}/pgbench -n -c 3 -t 200 -f query.sql")
        count = f"{client} {POSTGRES}/psql -XAtc '{waiting}'"
        machine.wait_until(lambda count=count: machine.run(count).stdout == "3\n")
        stat = attach(machine, f"{option} --tree -e task-clock -f pg_parse_query -p {server.pid}")
        holder.close_stdin()
        processed = int(re.search(r"actually processed: (\d+)", bench.wait().stdout)[1])
        stat.signal(signal.SIGINT)
        parser = stat.wait(check=False)["pg_parse_query"]
        # Each client's first query had been parsed by then.
        assert (processed, parser.calls, parser.probe) == (600, processed - 3, probe)


# Files that a plain name does not reach


@host
@with_both_engines
def test_a_preloaded_namesake_is_named(machine):
    library(machine, "libserve.so", 1)
    library(machine, "libother.so", 2)
    program = machine.build("names/plugin.c", flags="-DLINKED", libs="-lserve -Wl,-rpath,$ORIGIN")
    script = ["sh", "-c", f"{program}; LD_PRELOAD=./libother.so {program}"]
    report = machine.stat(
        [*FAULTS.split(), "-f", "serve", "env", "LD_PRELOAD=./libserve.so", *script]
    )
    assert_counts(report["serve"], 12, 1)
    assert re.search(r"defines serve.*/libother\.so.*-f '\*:serve'", only_warning(report))
    # Whoever names the file has chosen.
    assert run_warnings(machine.stat(["-n", "-f", "./libserve.so:serve", *script])) == []


@host
@with_both_engines
def test_a_replaced_program_and_a_copy_are_named(machine):
    program = machine.build("relatives.c")
    machine.run(f"cp {program} copy")
    report = machine.stat(f"{FAULTS} -f {program}:hot {program} copy")
    assert report["hot"].calls == 7
    assert "/copy, which is a copy of the probed relatives" in only_warning(report)

    script = f"{program}; mv copy {program}; {program}; rm {program}"
    report = machine.stat([*FAULTS.split(), "-f", f"{program}:hot", "sh", "-c", script])
    assert report["hot"].calls == 40
    assert "/relatives, which has replaced the probed relatives" in only_warning(report)


@host
@with_both_engines
def test_a_program_behind_its_loader(machine):
    library(machine, "libserve.so", 1)
    library(machine, "chosen/libserve.so", 3)
    program = machine.build("names/plugin.c", flags="-DLINKED", libs="-lserve -Wl,-rpath,$ORIGIN")
    loader = re.search(r"interpreter: (.*)\]", machine.run(f"readelf -l {program}").stdout)[1]
    command = f"{loader} --inhibit-cache --library-path chosen {program}"
    report = machine.stat(f"{FAULTS} -f serve,main {command}")
    assert_counts(report["serve"], 12, 3)
    assert report["main"].calls == 1
    target = start_ready(machine, f"{command} wait")
    assert_counts(stat_attached(machine, target, f"{FAULTS} -f serve")["serve"], 12, 3)


@host
@with_both_engines
def test_musl_has_its_own_order(machine):
    """glibc would take RPATH before the variable, and the CPU's own build before either."""
    compile_it = f"musl-gcc -O2 -D_GNU_SOURCE -I{WORKLOADS} {WORKLOADS}/names/plugin.c"
    for faults, folder in enumerate(["own", "listed", "listed/glibc-hwcaps/x86-64-v2"], 1):
        machine.run(f"mkdir -p {folder}")
        machine.run(f"{compile_it} -shared -fPIC -DFAULTS={faults} -o {folder}/libserve.so")
    rpath = "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/own'"
    machine.run(f"{compile_it} -DLINKED -o program -Lown -lserve {rpath}")
    assert_counts(machine.stat(f"{FAULTS} -f serve ./program")["serve"], 12, 1)
    report = machine.stat(f"{FAULTS} -f serve env LD_LIBRARY_PATH=listed ./program")
    assert_counts(report["serve"], 12, 2)
    assert run_warnings(report) == []


# *:NAME


@pytest.mark.core
def test_any_file_takes_libraries_as_they_are_loaded(machine):
    library(machine, "a/libserve.so", 1)
    library(machine, "b/libserve.so", 3)
    program = machine.build("names/plugin.c", flags="-DOPENED")
    script = f"for folder in a b a; do {program} $folder/libserve.so; done"
    report = machine.stat([*FAULTS.split(), "-f", "*:serve", "sh", "-c", script])
    assert_counts(report.block("serve", key=None), 24, 1)
    assert_counts(report.block("serve", key=f"{machine.dir}/b/libserve.so"), 12, 3)
    assert report.total("probes-missed") == 0


@host
def test_any_file_takes_static_musl_and_relinked_programs(machine):
    machine.build("relatives.c", name="static", static=True)
    machine.build("relatives.c", name="first")
    machine.build("relatives.c", name="second", flags="-O0")
    machine.run(f"musl-gcc -O2 -D_GNU_SOURCE {WORKLOADS}/relatives.c -o musl")
    script = "./static & ./musl & ./first & ./first & wait; mv second first; ./first"
    report = machine.stat([*FAULTS.split(), "-f", "*:hot", "sh", "-c", script])
    assert {(block.object, block.key): block.calls for block in report.blocks} == {
        ("static", None): 40,
        ("musl", None): 40,
        ("first", None): 80,
        ("first", f"{machine.dir}/first#2"): 40,
    }
    assert 400 <= report.total("page-faults") <= 420
    assert run_warnings(report) == []


@host
def test_any_file_in_a_running_process_and_beside_a_plain_name(machine):
    path = library(machine, "libserve.so", 2)
    program = machine.build("names/plugin.c", flags="-DOPENED")
    script = f"echo ready; read line; exec {program} {path}"
    for command in (["sh", "-c", script], f"{program} {path} wait"):
        report = stat_attached(machine, start_ready(machine, command), f"{FAULTS} -f '*:serve'")
        assert_counts(report["serve"], 12, 2)
    report = machine.stat(f"-r 2 -n -f '*:serve',{path}:serve,'*:main' {program} {path}")
    assert (report["serve"].calls, report["main"].calls) == (12, 1)


@host
def test_any_file_follows_tail_calls_and_longjmp_in_late_files(machine):
    text = """
    #include <setjmp.h>
    #include "workload.h"
    static jmp_buf back;
    NOINLINE void finish(int jumps) { take_page_faults(2); if (jumps) longjmp(back, 1); }
    NOINLINE void leaves(int jumps) { take_page_faults(1); finish(jumps); }
    int main(void) { for (volatile int i = 0; i < 10; i++) if (!setjmp(back)) leaves(i % 2); }
    """
    for name in ("one", "two"):
        machine.build("leaves.c", text=text, name=name)
    report = machine.stat([*FAULTS.split(), "-f", "*:leaves", "sh", "-c", "./one; ./two"])
    for name in ("one", "two"):
        block = report.block(object=name)
        assert_counts(block, 10, 3)
        assert (block.value("calls-unwound"), block.value("calls-lost")) == (5, 0)


@host
def test_any_file_takes_a_go_program_and_what_it_starts(machine):
    text = """package main
    import ("os"; "os/exec"; "runtime")
    //go:noinline
    func yields() { runtime.Gosched() }
    func main() {
        for i := 0; i < 25; i++ { yields() }
        if exec.Command(os.Args[1]).Run() != nil { os.Exit(1) }
    }
    """
    script = f"{machine.build('yields.go', text=text)} {machine.build('relatives.c', static=True)}"
    report = machine.stat([*FAULTS.split(), "-f", "*:main.yields,*:hot", "sh", "-c", script])
    block = report["main.yields"]
    assert (block.calls, block.value("calls-lost"), block.value("calls-unfinished")) == (25, 0, 0)
    assert_counts(report["hot"], 40, 2)
    assert run_warnings(report) == []


@host
def test_any_file_charges_no_call_for_its_wait_at_a_gate(machine):
    """With perf stopped, the thread waits a whole second in dlopen()."""
    text = """
    #include <dlfcn.h>
    #include "workload.h"
    NOINLINE int loads(void) { int failed = !dlopen("./libserve.so", RTLD_NOW); return failed; }
    int main(void) { wait_for_go(); return loads(); }
    """
    library(machine, "libserve.so", 2)
    target = start_ready(machine, machine.build("loads.c", text=text))
    stat = attach(machine, f"-e task-clock -f '*:loads' -p {target.pid}")
    stop(machine, stat)
    target.send("\n")
    target.wait()
    stat.signal(signal.SIGCONT)
    loads = stat.wait()["loads"]
    assert loads.calls == 1 and loads.value("task-clock") < 50


@host
def test_any_file_says_what_came_by_no_gate(machine):
    launcher = machine.build("relatives.c", name="launcher", flags="-O2 -s")
    program = machine.build("loses-probes.c", static=True)
    report = machine.stat(f"-n -f '*:hot' {launcher} raw {program} call")
    assert report["hot"].calls == 0
    assert "/loses-probes ran before its probes were in" in only_warning(report)
    assert report.total("probes-missed") == 1


@host
def test_any_file_keeps_probes_out_of_an_overwritten_file(machine):
    machine.build("relatives.c", name="first")
    machine.build("relatives.c", name="second", flags="-O0")
    script = "./first && cp second first && ./first"
    report = machine.stat([*FAULTS.split(), "-f", "*:hot", "sh", "-c", script])
    assert [block.calls for block in report.blocks] == [40, 40]
    assert "was opened to be changed" in only_warning(report)


@host
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_no_thread_waits_for_a_perf_that_has_gone(machine, fate):
    path = library(machine, "libserve.so", 2)
    program = machine.build("names/plugin.c", flags="-DOPENED")
    script = f"echo ready; read line; exec {program} {path}"
    target = start_ready(machine, ["sh", "-c", script])
    stat = attach(machine, f"-n -f '*:serve' -p {target.pid}")
    stop(machine, stat)
    target.send("\n")
    stat.signal(fate)
    target.wait()
    stat.signal(signal.SIGCONT)
    report = stat.wait(check=False)
    if fate == signal.SIGSTOP:
        assert "libserve.so ran before its probes were in" in only_warning(report)


@host
def test_any_file_is_offered_and_its_limits_are_stated(machine):
    program = machine.build("relatives.c")
    assert "-f '*:hot'" in refusal(machine, f"-f hot sh -c {program}")
    assert "--max-overhead" in refusal(machine, f"--max-overhead 5 -f '*:hot' {program}")
    assert "an address" in refusal(machine, f"-f '*:0x1000' {program}")
    assert "in place of *" in refusal(machine, f"--start '*:hot' --stop main {program}")
    assert "hot" in machine.run(f"perf funcstat list '*:hot' -- {program}").stdout
    report = machine.stat(f"-f '*:nowhere' {program}")
    assert report.blocks == []
    assert "no file that the targets mapped" in only_warning(report)


# Probes that are not there


def assert_missing(report, calls, cause):
    assert report["hot"].calls == calls
    assert cause in only_warning(report)
    assert report.total("probes-missed") == 1
    assert not any("never called" in text for text in report.warnings)


@host
@with_both_engines
def test_text_that_was_moved_before_attaching(machine):
    target = start_ready(machine, f"{machine.build('loses-probes.c')} move wait call")
    assert_missing(stat_attached(machine, target, f"{FAULTS} -f hot"), 0, "anonymous memory")


@pytest.mark.on("host", "arm64-newest")
@with_both_engines
@pytest.mark.parametrize("change, cause", [("drop", "MADV_DONTNEED"), ("rewrite", "rewritten")])
def test_probes_that_a_command_loses(machine, change, cause):
    program = machine.build("loses-probes.c")
    assert_missing(machine.stat(f"{FAULTS} -f hot {program} call {change} call"), 10, cause)


@host
@with_both_engines
@pytest.mark.parametrize("change, cause", [("drop", "MADV_DONTNEED"), ("rewrite", "rewritten")])
def test_probes_that_a_running_process_loses(machine, change, cause):
    target = start_ready(machine, f"{machine.build('loses-probes.c')} wait call {change} call wait")
    stat = attach(machine, f"{FAULTS} -f hot -p {target.pid}")
    target.send("\n")
    target.wait_for_output("ready\nready")
    stat.signal(signal.SIGINT)
    assert_missing(stat.wait(check=False), 10, cause)


@host
@with_both_engines
def test_never_called_when_it_is_true(machine):
    report = machine.stat(f"{FAULTS} -f hot {machine.build('loses-probes.c')}")
    assert run_warnings(report) == []
    assert [text.split(":")[0] for text in report.warnings] == ["never called"]


@host
def test_code_that_was_rewritten_before_attaching_is_refused(machine):
    target = start_ready(machine, f"{machine.build('loses-probes.c')} rewrite wait call")
    assert "has rewritten its code" in refusal(machine, f"-f hot -p {target.pid} true")
    target.send("\n")
    target.wait()


@host
@with_uprobes
def test_a_file_that_overlayfs_has_copied_up(machine):
    machine.build("loses-probes.c", name="lower/program")
    machine.run("mkdir layers seen")
    mount = (
        "mount -t tmpfs none layers && mkdir layers/upper layers/work && mount -t overlay"
        " -o lowerdir=lower,upperdir=layers/upper,workdir=layers/work none seen"
    )
    target = start_ready(
        machine, ["unshare", "-m", "sh", "-c", f"{mount} && exec seen/program wait call"]
    )
    machine.run(f"chmod u+w,o-x /proc/{target.pid}/cwd/seen/program")
    assert_missing(stat_attached(machine, target, f"{FAULTS} -f hot"), 0, "overlayfs has copied")


READER = r"""
#include <fcntl.h>
#include <sys/mman.h>
int main(int argc, char **argv)
{
	int flags = argv[2][0] == 'p' ? MAP_PRIVATE : MAP_SHARED;

	return mmap(0, 1 << 20, PROT_READ, flags, open(argv[1], O_RDONLY), 0) == MAP_FAILED;
}
"""


@host
def test_a_reader_of_breakpoints_is_warned_of(machine):
    program, reader = machine.build("faults.c"), machine.build("reader.c", text=READER)
    read = f"{reader} {program}"
    harmless = f"{read} private && {program} && {program} && {read} shared"
    assert run_warnings(machine.stat(["-f", "*:hot", "sh", "-c", harmless])) == []
    report = machine.stat(["-f", "*:hot", "sh", "-c", f"{program} && {read} private"])
    assert re.search(r"has the breakpoints: \S*/faults;", only_warning(report))
