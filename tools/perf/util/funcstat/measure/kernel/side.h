/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session's probes in the kernel: on functions and on tracepoints. Taking them out needs grace
 * periods, so they stay for the whole session, and return at once while it is stopped.
 */
#ifndef FST_MEASURE_KERNEL_SIDE_H
#define FST_MEASURE_KERNEL_SIDE_H

#include "funcstat/measure/kernel/functions.h"
#include "funcstat/measure/kernel/tracepoints.h"

/* All zeros to begin with. */
struct fst_kernel_side {
	struct fst_bpf *bpf;
	struct fst_kernel_probes *functions;
	struct fst_tracepoints *tracepoints;
	bool counting;
	struct fst_skips baseline;
	struct fst_skips skipped; /* up to the last stop */
};

/* Between opening the BPF object and loading it. */
int fst_kernel_side__prepare(struct fst_kernel_side *side, struct fst_bpf *bpf);
/* Also attaches the probes of the stubs that it adds, until calibration is over. */
int fst_kernel_side__attach(struct fst_kernel_side *side, struct fst_stubs *stubs);
int fst_kernel_side__end_calibration(struct fst_kernel_side *side);
void fst_kernel_side__exit(struct fst_kernel_side *side);

/* Only hits that are skipped between a start and a stop are misses. */
void fst_kernel_side__start(struct fst_kernel_side *side);
void fst_kernel_side__stop(struct fst_kernel_side *side);
int fst_kernel_side__add_misses(struct fst_kernel_side *side, struct fst_totals *totals);
void fst_kernel_side__reset(struct fst_kernel_side *side);

#endif
