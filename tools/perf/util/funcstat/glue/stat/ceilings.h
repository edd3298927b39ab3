/* SPDX-License-Identifier: GPL-2.0 */
/* Counts what the targets use in all, since no function of theirs can use more. */
#ifndef FST_GLUE_STAT_CEILINGS_H
#define FST_GLUE_STAT_CEILINGS_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/limits.h"
#include "funcstat/measure/task-clock.h"

enum fst_own_total {
	FST_OWN_WALL_TIME, /* the time that passed, for as many threads as there were at once */
	FST_OWN_CPU_TIME, /* the same, for no more than there are CPUs */
	FST_OWN_SWITCHES,
	FST_OWN_MIGRATIONS,
	FST_OWN_FAULTS,
	FST_NR_OWN_TOTALS,
};

/* All zeros can be exited. */
struct fst_ceiling_meter {
	struct fst_session *session;
	const struct fst_session_options *options;
	struct fst_task_clock counters[FST_NR_OWN_TOTALS];
	uint64_t read_at;
	double totals[FST_NR_OWN_TOTALS]; /* at that time */
	struct fst_ceiling events[FST_MAX_EVENTS];
};

/* Before the probes go in. A total that cannot be counted is no ceiling. */
void fst_ceiling_meter__init(struct fst_ceiling_meter *meter, struct fst_session *session,
			     const struct fst_session_options *options,
			     const struct fst_tasks *tasks);
void fst_ceiling_meter__exit(struct fst_ceiling_meter *meter);
/* Sets run->ceilings, once the rest of the run has been read. They last until the next reading. */
void fst_ceiling_meter__read(struct fst_ceiling_meter *meter, struct fst_run *run);

#endif
