// SPDX-License-Identifier: GPL-2.0
/*
 * 50 calls of work(). Each takes 3 page faults, stores to `watched` 4 times, and closes two bad
 * descriptors: 1001 once and 1002 twice. The same happens between the calls, and then a pause.
 * With -DROUNDS, a call also spins that long.
 */
#include "workload.h"

volatile long watched;

ALWAYS_INLINE void cause_events(void)
{
	take_page_faults(3);
	for (int i = 0; i < 4; i++)
		watched = i;
	close(1001);
	close(1002);
	close(1002);
}

NOINLINE void work(void)
{
	cause_events();
#ifdef ROUNDS
	spin(ROUNDS);
#endif
}

int main(void)
{
	for (int i = 0; i < 50; i++) {
		cause_events();
		work();
	}
	usleep(100000);
	return 0;
}
