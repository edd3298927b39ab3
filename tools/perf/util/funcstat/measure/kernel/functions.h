/* SPDX-License-Identifier: GPL-2.0 */
/* The probes on a plan's kernel functions: fentry where it works, and kprobes elsewhere. */
#ifndef FST_MEASURE_KERNEL_FUNCTIONS_H
#define FST_MEASURE_KERNEL_FUNCTIONS_H

#include "funcstat/measure/bpf/links.h"
#include "funcstat/measure/calibrate/stubs.h"

struct fst_kernel_probes;

/*
 * Call before the BPF object is loaded. Gives NULL, which all the rest accept, if the plan has no
 * kernel function.
 */
int fst_kernel_probes__new(struct fst_bpf *bpf, struct fst_kernel_probes **probes);
void fst_kernel_probes__delete(struct fst_kernel_probes *probes);

/*
 * Does nothing while attached. The first call chooses each function's mechanism, and notes which
 * matches of globs the kernel refuses.
 */
int fst_kernel_probes__attach(struct fst_kernel_probes *probes);
void fst_kernel_probes__read_skips(const struct fst_kernel_probes *probes, bool is_baseline,
				   struct fst_skips *skips);

/*
 * Adds a stub for each mechanism in use, if it can. This may have to take the other probes off,
 * so attach those again afterwards.
 */
void fst_kernel_probes__attach_stubs(struct fst_kernel_probes *probes, unsigned int context,
				     struct fst_stubs *stubs);
void fst_kernel_probes__detach_stubs(struct fst_kernel_probes *probes);

#endif
