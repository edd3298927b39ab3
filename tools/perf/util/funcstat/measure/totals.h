/* SPDX-License-Identifier: GPL-2.0 */
/* What the measure stage hands on: sums since the session began, in each event's own counts. */
#ifndef FST_TOTALS_H
#define FST_TOTALS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "funcstat/measure/attach-notes.h"
#include "funcstat/measure/identity.h"

struct fst_bucket_calls {
	uint32_t index; /* see fst_bucket__of() */
	uint64_t calls;
};

/*
 * Where a random sample of the calls was timed, each is in the sums as often as its weight: the
 * number of calls that it stands for, on average. All zeros is for calls that were all timed.
 */
struct fst_sampling {
	uint64_t copies; /* the weights, less one for each timed call */
	uint64_t untimed; /* the true number that those stand for */
	uint64_t heaviest; /* no weight is greater */
};

static inline void fst_sampling__add(struct fst_sampling *to, const struct fst_sampling *from)
{
	to->copies += from->copies;
	to->untimed += from->untimed;
	if (from->heaviest > to->heaviest)
		to->heaviest = from->heaviest;
}

/* One event over one block's outermost calls that have ended, lost ones apart. */
struct fst_sums {
	uint64_t calls; /* those that are in the sums */
	uint64_t failed; /* those that are not, because a read failed or the counter had stopped */
	uint64_t raw; /* before scaling by enabled / running, and before correction */
	int64_t cost; /* the probes' part of `raw`; negative where they hid instructions */
	uint64_t enabled; /* FST_TRAIT_MULTIPLEXED only, else both are 0 */
	uint64_t running;
	/*
	 * Single calls, each scaled, corrected, and raised to 0 if it was negative. The buckets lack
	 * calls during which the counter never ran, and those that found the histogram memory full.
	 */
	uint64_t min;
	uint64_t max;
	struct fst_bucket_calls *buckets; /* those that are not empty, in rising order */
	size_t nr_buckets;
	/* How uncertain `cost` is: a half-width, for the total. The drift adds to it. */
	double cost_error;
	struct fst_sampling sampling;
};

struct fst_block_totals {
	struct fst_identity id; /* first, for fst_identity__compare() */
	uint64_t tallies[FST_NR_TALLIES];
	uint64_t patched_calls; /* the part of FST_CALLS that patches counted */
	struct fst_sums *sums; /* one for each event */
	struct fst_waits waits; /* of the calls in the sums, weighted like those */
	struct fst_doubt doubt; /* for the engine, which turns it into cost_error */
};

/*
 * A hook that reads no clock has no fence, so the CPU runs it beside the target's own code. This part
 * of its calibrated cost may therefore never be paid.
 */
#define FST_UNFENCED_ERROR 0.5

struct fst_totals {
	/* In the order of fst_identity__compare(). Each context has one, unless hidden or refused. */
	struct fst_block_totals *blocks;
	size_t nr_blocks;
	size_t nr_events;
	uint64_t probes_missed;
	uint64_t untested_calls; /* that --where left out for lack of a value */
	uint64_t probe_hits;
	uint64_t probe_time_ns; /* what all hits cost the targets, inside calls or not */
	uint64_t unfenced_ns; /* the part of that for calls that patches did not time */
	uint64_t
		gate_time_ns; /* the CPU time that they took besides, to be looked at and patched */
	/* The hits whose times were allowed a drift, and the sum of its squares, as parts of a cost. */
	uint64_t drift_hits;
	double drift_squares;
	bool has_crash; /* a target died of a signal that a probe can cause */
	bool lacks_run_delay; /* so sleeps include the wait for a CPU that follows them */
	bool corrected; /* false under --raw */
	struct fst_strings warnings; /* about the whole run, with the reason for each miss */
	struct fst_attach_notes notes;
};

void fst_totals__delete(struct fst_totals *totals);

#endif
