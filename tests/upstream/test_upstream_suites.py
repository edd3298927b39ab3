# SPDX-License-Identifier: GPL-2.0
"""Upstream's stat and record suites give the same results with our hooks as without them."""

import io
import re
import tarfile

import pytest

from harness import ROOT

# With or without our hooks, the suites of --bpf-counters skip on the guest's kernel, and
# record_bpf_filter.sh does not finish on an emulated CPU.
SUITES = [
    "stat.sh",
    "stat+csv_output.sh",
    "stat+csv_summary.sh",
    "stat+std_output.sh",
    "record.sh",
    "record_offcpu.sh",
    "record_sideband.sh",
    "record+zstd_comp_decomp.sh",
    "pipe_test.sh",
]
TOOLS = "bash bc awk grep sed sort mktemp readelf realpath sleep true dd wc taskset".split()
VERDICT = re.compile(r"\[(Success|Skip|Fail)", re.IGNORECASE)


def build_variable(name):
    return re.search(rf"^{name} := (.*)", (ROOT / "build/upstream.mk").read_text(), re.M)[1]


def outcome(machine, suite, path):
    """The suite's status, and the verdict of each of its parts."""
    result = machine.run(f"PATH={path}:$PATH bash shell/{suite}", check=False, timeout=900)
    return result.status, VERDICT.findall(result.stdout)


@pytest.mark.needs("guest", "native")
@pytest.mark.parametrize("suite", SUITES)
def test_same_results(machine, suite):
    machine.borrow(*TOOLS)
    machine.put(f"{build_variable('UPSTREAM')}/out/perf", "unmodified/perf")
    suites = io.BytesIO()
    with tarfile.open(fileobj=suites, mode="w") as archive:
        archive.add(f"{build_variable('LINUX')}/tools/perf/tests/shell", "shell")
    machine.run(["tar", "-xf", machine.write("suites.tar", suites.getvalue())])
    assert "funcstat" not in machine.run("unmodified/perf --list-cmds").stdout

    unmodified = outcome(machine, suite, f"{machine.dir}/unmodified")
    assert outcome(machine, suite, "/usr/local/bin") == unmodified
    # Two runs that both broke at their first line would agree too.
    assert unmodified[0] == 0 or "Success" in unmodified[1]
