// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "callees/tree.h"
#include "funcstat/base/array.h"
#include "funcstat/base/cpus.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/config.h"
#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/calibrate/stubs.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/keys/keys.h"

#include "funcstat.skel.h"

/* Enough for every CPU to be deep in measured functions, with thousands of tasks asleep in some. */
#define PREALLOCATED_RECORDS 32768
/* Threads, suspended stacks and chunks of frames, each. A thread takes 4 KiB or more. */
#define PREALLOCATED_STATES 4096

/* Turns a failure into its true cause, if a missing feature is that. */
static int explain(int err, const char *action)
{
	static const enum fst_feature suspects[] = { FST_FEATURE_UNLOCKED, FST_FEATURE_BTF,
						     FST_FEATURE_SWITCH_HOOK };

	for (size_t i = 0; i < FST_ARRAY_SIZE(suspects); i++) {
		int cause = fst_feature__require(suspects[i], action);

		if (cause)
			return cause;
	}
	return fst_error(err,
			 "cannot %s: %s.\n"
			 "Run `perf funcstat check`, or add -v for the kernel's own account.",
			 action, strerror(-err));
}

static bool needs_switch_hook(const struct fst_config *config)
{
	for (size_t i = 0; i < config->nr_events; i++) {
		if (config->events[i].source > FST_SOURCE_WALL_TIME)
			return true;
	}
	return config->nr_slots;
}

static bool is_preempt_rt(void)
{
	struct utsname system;

	return !uname(&system) && strstr(system.version, "PREEMPT_RT");
}

static void preallocate(struct bpf_map *map, __u32 entries)
{
	bpf_map__set_map_flags(map, 0);
	bpf_map__set_max_entries(map, entries);
}

/* The verifier takes the size of a global function's `struct thread *` from the object's BTF. */
static void fit_to_events(struct funcstat_bpf *skeleton, const struct fst_config *config)
{
	size_t thread_size = config->clocks_offset + config->nr_events * sizeof(struct event_clock);
	struct btf *btf = bpf_object__btf(skeleton->obj);
	int id = btf__find_by_name_kind(btf, "thread", BTF_KIND_STRUCT);

	if (id > 0)
		((struct btf_type *)btf__type_by_id(btf, id))->size = thread_size;
	bpf_map__set_value_size(skeleton->maps.threads, thread_size);
	bpf_map__set_value_size(skeleton->maps.spare_thread, thread_size);
	bpf_map__set_value_size(skeleton->maps.suspended, config->stack_size);
	bpf_map__set_value_size(skeleton->maps.records,
				sizeof(struct record) + config->nr_events * sizeof(struct reading));
	bpf_map__set_value_size(skeleton->maps.costs, (config->nr_events ?: 1) * sizeof(__s64));
}

