# SPDX-License-Identifier: GPL-2.0
"""scripts/layout.py finds each kind of fault in a made-up tree, and none in a sound one."""

import subprocess
import sys

import pytest

from harness import ROOT


def function(name, *callees):
    declarations = "".join(f"void {callee}(void);\n" for callee in callees)
    return f"{declarations}void {name}(void) {{ {''.join(f'{c}();' for c in callees)} }}\n"


SOUND = {
    "base/log.c": function("say", "sync"),
    "base/long.h": "\n" * 4498,  # with log.c, just at the limit
    "base/sub/long.h": "\n" * 4500,
    "names/spec.c": function("spec", "say"),
    "elf/open.c": function("load", "spec"),
    "plan/plan.c": function("plan", "load", "say"),
    "plan/plan.h": "#if A\nstruct fst_plan {\n};\n#else\nstruct fst_plan {\n};\n#endif\n",
    "glue/run.c": "struct fst_plan;\n" + function("run", "plan"),
}


def check(tmp_path, files, unbuilt=()):
    for name, text in files.items():
        path = tmp_path / "util/funcstat" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if path.suffix == ".c" and name not in unbuilt:
            subprocess.run(["gcc", "-c", path.name], cwd=path.parent, check=True)
    command = [sys.executable, ROOT / "scripts/layout.py", tmp_path, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines()


def test_sound_tree(tmp_path):
    assert check(tmp_path, SOUND) == (0, [])


def test_each_fault_is_named(tmp_path):
    faulty = {
        "plan/a.c": function("a", "b"),
        "plan/b.c": function("b", "c"),
        "plan/sub/c.c": function("c", "a"),
        "names/glob.c": function("match", "load"),
        "report/text.c": "int width;\n",
        "code/x86.c": "extern int width;\nint decode(void) { return width; }\n",
        "misc/odd.c": function("odd", "say"),
        "base/one-more.h": "\n",
        "diff/plan.h": "enum fst_plan {\n\tA\n};\n",
    }
    assert check(tmp_path, SOUND | faulty) == (
        1,
        [
            "circle of files: plan/a.c -> plan/b.c (b) -> plan/sub/c.c (c) -> plan/a.c (a)",
            "circle of folders: elf -> names (spec) -> elf (load)",
            "in no layer: misc; add it to LAYERS in scripts/layout.py",
            "upward call: code/x86.c -> report/text.c (width)",
            "crowded folder: base has 4501 lines, over 4500",
            "type defined twice: fst_plan in diff/plan.h and plan/plan.h",
        ],
    )


@pytest.mark.parametrize(("files", "cause"), [({}, "no C files"), (SOUND, "log.o")])
def test_what_was_not_checked_does_not_pass(tmp_path, files, cause):
    status, lines = check(tmp_path, files, unbuilt=["base/log.c"])
    assert status == 1 and cause in lines[0]
