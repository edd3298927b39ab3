# SPDX-License-Identifier: GPL-2.0
"""perf funcstat drill."""

import shlex

import pytest

from harness import callgrind
from harness.engines import with_patches, with_uprobes

pytestmark = pytest.mark.on("host")

SQL = (
    "create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n"
    " where i < 60000) insert into t select i, hex(i * 7919 % 10007) from n;"
    " select count(distinct b), sum(a) from t;"
)


@pytest.fixture
def hotspots(machine):
    return machine.build("hotspots.c")


def drill(machine, arguments, **options):
    return machine.stat(arguments, command="perf funcstat drill", **options)


def record(machine, command, options=""):
    machine.run(f"env HOME=$PWD perf record -q {options} -o perf.data {command}")


def calls(report):
    return {block.function: block.calls for block in report.blocks if block.function}


def share(block):
    return block["calls"]["samples-pcnt"]


def test_it_records_then_measures_and_says_so(machine, hotspots):
    report = drill(
        machine, f"--top 2 --pre 'echo pre >> runs' --post 'echo post >> runs' {hotspots}"
    )
    assert calls(report) == {"heavy": 40, "light": 200}
    assert share(report["heavy"]) == pytest.approx(75, abs=8)
    assert share(report["light"]) == pytest.approx(25, abs=8)
    assert "runs twice" in report.result.stderr
    assert machine.read("runs").split() == ["pre", "run", "post"] * 2
    assert not machine.exists("perf.data")


def test_the_table_is_by_samples_and_its_closer_look_runs(machine, hotspots):
    argument = "it's $(touch x)\x1b"
    text = machine.run(["perf", "funcstat", "drill", "--top=2", hotspots, argument]).stderr
    lines = [line.split() for line in text.splitlines()]
    titles = next(line for line in lines if line[:1] == ["function"])
    assert {"samples", "calls", "task-clock/call", "p99"} <= set(titles)
    rows = lines[lines.index(titles) + 1 :][:2]
    assert [(row[4], row[0]) for row in rows] == [("40", "heavy"), ("200", "light")]
    assert "\x1b" not in text
    closer = text.split("For a closer look:")[1].strip().splitlines()[1]
    words = machine.run(["bash", "-c", f"printf '%s\\0' {closer}"]).stdout.split("\0")
    assert words[-3:] == [hotspots, argument, ""]
    assert "'heavy' (hotspots)" in machine.run(["bash", "-c", closer]).stderr
    assert not machine.exists("x")


def test_a_recording_gives_samples_and_never_a_command(machine, hotspots):
    record(machine, hotspots)
    assert calls(drill(machine, f"--input perf.data --top 1 {hotspots}")) == {"heavy": 40}
    assert machine.read("runs") == "run\n" * 2
    assert calls(drill(machine, "--input perf.data --top 1 true")) == {"heavy": 0}
    assert machine.read("runs") == "run\n" * 2


@pytest.mark.parametrize("options", ["-z", "--buildid-mmap", "-e cpu-clock,page-faults", "-g"])
def test_kinds_of_recording(machine, hotspots, options):
    record(machine, hotspots, options)
    assert calls(drill(machine, f"--input perf.data --top 1 {hotspots}")) == {"heavy": 40}


def test_a_recording_that_went_through_a_pipe(machine, hotspots):
    machine.run(f"perf record -q -o - {hotspots} > perf.data")
    assert calls(drill(machine, f"--input perf.data --top 1 {hotspots}")) == {"heavy": 40}


def test_a_stripped_file_is_grouped_by_its_unwind_entries(machine, hotspots):
    symbols = [line.split() for line in machine.run(f"nm {hotspots}").stdout.splitlines()]
    address = {words[-1]: f"0x{words[0].lstrip('0')}" for words in symbols}
    machine.run(f"strip {hotspots}")
    report = drill(machine, f"--top 2 {hotspots}")
    assert calls(report) == {address["heavy"]: 40, address["light"]: 200}


