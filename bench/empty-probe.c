// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a command under uprobes whose BPF program does nothing: the least that a probe can cost.
 *
 *	empty-probe [clock] {p|r}OFFSET... -- COMMAND...
 *
 * With "clock" the program reads the time, which any tool that measures a duration must do.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int load_empty_program(bool reads_clock)
{
	static const struct bpf_insn program[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr attr;

	attr.prog_type = BPF_PROG_TYPE_KPROBE;
	attr.insns = (unsigned long)(program + !reads_clock);
	attr.insn_cnt = 2 + reads_clock;
	attr.license = (unsigned long)"GPL";
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static unsigned int uprobe_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char text[16];

	if (!file || !fgets(text, sizeof(text), file))
		err(1, "no uprobes");
	fclose(file);
	return strtoul(text, NULL, 10);
}

static void attach(int program, pid_t pid, const char *path, const char *site)
{
	struct perf_event_attr attr = {
		.type = uprobe_type(),
		.size = sizeof(attr),
		.config = site[0] == 'r',
		.uprobe_path = (unsigned long)path,
		.probe_offset = strtoul(site + 1, NULL, 0),
	};
	int event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);

	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "cannot probe %s", site);
}

int main(int argc, char **argv)
{
	bool reads_clock = argc > 1 && !strcmp(argv[1], "clock");
	int program = load_empty_program(reads_clock), go[2], command = 1, status;
	char byte;
	pid_t child;

	while (command < argc && strcmp(argv[command++], "--"))
		continue;
	if (command >= argc || program < 0 || pipe(go))
		errx(1, "usage, as root: empty-probe [clock] {p|r}OFFSET... -- COMMAND...");
	child = fork();
	if (!child) {
		close(go[1]);
		if (read(go[0], &byte, 1) == 1)
			execv(argv[command], argv + command);
		_exit(1);
	}
	for (int i = 1 + reads_clock; i < command - 1; i++)
		attach(program, child, argv[command], argv[i]);
	return write(go[1], "", 1) != 1 || wait(&status) < 0 || status;
}
