/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session's probes in the kernel: on functions and on tracepoints. Taking them out needs grace
 * periods, so they stay for the whole session, and return at once while it is stopped.
 */
#ifndef FST_MEASURE_KERNEL_SIDE_H
#define FST_MEASURE_KERNEL_SIDE_H

#include "funcstat/measure/bpf/links.h"
#include "funcstat/measure/calibrate/stubs.h"

/* The probes on a plan's kernel functions: fentry where it works, and kprobes elsewhere. */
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

/* The hooks on the tracepoints that start and stop a plan's pairs. */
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