def test_filters_and_children(machine, hotspots):
    record(machine, hotspots, "--call-graph dwarf -F 499")
    given = "--input perf.data"
    light = drill(machine, f"{given} --symbols light,absent {hotspots}")
    assert calls(light) == {"light": 200}
    assert share(light["light"]) == pytest.approx(25, abs=8)
    inclusive = drill(machine, f"{given} --children --symbols driver,heavy {hotspots}")
    assert calls(inclusive) == {"driver": 10, "heavy": 40}
    assert 95 < share(inclusive["driver"]) <= 100
    assert calls(drill(machine, f"{given} --children --top 2 {hotspots}")) == calls(inclusive)


def test_children_skips_the_start_up_of_a_stripped_program(machine, hotspots):
    machine.run(f"strip {hotspots}")
    assert sorted(calls(drill(machine, f"--children --top 2 {hotspots}")).values()) == [10, 40]


SERVER = """
#include "workload.h"
static volatile unsigned long sink;
NOINLINE unsigned long mix(unsigned long x)
{
    for (int i = 0; i < 6; i++)
        x = (x ^ x >> 13) * 0x9e3779b97f4a7c15 + sink;
    return x;
}
NOINLINE void request(void) { for (int i = 0; i < 200000; i++) sink = mix(sink + i); }
NOINLINE void poll_once(void) { request(); BARRIER(); }
NOINLINE void event_loop(long n) { perror("ready"); while (n--) poll_once(); BARRIER(); }
NOINLINE void serve(long n) { event_loop(n); BARRIER(); }
int main(int argc, char **argv) { serve(argc > 1 ? atol(argv[1]) : -1); }
"""


def test_a_function_too_short_for_uprobes_gives_way_to_its_caller(machine):
    program = machine.build("server.c", text=SERVER, flags="-O2 -funroll-loops")
    report = drill(machine, f"--user-probe=uprobe --top 1 {program} 100")
    assert calls(report) == {"request": 100}
    assert share(report["request"]) > 80
    assert "in place of mix (server), whose calls are too short" in report.text


def test_children_skips_what_was_already_running(machine):
    target = machine.start(machine.build("server.c", text=SERVER, flags="-O2 -funroll-loops"))
    target.wait_for_output("ready")
    report = drill(machine, f"--children --top 1 -p {target.pid} -- sleep 0.5")
    assert {"poll_once", "request"} <= set(calls(report)) <= {"poll_once", "request", "mix"}
    assert "event_loop: it was already running" in report.text
    assert "runs twice" not in report.result.stderr


def test_the_commands_offered_for_a_running_process_work(machine, hotspots):
    target = machine.start(f"{hotspots} forever")
    text = machine.run(f"perf funcstat drill --top 1 -p {target.pid} -- sleep 0.3").stderr
    offered = [line for line in text.splitlines() if line.startswith("   perf funcstat -f")]
    assert offered
    assert all("'heavy' (hotspots)" in machine.run(line).stderr for line in offered)


def test_a_library_that_was_deleted_under_a_running_process(machine):
    text = "static volatile long sink; void spin(void) { for (int i = 0; i < 999999; i++) sink++; }"
    library = machine.build("spin.c", text=text, name="libspin.so", flags="-O2 -shared -fPIC")
    text = (
        '#include <stdio.h>\nvoid spin(void); int main(void) { perror("ready"); for (;;) spin(); }'
    )
    target = machine.start(machine.build("spins.c", text=text, libs="-lspin -Wl,-rpath,$ORIGIN"))
    target.wait_for_output("ready")
    machine.run(f"rm {library}")
    report = drill(machine, f"--top 1 -p {target.pid} -- sleep 0.3")
    assert (report["spin"].object, report["spin"].calls > 0) == ("libspin.so", True)


QUIRKS = """
#include "workload.h"
static volatile long sink;
#define SPIN(turns) for (long i = 0; i < (turns); i++) sink++
NOINLINE void naps(void) { SPIN(2000000); usleep(40000); }
NOINLINE void faults(void) { SPIN(500000); take_page_faults(2000); }
NOINLINE void erratic(int n) { SPIN(n % 20 ? 20000 : 2000000); }
int main(void)
{
    for (int i = 0; i < 5; i++) { naps(); faults(); }
    for (int n = 0; n < 200; n++) erratic(n);
}
"""


