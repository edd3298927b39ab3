# SPDX-License-Identifier: GPL-2.0
"""The stated error of the probes' cost must cover what they really cost."""

import pytest

from harness.engines import with_both_engines, with_uprobes

pytestmark = pytest.mark.on("host")

# The most that the functions can take themselves.
OWN_NS = {"nothing": 50, "busy_caller": 2000}


@pytest.mark.parametrize(
    ("function", "arguments"),
    [("nothing", "30 32768 0"), ("nothing", "300 0 300"), ("busy_caller", "30 0 0")],
    ids=["cold", "idle-children", "hot-callees"],
)
@with_both_engines
def test_an_empty_function_is_within_the_error(machine, function, arguments):
    program = machine.build("chilly.c", static=True)
    report = machine.stat(
        f"-f '{function},callee_*' -e task-clock {program} {function} {arguments}"
    )
    row = report[function]["task-clock"]
    assert 1e6 * row["p50"] <= OWN_NS[function] + 1e6 * row["probe-cost-error"]


@with_uprobes
def test_many_processes_get_a_warning(machine):
    program = machine.build("chilly.c", static=True)
    report = machine.stat(f"-f nothing -e task-clock {program} nothing 300 0 300")
    assert "with this many processes" in report.text
    assert (
        "with this many processes" not in machine.stat(f"-f nothing {program} nothing 9 0 1").text
    )
