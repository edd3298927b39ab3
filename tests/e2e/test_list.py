# SPDX-License-Identifier: GPL-2.0
"""perf funcstat list."""

import re
import shutil

import pytest

from harness.names import symbols
from harness.workloads import HOST_ARCH, compile_workload

pytestmark = pytest.mark.on("host")
LIST = "perf funcstat list"


def test_shows_functions_and_their_probes(machine):
    built = machine.compile("names/clones.c", flags="-O3 -g")
    address = symbols(machine, built)
    program = machine.put(built)
    text = machine.run(f"{LIST} 'split,chill*' -- env A=1 {program} argument").stdout
    assert re.findall(r"^\S+ \(clones\)$", text, re.MULTILINE) == [
        "split (clones)",
        "chilled (clones)",
    ]
    for symbol in ("split", "split.part.0", "chilled"):
        assert re.search(
            rf"code +{address[symbol]:#x}-\w+ {re.escape(symbol)}$", text, re.MULTILINE
        )
    assert len(re.findall(r"entry +uprobe at 0x.*\n +exit +sites", text)) == 2
    assert "1 inlined copy is not measured, in main" in text
    assert f"sites in {machine.dir}/clones" in text


def test_runs_nothing(machine):
    program = machine.build("names/chooser.c", libs="-Wl,-z,now")
    strace = (
        "env ASAN_OPTIONS=detect_leaks=0 strace -f -o calls -e trace=process,bpf,perf_event_open"
    )
    text = machine.run(f"{strace} {LIST} chosen,main {program}").stdout
    assert "chosen: it is an IFUNC, and its resolver was not run" in text
    assert "main (chooser)" in text
    assert re.findall(r"^\d+ +(\w+)\(", machine.read("calls"), re.MULTILINE) == [
        "execve",
        "exit_group",
    ]


def test_needs_no_root(machine):
    machine.build("names/strings.c", flags="-O0 -fno-builtin -Wl,-z,now")
    shutil.copy(machine.perf, machine.dir)
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert "main (strings)" in machine.run(f"{nobody} ./perf funcstat list main strings").stdout
    target = machine.start(f"{nobody} ./strings wait")
    target.wait_for_output("ready")
    text = machine.run(f"{nobody} ./perf funcstat list strlen -p {target.pid}").stdout
    assert "strlen (libc.so.6)" in text
    assert "an IFUNC; its implementation here is" in text


def test_names_for_completion(machine):
    program = machine.build("names/shapes.cc")
    assert machine.run(f"{LIST} --names 'geo::[st]*' {program}").stdout.splitlines() == [
        "geo::scale",
        "geo::twice<double>",
        "geo::twice<int>",
    ]
    assert machine.run(f"{LIST} --names 'libc:getppi*'").stdout == "getppid\n"
    assert machine.run(f"{LIST} --names 'no_such_*' {program}").stdout == ""


def test_file_for_another_architecture(machine):
    arch = "arm64" if HOST_ARCH == "x86_64" else "x86_64"
    sources = ["names/north.c", "names/south.c"]
    program = machine.put(compile_workload(arch, sources, "foreign"))
    assert machine.run(f"{LIST} --names 'go_*' {program}").stdout == "go_north\ngo_south\n"
    result = machine.run(f"perf stat -f {program}:helper true", check=False)
    assert "another architecture" in result.stderr


def test_symbols_stay_text(machine):
    code = '.type "ring\x1b[2J",%function\n"ring\x1b[2J": ret\n.size "ring\x1b[2J",4\nnop;nop;nop'
    library = machine.build("bell.s", text=code, name="libbell.so", flags="-shared -nostdlib")
    assert machine.run(f"{LIST} --names 'ring*' {library}").stdout == "ring\\x1b[2J\n"


def test_unknown_name_fails(machine):
    result = machine.run(f"{LIST} unlistd {machine.build('names/quiet.c')}", check=False)
    assert (result.status, result.stdout) == (1, "")
    assert "Nearest names: unlisted" in result.stderr
