/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps up with what the targets really run: their descendants, the files that they map, and whether
 * the probes are still in them. Calls that no probe can count are measured after all, or reported.
 */
#ifndef FST_FOLLOW_FOLLOWER_H
#define FST_FOLLOW_FOLLOWER_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/measure/session.h"

/* All that this points to must outlive the runs. */
struct fst_follower_options {
	struct fst_resolver *resolver;
	struct fst_plan *plan; /* it grows under *:NAME */
	const struct fst_plan_options *plan_options;
	struct fst_session *session;
	const struct fst_tasks *tasks; /* as they are followed for each run */
};

/* All functions but the first take NULL, for a run that measures the whole system. */
struct fst_follower;

int fst_follower__new(const struct fst_follower_options *options, struct fst_follower **follower);
/* Only after the session and the plan, which can point into this. */
void fst_follower__delete(struct fst_follower *follower);

/* For processes of -p without --tree, before they become targets. */
int fst_follower__note_children(struct fst_follower *follower, const pid_t *pids, size_t nr);
/* Once the tasks are followed, and before the probes go in. */
int fst_follower__begin_run(struct fst_follower *follower);
/* Just after the probes have gone in, and just before they come out. */
int fst_follower__after_start(struct fst_follower *follower);
int fst_follower__before_stop(struct fst_follower *follower);
/* `has_run_out` if the run has ended only because its command or processes have. */
int fst_follower__end_run(struct fst_follower *follower, bool has_run_out);

/* Descriptors to wait on, or -1. */
int fst_follower__records_fd(const struct fst_follower *follower);
int fst_follower__gates_fd(const struct fst_follower *follower);
/* When one of those is readable, and a few times a second. */
int fst_follower__serve(struct fst_follower *follower);
/* Returns 1 while any target runs. */
int fst_follower__has_targets(struct fst_follower *follower);

/* Adds what has been missed so far to a run that has its totals. It lasts until the next call. */
int fst_follower__report(struct fst_follower *follower, struct fst_run *run);

#endif
