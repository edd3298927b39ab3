// SPDX-License-Identifier: GPL-2.0
/* north.c and south.c each have a static helper(). This one is called 30 times. */
#include "workload.h"

static __attribute__((noinline)) void helper(void)
{
	take_page_faults(1);
}

NOINLINE void go_north(void)
{
	for (int i = 0; i < 30; i++)
		helper();
}

void go_south(void);

int main(void)
{
	go_north();
	go_south();
	return 0;
}
