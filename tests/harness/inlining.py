# SPDX-License-Identifier: GPL-2.0
"""Programs that inline each kind of function in each kind of place, and their true counts."""

import re
from collections import Counter

from .workloads import WORKLOADS

# Each is (C, Rust). A function takes x and gives a number; n is 37, but the compiler cannot know.
BODIES = {
    "pure": ("return x * x + 3;", "x * x + 3"),
    "adds": ("total += x; return 0;", "TOTAL += x; 0"),
    "stores": ("data[x & 63] = x; return x;", "DATA[x as usize & 63] = x; x"),
    "calls": ("return opaque(x) + 1;", "opaque(x) + 1"),
    "twice": ("opaque(1); return opaque(x);", "opaque(1); opaque(x)"),
    "early": (
        "if (x % 3 == 0) return 0; opaque(x); return 1;",
        "if x % 3 == 0 { return 0; } opaque(x); 1",
    ),
    "flagged": (
        "if (off) return 0; return opaque(x);",
        "if OFF != 0 { return 0; } opaque(x)",
    ),
    "maybe": (
        "if (data[x & 63] & 1) total += x; return x & 2;",
        "if DATA[x as usize & 63] & 1 != 0 { TOTAL += x; } x & 2",
    ),
    "sums": (
        "long s = 0; for (long i = 0; i < (x & 31); i++) s += data[i]; return s;",
        "let mut s = 0; for i in 0..(x & 31) { s += DATA[i as usize]; } s",
    ),
    "fixed": (
        "for (int i = 0; i < 3; i++) opaque(i); return x;",
        "for i in 0..3 { opaque(i); } x",
    ),
    "spins": (
        "do x = opaque(x) + 1; while (x % 4); return x & 4;",
        "let mut x = x; loop { x = opaque(x) + 1; if x % 4 == 0 { break x & 4; } }",
    ),
    "seeks": (
        "for (int i = 0; i < n; i++) if (data[i] == x) return 1; return 0;",
        "for i in 0..N { if DATA[i as usize & 63] == x { return 1; } } 0",
    ),
    "steps": (
        "if (++ticks % 5 == 0) return 0; opaque(x); return 1;",
        "TICKS += 1; if TICKS % 5 == 0 { return 0; } opaque(x); 1",
    ),
    "cold": (
        "if (x == 7) { rare(); rare(); } return opaque(x);",
        "if x == 7 { rare(); rare(); } opaque(x)",
    ),
    "picks": (
        "switch (x & 7) { case 0: return 9; case 1: rare(); case 2: return opaque(2); "
        "case 3: total++; break; case 5: total ^= opaque(x); } return x;",
        "match x & 7 { 0 => 9, 1 => { rare(); opaque(2) } 2 => opaque(3), 3 => { TOTAL += 1; x } "
        "5 => { TOTAL ^= opaque(x); x } _ => x }",
    ),
}
PLACES = {
    "once": ("return F(n);", "F(N)"),
    "pair": ("return F(n) + F(n + 1);", "F(N) + F(N + 1)"),
    "loop": (
        "for (long i = 0; i < n; i++) r += F(i);",
        "for i in 0..N { r += F(i); } r",
    ),
    "busy": (
        "for (long i = 0; i < n; i++) { r += F(i); opaque(r); }",
        "for i in 0..N { r += F(i); opaque(r); } r",
    ),
    "short": (
        "for (long i = 0; i < 4; i++) r += F(n + i);",
        "for i in 0..4 { r += F(N + i); } r",
    ),
    "same": (
        "long k = n; for (long i = 0; i < k; i++) r += F(k);",
        "let k = N; for _ in 0..k { r += F(k); } r",
    ),
    "until": (
        "long k = n; while (F(r) && r < k) r++;",
        "let k = N; r = 1; while F(r) != 0 && r < k { r += 1; } r",
    ),
    "some": (
        "for (long i = 0; i < n; i++) if (data[i] & 2) r += F(i);",
        "for i in 0..N { if DATA[i as usize & 63] & 2 != 0 { r += F(i); } } r",
    ),
    "either": (
        "for (long i = 0; i < n; i++) r += opaque(i) & 1 ? F(i) : F(r & 15);",
        "for i in 0..N { r += if opaque(i) & 1 != 0 { F(i) } else { F(r & 15) }; } r",
    ),
    "grid": (
        "for (long i = 0; i < n / 8; i++) for (long j = 0; j < i; j++) r += F(i + j);",
        "for i in 0..N / 8 { for j in 0..i { r += F(i + j); } } r",
    ),
    "tested": (
        "for (long i = 0; i < n; i++) if (F(i)) rare(); else r += opaque(i);",
        "for i in 0..N { if F(i) != 0 { rare(); } else { r += opaque(i); } } r",
    ),
}