def test_it_says_what_stands_out_and_each_command_runs(machine):
    program = machine.build("quirks.c", text=QUIRKS)
    text = machine.run(f"perf funcstat drill --symbols naps,faults,erratic {program}").stderr
    advice = [part.split("\n") for part in text.split("   # ")[1:]]
    for start in ("naps is off the CPU", "faults takes a page fault", "erratic has a long tail"):
        command = next(lines[1] for lines in advice if lines[0].startswith(start))
        assert start.split()[0] in machine.run(command).stderr
    assert "erratic takes a page fault" not in text


def test_a_rebuilt_binary_is_noticed(machine, hotspots):
    record(machine, hotspots)
    rebuilt = machine.build("hotspots.c", name="rebuilt", flags="-O1 -DROUNDS=1000")
    machine.run(f"mv {rebuilt} {hotspots}")
    command = "env HOME=$PWD perf funcstat drill"
    options = "--input perf.data --top 2 --max-overhead none"
    by_name = machine.stat(f"{options} {hotspots}", command=command)
    assert calls(by_name) == {"heavy": 40, "light": 200}
    assert "build-id differs" in by_name.text
    machine.run("rm -r .debug")
    refused = machine.run(f"{command} --input perf.data --dsos hotspots {hotspots}", check=False)
    assert (refused.status, "build-id has changed" in refused.stderr) == (255, True)


@with_uprobes
def test_only_frequent_calls_go_under_the_budget(machine, hotspots):
    report = drill(machine, f"--children --symbols main,heavy,tiny {hotspots} tiny", timeout=60)
    assert report["tiny"]["calls"]["estimated"] is True
    assert "many times too low" in report.text
    for name, count in (("main", 1), ("heavy", 40)):
        assert (report[name].calls, report[name].value("calls-unfinished")) == (count, 0)
        assert not any(row.get("estimated") for row in report[name].rows)


@with_uprobes
def test_a_function_that_is_frequent_later_joins_the_budget(machine):
    text = """
        static volatile long sink;
        #define FUNCTION(name) __attribute__((noinline)) void name(long calls)
        FUNCTION(first) { while (calls--) sink++; }
        FUNCTION(second) { while (calls--) sink--; }
        FUNCTION(repeat) { for (long i = 0; i < 2 * calls; i++) (i < calls ? first : second)(9); }
        int main(void) { repeat(30000000); }
    """
    program = machine.build("phases.c", text=text)
    report = drill(machine, f"--symbols first,second,repeat {program}", timeout=60)
    assert [report[name]["calls"].get("estimated") for name in ("first", "second")] == [True] * 2
    assert (report["repeat"].calls, report["repeat"]["calls"].get("estimated")) == (1, None)


@with_patches
def test_patched_calls_are_exact_however_frequent(machine):
    text = """
        static volatile long sink;
        __attribute__((noinline)) void tiny(long turns) { while (turns--) sink++; }
        int main(void) { for (long i = 0; i < 20000000; i++) tiny(8 + i % 2); }
    """
    report = drill(machine, f"--symbols tiny {machine.build('tiny.c', text=text)}", timeout=60)
    tiny = report["tiny"]
    assert (tiny.calls, tiny["calls"].get("estimated")) == (20000000, None)
    assert tiny["task-clock"]["estimated"] is True
    assert "so that calls are exact" in report.text
    assert "no call was in the sample" not in report.text


@with_patches
def test_a_function_that_takes_no_patch_does_not_cost_the_others_theirs(machine):
    text = r"""
        asm(".text; .globl stubborn; .type stubborn, @function; stubborn: .cfi_startproc\n"
            "1: jrcxz 2f; loop 1b; 2: ret; .cfi_endproc; .size stubborn, . - stubborn");
        void stubborn(long, long, long, long turns);
        static volatile long sink;
        __attribute__((noinline)) void plain(long turns) { while (turns--) sink++; }
        int main(void) { for (int i = 0; i < 200000; i++) { plain(200); stubborn(0, 0, 0, 200); } }
    """
    report = drill(machine, f"--symbols plain,stubborn {machine.build('mixed.c', text=text)}")
    assert calls(report) == {"plain": 200000}
    assert "stubborn: it cannot be patched" in report.text


