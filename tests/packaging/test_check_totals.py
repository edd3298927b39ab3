# SPDX-License-Identifier: GPL-2.0
"""Nothing that went wrong may count as a pass."""

import shutil
import subprocess
import sys

import pytest

from check import Count, count
from harness import ROOT


@pytest.mark.parametrize(
    ("output", "status", "expected"),
    [
        ("..\n2 passed, 3 deselected in 0.39s\n", 0, Count(2, 0)),
        ("1 failed, 12 passed, 2 errors in 61.20s (0:01:01)\n", 2, Count(12, 3)),
        ("3 deselected in 0.01s\n", 0, Count(0, 1)),
        ("[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\n[  SKIPPED ] b\n", 0, Count(1, 1)),
        ("[ RUN      ] a\n[       OK ] a\nERROR: LeakSanitizer\n", 2, Count(1, 1)),
        ("PASS lint mypy\nFAIL lint ruff\n", 2, Count(1, 1)),
    ],
)
def test_count(output, status, expected):
    assert count(output, status) == expected


def test_only_a_listed_skip_is_allowed(tmp_path):
    for name in ("tests/harness", "scripts/buildlib"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "tests/expected-skips.txt").write_text("*::test_listed  for this test\n")
    (tmp_path / "tests/test_skips.py").write_text(
        "import pytest\n"
        "def test_listed(): pytest.skip('a')\n"
        "def test_unlisted(): pytest.skip('b')\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "FAILED tests/test_skips.py::test_unlisted" in done.stdout
    assert "1 failed, 1 skipped" in done.stdout
