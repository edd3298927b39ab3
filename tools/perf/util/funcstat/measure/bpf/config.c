// SPDX-License-Identifier: GPL-2.0
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/base/cpus.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"
#include "funcstat/measure/bpf/config.h"
#include "funcstat/plan/keys/keys.h"
#include "internals.h"

#define MIB (1UL << 20)
/* Past this, CPUs share blocks: that costs some speed, but only with very many functions. */
#define SHARDED_BLOCKS_BUDGET (16 * MIB)
#define MAX_BLOCKS_MEMORY (1024 * MIB)
#define MIN_PAGES (MIB / sizeof(struct fst_bucket_page))
#define MAX_PAGES (128 * MIB / sizeof(struct fst_bucket_page))
/* Averages: most events of most functions need one page or none, and times need up to twenty. */
#define PAGES_PER_PLAIN_SUMS 6
#define PAGES_PER_KEYED_SUMS 3
/* For threads that are preempted as they fill a slot for the slowest calls. */
#define PREEMPTED_SLOTS 8

bool fst_context__is_keyed(const struct fst_context *context,
			   const struct fst_session_options *options)
{
	const struct fst_tracepoint *start = context->pair ? context->pair->start.tracepoint : NULL;

	return options->split == FST_SPLIT_THREAD || options->nr_cgroups || context->by ||
	       (start && start->filter.key.kind);
}

static bool is_in_kernel(const struct fst_context *context)
{
	if (context->pair)
		return context->pair->start.tracepoint || context->pair->stop.tracepoint;
	return !context->function->object;
}

static int size_results(struct fst_config *config, const struct fst_session_options *options,
			size_t nr_cpus)
{
	const struct fst_plan *plan = options->plan;
	size_t block_size = sizeof(struct fst_accumulator) +
			    config->nr_events * sizeof(struct fst_accumulator_sums);
	size_t nr_contexts = config->calibration_context + 1;
	size_t shards = SHARDED_BLOCKS_BUDGET / (nr_contexts * block_size);
	size_t keyed = 0, pages;

	if (config->by_cpu || shards > nr_cpus)
		shards = nr_cpus;
	config->nr_shards = shards ?: 1;
	if (nr_contexts * config->nr_shards * block_size > MAX_BLOCKS_MEMORY)
		return fst_error(
			-E2BIG,
			"%zu functions with %u events on each of %zu CPUs need over %lu MiB.\n"
			"Measure fewer functions or events, or leave out -A.",
			plan->nr_contexts, config->nr_events, nr_cpus, MAX_BLOCKS_MEMORY / MIB);

	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (fst_context__is_keyed(&plan->contexts[i], options))
			keyed = FST_MAX_KEYED_BLOCKS;
	}
	if (plan->is_growing && fst_context__is_keyed(&(struct fst_context){}, options))
		keyed = FST_MAX_KEYED_BLOCKS;
	config->first_keyed_block = nr_contexts * config->nr_shards;
	config->nr_blocks = config->first_keyed_block + keyed;

	pages = (size_t)config->first_keyed_block * PAGES_PER_PLAIN_SUMS +
		keyed * PAGES_PER_KEYED_SUMS;
	pages = MIN_PAGES + pages * config->nr_events;
	/* A few functions cannot fill more than a page for each octave, and page 0 is never used. */
	pages = MIN(pages, (size_t)config->nr_blocks * config->nr_events * FST_NR_OCTAVES + 1);
	config->nr_pages = MIN(pages, MAX_PAGES);
	return 0;
}

/* The offset of a per-CPU variable, or -1. */
static long percpu_offset(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < (int)btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = btf_var_secinfos(section) + i;
		const struct btf_type *type = btf__type_by_id(btf, variable->type);

		if (!strcmp(btf__name_by_offset(btf, type->name_off), name))
			return variable->offset;
	}
	return -1;
}

static long member_offset(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; type && btf_is_composite(type) && i < (int)btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		long inner = 0;

		if (!member->name_off)
			inner = member_offset(btf, btf__type_by_id(btf, member->type), name);
		else if (strcmp(btf__name_by_offset(btf, member->name_off), name))
			inner = -1;
		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

static long field_offset(const struct btf *btf, const char *structure, const char *field)
{
	int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);

	return id > 0 ? member_offset(btf, btf__type_by_id(btf, id), field) : -1;
}

static long preempt_count_offset(const struct btf *btf)
{
	long hot = percpu_offset(btf, FST_COUNT_STRUCT);
	long field = hot < 0 ? -1 : field_offset(btf, FST_COUNT_STRUCT, "preempt_count");

	return field < 0 ? percpu_offset(btf, FST_COUNT_VARIABLE) : hot + field;
}

/* Only the preempt count tells an interrupt's calls from those of the task under it. */
static void find_preempt_count(struct fst_config *config)
{
	struct btf *btf = btf__load_vmlinux_btf();
	long runqueue, count;

	if (!btf)
		return;
	config->hardirq_mask = percpu_offset(btf, FST_WIDE_COUNT_VARIABLE) < 0 ?
				       FST_HARDIRQ_MASK :
				       FST_WIDE_HARDIRQ_MASK;

	runqueue = percpu_offset(btf, "runqueues");
	count = preempt_count_offset(btf);
	if (runqueue >= 0 && count >= 0 && field_offset(btf, "cfs_rq", "rq") >= 0)
		config->preempt_count_from_runqueue = count - runqueue;
	btf__free(btf);
}

