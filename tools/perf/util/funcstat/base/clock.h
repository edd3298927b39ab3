/* SPDX-License-Identifier: GPL-2.0 */
/* Monotonic time, in nanoseconds. */
#ifndef FST_CLOCK_H
#define FST_CLOCK_H

#include <stdint.h>
#include <time.h>

#define FST_NS_PER_US UINT64_C(1000)
#define FST_NS_PER_MS UINT64_C(1000000)
#define FST_NS_PER_S UINT64_C(1000000000)
#define FST_NEVER UINT64_MAX

static inline uint64_t fst_clock__now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * FST_NS_PER_S + now.tv_nsec;
}

/* Zero if the deadline has passed. */
static inline struct timespec fst_clock__until(uint64_t deadline)
{
	uint64_t now = fst_clock__now(), left = deadline > now ? deadline - now : 0;

	return (struct timespec){ .tv_sec = left / FST_NS_PER_S, .tv_nsec = left % FST_NS_PER_S };
}

#endif
