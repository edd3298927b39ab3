# SPDX-License-Identifier: GPL-2.0
"""The documentation's links, paths, options and console examples are real."""

import fnmatch
import itertools
import re
from pathlib import Path

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "Documentation").glob("*.md"))]
TUTORIAL = ROOT / "Documentation/tutorial.md"
RECIPES = ROOT / "Documentation/recipes.md"
FOLDERS = ".ci Documentation bench examples packaging patches scripts tests tools".split()
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# They look like paths, and are events or upstream's files.
NOT_OURS = re.compile(r"cpu_(core|atom)/.*|builtin-(stat|record)\.c")

pytestmark = pytest.mark.on("host")


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def code(page):
    """The spans in backticks, and the lines of shell blocks."""
    blocks = [body for kind, body in FENCED.findall(page.read_text()) if kind == "sh"]
    lines = [line.split("#")[0] for body in blocks for line in body.splitlines()]
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page)) + lines]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@for_each(PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    for page in (ROOT / "Documentation").iterdir():
        assert f"](Documentation/{page.name})" in prose(PAGES[0])


@for_each(PAGES)
def test_cited_paths_exist(page):
    """A path may leave out its first folders. A word in capitals stands for any name."""
    paths = [*ROOT.iterdir(), *(path for name in FOLDERS for path in (ROOT / name).rglob("*"))]
    known = [f"/{path.relative_to(ROOT)}" for path in paths]
    words = {word.strip("\"'()") for span in code(page) for word in span.split()}
    missing = [
        word
        for word in sorted(words)
        if re.fullmatch(r"(\.ci|[\w*][\w*.-]*)(/[\w*./-]*|\.([chS]|py|md|mk|sh|txt|toml))", word)
        and not word.startswith("build/")
        and not NOT_OURS.fullmatch(word)
        and not fnmatch.filter(known, "*/" + re.sub(r"\b[A-Z]{2,}\b", "*", word.rstrip("/")))
    ]
    assert not missing


@for_each([*PAGES, ROOT / "Documentation/perf-funcstat.txt"])
def test_no_placeholder_is_left(page):
    """A word in capitals on a line of its own is one, unless it is a heading of the man page."""
    pattern = r"^[A-Z][A-Z_]{2,}$(?!\n---)|\b(?:TODO|TBD|FIXME|XXX)\b"
    assert not re.findall(pattern, page.read_text(), re.M)


@for_each(PAGES)
def test_cited_make_targets_exist(page):
    makefiles = [ROOT / "Makefile", *(ROOT / "scripts/make").glob("*.mk")]
    rules = re.findall(r"^([a-z-]+):", "".join(path.read_text() for path in makefiles), re.M)
    for span in code(page):
        if command := re.fullmatch(r"(?:sudo )?make (.*)", re.sub(r'"[^"]*"', "", span)):
            goals = [word for word in command[1].split() if re.fullmatch(r"[a-z][a-z-]*", word)]
            assert set(goals) <= set(rules), f"{page.name}: {span}"


def test_cited_options_exist(machine):
    subcommands = "stat record drill compare diff list check".split()
    usage = machine.run("; ".join(f"perf funcstat {s} -h 2>&1" for s in subcommands), check=False)
    known = set(re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", usage.stdout))
    for page in PAGES:
        for span in code(page):
            if re.match(r"--|(sudo )?perf[ -](funcstat|stat|record)", span):
                cited = set(re.findall(r"(?<!\S)--[a-z][\w-]*", span))
                assert cited <= known, f"{page.name}: {span}"


# What differs from one run to the next, and what stands for it in a line's shape.
VARIABLE_PARTS = [
    # drill's table: which functions come top, and the columns that only some have.
    (r"^   \S+ \(\S+\)  +[\d.]+% .*", "FUNCTION (FILE) N"),
    # What stands out there, and the command that it leads to.
    (r"^   (# |perf funcstat -f ).*", "ADVICE"),
    (r"^   < and >= give a bound.*", ""),
    # A table of keys, whose order and bounds are chance.
    (r"^   \S+  +(-|[\d.]+%) +\d+  .*", "KEY N"),
    # A tree of callees, likewise.
    (r"^ {3,}\w+( \(\S+\))? +\d+( +<?[\d.]+ [num]?s){2} .*", "CALLEE N"),
    (r"  (context-switches|cpu-migrations|calls-\w+|sleep_time|runqueue_time)\b", ""),
    (r"(?<![\w.])~?[-+]?\d[\d.]*(%| (ns|us|ms|s)\b| [KMG]?(?=/sec))?", "N"),
    (r"  (noise|better|worse|same)$|  #+$", ""),
    (r"\s+", " "),
]
WARNING = re.compile(r"^ *(?:warning|note): (.*(?:\n {9,}\S.*)*)", re.M)
# Rows that are printed only if the scheduler happened to intervene.
CHANCE_ROW = re.compile(
    r"^ +(context-switches|cpu-migrations|\S+ ns +(sleep|runqueue)_time) .*", re.M
)


def shape(output):
    """The lines without their numbers. Equal neighbours, as in a histogram, count as one."""
    lines = CHANCE_ROW.sub("", WARNING.sub("", output)).splitlines()
    for pattern, replacement in VARIABLE_PARTS:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    return [line for line, _ in itertools.groupby(line.strip() for line in lines if line.strip())]


def has_shape(real, shown):
    """A shown line of `...` stands for any lines."""
    pattern = "".join("(.*\n)*" if s == "..." else re.escape(s) + "\n" for s in shape(shown))
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in shape(real))))


