# SPDX-License-Identifier: GPL-2.0
"""What the tests of name lookup share."""

import re
import subprocess

from .obedient import attach

FAULTS = "-e page-faults"


def calls_by_name(report):
    totals = {}
    for block in report.blocks:
        totals[block.function] = totals.get(block.function, 0) + block.calls
    return totals


def symbols(machine, host_file):
    """nm's address for each name."""
    text = subprocess.check_output([machine.tool("nm"), host_file], text=True)
    return {name: int(at, 16) for at, name in re.findall(r"^(\w+) \w (\S+)$", text, re.MULTILINE)}


def stripped(machine, host_file, tmp_path):
    subprocess.check_call([machine.tool("strip"), "-o", tmp_path / "bare", host_file])
    return machine.put(tmp_path / "bare")


def refusal(machine, arguments):
    result = machine.run(f"perf stat {arguments}", check=False)
    assert result.status != 0
    assert "Performance counter stats" not in result.stderr
    return result.stderr


def stat_attached(machine, target, arguments, pid=None):
    """Measures a target that waits for a line, from then to its end."""
    stat = attach(machine, f"{arguments} -p {pid or target.pid}")
    target.send("\n")
    target.wait()
    return stat.wait()
