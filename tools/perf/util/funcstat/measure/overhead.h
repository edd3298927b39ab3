/* SPDX-License-Identifier: GPL-2.0 */
/* Tells the user, while a run goes on, that the probes are slowing programs that were running. */
#ifndef FST_OVERHEAD_H
#define FST_OVERHEAD_H

#include "funcstat/measure/task-clock.h"

#define FST_OVERHEAD_PERIOD_MS 200

struct fst_overhead {
	const struct fst_task_clock *clock; /* or NULL for the busy time of all CPUs */
	uint64_t cpu_ns; /* these two, at the last look */
	uint64_t probe_ns;
	bool has_warned;
};

/* Both take the probes' time so far. */
void fst_overhead__begin(struct fst_overhead *overhead, const struct fst_task_clock *clock,
			 uint64_t probe_ns);
void fst_overhead__look(struct fst_overhead *overhead, uint64_t probe_ns);

#endif
