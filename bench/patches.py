# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures with patches. Each function gives rows of one table."""

import json
import os
import random
import re
import subprocess
from collections.abc import Iterator
from functools import partial
from statistics import median

from bursts import coverage
from rows import Row, interleave, median_error, ratio, side_by_side, timed

from tools import (
    SOFTWARE_EVENTS,
    Bench,
    output_of,
    peak_megabytes,
    result_in,
    seconds_for,
    self_timed,
)

QUERIES = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 150000)
insert into t select i, hex(i * 2654435761 % 1000003) from n;
create index by_b on t(b);
select count(distinct b) from t;
"""


def patched(bench: Bench, options: str, mode: str) -> list[str]:
    return bench.ours(options, mode, "patch")


def checked(bench: Bench, options: str, function: str, mode: str) -> float:
    """The subject's result. A run that fell back would measure the other engine."""
    result = self_timed(patched(bench, options, mode))
    if bench.row(function, "calls")["probe"] != "patch":
        raise SystemExit(f"{function} was not patched; see why with -v")
    return result


def chains(bench: Bench, rounds: int) -> Iterator[Row]:
    def error(options: str, function: str, mode: str) -> float:
        truth = checked(bench, options, function, mode)
        return 100 * (1e6 * float(bench.row(function, "task-clock")["mean"]) / truth - 1)

    for what, options, function, mode, most in (
        ("a 50 ns chain", "-f link_chain", "link_chain", "chain 50", 10),
        ("a 100 ns chain", "-f link_chain", "link_chain", "chain 100", 10),
        ("a 1 us chain", "-f link_chain", "link_chain", "chain 1000", 3),
        ("1 ms with 1,000 measured calls inside", "-f wide,work", "wide", "wide", 5),
    ):
        errors = [error(options, function, mode) for _ in range(rounds)]
        yield median_error(f"mean of {what}", errors, most)


def drills(bench: Bench, rounds: int) -> Iterator[Row]:
    words = random.Random(1)
    text = bench.directory / "words.txt"
    text.write_text(" ".join(f"w{int(words.paretovariate(0.5)):x}" for _ in range(300_000)))
    sink = ["-k", "-f", str(text)]

    def drill(command: list[str]) -> tuple[float, float, float, bool]:
        """The slow-down, the least time against samples, the most against the command."""
        alone = seconds_for(command)
        output_of(["perf-funcstat", "drill", "-j", "-o", str(bench.report), "--", *command])
        rows = [json.loads(line) for line in bench.report.read_text().splitlines()]
        calls = [row for row in rows if row.get("event") == "calls"]
        seconds = {r["function"]: bench.seconds(r["function"]) for r in calls}
        return (
            calls[0]["event-runtime"] / calls[0]["pcnt-running"] / 1e7 / alone,
            min(seconds[r["function"]] / (r["samples-pcnt"] / 100 * alone) for r in calls),
            max(seconds.values()) / alone,
            all(row["probe"] == "patch" and not row.get("estimated") for row in calls),
        )

    for command in (["xz", *sink], ["gzip", "-9", *sink], ["sqlite3", ":memory:", QUERIES]):
        runs = [drill(command) for _ in range(min(rounds, 5))]
        slower, least, most = (median(run[i] for run in runs) for i in range(3))
        exact = all(run[3] for run in runs)
        yield side_by_side(
            f"`drill` on {command[0]}",
            Row("calls", "exact" if exact else "estimated", "exact", exact),
            Row("least time over samples", f"{least:.2f}x", "0.7x or more", least >= 0.7),
            Row("most over the command", f"{most:.2f}x", "1.3x or less", most <= 1.3),
            Row("slow-down", f"{slower:.2f}x", "1.5x or less", slower <= 1.5),
        )


def calls(bench: Bench, rounds: int) -> Iterator[Row]:
    def sampled() -> float:
        """drill's budget is far exceeded, so it times as few calls as it ever does."""
        drill = ["perf-funcstat", "drill", "--symbols=leaf_push", "-e", SOFTWARE_EVENTS, "--"]
        return result_in(output_of([*drill, *bench.alone("long")]).splitlines()[-1])

    leaf = partial(checked, bench, function="leaf_push", mode="long")
    times = interleave(
        rounds,
        alone=timed(bench.alone("long")),
        ours=partial(leaf, f"-f leaf_push -e {SOFTWARE_EVENTS}"),
        sampled=sampled,
        counted=partial(leaf, "-n -f leaf_push"),
        keyed=partial(leaf, f"-f leaf_push --by arg0:log2 -e {SOFTWARE_EVENTS}"),
        by_result=partial(leaf, f"-f leaf_push --by retval:u8 -e {SOFTWARE_EVENTS}"),
        bpftrace=timed(bench.bpftrace("leaf_push", "leaf_push")),
        uftrace=timed(bench.uftrace("leaf_push", "leaf_push")),
    )
    added = {
        name: [a - b for a, b in zip(values, times["alone"], strict=True)]
        for name, values in times.items()
    }
    yield ratio("a call, against bpftrace", added["ours"], added["bpftrace"], 0.12)
    yield ratio("a call, against uftrace", added["ours"], added["uftrace"], 0.6)
    yield ratio("a call with 1 in 128 timed, against all", added["sampled"], added["ours"], 0.35)
    yield ratio("a call with `-n`, against a timed one", added["counted"], added["ours"], 0.15)
    yield ratio("a call with `--by arg0:log2`, against none", added["keyed"], added["ours"], 1.5)
    yield ratio("a call with `--by retval`, against none", added["by_result"], added["ours"], 1.5)


