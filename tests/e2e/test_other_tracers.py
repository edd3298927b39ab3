# SPDX-License-Identifier: GPL-2.0
"""Sharing the kernel's uprobes with another tool."""

import signal

import pytest

from harness.obedient import attach

LOADS = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
int main(int argc, char **argv)
{
	time_t start;

	setbuf(stdout, NULL);
	puts("ready");
	getchar();
	start = time(NULL);
	puts("loading");
	dlopen(argv[1], RTLD_NOW);
	puts(time(NULL) - start < 10 ? "let go" : "held to the limit");
}
"""

PROBES_ITSELF = r"""
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
extern char __executable_start[];
void unused(void) {}
int main(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.uprobe_path = (long)"/proc/self/exe",
					.probe_offset = (char *)unused - __executable_start };

	fscanf(fopen("/sys/bus/event_source/devices/uprobe/type", "r"), "%u", &attr.type);
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		return 1;
	setbuf(stdout, NULL);
	puts("ready");
	getchar();
}
"""


@pytest.mark.on("host")
def test_a_held_thread_is_let_go_when_a_probes_removal_waits_for_it(machine):
    flags = "-O2 -shared -fPIC -DFAULTS=1"
    library = machine.put(machine.compile("names/plugin.c", name="libserve.so", flags=flags))
    program = machine.build("loads.c", text=LOADS)
    target = machine.start(f"{program} {library}")
    other = machine.start(machine.build("probes-itself.c", text=PROBES_ITSELF))
    target.wait_for_output("ready")
    other.wait_for_output("ready")
    stat = attach(machine, f"-n -f '*:serve' -p {target.pid}")
    stat.signal(signal.SIGSTOP)
    machine.wait_until(lambda: "T (stopped)" in machine.read(f"/proc/{stat.pid}/status"))
    target.send("\n")
    target.wait_for_output("loading")
    other.send("\n")
    machine.run("sleep 0.2")
    stat.signal(signal.SIGCONT)
    assert "let go" in target.wait().stdout
    stat.wait()
    other.wait()
