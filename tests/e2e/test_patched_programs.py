# SPDX-License-Identifier: GPL-2.0
"""Patches in real programs: output and status stay the same, and the calls are right.

--seed chooses the functions. With --full every function that is called is in some set.
"""

import random

import pytest
from test_differential import PROGRAMS, candidates

from harness import callgrind

pytestmark = [pytest.mark.on("host"), pytest.mark.needs("x86")]

FUNCTIONS_PER_SET = 150
MOST_REPEATS = 6
ENVIRONMENT = ["PYTHONHASHSEED=0", "PERL_HASH_SEED=0"]
PERL = (
    'my %n; $n{$_ * $_ % 97}++ for 1 .. 200; eval { die "caught\\n" }; print $@;'
    ' print join(",", map { s/(\\d)$/<$1>/r } sort { $a <=> $b } keys %n), "\\n"; exit 5'
)
# For each, the fewest functions that --full must patch. They add up to over 2,000.
LEAST = {"sqlite3": 500, "xz": 50, "perl": 300, "python3": 800, "c++": 300, "rust": 80}


def prepare(machine, program):
    """A part of the name of the file whose functions are chosen, and the command."""
    if program == "rust":
        return "tally", [machine.build("tally.rs", flags="-Copt-level=1")]
    if program == "perl":
        return "perl", ["/usr/bin/perl", "-e", PERL]
    machine.run("seq 300 > numbers; echo 'int f(void) { return 1; }' | gcc -xc -c -o object.o -")
    return PROGRAMS[program]


def measure(machine, engine, file, addresses, command):
    """Returns the report, and its blocks by address."""
    options = [word for address in addresses for word in ("-f", f"{file}:addr={address:#x}")]
    arguments = [f"--user-probe={engine}", "-e", "page-faults", *options, "--", *command]
    report = machine.stat(arguments, check=False)
    blocks = [block for block in report.blocks if block.function]
    return report, dict(zip(addresses, blocks, strict=True))


@pytest.mark.parametrize("program", LEAST)
def test_random_sets_of_functions(machine, program, seed, full):
    stem, command = prepare(machine, program)
    profile = callgrind.run(machine, command, check=False, environment=" ".join(ENVIRONMENT))
    file, addresses = candidates(machine, profile, stem)
    random.Random(seed).shuffle(addresses)
    addresses = addresses if full else addresses[:FUNCTIONS_PER_SET]
    command = ["env", *ENVIRONMENT, *command]
    plain = machine.run(command, check=False)
    assert plain.stdout
    nr_patched = 0
    for start in range(0, len(addresses), FUNCTIONS_PER_SET):
        part = addresses[start : start + FUNCTIONS_PER_SET]
        report, blocks = measure(machine, "patch", file, part, command)
        assert (report.result.status, report.result.stdout) == (plain.status, plain.stdout)
        # A busy host does not report every switch, which loses a call's cost but not its count.
        for block in (block for block in blocks.values() if block.value("calls-lost")):
            reasons = [text for text in block.warnings if "lost" in text]
            assert reasons
            assert all("a context switch was missed" in text for text in reasons)
        nr_patched += sum(block.probe == "patch" for block in blocks.values())
        # Valgrind changes the environment and the heap, and with them a few counts.
        disputed = [at for at in part if blocks[at].calls not in profile.entries(file, at)]
        assert len(disputed) <= max(3, len(part) // 5)
        # A count that uprobes do not repeat follows the addresses, as a hash table's probes do.
        seen = {at: set() for at in disputed}
        for _ in range(MOST_REPEATS):
            if disputed:
                _, probed = measure(machine, "uprobe", file, disputed, command)
                for at in disputed:
                    seen[at].add(probed[at].calls)
                disputed = [
                    at for at in disputed if seen[at] - {blocks[at].calls} and len(seen[at]) == 1
                ]
        assert {at: {blocks[at].calls} for at in disputed} == {at: seen[at] for at in disputed}
    print(f"{program}: {nr_patched} of {len(addresses)} functions patched")
    assert nr_patched >= (LEAST[program] if full else len(addresses) * 2 // 3)


def test_a_program_that_moves_its_text(machine):
    """A uprobe's breakpoint would be copied with the text, and kill it."""
    program = machine.build("moves-its-text.c", flags="-O2 -rdynamic")
    report = machine.stat(f"-f hot {program}")
    assert report.result.stdout == machine.run(program).stdout
    assert (report["hot"].probe, report["hot"].calls) == ("patch", 1100)


def test_no_patch_covers_a_hidden_target(machine):
    program = machine.build("hidden-targets.cc")
    for function in ("has_pad", "has_table"):
        report = machine.stat(f"-f {function} {program}")
        assert report.result.stdout == f"{150 + 100 * (101 + 1 + 101)}\n"
        assert report[function].calls == 300
        # Where a jump may lead anywhere, there is no room for a patch.
        assert report[function].probe == ("patch" if function == "has_pad" else "uprobe")
