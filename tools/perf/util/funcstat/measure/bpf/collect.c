// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <math.h>
#include <perf/cpumap.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/bpf/collect.h"
#include "funcstat/measure/bpf/config.h"
#include "funcstat/measure/bpf/keys.h"
#include "funcstat/measure/fold.h"

#define MANY_TASKS 32
#define ERROR_WORTH_A_WARNING 0.1

struct shards {
	struct fst_shard *items;
	size_t nr;
};

static int add_shard(struct shards *shards, const struct fst_bpf *bpf, size_t index,
		     struct fst_identity id)
{
	struct fst_shard *shard = fst_array__push(shards->items, shards->nr);

	if (!shard)
		return -ENOMEM;
	*shard = (struct fst_shard){
		.id = id,
		.accumulator = &bpf->blocks[index],
		.sums = &bpf->sums[index * bpf->config.nr_events],
		.pages = bpf->pages,
	};
	return 0;
}

static const char *cgroup_of(const struct fst_block_id *id, const struct fst_bpf *bpf)
{
	return id->cgroup ? bpf->options->cgroups[id->cgroup - 1].name : NULL;
}

static struct fst_identity identify_keyed(const struct fst_accumulator *block,
					  const struct fst_bpf *bpf)
{
	struct fst_identity id = {
		.context = block->id.context,
		.cgroup = cgroup_of(&block->id, bpf),
		.cpu = bpf->config.by_cpu ? (int)block->id.cpu : -1,
		.tid = bpf->config.by_thread ? (int)block->id.tid : -1,
	};

	fst_bpf__set_keys(bpf, block, &id);
	memcpy(id.comm, block->comm, sizeof(id.comm) - 1);
	return id;
}

/* An empty block is listed only where the report should show a 0. */
static int list_plain_blocks(struct shards *shards, const struct fst_bpf *bpf,
			     const bool *has_keyed)
{
	const struct fst_config *config = &bpf->config;
	const struct fst_plan *plan = bpf->options->plan;
	struct perf_cpu_map *online = config->by_cpu ? perf_cpu_map__new_online_cpus() : NULL;
	int err = 0;

	for (size_t index = 0; !err && index < plan->nr_contexts * config->nr_shards; index++) {
		size_t context = index / config->nr_shards;
		int shard = (int)(index % config->nr_shards);
		struct fst_identity id = { .context = context, .cpu = -1, .tid = -1 };
		bool always = !shard;

		if (config->by_cpu) {
			id.cpu = shard;
			always = bpf->cpus[shard].chosen &&
				 (!online || perf_cpu_map__has(online, (struct perf_cpu){ shard }));
		}
		if (((always && !has_keyed[context]) ||
		     !fst_accumulator__is_empty(&bpf->blocks[index])) &&
		    fst_bpf__reports(bpf, context))
			err = add_shard(shards, bpf, index, id);
	}
	perf_cpu_map__put(online);
	return err;
}

static int list_shards(struct shards *shards, const struct fst_bpf *bpf)
{
	bool *has_keyed = calloc(bpf->config.calibration_context + 1, sizeof(*has_keyed));
	size_t in_use = fst_bpf__blocks_in_use(bpf);
	int err = has_keyed ? 0 : -ENOMEM;

	for (size_t index = bpf->config.first_keyed_block; !err && index < in_use; index++) {
		const struct fst_accumulator *block = &bpf->blocks[index];

		if (fst_accumulator__is_empty(block))
			continue;
		has_keyed[block->id.context] = true;
		err = add_shard(shards, bpf, index, identify_keyed(block, bpf));
	}
	err = err ?: list_plain_blocks(shards, bpf, has_keyed);
	free(has_keyed);
	return err;
}

static int warn_about_tasks(struct fst_totals *totals, const struct fst_sums *time)
{
	if (time->cost_error < (double)time->raw * ERROR_WORTH_A_WARNING)
		return 0;
	return fst_strings__add(
		&totals->warnings,
		"the kernel searches the list of all the targets at each uprobe, so with this many processes the probes' cost is uncertain; measure one process with -p, or use --user-probe=patch");
}

static int finish_costs(struct fst_block_totals *block, struct fst_totals *totals,
			const struct fst_calibration *calibration)
{
	bool is_crowded = block->doubt.tasks > MANY_TASKS * block->tallies[FST_CALLS];
	int err = 0;

	for (size_t e = 0; !err && e < totals->nr_events; e++) {
		unsigned int traits = calibration->bpf->config.events[e].traits;
		struct fst_sums *sums = &block->sums[e];

		sums->cost = totals->corrected ? fst_cost__round(sums->cost) : 0;
		if (!totals->corrected || !sums->calls)
			continue;
		sums->cost_error = fst_calibration__error(calibration, e, sums, &block->doubt);
		if (is_crowded && (traits & FST_TRAIT_TIME))
			err = warn_about_tasks(totals, sums);
	}
	return err;
}

static void mark_overflow(struct fst_block_totals *block, const struct fst_session_options *options)
{
	struct fst_identity *id = &block->id;

	/* Calls of a keyed context go to its plain block only when no keyed block is free. */
	id->overflow = !id->cgroup && !fst_identity__has_keys(id) && id->tid < 0 &&
		       block->tallies[FST_CALLS] &&
		       fst_context__is_keyed(&options->plan->contexts[id->context], options);
}

static void add_drifts(struct fst_totals *totals, const struct fst_bpf *bpf)
{
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		const struct fst_drift *drift = &bpf->cpus[cpu].drift;

		totals->drift_hits += drift->hits;
		totals->drift_squares += (double)drift->squares / FST_DRIFT_ONE / FST_DRIFT_ONE;
	}
}

static int warn_of_cut_keys(struct fst_totals *totals)
{
	if (!fst_array__find(block, totals->blocks, totals->nr_blocks,
			     fst_array__find_in(key, block->id.keys, fst_key__is_cut(key))))
		return 0;
	return fst_strings__add(&totals->warnings,
				"values of --by that are longer than %d bytes are cut there and "
				"end in '" FST_KEY_CUT_MARK
				"', so those that begin alike share a block",
				FST_MAX_KEY_LENGTH);
}

int fst_totals__collect(struct fst_totals *totals, const struct fst_calibration *calibration)
{
	const struct fst_bpf *bpf = calibration->bpf;
	struct shards shards = {};
	int err = list_shards(&shards, bpf);

	add_drifts(totals, bpf);
	totals->lacks_run_delay = bpf->counts->lacks_run_delay;
	totals->nr_events = bpf->config.nr_events;
	err = err ?: fst_totals__fold(totals, shards.items, shards.nr);
	for (size_t i = 0; !err && i < totals->nr_blocks; i++)
		err = finish_costs(&totals->blocks[i], totals, calibration);
	free(shards.items);
	if (!err && totals->corrected)
		err = fst_calibration__warn(calibration, &totals->warnings);
	if (err || !totals->nr_blocks)
		return err;
	for (size_t i = 0; i < totals->nr_blocks; i++)
		mark_overflow(&totals->blocks[i], bpf->options);
	/* Overflow blocks move to the end of their context. */
	qsort(totals->blocks, totals->nr_blocks, sizeof(*totals->blocks), fst_identity__compare);
	return warn_of_cut_keys(totals) ?: fst_bpf__warn_of_keys(bpf, totals);
}
