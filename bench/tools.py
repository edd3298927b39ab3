# SPDX-License-Identifier: GPL-2.0
"""The subject, and each tool's way of measuring it."""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SOFTWARE_EVENTS = "duration_time,task-clock,context-switches,cpu-migrations,page-faults"
FUNCLATENCY = "/usr/sbin/funclatency"


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def result_in(output: str, label: str = "result") -> float:
    match = re.search(rf"^{label} (\S+)", output, re.MULTILINE)
    if not match:
        raise SystemExit(f"the subject printed no {label}:\n{output}")
    return float(match[1])


class Bench:
    """Builds the programs in a directory of their own, so that nothing else runs their code."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.subject = str(directory / "subject")
        self.empty_probe = str(directory / "empty-probe")
        self.report = directory / "report.json"
        gcc = ["gcc", "-O2", "-D_GNU_SOURCE", "-o"]
        library = str(directory / "libbench.so")
        output_of([*gcc, library, "-shared", "-fPIC", str(HERE / "library.c")])
        sources = [str(HERE / "subject.c"), str(HERE / "functions.S")]
        output_of([*gcc, self.subject, *sources, library, "-pthread", "-lm"])
        output_of([*gcc, self.empty_probe, str(HERE / "empty-probe.c")])
        # In a position-independent executable from ld, addresses of code are file offsets.
        symbols = [line.split() for line in output_of(["nm", self.subject]).splitlines()]
        self.offsets = {words[2]: f"0x{words[0]}" for words in symbols if len(words) == 3}

    def alone(self, mode: str) -> list[str]:
        return [self.subject, *mode.split()]

    def ours(self, options: str, mode: str, engine: str = "uprobe") -> list[str]:
        return self.ours_around(options, self.alone(mode), engine)

    def ours_around(self, options: str, command: list[str], engine: str = "uprobe") -> list[str]:
        ours = ["perf-funcstat", f"--user-probe={engine}", "-j", "-o", str(self.report)]
        return [*ours, *options.split(), "--", *command]

    def bpftrace(self, function: str, mode: str) -> list[str]:
        place = f"{self.subject}:{function}"
        script = (
            f"uprobe:{place} {{ @start[tid] = nsecs; }} "
            f"uretprobe:{place} /@start[tid]/ "
            "{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }"
        )
        return ["bpftrace", "-e", script, "-c", " ".join(self.alone(mode))]

    def uftrace(self, function: str, mode: str) -> list[str]:
        record = ["uftrace", "record", "--no-libcall", "-d", str(self.directory / "uftrace")]
        return [*record, "-P", f"^{function}$", *self.alone(mode)]

    def empty(self, function: str, exit_probe: str, mode: str, clock: bool = False) -> list[str]:
        entry = self.offsets[function]
        end = f"r{entry}" if exit_probe == "return" else f"p{self.offsets[function + '_ret']}"
        sites = ["clock"] * clock + [f"p{entry}", end]
        return [self.empty_probe, *sites, "--", *self.alone(mode)]

    def under_funclatency(self, function: str) -> float:
        pipe = subprocess.PIPE
        environment = dict(os.environ, SUBJECT_WAITS="1")
        with subprocess.Popen(
            self.alone(function), stdin=pipe, stdout=pipe, text=True, env=environment
        ) as subject:
            attach = [FUNCLATENCY, "-p", str(subject.pid), f":{function}"]
            with subprocess.Popen(["stdbuf", "-oL", *attach], stdout=pipe, text=True) as tool:
                assert tool.stdout
                attached = "Tracing" in tool.stdout.readline()
                output = subject.communicate("\n")[0]
                tool.send_signal(signal.SIGINT)
                tool.communicate()
        if not attached:
            raise SystemExit(f"funclatency did not attach to {function}")
        return result_in(output)

    def row(self, function: str, event: str) -> dict[str, Any]:
        """From our last report."""
        for line in self.report.read_text().splitlines():
            row: dict[str, Any] = json.loads(line)
            if (row.get("function"), row.get("event")) == (function, event):
                return row
        raise SystemExit(f"the report has no {event} for {function}")

    def seconds(self, function: str) -> float:
        """On the CPU, from our last report."""
        return float(self.row(function, "task-clock")["counter-value"]) / 1e3

    @contextmanager
    def measuring(self, options: str, mode: str, engine: str = "uprobe") -> Iterator[int]:
        """Gives perf's pid while its command, which has made the calls, waits."""
        command = self.ours(options, mode, engine)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as perf:
            assert perf.stdout
            if perf.stdout.readline() != "waiting\n":
                raise SystemExit(f"{' '.join(command)} failed")
            yield perf.pid
            perf.communicate("\n")


def self_timed(command: list[str]) -> float:
    return result_in(output_of(command))


def timed_with_rival(command: list[str]) -> tuple[float, float]:
    output = output_of(command)
    return result_in(output), result_in(output, "rival")


def seconds_for(command: list[str]) -> float:
    start = time.perf_counter()
    output_of(command)
    return time.perf_counter() - start


def peak_megabytes(pid: int) -> float:
    """The process's peak resident size, plus all its BPF maps and programs, mapped or not."""
    resident = re.findall(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    total = int(resident[0]) * 1024
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        total += sum(map(int, re.findall(r"^memlock:\s+(\d+)", info.read_text(), re.MULTILINE)))
    return total / 1e6
