# SPDX-License-Identifier: GPL-2.0
"""Builds and runs groups of tests, two jobs at a time, and ends with `N passed, N failed`."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from buildlib.cache import ROOT

LOGS = ROOT / "build/logs"
SUITES = "SUITES=" + " ".join(s for s in ("tests/e2e", "tests/stress") if (ROOT / s).is_dir())
# The longest first. To save time, the others get a subset.
WHOLE = ["arm64-newest", "x86-newest"]
GUESTS = [*WHOLE, "x86-6.12", "arm64-6.12", "arm64-rt", "x86-6.1", "arm64-6.1"]

# Each group: what to build first, then its jobs. Both are arguments of make.
BUILDS = {
    "host": [["all", "unit-tests"]],
    "guests": [["ARCH=x86_64"], ["ARCH=arm64"]],
    "asan": [["VARIANT=asan", "all", "unit-tests"]],
    "fuzz": [["VARIANT=fuzz", "fuzz-targets"]],
    "packaging": [["deb"], ["static"]],
    "lint": [["all", "unit-tests"]],
}
# Jobs start in this order. Lint is long: started last, it would run alone at the end.
JOBS = {
    "lint": {"lint": ["-j1", "lint"]},
    "host": {"unit": ["check-unit"], "host": ["check-e2e", SUITES]},
    "guests": {
        guest: ["check-guest", f"GUEST={guest}", SUITES, f"SUBSET={'' if guest in WHOLE else 1}"]
        for guest in GUESTS
    },
    "asan": {
        "unit-asan": ["VARIANT=asan", "check-unit"],
        "host-asan": ["VARIANT=asan", "check-e2e"],
    },
    "fuzz": {"fuzz": ["fuzz", "FUZZ_FLAGS=-seed=1 -runs=20000 -max_total_time=15"]},
    "packaging": {"packaging": ["check-packaging"]},
}
# These probe the host's kernel and look at what is attached to it, so they take turns.
ON_HOST_KERNEL = ("host", "asan", "packaging")


@dataclass
class Count:
    passed: int = 0
    failed: int = 0

    def __add__(self, other: "Count") -> "Count":
        return Count(self.passed + other.passed, self.failed + other.failed)

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed"


def count(output: str, status: int) -> Count:
    """Reads pytest's last line, cmocka's lines, or our own PASS and FAIL lines."""
    if summaries := re.findall(r"^\d+ (?:passed|failed|error).* in [\d.]+s", output, re.MULTILINE):
        figures = {word: int(n) for n, word in re.findall(r"(\d+) (\w+?)s?\b", summaries[-1])}
        found = Count(figures.get("passed", 0), figures.get("failed", 0) + figures.get("error", 0))
    else:
        started, good, passed, failed = (
            len(re.findall(rf"^{mark} ", output, re.MULTILINE))
            for mark in (r"\[ RUN +\]", r"\[ +OK \]", "PASS", "FAIL")
        )
        found = Count(good + passed, started - good + failed)
    # A job that breaks outside its tests, or that runs none, has not passed.
    if not found.failed and (status or not found.passed):
        found.failed = 1
    return found


def make(arguments: list[str]) -> list[str]:
    return ["make", "-C", str(ROOT), "--no-print-directory", *arguments]


def run_jobs(jobs: dict[str, list[str]]) -> Count:
    total = Count()
    for name, arguments in jobs.items():
        start, log = time.monotonic(), LOGS / f"{name}.log"
        with log.open("w") as sink:
            status = subprocess.call(make(arguments), stdout=sink, stderr=sink)
        output = log.read_text(errors="replace")
        found = count(output, status)
        details = f"--- {log}\n{output[-30000:]}\n" if found.failed else ""
        summary = f"{found.passed:4} ok {found.failed:4} bad {time.monotonic() - start:5.0f} s"
        print(f"{details}  {name:<12}{summary}", flush=True)
        total += found
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=JOBS)
    groups = parser.parse_args().groups
    # The calling make's variables stay; its job server is not open to us.
    flags = os.environ.get("MAKEFLAGS", "")
    os.environ["MAKEFLAGS"] = re.sub(r"(?<!\S)(-j\d*|--jobserver\S*)", "", flags)
    cpus = len(os.sched_getaffinity(0))
    for arguments in (arguments for group in groups for arguments in BUILDS[group]):
        if subprocess.call(make(["-s", f"-j{cpus}", *arguments])):
            print(f"the build failed: make {' '.join(arguments)}\n{Count(0, 1)}")
            return 1
    if os.geteuid() and subprocess.call(["sudo", "true"]):
        print(f"the end-to-end tests need root\n{Count(0, 1)}")
        return 1
    LOGS.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(ROOT / "build/fuzz/runs", ignore_errors=True)  # a seeded run starts afresh

    lanes = [{n: a for g in groups if g in ON_HOST_KERNEL for n, a in JOBS[g].items()}]
    others = [g for g in JOBS if g in groups and g not in ON_HOST_KERNEL]
    lanes += [{n: a} for g in others for n, a in JOBS[g].items()]
    with ThreadPoolExecutor(max(2, cpus // 2)) as pool:
        total = sum(pool.map(run_jobs, lanes), Count())
    print(total)
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
