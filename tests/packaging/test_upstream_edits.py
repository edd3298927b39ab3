# SPDX-License-Identifier: GPL-2.0
"""Our edits to upstream's files and to bpftool's skeleton land where they should, or fail."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT

BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"
UPSTREAM_FILE = "one\ntwo\nthree\nfour\nfive\nsix\n"
HOOKED_FILE = UPSTREAM_FILE.replace("four", "hook\nfour")


def run(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_skeleton_forgets_an_array_that_it_could_not_allocate():
    done = run("scripts/skeleton", BPFTOOL, "build/obj/funcstat.bpf.linked.o", "test")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"if \(!s->(\w+)s\) \{ s->\1_cnt = 0;", done.stdout) == ["map", "prog"]


@pytest.mark.parametrize(("known", "other"), [("maps", "progs"), ("progs", "maps")])
def test_a_skeleton_of_another_form_is_an_error(tmp_path, known, other):
    bpftool = tmp_path / "bpftool"
    bpftool.write_text(f"#!/bin/sh\necho 'if (!s->{known}) {{'; echo 'if (!s->{other})'\n")
    bpftool.chmod(0o755)
    done = run("scripts/skeleton", bpftool, "object", "test")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"has no 'if (!s->{other}) {{'" in done.stderr


def test_each_hunk_matches_in_one_place():
    """Of several matches, patch takes the nearest, and says nothing."""
    linux = re.search(r"^LINUX := (.*)", (ROOT / "build/upstream.mk").read_text(), re.M)[1]
    patches = list((ROOT / "patches").rglob("*.patch"))
    assert patches
    for patch in patches:
        header, *hunks = re.split(r"^@@.*\n", patch.read_text(), flags=re.M)
        source = Path(linux, re.match(r"--- a/(\S+)", header)[1]).read_text()
        for hunk in hunks:
            before = "".join(line[1:] for line in hunk.splitlines(True) if line[0] != "+")
            assert source.count(f"\n{before}") == 1, f"{patch.name}:\n{hunk}"


@pytest.fixture
def checkout(tmp_path):
    """Our makefiles and scripts, with one saved hook in a toy Linux that needs no preparing."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "scripts/prepare.py").write_text("")
    for name, text in {
        "build/upstream.mk": f"LINUX := {tmp_path}/linux\n",
        "build/edit/toy.c": HOOKED_FILE,
        "linux/tools/perf/toy.c": UPSTREAM_FILE,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert run("scripts/hook", "save", "toy.c", cwd=tmp_path).returncode == 0
    return tmp_path


@pytest.mark.parametrize(
    ("command", "result"),
    [("make build/hooked/toy.c", "build/hooked"), ("scripts/hook edit toy.c", "build/edit")],
)
def test_a_hook_follows_its_context_and_takes_no_fuzz(checkout, command, result):
    source, hooked = checkout / "linux/tools/perf/toy.c", checkout / result / "toy.c"
    source.write_text(UPSTREAM_FILE.replace("three", "new\nlines"))
    assert run(*command.split(), cwd=checkout).returncode == 0
    assert hooked.read_text() == HOOKED_FILE.replace("three", "new\nlines")

    hooked.unlink()
    source.write_text(UPSTREAM_FILE.replace("five", "changed"))
    done = run(*command.split(), cwd=checkout)
    assert done.returncode and "1 out of 1 hunk FAILED" in done.stdout + done.stderr
