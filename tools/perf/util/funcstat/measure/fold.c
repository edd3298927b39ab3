// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/fold.h"

/* The search starts at *at, and leaves it for the next higher bucket. */
static int add_to_bucket(struct fst_sums *to, size_t *at, uint32_t index, uint64_t calls)
{
	if (!calls)
		return 0;
	while (*at < to->nr_buckets && to->buckets[*at].index < index)
		++*at;
	if (*at == to->nr_buckets || to->buckets[*at].index != index) {
		if (!fst_array__push(to->buckets, to->nr_buckets))
			return -ENOMEM;
		memmove(&to->buckets[*at + 1], &to->buckets[*at],
			(to->nr_buckets - 1 - *at) * sizeof(*to->buckets));
		to->buckets[*at] = (struct fst_bucket_calls){ .index = index };
	}
	to->buckets[*at].calls += calls;
	to->calls += calls;
	return 0;
}

static int add_sums(struct fst_sums *to, const struct fst_accumulator_sums *from,
		    const struct fst_bucket_page *pages)
{
	uint64_t zeros = from->zeros, min = zeros ? 0 : ~from->inverted_min;
	size_t at = 0;
	int err;

	if ((zeros || from->max) && (!to->nr_buckets || min < to->min))
		to->min = min;
	if (from->max > to->max)
		to->max = from->max;
	err = add_to_bucket(to, &at, 0, zeros);
	for (size_t octave = 0; octave < FST_NR_OCTAVES; octave++) {
		size_t page = from->pages[octave];

		for (size_t step = 0; !err && page && step < FST_BUCKETS_PER_OCTAVE; step++)
			err = add_to_bucket(to, &at, octave * FST_BUCKETS_PER_OCTAVE + step,
					    pages[page].buckets[step]);
	}
	to->calls += from->unbucketed;
	to->failed += from->failed;
	to->raw += from->raw;
	to->cost += from->cost;
	to->enabled += from->enabled;
	to->running += from->running;
	return err;
}

static int add_shard(struct fst_block_totals *block, const struct fst_shard *shard,
		     size_t nr_events)
{
	for (size_t e = 0; e < nr_events; e++) {
		if (add_sums(&block->sums[e], &shard->sums[e], shard->pages))
			return -ENOMEM;
		if (shard->sampling)
			fst_sampling__add(&block->sums[e].sampling, shard->sampling);
	}
	block->waits.sleep_ns += shard->accumulator->waits.sleep_ns;
	block->waits.runqueue_ns += shard->accumulator->waits.runqueue_ns;
	block->doubt.cold_ns += shard->accumulator->doubt.cold_ns;
	block->doubt.tasks += shard->accumulator->doubt.tasks;
	block->doubt.hits += shard->accumulator->doubt.hits;
	block->doubt.near_gaps_ns += shard->accumulator->doubt.near_gaps_ns;
	block->doubt.far_gaps_ns += shard->accumulator->doubt.far_gaps_ns;
	/* Backwards, so that calls that are going on never leave more ends than entries. */
	for (int i = FST_NR_TALLIES - 1; i >= 0; i--)
		block->tallies[i] += shard->accumulator->tallies[i];
	return 0;
}

int fst_totals__fold(struct fst_totals *totals, struct fst_shard *shards, size_t nr)
{
	struct fst_block_totals *block = NULL;

	if (nr)
		qsort(shards, nr, sizeof(*shards), fst_identity__compare);
	for (size_t i = 0; i < nr; i++) {
		if (!block || fst_identity__compare(&block->id, &shards[i].id)) {
			block = fst_array__push(totals->blocks, totals->nr_blocks);
			if (!block)
				return -ENOMEM;
			block->id = shards[i].id;
			block->sums = calloc(totals->nr_events ?: 1, sizeof(*block->sums));
		}
		if (!block->sums || add_shard(block, &shards[i], totals->nr_events))
			return -ENOMEM;
	}
	return 0;
}

void fst_totals__delete(struct fst_totals *totals)
{
	if (!totals)
		return;
	for (size_t i = 0; i < totals->nr_blocks; i++) {
		struct fst_sums *sums = totals->blocks[i].sums;

		for (size_t e = 0; sums && e < totals->nr_events; e++)
			free(sums[e].buckets);
		free(sums);
	}
	fst_strings__exit(&totals->warnings);
	fst_attach_notes__exit(&totals->notes);
	free(totals->blocks);
	free(totals);
}
