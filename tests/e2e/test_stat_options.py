# SPDX-License-Identifier: GPL-2.0
"""Every option of perf stat either works with -f, or is refused by name."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT, obedient
from harness.arguments import passed_to_stat
from harness.engines import with_both_engines
from harness.obedient import Control, Obedient

pytestmark = pytest.mark.on("host")

# Each with arguments that perf's own parser takes.
REFUSED = {
    "affinity": "",
    "bpf-attr-map": "=map",
    "bpf-counters": "",
    "bpf-prog": "=1",
    "iostat": "",
    "per-cache": "",
    "per-cluster": "",
    "per-core": "",
    "per-die": "",
    "per-node": "",
    "per-socket": "",
    "percore-show-thread": "",
    "pmu-filter": "=software",
    "record-tpebs": "",
    "smi-cost": "",
    "tpebs-mode": "=mean",
}


@pytest.fixture
def program(machine):
    return machine.build("faults.c")


def calls_of(report):
    return [row.value for row in report.rows if row["event"] == "calls"]


def listed_options(machine, command="stat"):
    """(short, long) for each line of the command's -h."""
    usage = machine.run(f"perf {command} -h", check=False).stderr
    return re.findall(r"^    (?:(-\w), |    )--([\w-]+)", usage, re.MULTILINE)


def has_option(text, short, long):
    spelling = "|".join(filter(None, [short, f"--{long}", f"--no-{long}"]))
    return bool(re.search(rf"(?<![\w-])({spelling})(?![\w-])", text))


def test_every_option_is_refused_or_tested_and_documented(machine):
    files = Path(__file__).parent.glob("test_*.py")
    passed = "\n".join(passed_to_stat(path.read_text()) for path in files)
    manual = (ROOT / "Documentation/perf-funcstat.txt").read_text()
    source = (ROOT / "tools/perf/util/funcstat/glue/stat/hook.c").read_text()
    ours = (ROOT / "tools/perf/builtin-funcstat.c").read_text()
    ours += (ROOT / "tools/perf/util/funcstat/glue/diff.h").read_text()
    commands = "stat", "funcstat drill", "funcstat compare"
    options = {option for command in commands for option in listed_options(machine, command)}
    assert len(options) > 60 and ("", "top") in options
    for short, long in options:
        assert f'"{long}"' in source + ours or f"({long}," in ours, f"--{long} is in no list"
        assert has_option(manual, short, long), f"--{long} is not in the manual"
    untested = {long for short, long in options if not has_option(passed, short, long)}
    assert untested - REFUSED.keys() == set()


SAMPLE_TESTS = '''
"""--module-docstring"""
USED, UNUSED = "--constant", "--unused-constant"

def measure(machine, options):
    """perf stat --docstring"""
    return machine.run(f"perf stat {options} {USED}")

@pytest.mark.parametrize("option, message", [("--parameter", "--expected-message")])
def test_one(machine, option, message):
    # machine.stat("--comment")
    unused = "--unused-variable"
    program = machine.build("a.c", flags="--compiler")
    machine.run(f"ls --other-program {program}")
    for extra, expected in [("--loop", "--expected-output")]:
        report = machine.stat(f"--direct {option} {extra} {program}")
        assert message + expected + "--compared" in report.text, "--assertion"
    measure(machine, "--through-helper")

def test_two(machine):
    option = "--same-name"
'''


def test_an_option_counts_as_tested_only_if_a_test_passes_it():
    passed = passed_to_stat(SAMPLE_TESTS)
    mentioned = re.findall(r"--([\w-]+)", SAMPLE_TESTS)
    counted = {long for long in mentioned if has_option(passed, "", long)}
    assert counted == {"constant", "parameter", "loop", "direct", "through-helper"}


