/* SPDX-License-Identifier: GPL-2.0 */
/* Time off the CPU, by its cause. */
#ifndef FST_WAITS_H
#define FST_WAITS_H

#include <linux/types.h>

struct fst_waits {
	__u64 sleep_ns; /* blocked or stopped; for a coroutine, also suspended */
	__u64 runqueue_ns; /* ready to run */
};

static inline void fst_waits__add(struct fst_waits *to, const struct fst_waits *from, __s64 sign)
{
	to->sleep_ns += sign * from->sleep_ns;
	to->runqueue_ns += sign * from->runqueue_ns;
}

/* The two times come from different clocks, so the part can exceed the whole by a little. */
static inline struct fst_waits fst_waits__split(__u64 off_cpu_ns, __u64 queued_ns)
{
	queued_ns = queued_ns < off_cpu_ns ? queued_ns : off_cpu_ns;
	return (struct fst_waits){ off_cpu_ns - queued_ns, queued_ns };
}

/* In place of a thread's time on run queues, when it left its CPU without blocking. */
#define FST_PREEMPTED (~0ULL)

#endif
