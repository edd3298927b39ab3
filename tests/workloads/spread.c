// SPDX-License-Identifier: GPL-2.0
/*
 * Calls whose costs have a known spread. ramp() takes 1, 2, ... 200 page faults. busy() lasts from
 * 20 us to 2 ms; each call prints its nanoseconds as timed from inside and from outside.
 */
#include <time.h>

#include "workload.h"

#define CALLS 200

ALWAYS_INLINE long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

NOINLINE void ramp(long faults)
{
	take_page_faults(faults);
}

NOINLINE long busy(long ns)
{
	long start = now(), elapsed;

	while ((elapsed = now() - start) < ns)
		continue;
	return elapsed;
}

int main(void)
{
	for (long i = 1; i <= CALLS; i++) {
		long start = now(), inside = busy(20000 + 50 * i * i), outside = now() - start;

		printf("%ld %ld\n", inside, outside);
		ramp(i);
	}
	return 0;
}
