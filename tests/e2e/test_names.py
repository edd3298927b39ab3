# SPDX-License-Identifier: GPL-2.0
"""The forms of NAME, each against a known count."""

import re
import subprocess

import pytest

from harness.names import FAULTS, calls_by_name, refusal, stat_attached, stripped, symbols

host = pytest.mark.on("host")


@pytest.mark.on("host", "arm64-6.12")
@pytest.mark.parametrize("static", [False, True])
def test_ifunc_is_its_implementation(machine, static):
    program = machine.build("names/strings.c", flags="-O0 -fno-builtin", static=static)
    report = machine.stat(f"{FAULTS} -f strlen,memmove,wcsnlen {program}")
    # A static program's start-up code uses these functions too.
    slack = 20 if static else 0
    shared = any("shared with" in text and "memcpy" in text for text in report["memmove"].warnings)
    assert shared or machine.has("arm64")
    assert 0 <= report["strlen"].calls - 700 <= slack
    assert 0 <= report["memmove"].calls - (500 if shared else 200) <= slack
    assert report["wcsnlen"].calls == 50


@pytest.mark.needs("host", "x86")
def test_ifunc_follows_the_commands_tunables(machine):
    program = machine.build("names/strings.c", flags="-O0 -fno-builtin", static=True)
    tunables = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-AVX512VL"
    result = machine.run(f"perf stat {FAULTS} -f strlen env {tunables} {program}")
    assert "implementation here is __strlen_sse2" in result.stderr
    assert re.search(r"\b7[01]\d +calls", result.stderr)


@host
def test_ifuncs_of_a_running_process(machine):
    program = machine.build("names/strings.c", flags="-O0 -fno-builtin -Wl,-z,lazy")
    target = machine.start(f"{program} wait")
    target.wait_for_output("ready")
    report = stat_attached(machine, target, f"{FAULTS} -f strlen,wcsnlen")
    assert calls_by_name(report) == {"strlen": 700, "wcsnlen": 50}


@host
def test_finding_an_implementation_has_no_effect(machine):
    program = machine.build("names/chooser.c", libs="-Wl,-z,now")
    assert "picked" in machine.run(f"perf funcstat list --run-resolvers chosen {program}").stdout
    assert not machine.exists("trace")
    chosen = machine.stat(f"{FAULTS} -f chosen {program}")["chosen"]
    assert chosen.calls == 40
    assert 80 <= chosen.value("page-faults") <= 82
    assert machine.read("trace") == "rcm"


@pytest.mark.needs("host", "x86")
def test_ifunc_that_picks_the_vdso_is_refused(machine):
    assert "vDSO" in refusal(machine, "-f libc:time true")


@host
def test_versions_and_aliases(machine):
    flags = "-O2 -shared -fPIC -Wl,--version-script=names/versions.map"
    machine.build("names/versions.c", name="libturn.so", flags=flags)
    program = machine.build("names/versions.c", flags="-DCALLER", libs="-lturn -Wl,-rpath,$ORIGIN")

    report = machine.stat(f"{FAULTS} -f turn,left,port {program}")
    assert calls_by_name(report) == {"turn": 30, "left": 20}
    assert any("shared with port" in text for text in report["left"].warnings)
    report = machine.stat(f"{FAULTS} -f turn@V1,libturn:turn@@V2 {program}")
    assert calls_by_name(report) == {"turn@V1": 10, "turn@V2": 20}
    assert "libturn.so:turn@V1" in refusal(machine, f"-f turn@V3 {program}")


@host
def test_clones_are_the_function(machine):
    built = machine.compile("names/clones.c", flags="-O3 -g")
    made = " ".join(symbols(machine, built))
    for clone in ("specialised.constprop.1", "scalarised.isra", "split.part.0", "chilled.cold"):
        assert clone in made
    program = machine.put(built)

    names = "specialised,scalarised,split,chilled,promoted"
    report = machine.stat(f"{FAULTS} -f {names} {program}")
    expected = {"specialised": 40, "scalarised": 20, "split": 25, "chilled": 20, "promoted": 20}
    assert calls_by_name(report) == expected
    assert report.total("calls-outermost") == sum(expected.values())
    text = machine.run(f"perf stat {FAULTS} -f specialised {program}").stderr
    assert "specialised.constprop.0, specialised.constprop.1" in text

    report = machine.stat(
        f"{FAULTS} -f split.part.0,specialised.constprop.0,chilled.cold {program}"
    )
    expected = {"split.part.0": 10, "specialised.constprop.0": 20, "chilled": 20}
    assert calls_by_name(report) == expected


