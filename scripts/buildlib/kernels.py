# SPDX-License-Identifier: GPL-2.0
"""Debian's stock kernels and busybox, unpacked for the test guests."""

import os
from pathlib import Path

from . import cache, debian

SUITE = "bookworm"
# Exact versions leave the archive, so each series is found through its metapackage.
METAPACKAGES = {"6.1": "linux-image-cloud-{}", "6.12": "linux-image-6.12-cloud-{}"}


def unpacked(series: str, arch: str) -> Path:
    """Holds boot/vmlinuz-*, lib/modules/ and bin/busybox. GUEST_KERNEL names another package."""
    chosen = os.environ.get("GUEST_KERNEL")
    metapackage = METAPACKAGES[series].format(debian.ARCHITECTURES[arch])

    def fetch(into: Path) -> None:
        with debian.apt(SUITE, arch) as apt:
            package = chosen or apt.dependency(metapackage)
            cache.say("FETCH", package)
            apt.unpack([package, "busybox-static"], into)

    return cache.entry(chosen or metapackage, fetch)
