# SPDX-License-Identifier: GPL-2.0
"""The host's side of the few operations that Machine is built on. guest.py has the other."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

SYSTEM_WIDE = re.compile(r"perf (stat|record)\b.* (-a|-C|-G|--for-each-cgroup) ")


class Host:
    timeout = 120

    def __init__(self, perf_dir):
        self.perf = str(perf_dir / "perf")
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("MAKE")},
            "PATH": f"{perf_dir}:{os.environ['PATH']}:/usr/sbin:/sbin",
            "LC_ALL": "C",
            "PERF_CONFIG": "/dev/null",
            "DEBUGINFOD_URLS": "",
        }
        self.children = {}
        # perf also probes the translators in PATH, which other processes of the host may run.
        self.few_programs = tempfile.TemporaryDirectory(prefix="funcstat-path-")
        for name in ("env", "sh", "touch", "true"):
            Path(self.few_programs.name, name).symlink_to(shutil.which(name))
        self.system_wide_path = {"PATH": f"{perf_dir}:{self.few_programs.name}"}

    def spawn(self, command, directory, output):
        def default_signals():
            # A shell starts background jobs with these ignored, and children inherit that.
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)

        changes = self.system_wide_path if SYSTEM_WIDE.search(command) else {}
        with open(f"{output}.out", "wb") as out, open(f"{output}.err", "wb") as err:
            child = subprocess.Popen(
                ["/bin/sh", "-c", command],
                cwd=directory,
                env=self.environment | changes,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                bufsize=0,
                start_new_session=True,
                preexec_fn=default_signals,
            )
        self.children[child.pid] = child
        return child.pid

    def feed(self, pid, data):
        stdin = self.children[pid].stdin
        if data:
            stdin.write(data)
        else:
            stdin.close()

    def wait(self, pid, timeout):
        child = self.children[pid]
        if child.returncode is None:
            pidfd = os.pidfd_open(pid)
            select.select([pidfd], [], [], timeout)
            os.close(pidfd)
        status = child.poll()
        return status if status is None or status >= 0 else 128 - status

    def kill(self, pid, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    def write(self, path, data, mode):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).unlink(missing_ok=True)
        Path(path).write_bytes(data)
        Path(path).chmod(mode)

    def read(self, path):
        return Path(path).read_bytes()

    def end_test(self):
        """Kills the process groups of commands that still run."""
        for child in self.children.values():
            if child.poll() is None:
                self.kill(-child.pid, signal.SIGKILL)
                child.wait()
            child.stdin.close()
        self.children.clear()

    def pause(self):
        """Only a guest can be paused while its test works on the host."""

    def log(self):
        return ""
