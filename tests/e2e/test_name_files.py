# SPDX-License-Identifier: GPL-2.0
"""Finding the file that holds a function, and the file that holds its symbols."""

import functools
import http.server
import re
import shlex
import subprocess
import threading

import pytest

from harness.names import FAULTS, refusal, stat_attached

host = pytest.mark.on("host")


def library(machine, name, faults):
    """A libserve.so at this path, whose serve() is known by the faults that it takes."""
    flags = f"-O2 -shared -fPIC -DFAULTS={faults}"
    return machine.put(machine.compile("names/plugin.c", name="libserve.so", flags=flags), name)


def assert_served(report, faults):
    serve = report["serve"]
    assert serve.calls == 12
    assert 12 * faults <= serve.value("page-faults") <= 12 * faults + 3


def assert_unlisted(report):
    assert report["unlisted"].calls == 25
    assert 50 <= report["unlisted"].value("page-faults") <= 52


@host
def test_libraries_are_found_as_the_loader_finds_them(machine):
    for faults, folder in enumerate(["own", "listed", "first"], 1):
        library(machine, f"{folder}/libserve.so", faults)
    flags = "-O2 -DLINKED -fno-pie -no-pie"
    rpath = "-lserve -Wl,-rpath,$ORIGIN/../own"
    machine.build(
        "names/plugin.c", name="bin/runpath", flags=flags, libs=f"{rpath},--enable-new-dtags"
    )
    machine.build(
        "names/plugin.c", name="bin/rpath", flags=flags, libs=f"{rpath},--disable-new-dtags"
    )
    machine.run("ln -s bin/runpath link")

    assert_served(machine.stat(f"{FAULTS} -f serve ./link"), 1)
    listed = "env LD_LIBRARY_PATH=/nowhere:listed"
    assert_served(
        machine.stat(f"{FAULTS} -f libserve:serve bin/runpath", command=f"{listed} perf stat"), 2
    )
    assert_served(machine.stat(f"{FAULTS} -f serve@plt {listed} bin/rpath"), 1)
    assert_served(machine.stat(f"{FAULTS} -f serve env LD_PRELOAD=first/libserve.so bin/rpath"), 3)


@pytest.mark.needs("host", "x86")
def test_the_cpus_own_build_of_a_library_is_preferred(machine):
    library(machine, "libserve.so", 1)
    library(machine, "glibc-hwcaps/x86-64-v2/libserve.so", 2)
    program = machine.build("names/plugin.c", flags="-DLINKED", libs="-lserve -Wl,-rpath,$ORIGIN")
    assert_served(machine.stat(f"{FAULTS} -f serve {program}"), 2)


@host
def test_library_that_is_loaded_later_at_an_odd_path(machine):
    path = library(machine, "a b,c:d/lib, serve::2.so", 2)
    program = machine.build("names/plugin.c", flags="-DOPENED")
    report = machine.stat([*FAULTS.split(), "-f", f"main,{path}:serve", program, path])
    assert_served(report, 2)
    assert report["main"].calls == 1
    assert "give its path" in refusal(machine, f"-f serve {program} {shlex.quote(path)}")


@host
def test_program_behind_wrappers_and_scripts(machine):
    machine.build("names/quiet.c", name="bin/quiet")
    machine.write("inner", f"#!{machine.dir}/bin/quiet\n", 0o755)
    machine.write("outer", "#!/usr/bin/env -S A=1 quiet -x\n", 0o755)
    cpu = re.search(r"Cpus_allowed_list:\s*(\d+)", machine.read("/proc/self/status"))[1]
    for command in (
        f"taskset -c {cpu} nice -n 1 timeout 60 ./inner",
        f"env -u ls PATH={machine.dir}/bin ./outer",
        "env -C bin ./quiet",
    ):
        assert_unlisted(machine.stat(f"{FAULTS} -f unlisted -- {command}"))
    assert "give its path" in refusal(machine, "-f unlisted -- sh -c bin/quiet")


@host
def test_deleted_and_replaced_files(machine):
    path = library(machine, "libserve.so", 2)
    program = machine.build("names/plugin.c", flags="-DLINKED", libs="-lserve -Wl,-rpath,$ORIGIN")
    for name in ("serve", f"{path}:serve"):
        machine.run(f"cp {program} doomed && rm {path}")
        library(machine, path, 2)
        target = machine.start("./doomed wait")
        target.wait_for_output("ready")
        machine.run(f"rm doomed {path}")
        library(machine, path, 5)
        assert_served(stat_attached(machine, target, f"{FAULTS} -f {name},./doomed:main"), 2)


@host
@pytest.mark.parametrize(
    "mount", ["--bind real seen", "-t overlay -o lowerdir=real:decoy none seen"]
)
def test_process_in_other_namespaces(machine, mount):
    """At its path we have another file, and it knows itself as process 1."""
    machine.build("names/quiet.c", name="real/quiet")
    machine.build("names/quiet.c", name="seen/quiet", flags="-O0 -DFAULTS=9")
    machine.write("decoy/empty", "")
    target = machine.start(f"unshare -mpf sh -c 'mount {mount} && exec seen/quiet wait'")
    target.wait_for_output("ready")
    pid = machine.read(f"/proc/{target.pid}/task/{target.pid}/children").strip()
    functions = f"unlisted,{machine.dir}/seen/quiet:unlisted"
    assert_unlisted(stat_attached(machine, target, f"{FAULTS} -f {functions}", pid))


