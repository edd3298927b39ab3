// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <perf/cpumap.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/bpf/collect.h"
#include "funcstat/measure/bpf/config.h"

/* One of the engine's blocks, and the block of the totals that it goes into. */
struct source {
	struct fst_block_id id;
	bool plain;
	size_t index;
};

static int compare_keys(const struct fst_key *a, const struct fst_key *b)
{
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->kind == FST_KEY_TEXT)
		return memcmp(a->text, b->text, sizeof(a->text));
	if (a->kind == FST_KEY_SIGNED)
		return ((int64_t)a->number > (int64_t)b->number) -
		       ((int64_t)a->number < (int64_t)b->number);
	return (a->number > b->number) - (a->number < b->number);
}

/* The order of the report. Sources that compare as equal are added up. */
static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left, *b = right;

	return a->id.context - b->id.context		    ?:
		       a->plain - b->plain		    ?:
		       a->id.cgroup - b->id.cgroup	    ?:
		       compare_keys(&a->id.key, &b->id.key) ?:
		       (int)a->id.tid - (int)b->id.tid	    ?:
							      (int)a->id.cpu - (int)b->id.cpu;
}

struct sources {
	struct source *items;
	size_t nr;
};

static int add_source(struct sources *sources, struct source source)
{
	struct source *slot = fst_array__push(sources->items, sources->nr);

	if (slot)
		*slot = source;
	return slot ? 0 : -ENOMEM;
}

/* An empty block is listed only where the report should show a 0. */
static int list_plain_blocks(struct sources *sources, const struct fst_bpf *bpf,
			     const bool *has_keyed)
{
	const struct fst_config *config = &bpf->config;
	const struct fst_plan *plan = bpf->options->plan;
	struct perf_cpu_map *online = config->by_cpu ? perf_cpu_map__new_online_cpus() : NULL;
	int err = 0;

	for (size_t index = 0; !err && index < plan->nr_contexts * config->nr_shards; index++) {
		size_t context = index / config->nr_shards;
		int shard = (int)(index % config->nr_shards);
		struct source source = { { .context = context }, .plain = true, .index = index };
		bool always = !shard;

		if (config->by_cpu) {
			source.id.cpu = shard;
			always = bpf->cpus[shard].chosen &&
				 (!online || perf_cpu_map__has(online, (struct perf_cpu){ shard }));
		}
		if (!plan->contexts[context].hidden &&
		    ((always && !has_keyed[context]) ||
		     !fst_accumulator__is_empty(&bpf->blocks[index])))
			err = add_source(sources, source);
	}
	perf_cpu_map__put(online);
	return err;
}

static int list_sources(struct sources *sources, const struct fst_bpf *bpf)
{
	bool *has_keyed = calloc(bpf->config.calibration_context + 1, sizeof(*has_keyed));
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	int err = has_keyed ? 0 : -ENOMEM;

	for (size_t index = bpf->config.first_keyed_block; !err && index < in_use; index++) {
		const struct fst_accumulator *block = &bpf->blocks[index];

		if (fst_accumulator__is_empty(block))
			continue;
		has_keyed[block->id.context] = true;
		err = add_source(sources, (struct source){ .id = block->id, .index = index });
	}
	err = err ?: list_plain_blocks(sources, bpf, has_keyed);
	if (!err && sources->nr)
		qsort(sources->items, sources->nr, sizeof(*sources->items), compare_sources);
	free(has_keyed);
	return err;
}

int fst_block_id__name(const struct fst_block_id *id, const struct fst_bpf *bpf, char **name)
{
	const char *cgroup = id->cgroup ? bpf->options->cgroups[id->cgroup - 1].name : "";
	char value[FST_KEY_TEXT_SIZE + 1] = "";

	if (id->key.kind == FST_KEY_TEXT)
		memcpy(value, id->key.text, FST_KEY_TEXT_SIZE);
	else if (id->key.kind == FST_KEY_SIGNED)
		snprintf(value, sizeof(value), "%" PRId64, (int64_t)id->key.number);
	else if (id->key.kind == FST_KEY_UNSIGNED)
		snprintf(value, sizeof(value), "%" PRIu64, (uint64_t)id->key.number);
	else if (!id->cgroup)
		return 0;
	if (asprintf(name, "%s%s%s", cgroup, id->cgroup && id->key.kind ? " " : "", value) >= 0)
		return 0;
	*name = NULL;
	return -ENOMEM;
}

static int init_block(struct fst_block_totals *block, const struct source *source,
		      const struct fst_bpf *bpf)
{
	const struct fst_config *config = &bpf->config;

	block->context = source->id.context;
	block->cpu = config->by_cpu ? (int)source->id.cpu : -1;
	block->tid = config->by_thread && !source->plain ? (int)source->id.tid : -1;
	memcpy(block->comm, bpf->blocks[source->index].comm, sizeof(block->comm) - 1);
	block->sums = calloc(config->nr_events ?: 1, sizeof(*block->sums));
	return block->sums ? fst_block_id__name(&source->id, bpf, &block->key) : -ENOMEM;
}