@host
@pytest.mark.parametrize("flags", ["-O2", "-O2 -g -flto -flto-partition=max"])
def test_same_named_statics(machine, flags):
    built = machine.compile("names/north.c", "names/south.c", flags=flags)
    assert ("helper.lto_priv.1" in symbols(machine, built)) == ("-flto" in flags)
    program = machine.put(built)
    report = machine.stat(f"{FAULTS} -f helper {program}")
    assert {block.key: block.calls for block in report.blocks} == {"north.c": 30, "south.c": 50}
    assert machine.stat(f"{FAULTS} -f south.c:helper {program}")["helper"].calls == 50
    assert "no function is named 'helper' in west.c" in refusal(
        machine, f"-f west.c:helper {program}"
    )


@host
def test_cxx_names(machine):
    program = machine.build("names/shapes.cc")
    names = "geo::scale,geo::Pair::sum,geo::twice,geo::label,geo::unseen"
    report = machine.stat([*FAULTS.split(), "-f", names, program])
    assert sorted(block.calls for block in report.blocks) == [1, 2, 3, 4, 8, 9, 10, 11, 20]

    names = (
        "geo::scale(const char *, size_t),_ZN3geo5scaleEd,geo::Pair<long, long>::sum,"
        "geo::Pair<int,long>::operator<,geo::Pair::operator*,operator(),twice<double>"
    )
    assert calls_by_name(machine.stat([*FAULTS.split(), "-f", names, program])) == {
        "geo::scale(char const*, unsigned long)": 4,
        "geo::scale(double)": 2,
        "geo::Pair<long, long>::sum() const": 20,
        "geo::Pair<int, long>::operator<(geo::Pair<int, long> const&) const": 5,
        "geo::Pair<int, long>::operator*() const": 6,
        "geo::Pair<int, long>::operator()(long) const": 7,
        "geo::Pair<long, long>::operator*() const": 0,
        "geo::Pair<long, long>::operator()(long) const": 0,
        "geo::twice<double>(double)": 9,
    }


@host
@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_rust_names(machine, monkeypatch, mangling):
    # Which of the two is the default, and which needs -Z, depends on the compiler's version.
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    flags = f"-O -Zunstable-options -Csymbol-mangling-version={mangling}"
    built = machine.compile("names/meters.rs", flags=flags)
    prefix = "_ZN6meters4dial" if mangling == "legacy" else "_RNvNtC"
    assert any(name.startswith(prefix) for name in symbols(machine, built))
    program = machine.put(built)

    names = [f"meters::dial::{name}" for name in ("read", "echo", "Needle::nudge", "Needle::reset")]
    report = machine.stat(f"{FAULTS} -f {','.join(names)} {program}")
    assert [block.calls for block in report.blocks] == [10, 10, 10, 10, 1]
    assert machine.stat(f"{FAULTS} -f 'meters::dial::*' {program}").total("calls") == 41


@host
@pytest.mark.parametrize("flags", ["", "-ldflags=-s"])
def test_go_names(machine, flags):
    program = machine.build("names/ledger.go", flags=flags)
    report = machine.stat(f"{FAULTS} -f 'main.part,main.(*Book).Post,main.Larger' {program}")
    assert [block.calls for block in report.blocks] == [10, 30, 10, 10]


def many_functions(count, called):
    """Function i is called i % 3 times, if i < called, and takes i // 500 + 1 faults a call."""
    lines = ['#include "workload.h"', "NOINLINE void fault(long n) { take_page_faults(n); }"]
    lines += [f"void unit_{i}(void) {{ fault({i // 500 + 1}); }}" for i in range(count)]
    calls = "".join(f"unit_{i}();" * (i % 3) for i in range(called))
    return "\n".join([*lines, f"int main(void) {{ {calls} return 0; }}"])


@host
def test_glob_of_a_thousand(machine):
    program = machine.build("many.c", text=many_functions(1000, 1000), flags="-O0")
    counted = calls_by_name(machine.stat(f"{FAULTS} -f 'unit_*' {program}"))
    assert {name: calls for name, calls in counted.items() if calls} == {
        f"unit_{i}": i % 3 for i in range(1000) if i % 3
    }
    table = machine.run(f"perf stat {FAULTS} -f 'unit_[45]9?' {program}").stderr
    shown = re.findall(r"\bunit_(\d+)\b", table)
    assert sorted(map(int, shown)) == [i for i in [*range(490, 500), *range(590, 600)] if i % 3]