static void size_maps(struct fst_bpf *bpf)
{
	const struct fst_config *config = &bpf->config;
	const struct fst_plan *plan = bpf->options->plan;
	struct funcstat_bpf *skeleton = bpf->skeleton;
	size_t nr_prefixes = config->reads_strings ? FST_MAX_KEY_PREFIXES : 0;
	const struct {
		struct bpf_map *map;
		size_t entries;
	} sizes[] = {
		{ skeleton->maps.cpus, bpf->nr_cpus },
		{ skeleton->maps.costs, (size_t)config->nr_core_types * FST_NR_COSTS },
		{ skeleton->maps.sites,
		  plan->nr_sites + plan->spare_sites + FST_MAX_CALIBRATION_SITES },
		{ skeleton->maps.contexts, config->calibration_context + 1 },
		{ skeleton->maps.blocks, config->nr_blocks },
		{ skeleton->maps.sums, (size_t)config->nr_blocks * config->nr_events },
		{ skeleton->maps.pages, config->nr_pages },
		{ skeleton->maps.tail_groups,
		  plan->is_growing ? FST_MAX_TAIL_GROUPS : plan->nr_tail_groups },
		{ skeleton->maps.block_ids, config->nr_blocks - config->first_keyed_block },
		{ skeleton->maps.prefixes, nr_prefixes + 1 },
		{ skeleton->maps.prefix_ids, nr_prefixes },
		{ skeleton->maps.key_programs, plan->keys ? plan->keys->nr_programs : 0 },
		{ skeleton->maps.patterns, fst_plan__nr_patterns(plan) },
		{ skeleton->maps.counters, (size_t)bpf->nr_cpus * config->nr_counters },
		{ skeleton->maps.slow_calls, config->nr_slots },
		{ skeleton->maps.sleep_pool, config->nr_slots ? FST_MAX_SLEEPS + 1 : 0 },
		{ skeleton->maps.call_ring,
		  config->streams_calls ? FST_CALL_RING_SIZE : sysconf(_SC_PAGESIZE) },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(sizes); i++)
		bpf_map__set_max_entries(sizes[i].map, sizes[i].entries ?: 1);
	fit_to_events(skeleton, config);

	/*
	 * Maps allocate from small caches, which the kernel cannot refill with interrupts off. Under
	 * PREEMPT_RT it is always late in that, and would lose threads that start together.
	 */
	if (config->in_kernel || is_preempt_rt()) {
		bpf_map__set_map_flags(skeleton->maps.block_ids, 0);
		bpf_map__set_map_flags(skeleton->maps.prefix_ids, 0);
		preallocate(skeleton->maps.records, PREALLOCATED_RECORDS);
	}
	if (is_preempt_rt()) {
		preallocate(skeleton->maps.threads, PREALLOCATED_STATES);
		preallocate(skeleton->maps.dormant, PREALLOCATED_STATES);
		preallocate(skeleton->maps.suspended, PREALLOCATED_STATES);
		preallocate(skeleton->maps.chunks, PREALLOCATED_STATES);
	}
	if (!config->has_gates)
		bpf_map__set_max_entries(skeleton->maps.dormant, 1);
	if (config->sole_record)
		bpf_map__set_max_entries(skeleton->maps.records, 1);
}

static void request_large_programs(struct fst_bpf *bpf)
{
	struct funcstat_bpf *skeleton = bpf->skeleton;
	struct bpf_program *programs[FST_NR_LARGE_PROGRAMS] = {
		[FST_ON_UPROBE] = bpf->config.in_user_code ? skeleton->progs.on_uprobe : NULL,
		[FST_ON_RELEASE] = bpf->config.has_tail_groups ? skeleton->progs.on_release : NULL,
		[FST_ON_EXEC] = skeleton->progs.on_exec,
		[FST_ON_TASK_END] = skeleton->progs.on_task_end,
		[FST_CONTROL] = skeleton->progs.control,
	};

	for (int i = 0; i < FST_NR_LARGE_PROGRAMS; i++) {
		bpf->programs[i].type =
			i <= FST_ON_RELEASE ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_RAW_TRACEPOINT;
		if (programs[i])
			fst_deferred_prog__request(&bpf->programs[i].deferred, programs[i]);
	}
}

static struct fst_bpf_parts parts_of(const struct funcstat_bpf *skeleton)
{
	return (struct fst_bpf_parts){
		.threads = skeleton->maps.threads,
		.dormant = skeleton->maps.dormant,
		.suspended = skeleton->maps.suspended,
		.alerts = skeleton->maps.alerts,
		.call_ring = skeleton->maps.call_ring,
		.kernel_addresses = skeleton->maps.kernel_addresses,
		.filters = skeleton->maps.filters,
		.patterns = skeleton->maps.patterns,
		.seed_thread = skeleton->progs.seed_thread,
		.on_interrupt_sample = skeleton->progs.on_interrupt_sample,
		.on_software_sample = skeleton->progs.on_software_sample,
		.on_fentry = { skeleton->progs.on_fentry, skeleton->progs.on_fexit },
		.on_kprobe = { skeleton->progs.on_kprobe, skeleton->progs.on_kretprobe },
		.on_raw_tracepoint = skeleton->progs.on_raw_tracepoint,
		.on_tracepoint = skeleton->progs.on_tracepoint,
		.on_dynamic_probe = skeleton->progs.on_dynamic_probe,
	};
}

