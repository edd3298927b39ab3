# SPDX-License-Identifier: GPL-2.0
"""Finds the Linux source, and copies the part that perf needs into the cache."""

import hashlib
import http.client
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

from . import cache
from .cache import BuildError

DEBIAN_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")
PINNED_RELEASE = "linux-6.12.122.tar.xz"
KERNEL_ORG = "https://cdn.kernel.org/pub/linux/kernel/v6.x"

# Not every version has them all.
WANTED = [
    "Makefile",
    *(f"tools/{name}" for name in ("perf", "arch", "scripts", "build", "include", "lib")),
    "arch/arm64/tools",
    "arch/*/include/uapi/asm/bpf_perf_event.h",
    "include/uapi/asm-generic/Kbuild",
    "scripts/Kbuild.include",
    "scripts/Makefile.asm-headers",
    "scripts/bpf_doc.py",
    "scripts/syscall*",
]


def require_linux(tree: Path, origin: Path) -> None:
    if not (tree / "tools/perf/Makefile.perf").is_file() or not (tree / "Makefile").is_file():
        raise BuildError(f"{origin} is not Linux's source: it lacks Makefile or tools/perf")


def stamp_version(tree: Path) -> None:
    """perf would ask the kernel's own build system, which is not copied."""
    fields = dict(re.findall(r"^(\w+) = *(\S*)$", (tree / "Makefile").read_text(), re.MULTILINE))
    version = "{VERSION}.{PATCHLEVEL}.{SUBLEVEL}{EXTRAVERSION}".format_map(fields)
    (tree / "PERF-VERSION-FILE").write_text(f'#define PERF_VERSION "{version}"\n')


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def from_tarball(tarball: Path) -> Path:
    def unpack(into: Path) -> None:
        cache.say("UNPACK", str(tarball))
        done = subprocess.run(
            ["env", "LC_ALL=C", "tar", "-xf", str(tarball), "-C", str(into), "--no-same-owner"]
            + ["--strip-components=1", "--wildcards", "--no-wildcards-match-slash"]
            + [f"*/{pattern}" for pattern in WANTED],
            capture_output=True,
            text=True,
            check=False,
        )
        harmless = ("Not found in archive", "due to previous errors")
        errors = [line for line in done.stderr.splitlines() if not line.endswith(harmless)]
        if done.returncode and errors:
            raise BuildError("\n".join([f"cannot unpack {tarball}:", *errors]))
        require_linux(into, tarball)
        stamp_version(into)

    return cache.entry(f"linux-{cache.digest(tarball.name, identity(tarball), WANTED)}", unpack)


def from_tree(tree: Path) -> Path:
    """Works on a copy: perf's build writes into its source, even with O=."""
    require_linux(tree, tree)
    tops = [path for pattern in WANTED for path in tree.glob(pattern)]
    files = sorted(
        path
        for top in tops
        for path in (top, *top.rglob("*"))
        if (path.is_file() or path.is_symlink()) and path.suffix not in (".o", ".a", ".cmd", ".d")
    )

    def copy(into: Path) -> None:
        cache.say("COPY", str(tree))
        for path in files:
            target = into / path.relative_to(tree)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target, follow_symlinks=False)
        stamp_version(into)

    key = cache.digest([(str(path), identity(path)) for path in files if path.exists()])
    return cache.entry(f"linux-{key}", copy)


def download(url: str, target: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as response, target.open("wb") as sink:
            shutil.copyfileobj(response, sink)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise BuildError(
            f"cannot download {url}: {error}\n"
            "Install linux-source-6.12, or set LINUX_SRC to a Linux tree or tarball."
        ) from None


def pinned_release() -> Path:
    """Downloads the release, and checks it against the checksums published beside it."""
    mirror = os.environ.get("KERNEL_MIRROR", KERNEL_ORG)

    def fetch(into: Path) -> None:
        cache.say("FETCH", f"{mirror}/{PINNED_RELEASE}")
        sums, tarball = into / "sha256sums.asc", into / PINNED_RELEASE
        download(f"{mirror}/{sums.name}", sums)
        line = rf"^([0-9a-f]{{64}}) +{re.escape(PINNED_RELEASE)}$"
        published = re.search(line, sums.read_text(errors="replace"), re.MULTILINE)
        if not published:
            raise BuildError(f"{mirror}/{sums.name} has no checksum for {PINNED_RELEASE}")
        download(f"{mirror}/{PINNED_RELEASE}", tarball)
        actual = hashlib.sha256(tarball.read_bytes()).hexdigest()
        if actual != published[1]:
            tarball.unlink()
            raise BuildError(
                f"{PINNED_RELEASE} has SHA-256 {actual}, but {published[1]} is published.\n"
                "The download was discarded. Try again, or set KERNEL_MIRROR."
            )

    return cache.entry(f"download-{PINNED_RELEASE}", fetch) / PINNED_RELEASE


def find(linux_src: str) -> Path:
    if not linux_src:
        return from_tarball(DEBIAN_TARBALL if DEBIAN_TARBALL.exists() else pinned_release())
    path = Path(linux_src).expanduser().resolve()
    if not path.exists():
        raise BuildError(f"LINUX_SRC={linux_src} does not exist; name a Linux tree or tarball")
    return from_tree(path) if path.is_dir() else from_tarball(path)
