/* SPDX-License-Identifier: GPL-2.0 */
/* Measures the hooks' costs and the rate of the TSC, in a thread of perf. Nothing here logs. */
#ifndef FST_MEASURE_PATCH_CALIBRATE_H
#define FST_MEASURE_PATCH_CALIBRATE_H

#include "funcstat/measure/patch/counters/counters.h"
#include "funcstat/measure/totals.h"

/* One moment, on the TSC and on CLOCK_MONOTONIC. */
struct fst_tsc_time {
	uint64_t ticks;
	uint64_t ns;
};

struct fst_tsc_time fst_tsc_time__now(void);

struct fst_hook_costs {
	__u32 costs[FST_NR_HOOK_COSTS];
	struct fst_gauge gauges[2];
	double error; /* of any of them: a half-width, as a part of it */
};

/*
 * `since` is a moment some milliseconds ago. Sets the control's ns_per_tick, and calibrates the
 * counters. It is also a test, and fails with -EDOM unless the hooks count known calls rightly.
 */
int fst_hook_costs__measure(struct fst_hook_costs *costs, struct fst_hook_memory *memory,
			    struct fst_hook_counters *counters, struct fst_tsc_time since);

/* The half-width of the cost in time of some calls. `unfenced` is that part of the run's cost. */
double fst_hook_costs__error(const struct fst_hook_costs *costs, const struct fst_sums *sums,
			     const struct fst_doubt *doubt, double unfenced);

#endif
