// SPDX-License-Identifier: GPL-2.0
/* halfway() is inlined twice, and called 15 times by pointer. schedule() is only ever inlined. */
#include "workload.h"

static volatile long sink;

ALWAYS_INLINE void halfway(void)
{
	sink += 5;
}

/* The kernel has a function of this name, which must not be taken for it. */
ALWAYS_INLINE void schedule(void)
{
	sink *= 3;
}

NOINLINE void first_holder(void)
{
	halfway();
	schedule();
}

NOINLINE void second_holder(void)
{
	schedule();
	halfway();
}

static void (*volatile pointer)(void) = halfway;

int main(void)
{
	for (int i = 0; i < 15; i++) {
		pointer();
		first_holder();
		second_holder();
	}
	return 0;
}