def test_only_numbers_and_warnings_may_differ():
    shown = "  200  calls\n  duration  1.19 ms\n"
    assert has_shape("7 calls\n duration 272 us\n warning: of\n            chance\n", shown)
    assert has_shape(f"first\n{shown}", f"...\n{shown}")
    for real in ("200 calls", "200 hits\nduration 1 ms", "200 calls\nduration 1 2", f"{shown}more"):
        assert not has_shape(real, shown)


def examples(page, language="console"):
    """Each command of the page's console blocks, with the output that is shown for it."""
    for kind, body in FENCED.findall(page.read_text()):
        for example in re.split(r"^\$ ", body, flags=re.M)[1:] if kind == language else ():
            yield example.replace("\\\n", " ").split("\n", 1)


def run_examples(machine, page):
    """Runs a page's commands in one directory, and returns what each printed."""
    machine.build(ROOT / "examples/wordcount.c", name="build/examples/wordcount")
    machine.run(["ln", "-s", machine.perf, "build/perf"])
    has_pmu = "<not supported>" not in machine.run("perf stat -e cycles true").stderr
    binary = Path(machine.perf).read_bytes()
    outputs = {}
    for command, shown in examples(page):
        real = machine.run(f"exec 2>&1; HOME=$PWD; {command.removeprefix('sudo ')}").stdout
        # The pages show a machine without a PMU. One that has it prints other rows and columns.
        expected = "\n".join([*shape(shown)[:1], "..."]) if has_pmu else shown
        assert has_shape(real, expected), "\n".join([command, *shape(shown), "", *shape(real)])
        # Which warnings a run gets is chance, so the binary must have a stretch of each instead.
        for words in map(str.split, WARNING.findall(shown)):
            stretches = (" ".join(words[i : i + 6]) for i in range(len(words) - 5))
            assert any(stretch.encode() in binary for stretch in stretches), " ".join(words)
        outputs[command] = real
    return outputs


@for_each([page for page in PAGES if page not in (TUTORIAL, RECIPES) and any(examples(page))])
def test_console_examples(machine, page):
    run_examples(machine, page)


def test_the_recipes(machine):
    outputs = run_examples(machine, RECIPES)
    for words, row in {
        "-f malloc --by arg0:log2": r"4096\.\.8191 +\S+ +\d{3} ",
        "-f malloc --by caller": r"_IO_file_doallocate +\S+ +\d ",
        "--callees": r"sqlite3VdbeSorterWrite +20000 ",
        "-f write": r"1 +\S+ +100 ",
        "-f sqlite3_step --by retval": r"100 +\S+ +2000\d ",
    }.items():
        output = next(output for command, output in outputs.items() if words in command)
        assert re.search(f"^ +{row}", output, re.M), output


def test_the_tutorial(machine):
    outputs = run_examples(machine, TUTORIAL)

    def output_of(words):
        return next(output for command, output in outputs.items() if words in command)

    assert re.search(r"sqlite3VdbeExec .*% +802 ", output_of("drill"))
    assert re.search(r"^ +802 +calls", output_of("--hist"), re.MULTILINE)
    assert re.search(r"task-clock .* -9\d\.\d% .* better", output_of("diff before.json"))
    assert output_of("--fail-above") == "1\n"
    assert "1 regression" in machine.read("verdict.txt")
    assert "sqlite3VdbeExec" in machine.read("diff.html")
