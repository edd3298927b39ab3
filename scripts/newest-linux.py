# SPDX-License-Identifier: GPL-2.0
"""Fetches the Linux source that a Debian suite has today, and prints the tarball's path."""

import argparse
import sys
from pathlib import Path

from buildlib import cache, debian


def tarball(suite: str) -> Path:
    with debian.apt(suite, "x86_64") as apt:
        package = apt.dependencies("linux-source")[0]
        version = apt.version(package)

        def fetch(into: Path) -> None:
            cache.say("FETCH", f"{package} {version}")
            apt.unpack([package], into)

        unpacked = cache.entry(f"{package}-{cache.digest(version)}", fetch)
    return unpacked / f"usr/src/{package}.tar.xz"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="unstable or experimental, for example")
    try:
        print(tarball(parser.parse_args().suite))
    except cache.BuildError as error:
        sys.exit(f"error: {error}")
