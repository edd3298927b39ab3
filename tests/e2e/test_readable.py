# SPDX-License-Identifier: GPL-2.0
"""What the text report and the page shorten, fold and say once."""

import html
import re

import pytest

pytestmark = pytest.mark.on("host")

TEMPLATES = """
#include <map>
#include <string>
#include "workload.h"
namespace shop {
template <int N> NOINLINE void stock(std::map<std::string, std::map<std::string, int>> &)
{
    take_page_faults(N);
}
}
int main()
{
    std::map<std::string, std::map<std::string, int>> items;
    shop::stock<1>(items);
    shop::stock<2>(items);
    shop::stock<2>(items);
}
"""
# Descriptor N is closed N - 99 times.
CLOSES = """
#include <unistd.h>
int main(void) { for (int fd = 100; fd < 130; fd++) for (int i = 99; i < fd; i++) close(fd); }
"""
CLOSE = "--start syscalls:sys_enter_close --stop syscalls:sys_exit_close"


def rows_under(text, heading):
    table = text[text.index(f"\n   {heading} ") :].strip("\n").split("\n\n")[0]
    return [line.split() for line in table.splitlines()]


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_a_table_of_long_names_fits_the_terminal(machine, columns):
    program = machine.build("stock.cc", text=TEMPLATES)
    text = machine.run(f"COLUMNS={columns} perf stat -f 'shop::stock*' {program}").stderr
    assert max(map(len, text.splitlines())) <= columns
    rows = [line for line in text.splitlines() if line.startswith("   shop::stock<")]
    assert all("basic_string<char, " not in row for row in rows)
    assert {row[3:17] for row in rows} == {"shop::stock<1>", "shop::stock<2>"}
    assert [text.count(title) for title in ("task-clock/call", "task-clock p99")] == [1, 1]


def test_json_and_verbose_keep_names_whole(machine):
    program = machine.build("stock.cc", text=TEMPLATES)
    wanted = f"-f 'shop::stock<2>*' {program}"
    name = machine.stat(wanted).blocks[0].function
    assert len(name) > 300
    assert name in machine.run(f"perf stat -v {wanted}").stderr
    assert name not in machine.run(f"perf stat --html page.html {wanted}").stderr
    page = html.unescape(machine.read("page.html"))
    assert name not in page
    assert "shop::stock<2>(" in page


def test_keys_make_one_table_with_its_tail_folded(machine):
    program = machine.build("closes.c", text=CLOSES)
    command = f"perf stat -n {CLOSE} --by fd --where 'fd >= 100' {program}"
    text = machine.run(command).stderr
    expected = [[str(fd), str(fd - 99)] for fd in range(129, 99, -1)]
    assert rows_under(text, "fd") == [["fd", "calls"], *expected[:20], ["(others)", "55"]]
    assert rows_under(machine.run(command.replace("-n", "-n -v")).stderr, "fd")[1:] == expected


def test_system_calls_have_names_and_the_page_has_keys_and_slowest_calls(machine):
    program = machine.build("closes.c", text=CLOSES, flags="-O2 -static")
    pair = "--start raw_syscalls:sys_enter --stop raw_syscalls:sys_exit --by id"
    text = machine.run(f"perf stat {pair} --slowest 2 --html page.html {program}").stderr
    assert "never started" not in text
    assert next(row[2] for row in rows_under(text, "id") if row[0] == "close") == "465"
    page = machine.read("page.html")
    assert re.search(r'<td class="text">close</td><td[^>]*>[\d.]+%</td><td[^>]*>465<', page)
    assert page.split("Slowest calls")[1].split("</pre>")[0].count("sys_exit [") == 2
    assert re.search(r">p50 .*>p90 .*>p99 ", page)


def test_a_running_process_is_not_called_a_command(machine):
    program = machine.build(
        "naps.c", text="#include <unistd.h>\nint main(void) { for (;;) usleep(1000); }"
    )
    process = machine.start(program)
    text = machine.run(f"perf stat -f usleep -p {process.pid} --timeout 100").stderr
    assert "% of the process" in text
    assert "command" not in text


def test_a_remark_that_functions_share_is_said_once(machine):
    program = machine.build("stock.cc", text=TEMPLATES)
    text = machine.run(f"perf stat -f mkdir,rmdir,main {program}").stderr
    assert text.count("never called") == 1
    assert "warning: mkdir, rmdir: never called" in text


def test_a_diff_is_sorted_by_effect_and_coloured(machine):
    text = """
        #include "workload.h"
        #define FUNCTION(name) NOINLINE void name(long n) { take_page_faults(n); BARRIER(); }
        FUNCTION(same) FUNCTION(rises) FUNCTION(falls)
        int main(int argc, char **argv) { same(500); rises(100 * argc); falls(900 / argc); }
    """
    stat = f"perf stat -j -e page-faults -f same,rises,falls {machine.build('three.c', text=text)}"
    machine.run(f"{stat} 2> old.json; {stat} more 2> new.json")
    output = machine.run("perf funcstat diff --html page.html old.json new.json").stdout
    assert re.findall(r"^ '(\w+)' ", output, re.MULTILINE) == ["falls", "rises", "same"]
    rows = re.findall(r'<tr class="(\w+)"><td class="text">(\w+)<', machine.read("page.html"))
    assert rows == [("better", "falls"), ("worse", "rises")]
