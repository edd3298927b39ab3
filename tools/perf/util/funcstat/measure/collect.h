/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the engine's results into totals. */
#ifndef FST_COLLECT_H
#define FST_COLLECT_H

#include "funcstat/measure/costs.h"
#include "funcstat/measure/engine.h"

/* Fills the blocks. costs has one element for each event. */
int fst_totals__collect(struct fst_totals *totals, const struct fst_engine *engine,
			const struct fst_costs *costs);
/* Sets *name to a new string if the block has a cgroup or a value of --by. */
int fst_block_id__name(const struct fst_block_id *id, const struct fst_engine *engine, char **name);
/* Sets all the engine's results to zero. It must not be active. */
void fst_engine__clear_results(struct fst_engine *engine);

/* Entries that have no end yet. */
static inline uint64_t fst_block__open_calls(const volatile struct fst_block *block)
{
	uint64_t ended = 0;

	/* The ends are read first, so that a call that comes and goes meanwhile cannot make it -1. */
	for (int end = FST_CALLS_RETURNED; end <= FST_LAST_LOSS; end++)
		ended += block->tallies[end];
	return block->tallies[FST_CALLS] - ended;
}

#endif
