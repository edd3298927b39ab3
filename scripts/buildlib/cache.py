# SPDX-License-Identifier: GPL-2.0
"""The cache of downloads and upstream builds, shared by all of a user's checkouts."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class BuildError(Exception):
    """A failure whose message tells the user what to do."""


def say(step: str, text: str) -> None:
    print(f"  {step:<7} {text}", file=sys.stderr, flush=True)


def directory() -> Path:
    """The first build links build/cache to it, so that `sudo make install` finds the same one."""
    if chosen := os.environ.get("FUNCSTAT_CACHE"):
        return Path(chosen).resolve()
    link = ROOT / "build" / "cache"
    if not link.is_dir():
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perf-funcstat"
        home.mkdir(parents=True, exist_ok=True)
        link.parent.mkdir(exist_ok=True)
        fresh = link.with_name(f"cache.{os.getpid()}")
        fresh.symlink_to(home.resolve())
        fresh.replace(link)
    return link.resolve()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def entry(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the directory `name`, filled once. An interrupted fill starts over."""
    path = directory() / name
    complete = path / ".complete"
    if complete.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            fill(path)
            complete.touch()
    return path


def run(argv: Sequence[str | Path], cwd: Path | None = None) -> str:
    """Returns a command's output, or fails with its messages."""
    try:
        done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise BuildError(f"{argv[0]} is not installed") from None
    if done.returncode:
        raise BuildError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
