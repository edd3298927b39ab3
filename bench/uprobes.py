# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures with uprobes. Each function gives rows of one table."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from bursts import KINDS, coverage
from lookup import large_binaries
from rows import Row, interleave, median_error, ratio, side_by_side, timed
from server import Rates, Redis

from tools import SOFTWARE_EVENTS, Bench, peak_megabytes, seconds_for, self_timed, timed_with_rival

# The kernel keeps its own switch hook for a second after the last per-task event is closed.
PERF_HOOKS_LINGER_SECONDS = 1.2
EXIT_PROBES = ("sites", "return")


def timing(bench: Bench, rounds: int) -> Iterator[Row]:
    def error(function: str, options: str, mode: str) -> float:
        truth = self_timed(bench.ours(options, mode))
        return 100 * (float(bench.row(function, "duration_time")["p50"]) / truth - 1)

    for what, function, options, mode, most in (
        ("a 5 us function", "work", "-f work", "work 5000", 10),
        ("a 50 us function", "work", "-f work", "work 50000", 3),
        ("1 ms with 100 measured calls inside", "outer", "-f outer,work", "nested", 5),
    ):
        errors = interleave(
            rounds,
            **{
                probe: partial(error, function, f"{options} --exit-probe={probe}", mode)
                for probe in EXIT_PROBES
            },
        )
        rows = (median_error(f"`{probe}`", values, most) for probe, values in errors.items())
        yield side_by_side(f"p50 of {what}", *rows)


def duel(measure: str, command: list[str], rounds: int, most: float = 0) -> Row:
    """For a subject that times a function and its twin, each under its own tool."""
    times = [timed_with_rival(command) for _ in range(rounds)]
    return ratio(measure, [ours for ours, _ in times], [theirs for _, theirs in times], most)


def peers(bench: Bench, rounds: int) -> Iterator[Row]:
    def leaf(function: str, first: str, most: float) -> Iterator[Row]:
        options = f"-f {bench.subject}:{function} -e {SOFTWARE_EVENTS}"
        bpftrace = bench.bpftrace(f"{function}_twin", f"{function}_twins")
        yield duel(first, bench.ours_around(options, bpftrace), rounds, most)
        command = bench.ours_around(f"{options} --exit-probe=return", bpftrace)
        yield duel(first, command, rounds, most)
        yield duel(first, bench.ours_around(f"-n -f {bench.subject}:{function}", bpftrace), rounds)
        times = interleave(
            rounds,
            ours=timed(bench.ours(options, function)),
            funclatency=partial(bench.under_funclatency, function),
            uftrace=timed(bench.uftrace(function, function)),
        )
        yield ratio(first, times["ours"], times["funclatency"])
        yield ratio(first, times["ours"], times["uftrace"])

    measures = (
        "a call, against bpftrace",
        "a call with `--exit-probe=return`, against bpftrace",
        "a call with `-n`, against bpftrace",
        "a call, against funclatency",
        "a call, against uftrace",
    )
    leaves = leaf("leaf_push", "`push`", 1.0), leaf("leaf_endbr", "`endbr64`", 0.5)
    for measure, push, endbr in zip(measures, *leaves, strict=True):
        yield side_by_side(measure, push, endbr)


def floor(bench: Bench, rounds: int) -> Iterator[Row]:
    def against_empty(probe: str, clock: bool, most: float) -> Row:
        options = f"-f {bench.subject}:leaf_push -e duration_time --exit-probe={probe}"
        empty = bench.empty("leaf_push_twin", probe, "leaf_push_twins", clock)
        return duel(f"`{probe}`", bench.ours_around(options, empty), rounds, most)

    for rival, clock, most in (("empty", False, 1.15), ("clock-only", True, 0)):
        rows = (against_empty(probe, clock, most) for probe in EXIT_PROBES)
        yield side_by_side(f"a call with `-e duration_time`, against {rival} probes", *rows)


