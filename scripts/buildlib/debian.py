# SPDX-License-Identifier: GPL-2.0
"""Downloads Debian packages of any suite and architecture, without root and without installing."""

import contextlib
import os
import platform
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import cache

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
RELEASED = ("bookworm", "trixie")


def host_suite() -> str:
    """Libraries for static builds come from it, to match the compiler's C library."""
    suite = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    return suite if suite in RELEASED else RELEASED[0]


class Apt:
    """apt with a state of its own. It still checks the archive's signatures."""

    def __init__(self, state: Path, suite: str, arch: str, kind: str) -> None:
        mirror = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org/debian")
        lines = [f"{kind} [signed-by={KEYRING}] {mirror} {suite} main\n"]
        if suite in RELEASED:
            lines += [f"{kind} [signed-by={KEYRING}] {mirror}-security {suite}-security main\n"]
        (state / "sources.list").write_text("".join(lines))
        (state / "status").touch()
        (state / "lists/partial").mkdir(parents=True)
        self.config = state / "apt.conf"
        self.config.write_text(
            f"""
            #clear APT::Architectures;
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            APT::Architecture "{ARCHITECTURES[arch]}";
            APT::Architectures {{ "{ARCHITECTURES[arch]}"; }};
            APT::Update::Error-Mode "any";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::Cache "{state}";
            Dir::State::Lists "{state}/lists";
            Dir::State::status "{state}/status";
            Dir::Etc::SourceList "{state}/sources.list";
            Dir::Etc::SourceParts "-";
            """
        )
        self.state = state
        self.run("apt-get", "update")

    def run(self, program: str, *arguments: str) -> str:
        return cache.run(["env", "LC_ALL=C", program, "-c", self.config, *arguments], self.state)

    def field(self, package: str, name: str) -> str:
        text = self.run("apt-cache", "show", "--no-all-versions", package)
        return str(re.findall(rf"^{name}: (.*)", text, re.MULTILINE)[0])

    def dependencies(self, package: str) -> list[str]:
        return [item.split()[0] for item in self.field(package, "Depends").split(",")]

    def version(self, package: str) -> str:
        return self.field(package, "Version")

    def unpack(self, packages: list[str], into: Path) -> None:
        self.run("apt-get", "download", *packages)
        for deb in self.state.glob("*.deb"):
            cache.run(["dpkg-deb", "--extract", deb, into])
            deb.unlink()

    def unpack_source(self, package: str, into: Path) -> None:
        self.run("apt-get", "source", "--download-only", package)
        tarball = next(self.state.glob(f"{package}_*.orig.tar.?z"))
        cache.run(["tar", "-xf", tarball, "-C", into, "--strip-components=1", "--no-same-owner"])


@contextlib.contextmanager
def apt(suite: str, arch: str, kind: str = "deb") -> Iterator[Apt]:
    with tempfile.TemporaryDirectory(prefix="funcstat-apt-") as state:
        yield Apt(Path(state), suite, arch, kind)
