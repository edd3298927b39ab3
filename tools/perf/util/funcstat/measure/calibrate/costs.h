/* SPDX-License-Identifier: GPL-2.0 */
/* Turns a rehearsal's samples into the cost of each part of a hit. */
#ifndef FST_MEASURE_CALIBRATE_COSTS_H
#define FST_MEASURE_CALIBRATE_COSTS_H

#include "funcstat/measure/calibrate/child.h"

/* For one event. */
struct fst_costs {
	int64_t parts[FST_NR_COSTS];
	bool known[FST_NR_COSTS];
	double error; /* the half-width of any sum of parts, as a fraction of it */
	int64_t gauge_ns; /* only for FST_PROBE_TIME */
};

/* Sorts the samples. */
void fst_costs__solve(struct fst_costs *costs, struct fst_event_samples *samples,
		      const struct fst_stubs *routines, unsigned int traits);

#endif
