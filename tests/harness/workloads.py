# SPDX-License-Identifier: GPL-2.0
"""Compiles workloads for a machine's architecture, once per source and options."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
CACHE = ROOT / f"build/workloads-{os.geteuid()}"  # guests run as the user, the host as root
HOST_ARCH = platform.machine().replace("aarch64", "arm64")


def triple(arch):
    return f"{arch.replace('arm64', 'aarch64')}-linux-gnu"


def tool(arch, name):
    """The name of gcc, strip, objcopy and the like for arch."""
    return name if arch == HOST_ARCH else f"{triple(arch)}-{name}"


def command(arch, sources, output, flags, cc, static, libs):
    suffixes = {source.suffix for source in sources}
    flags = None if flags is None else shlex.split(flags)
    if ".go" in suffixes:
        goarch = arch.replace("x86_64", "amd64")
        go = ["env", f"GOARCH={goarch}", "CGO_ENABLED=0", f"GOCACHE={CACHE / 'go'}", "go", "build"]
        return [*go, *(flags or []), "-o", output, *sources]
    if ".rs" in suffixes:
        assert arch == HOST_ARCH, 'Rust is not cross-compiled: use @pytest.mark.needs("native")'
        flags = ["-O", "-g"] if flags is None else flags
        linkage = ["-Ctarget-feature=+crt-static"] if static else []
        return ["rustc", "--edition=2021", *flags, *linkage, "-o", output, *sources]
    cxx = bool(suffixes & {".cc", ".cpp"})
    if cc == "clang":
        compiler = ["clang++" if cxx else "clang", f"--target={triple(arch)}"]
    else:
        compiler = [tool(arch, "g++" if cxx else "gcc")]
    flags = ["-O2", "-g"] if flags is None else flags
    common = ["-D_GNU_SOURCE", f"-I{WORKLOADS}", *(["-static"] if static else [])]
    # Debian keeps sys/sdt.h, which suits any architecture, among the host's own headers.
    common += ["-idirafter", f"/usr/include/{triple(HOST_ARCH)}"]
    return [*compiler, *common, *flags, "-o", output, *sources, *libs, "-pthread"]


def compile_workload(arch, sources, name, flags=None, cc="gcc", static=False, libs=()):
    """Returns the built file. It is shared between tests: copy it before changing it."""
    sources = [WORKLOADS / source for source in sources]
    key = hashlib.sha256(repr(command(arch, sources, name, flags, cc, static, libs)).encode())
    folders = sorted({WORKLOADS, *(source.parent for source in sources)})
    included = [path for folder in folders for path in sorted(folder.glob("*.h"))]
    scripts = [path for folder in folders for path in sorted(folder.glob("*.map"))]
    for path in [*sources, *included, *scripts]:
        key.update(path.read_bytes())
    output = CACHE / key.hexdigest()[:16] / name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        # Two guests of one architecture may build the same workload at the same time.
        with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
            argv = command(arch, sources, Path(scratch, name), flags, cc, static, libs)
            done = subprocess.run(argv, cwd=WORKLOADS, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{shlex.join(map(str, argv))}\n{done.stderr}"
            os.replace(Path(scratch, name), output)
    return output


def save_source(name, text):
    """Gives generated source text a file, whose path depends only on the text."""
    path = CACHE / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f"{name}.{os.getpid()}")
        scratch.write_text(text)
        scratch.replace(path)
    return path
