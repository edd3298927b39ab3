# SPDX-License-Identifier: GPL-2.0
"""The static libraries that cannot simply be installed."""

from pathlib import Path

from . import cache, debian

SYSROOT_PACKAGES = [
    "libbz2-dev",
    "libdw-dev",
    "libelf-dev",
    "libiberty-dev",
    "libjansson-dev",
    "liblzma-dev",
    "libtraceevent-dev",
    "libzstd-dev",
    "zlib1g-dev",
]


def sysroot(arch: str) -> Path:
    """Another architecture's headers and archives. The cross compiler brings the C library."""
    suite = debian.host_suite()

    def fetch(into: Path) -> None:
        cache.say("FETCH", f"Debian's {arch} libraries")
        with debian.apt(suite, arch) as apt:
            apt.unpack(SYSROOT_PACKAGES, into)

    return cache.entry(f"sysroot-{arch}-{cache.digest(suite, SYSROOT_PACKAGES)}", fetch)


def static_zydis() -> Path:
    """Debian ships Zydis only as a shared library, so build libZydis.a from its source package."""
    suite = debian.host_suite()

    def build(into: Path) -> None:
        cache.say("BUILD", "a static Zydis, from Debian's source package")
        with debian.apt(suite, "x86_64", "deb-src") as apt:
            apt.unpack_source("zydis", into)
        sources = sorted(into.glob("src/*.c"))
        flags = ["-O2", "-DNDEBUG", "-DZYDIS_STATIC_BUILD", "-Iinclude", "-Isrc"]
        cache.run(["gcc", "-c", *flags, *sources], into)
        cache.run(["ar", "rcs", "libZydis.a", *sorted(into.glob("*.o"))], into)

    return cache.entry(f"zydis-{suite}", build)
