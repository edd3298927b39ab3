/* SPDX-License-Identifier: GPL-2.0 */
/* Adding calls to the results. Programs can be preempted, so every update is atomic. */
#ifndef FST_BLOCKS_BPF_H
#define FST_BLOCKS_BPF_H

#include "maps.bpf.h"

#define SCALE_BITS 16
#define RAISE_ATTEMPTS 4
/* What is added to this block goes nowhere. */
#define NO_BLOCK (config.nr_blocks)

static __always_inline void tally(__u32 index, __u64 what, __s64 calls)
{
	struct fst_accumulator *block = array_entry(blocks, index);

	/* Or the compiler checks one copy and uses another, which older verifiers cannot follow. */
	barrier_var(what);
	if (block && what < FST_NR_TALLIES)
		atomic_add(block->tallies[what], calls);
}

static __always_inline __u32 plain_block(__u32 context)
{
	return context * config.nr_shards + bpf_get_smp_processor_id() % config.nr_shards;
}

/* The block for thread->block_id, or -1 if it is new and there is no room. */
VERIFIED_ONCE keyed_block(struct thread *thread)
{
	struct fst_block_id id;
	struct fst_accumulator *block;
	__u32 index, *known;

	if (!thread)
		return -1;
	id = thread->block_id;
	known = bpf_map_lookup_elem(&block_ids, &id);
	if (known)
		return *known;

	if (config.first_keyed_block + counts.keyed_blocks >= config.nr_blocks)
		return -1;
	index = config.first_keyed_block + __sync_fetch_and_add(&counts.keyed_blocks, 1);
	block = array_entry(blocks, index);
	if (!block)
		return -1;
	block->id = id;
	if (config.has_keys && id.layout) {
		block->made_at = bpf_ktime_get_ns();
		block->maker = thread->tid;
	}
	bpf_get_current_comm(block->comm, sizeof(block->comm));
	/* If another CPU was first, two blocks have this id, and the reader adds them up. */
	bpf_map_update_elem(&block_ids, &id, &index, BPF_NOEXIST);
	return index;
}

/* The caller has set the key and the cgroup in thread->block_id. */
static __always_inline __u32 choose_block(struct thread *thread, __u32 context)
{
	struct fst_block_id *id = &thread->block_id;
	int index;

	if (thread->calibrates || !(config.by_thread || id->cgroup || id->key.kind))
		return plain_block(context);
	if (id->key.kind == FST_KEY_NO_ROOM)
		return plain_block(context);

	id->context = context;
	id->cpu = config.by_cpu ? bpf_get_smp_processor_id() : 0;
	id->tid = config.by_thread ? thread->tid : 0;
	index = keyed_block(thread);
	return index < 0 ? plain_block(context) : (__u32)index;
}

static __always_inline void raise_to(__u64 *highest, __u64 value)
{
	for (int attempt = 0; attempt < RAISE_ATTEMPTS; attempt++) {
		__u64 seen = READ_ONCE(*highest);

		if (seen >= value || __sync_val_compare_and_swap(highest, seen, value) == seen)
			return;
	}
	*highest = value;
}

static __always_inline struct fst_bucket_page *page_of(struct fst_accumulator_sums *to,
						       __u64 octave)
{
	__u32 index, winner;

	barrier_var(octave);
	if (octave >= FST_NR_OCTAVES)
		return NULL;
	index = to->pages[octave];
	if (!index) {
		if (counts.last_page + 1 >= config.nr_pages)
			return NULL;
		index = __sync_fetch_and_add(&counts.last_page, 1) + 1;
		if (index >= config.nr_pages)
			return NULL;
		winner = __sync_val_compare_and_swap(&to->pages[octave], 0, index);
		index = winner ?: index;
	}
	return array_entry(pages, index);
}

static __always_inline void add_to_histogram(struct fst_accumulator_sums *to, __u64 value)
{
	struct fst_bucket_page *page;
	__u32 bucket;

	if (!value) {
		atomic_add(to->zeros, 1);
		return;
	}
	raise_to(&to->max, value);
	raise_to(&to->inverted_min, ~value);
	bucket = fst_bucket__of(value);
	page = page_of(to, bucket >> FST_BUCKET_BITS);
	if (page)
		atomic_add(page->buckets[bucket & (FST_BUCKETS_PER_OCTAVE - 1)], 1);
	else
		atomic_add(to->unbucketed, 1);
}

/* What one call incurred, scaled and corrected. Returns false if that is unknown. */
static __always_inline bool value_of(const struct reading *delta, __u64 *value)
{
	__s64 count = delta->count;

	if (delta->failures)
		return false;
	if (delta->enabled != delta->running) {
		if (!delta->running)
			return false;
		count = count * ((delta->enabled << SCALE_BITS) / delta->running) >> SCALE_BITS;
	}
	if (switches.correcting)
		count -= fst_cost__round(delta->cost);
	*value = count > 0 ? count : 0;
	return true;
}

/* The probes add nothing to an event while it waits for its turn. */
static __always_inline __s64 counted_cost(const struct reading *delta)
{
	if (delta->running >= delta->enabled)
		return delta->cost;
	return (__s64)(delta->cost * ((delta->running << SCALE_BITS) / delta->enabled)) >>
	       SCALE_BITS;
}

/*
 * Adds thread->delta to one event of a block. The sums take it as it is, so that raising a call to 0
 * for the histogram does not bias the total.
 */
VERIFIED_ONCE add_delta(struct thread *thread, __u32 index)
{
	struct fst_accumulator_sums *to = array_entry(sums, index);
	const struct reading *delta;
	__u64 value;

	if (!thread || !to)
		return 0;
	delta = &thread->delta;
	if (delta->failures) {
		atomic_add(to->failed, 1);
		return 0;
	}
	if (delta->count)
		atomic_add(to->raw, delta->count);
	if (delta->cost)
		atomic_add(to->cost, counted_cost(delta));
	if (delta->enabled) {
		atomic_add(to->enabled, delta->enabled);
		atomic_add(to->running, delta->running);
	}
	if (value_of(delta, &value))
		add_to_histogram(to, value);
	else
		atomic_add(to->unbucketed, 1);
	return 0;
}

#endif