static void describe_events(struct fst_config *config, const struct fst_session_options *options)
{
	config->nr_events = options->nr_events;
	for (size_t i = 0; i < options->nr_events; i++) {
		const struct fst_event *event = &options->events[i];

		config->events[i] = (struct fst_event_config){ .source = event->source,
							       .traits = event->traits,
							       .counter = event->counter };
		config->reads_hardware |= !!(event->traits & FST_TRAIT_MULTIPLEXED);
		if (event->source == FST_SOURCE_WALL_TIME)
			config->duration_event = i;
		/* A budget has the probes themselves timed again, and needs totals that only grow. */
		if (fst_source__is_time(event->source))
			config->watches_drift = !options->has_budget && !options->raw;
	}
	if (options->pmu) {
		config->nr_counters = bpf_pmu__nr_counters(options->pmu);
		config->pinned_counters = bpf_pmu__uses_fallback(options->pmu);
		config->hybrid = bpf_pmu__is_hybrid(options->pmu);
	}
}

static void describe_keys(struct fst_config *config, const struct fst_plan *plan)
{
	config->has_keys = plan->keys != NULL;
	for (size_t i = 0; plan->keys && i < plan->keys->nr_programs; i++) {
		const struct fst_key_program *program = &plan->keys->programs[i];

		config->has_results |= program->exit_keys || program->exit_tests;
		config->reads_strings |= fst_key_program__reads_strings(program);
	}
	fst_array__for_each(context, plan->contexts, plan->nr_pairs) {
		const struct fst_tracepoint *start = context->pair->start.tracepoint;

		config->reads_strings |=
			start &&
			(start->nr_patterns || start->filter.key.kind >= FST_FIELD_FIRST_STRING);
	}
}

static void lay_out_thread(struct fst_config *config)
{
	size_t readings = config->nr_events * sizeof(struct reading);

	config->stack_size = config->sole_record_offset = sizeof(struct stack) + readings;
	if (config->sole_record)
		config->stack_size += sizeof(struct record) + readings;
	config->clocks_offset = offsetof(struct thread, stack) + config->stack_size;
}

int fst_config__init(struct fst_config *config, const struct fst_session_options *options,
		     int nr_cpus)
{
	const struct fst_plan *plan = options->plan;

	if (options->nr_events > FST_MAX_EVENTS || options->nr_cgroups > FST_MAX_CGROUPS)
		return fst_error(-E2BIG,
				 "one run can take %d events and %d cgroups. Ask for fewer.",
				 FST_MAX_EVENTS, FST_MAX_CGROUPS);
	*config = (struct fst_config){
		.max_calls = options->max_calls,
		.nr_cgroups = options->nr_cgroups,
		.unified_cgroups = options->nr_cgroups && options->cgroups[0].is_unified,
		.nr_pairs = plan->nr_pairs,
		.calibration_context = plan->nr_contexts + plan->spare_contexts,
		.some_cpus = options->cpus != NULL,
		.by_cpu = options->split == FST_SPLIT_CPU,
		.by_thread = options->split == FST_SPLIT_THREAD,
		.self = options->self,
		.in_user_code = plan->nr_sites > 0,
		.has_gates = plan->patches != NULL,
		.has_tree = plan->tree != NULL,
		.has_tail_groups = plan->nr_tail_groups > 0 || plan->is_growing,
		.follows_files = plan->is_growing,
		.counts_entries = plan->is_growing && !options->nr_events,
		.inherit = options->inherit && !options->system_wide,
		.sole_record = plan->nr_contexts + plan->spare_contexts == 1 &&
			       options->nr_events <= SOLE_RECORD_EVENTS,
		.streams_calls = options->single.stream,
		.min_duration = options->single.min_duration_ns,
		.rank_event = options->single.rank_event,
	};
	if (options->single.nr_slowest)
		config->nr_slots =
			MIN(options->single.nr_slowest + nr_cpus + PREEMPTED_SLOTS, FST_MAX_SLOTS);
	describe_events(config, options);
	describe_keys(config, plan);
	lay_out_thread(config);
	config->nr_core_types = fst_cpus__core_types(NULL, 0);
	for (size_t i = 0; i < options->nr_cgroups; i++)
		config->cgroup_ids[i] = options->cgroups[i].id;
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		config->in_kernel |= is_in_kernel(&plan->contexts[i]);
		config->has_steps |= !!plan->contexts[i].copies;
		config->counts_entries |= plan->contexts[i].exit_probe == FST_EXIT_NONE;
	}
	fst_array__for_each(user, plan->sites, plan->nr_sites) {
		if (user->site.flags & FST_SITE_GO)
			config->has_go = true;
		else if (user->site.flags & FST_SITE_LEAVES)
			config->has_leaps = true;
	}
	/* A file that is yet to come may need any of the programs' parts. */
	if (plan->is_growing)
		config->has_go = config->has_leaps = config->has_steps = true;
	if (config->in_kernel)
		find_preempt_count(config);
	return size_results(config, options, nr_cpus);
}
