# SPDX-License-Identifier: GPL-2.0
"""Gives each test its `machine`, and leaves out the tests that do not apply to it."""

import fnmatch
import os
import random
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "stressed")

from harness import ROOT, Machine  # noqa: E402
from harness.beds import ALL_TAGS, BEDS  # noqa: E402
from harness.guest import Guest  # noqa: E402
from harness.host import Host  # noqa: E402
from harness.postgres import serve  # noqa: E402
from harness.workloads import CACHE  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--machine", default="host", choices=BEDS)
    parser.addoption("--perf-dir", help="the directory of the perf to test (default: build)")
    parser.addoption(
        "--subset",
        action="store_true",
        help="only the core tests, and those that the newest guest cannot run",
    )
    parser.addoption("--one-engine", action="store_true", help="of two engines, only the first")
    parser.addoption("--full", action="store_true", help="run stress tests at their full size")
    parser.addoption("--seed", type=int, help="for stress tests (default: 1, random with --full)")


def pytest_configure(config):
    if config.option.seed is None:
        config.option.seed = random.randrange(1 << 32) if config.option.full else 1


def pytest_terminal_summary(terminalreporter, config):
    if config.option.full:
        terminalreporter.write_line(f"SEED={config.option.seed} repeats this run")


def pytest_sessionfinish():
    """What sudo built goes back to the user, who could not otherwise clean it."""
    if os.geteuid() == 0 and "SUDO_UID" in os.environ and CACHE.exists():
        owner = f"{os.environ['SUDO_UID']}:{os.environ['SUDO_GID']}"
        subprocess.run(["chown", "-R", owner, CACHE], check=True)


def boot_options(item):
    return " ".join(option for mark in item.iter_markers("boot") for option in mark.args)


def pytest_generate_tests(metafunc):
    mark = metafunc.definition.get_closest_marker("engines")
    if mark and len(mark.args) > 1 and "engine" in metafunc.fixturenames:
        names = mark.args
        metafunc.parametrize("engine", names[:1] if metafunc.config.option.one_engine else names)


def applies(item, bed):
    for mark in (*item.iter_markers("on"), *item.iter_markers("needs")):
        if unknown := set(mark.args) - ALL_TAGS:
            raise pytest.UsageError(f"{item.nodeid}: {unknown} not among {sorted(ALL_TAGS)}")
    if "machine" not in item.fixturenames:
        return bed.name == "host"
    if bed.name == "host" and (boot_options(item) or item.get_closest_marker("reboot")):
        return False
    return all(bed.tags & set(mark.args) for mark in item.iter_markers("on")) and all(
        bed.tags >= set(mark.args) for mark in item.iter_markers("needs")
    )


def is_chosen(item, bed, subset):
    if not applies(item, bed):
        return False
    newest = BEDS[bed.name.split("-")[0] + "-newest"] if subset else None
    return not subset or bool(item.get_closest_marker("core")) or not applies(item, newest)


def pytest_collection_modifyitems(config, items):
    bed, subset = BEDS[config.option.machine], config.option.subset
    config.hook.pytest_deselected(items=[i for i in items if not is_chosen(i, bed, subset)])
    items[:] = sorted((i for i in items if is_chosen(i, bed, subset)), key=boot_options)


def skip_is_expected(nodeid):
    lines = (ROOT / "tests/expected-skips.txt").read_text().splitlines()
    patterns = [line.split()[0] for line in lines if line.strip() and not line.startswith("#")]
    return any(fnmatch.fnmatch(nodeid, pattern) for pattern in patterns)


def fail_if_skipped(report):
    if report.skipped and not skip_is_expected(report.nodeid):
        report.outcome = "failed"
        report.longrepr = f"a skip that tests/expected-skips.txt does not list: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    fail_if_skipped(report)
    backend = getattr(item, "funcargs", {}).get("backend")
    if report.failed and backend and backend.log():
        report.sections.append(("guest console", backend.log()))


@pytest.fixture(scope="session")
def full(request):
    return request.config.option.full


@pytest.fixture(scope="session")
def seed(request):
    return request.config.option.seed


@pytest.fixture(scope="session")
def bed(request):
    return BEDS[request.config.getoption("machine")]


@pytest.fixture(scope="session")
def perf_dir(request, bed):
    """The host's directory that holds perf and perf-funcstat."""
    default = ROOT / "build" / ("" if "native" in bed.tags else bed.arch)
    return Path(request.config.getoption("perf_dir") or default).resolve()


@pytest.fixture(scope="session")
def backend(bed, perf_dir):
    if bed.name == "host":
        if os.geteuid() != 0:
            pytest.exit("the host's end-to-end tests need root; `make check-host` uses sudo", 1)
        yield Host(perf_dir)
    else:
        guest = Guest(bed, perf_dir)
        yield guest
        guest.stop()


@pytest.fixture
def engine(request):
    """The test's --user-probe, or None. A test that has two gets each as a parameter instead."""
    mark = request.node.get_closest_marker("engines")
    return mark.args[0] if mark else None


@pytest.fixture
def machine(request, bed, backend, engine):
    if bed.name == "host":
        with tempfile.TemporaryDirectory(prefix="funcstat-test-") as directory:
            os.chmod(directory, 0o755)  # for tests that drop privilege
            yield Machine(bed, backend, directory, engine)
            backend.end_test()
    else:
        yield Machine(bed, backend, backend.begin_test(boot_options(request.node)), engine)
        backend.end_test()
        if request.node.get_closest_marker("reboot"):
            backend.stop()


@pytest.fixture
def postgres(machine):
    yield from serve(machine)
