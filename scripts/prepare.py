# SPDX-License-Identifier: GPL-2.0
"""Gets upstream perf built, and writes the make variables that describe it."""

import argparse
import re
import sys
from pathlib import Path

from buildlib import cache, source, upstream


def system_includes(compiler: str) -> list[str]:
    """Where the target's asm/ headers are; clang does not look there when it builds BPF."""
    listing = cache.run(["sh", "-c", f"LC_ALL=C {compiler} -v -E - </dev/null 2>&1"])
    found = re.findall(r"^ (/\S+)$", listing, re.MULTILINE)
    return [str(path) for path in (Path(name).resolve() for name in found) if "gcc" not in str(path)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--arch", "--cross", "--variant", "--linux-src"):
        parser.add_argument(option, default="")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    compiler = f"{args.cross}gcc"
    linux = source.find(args.linux_src)
    built = upstream.build(linux, compiler, [])
    cache.write_if_changed(
        args.output,
        f"LINUX := {linux}\nUPSTREAM := {built}\n"
        f"SYSTEM_INCLUDES := {' '.join(system_includes(compiler))}\n"
        + (built / "objects.mk").read_text(),
    )


if __name__ == "__main__":
    try:
        main()
    except cache.BuildError as error:
        sys.exit(f"error: {error}")
