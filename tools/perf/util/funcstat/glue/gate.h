/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Puts a session's probes in and takes them out during one run: as the user asks, and within
 * --max-calls and --max-overhead. So it alone knows what part of the run the totals stand for.
 */
#ifndef FST_GLUE_GATE_H
#define FST_GLUE_GATE_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/glue/setup.h"

struct fst_gate;

/* It begins closed. `child` is as for fst_setup__follow(), and a percentage of 0 is no limit. */
int fst_gate__new(const struct fst_setup *setup, pid_t child, double max_overhead_pct,
		  struct fst_gate **gate);
/* Closes it too. */
void fst_gate__delete(struct fst_gate *gate);

/* Neither minds if it is so already. */
int fst_gate__open(struct fst_gate *gate);
int fst_gate__close(struct fst_gate *gate);

/* When to call fst_gate__step() next, or FST_NEVER. */
uint64_t fst_gate__deadline(const struct fst_gate *gate);
int fst_gate__step(struct fst_gate *gate);
/* Whether --max-calls has closed it for good. */
bool fst_gate__is_spent(const struct fst_gate *gate);

/*
 * Fills in the totals, estimates, task-clock and warnings: of the time since the last interval if
 * run->is_interval, else of the whole run. They last until the next read.
 */
int fst_gate__read(struct fst_gate *gate, struct fst_run *run);

#endif
