// SPDX-License-Identifier: GPL-2.0
/*
 * preempted CALLS: on one CPU, two threads call hot() CALLS times each without a pause, while two
 * real-time ones wake often, call it a fifth as many times, and so preempt the others in mid-probe.
 */
#include <pthread.h>
#include <sched.h>

#include "workload.h"

static long calls;

NOINLINE long hot(long value)
{
	return value + 1;
}

static void *call(void *priority)
{
	struct sched_param parameters = { (int)(long)priority };
	long wanted = priority ? calls / 5 : calls, made = 0;

	if (priority && pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters))
		abort();
	while (made < wanted) {
		made = hot(made);
		if (priority)
			usleep(made % 7 * 150 + 1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static const long priorities[] = { 1, 2, 0, 0 };
	pthread_t threads[4];
	cpu_set_t first;

	calls = argc > 1 ? atol(argv[1]) : 0;
	CPU_ZERO(&first);
	CPU_SET(0, &first);
	sched_setaffinity(0, sizeof(first), &first);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, call, (void *)priorities[i]);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	puts("OK");
}
