# SPDX-License-Identifier: GPL-2.0
"""The commands of Documentation/tutorial.md work as it says."""

import re

import pytest

from harness import ROOT


@pytest.mark.on("host")
def test_the_tutorial(machine):
    text = (ROOT / "Documentation/tutorial.md").read_text()
    commands = re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.MULTILINE)
    results = [machine.run(f"HOME=$PWD; {command}", check=False) for command in commands]
    assert [result.status for result in results] == [0] * (len(commands) - 1) + [1]

    def output_of(words):
        result = next(r for c, r in zip(commands, results, strict=True) if words in c)
        return result.stdout + result.stderr

    assert re.search(r"% +802 .* sqlite3VdbeExec", output_of("drill"))
    assert re.search(r"^ +802 +calls", output_of("--hist"), re.MULTILINE)
    assert re.search(r"task-clock .* -9\d\.\d% .* better", output_of("diff before.json"))
    assert "1 regression" in machine.read("gate.txt")
    assert "sqlite3VdbeExec" in machine.read("diff.html")
