# SPDX-License-Identifier: GPL-2.0
"""What a test can do on the machine that it was given."""

import itertools
import os
import re
import shlex
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from . import initramfs, workloads
from .report import Report

SANITIZER_REPORT = re.compile(r"ERROR: (Address|Leak)Sanitizer|: runtime error: ")


def as_shell(command):
    return command if isinstance(command, str) else shlex.join(map(str, command))


@dataclass
class Result:
    command: str
    status: int  # 128 plus the signal, if one killed it
    stdout: str
    stderr: str

    def __str__(self):
        return f"$ {self.command}\n{self.stdout}{self.stderr}[status {self.status}]"


class Process:
    """A running command, in a process group of its own. Its standard input is a pipe."""

    def __init__(self, machine, command, output):
        self.machine, self.command, self.output = machine, command, output
        self.backend = machine.backend
        self.pid = self.backend.spawn(command, machine.dir, output)
        self.status = None

    @property
    def stdout(self):
        return self.machine.read(f"{self.output}.out")

    @property
    def stderr(self):
        return self.machine.read(f"{self.output}.err")

    def running(self):
        if self.status is None:
            self.status = self.backend.wait(self.pid, 0)
        return self.status is None

    def send(self, text):
        self.backend.feed(self.pid, text.encode())

    def close_stdin(self):
        self.backend.feed(self.pid, b"")

    def signal(self, number, group=False):
        """With group=True it reaches the children too, as Ctrl-C does."""
        if self.running():
            self.backend.kill(-self.pid if group else self.pid, number)

    def wait_for_output(self, pattern, timeout=None):
        """Waits until stdout or stderr matches a regular expression, and returns the match."""

        def matched():
            running = self.running()
            text = self.stdout + self.stderr
            match = re.search(pattern, text, re.MULTILINE)
            assert match or running, f"{self.command} ended without {pattern!r}:\n{text}"
            return match

        return self.machine.wait_until(matched, f"{pattern!r} from {self.command}", timeout)

    def wait(self, check=True, timeout=None):
        timeout = timeout or self.backend.timeout
        if self.status is None:
            self.status = self.backend.wait(self.pid, timeout)
        if self.status is None:
            self.signal(signal.SIGKILL, group=True)
            raise TimeoutError(f"over {timeout} s: {self.command}\n{self.stdout}{self.stderr}")
        result = Result(self.command, self.status, self.stdout, self.stderr)
        print(str(result)[-8000:])  # pytest shows it if the test fails
        assert not SANITIZER_REPORT.search(result.stderr), str(result)
        assert not check or result.status == 0, str(result)
        return result


class StatProcess(Process):
    """A running `perf stat -j`, whose wait() gives the Report."""

    def __init__(self, machine, command, arguments, output, unpatched):
        self.json, self.unpatched = f"{output}.json", unpatched
        engine = f"--user-probe={machine.engine} " if machine.engine else ""
        super().__init__(machine, f"exec {command} -j -o {self.json} {engine}{arguments}", output)

    def check_engine(self, report):
        def expected(row):
            is_patched = self.machine.engine == "patch"
            return self.unpatched.get(row["function"], "patch") if is_patched else "uprobe"

        called = [row for row in report.rows if row.get("event") == "calls" and row.value]
        wrong = {row["function"]: row["probe"] for row in called if row["probe"] != expected(row)}
        assert not wrong, f"under --user-probe={self.machine.engine}; -v says why"

    def wait(self, check=True, timeout=None):
        result = super().wait(check, timeout)
        text = self.machine.read(self.json) if self.machine.exists(self.json) else ""
        report = Report(text, result)
        print(str(report)[:8000])
        if self.machine.engine:
            self.check_engine(report)
        return report


