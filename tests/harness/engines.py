# SPDX-License-Identifier: GPL-2.0
"""Markers that choose the --user-probe of Machine.stat(). Without one it is the default."""

import pytest

with_patches = pytest.mark.engines("patch")
with_uprobes = pytest.mark.engines("uprobe")
with_both_engines = pytest.mark.engines("patch", "uprobe")