def test_refused_options(machine, program):
    present = {long for _, long in listed_options(machine)}
    options = [f"--{name}{REFUSED[name]}" for name in sorted(REFUSED.keys() & present)]
    for option in [*options, "--no-scale"]:
        result = machine.run(f"perf stat -f hot {option} {program}", check=False)
        assert (result.status, result.stdout) == (129, "")
        # On a machine without the hardware, perf's parser has refused --iostat already.
        assert f"{option.split('=')[0]} does not work with -f" in result.stderr or (
            option == "--iostat" and option in result.stderr
        )


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-f hot record", "perf stat record does not work with -f"),
        ("record -f hot", "perf stat record cannot store"),
        ("--raw", "--raw needs -f"),
        ("--self", "--self needs -f"),
        ("--hist", "--hist needs -f"),
        ("--html page", "--html needs -f"),
        ("--max-calls 5", "--max-calls needs -f"),
        ("--max-overhead 5", "--max-overhead needs -f"),
        ("--user-probe auto", "--user-probe needs -f"),
        ("--exit-probe auto", "--exit-probe needs -f"),
        ("--kernel-probe auto", "--kernel-probe needs -f"),
        ("--start hot", "--start hot needs a --stop"),
        ("--stop hot", "--stop hot needs a --start"),
        ("--by id", "--by needs -f FUNC"),
        *[(f"-f hot --user-probe={v}", "auto, patch or uprobe") for v in ("", "patc", "uprobes")],
        ("-f hot --exit-probe both", "auto, sites or return"),
        ("-f hot --kernel-probe any", "auto, fentry or kprobe"),
        *[(f"-f hot --max-calls={n}", "whole number") for n in ("0", "-1", "1k", "", "9" * 20)],
        *[(f"-f hot --max-overhead={n}", "percentage") for n in ("0", "101", "nan", "5,5", "")],
        ("-f hot -o report --log-fd 2", "cannot be used together"),
        ("-f hot -x, -j", "cannot be used together"),
        ("-f hot -x, -B", "cannot be used together"),
        ("-f hot -A --per-thread", "cannot be used together"),
        ("-f hot -I 100 --timeout 100", "cannot be used together"),
        ("-f hot -a -p $$", "-p and -a cannot be used together"),
        ("-f hot -p $$ -t $$", "-p and -t cannot be used together"),
        ("-f hot -p $$ -G /", "cannot be used together with -p"),
        ("-f hot -a --no-inherit", "--no-inherit needs"),
        ("-f hot --table", "--table needs -r"),
        ("-f hot -r -1", "-r takes"),
        ("-f hot --timeout 5", "at least 10 ms"),
        ("-f hot --interval-count 2", "--interval-count needs -I"),
        ("-f hot -I 100 --interval-clear", "--interval-clear needs the report to go to a terminal"),
        ("-f hot -D -1", "needs --control"),
    ],
)
def test_usage_errors(machine, program, arguments, message):
    result = machine.run(f"perf stat {arguments} {program}", check=False)
    assert result.status in (129, 255) and result.stdout == ""
    assert message in result.stderr
    assert not machine.exists("perf.data")


@pytest.mark.parametrize(
    "command, outputs, options",
    [
        ("stat -f hot", "-o kept --html kept", "-o and --html"),
        ("stat -f hot", "-o kept --append --html ./dir/../kept", "-o and --html"),
        ("stat -f hot", "-o new --html ./new", "-o and --html"),
        ("stat -f hot", "--html symbolic --per-call=kept", "--html and --per-call"),
        ("stat -f hot", "--html hard --trace-json kept", "--html and --trace-json"),
        ("stat -f hot", "--log-fd 3 --html kept 3>>kept", "--log-fd and --html"),
        ("funcstat drill", "-o kept --html hard", "-o and --html"),
        ("funcstat drill", "--per-call=new --trace-json new", "--per-call and --trace-json"),
    ],
)
def test_two_outputs_to_one_file_are_refused(machine, program, command, outputs, options):
    machine.write("kept", "precious")
    machine.run("mkdir dir; ln -s kept symbolic; ln kept hard")
    result = machine.run(f"perf {command} {outputs} {program}", check=False)
    assert (result.status, result.stdout) == (255, "")
    assert f"two outputs, {options}, go to the file" in result.stderr
    assert "give each a file of its own" in result.stderr
    assert machine.read("kept") == "precious" and not machine.exists("new")


def test_outputs_may_share_a_device_or_a_pipe(machine, program):
    outputs = "-o {0} --html {0} --per-call={0} --trace-json {0}"
    assert machine.run(f"perf stat {outputs.format('/dev/null')} -f hot {program}").stdout == "OK\n"
    piped = machine.run(f"perf stat {outputs.format('/dev/stdout')} -f hot {program} 7 | cat")
    assert "</html>" in piped.stdout and re.search(r"^ +7 +calls", piped.stdout, re.MULTILINE)


def test_without_our_options_perf_stat_is_unchanged(machine):
    # Each of these also begins an option of ours.
    result = machine.run("perf stat --b=1 true", check=False)
    assert "Ambiguous option" in result.stderr and "--by" not in result.stderr.splitlines()[0]
    result = machine.run("perf stat --r 2 --h --fie , -e page-faults true", check=False)
    assert "unknown option" not in result.stderr
    assert (
        ",page-faults," in machine.run("perf stat --rep 2 --h --fie , --e page-faults true").stderr
    )
    result = machine.run("perf stat -a -G / true", check=False)
    assert (result.status, result.stderr.splitlines()[0]) == (
        129,
        "must define events before cgroups",
    )


