# SPDX-License-Identifier: GPL-2.0
"""Debian's Redis on a unix socket, under redis-benchmark."""

import csv
import shutil
import subprocess
import time
from pathlib import Path

from tools import output_of

LOADS = (("lrange_100", 20_000), ("get", 100_000))
Rates = dict[str, float]


class Redis:
    def __init__(self, directory: Path) -> None:
        self.socket = directory / "redis.socket"
        # The server is this program under another name; its own package would start a service.
        program = directory / "redis-server"
        shutil.copy(shutil.which("redis-check-rdb") or "redis-check-rdb", program)
        options = ["--port", "0", "--unixsocket", str(self.socket), "--save", ""]
        self.process = subprocess.Popen([program, *options], stdout=subprocess.DEVNULL)
        while not self.socket.exists() and self.process.poll() is None:
            time.sleep(0.01)

    def __enter__(self) -> "Redis":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def rates(self, probed: str = "") -> Rates:
        """Requests a second, by test. One run of perf spans all the loads."""
        loads = (f"redis-benchmark -s {self.socket} --csv -t {t} -n {n}" for t, n in LOADS)
        command = ["sh", "-ec", ";".join(loads)]
        if probed:
            command = ["perf-funcstat", "-f", probed, "-p", str(self.process.pid), "--", *command]
        rows = csv.reader(output_of(command).splitlines())
        return {row[0].split()[0]: float(row[1]) for row in rows if row[0] != "test"}
