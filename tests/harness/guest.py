# SPDX-License-Identifier: GPL-2.0
"""A QEMU guest, booted once and driven through agent.c. It offers what host.py does."""

import errno
import itertools
import os
import re
import select
import signal
import socket
import struct
import subprocess
import tempfile

from buildlib import kernels

from . import initramfs
from .workloads import ROOT

PING, SPAWN, FEED, WAIT, KILL, WRITE, READ = range(7)

QEMU = {
    # Five levels of paging and bytewise string instructions are slow to emulate.
    "x86_64": "qemu-system-x86_64 -M q35 -cpu max,la57=off,erms=off,fsrm=off -smp 2",
    # Counting instructions makes the PMU exact, but only with one CPU.
    "arm64": "qemu-system-aarch64 -M virt -cpu cortex-a57,pmu=on -smp 1 -icount shift=0,sleep=off",
}
# With a thread for each CPU, QEMU 7.2 can run code that another CPU has just patched as it was
# before. That crashes the guest's kernel at a static key, and a program at a uprobe's single step.
QEMU_OPTIONS = """-accel tcg,thread=single -m 1536 -nodefaults -nic none -display none -no-reboot
    -serial stdio -device virtio-serial-pci,max_ports=2 -device virtserialport,chardev=agent"""
CONSOLE = {"x86_64": "console=ttyS0 no_timer_check tsc=reliable", "arm64": "console=ttyAMA0"}
KERNEL_OPTIONS = "loglevel=5 panic=-1 oops=panic mitigations=off cryptomgr.notests init_on_alloc=0"
KERNEL_COMPLAINT = re.compile(
    r"WARNING:|BUG:|Oops|Internal error|Kernel panic|cut here|Call [Tt]race:|stack overflow"
)


class GuestError(Exception):
    pass


