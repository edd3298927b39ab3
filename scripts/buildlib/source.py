# SPDX-License-Identifier: GPL-2.0
"""Finds the Linux source, and unpacks the part that perf needs."""

import fnmatch
import shutil
from pathlib import Path

from . import cache
from .cache import BuildError

DEBIAN_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")

REQUIRED = [
    "Makefile",
    *(f"tools/{name}" for name in ("perf", "arch", "scripts", "build", "include", "lib")),
    "arch/arm64/tools",
    "arch/*/include/uapi/asm/bpf_perf_event.h",
    "scripts/bpf_doc.py",
]


def from_tarball(tarball: Path) -> Path:
    def unpack(into: Path) -> None:
        cache.say("UNPACK", str(tarball))
        cache.run(
            ["tar", "-xf", tarball, "-C", into, "--strip-components=1", "--no-same-owner"]
            + ["--wildcards", "--no-wildcards-match-slash"]
            + [f"*/{pattern}" for pattern in REQUIRED]
        )

    status = tarball.stat()
    key = cache.digest(tarball.name, status.st_size, int(status.st_mtime), REQUIRED)
    return cache.entry(f"linux-{key}", unpack)


def find(linux_src: str) -> Path:
    return from_tarball(Path(linux_src) if linux_src else DEBIAN_TARBALL)
