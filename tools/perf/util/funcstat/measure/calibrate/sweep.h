/* SPDX-License-Identifier: GPL-2.0 */
/* Pushes the probes out of the CPU's caches, TLBs and branch predictors, as a real program does. */
#ifndef FST_MEASURE_CALIBRATE_SWEEP_H
#define FST_MEASURE_CALIBRATE_SWEEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fst_sweep {
	char *memory;
	size_t size;
	uint64_t random;
};

/* The last cache takes milliseconds to sweep, so that is optional. Safe in a forked child. */
bool fst_sweep__init(struct fst_sweep *sweep, bool all_caches);
void fst_sweep__run(struct fst_sweep *sweep);
/* Only the first caches and a part of the predictors: what some microseconds can displace. */
void fst_sweep__run_near(struct fst_sweep *sweep);
void fst_sweep__exit(struct fst_sweep *sweep);

#endif
