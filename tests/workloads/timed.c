// SPDX-License-Identifier: GPL-2.0
/*
 * timed: calls outer(), which calls inner() NR_INNER times, in turn with twins of the two that a
 * test leaves unprobed. Prints three medians by its own clock, in nanoseconds: the true times of
 * inner() and outer(), from the twins, and what outer() takes with the probes.
 */
#include <time.h>

#include "workload.h"

#define NR_INNER 20
#define INNER_NS 6000
#define ROUNDS 101

static long outer_ns;

ALWAYS_INLINE long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* By the clock, so that neither the CPU's speed nor cold caches change how long it takes. */
ALWAYS_INLINE void busy_wait(long ns)
{
	for (long end = now() + ns; now() < end;)
		continue;
}

NOINLINE void inner(void)
{
	busy_wait(INNER_NS);
}

NOINLINE void inner_twin(void)
{
	busy_wait(INNER_NS);
}

NOINLINE void outer(void)
{
	for (int i = 0; i < NR_INNER; i++)
		inner();
	busy_wait(outer_ns);
}

NOINLINE void outer_twin(void)
{
	for (int i = 0; i < NR_INNER; i++)
		inner_twin();
	busy_wait(outer_ns);
}

static long time_of(void (*function)(void))
{
	long start = now();

	function();
	return now() - start;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long median(long *times, int nr)
{
	qsort(times, nr, sizeof(*times), compare);
	return times[nr / 2];
}

int main(void)
{
	long inners[ROUNDS], outers[ROUNDS], probed[ROUNDS];

	/* outer() lasts longer than its probes, or too large a correction would stop at 0 unseen. */
	for (int i = 0; i < 3; i++)
		probed[i] = time_of(outer);
	outer_ns = median(probed, 3);

	for (int i = 0; i < ROUNDS; i++) {
		outers[i] = time_of(outer_twin);
		inners[i] = time_of(inner_twin);
		probed[i] = time_of(outer);
	}
	printf("%ld %ld %ld\n", median(inners, ROUNDS), median(outers, ROUNDS),
	       median(probed, ROUNDS));
	return 0;
}
