/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the engine's results into totals. */
#ifndef FST_MEASURE_BPF_COLLECT_H
#define FST_MEASURE_BPF_COLLECT_H

#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/calibrate/costs.h"

/* Fills the blocks. costs has one element for each event. */
int fst_totals__collect(struct fst_totals *totals, const struct fst_engine *engine,
			const struct fst_costs *costs);
/* Sets *name to a new string if the block has a cgroup or a value of --by. */
int fst_block_id__name(const struct fst_block_id *id, const struct fst_engine *engine, char **name);
/* Sets all the engine's results to zero. It must not be active. */
void fst_engine__clear_results(struct fst_engine *engine);

/* With the lone calls, which are counted apart to save the probes some additions. */
static inline uint64_t fst_block__tally(const volatile struct fst_accumulator *block,
					enum fst_tally what)
{
	if (what == FST_CALLS || what == FST_CALLS_OUTERMOST)
		return block->tallies[what] + block->lone_entries;
	return block->tallies[what] + (what == FST_CALLS_RETURNED ? block->lone_returns : 0);
}

/* Entries that have no end yet. */
static inline uint64_t fst_block__open_calls(const volatile struct fst_accumulator *block)
{
	uint64_t ended = 0;

	/* The ends are read first, so that a call that comes and goes meanwhile cannot make it -1. */
	for (int end = FST_CALLS_RETURNED; end <= FST_LAST_LOSS; end++)
		ended += fst_block__tally(block, end);
	return fst_block__tally(block, FST_CALLS) - ended;
}

#endif