def scaling(bench: Bench, rounds: int) -> Iterator[Row]:
    every = f"cpus {len(os.sched_getaffinity(0))}"
    times = interleave(
        rounds,
        one_cpu=timed(bench.ours("-f leaf_push", "cpus 1")),
        all_cpus=timed(bench.ours("-f leaf_push", every)),
        empty_one=timed(bench.empty("leaf_push", "sites", "cpus 1")),
        empty_all=timed(bench.empty("leaf_push", "sites", every)),
        one=timed(bench.ours("-f many_0", "many_0")),
        thousand=timed(bench.ours("-f many_*", "many_0")),
    )
    yield side_by_side(
        "a call with every CPU calling, against one",
        ratio("ours", times["all_cpus"], times["one_cpu"], 1.1),
        ratio("empty probes", times["empty_all"], times["empty_one"]),
    )
    measure = "a call with 1,000 functions attached, against one"
    yield ratio(measure, times["thousand"], times["one"], 1.1)


def tail_calls(bench: Bench, rounds: int) -> Iterator[Row]:
    def hold() -> float:
        """The subject's one call takes the jump."""
        return self_timed(bench.ours("-f with_jump", "jump")) / 1e6

    measure = "a call with a tail call that is never taken, against one without"
    yield duel(measure, bench.ours("-f with_jump,without_jump", "jump_twins"), rounds, 3)
    holds = [hold() for _ in range(rounds)]
    figures = f"{median(holds):.1f} ms ({min(holds):.1f} to {max(holds):.1f})"
    yield Row("the wait at the first tail call to a callee", figures)


def redis(bench: Bench, rounds: int) -> Iterator[Row]:
    def kept(rates: list[tuple[Rates, Rates]], test: str, least: float) -> Row:
        share = median(probed[test] / alone[test] for probed, alone in rates)
        usual = median(alone[test] for _, alone in rates)
        target = f"{least:.2f}x or more" if least else ""
        return Row(test, f"{share:.2f}x (of {usual:,.0f}/s)", target, share >= least)

    with Redis(bench.directory) as server:
        for function, least in (("lrangeCommand", 1 / 3), ("addListRangeReply", 0)):
            rates = [(server.rates(function), server.rates()) for _ in range(rounds)]
            rows = kept(rates, "LRANGE_100", least), kept(rates, "GET", 0.95)
            yield side_by_side(f"Redis's rate with `{function}` probed", *rows)


def bystanders(bench: Bench, rounds: int) -> Iterator[Row]:
    def ping_pong() -> float:
        """In trips through a pipe without a switch, which leaves out the machine's speed."""
        with_switches, without = timed_with_rival(bench.alone("ping-pong"))
        return with_switches / without

    def beside_us(options: str, trial: Callable[[], float]) -> float:
        with bench.measuring(f"-f library_leaf {options}", "wait 1"):
            return trial()

    def alone(trial: Callable[[], float]) -> float:
        time.sleep(PERF_HOOKS_LINGER_SECONDS)
        return trial()

    trips = interleave(
        rounds,
        beside=partial(beside_us, "", ping_pong),
        no_hooks=partial(beside_us, "-e duration_time", ping_pong),
        alone=partial(alone, ping_pong),
    )
    yield side_by_side(
        "another process's pipe ping-pong",
        ratio("default events", trips["beside"], trips["alone"], 1.05, "trips"),
        ratio("`-e duration_time`", trips["no_hooks"], trips["alone"], unit="trips"),
    )

    calling = timed(bench.alone("library_leaf"))
    times = interleave(rounds, beside=partial(beside_us, "", calling), alone=calling)
    measure = "another process's calls of the probed library function"
    # A probe in the bystander would show as a thousand times, so 5% is only the noise.
    yield ratio(measure, times["beside"], times["alone"], 1.05)


def budget(bench: Bench, rounds: int) -> Iterator[Row]:
    milliseconds = 4000
    mode = f"steady {milliseconds}"
    results = interleave(
        rounds,
        alone=timed(bench.alone(mode)),
        ours=timed(bench.ours("-f work --max-overhead 5", mode)),
        calls=lambda: float(bench.row("work", "calls")["counter-value"]),
    )
    slower = median(
        100 * (a / b - 1) for a, b in zip(results["ours"], results["alone"], strict=True)
    )
    errors = [100 * (calls / (1000 * milliseconds) - 1) for calls in results["calls"]]
    measure = "`--max-overhead 5` at a million calls a second"
    yield Row(f"{measure}: slow-down", f"{slower:.1f}%", "under 7%", slower < 7)
    yield median_error(f"{measure}: error in calls", errors, 10)


