# SPDX-License-Identifier: GPL-2.0
"""Random functions of real programs: the output stays the same, and callgrind agrees on the calls.

--seed chooses the functions.
"""

import os
import random
import re

import pytest

from harness import callgrind
from harness.engines import with_uprobes

pytestmark = pytest.mark.on("host")

SETS, FUNCTIONS_PER_SET = 2, 25
MOST_CALLS = 5000  # of one function, to keep the test quick

SQL = (
    "create table t(a, b); create index i on t(b); with recursive n(i) as (select 1 union all"
    " select i + 1 from n where i < 90) insert into t select i, hex(i * 7919 % 101) from n;"
    " select b, count(*), avg(a) from t group by b order by 3 limit 5; select nothing from t;"
)
PYTHON = "print(sorted({i * i % 97 for i in range(500)}), '%5.2f' % 2 ** 0.5); raise SystemExit(3)"
# The file whose functions are chosen, and the command.
PROGRAMS = {
    "sqlite3": ("libsqlite3", ["sqlite3", ":memory:", SQL]),
    "xz": ("liblzma", ["xz", "-c", "numbers"]),
    "python3": ("python3", ["/usr/bin/python3", "-S", "-c", PYTHON]),
    "c++": ("gold", ["ld.gold", "--no-threads", "-r", "-M", "object.o", "-o", "linked.o"]),
}


def plt_ranges(machine, file):
    sections = machine.run(["readelf", "-SW", file]).stdout
    found = re.findall(r"\] \.i?plt\S* +\w+ +(\w+) \w+ (\w+)", sections)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


def candidates(machine, profile, stem):
    """The file, and the addresses in it that were called and where .eh_frame starts a function."""
    (file,) = {each.object for each in profile.functions if stem in os.path.basename(each.object)}
    frames = machine.run(f"readelf -wNf {file} | grep -o 'pc=[0-9a-f]*'").stdout.split()
    starts = {int(frame[3:], 16) for frame in frames}
    stubs = plt_ranges(machine, file)
    called = {each.address for each in profile.functions if each.object == file}
    return file, [
        address
        for address in sorted(called & starts)
        if profile.executions[file, address] <= MOST_CALLS
        and not any(address in stub for stub in stubs)
    ]


def run_probed(machine, functions, command):
    """Returns the report, having compared the outcome with that of a run without probes."""
    plain = machine.run(command, check=False)
    options = [word for function in functions for word in ("-f", function)]
    report = machine.stat(["-e", "page-faults", *options, "--", *command], check=False)
    assert (report.result.status, report.result.stdout) == (plain.status, plain.stdout)
    assert plain.stdout
    assert report.total("calls-lost") == 0
    return report


@pytest.mark.parametrize("program", PROGRAMS)
@with_uprobes
def test_random_functions(machine, program, seed):
    stem, command = PROGRAMS[program]
    machine.run("seq 300 > numbers; echo 'int f(void) { return 1; }' | gcc -xc -c -o object.o -")
    profile = callgrind.run(machine, command, check=False, environment="PYTHONHASHSEED=0")
    file, addresses = candidates(machine, profile, stem)
    chosen = random.Random(seed).sample(addresses, SETS * FUNCTIONS_PER_SET)
    for part in (chosen[i::SETS] for i in range(SETS)):
        functions = [f"{file}:addr={address:#x}" for address in part]
        report = run_probed(machine, functions, ["env", "PYTHONHASHSEED=0", *command])
        blocks = [block for block in report.blocks if block.function]
        assert len(blocks) == len(part)
        wrong = {
            f"{address:#x}": (block.calls, profile.entries(file, address))
            for address, block in zip(part, blocks, strict=True)
            if block.calls not in profile.entries(file, address)
        }
        assert not wrong


def test_random_functions_of_a_go_program(machine, seed):
    """Valgrind cannot run it, so two probed runs are compared with each other."""
    gofmt = machine.put(os.path.realpath(machine.run("command -v gofmt").stdout.strip()))
    machine.write("ugly.go", "package a\n" + "func  f( a,b int)int{ return a+b*2 }// c\n" * 20)
    everything = machine.stat(f"-e page-faults -f 'go/*' {gofmt} ugly.go")
    called = {block.function: block.calls for block in everything.blocks if block.function}
    names = sorted(name for name, calls in called.items() if calls and "[" not in name)
    chosen = random.Random(seed).sample(names, SETS * FUNCTIONS_PER_SET)
    for part in (chosen[i::SETS] for i in range(SETS)):
        report = run_probed(machine, part, [gofmt, "ugly.go"])
        assert {name: report[name].calls for name in part} == {name: called[name] for name in part}
    assert called["go/parser.(*parser).parseFuncDecl"] == 20
