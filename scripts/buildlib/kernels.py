# SPDX-License-Identifier: GPL-2.0
"""Debian's stock kernels and busybox, unpacked for the test guests."""

import os
from pathlib import Path

from . import cache, debian

# Exact versions leave the archive, so each series is found through its suite and metapackage.
SERIES = {
    "6.1": ("bookworm", "linux-image-cloud-{}"),
    "6.12": ("bookworm", "linux-image-6.12-cloud-{}"),
    "newest": ("trixie-backports", "linux-image-cloud-{}"),
    "rt": ("trixie-backports", "linux-image-rt-{}"),
}


def packages_of(apt: debian.Apt, image: str) -> list[str]:
    """Newer kernels keep the image and the modules in two dependencies."""
    parts = ("linux-binary-", "linux-modules-")
    return [image, *(name for name in apt.dependencies(image) if name.startswith(parts))]


def unpacked(series: str, arch: str) -> Path:
    """Holds the kernel's packages, and bin/busybox. GUEST_KERNEL names another package."""
    chosen = os.environ.get("GUEST_KERNEL")
    suite, metapackage = SERIES[series]
    metapackage = metapackage.format(debian.ARCHITECTURES[arch])

    def fetch(into: Path) -> None:
        with debian.apt(suite, arch) as apt:
            images = (n for n in apt.dependencies(metapackage) if n.startswith("linux-image-"))
            package = chosen or next(images)
            cache.say("FETCH", package)
            apt.unpack(packages_of(apt, package), into)
        with debian.apt("bookworm", arch) as apt:
            apt.unpack(["busybox-static"], into)

    return cache.entry(chosen or f"{metapackage}-{suite}", fetch)


def image(kernel: Path) -> Path:
    return [*kernel.glob("boot/vmlinuz-*"), *kernel.glob("**/modules/*/vmlinuz")][0]
