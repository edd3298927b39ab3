# SPDX-License-Identifier: GPL-2.0
"""How often perf funcstat compare is right, how soon, and what --simulate adds to callgrind."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

from rows import Row, interleave, ratio

from tools import HERE, Bench, output_of

LIMIT = "1.5"
QUERY = "select sum(value * value % 7) from generate_series(1, {})"
# It sweeps more memory than the caches hold, in bursts, so that its load differs from run to run.
NEIGHBOUR = """
import random, time
memory = bytearray(32 << 20)
while True:
    until = time.monotonic() + random.uniform(0.01, 0.4)
    while time.monotonic() < until:
        bytes(memory)
    time.sleep(random.uniform(0, 0.1))
"""


@dataclass
class Subject:
    name: str
    function: str
    old: str
    unchanged: str
    slower: str


@dataclass
class Verdict:
    status: int
    is_called_changed: bool
    seconds: float


def subjects(bench: Bench) -> list[Subject]:
    builds = []
    for name, rounds in ("old", 100_000), ("unchanged", 100_000), ("slower", 103_000):
        builds.append(str(bench.directory / f"mixer-{name}"))
        output_of(["gcc", "-O2", f"-DROUNDS={rounds}", "-o", builds[-1], str(HERE / "mixer.c")])
    queries = (f"sqlite3 :memory: '{QUERY.format(n)}'" for n in (2_000_000, 2_000_000, 2_060_000))
    return [Subject("a hash loop", "mix", *builds), Subject("sqlite3", "sqlite3VdbeExec", *queries)]


def verdict(subject: Subject, new: str) -> Verdict:
    options = ["-j", "--fail-above", LIMIT, "-f", subject.function]
    command = ["perf-funcstat", "compare", *options, "--", subject.old, new]
    began = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - began
    if done.returncode not in (0, 1, 3):
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    words = {row["per-call"]["verdict"] for row in rows if "per-call" in row}
    return Verdict(done.returncode, bool(words & {"better", "worse"}), seconds)


def verdicts(bench: Bench, tries: int, machine: str) -> Iterator[Row]:
    for subject in subjects(bench):
        where = f"{subject.name}, {machine}"
        slower = [verdict(subject, subject.slower) for _ in range(tries)]
        caught = sum(each.status == 1 for each in slower)
        measure = f"3% more work caught by a limit of {LIMIT}%: {where}"
        yield Row(measure, f"{caught} of {tries}", "18 of 20 or more", caught * 20 >= tries * 18)

        same = [verdict(subject, subject.unchanged) for _ in range(tries)]
        failed, unsure = (sum(each.status == status for each in same) for status in (1, 3))
        changed = sum(each.is_called_changed for each in same)
        yield Row(
            f"an unchanged build failed; called better or worse; inconclusive: {where}",
            f"{failed}; {changed}; {unsure} of {tries}",
            "1 of 20 at most; the same; none",
            max(failed, changed) * 20 <= tries,
        )

        seconds = [each.seconds for each in slower + same]
        result = f"{median(seconds):.1f} s, at most {max(seconds):.1f}"
        yield Row(f"time to a verdict: {where}", result, "under 30 s", max(seconds) < 30)


@contextmanager
def neighbours() -> Iterator[None]:
    """One for each CPU, so that a command has none to itself."""
    processes = [
        subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def gate_idle(bench: Bench, tries: int) -> Iterator[Row]:
    yield from verdicts(bench, tries, "idle")


def gate_busy(bench: Bench, tries: int) -> Iterator[Row]:
    with neighbours():
        yield from verdicts(bench, tries, "beside a busy neighbour")


def seconds_of(command: list[str]) -> float:
    began = time.monotonic()
    output_of(command)
    return time.monotonic() - began


def simulation(bench: Bench, tries: int) -> Iterator[Row]:
    command = ["sqlite3", ":memory:", QUERY.format(100_000)]
    ours = ["perf-funcstat", "--simulate", "-f", "sqlite3VdbeExec", "--", *command]
    options = ["--cache-sim=yes", "--branch-sim=yes", f"--callgrind-out-file={bench.report}"]
    theirs = ["valgrind", "--tool=callgrind", *options, *command]
    times = interleave(min(tries, 5), a=partial(seconds_of, ours), b=partial(seconds_of, theirs))
    yield ratio("--simulate against callgrind alone: sqlite3", times["a"], times["b"], 1.1, "s")