C_START = """#include "workload.h"
#include "inlined/count.h"
long n = 37, off, total, ticks, data[64];
NOINLINE long opaque(long x) { BARRIER(); return x; }
NOINLINE __attribute__((cold)) void rare(void) { BARRIER(); }
"""
RUST_START = f"""#![allow(warnings)]
include!("{WORKLOADS}/inlined/count.rs");
static mut N: i64 = 37; static mut OFF: i64 = 0; static mut TOTAL: i64 = 0;
static mut TICKS: i64 = 0; static mut DATA: [i64; 64] = [0; 64];
#[inline(never)] fn opaque(x: i64) -> i64 {{ std::hint::black_box(x) }}
#[inline(never)] #[cold] fn rare() {{ std::hint::black_box(()); }}
"""


def statements(text):
    return text.replace("; ", ";\n").replace("for (long i = 0;\n", "for (long i = 0; ")


def matrix(rust, kinds=BODIES):
    """Source text. The function f_BODY_PLACE is inlined in in_BODY_PLACE."""
    text, names = RUST_START if rust else C_START, []
    for body, bodies in kinds.items():
        for place, places in PLACES.items():
            name = f"{body}_{place}"
            inner, outer = statements(bodies[rust]), places[rust].replace("F(", f"f_{name}(")
            names.append(name)
            if rust:
                text += f"#[inline(always)] unsafe fn f_{name}(x: i64) -> i64 {{\n"
                text += f"count!(f_{name});\n{inner}\n}}\n#[no_mangle] #[inline(never)]\n"
                text += f"unsafe fn in_{name}() -> i64 {{ let mut r = 0; {outer} }}\n"
            else:
                text += f"ALWAYS_INLINE long f_{name}(long x) {{\nCOUNT(f_{name});\n{inner}\n}}\n"
                text += f"NOINLINE long in_{name}(void) {{ long r = 0; {outer} return r; }}\n"
    if rust:
        calls = "".join(f"OFF = opaque(k); opaque(in_{name}());\n" for name in names)
        return text + (
            "fn main() { unsafe { N = opaque(N); for i in 0..64 { DATA[i] = opaque(i as i64); }\n"
            f"for k in 0..2 {{ {calls} }} opaque(TOTAL); }} print_counts(); }}\n"
        )
    calls = "".join(f"in_{name}();\n" for name in names)
    return text + (
        "int main(void) { for (int i = 0; i < 64; i++) data[i] = i;\n"
        f"for (off = 0; off < 2; off++) {{ {calls} }} }}\n"
    )


def true_counts(source, output):
    """By name, from what a build with the counters printed."""
    ran = {int(line): int(count) for line, count in re.findall(r"^line (\d+) (\d+)", output, re.M)}
    found = (re.search(r"(?:COUNT|count!)\((\S+)\);", line) for line in source.splitlines())
    return {match[1]: ran.get(number, 0) for number, match in enumerate(found, 1) if match}


def last_name(function):
    """calc::Stack<long>::push(long) gives push."""
    name = function.replace("(anonymous namespace)", "")
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]| const$", "", name)) != name:
        name = shorter
    return name.split("::")[-1]


def judge(report, truth):
    """Sorts the inlined functions: for each verdict, a list of (name, calls, true calls)."""
    calls, inlined, marked = Counter(), set(), set()
    for block in report.blocks:
        name, row = last_name(block.function), block["calls"]
        calls[name] += block.calls
        if any("inlined cop" in note for note in row.get("notes", [])):
            inlined.add(name)
        if row.get("approximate"):
            marked.add(name)
    verdicts = {"exact": [], "wrong": [], "marked": [], "refused": []}
    for name, count in truth.items():
        if name not in calls:
            verdicts["refused"].append((name, 0, count))
        elif name in marked:
            verdicts["marked"].append((name, calls[name], count))
        elif name in inlined:
            verdict = "exact" if calls[name] == count else "wrong"
            verdicts[verdict].append((name, calls[name], count))
    return verdicts