class Guest:
    timeout = int(os.environ.get("GUEST_TIMEOUT", "300"))  # for a boot, a command or a reply
    perf = "/usr/local/bin/perf"

    def __init__(self, bed, perf_dir):
        self.bed = bed
        self.kernel = kernels.unpacked(bed.kernel, bed.arch)
        self.root = initramfs.build(bed.arch, self.kernel, perf_dir / "perf")
        self.console = ROOT / f"build/logs/{bed.name}.{os.getpid()}.console"
        self.console.parent.mkdir(parents=True, exist_ok=True)
        self.qemu = self.channel = self.options = self.directory = None
        self.directories = (f"/tmp/test-{number}" for number in itertools.count())
        self.console_checked = 0
        self.running = set()
        self.open_inputs = set()

    def boot(self, options):
        self.channel, theirs = socket.socketpair()
        self.options = options
        self.console_checked = 0
        cpus = [word for n in re.findall(r"\bmaxcpus=(\d+)", options) for word in ("-smp", n)]
        # The second -cpu wins. QEMU's own way to sign pointers is many times faster than Arm's.
        cpus += ["-cpu", "max,pmu=on,pauth-impdef=on"] if "qemu.cpu=max" in options.split() else []
        kernel_options = [CONSOLE[self.bed.arch], KERNEL_OPTIONS, self.bed.boot_options, options]
        with theirs, self.console.open("wb") as console, tempfile.NamedTemporaryFile() as root:
            root.write(self.root)
            root.flush()
            self.qemu = subprocess.Popen(
                # The guest must not outlive a killed test run.
                ["setpriv", "--pdeathsig", "KILL", *QEMU[self.bed.arch].split(), *cpus]
                + ["-chardev", f"socket,id=agent,fd={theirs.fileno()}", *QEMU_OPTIONS.split()]
                + ["-kernel", kernels.image(self.kernel), "-initrd", root.name]
                + ["-append", " ".join(kernel_options)],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[theirs.fileno()],
            )
            theirs.close()
            self.call(PING)

    def stop(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.channel.close()
        self.qemu = None
        self.running.clear()
        self.open_inputs.clear()

    def log(self):
        return self.console.read_text(errors="replace")[-8000:] if self.console.exists() else ""

    def check_console(self):
        """Fails if the kernel has oopsed or warned since the last check, or since it booted."""
        text = self.console.read_text(errors="replace")
        new, self.console_checked = text[self.console_checked :], text.rfind("\n") + 1
        if found := KERNEL_COMPLAINT.search(new):
            # Many warnings come only once in a boot.
            self.stop()
            start = max(found.start() - 500, 0)
            raise GuestError(f"{self.bed.name}'s kernel complained:\n{new[start : start + 8000]}")

    def fail(self, error):
        self.stop()
        what = f"hung for {self.timeout} s" if isinstance(error, TimeoutError) else "died"
        raise GuestError(f"{self.bed.name} {what}; its console:\n{self.log()}") from None

    def send(self, operation, pid=0, number=0, strings=(), data=b""):
        if not self.qemu:
            raise GuestError(f"{self.bed.name} is down")
        payload = b"".join(os.fsencode(string) + b"\0" for string in strings) + data
        self.qemu.send_signal(signal.SIGCONT)
        self.channel.settimeout(self.timeout)
        try:
            self.channel.sendall(
                struct.pack("<iiiI", operation, pid, number, len(payload)) + payload
            )
        except OSError as error:
            self.fail(error)

    def receive_exactly(self, size):
        data = bytearray()
        while len(data) < size:
            chunk = self.channel.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise ConnectionError
            data += chunk
        return bytes(data)

    def receive(self):
        try:
            result, size = struct.unpack("<iI", self.receive_exactly(8))
            return result, self.receive_exactly(size)
        except OSError as error:
            return self.fail(error)

    def call(self, operation, **arguments):
        self.send(operation, **arguments)
        result, data = self.receive()
        if result < 0:
            raise OSError(-result, os.strerror(-result), *arguments.get("strings", [])[:1])
        return data if operation == READ else result

    def spawn(self, command, directory, output):
        pid = self.call(SPAWN, strings=[command, directory, output])
        self.running.add(pid)
        self.open_inputs.add(pid)
        return pid

    def feed(self, pid, data):
        self.call(FEED, pid=pid, data=data)
        if not data:
            self.open_inputs.discard(pid)

    def wait(self, pid, timeout):
        self.send(WAIT, pid=pid, number=timeout > 0)
        interrupted = timeout > 0 and not select.select([self.channel], [], [], timeout)[0]
        if interrupted:
            self.send(PING)
        status, _ = self.receive()
        if interrupted:
            self.receive()
        if status == -errno.EAGAIN:
            return None
        self.running.discard(pid)
        return status

    def kill(self, pid, number):
        self.send(KILL, pid=pid, number=number)
        self.receive()

    def write(self, path, data, mode):
        self.call(WRITE, number=mode, strings=[path], data=data)

    def read(self, path):
        return self.call(READ, strings=[path])

    def modules(self, name):
        return initramfs.modules(self.kernel, name)

    def begin_test(self, options):
        """Returns the test's directory."""
        if options != self.options:
            self.stop()
        if not self.qemu:
            self.boot(options)
        self.directory = next(self.directories)
        return self.directory

    def end_test(self):
        if self.qemu:
            self.clean_up()
        self.check_console()

    def clean_up(self):
        for pid in list(self.running):
            self.kill(-pid, signal.SIGKILL)
            self.wait(pid, self.timeout)
        self.wait(self.spawn(f"rm -rf {self.directory}", "/", "/run/cleanup"), self.timeout)
        for pid in list(self.open_inputs):
            self.feed(pid, b"")
        self.pause()

    def pause(self):
        """An idle guest that counts instructions races through its timers on a whole CPU."""
        if self.qemu and not self.running:
            self.qemu.send_signal(signal.SIGSTOP)