class Machine:
    """Commands run as root in `dir`, which is the test's own, with our perf first on PATH.

    A command is shell text or a list of words. Paths are the machine's, relative to `dir`.
    """

    def __init__(self, bed, backend, directory, engine=None):
        self.engine = engine
        self.name, self.arch, self.tags = bed.name, bed.arch, bed.tags
        self.backend = backend
        self.perf = backend.perf
        self.dir = f"{directory}/work"
        self.outputs = (f"{directory}/{number}" for number in itertools.count())
        self.library_dirs = []
        self.write(".keep", "")

    def has(self, tag):
        return tag in self.tags

    def tool(self, name):
        """The host's command for this machine's binaries: tool("strip"), tool("nm")."""
        return workloads.tool(self.arch, name)

    def compile(self, *sources, name=None, text=None, libs="", **options):
        """Builds from tests/workloads/ (C, C++, assembly, Go or Rust); returns the host's file.

        name     of the result; the first source's stem unless given
        text     the first source's content, for generated code
        flags    replaces "-O2 -g"; "-shared -fPIC" makes a library
        libs     follows the sources; -lNAME finds a libNAME.so built earlier in the test
        cc       "gcc" or "clang"
        static   links statically
        """
        self.backend.pause()
        name = name or Path(sources[0]).stem
        if text is not None:
            sources = (workloads.save_source(sources[0], text), *sources[1:])
        libs = [*self.library_dirs, *shlex.split(libs)] if libs else []
        built = workloads.compile_workload(
            self.arch, sources, Path(name).name, libs=libs, **options
        )
        if built.name.startswith("lib"):
            self.library_dirs += [f"-L{built.parent}", f"-Wl,-rpath-link,{built.parent}"]
        return built

    def build(self, *sources, name=None, **options):
        """compile(), then put(): returns "./NAME", a copy that no other test maps."""
        return self.put(self.compile(*sources, name=name, **options), name)

    def put(self, host_path, name=None):
        host_path = Path(host_path)
        mode = host_path.stat().st_mode & 0o777
        return self.write(name or host_path.name, host_path.read_bytes(), mode)

    def write(self, name, content, mode=0o644):
        """Makes a new file, and its directories. For /proc and /sys, use run("echo ...")."""
        data = content.encode() if isinstance(content, str) else content
        self.backend.write(os.path.join(self.dir, name), data, mode)
        return os.path.join(".", name)

    def read_bytes(self, name):
        return self.backend.read(os.path.join(self.dir, name))

    def read(self, name):
        return self.read_bytes(name).decode(errors="replace")

    def exists(self, name):
        try:
            self.read_bytes(name)
        except IsADirectoryError:
            return True
        except FileNotFoundError:
            return False
        return True

    def borrow(self, *programs):
        """Puts the host's programs, and their libraries, on a "native" guest's PATH."""
        for program in programs if self.has("guest") else ():
            path = shutil.which(program)
            self.put(path, f"/usr/local/bin/{Path(path).name}")
            for library, content in initramfs.needed_libraries(path).items():
                if not self.exists(library):
                    self.write(library, content, 0o755)

    def load_module(self, name):
        """Loads one of the guest kernel's modules, after those that it needs."""
        for module, image in self.backend.modules(name).items():
            if not self.exists(f"/sys/module/{module}/initstate"):
                self.run(["insmod", self.write(f"{module}.ko", image)])
        assert self.exists(f"/sys/module/{name}/initstate"), f"{self.name} has no module {name}"

    def run(self, command, check=True, timeout=None):
        """Runs a command to its end. A status other than 0 fails the test, unless check=False."""
        process = Process(self, as_shell(command), next(self.outputs))
        process.close_stdin()
        return process.wait(check, timeout)

    def start(self, command):
        """Starts one simple command in the background; the Process's pid is that command's."""
        return Process(self, f"exec {as_shell(command)}", next(self.outputs))

    def start_stat(self, arguments, command="perf stat", unpatched=None):
        return StatProcess(self, command, as_shell(arguments), next(self.outputs), unpatched or {})

    def stat(self, arguments, check=True, timeout=None, command="perf stat", unpatched=None):
        """Runs `COMMAND -j -o FILE ARGUMENTS`. COMMAND can be "env A=1 perf stat", for one.

        Under the patch engine, `unpatched` gives the `probe` of each function that falls back;
        unittest.mock.ANY allows either.
        """
        process = self.start_stat(arguments, command, unpatched)
        process.close_stdin()
        return process.wait(check, timeout)

    def wait_until(self, condition, what="the condition", timeout=None):
        deadline = time.monotonic() + (timeout or self.backend.timeout)
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}")
            time.sleep(0.02)
        return value
