# SPDX-License-Identifier: GPL-2.0
"""--html, as Chromium shows it."""

import html
import json
import re

import pytest

pytestmark = pytest.mark.on("host")

OFTEN = "shop::Box<script, int>::fill(script const&, long)"
SELDOM = "shop::Box<img, shop::Box<char, long> >::fill(img const&, long)"

# Runs after the page's own script, and leaves what it saw in the title.
INSPECTOR = """<script>
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
const table = document.querySelector("table");
const rows = () => all("tbody tr", table).map((row) => all("td", row).map((td) => td.textContent));
const sortedBy = (title) => {
    all("th button", table).find((button) => button.textContent === title).click();
    return rows();
};
document.title = JSON.stringify({
    text: document.body.innerText,
    sorted: TITLES.map(sortedBy),
    nr_scripts: all("script").length - 1,
    nr_outside: all("img, link, iframe, [src], [href]").length,
    bars: all("details").map((details) => [
        details.querySelector("code").textContent,
        all("figure", details)
            .filter((figure) => figure.textContent.startsWith("page-faults"))
            .flatMap((figure) => all("rect", figure))
            .filter((bar) => bar.getBoundingClientRect().height > 20)
            .map((bar) => `${bar.className.baseVal} ${bar.textContent}`),
    ]),
});
</script>"""


def inspect(machine, page, titles):
    """What the page shows, and its first table after a click on each of these titles."""
    machine.write("seen.html", machine.read(page) + INSPECTOR.replace("TITLES", json.dumps(titles)))
    dom = machine.run(
        "HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
        "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=$PWD/profile "
        "--dump-dom file://$PWD/seen.html"
    ).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom).group(1)))
    assert (seen["nr_scripts"], seen["nr_outside"]) == (1, 0)
    return seen


def test_page_of_stat(machine):
    program = machine.build("templates.cc")
    report = machine.stat(f"--html page.html -f 'shop::*' {program} 2 '</title><img src=x>'")
    seen = inspect(machine, "page.html", ["calls", "calls", "page-faults", "function"])

    often, seldom = f"{OFTEN} (templates)", f"{SELDOM} (templates)"
    assert [[row[0] for row in rows] for rows in seen["sorted"]] == [
        [often, seldom],
        [seldom, often],
        [seldom, often],
        [seldom, often],
    ]
    assert dict(seen["bars"])[SELDOM] == ["after 2 to 2: 50 calls", "after 3 to 3: 50 calls"]
    assert "./templates 2 </title><img src=x>" in seen["text"]
    assert report.header["machine"]["kernel"] in seen["text"]
    for warning in report.warnings:
        assert warning in seen["text"]


def test_page_of_diff(machine):
    program = machine.build("templates.cc")
    for faults in (2, 9):
        machine.run(f"perf stat -j -o {faults}.json -e page-faults -f 'shop::*' {program} {faults}")
    result = machine.run("perf funcstat diff --html page.html --fail-above 5 2.json 9.json", False)
    assert result.status == 1
    seen = inspect(machine, "page.html", ["change"])

    assert seen["sorted"][0][0][:5] == [SELDOM, "page-faults", "2.50", "9.50", "+280.0%"]
    assert dict(seen["bars"])[SELDOM] == [
        "before 2 to 2: 50 calls",
        "before 3 to 3: 50 calls",
        "after 9 to 9: 50 calls",
        "after 10 to 10: 50 calls",
    ]
    assert "1 regression above the limit" in seen["text"]
    assert "each report has one run" in seen["text"]
