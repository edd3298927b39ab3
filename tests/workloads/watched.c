// SPDX-License-Identifier: GPL-2.0
/*
 * watched MODE CALLS: each call of touch() writes three times to WATCHED, which is for a breakpoint
 * event, and each of outer() twice more around two of those. Another process writes there meanwhile.
 *
 * Without HANDLES_SIGNALS it may be given rdpmc.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define WATCHED ((volatile long *)0x5a5a0000)

static cpu_set_t allowed;
static int is_restless;

/* To the next CPU, and off it for a moment. */
static void move_on(void)
{
	int cpu = sched_getcpu();
	cpu_set_t one;

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	usleep(100);
}

NOINLINE void touch(void)
{
	*WATCHED = 1;
	if (is_restless)
		move_on();
	*WATCHED = 2;
	*WATCHED = 3;
}

NOINLINE void outer(void)
{
	*WATCHED = 1;
	touch();
	touch();
	*WATCHED = 2;
}

NOINLINE void never_returns(void)
{
	touch();
	*WATCHED = 1;
	exit(0);
}

static void call_outer(long calls)
{
	while (calls--)
		outer();
}

/* It ends when the pipe does. */
static void start_rival(void)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK) || fork())
		return;
	close(ends[1]);
	for (char byte; read(ends[0], &byte, 1); usleep(50))
		*WATCHED = 0;
	_exit(0);
}

static int count_event_pages(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int pages = 0;

	while (fgets(line, sizeof(line), maps))
		pages += !!strstr(line, "[perf_event]");
	fclose(maps);
	return pages;
}

static int call_in_both(long calls)
{
	pid_t child = fork();
	int status = 0;

	call_outer(calls);
	if (child)
		waitpid(child, &status, 0);
	printf("%s: %d pages\n", child ? "parent" : "child", count_event_pages());
	return !!status;
}

int main(int argc, char **argv)
{
	long calls = argc == 3 ? atol(argv[2]) : 0;

	if (!calls || sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    mmap((void *)WATCHED, 1, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1,
		 0) != WATCHED)
		return 2;
#ifdef HANDLES_SIGNALS
	signal(SIGUSR1, exit);
#endif
	if (!strcmp(argv[1], "fork"))
		return call_in_both(calls);
	if (!strcmp(argv[1], "outlive")) {
		printf("ready %d: %d pages\n", getpid(), count_event_pages());
		fflush(stdout);
		fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
		for (char byte; read(STDIN_FILENO, &byte, 1);)
			call_outer(calls);
		puts("survived");
		return 0;
	}
	is_restless = !strcmp(argv[1], "restless");
	if (is_restless)
		start_rival();
	call_outer(calls);
	never_returns();
}
