// SPDX-License-Identifier: GPL-2.0
/*
 * timed-chain: as timed.c, for probes that cost less than that can resolve. Each function is a chain
 * of multiplications that goes on from the last, so no two overlap and no neighbour slows one.
 */
#include <time.h>

#include "workload.h"

#define NR_INNER 20
#define BATCH 50
#define ROUNDS 201

ALWAYS_INLINE long multiply(long value, int hundreds)
{
	while (hundreds--)
		__asm__ volatile(".rept 100; imul %0, %0; .endr" : "+r"(value));
	return value;
}

NOINLINE long inner(long value)
{
	return multiply(value, 2);
}

NOINLINE long inner_twin(long value)
{
	return multiply(value, 2);
}

NOINLINE long outer(long value)
{
	for (int i = 0; i < NR_INNER; i++)
		value = inner(value);
	return multiply(value, 2 * NR_INNER);
}

NOINLINE long outer_twin(long value)
{
	for (int i = 0; i < NR_INNER; i++)
		value = inner_twin(value);
	return multiply(value, 2 * NR_INNER);
}

static long time_of(long (*function)(long), int calls)
{
	struct timespec start, end;
	long value = 3;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < calls; i++)
		value = function(value);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / calls;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(void)
{
	static long times[3][ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		times[0][i] = time_of(inner_twin, BATCH);
		times[1][i] = time_of(outer_twin, 3);
		times[2][i] = time_of(outer, 3);
	}
	for (int i = 0; i < 3; i++) {
		qsort(times[i], ROUNDS, sizeof(long), compare);
		printf("%ld\n", times[i][ROUNDS / 2]);
	}
	return 0;
}
