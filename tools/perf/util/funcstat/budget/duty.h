/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Puts a session's probes in and takes them out during one run: as the user asks, and within
 * --max-calls and --max-overhead. So it alone knows what part of the run the totals stand for.
 */
#ifndef FST_BUDGET_DUTY_H
#define FST_BUDGET_DUTY_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/measure/session.h"

/*
 * Functions that are called rarely can be exempt from --max-overhead: they keep their probes between
 * bursts, and stay exact. All begin exempt, and none becomes so again. There can be only so many,
 * since each one's probes take a tracefs event or two, and those are slow to remove.
 */
#define FST_MAX_EXEMPT 16

struct fst_duty;

/* It begins closed. A percentage of 0 is no limit. */
int fst_duty__new(struct fst_session *session, const struct fst_session_options *options,
		  const struct fst_tasks *tasks, double max_overhead_pct, struct fst_duty **duty);
/* Closes it too. */
void fst_duty__delete(struct fst_duty *duty);

/* Each does nothing if it is in that state already. */
int fst_duty__open(struct fst_duty *duty);
int fst_duty__close(struct fst_duty *duty);

/* When to call fst_duty__step() next, or FST_NEVER. */
uint64_t fst_duty__deadline(const struct fst_duty *duty);
int fst_duty__step(struct fst_duty *duty);
/* Whether --max-calls has closed it for good. */
bool fst_duty__is_spent(const struct fst_duty *duty);

/*
 * Fills in the totals, estimates, task-clock and warnings: of the time since the last interval if
 * run->is_interval, else of the whole run. They last until the next read.
 */
int fst_duty__read(struct fst_duty *duty, struct fst_run *run);

#endif
