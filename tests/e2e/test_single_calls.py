# SPDX-License-Identifier: GPL-2.0
"""--per-call, --min-duration, --slowest and --trace-json."""

import csv
import json
import re
import signal
import subprocess

import pytest

from harness.obedient import attach

host = pytest.mark.on("host")
ODD_NAME = r'=odd,"\x1b[1m\x0a'


@pytest.fixture
def program(machine):
    return machine.build("laggards.c", flags="-O2 -g -fomit-frame-pointer")


def functions(call):
    return [frame.get("function") for frame in call["stack"]]


def check_slowest(report):
    assert [call["slowest"] for call in report.slowest] == [1, 2, 3]
    callers = ["from_thread", "from_child", "from_main"]
    for call, caller, sleeps in zip(report.slowest, callers, (3, 2, 1), strict=True):
        assert functions(call)[:2] == ["serve", caller]
        assert call["values"]["duration_time"] >= sleeps * 29e6
        assert call["stack-whole"] is True and "warnings" not in call
    assert report.slowest[2]["stack"][1]["line"].startswith("laggards.c:")
    assert functions(report.slowest[2])[-1] == "_start"


@host
def test_lines_come_from_a_debuglink(machine, tmp_path):
    full = machine.compile("laggards.c", flags="-O2 -g -fomit-frame-pointer")
    objcopy, stripped, debug = machine.tool("objcopy"), tmp_path / "bare", tmp_path / "bare.debug"
    subprocess.check_call([objcopy, "--only-keep-debug", full, debug])
    subprocess.check_call([objcopy, "--strip-all", f"--add-gnu-debuglink={debug}", full, stripped])
    machine.put(debug, ".debug/bare.debug")
    check_slowest(machine.stat(f"--slowest 3 -f serve {machine.put(stripped)} mixed"))


def test_records_add_up_to_the_totals(machine, program):
    report = machine.stat(f"-e page-faults --per-call --slowest 3 -f serve {program} mixed")
    calls = report.single_calls
    assert report.text.startswith('{"funcstat-format"')
    assert len(calls) == report["serve"].calls == 203
    assert sum(call["values"]["page-faults"] for call in calls) == report["serve"].value(
        "page-faults"
    )
    assert [call["time"] for call in calls] == sorted(call["time"] for call in calls)
    first, in_thread, in_child = calls[100:103]
    assert first["tid"] == first["pid"] == in_thread["pid"] != in_thread["tid"]
    assert in_child["tid"] == in_child["pid"] != first["pid"]
    assert in_thread["values"]["page-faults"] in (3, 4)
    assert {call["end"] for call in calls} == {"returned"}
    check_slowest(report)


@host
def test_slowest_of_a_running_process(machine, program):
    target = machine.start(f"{program} mixed wait")
    target.wait_for_output("ready")
    perf = attach(machine, f"--slowest 3 -f serve -p {target.pid}")
    target.send("\n")
    target.wait()
    check_slowest(perf.wait())


@pytest.mark.on("host", "x86-6.12")
def test_slowest_of_the_whole_system(machine):
    program = machine.build("laggards.c", static=True)
    check_slowest(machine.stat(f"-a --slowest 3 -f {program}:serve {program} mixed"))


@host
def test_slowest_are_those_of_the_stream(machine, program):
    report = machine.stat(f"-n --per-call --slowest 50 -f leaf {program} flood 20000")
    durations = sorted(call["values"]["duration_time"] for call in report.single_calls)
    assert len(durations) == 20000
    assert [call["values"]["duration_time"] for call in report.slowest] == durations[:-51:-1]


@host
def test_min_duration_leaves_the_totals_alone(machine, program):
    report = machine.stat(f"--per-call --slowest 9 --min-duration 29.5ms -f serve {program} mixed")
    assert report["serve"].calls == 203
    slept = [call for call in report.single_calls if call["values"]["page-faults"]]
    assert len(slept) == 3 and len(report.single_calls) == len(report.slowest) < 9


@host
@pytest.mark.needs("smp")
def test_cpus_at_entry_and_exit(machine):
    program = machine.build("cpu-hopper.c")
    report = machine.stat(
        f"--per-call -f hop {program}", command="sh -c 'echo 0 1 | \"$@\"' - perf stat"
    )
    assert [(call["start-cpu"], call["end-cpu"]) for call in report.single_calls] == [(0, 1)] * 10


@host
def test_unfinished_call(machine, program):
    report = machine.stat(f"--per-call --slowest 1 -f serve {program} stuck")
    (call,), (slowest,) = report.single_calls, report.slowest
    assert (call["end"], call["comm"], "end-cpu" in call) == ("unfinished", "laggards", False)
    assert (slowest["stack"], slowest["stack-whole"]) == ([], False)


