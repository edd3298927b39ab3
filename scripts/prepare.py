# SPDX-License-Identifier: GPL-2.0
"""Gets upstream perf built, and writes the make variables that describe it."""

import argparse
import re
import sys
from pathlib import Path

from buildlib import cache, libraries, source, upstream


def system_includes(compiler: str) -> list[str]:
    """Where the target's asm/ headers are; clang does not look there when it builds BPF."""
    listing = cache.run(["sh", "-c", f"LC_ALL=C {compiler} -v -E - </dev/null 2>&1"])
    found = re.findall(r"^ (/\S+)$", listing, re.MULTILINE)
    return [
        str(path) for path in (Path(name).resolve() for name in found) if "gcc" not in str(path)
    ]


def cross_variables(arch: str, prefix: str, sysroot: Path) -> tuple[list[str], dict[str, str]]:
    """Returns the variables for perf's make, and those for ours."""
    libdir = sysroot / "usr/lib" / prefix.rstrip("-")
    includes = f"-isystem {sysroot}/usr/include -isystem {sysroot}/usr/include/{libdir.name}"
    theirs = [
        f"ARCH={arch}",
        f"CROSS_COMPILE={prefix}",
        "PKG_CONFIG=pkg-config",
        f"PKG_CONFIG_SYSROOT_DIR={sysroot}",
        f"PKG_CONFIG_LIBDIR={libdir}/pkgconfig",
        f"LDFLAGS=-static -L{libdir}",
    ]
    return theirs, {"SYSROOT_CPPFLAGS": includes, "SYSROOT_LDFLAGS": f"-L{libdir}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--arch", "--cross", "--variant", "--linux-src"):
        parser.add_argument(option, default="")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    compiler = f"{args.cross}gcc"
    theirs: list[str] = []
    ours: dict[str, str] = {}
    if args.cross:
        theirs, ours = cross_variables(args.arch, args.cross, libraries.sysroot(args.arch))
    if args.variant == "static" and args.arch == "x86_64":
        ours["ZYDIS"] = f"{libraries.static_zydis()}/libZydis.a"
    linux = source.find(args.linux_src)
    built = upstream.build(linux, compiler, ours.get("SYSROOT_CPPFLAGS", ""), theirs)
    ours |= {
        "LINUX": str(linux),
        "UPSTREAM": str(built),
        "SYSTEM_INCLUDES": " ".join(system_includes(compiler)),
    }
    text = "".join(f"{name} := {value}\n" for name, value in ours.items())
    cache.write_if_changed(args.output, text + (built / "objects.mk").read_text())


if __name__ == "__main__":
    try:
        main()
    except cache.BuildError as error:
        sys.exit(f"error: {error}")
