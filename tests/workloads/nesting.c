// SPDX-License-Identifier: GPL-2.0
/*
 * nesting DEPTH: does this 5 times over. Each call takes one page fault of its own.
 *   dive() recurses, for DEPTH calls in all;
 *   ping() and pong() call each other, 40 times each;
 *   outer() calls middle() twice, and each of those calls inner() 3 times; then inner() runs alone.
 */
#include "workload.h"

NOINLINE void dive(long depth)
{
	take_page_faults(1);
	if (depth > 1)
		dive(depth - 1);
	BARRIER();
}

void pong(long left);

NOINLINE void ping(long left)
{
	take_page_faults(1);
	pong(left);
	BARRIER();
}

NOINLINE void pong(long left)
{
	take_page_faults(1);
	if (left > 1)
		ping(left - 1);
	BARRIER();
}

NOINLINE void inner(void)
{
	take_page_faults(1);
}

NOINLINE void middle(void)
{
	for (int i = 0; i < 3; i++)
		inner();
	take_page_faults(1);
}

NOINLINE void outer(void)
{
	middle();
	middle();
	take_page_faults(1);
}

/* So that the recursion takes no faults on the stack. */
STATIC_NOINLINE void touch_stack(long size)
{
	volatile char *room = __builtin_alloca(size);

	for (long i = size - 1; i >= 0; i -= WORKLOAD_PAGE / 2)
		room[i] = 0;
}

int main(int argc, char **argv)
{
	long depth = argc > 1 ? atol(argv[1]) : 100;

	touch_stack(64 * depth + 4 * WORKLOAD_PAGE);
	for (int i = 0; i < 5; i++) {
		dive(depth);
		ping(40);
		outer();
		inner();
	}
	puts("OK");
	return 0;
}