def counter_reads(bench: Bench, rounds: int) -> Iterator[Row]:
    """No rows without a PMU. A call reads twice."""

    def command(events: str, *environment: str) -> list[str]:
        options = f"-v -f leaf_push -e duration_time{events}"
        return ["env", *environment, *patched(bench, options, "leaf_push")]

    for events in (",instructions", ",cycles,instructions,branches,branch-misses"):
        log = subprocess.run(command(events), capture_output=True, text=True, check=True).stderr
        if bench.row("leaf_push", "instructions")["counter-value"].startswith("<"):
            return
        ways = {"through BPF": timed(command(events, "PERF_FUNCSTAT_RDPMC=0"))}
        what = f"a patch's read of {events[1:].replace(',', ', ')}"
        if bench.row("leaf_push", "calls")["probe"] != "patch":
            yield Row(what, "not patched here")
            continue
        if refusal := re.search(r"not with rdpmc: (.*)\.", log):
            yield Row(f"{what}, with rdpmc", f"not used: {refusal[1]}")
        else:
            ways["with rdpmc"] = timed(command(events))
        times = interleave(rounds, without=timed(command("")), **ways)
        for way in ways:
            added = [(a - b) / 2 for a, b in zip(times[way], times["without"], strict=True)]
            figures = f"{median(added):.0f} ns ({min(added):.0f} to {max(added):.0f})"
            yield Row(f"{what}, {way}", figures)


def starts(bench: Bench, rounds: int) -> Iterator[Row]:
    def stop() -> float:
        pipe = subprocess.PIPE
        with subprocess.Popen(bench.alone("live 100"), stdin=pipe, stdout=pipe, text=True) as live:
            assert live.stdout
            live.stdout.readline()
            options = f"-f leaf_push -p {live.pid} --timeout 100"
            output_of(bench.ours_around(options, [], "patch"))
            return result_in(live.communicate("")[0]) / 1e6

    def under(measure: str, values: list[float], most: float) -> Row:
        figures = f"{median(values):.1f} ms ({min(values):.1f} to {max(values):.1f})"
        return Row(measure, figures, f"under {most} ms", median(values) < most)

    times = interleave(
        rounds,
        ours=partial(seconds_for, patched(bench, "-f leaf_push", "once")),
        uprobes=partial(seconds_for, bench.ours("-f leaf_push", "once")),
        spawn=partial(checked, bench, "-f leaf_push", "leaf_push", "spawn 50"),
        alone=timed(bench.alone("spawn 50")),
        stop=stop,
    )
    yield ratio(
        "start to exit for one call, against uprobes", times["ours"], times["uprobes"], 1, "s"
    )
    added = [(a - b) / 1e6 for a, b in zip(times["spawn"], times["alone"], strict=True)]
    yield under("each further process", added, 5)
    yield under("the longest stop of a live process with 100 threads", times["stop"], 10)


def spread(bench: Bench, rounds: int) -> Iterator[Row]:
    every = f"cpus {len(os.sched_getaffinity(0))}"
    times = interleave(
        rounds,
        one_cpu=partial(checked, bench, "-f leaf_push", "leaf_push", "cpus 1"),
        all_cpus=partial(checked, bench, "-f leaf_push", "leaf_push", every),
        one=partial(checked, bench, "-f many_0", "many_0", "many_0"),
        thousand=partial(checked, bench, "-f many_*", "many_0", "many_0"),
    )
    measure = "a call with every CPU calling, against one"
    yield ratio(measure, times["all_cpus"], times["one_cpu"], 1.1)
    measure = "a call with 1,000 functions patched, against one"
    yield ratio(measure, times["thousand"], times["one"], 1.1)


def footprint(bench: Bench, _rounds: int) -> Iterator[Row]:
    def peak(mode: str) -> float:
        with bench.measuring("-f leaf_push", mode, "patch") as pid:
            return peak_megabytes(pid)

    one, idle, busy = peak("wait 10000000"), peak("idle 1000"), peak("threads 1000")
    yield Row("peak memory, maps included", f"{one:.1f} MB", "under 40 MB", one < 40)
    yield Row(
        "the same with 1,000 threads (that never call; that call)",
        f"{idle:.1f} MB; {busy:.1f} MB",
        "growing only with those that call",
        idle < 1.05 * one,
    )


def patched_error_bars(bench: Bench, runs: int) -> Iterator[Row]:
    """Patches go in bursts only for the shortest functions, under a small budget."""
    loads = {"steady": "steady 700 40"}
    return coverage(bench, runs, "--user-probe=patch --max-overhead 1.5", loads)
