# SPDX-License-Identifier: GPL-2.0
"""make install, the package, the static binary and a fresh clone, each outside the checkout."""

import contextlib
import os
import pty
import re
import shlex
import subprocess

import pytest

from harness import ROOT

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
MAKE = f"make -s -C {shlex.quote(str(ROOT))}"


def files_under(machine, directory):
    return machine.run(f"cd {directory} && find . ! -type d").stdout.split()


def assert_measures(machine, command):
    program = machine.build("faults.c")
    hot = machine.stat(f"-f hot {program} 100 3", command=command)["hot"]
    assert hot.calls == 100
    assert 300 <= hot.value("page-faults") <= 302


@pytest.fixture
def prefix(machine):
    machine.run(f"{MAKE} install PREFIX={machine.dir}/prefix")
    return f"{machine.dir}/prefix"


def test_destdir_and_uninstall(machine):
    place = f"DESTDIR='{machine.dir}/a stage' PREFIX=/opt/x"
    machine.run(f"{MAKE} install {place}")
    files = files_under(machine, "'a stage'")
    assert all(file.startswith("./opt/x/") for file in files)
    assert [file for file in files if "/bin/" in file] == ["./opt/x/bin/perf-funcstat"]
    assert "./opt/x/share/man/man1/perf-funcstat.1" in files
    machine.run("ln -s perf-funcstat 'a stage/opt/x/bin/perf'")
    machine.run(f"{MAKE} uninstall {place}")
    assert files_under(machine, "'a stage'") == []


def test_another_perf_outlives_install_and_uninstall(machine):
    machine.write("prefix/bin/perf", "theirs")
    for goal in ("install", "uninstall"):
        machine.run(f"{MAKE} {goal} PREFIX={machine.dir}/prefix")
        assert machine.read("prefix/bin/perf") == "theirs"


def test_the_systems_perf_runs_it_and_shows_its_manual(machine, prefix):
    perf = f"env PATH={prefix}/bin:{SYSTEM_PATH} /usr/bin/perf"
    assert_measures(machine, f"{perf} funcstat")
    assert "--exit-probe" in machine.run(f"MANPATH={prefix}/share/man {perf} help funcstat").stdout
    version = machine.run(f"{perf} funcstat --version").stdout
    assert re.fullmatch(r"perf-funcstat version [\d.]+ \(perf version \d+\.\d+.*\)\n", version)


def test_one_link_makes_it_perf(machine, prefix):
    machine.run(f"mkdir first && ln -s {prefix}/bin/perf-funcstat first/perf")
    perf = f"env PATH={machine.dir}/first:{SYSTEM_PATH} perf"
    assert_measures(machine, f"{perf} stat")
    verdicts = machine.run(f"{perf} test funcstat 2>&1").stdout
    assert len(re.findall(r": Ok$", verdicts, re.MULTILINE)) >= 5
    assert "FAILED" not in verdicts


def test_the_package_is_clean_and_works(machine):
    (package,) = ROOT.glob("build/perf-funcstat_*.deb")
    package = machine.put(package, package.name)
    assert machine.run(f"lintian --allow-root --fail-on error,warning {package}").stdout == ""
    machine.run(f"dpkg-deb -x {package} root")
    assert not machine.exists("root/usr/bin/perf")
    assert_measures(machine, "root/usr/bin/perf-funcstat")


def test_the_static_binary_is_one_file(machine):
    binary = machine.put(ROOT / "build/static/perf-funcstat")
    assert "There is no dynamic section" in machine.run(f"readelf -d {binary}").stdout
    assert_measures(machine, f"env -i {binary}")


def test_a_clone_builds(machine):
    trust = "-c safe.directory='*'"
    machine.run(f"git {trust} clone -q {shlex.quote(ROOT.as_uri())} clone")
    machine.run(f"make -s -j{os.cpu_count()} -C clone CFLAGS=-O0", timeout=1200)
    assert_measures(machine, "clone/build/perf stat")
    assert machine.run("git -C clone status --porcelain").stdout == ""


SHELLS = {
    "bash": (
        "bash --norc",
        ". /usr/share/bash-completion/bash_completion;"
        " . {prefix}/share/bash-completion/completions/perf-funcstat",
    ),
    "zsh": (
        "zsh -f",
        "bindkey -e; fpath=({prefix}/share/zsh/site-functions $fpath);"
        " autoload compinit; compinit -u -D",
    ),
}
# What is typed, with a tab where the cursor is, and the word that it should become.
COMPLETIONS = {
    "perf-funcstat dri\t": "drill",
    "perf-funcstat drill --chil\t": "--children",
    "perf-funcstat --user-probe pa\t": "patch",
    "perf-funcstat --exit-probe si\t": "sites",
    "perf-funcstat -f ./hotspots:hea\t": "./hotspots:heavy",
    "perf funcstat -f lig\t ./hotspots": "light",
    "perf stat -f light,driv\t ./hotspots": "light,driver",
    "perf record -f libc:getppi\t ./hotspots": "libc:getppid",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(machine, prefix, shell):
    machine.build("hotspots.c")
    command, setup = SHELLS[shell]
    keys = setup.format(prefix=prefix) + "\n"
    for number, typed in enumerate(COMPLETIONS):
        before, after = typed.split("\t")
        # Ctrl-B goes back, and Ctrl-A and Ctrl-E to the ends, to turn the line into an echo.
        keys += f"{before}{after}{chr(2) * len(after)}\t\x01echo \x05 > line{number}\n"
    ours, theirs = pty.openpty()
    environment = {"PATH": f"{prefix}/bin:{SYSTEM_PATH}", "HOME": machine.dir, "TERM": "vt100"}
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command.split()],
        cwd=machine.dir,
        env=environment,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        type_into(ours, f"{keys}exit\n")
    for number, (typed, word) in enumerate(COMPLETIONS.items()):
        assert word in machine.read(f"line{number}").split(), typed


def type_into(terminal, keys):
    """Types, and reads what is shown until the shell has gone."""
    with open(terminal, "r+b", buffering=0) as screen:
        screen.write(keys.encode())
        with contextlib.suppress(OSError):
            while screen.read(4096):
                pass
