/* SPDX-License-Identifier: GPL-2.0 */
/* Adds accumulators up into the blocks of totals, for any engine. */
#ifndef FST_MEASURE_FOLD_H
#define FST_MEASURE_FOLD_H

#include "funcstat/measure/totals.h"

/* One accumulator, which probes may still be adding to, and the block that it goes into. */
struct fst_shard {
	struct fst_identity id; /* first, for fst_identity__compare() */
	const volatile struct fst_accumulator *accumulator;
	const struct fst_accumulator_sums *sums; /* one for each event */
	const struct fst_bucket_page *pages; /* what the sums' page numbers refer to */
	const struct fst_sampling *sampling; /* NULL if every call is timed */
};

/*
 * Sorts the shards, and makes a block of each set that has one identity. The totals must have their
 * nr_events and no blocks. Setting the sums' cost_error is left to the caller.
 */
int fst_totals__fold(struct fst_totals *totals, struct fst_shard *shards, size_t nr);

#endif