@with_both_engines
def test_repeats(machine, program):
    machine.write("n", "0")
    script = f"n=$(($(cat n) + 10)); echo $n > n; {program} $n 2"
    hot = machine.stat(f"-r 3 -f {program}:hot -- sh -c '{script}'")["hot"]
    assert (hot.calls, hot["calls"]["runs"]) == (20, [10, 20, 30])
    assert 40 <= hot.value("page-faults") <= 42
    text = machine.run(f"perf stat -r 3 --table --sync --scale -f hot {program} 77").stderr
    assert re.search(r"^ +77 +calls", text, re.MULTILINE)
    assert len(re.findall(r"^ +[\d.]+ \([-+][\d.]+\) #", text, re.MULTILINE)) == 3


@pytest.mark.parametrize("runs, reports", [(0, [4, 4]), (9, [4])])
def test_repeats_that_are_interrupted(machine, program, runs, reports):
    script = f"echo >> runs; {program} 4; [ $(wc -l < runs) = 3 ] || exit 0; echo third; exec cat"
    perf = machine.start_stat(f"-r {runs} -f {program}:hot -- sh -c '{script}'")
    perf.wait_for_output("third")
    perf.signal(signal.SIGINT, group=True)
    report = perf.wait(check=False)
    assert report.result.status == 128 + signal.SIGINT
    # Without a count, each run has a report of its own, and so does the one that was cut short.
    assert calls_of(report) == reports + [4] * (not runs)
    assert ("only 2 of 9 runs" in report.text) == bool(runs)


@with_both_engines
def test_pre_and_post_surround_each_run_and_are_not_measured(machine, program):
    machine.run(f"mv {program} built")
    pre = f"[ -e {program} ] || cp built {program}; echo pre; {program} 1000"
    report = machine.stat(f"-r 2 --pre '{pre}' --post 'echo post' -f hot {program} 6")
    assert report.result.stdout.split() == ["pre", "OK", "OK", "post"] * 2
    assert report["hot"]["calls"]["runs"] == [6, 6]


@pytest.mark.parametrize("rebuild", ["cp other faults", "cp other new; mv new faults"])
def test_a_program_that_changes_between_runs_is_refused(machine, program, rebuild):
    machine.build("faults.c", name="other", flags="-O0")
    report = machine.stat(f"-r 2 --post '{rebuild}' -f hot {program} 6", check=False)
    assert (report.result.status, report.result.stdout, report["hot"].calls) == (255, "OK\n", 6)
    assert "has changed" in report.result.stderr


@with_both_engines
def test_intervals_add_up_to_their_summary(machine):
    perf = machine.start_stat(f"-I 20 --summary -f hot {obedient.build(machine)}")
    target = Obedient(perf)
    for count in (1, 10, 100):
        target.do(f"call {count}")
        seen = machine.read(perf.json).count("\n")
        machine.wait_until(lambda seen=seen: machine.read(perf.json).count("\n") > seen + 40)
    perf.close_stdin()
    report = perf.wait()
    *intervals, summary = calls_of(report)
    assert (sum(intervals), summary) == (111, 111)
    assert len([calls for calls in intervals if calls]) >= 3
    *intervals, summary = [row.value for row in report.rows if row["event"] == "page-faults"]
    assert 222 <= sum(intervals) == summary <= 224


@with_both_engines
def test_interval_count_ends_the_measuring_but_not_the_command(machine):
    perf = machine.start_stat(f"-I 20 --interval-count 3 -f hot {obedient.build(machine)}")
    target = Obedient(perf)
    machine.wait_until(lambda: machine.read(perf.json).count('"calls"') == 3)
    # Patches stay in, idle, until perf ends.
    assert target.is_probed() == (machine.engine == "patch")
    perf.send("call 5\nexit 4\n")
    report = perf.wait(check=False)
    assert (calls_of(report), report.result.status) == ([0, 0, 0], 4)


def test_csv_summary(machine, program):
    command = f"perf stat -x '\\t' -I 60000 --summary -f hot {program} 12"
    for option, labelled in [("", True), ("--no-csv-summary", False)]:
        text = machine.run(command.replace("-f", f"{option} -f")).stderr
        interval, summary = [line.split("\t") for line in text.splitlines() if "\tcalls\t" in line]
        assert "12" in interval and "12" in summary
        assert ("summary" in map(str.strip, summary)) == labelled


def test_timeout_ends_a_command_but_not_a_process(machine):
    program = obedient.build(machine)
    perf = machine.start_stat(f"--timeout 1500 -f hot {program}")
    perf.send("call 8\n")
    target = Obedient(machine.start(program))
    assert machine.stat(f"--timeout 50 -f hot -p {target.pid}")["hot"].calls == 0
    assert not target.is_probed()
    report = perf.wait(check=False)
    assert (report["hot"].calls, report.result.status) == (8, 128 + signal.SIGTERM)


