/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks on the tracepoints that start and stop a plan's pairs. */
#ifndef FST_MEASURE_KERNEL_TRACEPOINTS_H
#define FST_MEASURE_KERNEL_TRACEPOINTS_H

#include "funcstat/measure/bpf/links.h"
#include "funcstat/measure/calibrate/stubs.h"

struct funcstat_bpf;
struct fst_tracepoints;

/*
 * Call before the skeleton is loaded. Gives NULL, which all the rest accept, if the plan has no
 * tracepoint.
 */
int fst_tracepoints__new(struct fst_plan *plan, struct funcstat_bpf *skeleton,
			 struct fst_tracepoints **tracepoints);
void fst_tracepoints__delete(struct fst_tracepoints *tracepoints);

int fst_tracepoints__attach(struct fst_tracepoints *tracepoints);
void fst_tracepoints__read_skips(const struct fst_tracepoints *tracepoints,
				 struct fst_skips *skips);

/* Adds a routine for each kind of hook in use, if it can: a start with a stop right behind it. */
void fst_tracepoints__attach_samples(struct fst_tracepoints *tracepoints, unsigned int context,
				     struct fst_stubs *routines);
void fst_tracepoints__detach_samples(struct fst_tracepoints *tracepoints);

#endif
