/* SPDX-License-Identifier: GPL-2.0 */
/* What calibration calls, and what it measures of the calls. Plain data, for costs.h to solve. */
#ifndef FST_MEASURE_CALIBRATE_SAMPLES_H
#define FST_MEASURE_CALIBRATE_SAMPLES_H

#include <stddef.h>

#include "control.h"
#include "funcstat/limits.h"

#define FST_MAX_STUBS FST_NR_HIT_COSTS
#define FST_MAX_ROUNDS 255
/* After the events comes wall time, which is wanted whether or not it is an event. */
#define FST_PROBE_TIME FST_MAX_EVENTS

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
	struct fst_stub items[FST_MAX_STUBS];
	size_t nr;
	void *code;
};

/* What one event came to in each round, for one call or switch. */
struct fst_samples {
	unsigned int nr;
	float values[FST_MAX_ROUNDS];
};

struct fst_event_samples {
	struct fst_samples inside[FST_MAX_STUBS]; /* what the call is charged, above the truth */
	struct fst_samples whole[FST_MAX_STUBS]; /* what its caller sees added */
	struct fst_samples accounting; /* what an outermost call costs above a recursive one */
	struct fst_samples reading; /* of all counters, once */
	struct fst_samples streaming; /* of a single call */
	struct fst_samples keeping; /* of a slow one */
	struct fst_samples gauging; /* the gauge of bpf/drift.bpf.h */
	struct fst_samples gauge_ns; /* as the gauge times itself; only for FST_PROBE_TIME */
};

#endif
