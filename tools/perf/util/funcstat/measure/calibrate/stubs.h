/* SPDX-License-Identifier: GPL-2.0 */
/* Empty functions for calibration to probe, one for each kind of probe that the run uses. */
#ifndef FST_MEASURE_CALIBRATE_STUBS_H
#define FST_MEASURE_CALIBRATE_STUBS_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/bpf/uprobes.h"

#define FST_MAX_CALIBRATION_SITES (5 * FST_NR_INSN_KINDS)
#define FST_MAX_ROUTINES FST_NR_HIT_COSTS

struct fst_stub {
	/* Makes one call of the calibration context. */
	void (*probed)(const void *argument);
	/* Does the same work without probes. */
	void (*plain)(const void *argument);
	const void *probed_argument;
	const void *plain_argument;
	enum fst_cost entry;
	enum fst_cost exit;
	/* What truly runs in user mode between the entry and the exit. */
	unsigned int instructions;
	unsigned int branches;
};

struct fst_stubs {
	struct fst_stub items[FST_MAX_ROUTINES];
	size_t nr;
	void *code;
};

/* Adds the routines that the plan's sites need, and defines their probes. */
int fst_stubs__add_user(struct fst_stubs *routines, struct fst_bpf *bpf,
			struct fst_uprobes *uprobes);
void fst_stubs__exit(struct fst_stubs *routines);

#endif
