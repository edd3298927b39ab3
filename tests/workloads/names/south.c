// SPDX-License-Identifier: GPL-2.0
/* north.c and south.c each have a static helper(). This one is called 50 times. */
#include "workload.h"

static __attribute__((noinline)) void helper(void)
{
	take_page_faults(2);
}

NOINLINE void go_south(void)
{
	for (int i = 0; i < 50; i++)
		helper();
}
