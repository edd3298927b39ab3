// SPDX-License-Identifier: GPL-2.0
/*
 * Calls hot(), which takes 2 page faults, in processes other than the first.
 *   daemon    calls it 7 times and exits. Its grandchild, in a session of its own, says "ready",
 *             waits for a line, and calls it 40 times.
 *   workers   forks a child, which forks another, and says "ready". After a line, the child calls
 *             it 30 times. Once the two older ones have exited, the youngest does 500 times.
 *   copy      calls it 7 times, and goes on in ./copy, which calls it 40 times.
 *   raw PROG  executes PROG by a system call of its own.
 */
#include <string.h>
#include <sys/syscall.h>

#include "workload.h"

NOINLINE void hot(void)
{
	take_page_faults(2);
}

static int call(int count)
{
	while (count--)
		hot();
	return 0;
}

static int be_daemon(void)
{
	call(7);
	if (fork() || setsid() < 0 || fork())
		return 0;
	wait_for_go();
	return call(40);
}

/* Returns when nobody has the other end open. */
static void wait_for_close(int ends[2])
{
	char byte;

	close(ends[1]);
	if (read(ends[0], &byte, 1))
		abort();
}

static int be_workers(void)
{
	int child_lives[2], elders_live[2];

	if (pipe(child_lives) || pipe(elders_live))
		return 1;
	if (fork()) {
		wait_for_close(child_lives);
		return 0;
	}
	if (fork()) {
		wait_for_go();
		return call(30);
	}
	close(child_lives[1]);
	wait_for_close(elders_live);
	/* Long enough for a perf that does not wait to have gone. */
	usleep(200000);
	return call(500);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return call(40);
	if (!strcmp(argv[1], "daemon"))
		return be_daemon();
	if (!strcmp(argv[1], "workers"))
		return be_workers();
	if (!strcmp(argv[1], "raw"))
		return syscall(SYS_execve, argv[2], argv + 2, environ);
	call(7);
	return execl("./copy", "copy", NULL);
}
