/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The CPU time of target threads that are busy while others make calls, and make none themselves.
 * A burst slows the callers but not these, so their time says nothing of how many calls a gap had.
 */
#ifndef FST_MEASURE_BYSTANDERS_H
#define FST_MEASURE_BYSTANDERS_H

#include "funcstat/measure/session.h"

/* Each reading interrupts those that are running. */
#define FST_MAX_BYSTANDERS 32

struct fst_bystander {
	pid_t tid;
	int fd; /* its task-clock */
	uint64_t last_ns;
	uint64_t idle_ns; /* that it has run while others made calls */
	bool is_proven;
};

/* All zeros is none. */
struct fst_bystanders {
	struct fst_bystander items[FST_MAX_BYSTANDERS];
	size_t nr;
	uint64_t total_ns;
};

/* Between bursts: finds new ones, and forgets those that have made a call or ended. */
int fst_bystanders__look(struct fst_bystanders *bystanders, struct fst_session *session);
/* Their time so far. `others_call` says that the probes were in, and hit, since the last reading. */
uint64_t fst_bystanders__read(struct fst_bystanders *bystanders, bool others_call);
void fst_bystanders__exit(struct fst_bystanders *bystanders);

#endif
