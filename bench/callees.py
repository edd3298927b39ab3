# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures of --callees."""

from collections.abc import Iterator
from functools import partial

from rows import Row, interleave, median_error, side_by_side

from tools import HERE, Bench, output_of


def callees_add_up(bench: Bench, rounds: int) -> Iterator[Row]:
    program = str(bench.directory / "callees")
    output_of(["gcc", "-O2", "-o", program, str(HERE / "callees.c")])

    def total(root: str, callee: str = "") -> float:
        options = f"-e task-clock -f {root} {'--callees' if callee else ''}"
        output_of(bench.ours_around(options, [program, "5000"], "patch"))
        if not callee:
            return float(bench.row(root, "task-clock")["counter-value"])
        return sum(float(bench.row(name, "task-clock")["self-value"]) for name in (root, callee))

    def error(length: str, callee: str) -> Row:
        root = f"of_{callee}"
        runs = interleave(rounds, parts=partial(total, root, callee), whole=partial(total, root))
        pairs = zip(*runs.values(), strict=True)
        return median_error(length, [100 * (parts / whole - 1) for parts, whole in pairs], 5)

    yield side_by_side(
        "the selves of `--callees` added up, against the function measured alone, by patches",
        error("callees of 100 ns", "brief"),
        error("of 1 us", "lengthy"),
    )
