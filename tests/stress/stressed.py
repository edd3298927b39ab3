# SPDX-License-Identifier: GPL-2.0
"""What the stress tests share."""

import re


def build(machine):
    return machine.build("stress.c", libs="-pthread")


def printed(output, name):
    return int(re.search(rf"^{name} (\d+)$", output, re.MULTILINE)[1])


def ends(block):
    """The calls that did not return."""
    return {end: block.value(f"calls-{end}") for end in ("unwound", "unfinished", "lost")}


def assert_all_returned(report, function="hot", result=3):
    """Every call that the program made was counted, and did its work."""
    calls = printed(report.result.stdout, "calls")
    assert printed(report.result.stdout, "sum") == result * calls
    assert report[function].calls == calls
    assert ends(report[function]) == {"unwound": 0, "unfinished": 0, "lost": 0}
    return calls
