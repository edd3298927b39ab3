# SPDX-License-Identifier: GPL-2.0
"""Checks that calls go down through the layers, folders stay small and type names are unique."""

import argparse
import platform
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from buildlib import cache

# From the bottom. Parts of one layer may call each other, but not in a circle.
LAYERS = [
    ["base"],
    ["elf", "names", "bpf-pmu.c"],
    ["target", "kernel"],
    ["code"],
    ["resolve"],
    ["plan"],
    ["measure"],
    ["analyse"],
    ["budget", "calls", "follow", "report", "simulate"],
    ["diff"],
    ["glue", "builtin-funcstat.c"],
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
PARTS_FOLDER = Path("util/funcstat")
FOREIGN = "arm64" if platform.machine() == "x86_64" else "x86_64"
MAX_FOLDER_LINES = 4500
TYPE_DEFINITION = re.compile(r"\b(?:struct|union|enum)\s+(fst_\w+)\s*\{")


class Use(NamedTuple):
    user: Path
    symbol: str
    owner: Path


def part(source: Path) -> str:
    """A folder of util/funcstat with its subfolders, or a file that is outside them."""
    inside = source.is_relative_to(PARTS_FOLDER)
    return source.relative_to(PARTS_FOLDER).parts[0] if inside else source.name


def short(source: Path) -> str:
    return str(source).removeprefix(f"{PARTS_FOLDER}/")


def find_uses(sources: list[Path], objects: Path) -> list[Use]:
    """Each function or variable that one file takes from another."""

    def symbols(source: Path, which: str) -> list[str]:
        built = objects / source.with_suffix(".o")
        return cache.run(["nm", "--extern-only", "--just-symbols", which, built]).split()

    owners = {name: source for source in sources for name in symbols(source, "--defined-only")}
    return [
        Use(source, name, owners[name])
        for source in sources
        for name in symbols(source, "--undefined-only")
        if name in owners
    ]


def shortest_path(arrows: dict[str, dict[str, str]], start: str, goal: str) -> list[str]:
    """Empty if there is none."""
    paths, seen = deque([[start]]), {start}
    while paths:
        path = paths.popleft()
        if path[-1] == goal:
            return path
        fresh = sorted(arrows.get(path[-1], {}).keys() - seen)
        seen.update(fresh)
        paths.extend([*path, node] for node in fresh)
    return []


def circles(kind: str, edges: list[tuple[str, str, str]]) -> Iterator[str]:
    """Takes (from, symbol, to). Every edge that is on a circle is shown in at least one."""
    arrows: dict[str, dict[str, str]] = defaultdict(dict)
    for user, symbol, owner in edges:
        if user != owner:
            arrows[user].setdefault(owner, symbol)
    shown: set[tuple[str, str]] = set()
    for user, owner in sorted((at, to) for at in arrows for to in arrows[at]):
        if (user, owner) not in shown and (back := shortest_path(arrows, owner, user)):
            steps = list(zip([user, *back], back, strict=False))
            shown.update(steps)
            route = "".join(f" -> {to} ({arrows[at][to]})" for at, to in steps)
            yield f"circle of {kind}: {user}{route}"


def against_layers(sources: list[Path], uses: list[Use]) -> Iterator[str]:
    for name in sorted({part(source) for source in sources} - HEIGHT.keys()):
        yield f"in no layer: {name}; add it to LAYERS in scripts/layout.py"
    for user, symbol, owner in uses:
        if HEIGHT.get(part(user), len(LAYERS)) < HEIGHT.get(part(owner), 0):
            yield f"upward call: {short(user)} -> {short(owner)} ({symbol})"


def crowded_folders(texts: dict[Path, str]) -> Iterator[str]:
    """A subfolder counts by itself."""
    for folder in sorted({path.parent for path in texts}):
        lines = sum(text.count("\n") for path, text in texts.items() if path.parent == folder)
        if lines > MAX_FOLDER_LINES:
            yield f"crowded folder: {short(folder)} has {lines} lines, over {MAX_FOLDER_LINES}"


def repeated_types(texts: dict[Path, str]) -> Iterator[str]:
    """One file may define a type in each branch of an #if."""
    homes: dict[str, list[str]] = defaultdict(list)
    for path, text in texts.items():
        for name in set(TYPE_DEFINITION.findall(text)):
            homes[name].append(short(path))
    for name, files in sorted(homes.items()):
        if len(files) > 1:
            yield f"type defined twice: {name} in {' and '.join(files)}"


def faults(tree: Path, objects: Path) -> Iterator[str]:
    texts = {path.relative_to(tree): path.read_text() for path in sorted(tree.rglob("*.[ch]"))}
    # The other architecture's folders are not built, and define the same names as this one's.
    texts = {path: text for path, text in texts.items() if FOREIGN not in path.parts}
    # BPF programs and the hooks are linked apart, and perf's tests may call anything.
    sources = [p for p in texts if p.suffix == ".c" and p.parts[0] not in ("bpf", "hooks", "tests")]
    if not sources:
        raise cache.BuildError(f"{tree} has no C files")
    uses = find_uses(sources, objects)
    yield from circles("files", [(short(a), symbol, short(b)) for a, symbol, b in uses])
    yield from circles("folders", [(part(a), symbol, part(b)) for a, symbol, b in uses])
    yield from against_layers(sources, uses)
    yield from crowded_folders(texts)
    yield from repeated_types(texts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the sources: tools/perf")
    parser.add_argument("objects", type=Path, help="their objects, in folders of the same names")
    args = parser.parse_args()
    try:
        sys.exit("\n".join(faults(args.tree, args.objects)) or None)
    except cache.BuildError as error:
        sys.exit(f"error: {error}")