int fst_bpf__open(struct fst_bpf *bpf, const struct fst_session_options *options, bool scoped)
{
	struct funcstat_bpf *skeleton;
	int err;

	bpf->options = options;
	bpf->nr_cpus = fst_cpus__nr_ids();
	if (bpf->nr_cpus < 0)
		return bpf->nr_cpus;
	err = fst_config__init(&bpf->config, options, bpf->nr_cpus);
	if (err)
		return err;
	bpf->config.scoped = scoped;
	bpf->config.own_pid = getpid();

	err = fst_deferred_prog__register_section();
	if (err)
		return explain(err, "open the BPF programs");
	skeleton = bpf->skeleton = funcstat_bpf__open();
	if (!skeleton)
		return explain(-errno, "open the BPF programs");
	memcpy((void *)&skeleton->rodata->config, &bpf->config, sizeof(bpf->config));
	bpf->parts = parts_of(skeleton);
	size_maps(bpf);
	request_large_programs(bpf);
	bpf_program__set_autoload(skeleton->progs.on_interrupt_sample, options->filters_samples);
	bpf_program__set_autoload(skeleton->progs.on_software_sample, options->filters_samples);
	bpf_program__set_autoload(skeleton->progs.on_hold, bpf->config.in_user_code);
	bpf_program__set_autoload(skeleton->progs.on_switch, needs_switch_hook(&bpf->config));
	bpf_program__set_autoload(skeleton->progs.on_resume, needs_switch_hook(&bpf->config));
	return 0;
}

static void *map_array(struct fst_bpf *bpf, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	struct fst_shared_array *mapping = fst_array__push(bpf->mappings, bpf->nr_mappings);
	void *memory;

	if (!mapping)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	if (memory == MAP_FAILED)
		return NULL;
	*mapping = (struct fst_shared_array){ memory, size };
	return memory;
}

static int map_memory(struct fst_bpf *bpf)
{
	struct funcstat_bpf *skeleton = bpf->skeleton;

	bpf->switches = &skeleton->bss->switches;
	bpf->counts = &skeleton->bss->counts;
	bpf->costs = map_array(bpf, skeleton->maps.costs);
	bpf->cpus = map_array(bpf, skeleton->maps.cpus);
	bpf->sites = map_array(bpf, skeleton->maps.sites);
	bpf->contexts = map_array(bpf, skeleton->maps.contexts);
	bpf->blocks = map_array(bpf, skeleton->maps.blocks);
	bpf->sums = map_array(bpf, skeleton->maps.sums);
	bpf->pages = map_array(bpf, skeleton->maps.pages);
	bpf->prefixes = map_array(bpf, skeleton->maps.prefixes);
	bpf->tail_groups = map_array(bpf, skeleton->maps.tail_groups);
	bpf->kernel = &skeleton->bss->kernel_state;
	bpf->guard = &skeleton->bss->guard;
	bpf->single = &skeleton->bss->single_state;
	bpf->slow_calls = map_array(bpf, skeleton->maps.slow_calls);
	if (!bpf->costs || !bpf->cpus || !bpf->sites || !bpf->contexts || !bpf->blocks ||
	    !bpf->sums || !bpf->pages || !bpf->prefixes || !bpf->tail_groups || !bpf->slow_calls)
		return fst_error(-ENOMEM, "cannot map the BPF results: %m.");
	return 0;
}

void fst_bpf__describe_cpus(struct fst_bpf *bpf)
{
	unsigned char types[bpf->nr_cpus];

	memset(types, 0, sizeof(types));
	if (bpf->config.nr_core_types > 1)
		fst_cpus__core_types(types, bpf->nr_cpus);
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++) {
		__u64 counters[FST_MAX_EVENTS / 64] = {};

		for (unsigned int i = 0; i < bpf->config.nr_counters; i++)
			counters[i / 64] |= (__u64)bpf_pmu__belongs(bpf->options->pmu, i, cpu)
					    << i % 64;
		memcpy(bpf->cpus[cpu].counters, counters, sizeof(counters));
		bpf->cpus[cpu].core_type = types[cpu] % bpf->config.nr_core_types;
	}
}

