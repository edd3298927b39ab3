// SPDX-License-Identifier: GPL-2.0
/*
 * sampled MODE ROUNDS SPINS: helper() runs as long under inside() as under outside(), and takes 3
 * page faults each time. MODE is plain, wait (for a line of input first) or family (a thread and a
 * child do the same).
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

static long rounds, spins;

NOINLINE void helper(void)
{
	/* A leaf gets no frame pointer unless it uses the stack. */
	volatile long turns = spins;

	take_page_faults(3);
	spin(turns);
}

NOINLINE void inside(void)
{
	helper();
	BARRIER();
}

NOINLINE void outside(void)
{
	helper();
	BARRIER();
}

NOINLINE void *alternate(void *unused)
{
	/* After a fork, the first write to the count of pages is a fault of its own. */
	take_page_faults(1);
	for (long i = 0; i < rounds; i++) {
		inside();
		outside();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 4)
		return 2;
	rounds = atol(argv[2]);
	spins = atol(argv[3]);
	if (!strcmp(argv[1], "wait"))
		wait_for_go();
	if (!strcmp(argv[1], "family")) {
		if (!fork())
			_exit(alternate(NULL) != NULL);
		wait(NULL);
		pthread_create(&thread, NULL, alternate, NULL);
		pthread_join(thread, NULL);
	}
	alternate(NULL);
	BARRIER();
	return 0;
}
