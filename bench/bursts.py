# SPDX-License-Identifier: GPL-2.0
"""How often the 95% error bar of --max-overhead's bursts holds the true number of calls."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from rows import Row, side_by_side

from tools import HERE, Bench, output_of, self_timed

KINDS = ("steady", "phased", "sleepy", "threaded", "spinner", "forking")
LEAST_HELD = 0.9
# On a busy machine, the runs are each other's load.
RUNS_FOR_EACH_CPU = 2


@dataclass
class Outcome:
    miss: float
    bar: float
    is_withheld: bool


def measure(program: Path, options: str, load: str) -> Outcome:
    """In percent of the truth."""
    with NamedTemporaryFile("r", dir=program.parent) as report:
        ours = ["perf-funcstat", "-j", "-o", report.name, "-f", "hot", *options.split()]
        truth = self_timed([*ours, "--", str(program), *load.split()])
        rows = (json.loads(line) for line in report if line.startswith("{"))
        calls = next(row for row in rows if row.get("event") == "calls")
    if not calls.get("estimated"):
        raise SystemExit(f"{options} left the calls of '{load}' exact, so there is no bar to judge")
    miss = 100 * (float(calls["counter-value"]) / truth - 1)
    return Outcome(miss, 100 * calls["error"] / truth, "unreliable" in calls)


def judge(machine: str, outcomes: list[Outcome]) -> Row:
    """A bar that is so wide as to withhold its estimate proves nothing by holding."""
    shown = [outcome for outcome in outcomes if not outcome.is_withheld]
    held = sum(abs(outcome.miss) <= outcome.bar for outcome in shown)
    withheld = len(outcomes) - len(shown)
    miss = median(outcome.miss for outcome in outcomes)
    bar = median(outcome.bar for outcome in outcomes)
    result = f"{held} of {len(shown)} ({miss:+.0f}% +- {bar:.0f}%"
    result += f", {withheld} withheld)" if withheld else ")"
    return Row(machine, result, f"{LEAST_HELD:.0%} or more", held >= LEAST_HELD * len(shown) > 0)


def coverage(bench: Bench, runs: int, options: str, loads: dict[str, str]) -> Iterator[Row]:
    program = bench.directory / "loads"
    output_of(["gcc", "-O2", "-pthread", "-o", str(program), str(HERE / "loads.c")])
    crowd = RUNS_FOR_EACH_CPU * len(os.sched_getaffinity(0))
    for name, load in loads.items():
        idle = [measure(program, options, load) for _ in range(runs)]
        with ThreadPoolExecutor(crowd) as pool:
            busy = list(pool.map(measure, [program] * runs, [options] * runs, [load] * runs))
        yield side_by_side(name, judge("idle", idle), judge("busy", busy))