@host
def test_text_and_csv_keep_a_threads_name_as_text(machine, program):
    options = f"-e page-faults --min-duration 89ms --slowest 1 -f serve {program} mixed"
    text = machine.run(f"perf stat --per-call {options}").stderr
    assert "\033" not in text
    line = rf"^ +\d+\.\d{{9}}  {re.escape(ODD_NAME)}-\d+ +[\d>]+ +[34] +[\d.]+ ms  serve$"
    assert len(re.findall(line, text, re.MULTILINE)) == 2
    assert re.search(r"^ +from_thread \(laggards\) laggards.c:\d+$", text, re.MULTILINE)

    machine.run(f"perf stat --per-call=calls.csv {options}")
    row = next(csv.DictReader(machine.read("calls.csv").splitlines()))
    assert (row["function"], row["object"], row["end"]) == ("serve", "laggards", "returned")
    assert row["comm"] == ODD_NAME.replace("=", r"\x3d")
    assert row["page-faults"] in ("3", "4") and int(row["duration_time"]) >= 89e6


@host
def test_trace_events_nest(machine, program):
    report = machine.stat(f"--per-call --trace-json trace.json -f serve,from_main {program} mixed")
    trace = json.loads(machine.read("trace.json"))
    slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == 204 and trace["otherData"] == {"records-dropped": 0}
    inner, outer = slices[100:102]
    assert (inner["name"], outer["name"], inner["tid"]) == ("serve", "from_main", outer["tid"])
    assert outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    assert inner["dur"] >= 30000
    faults = [each["args"]["values"]["page-faults"] for each in slices]
    assert faults == [call["values"]["page-faults"] for call in report.single_calls]
    names = [event for event in trace["traceEvents"] if event["name"] == "thread_name"]
    assert len({event["tid"] for event in names}) == 3


@host
def test_a_pairs_records_have_their_keys(machine):
    program = machine.build("steps.c")
    pair = "--start syscalls:sys_enter_getpgid --stop syscalls:sys_enter_getsid --by pid"
    report = machine.stat(f"--per-call {pair} {program} '(5' 2 ')' '(7' 4 ')'")
    found = [(call["key"], call["values"]["page-faults"]) for call in report.single_calls]
    assert found == [("5", 2), ("7", 4)]


@host
def test_a_full_ring_buffer_changes_no_total(machine, program):
    perf = machine.start_stat(f"-n --per-call=calls.json -f leaf {program} flood 200000 wait")
    perf.wait_for_output("ready")
    perf.signal(signal.SIGSTOP)
    perf.send("\n")
    perf.wait_for_output("OK")
    perf.signal(signal.SIGCONT)
    leaf = perf.wait()["leaf"]
    *records, last = map(json.loads, machine.read("calls.json").splitlines())
    assert leaf.calls == len(records) + last["records-dropped"] == 200000
    assert sum(bucket[2] for bucket in leaf["duration_time"]["histogram"]) == 200000
    assert any(text.startswith(f"{last['records-dropped']} records") for text in leaf.warnings)


@host
def test_a_full_disk_ends_only_the_stream(machine, program):
    report = machine.stat(f"--per-call=/dev/full -f serve {program} mixed", check=False)
    assert (report.result.status, report.result.stdout) == (255, "OK\n")
    assert report.result.stderr.count("cannot write /dev/full") == 1
    assert report["serve"].calls == 203


@host
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--min-duration 1ms", "needs --per-call"),
        ("--per-call --min-duration 5", "ns, us, ms or s"),
        ("--slowest 1001", "at most 1000"),
        ("--per-call=missing/calls", "cannot write to missing/calls"),
        ("--per-call=kept --trace-json kept", "two outputs"),
        ("--per-call=kept -o kept", "two outputs"),
    ],
)
def test_bad_options_lose_nothing(machine, program, options, message):
    machine.write("kept", "precious")
    result = machine.run(f"perf stat {options} -f serve {program} mixed", check=False)
    assert result.status != 0 and result.stdout == "" and message in result.stderr
    assert machine.read("kept") == "precious"


@host
def test_diff_reads_a_report_with_single_calls(machine, program):
    machine.run(f"perf stat -j -o a.json --per-call --slowest 2 -f serve {program} mixed")
    assert "203" in machine.run("perf funcstat diff --fail-above 1 a.json a.json").stdout


@pytest.mark.needs("pmu")
def test_cycles_and_faults_of_each_write(machine):
    program = machine.build("kernel_calls.c")
    options = "-e cycles,page-faults --per-call --slowest 1 -f sys_write"
    report = machine.stat(f"{options} {program} growing=5")
    values = [call["values"] for call in report.single_calls]
    assert [value["page-faults"] for value in values] == [1, 2, 3, 4, 5]
    cycles = [value["cycles"] for value in values]
    assert min(cycles) > 1000 and cycles[1:] == sorted(cycles[1:])
    assert sum(cycles) == report["sys_write"].value("cycles")


@pytest.mark.on("guest")
def test_a_kernel_functions_stack_goes_on_in_user_code(machine):
    program = machine.build("kernel_calls.c")
    for probe in ("auto", "kprobe"):
        options = f"-n --kernel-probe={probe} --slowest 1 -f vfs_write"
        stack = functions(machine.stat(f"{options} {program} writes=3").slowest[0])
        assert stack[0] in ("vfs_write", "ksys_write"), stack
        assert "main" in stack
