# SPDX-License-Identifier: GPL-2.0
"""Call counts from valgrind's callgrind, which owes nothing to probes. Only the host has it.

profile = callgrind.run(machine, "./program 100")
profile.calls("program", "hot")  # or by the address that nm prints
profile.callees("program", "main")  # {Function: calls}

To callgrind, a jump from one function into another is a call too, and a function's jump to its
own first instruction is one unless it is conditional.
"""

import os
from collections import Counter
from dataclasses import dataclass

from .machine import Result, as_shell

OPTIONS = (
    "--quiet --tool=callgrind --dump-instr=yes --dump-line=no --compress-pos=no"
    " --compress-strings=no --demangle=no --separate-recs=1 --skip-plt=no --show-below-main=yes"
)


@dataclass(frozen=True)
class Function:
    object: str  # the file's path, with links resolved
    address: int  # where it was entered, as in the file's symbols
    name: str  # mangled; callgrind makes one up for code without a symbol

    def matches(self, file, name_or_address):
        in_file = file in (self.object, os.path.basename(self.object))
        return in_file and name_or_address in (self.name.split("@")[0], self.name, self.address)


@dataclass
class Profile:
    result: Result
    edges: Counter  # calls, by (caller, callee); a caller's address is that of its call
    executions: Counter  # of single instructions, by (path, address)

    @property
    def functions(self):
        """Calls by Function."""
        totals = Counter()
        for (_, callee), calls in self.edges.items():
            totals[callee] += calls
        return totals

    def calls(self, file, name_or_address):
        """`file` is a path or its last part."""
        functions = self.functions.items()
        return sum(calls for each, calls in functions if each.matches(file, name_or_address))

    def entries(self, file, address):
        """The two counts that can be a function's calls, where it has no symbol.

        Callgrind then misses tail calls; but the first instruction may also be a loop's.
        """
        return {self.calls(file, address), self.executions[file, address]}

    def callees(self, file, name):
        """The calls that a function makes itself, by Function. A PLT stub is one of its own."""
        totals = Counter()
        for (caller, callee), calls in self.edges.items():
            if caller.matches(file, name):
                totals[callee] += calls
        return totals


def parse(text):
    edges, executions, fields = Counter(), Counter(), {}
    lines = iter(text.splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key in ("ob", "fn", "cob", "cfn"):
            fields[key] = value
        elif key == "calls":
            calls, target = value.split()[:2]
            caller = Function(fields["ob"], int(next(lines).split()[0], 0), fields["fn"])
            callee = Function(fields.pop("cob", fields["ob"]), int(target, 0), fields["cfn"])
            edges[caller, callee] += int(calls)
        elif line.startswith("0x"):
            address, count = line.split()
            executions[fields["ob"], int(address, 0)] += int(count)
    return +edges, executions


def run(machine, command, check=True, environment=""):
    """Runs one program, without its children. Lazy binding would hide each import's first call."""
    output = f"{next(machine.outputs)}.callgrind"
    valgrind = f"{environment} LD_BIND_NOW=1 valgrind {OPTIONS} --callgrind-out-file={output}"
    result = machine.run(f"{valgrind} {as_shell(command)}", check)
    return Profile(result, *parse(machine.read(output)))