static void add_to_bucket(struct fst_sums *to, uint64_t *memory, size_t bucket, uint64_t calls)
{
	if (!calls)
		return;
	to->buckets = memory;
	to->buckets[bucket] += calls;
	to->calls += calls;
}

static void add_sums(struct fst_sums *to, uint64_t *memory, const struct fst_accumulator_sums *from,
		     const struct fst_bucket_page *pages)
{
	uint64_t zeros = from->zeros, min = zeros ? 0 : ~from->inverted_min;

	if ((zeros || from->max) && (!to->buckets || min < to->min))
		to->min = min;
	if (from->max > to->max)
		to->max = from->max;
	add_to_bucket(to, memory, 0, zeros);
	for (size_t octave = 0; octave < FST_NR_OCTAVES; octave++) {
		size_t page = from->pages[octave];

		for (size_t step = 0; page && step < FST_BUCKETS_PER_OCTAVE; step++)
			add_to_bucket(to, memory, octave * FST_BUCKETS_PER_OCTAVE + step,
				      pages[page].buckets[step]);
	}
	to->calls += from->unbucketed;
	to->failed += from->failed;
	to->raw += from->raw;
	to->cost += from->cost;
	to->enabled += from->enabled;
	to->running += from->running;
}

static void add_block(struct fst_totals *totals, const struct source *source,
		      const struct fst_bpf *bpf, const struct fst_costs *costs)
{
	const struct fst_session_options *options = bpf->options;
	const volatile struct fst_accumulator *from = &bpf->blocks[source->index];
	size_t last = totals->nr_blocks - 1, nr_events = totals->nr_events;
	struct fst_block_totals *block = &totals->blocks[last];

	for (size_t e = 0; e < nr_events; e++) {
		struct fst_sums *sums = &block->sums[e];

		add_sums(sums, totals->bucket_memory + (last * nr_events + e) * FST_NR_BUCKETS,
			 &bpf->sums[source->index * nr_events + e], bpf->pages);
		if (!totals->corrected)
			sums->cost = 0;
		sums->cost_error = fabs((double)sums->cost) * costs[e].error;
	}
	/* Backwards, so that calls that are going on never leave more ends than entries. */
	for (int i = FST_NR_TALLIES - 1; i >= 0; i--)
		block->tallies[i] += from->tallies[i];
	block->overflow = source->plain && block->tallies[FST_CALLS] &&
			  fst_context__is_keyed(&options->plan->contexts[block->context], options);
}

static bool starts_block(const struct sources *sources, size_t i)
{
	return !i || compare_sources(&sources->items[i - 1], &sources->items[i]);
}

static void add_drifts(struct fst_totals *totals, const struct fst_bpf *bpf)
{
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		const struct fst_drift *drift = &bpf->cpus[cpu].drift;

		totals->drift_hits += drift->hits;
		totals->drift_squares += (double)drift->squares / FST_DRIFT_ONE / FST_DRIFT_ONE;
	}
}

int fst_totals__collect(struct fst_totals *totals, const struct fst_bpf *bpf,
			const struct fst_costs *costs)
{
	struct sources sources = {};
	int err = list_sources(&sources, bpf);
	size_t nr_blocks = 0;

	for (size_t i = 0; !err && i < sources.nr; i++)
		nr_blocks += starts_block(&sources, i);
	add_drifts(totals, bpf);
	totals->nr_events = bpf->config.nr_events;
	totals->blocks = calloc(nr_blocks + 1, sizeof(*totals->blocks));
	/* In one piece, so that the pages of the many empty buckets are never touched. */
	totals->bucket_memory =
		calloc(nr_blocks * totals->nr_events + 1, FST_NR_BUCKETS * sizeof(uint64_t));
	if (!totals->blocks || !totals->bucket_memory)
		err = -ENOMEM;

	for (size_t i = 0; !err && i < sources.nr; i++) {
		if (starts_block(&sources, i))
			err = init_block(&totals->blocks[totals->nr_blocks++], &sources.items[i],
					 bpf);
		if (!err)
			add_block(totals, &sources.items[i], bpf, costs);
	}
	free(sources.items);
	return err;
}

void fst_totals__delete(struct fst_totals *totals)
{
	if (!totals)
		return;
	for (size_t i = 0; i < totals->nr_blocks; i++) {
		free(totals->blocks[i].key);
		free(totals->blocks[i].sums);
	}
	fst_strings__exit(&totals->warnings);
	free(totals->bucket_memory);
	free(totals->blocks);
	free(totals);
}
