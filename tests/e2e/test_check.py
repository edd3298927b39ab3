# SPDX-License-Identifier: GPL-2.0
"""`perf funcstat check`, `perf test funcstat`, and the least privilege that works."""

import re

import pytest

from harness import ROOT

SHELL_SUITES = ROOT / "tools/perf/tests/shell"
CAPABILITIES = {"DAC_OVERRIDE": 1, "SYS_PTRACE": 19, "SYSLOG": 34, "PERFMON": 38, "BPF": 39}


def answers(result):
    return dict(re.findall(r"^  (\S.*?) +(yes|NO|unknown)\b", result.stdout, re.MULTILINE))


def copy_of_perf(machine):
    """Another user may not be able to reach the build tree."""
    machine.run(f"chmod 777 . && cp {machine.perf} perf")
    return "./perf"


def as_nobody_with(machine, *capabilities):
    """busybox's setpriv cannot change the user."""
    launcher = machine.build("as-nobody.c", static=True)
    if machine.has("guest"):
        machine.run("sysctl kernel.perf_event_paranoid=2")
    return f"{launcher} {sum(1 << CAPABILITIES[name] for name in capabilities)}"


@pytest.mark.core
def test_check_knows_the_machine(machine):
    result = machine.run("perf funcstat check")
    expected = dict.fromkeys(("privilege", "no lockdown", "kernel BTF", "tracefs"), True)
    expected |= dict.fromkeys(("context switch hook", "uprobes", "sample filter"), True)
    if machine.has("6.1"):
        expected["patches"] = False
    elif machine.has("host"):
        expected["patches"] = True
    if machine.has("guest"):
        expected |= {
            "kprobes": True,
            "kprobe.multi": machine.has("kprobe-multi"),
            "fentry": machine.has("fentry"),
            "hardware counters": machine.has("pmu"),
            "probes follow children": machine.has("scoped"),
        }
    found = answers(result)
    assert {name: found[name] for name in expected} == {
        name: "yes" if works else "NO" for name, works in expected.items()
    }
    assert len(found) == 15 and "unknown" not in found.values()
    gaps = list(found.values()).count("NO")
    assert result.stdout.count("cost:") == result.stdout.count("remedy:") == gaps


@pytest.mark.on("host")
def test_check_without_privilege(machine):
    result = machine.run(
        f"{as_nobody_with(machine)} {copy_of_perf(machine)} funcstat check", check=False
    )
    found = answers(result)
    assert result.status == 1
    assert (found["privilege"], found["kernel BTF"]) == ("NO", "yes")
    assert found["context switch hook"] == "unknown"
    assert "sudo" in result.stdout


@pytest.mark.on("x86-6.12")
@pytest.mark.boot("lockdown=confidentiality")
def test_check_under_lockdown(machine):
    result = machine.run("perf funcstat check", check=False)
    assert result.status == 1
    assert (answers(result)["privilege"], answers(result)["no lockdown"]) == ("yes", "NO")
    assert "lockdown=integrity" in result.stdout


@pytest.mark.on("host", "arm64-6.12")
def test_perf_test_suites(machine):
    if machine.has("guest"):
        for script in SHELL_SUITES.rglob("*.sh"):
            machine.put(script, f"tests/shell/{script.relative_to(SHELL_SUITES)}")
    output = machine.run("perf test funcstat 2>&1").stdout
    verdicts = dict(re.findall(r"^ *[\d.]+: (.*?) +: (Ok|Skip|FAILED)", output, re.MULTILINE))
    assert len(verdicts) == 14
    # The emulated PMU has only instructions and cycles, and the host may have none.
    optional = ["hardware branches", "hardware cache misses"]
    if machine.has("host"):
        optional += ["kernel functions", "hardware counters", "hardware counts against perf stat"]
    allowed = {(f"funcstat: {name}", "Skip") for name in optional}
    assert {item for item in verdicts.items() if item[1] != "Ok"} <= allowed


def test_least_privilege_for_user_functions(machine):
    program, perf = machine.build("faults.c", static=True), copy_of_perf(machine)
    arguments = f"stat -x, -f hot -e page-faults {program}"
    machine.run("perf funcstat check --features")  # mounts tracefs, which takes CAP_SYS_ADMIN
    least = ("BPF", "PERFMON", "DAC_OVERRIDE")
    result = machine.run(f"{as_nobody_with(machine, *least)} {perf} {arguments}")
    assert ",100,,calls," in result.stderr and ",300,,page-faults," in result.stderr

    for missing in least if machine.has("host") else ():
        launcher = as_nobody_with(machine, *(name for name in least if name != missing))
        result = machine.run(f"{launcher} {perf} {arguments}", check=False)
        assert (result.status != 0, result.stdout) == (True, "")
        assert f"CAP_{missing}" in result.stderr


@pytest.mark.on("host")
def test_least_privilege_for_another_users_process(machine):
    target = machine.start(f"{machine.build('faults.c', static=True)} 100 3 wait")
    target.wait_for_output("ready")
    launcher = as_nobody_with(machine, "BPF", "PERFMON", "DAC_OVERRIDE", "SYS_PTRACE")
    command = f"{launcher} {copy_of_perf(machine)} stat -x, -f hot -e page-faults -p {target.pid}"
    # The command runs once the probes are in place, and ends when the target has.
    perf = machine.start(f"{command} sh -c 'echo attached; read line'")
    perf.wait_for_output("attached")
    target.send("\n")
    target.wait()
    perf.send("\n")
    assert ",300,,page-faults," in perf.wait().stderr


@pytest.mark.on("x86-6.1", "arm64-6.12")
def test_least_privilege_for_kernel_functions(machine):
    perf = copy_of_perf(machine)
    machine.run("perf funcstat check --features")
    launcher = as_nobody_with(machine, "BPF", "PERFMON", "DAC_OVERRIDE", "SYSLOG")
    command = "dd if=/dev/zero of=/dev/null bs=1 count=321 status=none"
    result = machine.run(f"{launcher} {perf} stat -x, -f sys_write {command}")
    assert ",321,,calls," in result.stderr

    machine.run("sysctl kernel.perf_event_paranoid=3")
    result = machine.run(f"{launcher} {perf} stat -x, -f sys_write {command}", check=False)
    assert result.status == 255 and "perf_event_paranoid=2" in result.stderr
