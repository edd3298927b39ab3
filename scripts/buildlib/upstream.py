# SPDX-License-Identifier: GPL-2.0
"""Builds unmodified perf once, and records how, so that our Makefile can relink it.

The result holds:
  out/            perf's own output directory; out/perf is perf without our hooks
  flags/NAME      the compiler options of NAME.c, as a response file
  objects.mk      the objects and libraries of the link
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import cache
from .cache import BuildError

# Left out, so that the result does not depend on what happens to be installed.
WITHOUT = """LIBPYTHON LIBPERL SLANG LIBUNWIND LIBNUMA LIBCRYPTO LIBBABELTRACE JVMTI LIBLLVM
    LIBAUDIT LIBDEBUGINFOD CAPSTONE LIBPFM4 SDT SHELLCHECK LIBCAP PERF_READ_VDSO32
    PERF_READ_VDSOX32 BABELTRACE2 GTK2 RUST""".split()


def saved_command(target: Path) -> list[str]:
    """The command that perf's build system ran to make target."""
    text = target.with_name(f".{target.name}.cmd").read_text()
    match = re.search(r"^(?:saved)?cmd_\S+ := (.*)$", text, re.MULTILINE)
    if not match:
        raise BuildError(f"perf's build kept no command for {target}")
    return shlex.split(match[1].replace("$$", "$").replace("$(pound)", "#"))


def leaves(target: Path) -> Iterator[Path]:
    """The compiled objects that were merged into target."""
    if not target.name.endswith("-in.o"):
        yield target
        return
    words = saved_command(target)
    # Newer sources shorten the command, to `printf "DIRECTORY/%s " NAME... | xargs ar`.
    directory = Path(words[1].partition("%s")[0] if words[0] == "printf" else "")
    for word in words:
        if word.endswith(".o") and directory / word != target:
            yield from leaves(directory / word)


def compile_flags(target: Path, perf: Path) -> list[str]:
    """target's options, made independent of the directory and of the file names."""
    words = saved_command(target)
    first = next(i for i, word in enumerate(words) if word.startswith("-"))
    flags = [word for word in words[first : words.index("-c")] if not word.startswith("-Wp,-M")]
    return [f"-I{perf / flag[2:]}" if re.match(r"-I.", flag) else flag for flag in flags]


def record(into: Path, perf: Path, log: str) -> None:
    out = into / "out"
    link = shlex.split(
        re.findall(
            rf"^.*{re.escape(str(out))}/perf-in\.o .*-o \S+/perf$",
            log.replace("\\\n", " "),
            re.MULTILINE,
        )[-1]
    )
    merged = [
        out / "perf-in.o",
        *sorted(out.glob("perf-*-in.o")),
        out / "pmu-events/pmu-events-in.o",
    ]
    objects = [leaf for target in merged for leaf in leaves(target)]
    for target in objects:
        quoted = (re.sub(r"""([\s'"\\])""", r"\\\1", flag) for flag in compile_flags(target, perf))
        name = target.relative_to(out).with_suffix("")
        cache.write_if_changed(into / "flags" / f"{name}.rsp", "\n".join(quoted) + "\n")
    archives = [word for word in link if word.endswith(".a") and Path(word).parent != out]
    libraries = dict.fromkeys(word for word in link if word.startswith("-l"))
    (into / "objects.mk").write_text(
        f"PERF_OBJECTS := {' '.join(str(target.relative_to(out)) for target in objects)}\n"
        f"PERF_ARCHIVES := {' '.join(archives)}\n"
        f"PERF_LIBS := {' '.join(libraries)}\n"
    )


def build(source: Path, compiler: str, cppflags: str, variables: list[str]) -> Path:
    perf = source / "tools/perf"
    variables = [
        "WERROR=0",
        "BUILD_BPF_SKEL=1",
        "PYTHON=/usr/bin/python3",
        "prefix=/usr",
        f"EXTRA_CFLAGS=-O2 {cppflags}",  # or libbpf and libperf are not optimised at all
        *(f"NO_{name}=1" for name in WITHOUT),
        *variables,
    ]

    def make(into: Path) -> None:
        out, log = into / "out", into / "build.log"
        cache.say("BUILD", f"upstream perf, once; this takes a few minutes (log: {log})")
        (out / "util/bpf_skel").mkdir(parents=True)
        # Our own make's variables and job server must not leak into perf's.
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        bpftool = cache.run(["env", f"PATH={path}", "sh", "-c", "command -v bpftool"]).strip()
        with log.open("w") as sink:
            status = subprocess.call(
                ["make", f"-j{len(os.sched_getaffinity(0))}", "-f", "Makefile.perf", "V=1"]
                + [f"O={out}", f"BPFTOOL={bpftool}", *variables, f"{out}/perf"],
                cwd=perf,
                env={"PATH": path, "LC_ALL": "C", "CCACHE_DISABLE": "1"},
                stdout=sink,
                stderr=sink,
            )
        if status:
            tail = "\n".join(line[:300] for line in log.read_text().splitlines()[-25:])
            raise BuildError(f"upstream perf did not build; the end of {log}:\n{tail}")
        record(into, perf, log.read_text())

    version = cache.run([compiler, "--version"])
    return cache.entry(f"perf-{cache.digest(source.name, version, variables)}", make)
