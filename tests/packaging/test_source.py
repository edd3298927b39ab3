# SPDX-License-Identifier: GPL-2.0
"""Where the Linux source comes from. A toy kernel, on a mirror of our own, stands in for it."""

import functools
import hashlib
import http.server
import tarfile
import threading

import pytest

from buildlib import source
from buildlib.cache import BuildError


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUNCSTAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(source, "DEBIAN_TARBALL", tmp_path / "debian.tar.xz")


@pytest.fixture
def tree(tmp_path):
    files = {
        "Makefile": "VERSION = 6\nPATCHLEVEL = 12\nSUBLEVEL = 5\nEXTRAVERSION =\n",
        "tools/perf/Makefile.perf": "first",
        "drivers/unwanted.c": "",
    }
    for name, text in files.items():
        (tmp_path / "linux" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "linux" / name).write_text(text)
    return tmp_path / "linux"


def pack(tree, tarball):
    with tarfile.open(tarball, "w:xz") as archive:
        archive.add(tree, "linux-6.12.5")
    return tarball


@pytest.fixture
def mirror(tmp_path, tree, monkeypatch):
    served = tmp_path / "mirror"
    served.mkdir()
    digest = hashlib.sha256(pack(tree, served / source.PINNED_RELEASE).read_bytes()).hexdigest()
    (served / "sha256sums.asc").write_text(
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
        f"{'0' * 64}  {source.PINNED_RELEASE}.sign\n{digest}  {source.PINNED_RELEASE}\n"
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("KERNEL_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


def perf_makefile(found):
    assert (found / "PERF-VERSION-FILE").read_text() == '#define PERF_VERSION "6.12.5"\n'
    assert not (found / "drivers").exists()
    return (found / "tools/perf/Makefile.perf").read_text()


def test_release_is_downloaded_once(mirror):
    assert perf_makefile(source.find("")) == "first"
    (mirror / source.PINNED_RELEASE).unlink()
    assert perf_makefile(source.find("")) == "first"


def test_damaged_download_is_refused_and_not_kept(mirror):
    tarball = mirror / source.PINNED_RELEASE
    intact = tarball.read_bytes()
    tarball.write_bytes(intact[:-1])
    with pytest.raises(BuildError, match="is published"):
        source.find("")
    tarball.write_bytes(intact)
    assert perf_makefile(source.find("")) == "first"


def test_release_without_a_checksum_is_refused(mirror):
    (mirror / "sha256sums.asc").write_text("")
    with pytest.raises(BuildError, match="no checksum"):
        source.find("")
    (mirror / "sha256sums.asc").unlink()
    with pytest.raises(BuildError, match=r"(?s)404.*LINUX_SRC"):
        source.find("")


def test_linux_src_beats_debian_which_beats_the_mirror(mirror, tree, tmp_path):
    makefile = tree / "tools/perf/Makefile.perf"
    makefile.write_text("debian")
    pack(tree, source.DEBIAN_TARBALL)
    makefile.write_text("tarball")
    tarball = pack(tree, tmp_path / "own.tar.xz")
    assert perf_makefile(source.find("")) == "debian"
    assert perf_makefile(source.find(str(tarball))) == "tarball"
    for text in ("tree", "edited tree"):
        makefile.write_text(text)
        assert perf_makefile(source.find(str(tree))) == text


def test_bad_linux_src_names_the_cause(mirror, tree, tmp_path):
    (tmp_path / "cut.tar.xz").write_bytes((mirror / source.PINNED_RELEASE).read_bytes()[:100])
    for path, message in (
        (tmp_path / "absent", "does not exist"),
        (tree / "drivers", "not Linux's source"),
        (pack(tree / "drivers", tmp_path / "other.tar.xz"), "not Linux's source"),
        (tmp_path / "cut.tar.xz", "cannot unpack"),
    ):
        with pytest.raises(BuildError, match=message):
            source.find(str(path))