@host
def test_glob_past_the_limit_is_refused(machine):
    code = "".join(f".type f{i},%function\nf{i}: ret\n.size f{i},.-f{i}\n" for i in range(4097))
    library = machine.build("wide.s", text=code, name="libwide.so", flags="-shared -nostdlib")
    assert "over 4096 functions" in refusal(machine, f"-f '{library}:f*' true")
    assert len(machine.run(f"perf funcstat list --names 'f*' {library}").stdout.split()) == 4097


@host
def test_assembly_without_sizes(machine):
    program = machine.build("names/sizeless.c")
    report = machine.stat(f"{FAULTS} -f bare_typed,bare_label {program}")
    assert calls_by_name(report) == {"bare_typed": 9, "bare_label": 6}
    # The program fails if a breakpoint lands in its table.
    text = machine.run(f"perf stat {FAULTS} -f 'bare_*' {program}").stderr
    assert re.search(r"bare_table: it is a label that may not be code", text)


@host
@pytest.mark.parametrize("flags", ["-O2", "-O2 -no-pie", "-O2 -fuse-ld=lld"])
def test_addresses_in_stripped_code(machine, tmp_path, flags):
    built = machine.compile("names/quiet.c", flags=flags)
    address = symbols(machine, built)["unlisted"]
    listing = subprocess.check_output(
        ["objdump", "-dF", "--disassemble=unlisted", built], text=True
    )
    offset = int(re.search(r"<unlisted> \(File Offset: (\w+)\):", listing)[1], 16)
    assert (address == offset) == (flags == "-O2")
    program = stripped(machine, built, tmp_path)

    forms = [
        f"{address + 9:#x}",
        f"{offset + 9:#018x}",
        f"addr={address:#x}",
        f"offset={offset:#x}",
    ]
    functions = ",".join(f"{program}:{form}" for form in forms)
    block = machine.stat(f"{FAULTS} -f {functions} {program}").block()
    assert (block.function, block.calls) == (f"{address:#x}", 25)
    assert 50 <= block.value("page-faults") <= 52
    assert "is stripped" in refusal(machine, f"-f unlisted {program}")
    assert "not in the code" in refusal(machine, f"-f {program}:0x7654321 {program}")


@host
def test_address_that_names_two_functions_is_refused(machine):
    built = machine.compile("many.c", text=many_functions(1000, 1000), flags="-O0 -fuse-ld=lld")
    program = machine.put(built)
    address = symbols(machine, built)["unit_2"]
    message = refusal(machine, f"-f {program}:{address:#x} {program}")
    assert f"addr={address:#x}" in message
    assert f"offset={address:#x}" in message
    assert machine.stat(f"{FAULTS} -f {program}:addr={address:#x} {program}")["unit_2"].calls == 2


@host
def test_address_in_a_cold_part_selects_its_function(machine, tmp_path):
    built = machine.compile("names/clones.c", flags="-O3 -g")
    address = symbols(machine, built)
    program = stripped(machine, built, tmp_path)
    block = machine.stat(f"{FAULTS} -f {address['chilled.cold'] + 2:#x} {program}").block()
    assert (block.function, block.calls) == (f"{address['chilled']:#x}", 20)


@host
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_inlined_copies(machine, cc):
    program = machine.build("names/inlined.c", cc=cc)
    halfway = machine.stat(f"{FAULTS} -f halfway {program}")["halfway"]
    assert halfway.calls == 15
    warning = "2 inlined copies are not measured, in first_holder, second_holder"
    assert f"{warning}; --inline adds them" in halfway.warnings
    schedule = machine.stat(f"{FAULTS} -f schedule {program}")["schedule"]
    assert (schedule.object, schedule.calls) == ("inlined", 30)


@host
def test_unknown_function(machine):
    program = machine.build("names/shapes.cc")
    message = refusal(machine, f"-f geo::scael {program}")
    assert "geo::scale(double)" in message
    assert re.search(r"Searched: \S+/shapes, .*libc\.so\.6.* and the kernel", message)
    assert "Nearest names: main" in refusal(machine, f"-f mian {program}")
    assert "'libnone' is no file" in refusal(machine, f"-f libnone:main {program}")
    assert "name is missing" in refusal(machine, f"-f main,,main {program}")