@host
def test_perf_itself_in_a_container(machine):
    machine.build("names/quiet.c", name="lower/quiet")
    machine.run("mkdir empty root")
    mount = "mount -t overlay -o lowerdir=lower:empty none root"
    enter = machine.write("enter", f'#!/bin/sh\n{mount} && exec "$@"\n', 0o755)
    command = f"unshare -mpf --mount-proc {enter} perf stat"
    assert_unlisted(machine.stat(f"{FAULTS} -f unlisted root/quiet", command=command))


@pytest.mark.needs("host", "x86")
def test_32_bit_program_is_refused(machine):
    code = ".globl _start\n.type _start,@function\n_start: mov $1,%eax\nint $0x80\n"
    program = machine.build("narrow.s", text=code, flags="-m32 -nostdlib -static")
    assert "32-bit" in refusal(machine, f"-f _start {program}")
    assert "32-bit" in refusal(machine, f"-f {program}:_start true")


@host
def test_jit_code_is_refused(machine):
    program = machine.build("names/quiet.c")
    script = 'mount -t tmpfs none /tmp && echo "7f00 40 JS:*churn a.js:1" > /tmp/perf-$$.map'
    script += f" && exec {program} wait"
    target = machine.start(["unshare", "-m", "sh", "-c", script])
    target.wait_for_output("ready")
    for name in ("churn", "'JS:*churn'", "0x7f0000007f00"):
        assert "JIT-compiled" in refusal(machine, f"-f {name} -p {target.pid} true")


@host
def test_broken_files_get_an_error(machine):
    image = machine.compile("names/quiet.c").read_bytes()
    for size in (5, 100, len(image) // 2, len(image) - 1):
        broken = machine.write(f"cut{size}", image[:size], 0o755)
        assert "truncated or corrupt" in refusal(machine, f"-f {broken}:unlisted true")
    machine.run("mkfifo pipe")
    assert "not an ELF" in refusal(machine, "-f ./pipe:unlisted true")


class Split:
    """A stripped program, and its debug file, on the host."""

    def __init__(self, machine, folder, flags="-O2 -g"):
        folder.mkdir(exist_ok=True)
        self.objcopy = machine.tool("objcopy")
        self.full = machine.compile("names/quiet.c", flags=flags)
        self.program, self.debug = folder / "quiet", folder / "quiet.debug"
        subprocess.check_call([self.objcopy, "--only-keep-debug", self.full, self.debug])
        subprocess.check_call([self.objcopy, "--strip-all", self.full, self.program])
        notes = subprocess.check_output(["readelf", "-n", self.full], text=True)
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", notes))

    def add(self, option):
        subprocess.check_call([self.objcopy, option, self.program])


@host
@pytest.mark.parametrize(("linker", "mismatch"), [("sha1", "build-id"), ("none", "checksum")])
def test_debuglink(machine, tmp_path, linker, mismatch):
    ours = Split(machine, tmp_path / "ours", f"-O2 -g -Wl,--build-id={linker}")
    other = Split(machine, tmp_path / "other", f"-O0 -g -Wl,--build-id={linker}")
    ours.add(f"--add-gnu-debuglink={ours.debug}")
    program = machine.put(ours.program)
    machine.put(other.debug)
    assert f"its {mismatch} is another" in refusal(machine, f"-f unlisted {program}")
    machine.put(ours.debug, ".debug/quiet.debug")
    assert_unlisted(machine.stat(f"{FAULTS} -f unlisted {program}"))


@pytest.mark.on("x86-6.12")
def test_build_id_folder(machine, tmp_path):
    split = Split(machine, tmp_path)
    path = f"/usr/lib/debug/.build-id/{split.build_id[:2]}/{split.build_id[2:]}.debug"
    machine.put(split.debug, path)
    report = machine.stat(f"{FAULTS} -f unlisted {machine.put(split.program)}")
    machine.run(f"rm {path}")
    assert_unlisted(report)


@host
def test_mini_debug_info(machine, tmp_path):
    split = Split(machine, tmp_path)
    subprocess.check_call([split.objcopy, "--strip-debug", split.debug])
    subprocess.check_call(["xz", split.debug])
    split.add(f"--add-section=.gnu_debugdata={split.debug}.xz")
    assert_unlisted(machine.stat(f"{FAULTS} -f unlisted {machine.put(split.program)}"))


@host
def test_perfs_build_id_cache(machine, tmp_path):
    split = Split(machine, tmp_path)
    perf = f"perf --buildid-dir {machine.dir}/cache"
    machine.run(f"{perf} buildid-cache --add {machine.put(split.full, 'full')} && rm full")
    program = machine.put(split.program)
    assert_unlisted(machine.stat(f"{FAULTS} -f unlisted {program}", command=f"{perf} stat"))


@pytest.fixture
def debuginfod(machine, tmp_path):
    """Serves tmp_path on loopback; gives the perf stat command that asks there, and only there."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield (
            f"env no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:{server.server_port} "
            f"DEBUGINFOD_CACHE_PATH={machine.dir}/cache perf stat"
        )
        server.shutdown()


@host
def test_debuginfod(machine, tmp_path, debuginfod):
    ours, other = Split(machine, tmp_path / "ours"), Split(machine, tmp_path / "other", "-O0 -g")
    for split in (ours, other):
        served = tmp_path / "buildid" / split.build_id / "debuginfo"
        served.parent.mkdir(parents=True)
        served.write_bytes(ours.debug.read_bytes())
    assert_unlisted(
        machine.stat(f"{FAULTS} -f unlisted {machine.put(ours.program)}", command=debuginfod)
    )
    wrong = machine.put(other.program, "other")
    result = machine.run(f"{debuginfod} -f unlisted {wrong}", check=False)
    assert result.status != 0
    assert "its build-id is another" in result.stderr
