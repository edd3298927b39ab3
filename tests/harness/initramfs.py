# SPDX-License-Identifier: GPL-2.0
"""A guest's root file system: busybox, the C and C++ libraries, the agent and our perf."""

import lzma
import re
import stat
import subprocess
from pathlib import Path

from . import workloads

HERE = Path(__file__).parent
RUNTIME = ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libdl.so.2"]
LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "arm64": "/lib/ld-linux-aarch64.so.1"}


def cpio(files):
    """An archive in the kernel's "newc" format. A value is a file's content, or a link's target."""
    directories = sorted({str(parent) for name in files for parent in Path(name).parents} - {"/"})
    entries = [(name, stat.S_IFDIR, b"") for name in directories]
    for name, content in files.items():
        is_link = isinstance(content, str)
        entries.append(
            (name, stat.S_IFLNK, content.encode()) if is_link else (name, stat.S_IFREG, content)
        )
    archive = bytearray()
    for inode, (name, kind, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        path = name.lstrip("/").encode() + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + path, data):
            archive += part + bytes(-len(part) % 4)
    return archive


def modules(kernel, name):
    """A module's image after those that it depends on, by name. Empty if it is built in."""
    pattern = re.sub("[-_]", "[-_]", name) + ".ko*"
    path = next(kernel.glob(f"**/modules/*/kernel/**/{pattern}"), None)
    if not path:
        return {}
    image = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    found = {}
    for dependency in re.search(rb"\0depends=([^\0]*)", image)[1].decode().split(","):
        found |= modules(kernel, dependency) if dependency else {}
    return found | {name.replace("-", "_"): image}


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout.strip()


def needed_libraries(program):
    """What one of the host's programs loads, by its path in the guest."""
    paths = map(Path, re.findall(r"=> (/\S+)", output_of("ldd", program)))
    directory = f"/lib/{workloads.triple(workloads.HOST_ARCH)}"
    return {f"{directory}/{path.name}": path.read_bytes() for path in paths}


def libraries(arch, perf):
    def located(name):
        return Path(output_of(workloads.tool(arch, "gcc"), f"-print-file-name={name}"))

    files = {f"/lib/{workloads.triple(arch)}/{n}": located(n).read_bytes() for n in RUNTIME}
    if arch == workloads.HOST_ARCH:
        files |= needed_libraries(perf)
    return files | {LOADERS[arch]: located(Path(LOADERS[arch]).name).read_bytes()}


def build(arch, kernel, perf):
    agent = workloads.compile_workload(arch, [HERE / "agent.c"], "agent", "-O2", static=True)
    drivers = modules(kernel, "virtio_pci") | modules(kernel, "virtio_console")
    return cpio(
        {
            "/init": (HERE / "init.sh").read_bytes(),
            "/agent": agent.read_bytes(),
            "/bin/busybox": (kernel / "bin/busybox").read_bytes(),
            "/usr/local/bin/perf": perf.read_bytes(),
            "/usr/local/bin/perf-funcstat": "perf",
            **{f"/boot-modules/{i:02}.ko": image for i, image in enumerate(drivers.values())},
            **libraries(arch, perf),
        }
    )