void fst_bpf__copy_plan(struct fst_bpf *bpf, size_t first_context, size_t first_site)
{
	const struct fst_plan *plan = bpf->options->plan;

	for (size_t i = first_site; i < plan->nr_sites; i++)
		bpf->sites[i] = plan->sites[i].site;
	for (size_t i = first_context; i < plan->nr_contexts; i++) {
		bpf->contexts[i] = (struct fst_context_config){
			.on_entry = plan->contexts[i].on_entry,
			.on_return = plan->contexts[i].on_return,
			.hidden = plan->contexts[i].hidden,
			.keys = fst_context__keys(&plan->contexts[i], 0),
		};
	}
}

static void fill_tables(struct fst_bpf *bpf)
{
	const struct fst_session_options *options = bpf->options;

	fst_bpf__copy_plan(bpf, 0, 0);
	fst_bpf__describe_cpus(bpf);
	for (int cpu = 0; cpu < bpf->nr_cpus; cpu++)
		bpf->cpus[cpu].chosen = !options->cpus;
	for (size_t i = 0; options->cpus && i < options->nr_cpus; i++) {
		if (options->cpus[i] >= 0 && options->cpus[i] < bpf->nr_cpus)
			bpf->cpus[options->cpus[i]].chosen = true;
	}
}

static int fill_keys(struct fst_bpf *bpf, const struct fst_keys *keys)
{
	int programs = bpf_map__fd(bpf->skeleton->maps.key_programs), err = 0;

	for (__u32 i = 0; !err && i < keys->nr_programs; i++)
		err = bpf_map_update_elem(programs, &i, &keys->programs[i], BPF_ANY);
	for (__u32 i = 0; !err && i < keys->nr_patterns; i++)
		err = bpf_map_update_elem(bpf_map__fd(bpf->parts.patterns), &i, &keys->patterns[i],
					  BPF_ANY);
	return err ? fst_error(err, "cannot store --by and --where: %s", strerror(-err)) : 0;
}

static int fill_tree(struct fst_bpf *bpf, const struct fst_tree_table *tree)
{
	int err = bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.callee_tree), &(__u32){ 0 },
				      tree, BPF_ANY);

	return err ? fst_error(err, "cannot store the tree of callees: %s", strerror(-err)) : 0;
}

int fst_bpf__begin_load(struct fst_bpf *bpf)
{
	int err = funcstat_bpf__load(bpf->skeleton);

	if (err)
		return explain(err, "load the BPF programs");
	fst_deferred_prog_jobs__start(bpf->programs, FST_NR_LARGE_PROGRAMS);
	return 0;
}

int fst_bpf__end_load(struct fst_bpf *bpf)
{
	int err = fst_deferred_prog_jobs__finish(bpf->programs, FST_NR_LARGE_PROGRAMS);

	if (err)
		return explain(err, "load the BPF programs");
	err = map_memory(bpf);
	if (!err && bpf->options->plan->tree)
		err = fill_tree(bpf, bpf->options->plan->tree);
	if (!err && bpf->options->plan->keys)
		err = fill_keys(bpf, bpf->options->plan->keys);
	if (err)
		return err;
	fill_tables(bpf);
	if (!bpf->config.nr_counters)
		return 0;
	return bpf_pmu__fill(bpf->options->pmu, bpf_map__fd(bpf->skeleton->maps.counters));
}

/* tracepoint is NULL for a program whose section names its own. One that was not loaded is skipped. */
static int hook(struct fst_bpf *bpf, int program, const char *tracepoint)
{
	if (program < 0)
		return 0;
	return fst_links__add(&bpf->hooks, bpf_raw_tracepoint_open(tracepoint, program));
}

int fst_bpf__attach_hooks(struct fst_bpf *bpf)
{
	struct funcstat_bpf *skeleton = bpf->skeleton;
	int on_task_end = bpf->programs[FST_ON_TASK_END].fd;
	int err = hook(bpf, on_task_end, "sched_process_exit");

	if (!err && bpf->config.in_kernel)
		err = hook(bpf, on_task_end, "sched_process_free");
	err = err ?: hook(bpf, bpf->programs[FST_ON_EXEC].fd, "sched_process_exec");
	err = err ?: hook(bpf, bpf_program__fd(skeleton->progs.on_new_task), NULL);
	if (!err) {
		err = hook(bpf, bpf_program__fd(skeleton->progs.on_resume), "sched_exit_tp");
		err = err == -ENOENT ? 0 : err;
	}
	err = err ?: hook(bpf, bpf_program__fd(skeleton->progs.on_switch), NULL);
	return err ? explain(err, "hook the scheduler") : 0;
}

