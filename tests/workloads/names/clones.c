// SPDX-License-Identifier: GPL-2.0
/* Functions that GCC clones and splits at -O3. The counts are in main(). */
#include "workload.h"

struct record {
	long before, wanted, after;
};

static volatile long sink;

static __attribute__((noinline)) void specialised(int mode, long rounds)
{
	for (long i = 0; i < rounds; i++) {
		if (mode == 1)
			sink += i;
		else if (mode == 2)
			sink ^= i;
		else
			printf("%d %ld", mode, i);
	}
}

static __attribute__((noinline)) long scalarised(const struct record *record)
{
	return record->wanted + sink;
}

#define SAY() fprintf(stderr, "%.0s", sink ? "odd" : "even")

void split(long i)
{
	if (__builtin_expect(i % 4, 1))
		return;
	SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY(), SAY();
}

NOINLINE __attribute__((cold)) void seldom(void)
{
	sink++;
}

NOINLINE long chilled(long i)
{
	if (i % 5 == 0) {
		seldom();
		seldom();
		return sink + 7;
	}
	return sink;
}

/* The name that ThinLTO gives a static which another module comes to need. */
STATIC_NOINLINE void promoted(void) __asm__("promoted.llvm.9182736455");
STATIC_NOINLINE void promoted(void)
{
	sink--;
}

void (*volatile split_pointer)(long) = split;

__attribute__((hot)) int main(int argc, char **argv)
{
	for (long i = 0; i < 20; i++) {
		struct record record = { i, sink, argc };

		specialised(1, argc + 8); /* 40 calls in all */
		specialised(2, argc + 8);
		sink += scalarised(&record); /* 20 */
		split_pointer(i); /* 20, of which 5 go on into the .part */
		split(i); /* inlined, but 5 call the .part */
		chilled(i); /* 20, of which 4 pass through the .cold */
		promoted(); /* 20 */
	}
	return !argv;
}