def error_bars(bench: Bench, runs: int) -> Iterator[Row]:
    """Estimates of calls that are much shorter than their probes are withheld."""
    probes_ns = self_timed(bench.ours("-f leaf_push", "leaf_push"))
    loads = {kind: f"{kind} 500 {max(8000, 1.5 * probes_ns):.0f}" for kind in KINDS}
    return coverage(bench, runs, "--user-probe=uprobe --max-overhead 15", loads)


def start_to_exit(bench: Bench, rounds: int) -> Iterator[Row]:
    times = interleave(
        rounds,
        ours=partial(seconds_for, bench.ours("-f leaf_push", "once")),
        bpftrace=partial(seconds_for, bench.bpftrace("leaf_push", "once")),
    )
    measure = "start to exit for one function and one call, against bpftrace"
    yield ratio(measure, times["ours"], times["bpftrace"], 0.6, "s")


def start_with_many(bench: Bench, rounds: int) -> Iterator[Row]:
    seconds = median(seconds_for(bench.ours("-f many_*", "once")) for _ in range(rounds))
    yield Row("start to exit with 1,000 functions", f"{seconds:.2f} s", "under 2 s", seconds < 2)


def memory(bench: Bench, _rounds: int) -> Iterator[Row]:
    peaks = []
    for calls in (10**5, 10**7):
        with bench.measuring("-f leaf_push", f"wait {calls}") as pid:
            peaks.append(peak_megabytes(pid))
    yield Row(
        "peak memory, maps included, after 10^5 and 10^7 calls",
        f"{peaks[0]:.1f} and {peaks[1]:.1f} MB",
        "under 40 MB, flat",
        max(peaks) < 40 and peaks[1] < 1.05 * peaks[0],
    )


def growth(bench: Bench, rounds: int) -> Iterator[Row]:
    def events(count: int) -> str:
        return "-f leaf_push -e " + ",".join(f"page-faults/name=e{i}/" for i in range(count))

    def cost(options: str, mode: str) -> tuple[float, float]:
        start = time.perf_counter()
        with bench.measuring(options, mode) as pid:
            megabytes = peak_megabytes(pid)
        return time.perf_counter() - start, megabytes

    by_thread = "-f leaf_push --per-thread"
    for what, usual, tenfold in (
        ("1,000 functions against 100", ("-f many_1??", "wait 1"), ("-f many_*", "wait 1")),
        ("40 events against 4", (events(4), "wait 10000"), (events(40), "wait 10000")),
        ("1,000 threads against 100", (by_thread, "threads 100"), (by_thread, "threads 1000")),
    ):
        costs = [(cost(*tenfold), cost(*usual)) for _ in range(min(rounds, 3))]
        rows = (
            ratio(resource, [a[i] for a, _ in costs], [b[i] for _, b in costs], 10, unit)
            for i, (resource, unit) in enumerate((("time", "s"), ("memory", "MB")))
        )
        yield side_by_side(what, *rows)


def hardware_events(bench: Bench, rounds: int) -> Iterator[Row]:
    """No rows without a PMU."""
    for event in ("cycles", "instructions", "branches", "branch-misses", "cache-misses"):
        command = bench.ours(f"-f leaf_push -e duration_time,{event}", "leaf_push")
        self_timed(command)
        if bench.row("leaf_push", event)["counter-value"].startswith("<"):
            continue
        without = bench.ours("-f leaf_push -e duration_time", "leaf_push")
        times = interleave(rounds, counted=timed(command), without=timed(without))
        yield ratio(f"a call with {event}, against one without", times["counted"], times["without"])


def lookup(bench: Bench, rounds: int) -> Iterator[Row]:
    for subject in large_binaries(bench.directory):
        times = interleave(
            min(rounds, 5),
            **{kind: partial(subject.seconds_to_list, kind) for kind in subject.patterns},
        )
        slowest = max(median(seconds) for seconds in times.values())
        figures = ", ".join(f"{kind} {median(seconds):.2f} s" for kind, seconds in times.items())
        yield Row(f"lookup in {subject.title()}", figures, "under 1 s", slowest < 1)
