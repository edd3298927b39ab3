# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures. Each function gives rows of the table."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from lookup import large_binaries
from server import Redis

from tools import SOFTWARE_EVENTS, Bench, peak_megabytes, seconds_for, self_timed, timed_with_rival

# The kernel keeps its own switch hook for a second after the last per-task event is closed.
PERF_HOOKS_LINGER_SECONDS = 1.2


@dataclass
class Row:
    measure: str
    result: str
    target: str = ""
    holds: bool = True


def interleave(rounds: int, **trials: Callable[[], float]) -> dict[str, list[float]]:
    """The trials take turns, so that a machine whose speed drifts treats them alike."""
    results: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            results[name].append(trial())
    return results


def timed(command: list[str]) -> Callable[[], float]:
    return partial(self_timed, command)


def ratio(
    measure: str, ours: list[float], theirs: list[float], most: float = 0, unit: str = "ns"
) -> Row:
    """The median of the rounds' ratios."""
    value = median(a / b for a, b in zip(ours, theirs, strict=True))
    digits = 0 if median(ours) > 100 else 2
    figures = f"{median(ours):,.{digits}f} / {median(theirs):,.{digits}f} {unit}"
    target = f"{most:.2f}x or less" if most else ""
    return Row(measure, f"{value:.2f}x ({figures})", target, not most or value <= most)


def accuracy(bench: Bench, rounds: int) -> Iterator[Row]:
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
                for probe in ("return", "sites")
            },
        )
        for probe, values in errors.items():
            yield Row(
                f"p50 of {what}, against its unprobed timing; exit probe: {probe}",
                f"{median(values):+.1f}% ({min(values):+.1f} to {max(values):+.1f})",
                f"within {most}%",
                abs(median(values)) <= most,
            )


def duel(measure: str, command: list[str], rounds: int, most: float = 0) -> Row:
    """For a subject that times a function and its twin, each under its own tool."""
    times = [timed_with_rival(command) for _ in range(rounds)]
    return ratio(measure, [ours for ours, _ in times], [theirs for _, theirs in times], most)


def peers(bench: Bench, rounds: int) -> Iterator[Row]:
    for function, first, most in (("leaf_push", "push", 1.0), ("leaf_endbr", "endbr64", 0.5)):
        options = f"-f {bench.subject}:{function} -e {SOFTWARE_EVENTS}"
        bpftrace = bench.bpftrace(f"{function}_twin", f"{function}_twins")
        leaf = f"time added to a leaf starting with `{first}`, five software events"
        command = bench.ours_around(options, bpftrace)
        yield duel(f"{leaf}, against bpftrace timing", command, rounds, most)
        times = interleave(
            rounds,
            ours=timed(bench.ours(options, function)),
            funclatency=partial(bench.under_funclatency, function),
            uftrace=timed(bench.uftrace(function, function)),
        )
        yield ratio("the same, against funclatency", times["ours"], times["funclatency"])
        yield ratio("the same, against uftrace", times["ours"], times["uftrace"])
        command = bench.ours_around(f"{options} --exit-probe=return", bpftrace)
        yield duel("the same with `--exit-probe=return`, against bpftrace", command, rounds, most)
        command = bench.ours_around(f"-n -f {bench.subject}:{function}", bpftrace)
        yield duel("the same with `-n`, against bpftrace", command, rounds)


def floor(bench: Bench, rounds: int) -> Iterator[Row]:
    for probe in ("return", "sites"):
        options = f"-f {bench.subject}:leaf_push -e duration_time --exit-probe={probe}"
        empty, clocks = (
            bench.ours_around(
                options, bench.empty("leaf_push_twin", probe, "leaf_push_twins", clock)
            )
            for clock in (False, True)
        )
        measure = f"time added with `-e duration_time`, against empty probes; exit probe: {probe}"
        yield duel(measure, empty, rounds, 1.15)
        yield duel("the same, against probes that only read the clock", clocks, rounds)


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
    measure = "cost per call with every CPU calling, against one"
    yield ratio(measure, times["all_cpus"], times["one_cpu"], 1.1)
    yield ratio("the same for empty probes", times["empty_all"], times["empty_one"])
    measure = "cost per call with 1,000 functions attached, against one"
    yield ratio(measure, times["thousand"], times["one"], 1.1)


