/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the targets' CPU time and the probes' part of it, and divides them into slices and gaps. */
#ifndef FST_BUDGET_METER_H
#define FST_BUDGET_METER_H

#include "funcstat/budget/credit.h"
#include "funcstat/budget/estimate.h"
#include "funcstat/measure/bystanders.h"
#include "funcstat/measure/task-clock.h"
#include "funcstat/measure/session.h"

struct fst_meter {
	struct fst_session *session;
	bool has_task_clock; /* else the targets are taken to keep every CPU busy */
	struct fst_task_clock task_clock;
	int nr_online_cpus;
	struct fst_bystanders bystanders;

	struct fst_usage mark; /* where the slice, drain or gap began */
	struct fst_slice slice; /* the last that ended */
	uint64_t slice_probe_ns; /* the session's probe time when the present one began */

	/* For calling_cpus; see credit.h. */
	uint64_t *cpu_probe_ns; /* at the last reading */
	int busiest_cpu; /* between the last two readings that had hits */
	double total_ns, serial_ns; /* the two outer sums */
};

int fst_meter__init(struct fst_meter *meter, struct fst_session *session,
		    const struct fst_tasks *tasks, bool inherit);
void fst_meter__exit(struct fst_meter *meter);

/*
 * Interrupts the targets, so read only where it is needed; but in a slice often, or a thread that
 * moves between CPUs will pass for several.
 */
int fst_meter__read(struct fst_meter *meter, bool in_slice, struct fst_usage *usage);

/* These move the mark. `probe_ns` is the session's probe time as calls were let in, or kept out. */
void fst_meter__begin_slice(struct fst_meter *meter, const struct fst_usage *now,
			    uint64_t probe_ns);
/* Begins the next one too. */
void fst_meter__end_slice(struct fst_meter *meter, const struct fst_usage *now, uint64_t probe_ns);
/* The targets' CPU time since the mark, less the probes' and the bystanders'. */
double fst_meter__take_own_time(struct fst_meter *meter, const struct fst_usage *now);

#endif
