// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/merge.h"

#include "funcstat/base/array.h"

static int compare_buckets(const void *left, const void *right)
{
	const struct fst_bucket_calls *a = left, *b = right;

	return (int)a->index - (int)b->index;
}

static int add_buckets(struct fst_sums *to, const struct fst_sums *from)
{
	size_t nr_sorted = to->nr_buckets;

	if (!from->nr_buckets)
		return 0;
	if (!nr_sorted || from->min < to->min)
		to->min = from->min;
	if (from->max > to->max)
		to->max = from->max;
	for (size_t i = 0; i < from->nr_buckets; i++) {
		struct fst_bucket_calls *same = NULL;

		if (nr_sorted)
			same = bsearch(&from->buckets[i], to->buckets, nr_sorted, sizeof(*same),
				       compare_buckets);
		if (same)
			same->calls += from->buckets[i].calls;
		else if (fst_array__add(to->buckets, to->nr_buckets, from->buckets[i]))
			return -ENOMEM;
	}
	qsort(to->buckets, to->nr_buckets, sizeof(*to->buckets), compare_buckets);
	return 0;
}

static int add_block(struct fst_block_totals *block, const struct fst_block_totals *other,
		     size_t nr_events)
{
	for (int i = 0; i < FST_NR_TALLIES; i++)
		block->tallies[i] += other->tallies[i];
	block->patched_calls += other->patched_calls;
	fst_waits__add(&block->waits, &other->waits, 1);
	for (size_t e = 0; e < nr_events; e++) {
		const struct fst_sums *from = &other->sums[e];
		struct fst_sums *to = &block->sums[e];

		to->calls += from->calls;
		to->failed += from->failed;
		to->raw += from->raw;
		to->cost += from->cost;
		to->cost_error += from->cost_error;
		fst_sampling__add(&to->sampling, &from->sampling);
		to->enabled += from->enabled;
		to->running += from->running;
		if (add_buckets(to, from))
			return -ENOMEM;
	}
	return 0;
}

static bool is_keyed(const struct fst_identity *id)
{
	return id->cgroup || fst_identity__has_keys(id) || id->tid >= 0;
}

/*
 * An engine gives an empty block for a context of which it saw no call. That goes if another has
 * keyed blocks for the context, which come after it.
 */
static void drop_placeholders(struct fst_totals *totals)
{
	size_t keyed_context = SIZE_MAX, first_kept = totals->nr_blocks;

	for (size_t i = totals->nr_blocks; i--;) {
		struct fst_block_totals *block = &totals->blocks[i];

		if (is_keyed(&block->id))
			keyed_context = block->id.context;
		if (is_keyed(&block->id) || block->id.context != keyed_context ||
		    block->tallies[FST_CALLS] || block->tallies[FST_STOPS_UNMATCHED])
			totals->blocks[--first_kept] = *block;
		else
			free(block->sums);
	}
	totals->nr_blocks -= first_kept;
	memmove(totals->blocks, totals->blocks + first_kept,
		totals->nr_blocks * sizeof(*totals->blocks));
}

static int merge_blocks(struct fst_totals *into, struct fst_totals *from)
{
	size_t nr_sorted = into->nr_blocks;

	for (size_t i = 0; i < from->nr_blocks; i++) {
		struct fst_block_totals *block = &from->blocks[i], *same = NULL;
		int err;

		if (nr_sorted)
			same = bsearch(block, into->blocks, nr_sorted, sizeof(*same),
				       fst_identity__compare);
		err = same ? add_block(same, block, into->nr_events) :
			     fst_array__add(into->blocks, into->nr_blocks, *block);
		if (err)
			return err;
		if (!same)
			block->sums = NULL;
	}
	if (nr_sorted) {
		qsort(into->blocks, into->nr_blocks, sizeof(*into->blocks), fst_identity__compare);
		drop_placeholders(into);
	}
	return 0;
}

int fst_totals__merge(struct fst_totals *into, struct fst_totals *from)
{
	into->probes_missed += from->probes_missed;
	into->untested_calls += from->untested_calls;
	into->probe_hits += from->probe_hits;
	into->probe_time_ns += from->probe_time_ns;
	into->unfenced_ns += from->unfenced_ns;
	into->gate_time_ns += from->gate_time_ns;
	into->drift_hits += from->drift_hits;
	into->drift_squares += from->drift_squares;
	into->has_crash |= from->has_crash;
	into->lacks_run_delay |= from->lacks_run_delay;
	if (fst_strings__add_all(&into->warnings, &from->warnings) ||
	    fst_attach_notes__add_all(&into->notes, &from->notes))
		return -ENOMEM;
	return merge_blocks(into, from);
}