def tail_calls(bench: Bench, rounds: int) -> Iterator[Row]:
    def hold() -> float:
        """The subject's one call takes the jump."""
        return self_timed(bench.ours("-f with_jump", "jump")) / 1e6

    measure = "a call with a tail call that is never taken, against the same without the jump"
    yield duel(measure, bench.ours("-f with_jump,without_jump", "jump_twins"), rounds, 3)
    holds = [hold() for _ in range(rounds)]
    figures = f"{median(holds):.1f} ms ({min(holds):.1f} to {max(holds):.1f})"
    yield Row("a thread is held at the first tail call to a callee for", figures)


def redis(bench: Bench, rounds: int) -> Iterator[Row]:
    with Redis(bench.directory) as server:
        for function, least in (("lrangeCommand", 1 / 3), ("addListRangeReply", 0)):
            rates = [(server.rates(function), server.rates()) for _ in range(rounds)]
            for test, floor in (("LRANGE_100", least), ("GET", 0.95)):
                kept = median(probed[test] / alone[test] for probed, alone in rates)
                usual = median(alone[test] for _, alone in rates)
                yield Row(
                    f"Redis's {test} rate with `{function}` probed, against no perf",
                    f"{kept:.2f}x (of {usual:,.0f} a second)",
                    f"{floor:.2f}x or more" if floor else "",
                    kept >= floor,
                )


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
    measure = "an unrelated pipe ping-pong on one CPU, against no perf"
    yield ratio(measure, trips["beside"], trips["alone"], 1.05, "plain trips")
    measure = "the same with `-e duration_time`"
    yield ratio(measure, trips["no_hooks"], trips["alone"], unit="plain trips")

    calling = timed(bench.alone("library_leaf"))
    times = interleave(rounds, beside=partial(beside_us, "", calling), alone=calling)
    measure = "an unrelated process calling the probed library function, against no perf"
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
    yield Row(
        f"{measure}: error in calls",
        f"{median(errors):+.1f}% ({min(errors):+.1f} to {max(errors):+.1f})",
        "within 10%",
        abs(median(errors)) <= 10,
    )


def start_to_exit(bench: Bench, rounds: int) -> Iterator[Row]:
    times = interleave(
        rounds,
        ours=partial(seconds_for, bench.ours("-f leaf_push", "once")),
        bpftrace=partial(seconds_for, bench.bpftrace("leaf_push", "once")),
        thousand=partial(seconds_for, bench.ours("-f many_*", "once")),
    )
    measure = "start to exit for one function and one call, against bpftrace"
    yield ratio(measure, times["ours"], times["bpftrace"], 0.6, "s")
    seconds = median(times["thousand"])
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
        for i, (resource, unit) in enumerate((("time", "s"), ("memory", "MB"))):
            large, small = [a[i] for a, _ in costs], [b[i] for _, b in costs]
            yield ratio(f"{resource} for {what}", large, small, 10, unit)


def hardware_events(bench: Bench, rounds: int) -> Iterator[Row]:
    """No rows without a PMU."""
    for event in ("cycles", "instructions", "branches", "branch-misses", "cache-misses"):
        command = bench.ours(f"-f leaf_push -e duration_time,{event}", "leaf_push")
        self_timed(command)
        if bench.row("leaf_push", event)["counter-value"].startswith("<"):
            continue
        without = bench.ours("-f leaf_push -e duration_time", "leaf_push")
        times = interleave(rounds, counted=timed(command), without=timed(without))
        yield ratio(f"time added with {event}, against without", times["counted"], times["without"])


def lookup(bench: Bench, rounds: int) -> Iterator[Row]:
    for subject in large_binaries(bench.directory):
        times = interleave(
            min(rounds, 5),
            **{kind: partial(subject.seconds_to_list, kind) for kind in subject.patterns},
        )
        slowest = max(median(seconds) for seconds in times.values())
        figures = ", ".join(f"{kind} {median(seconds):.2f} s" for kind, seconds in times.items())
        yield Row(f"lookup in {subject.title()}", figures, "under 1 s", slowest < 1)


MEASURES: dict[str, Callable[[Bench, int], Iterator[Row]]] = {
    measure.__name__: measure
    for measure in (
        accuracy,
        peers,
        floor,
        scaling,
        tail_calls,
        redis,
        bystanders,
        budget,
        start_to_exit,
        memory,
        growth,
        hardware_events,
        lookup,
    )
}
