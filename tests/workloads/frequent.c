// SPDX-License-Identifier: GPL-2.0
/*
 * frequent CALLS ROUNDS [forks|spinner]: calls hot(), which multiplies ROUNDS times, CALLS times,
 * and prints the CPU seconds that this took. With "forks" the calls are shared among 50 children,
 * one after the other; with "spinner" a second thread is busy all along and makes none.
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "workload.h"

#define NR_CHILDREN 50

NOINLINE unsigned long hot(unsigned long value, long rounds)
{
	for (long i = 0; i < rounds; i++)
		value = value * value + 3;
	return value;
}

static void call(long calls, long rounds)
{
	unsigned long value = 1;

	for (long i = 0; i < calls; i++)
		value = hot(value, rounds);
}

static void *spin_for_ever(void *unused)
{
	for (;;)
		BARRIER();
	return unused;
}

int main(int argc, char **argv)
{
	long calls = atol(argv[1]), rounds = atol(argv[2]);
	const char *mode = argc > 3 ? argv[3] : "";
	struct timespec used;
	pthread_t spinner;

	if (!strcmp(mode, "spinner"))
		pthread_create(&spinner, NULL, spin_for_ever, NULL);
	if (strcmp(mode, "forks"))
		call(calls, rounds);
	for (int i = 0; !strcmp(mode, "forks") && i < NR_CHILDREN; i++) {
		if (!fork()) {
			call(calls / NR_CHILDREN, rounds);
			_exit(0);
		}
		wait(NULL);
	}
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	printf("%.4f\n", used.tv_sec + used.tv_nsec / 1e9);
	return 0;
}