@with_both_engines
def test_delay(machine, program):
    early = machine.stat(f"-D 600000 -f hot {program}")
    assert early["hot"].calls == 0
    assert "nothing was measured" in early.text
    perf = machine.start_stat(f"--delay 50 -f hot {obedient.build(machine)}")
    target = Obedient(perf)
    perf.wait_for_output("Events enabled")
    target.do("call 3", "fork 10")
    perf.close_stdin()
    assert perf.wait()["hot"].calls == 13


@pytest.mark.parametrize("intervals", ["", "-I 600000 --summary"])
@with_both_engines
def test_control_is_acknowledged_once_it_has_taken_effect(machine, intervals):
    control = Control(machine)
    arguments = f"-D -1 {control.option} {intervals} -f hot {obedient.build(machine)}"
    target = Obedient(machine.start_stat(arguments))
    commands = ["ping", "enable", "disable", "enable page-faults", "enable"]
    for power, command in enumerate(commands):
        control.send(command)
        # Patches stay in, idle, while counting is off.
        stays = machine.engine == "patch" and power > 0
        assert target.is_probed() == (command == "enable" or stays)
        target.do(f"call {10**power}")
    control.send("evlist")
    target.process.close_stdin()
    report = target.process.wait()
    assert calls_of(report) == ([0, 10, 0, 10000, 10010] if intervals else [10010])
    assert "'enable page-faults' does not work with -f" in report.result.stderr
    assert "\ncontext-switches\n" in report.result.stderr


def test_no_merge_splits_by_cpu(machine, program):
    cpu = max(os.sched_getaffinity(0))
    report = machine.stat(f"--no-merge -f hot {program} 9", command=f"taskset -c {cpu} perf stat")
    calls = {row["cpu"]: row.value for row in report.rows if row["event"] == "calls" and row.value}
    assert calls == {str(cpu): 9}


@with_both_engines
def test_user_and_kernel_mode(machine, program):
    for option, faults in [("--all-user", 100), ("--all-kernel", 0)]:
        report = machine.stat(f"{option} -e page-faults -f hot {program} 50 2")
        assert [row.value for row in report.rows if "page-faults" in row["event"]] == [faults]


def test_filter(machine):
    program = machine.build("neighbour.c")
    for condition, writes in [("count == 1", 5), ("count == 2", 0)]:
        arguments = f"-e syscalls:sys_enter_write --filter '{condition}' -f hot {program} 5"
        assert machine.stat(arguments)["hot"].value("syscalls:sys_enter_write") == writes


@with_both_engines
def test_null_counts_only_calls_and_detailed_adds_events(machine, program):
    hot = machine.stat(f"-n -f hot {program} 9")["hot"]
    assert hot.calls == 9 and "page-faults" not in hot
    hot = machine.stat(f"-d -f hot {program} 9 1")["hot"]
    assert 9 <= hot.value("page-faults") <= 10 and "L1-dcache-loads" in hot


@pytest.mark.parametrize(
    "option", ["-T", "--topdown", "--topdown --td-level 2", "--cputype=nonesuch"]
)
def test_options_that_need_a_pmu_work_or_say_why_not(machine, program, option):
    report = machine.stat(f"{option} -f hot {program} 9", check=False)
    if report.result.status:
        assert report.result.stdout == ""
        assert re.search("cannot measure the metrics|cputype|top-down", report.result.stderr)
    else:
        assert report["hot"].calls == 9


def test_big_numbers(machine, program):
    machine.run("localedef -i en_US -f UTF-8 ./en_US.UTF-8")
    perf = f"LOCPATH={machine.dir} LC_ALL=en_US.UTF-8 perf"
    for option, calls in [("", "1,234"), ("-B", "1,234"), ("--no-big-num", "1234")]:
        text = machine.run(f"{perf} stat {option} -f hot {program} 1234 0").stderr
        assert re.search(rf"^ +{calls} +calls", text, re.MULTILINE)


@with_both_engines
def test_raw_leaves_the_probes_cost_in(machine, program):
    corrected, raw = (
        machine.stat(f"{option} -f hot {program} 1000 0")["hot"]["duration_time"]
        for option in ("", "--raw")
    )
    assert corrected["probe-cost"] > 0 and corrected.value < corrected["raw-value"]
    assert raw.value == raw["raw-value"] > 0


def test_histogram_and_page(machine, program):
    text = machine.run(f"perf stat --hist=page-faults --html page -f hot {program} 4321 2").stderr
    plain = machine.run(f"perf stat -f hot {program} 4321 2").stderr
    assert len(re.findall("4,?32[01]", text)) > len(re.findall("4,?32[01]", plain))
    assert re.search("4,?321", machine.read("page"))
