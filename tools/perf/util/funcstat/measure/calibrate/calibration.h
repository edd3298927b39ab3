/* SPDX-License-Identifier: GPL-2.0 */
/* Measures what each kind of probe costs, and gives the BPF programs those costs to subtract. */
#ifndef FST_MEASURE_CALIBRATE_CALIBRATION_H
#define FST_MEASURE_CALIBRATE_CALIBRATION_H

#include "funcstat/measure/calibrate/child.h"
#include "funcstat/measure/calibrate/costs.h"

/* All zeros to begin with, but for the first field. */
struct fst_calibration {
	struct fst_bpf *bpf;
	struct fst_stubs stubs;
	size_t nr_user_stubs; /* the first ones; the kernel's lose their probes after calibration */
	struct fst_calibration_child child;
	struct fst_costs costs[FST_PROBE_TIME + 1]; /* by event */
	double drift; /* the recent mean of what the rechecks have found */
};

/* Comes before any stub for a kernel probe is added. */
int fst_calibration__add_user_stubs(struct fst_calibration *calibration,
				    struct fst_uprobes *uprobes);
/* Returns a child, for the caller to probe and make a target; or a negative errno. */
pid_t fst_calibration__fork(struct fst_calibration *calibration);
/* Has the child call the stubs, and fills the costs. Fails if the calls were miscounted. */
int fst_calibration__run(struct fst_calibration *calibration);
/* See fst_session__recheck(). */
double fst_calibration__recheck(struct fst_calibration *calibration, int cpu);
void fst_calibration__exit(struct fst_calibration *calibration);

#endif
