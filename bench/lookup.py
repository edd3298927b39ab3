# SPDX-License-Identifier: GPL-2.0
"""Binaries with very many symbols, and names to look up in them."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools import output_of

GENERATED_SYMBOLS = 200_000


@dataclass
class LargeBinary:
    path: Path
    name: str
    glob: str

    @property
    def patterns(self) -> dict[str, str]:
        return {"name": self.name, "glob": self.glob, "misspelt": self.name[:-2] + self.name[-1]}

    def title(self) -> str:
        tables = (output_of(["nm", table, str(self.path)]) for table in ("-p", "-D"))
        count = max(text.count("\n") for text in tables)
        return f"{self.path.name}, {count:,} symbols"

    def seconds_to_list(self, kind: str) -> float:
        """Start to exit, which includes planning the probes, or finding the nearest names."""
        command = ["perf-funcstat", "list", self.patterns[kind], str(self.path)]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if self.name not in (done.stderr if kind == "misspelt" else done.stdout):
            raise SystemExit(f"{' '.join(command)} did not find {self.name}:\n{done.stderr}")
        return seconds


def generate(directory: Path) -> Path:
    source, library = directory / "large.s", directory / "liblarge.so"
    names = (f"_ZN5large12Widget{i // 20:06}8method{i % 20:02}Ei" for i in range(GENERATED_SYMBOLS))
    source.write_text("".join(f".type {n},@function\n{n}: ret\n.size {n},1\n" for n in names))
    output_of(["gcc", "-shared", "-nostdlib", "-o", str(library), str(source)])
    return library


def large_binaries(directory: Path) -> Iterator[LargeBinary]:
    """One that is generated, so that every machine has it; then those that are installed."""
    yield LargeBinary(
        generate(directory), "large::Widget005000::method07", "large::Widget005000::*"
    )
    for library in sorted(Path("/usr/lib/x86_64-linux-gnu").glob("libLLVM-*.so.1"))[-1:]:
        yield LargeBinary(library, "llvm::Module::getFunction", "llvm::Module::get*")
    if node := shutil.which("node"):
        yield LargeBinary(Path(node), "v8::Isolate::GetCurrent", "v8::Isolate::GetC*")