size_t fst_bpf__uprobe_programs(const struct fst_bpf *bpf,
				int programs[static FST_MAX_UPROBE_PROGRAMS])
{
	programs[0] = bpf->programs[FST_ON_UPROBE].fd;
	programs[1] = bpf_program__fd(bpf->skeleton->progs.on_hold);
	programs[2] = bpf->programs[FST_ON_RELEASE].fd;
	return bpf->config.has_tail_groups ? 3 : 2;
}

/* A skipped exit loses no task, and calls that it leaves open end as unfinished. */
uint64_t fst_bpf__skipped_hooks(const struct fst_bpf *bpf)
{
	return fst_program__misses(bpf_program__fd(bpf->skeleton->progs.on_new_task)) +
	       fst_program__misses(bpf->programs[FST_ON_EXEC].fd);
}

void fst_bpf__exit(struct fst_bpf *bpf)
{
	fst_links__truncate(&bpf->hooks, 0);
	for (size_t i = 0; i < bpf->nr_mappings; i++) {
		if (bpf->mappings[i].memory)
			munmap(bpf->mappings[i].memory, bpf->mappings[i].size);
	}
	free(bpf->mappings);
	fst_attach_notes__exit(&bpf->notes);
	fst_deferred_prog_jobs__exit(bpf->programs, FST_NR_LARGE_PROGRAMS);
	funcstat_bpf__destroy(bpf->skeleton);
	*bpf = (struct fst_bpf){};
}

int fst_bpf__request(const struct fst_bpf *bpf, enum fst_request request, int cpu, uint64_t first,
		     uint64_t second)
{
	uint64_t arguments[] = { request, first, second };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int err;

	if (cpu >= 0) {
		run.flags = BPF_F_TEST_RUN_ON_CPU;
		run.cpu = cpu;
	}
	err = bpf_prog_test_run_opts(bpf->programs[FST_CONTROL].fd, &run);
	return err ?: (int)run.retval;
}

static void clear_hash(const struct bpf_map *map)
{
	int fd = bpf_map__fd(map);
	char key[bpf_map__key_size(map)];

	while (!bpf_map_get_next_key(fd, NULL, key) && !bpf_map_delete_elem(fd, key))
		;
}

void fst_bpf__clear_results(struct fst_bpf *bpf)
{
	size_t nr_events = bpf->config.nr_events, in_use = fst_bpf__blocks_in_use(bpf);
	size_t nr_pages = bpf->counts->last_page + 1;

	clear_hash(bpf->skeleton->maps.block_ids);
	clear_hash(bpf->skeleton->maps.prefix_ids);
	for (size_t index = 0; index < in_use; index++) {
		if (fst_accumulator__is_empty(&bpf->blocks[index]))
			continue;
		memset(&bpf->blocks[index], 0, sizeof(*bpf->blocks));
		memset(&bpf->sums[index * nr_events], 0, nr_events * sizeof(*bpf->sums));
	}
	if (nr_pages > bpf->config.nr_pages)
		nr_pages = bpf->config.nr_pages;
	memset(bpf->pages, 0, nr_pages * sizeof(*bpf->pages));
	for (struct fst_cpu *cpu = bpf->cpus; cpu < bpf->cpus + bpf->nr_cpus; cpu++) {
		memset(cpu->charges, 0, sizeof(cpu->charges));
		cpu->held_ns = cpu->gate_ns = cpu->stray_hits = 0;
		cpu->drift = (struct fst_drift){ .recent = cpu->drift.recent };
	}
	memset(bpf->counts->misses, 0, sizeof(bpf->counts->misses));
	memset(bpf->guard->crashed, 0, sizeof(bpf->guard->crashed));
	bpf->single->dropped = 0;
	bpf->counts->unreadable_strings = bpf->counts->untested = 0;
	bpf->counts->uncounted = 0;
	bpf->counts->admitted = 0;
	bpf->counts->last_page = 0;
	bpf->counts->last_prefix = 0;
	bpf->counts->keyed_blocks = 0;
}
