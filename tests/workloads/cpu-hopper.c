// SPDX-License-Identifier: GPL-2.0
/*
 * Obeys lines on standard input. "A B" makes ten calls of hop(), each of which takes 3 page faults
 * on CPU A and then 5 on CPU B. "done N" follows the Nth line.
 */
#define _GNU_SOURCE
#include <sched.h>

#include "workload.h"

ALWAYS_INLINE void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
}

NOINLINE void hop(int second)
{
	take_page_faults(3);
	move_to(second);
	take_page_faults(5);
}

int main(void)
{
	int first, second, lines = 0;

	puts("ready");
	fflush(stdout);
	while (scanf("%d %d", &first, &second) == 2) {
		for (int i = 0; i < 10; i++) {
			move_to(first);
			hop(second);
		}
		printf("done %d\n", ++lines);
		fflush(stdout);
	}
	return 0;
}
