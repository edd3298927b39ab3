# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures of inlined functions, with both engines."""

from collections.abc import Iterator
from functools import partial

from rows import Row, interleave, median_error, side_by_side

from tools import HERE, Bench, output_of


def build(bench: Bench, compiler: str, attribute: str) -> str:
    program = str(bench.directory / f"{compiler}-{attribute}")
    flags = ["-O2", "-g", "-w", f"-DINLINING={attribute}"]
    output_of([compiler, *flags, "-o", program, str(HERE / "inlined.c")])
    return program


def inlined_time(bench: Bench, rounds: int) -> Iterator[Row]:
    def mean(program: str, function: str, engine: str) -> float:
        output_of(bench.ours_around(f"-e task-clock -f {function}", [program], engine))
        if bench.row(function, "calls")["probe"] != engine:
            raise SystemExit(f"{function} was not patched; see why with -v")
        return float(bench.row(function, "task-clock")["mean"])

    def error(compiler: str, function: str, engine: str) -> Row:
        trials = {
            attribute: partial(mean, build(bench, compiler, attribute), function, engine)
            for attribute in ("always_inline", "noinline")
        }
        pairs = zip(*interleave(rounds, **trials).values(), strict=True)
        return median_error(f"{compiler}, {function}", [100 * (a / b - 1) for a, b in pairs], 3)

    for engine in ("patch", "uprobe"):
        yield side_by_side(
            f"mean of an inlined loop against a `noinline` build, by {engine}",
            error("gcc", "multiply", engine),
            error("clang", "chase", engine),
        )
