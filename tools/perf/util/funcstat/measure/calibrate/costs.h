/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Solves calibration's samples for the cost of each part of a hit. The formulas are all here. Each
 * event is solved apart, on each core type. Capitals are parts (FST_COST_*), and the rest are medians
 * of samples, since some rounds are interrupted. A probe adds whole instructions and faults, but can
 * add a fraction of a miss, so for FST_TRAIT_MISSES it is the mean of the middle half. A part that
 * lacks samples is not known. A stub has an ENTRY part and an EXIT part:
 *
 *	accounting = BEGIN + END
 *	inside     = ENTRY + BEGIN
 *	whole      = ENTRY + BEGIN + EXIT + END, or only ENTRY if its calls are just counted
 *
 * That is one equation short, so BEGIN is taken to be one reading of the counters:
 *
 *	BEGIN = min(reading, accounting)	ENTRY = inside - BEGIN
 *	END   = accounting - BEGIN		EXIT  = whole - inside - END
 *
 * A part that several stubs share is taken from the first. FST_PROBE_TIME has no `inside` if no event
 * is a time; then EXIT is an earlier stub's, or else equal to ENTRY. The other parts are measured
 * directly: SWITCH = reading, STREAM = streaming, KEEP = keeping and GAUGE = gauging. Those four
 * medians and `accounting` are raised to 0. FIRST_STEP is one page fault.
 *
 * The error is the largest over every stub's `inside` and `whole`, leaving out those whose quartiles
 * are equal or whose median is under LEAST_COST, of
 *
 *	max((upper quartile - lower quartile) / 2 / |median|, LEAST_ERROR)
 *
 * It is at least LEAST_ERROR for an event that took turns and counts the kernel's work, since a read
 * costs more for each other event whose turn it is.
 *
 * That error is a part of the cost, and grows by NESTED_ERROR for nested calls. More come on top, from
 * a block's struct fst_doubt:
 *
 *	for times and cycles		COLD_FACTOR * cold_ns
 *	for all the kernel's work	NS_PER_TASK * tasks
 *	for FST_TRAIT_MISSES		slack for each call, and each sweep's excess for each cold call
 *
 * The first two are times, which each event's `whole` converts. Slack is the spread of the warm samples;
 * without samples, it is the most that a CPU can count in the time. An excess is the upper quartile
 * after the sweep, less `whole` and the nearer sweep's excess. The gaps, over their limit, give the
 * number of cold calls. Nested calls count as calls; of a call's own excess, at most half is inside it.
 *
 * A recheck (child.c) gives drift = its time of a call / whole. Costs in time are multiplied by a
 * mean that begins at 1, and moves DRIFT_WEIGHT of the way to each drift. Without
 * --max-overhead there are no rechecks, and bpf/drift.bpf.h follows the drift.
 */
#ifndef FST_MEASURE_CALIBRATE_COSTS_H
#define FST_MEASURE_CALIBRATE_COSTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "funcstat/limits.h"
#include "funcstat/measure/totals.h"
#include "control.h"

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

enum fst_sweep_reach {
	FST_SWEEP_NEAR,
	FST_SWEEP_FAR,
	FST_NR_SWEEPS,
};

struct fst_event_samples {
	struct fst_samples inside[FST_MAX_STUBS]; /* what the call is charged, above the truth */
	struct fst_samples whole[FST_MAX_STUBS]; /* what its caller sees added */
	struct fst_samples accounting; /* what an outermost call costs above a recursive one */
	struct fst_samples reading; /* of all counters, once */
	struct fst_samples streaming; /* of a single call */
	struct fst_samples keeping; /* of a slow one */
	struct fst_samples gauging; /* the gauge of bpf/drift.bpf.h */
	struct fst_samples cold[FST_NR_SWEEPS]; /* `whole`, of any stub */
	/* These two are only for FST_PROBE_TIME. */
	struct fst_samples gauge_ns; /* as the gauge times itself */
	struct fst_samples warm_ns; /* the part of a hit that bpf/doubt.bpf.h times */
	bool took_turns;
};

/* For one event. */
struct fst_costs {
	int64_t parts[FST_NR_COSTS]; /* times FST_COST_ONE */
	bool known[FST_NR_COSTS];
	double error; /* the half-width of any sum of parts, as a fraction of it */
	double slack;
	double excess[FST_NR_SWEEPS];
	double per_ns; /* what it counts in a nanosecond of the kernel's work */
	/* These two are only for FST_PROBE_TIME. */
	int64_t gauge_ns;
	int64_t warm_ns;
};

/* The traits are the event's FST_TRAIT_*. `time` is NULL for FST_PROBE_TIME, and else its solution. */
struct fst_costs fst_costs__solve(const struct fst_event_samples *samples,
				  const struct fst_stubs *stubs, unsigned int traits,
				  const struct fst_costs *time);
/* `whole`, from the parts, in counts. */
double fst_costs__whole(const struct fst_costs *costs, const struct fst_stub *stub);
/* The half-width of the cost of some calls. */
double fst_costs__error(const struct fst_costs *costs, unsigned int traits,
			const struct fst_sums *sums, const struct fst_doubt *doubt);

#endif
