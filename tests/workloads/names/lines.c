// SPDX-License-Identifier: GPL-2.0
/* Lines to start and stop at. A test finds each by the word in its comment. */
#include "workload.h"

static volatile long sink;

NOINLINE long fault(long pages)
{
	take_page_faults(pages);
	return pages;
}

/* 20 passes: it is inlined twice. 3 faults a pass. */
ALWAYS_INLINE void twice_inlined(void)
{
	sink = 1; /* inlined-start */
	fault(3);
	sink = 2; /* inlined-stop */
}

/* 40 passes, which the compiler may unroll. 1 fault a pass. */
NOINLINE void looping(void)
{
#pragma GCC unroll 4
	for (int i = 0; i < 4; i++) {
		sink = 3; /* body-start */
		fault(1);
		sink = 4; /* body-stop */
	}
}

#define THREE_STATEMENTS() \
	do {               \
		sink = 5;  \
		sink = 6;  \
		sink = 7;  \
	} while (0)

/* 10 passes over lines that the line table comes back to. 5 faults a pass, then 2. */
NOINLINE void revisiting(long rounds)
{
	/* clang-format off */
	for (long i = 0; i < rounds; i++) { /* header */
		fault(1);
	}
	THREE_STATEMENTS(); /* macro */
	sink = fault( /* call */
		fault(1));
	/* blank */
	sink = 8; /* last */
	/* clang-format on */
}

int main(void)
{
	for (int i = 0; i < 10; i++) {
		twice_inlined();
		fault(7);
		twice_inlined();
		looping();
		revisiting(5);
	}
	return 0;
}
