# SPDX-License-Identifier: GPL-2.0
"""A row of the benchmark's tables, and the ways to judge one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from tools import self_timed


@dataclass
class Row:
    measure: str
    result: str
    target: str = ""
    holds: bool = True

    @property
    def judged(self) -> str:
        return self.result if self.holds else f"{self.result} **missed**"


def side_by_side(measure: str, *rows: Row) -> Row:
    """One row for several variants of a measure, which are named in the order of their results."""
    variants = "; ".join(row.measure for row in rows)
    targets = dict.fromkeys(row.target or "none" for row in rows)
    target = "; ".join(targets) if any(row.target for row in rows) else ""
    return Row(f"{measure} ({variants})", "; ".join(row.judged for row in rows), target)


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


def median_error(measure: str, percents: list[float], most: float) -> Row:
    figures = f"{median(percents):+.1f}% ({min(percents):+.1f} to {max(percents):+.1f})"
    return Row(measure, figures, f"within {most}%", abs(median(percents)) <= most)
