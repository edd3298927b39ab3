# SPDX-License-Identifier: GPL-2.0
"""Drives workloads/obedient.c, and perf's --control, so that no test has to sleep."""


def build(machine):
    """Static, so that a system-wide probe touches no file that another process maps."""
    return machine.build("obedient.c", libs="-pthread", static=True)


class Obedient:
    """`process` is the program itself, or the perf that has it as its command."""

    def __init__(self, process):
        self.process = process
        self.pid, self.second_tid = map(
            int, process.wait_for_output(r"^ready (\d+) (\d+)").groups()
        )
        self.orders = 0

    def do(self, *orders):
        self.process.send("".join(f"{order}\n" for order in orders))
        self.orders += len(orders)
        self.process.wait_for_output(rf"^done {self.orders}$")

    def is_probed(self, function="hot"):
        self.do(f"look {('hot', 'callee').index(function)}")
        return {"probed": True, "clean": False}[self.process.stdout.splitlines()[-2]]


class Control:
    """A pair of FIFOs. Pass `option` to perf."""

    option = "--control fifo:control,acknowledge"

    def __init__(self, machine):
        self.machine = machine
        machine.run("rm -f control acknowledge; mkfifo control acknowledge")

    def send(self, command):
        """Returns once perf has obeyed."""
        reply = self.machine.run(f"exec 3<acknowledge; echo {command} >control; head -c5 <&3")
        assert reply.stdout == "ack\n\0"


def attach(machine, arguments):
    """Starts perf stat, and returns it once it is counting."""
    control = Control(machine)
    perf = machine.start_stat(f"{control.option} {arguments}")
    control.send("ping")
    return perf
