# SPDX-License-Identifier: GPL-2.0
"""A running tests/workloads/patched.c. The kernel and its files tell what has been done to it."""

import re

CALLS = 100  # for each "call"
PATCH = "--user-probe=patch -e duration_time,task-clock,context-switches,page-faults"


class Target:
    def __init__(self, machine, words="", program=None):
        self.machine = machine
        self.program = program or machine.build("patched.c")
        self.process = machine.start(f"{self.program} {words} listen")
        self.pid = self.process.pid
        self.done = 0
        if "stop_inside" in words:
            self.pid = int(self.process.wait_for_output(r"^stopped (\d+)\n")[1])
        else:
            self.process.wait_for_output("^done 0")

    def tell(self, *words):
        self.done += len(words)
        self.process.send("".join(f"{word}\n" for word in words))

    def do(self, *words):
        self.tell(*words)
        self.process.wait_for_output(f"^done {self.done}$")

    def finish(self):
        self.process.close_stdin()
        assert self.process.wait().stdout.endswith("OK\n")

    def proc(self, name):
        return self.machine.read(f"/proc/{self.pid}/{name}")

    def code(self):
        lines = [line.split() for line in self.proc("maps").splitlines()]
        return [line for line in lines if "x" in line[1] and len(line) == 6 and line[5][0] == "/"]

    def changes(self):
        """The bytes of all its code that are not their files', by address."""
        if not self.machine.exists("code-changes"):
            self.machine.build("code-changes.c")
        lines = self.machine.run(f"./code-changes {self.pid}").stdout.splitlines()
        return dict(map(int, line.split()) for line in lines)

    def has_writable_code(self):
        return any("w" in mapping[1] for mapping in self.code())

    def is_pristine(self):
        return not self.has_writable_code() and not self.changes()

    def is_patched(self):
        opcodes = {0xE9, 0xEB} if self.machine.has("x86") else {0x14, 0x15, 0x16, 0x17}
        return self.has_writable_code() and opcodes & set(self.changes().values())

    def descriptors(self):
        listing = self.machine.run(f"ls -l /proc/{self.pid}/fd").stdout
        return dict(re.findall(r"(\d+) -> (.*)", listing))

    def is_stopped(self):
        states = self.machine.run(f"grep -h ^State: /proc/{self.pid}/task/*/status").stdout
        return all("\tT" in state for state in states.splitlines())

    def attach(self, functions="counted", options=PATCH):
        """Returns perf, which is counting, and ends when its input does."""
        timer = "sh -c 'echo attached; read line; true'"
        perf = self.machine.start_stat(f"{options} -f '{functions}' -p {self.pid} -- {timer}")
        perf.wait_for_output("^attached")
        return perf


def detach(perf):
    perf.close_stdin()
    return perf.wait()