def test_what_cannot_be_probed_is_listed_with_the_reason(machine):
    text = "#include <time.h>\nint main(void) { struct timespec t;"
    text += " for (int i = 0; i < 9000000; i++) clock_gettime(CLOCK_MONOTONIC, &t); }"
    clock = machine.build("clock.c", text=text)
    table = machine.run(f"perf funcstat drill --top 1 {clock}").stderr
    assert "left out:" in table
    assert "([vdso])" in table
    assert "in no file" in " ".join(table.split())


def test_a_running_process(machine, hotspots):
    target = machine.start(f"{hotspots} forever")
    machine.wait_until(lambda: machine.exists("runs"))
    report = drill(machine, f"--top 2 --timeout 1000 -p {target.pid}")
    assert report["light"].calls == pytest.approx(5 * report["heavy"].calls, abs=10)
    assert report["heavy"].calls > 5
    assert machine.read("runs") == "run\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--input absent.data", 255, "cannot read absent.data"),
        ("--input junk.data", 255, "not a whole recording"),
        ("--input cut.data", 255, "cut.data"),
        ("--input perf.data --children", 255, "record with -g"),
        ("--input perf.data --symbols absent", 255, "matches --dsos and --symbols"),
        ("--top 0", 129, "above 0"),
        ("-f heavy", 255, "--symbols"),
        ("-e no-such-event", 129, "no-such-event"),
        ("--html absent/page.html", 255, "absent/page.html"),
    ],
)
def test_bad_input_is_refused_before_the_command_runs(
    machine, hotspots, arguments, status, message
):
    record(machine, hotspots)
    machine.run("rm runs; seq 1000 > junk.data; head -c 3000 perf.data > cut.data")
    result = machine.run(f"perf funcstat drill {arguments} {hotspots}", check=False)
    assert (result.status, message in result.stderr) == (status, True), result.stderr
    assert not machine.exists("runs")


@pytest.mark.on("x86-6.12")
def test_kernel_functions(machine):
    report = drill(
        machine, "--top 3 --dsos '[kernel.kallsyms]' dd if=/dev/zero of=/dev/null bs=1M count=300"
    )
    assert {block.object for block in report.blocks if block.function} == {"kernel"}
    assert max(calls(report).values()) >= 30


@pytest.mark.parametrize(
    ("command", "library"),
    [("xz -kf numbers", "liblzma"), (f"sqlite3 :memory: {shlex.quote(SQL)}", "libsqlite3")],
    ids=["xz", "sqlite3"],
)
def test_counts_agree_with_callgrind(machine, command, library):
    """The recording is of a larger job, and there is no budget, so that nothing is estimated."""
    machine.run("seq 100000 > numbers")
    record(machine, command)
    machine.run("seq 300 > numbers")
    command = command.replace("60000", "200")
    file = next(
        word
        for word in machine.run(f"ldd $(which {command.split()[0]})").stdout.split()
        if f"/{library}" in word
    )
    file = machine.run(f"realpath {file}").stdout.strip()
    report = drill(machine, f"--input perf.data --dsos {file} --max-overhead none {command}")
    profile = callgrind.run(machine, command)
    found = calls(report)
    assert len(found) == 5
    assert not any(row.get("estimated") for row in report.rows)
    for name, count in found.items():
        stripped = name.startswith("0x")
        assert count in (
            profile.entries(file, int(name, 16)) if stripped else {profile.calls(file, name)}
        ), name
    assert sum(found.values()) > 500


def test_an_output_that_names_the_input_is_refused(machine, hotspots):
    record(machine, hotspots)
    machine.run("cp perf.data copy; ln -s perf.data symbolic; ln perf.data hard")
    for output, option in [
        ("-o perf.data", "-o"),
        ("-o hard --append", "-o"),
        ("--log-fd 3 3>>perf.data", "--log-fd"),
        ("--html symbolic", "--html"),
        ("--per-call=./perf.data", "--per-call"),
        ("--trace-json hard", "--trace-json"),
    ]:
        command = f"perf funcstat drill --input perf.data {output} {hotspots}"
        result = machine.run(command, check=False)
        assert (result.status, result.stdout) == (255, "")
        assert f"{option} would overwrite perf.data, the recording of --input" in result.stderr
        assert machine.run("cmp perf.data copy", check=False).status == 0
