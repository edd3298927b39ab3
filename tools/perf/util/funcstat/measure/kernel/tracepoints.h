/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks on the tracepoints that start and stop a plan's pairs. */
#ifndef FST_MEASURE_KERNEL_TRACEPOINTS_H
#define FST_MEASURE_KERNEL_TRACEPOINTS_H

#include "funcstat/measure/bpf/links.h"
#include "funcstat/measure/calibrate/stubs.h"

struct fst_tracepoints;

/*
 * Call before the BPF object is loaded. Gives NULL, which all the rest accept, if the plan has no
 * tracepoint.
 */
int fst_tracepoints__new(struct fst_bpf *bpf, struct fst_tracepoints **tracepoints);
void fst_tracepoints__delete(struct fst_tracepoints *tracepoints);

int fst_tracepoints__attach(struct fst_tracepoints *tracepoints);
void fst_tracepoints__read_skips(const struct fst_tracepoints *tracepoints,
				 struct fst_skips *skips);

/* Adds a stub for each kind of hook in use, if it can: a start with a stop right behind it. */
void fst_tracepoints__attach_stubs(struct fst_tracepoints *tracepoints, unsigned int context,
				   struct fst_stubs *stubs);
void fst_tracepoints__detach_stubs(struct fst_tracepoints *tracepoints);

#endif
