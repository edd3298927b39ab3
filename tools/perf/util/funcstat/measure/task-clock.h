/* SPDX-License-Identifier: GPL-2.0 */
/* The CPU time of the targets as a whole, inside calls or not, from ordinary counters. */
#ifndef FST_MEASURE_TASK_CLOCK_H
#define FST_MEASURE_TASK_CLOCK_H

#include "funcstat/measure/session.h"

/* All zeros is one that follows nothing. */
struct fst_task_clock {
	int *fds;
	size_t nr_fds;
	uint64_t config; /* of the software event */
};

/* These log nothing. */
int fst_task_clock__open(struct fst_task_clock *clock, const struct fst_tasks *tasks, bool inherit);
/* Counts another PERF_COUNT_SW_* in its place; without tasks, on every CPU that is online. */
int fst_task_clock__open_as(struct fst_task_clock *clock, uint64_t config,
			    const struct fst_tasks *tasks, bool inherit);
int fst_task_clock__read(const struct fst_task_clock *clock, uint64_t *ns);
void fst_task_clock__exit(struct fst_task_clock *clock);

#endif
