// SPDX-License-Identifier: GPL-2.0
/*
 * neighbour CALLS: each call of hot() takes 4 page faults, moves to another CPU if there is one, and
 * sleeps until a second process has taken 50 faults on each of those CPUs and 2 ms have passed.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/socket.h>

#include "workload.h"

static int cpus[2], channel[2];

static void choose_cpus(void)
{
	cpu_set_t allowed;
	int found = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpus[1] = cpu;
	}
}

static void move_to(int which)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpus[which], &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void wait_for_noise(void)
{
	char byte = 0;

	if (write(channel[0], &byte, 1) != 1 || read(channel[0], &byte, 1) != 1)
		abort();
}

static void make_noise(void)
{
	char byte;

	close(channel[0]);
	while (read(channel[1], &byte, 1) == 1) {
		for (int which = 0; which < 2; which++) {
			move_to(which);
			take_page_faults(50);
		}
		usleep(2000);
		if (write(channel[1], &byte, 1) != 1)
			break;
	}
	_exit(0);
}

ALWAYS_INLINE void round_trip(int which)
{
	take_page_faults(2);
	move_to(which);
	wait_for_noise();
	take_page_faults(2);
}

NOINLINE void hot(int which)
{
	round_trip(which);
}

int main(int argc, char **argv)
{
	long calls = argc > 1 ? atol(argv[1]) : 20;

	choose_cpus();
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, channel))
		return 1;
	if (!fork())
		make_noise();
	/* Takes the faults of first use and of copy-on-write. */
	round_trip(1);
	for (long i = 0; i < calls; i++)
		hot(i % 2);
	puts("OK");
	return 0;
}
