# SPDX-License-Identifier: GPL-2.0
"""What the product says about which probes it used, and why."""

import pytest

pytestmark = [pytest.mark.on("host"), pytest.mark.needs("x86")]


def breakpoints_and_jumps(machine, options):
    """The report, and what the target itself saw change in its function's code."""
    report = machine.stat(f"{options} -f hot {machine.build('own-code.c')}")
    return report, report.result.stdout.strip()


@pytest.mark.parametrize("asked, probe", [("auto", "patch"), ("patch",) * 2, ("uprobe",) * 2])
def test_the_report_names_what_the_target_saw(machine, asked, probe):
    report, seen = breakpoints_and_jumps(machine, f"--user-probe={asked}")
    assert (report["hot"].calls, report["hot"].probe) == (7, probe)
    assert seen == {"patch": "jump", "uprobe": "breakpoint"}[probe]
