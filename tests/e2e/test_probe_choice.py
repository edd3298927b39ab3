# SPDX-License-Identifier: GPL-2.0
"""What the product says about which probes it used, and why."""

import json
import re

import pytest

from harness.names import symbols

pytestmark = [pytest.mark.on("host"), pytest.mark.needs("x86")]
NO_ROOM = "there is no room for a jump at its entry"


def build(machine, macro=None):
    return machine.build("own-code.c", name=macro or "plain", flags=f"-O2 -D{macro or 'PLAIN'}")


def of_run(report, words):
    (row,) = [row for row in report.rows if row["event"] == "probes-missed"]
    return [warning for warning in row["warnings"] if words in warning]


@pytest.mark.parametrize("asked, probe", [("auto", "patch"), ("patch",) * 2, ("uprobe",) * 2])
def test_the_report_names_what_the_target_saw(machine, asked, probe):
    report = machine.stat(f"--user-probe={asked} -f hot {build(machine)}")
    assert report.result.stdout == f"{probe} none none\n"
    assert (report["hot"].calls, report["hot"].probe) == (7, probe)
    assert not of_run(report, "not patches")
    assert "trampoline" not in report.text


def test_a_function_without_calls_has_what_was_planned(machine):
    report = machine.stat(f"--user-probe=auto -f hot,tight1 {build(machine)} 0")
    assert report.result.stdout == "patch uprobe none\n"
    assert [(block.calls, block.probe) for block in report.blocks] == [(0, "patch"), (0, "uprobe")]
    assert not of_run(report, "nested probes")


def test_a_pair_names_both_its_ends(machine):
    report = machine.stat(f"--start hot --stop syscalls:sys_enter_write {build(machine)} 1")
    assert [(block.calls, block.probe) for block in report.blocks] == [(1, "uprobe+tracepoint")]


def test_functions_that_refuse_patches_share_a_warning(machine):
    report = machine.stat(f"--user-probe=patch --self -f hot,tight1,tight2 {build(machine)}")
    assert report.result.stdout == "patch uprobe uprobe\n"
    assert [block.probe for block in report.blocks] == ["patch", "uprobe", "uprobe"]
    (fallback,) = of_run(report, "not patches")
    assert re.match(f"tight1(,| and) tight2 got uprobes, not patches, because {NO_ROOM};", fallback)
    (mixed,) = of_run(report, "the cost of the nested probes is not removed")
    assert "nor does --self" in mixed


def test_an_option_that_needs_uprobes_is_named(machine):
    report = machine.stat(f"--user-probe=patch --exit-probe=sites -f hot {build(machine)}")
    assert report.result.stdout == "uprobe none none\n"
    assert len(of_run(report, "hot got uprobes, not patches, because --exit-probe")) == 1


def test_processes_that_refuse_patches_share_a_warning(machine):
    plain, locks = build(machine), build(machine, "LOCKS")
    script = f"{plain}; {locks}; {locks}; true"
    report = machine.stat(f"--user-probe=patch -f libc:getppid sh -c '{script}'")
    assert report["getppid"].probe == "patch+uprobe"
    (warning,) = of_run(report, "not patches")
    assert "the process LOCKS got uprobes, not patches, because it may lock all" in warning
    assert not of_run(report, "nested probes")


def test_the_cost_of_uprobes_comes_with_their_reason(machine):
    report = machine.stat(f"--user-probe=auto -f tight1 {build(machine)} 20000")
    (cost,) = [warning for warning in report.warnings if "cost more than" in warning]
    assert cost.endswith(f"it has uprobes, not patches, because {NO_ROOM}")
    (slowdown,) = of_run(report, "slowed the command")
    assert slowdown.endswith(f"tight1 has uprobes, not patches, because {NO_ROOM}")


def test_a_running_process_is_pointed_to_patches(machine):
    target = machine.start(f"{build(machine)} 20000 wait")
    target.wait_for_output("ready")
    command = "sh -c 'echo attached; read line'"
    perf = machine.start_stat(f"-e task-clock -f hot -p {target.pid} {command}")
    perf.wait_for_output("attached")
    target.send("\n")
    assert target.wait().stdout.endswith("uprobe none none\n")
    perf.send("\n")
    (cost,) = [warning for warning in perf.wait().warnings if "cost more than" in warning]
    assert cost.endswith("--user-probe=patch")


def test_a_profiler_is_told_where_its_walks_stop(machine):
    script = f"{build(machine, 'WALKS')}; true"
    block = machine.stat(f"--user-probe=auto -f libc:getppid sh -c '{script}'")["getppid"]
    assert block.probe == "patch"
    assert sum("trampoline stops there" in note for note in block["calls"]["notes"]) == 1


def test_diff_says_that_the_probes_differ(machine):
    program = build(machine)
    for probe in ("uprobe", "patch"):
        machine.run(f"perf stat -j -o {probe}.json --user-probe={probe} -f hot {program}")

    def warnings(old, new):
        first = machine.run(f"perf funcstat diff -j {old}.json {new}.json").stdout.splitlines()[0]
        return [warning for warning in json.loads(first)["warnings"] if "probes differ" in warning]

    (warning,) = warnings("uprobe", "patch")
    assert "uprobe in the old report and patch in the new" in warning
    machine.write("older.json", machine.read("uprobe.json").replace('"probe" : "uprobe", ', ""))
    assert warnings("patch", "patch") == warnings("older", "patch") == []


def test_list_says_what_a_command_would_get(machine):
    built = machine.compile("own-code.c")
    hot, program = symbols(machine, built)["hot"], machine.put(built)
    assert machine.stat(f"--user-probe=auto -f hot,tight1 {program}").result.stdout == (
        "patch uprobe none\n"
    )
    text = machine.run(f"perf funcstat list hot,tight1 {program}").stdout
    first, second = re.findall(r"^ +patch +(.*)", text, re.M)
    assert first.startswith("yes") and second.startswith(f"no, because {NO_ROOM}")
    assert "window" not in text and "ld-linux" not in text
    assert f"\n3 sites in {machine.dir}/own-code\n" in text

    text = machine.run(f"perf funcstat list -v hot,tight1 {program}").stdout
    own, shared = text.split("For all of them")
    assert re.search(rf"window +{hot:#x}-{hot + 5:#x} in hot ", own)
    assert "gate" not in own and re.search(r"gate +0x.*ld-linux", shared)
