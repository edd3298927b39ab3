// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/config.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/calibrate/stubs.h"
#include "funcstat/measure/features.h"
#include "state.h"

#include "funcstat.skel.h"

/* Enough for every CPU to be deep in measured functions, with thousands of tasks asleep in some. */
#define PREALLOCATED_RECORDS 32768
/* Threads, suspended stacks and chunks of frames, each. A thread takes 8 KiB. */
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
	return false;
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

static void size_maps(struct fst_engine *engine)
{
	const struct fst_config *config = &engine->config;
	const struct fst_plan *plan = engine->options->plan;
	struct funcstat_bpf *skeleton = engine->skeleton;
	const struct {
		struct bpf_map *map;
		size_t entries;
	} sizes[] = {
		{ skeleton->maps.cpus, engine->nr_cpus },
		{ skeleton->maps.sites, plan->nr_sites + FST_MAX_CALIBRATION_SITES },
		{ skeleton->maps.contexts, plan->nr_contexts + 1 },
		{ skeleton->maps.blocks, config->nr_blocks },
		{ skeleton->maps.sums, (size_t)config->nr_blocks * config->nr_events },
		{ skeleton->maps.pages, config->nr_pages },
		{ skeleton->maps.tail_groups, plan->nr_tail_groups },
		{ skeleton->maps.block_ids, config->nr_blocks - config->first_keyed_block },
		{ skeleton->maps.counters, (size_t)engine->nr_cpus * config->nr_counters },
		{ skeleton->maps.slow_calls, config->nr_slots },
		{ skeleton->maps.call_ring,
		  config->streams_calls ? FST_CALL_RING_SIZE : sysconf(_SC_PAGESIZE) },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(sizes); i++)
		bpf_map__set_max_entries(sizes[i].map, sizes[i].entries ?: 1);
	bpf_map__set_value_size(skeleton->maps.records,
				offsetof(struct record, spent) +
					config->nr_events * sizeof(struct reading));

	/*
	 * Maps allocate from small caches, which the kernel cannot refill with interrupts off. Under
	 * PREEMPT_RT it is always late in that, and would lose threads that start together.
	 */
	if (config->in_kernel || is_preempt_rt()) {
		bpf_map__set_map_flags(skeleton->maps.block_ids, 0);
		preallocate(skeleton->maps.records, PREALLOCATED_RECORDS);
	}
	if (is_preempt_rt()) {
		preallocate(skeleton->maps.threads, PREALLOCATED_STATES);
		preallocate(skeleton->maps.suspended, PREALLOCATED_STATES);
		preallocate(skeleton->maps.chunks, PREALLOCATED_STATES);
	}
	if (config->sole_record)
		bpf_map__set_max_entries(skeleton->maps.records, 1);
}

static void request_large_programs(struct fst_engine *engine)
{
	struct funcstat_bpf *skeleton = engine->skeleton;
	struct bpf_program *programs[FST_NR_LARGE_PROGRAMS] = {
		[FST_ON_UPROBE] = engine->config.in_user_code ? skeleton->progs.on_uprobe : NULL,
		[FST_ON_RELEASE] =
			engine->config.has_tail_groups ? skeleton->progs.on_release : NULL,
		[FST_ON_EXEC] = skeleton->progs.on_exec,
		[FST_ON_TASK_END] = skeleton->progs.on_task_end,
		[FST_CONTROL] = skeleton->progs.control,
	};

	for (int i = 0; i < FST_NR_LARGE_PROGRAMS; i++) {
		engine->programs[i].type =
			i <= FST_ON_RELEASE ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_RAW_TRACEPOINT;
		if (programs[i])
			fst_deferred_prog__request(&engine->programs[i].template, programs[i]);
	}
}

int fst_engine__open(struct fst_engine *engine, const struct fst_session_options *options,
		     bool scoped)
{
	struct funcstat_bpf *skeleton;
	int err;

	engine->options = options;
	engine->nr_cpus = libbpf_num_possible_cpus();
	if (engine->nr_cpus < 0)
		return fst_error(engine->nr_cpus, "cannot list the CPUs. Is /sys mounted?");
	err = fst_config__init(&engine->config, options, engine->nr_cpus);
	if (err)
		return err;
	engine->config.scoped = scoped;
	engine->config.own_pid = getpid();

	err = fst_deferred_prog__register_section();
	if (err)
		return explain(err, "open the BPF programs");
	skeleton = engine->skeleton = funcstat_bpf__open();
	if (!skeleton)
		return explain(-errno, "open the BPF programs");
	memcpy((void *)&skeleton->rodata->config, &engine->config, sizeof(engine->config));
	size_maps(engine);
	request_large_programs(engine);
	bpf_program__set_autoload(skeleton->progs.on_interrupt_sample, options->filters_samples);
	bpf_program__set_autoload(skeleton->progs.on_software_sample, options->filters_samples);
	bpf_program__set_autoload(skeleton->progs.on_hold, engine->config.in_user_code);
	bpf_program__set_autoload(skeleton->progs.on_switch, needs_switch_hook(&engine->config));
	bpf_program__set_autoload(skeleton->progs.on_resume, needs_switch_hook(&engine->config));
	return 0;
}

static void *map_array(struct fst_engine *engine, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	struct fst_shared_array *mapping = fst_array__push(engine->mappings, engine->nr_mappings);
	void *memory;

	if (!mapping)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	if (memory == MAP_FAILED)
		return NULL;
	*mapping = (struct fst_shared_array){ memory, size };
	return memory;
}

static int map_memory(struct fst_engine *engine)
{
	struct funcstat_bpf *skeleton = engine->skeleton;

	engine->switches = &skeleton->bss->switches;
	engine->counts = &skeleton->bss->counts;
	engine->costs = skeleton->bss->costs;
	engine->cpus = map_array(engine, skeleton->maps.cpus);
	engine->sites = map_array(engine, skeleton->maps.sites);
	engine->contexts = map_array(engine, skeleton->maps.contexts);
	engine->blocks = map_array(engine, skeleton->maps.blocks);
	engine->sums = map_array(engine, skeleton->maps.sums);
	engine->pages = map_array(engine, skeleton->maps.pages);
	engine->tail_groups = map_array(engine, skeleton->maps.tail_groups);
	engine->guard = &skeleton->bss->guard;
	engine->single = &skeleton->bss->single_state;
	engine->slow_calls = map_array(engine, skeleton->maps.slow_calls);
	if (!engine->cpus || !engine->sites || !engine->contexts || !engine->blocks ||
	    !engine->sums || !engine->pages || !engine->tail_groups || !engine->slow_calls)
		return fst_error(-ENOMEM, "cannot map the BPF results: %m.");
	return 0;
}

static void fill_tables(struct fst_engine *engine)
{
	const struct fst_session_options *options = engine->options;
	const struct fst_plan *plan = options->plan;

	for (size_t i = 0; i < plan->nr_sites; i++)
		engine->sites[i] = plan->sites[i].site;
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		engine->contexts[i] = (struct fst_context_config){
			.on_entry = plan->contexts[i].on_entry,
			.on_return = plan->contexts[i].on_return,
			.hidden = plan->contexts[i].hidden,
		};
	}
	for (int cpu = 0; cpu < engine->nr_cpus; cpu++) {
		engine->cpus[cpu].counters =
			options->pmu ? bpf_pmu__counters_of(options->pmu, cpu) : 0;
		engine->cpus[cpu].chosen = !options->cpus;
	}
	for (size_t i = 0; options->cpus && i < options->nr_cpus; i++) {
		if (options->cpus[i] >= 0 && options->cpus[i] < engine->nr_cpus)
			engine->cpus[options->cpus[i]].chosen = true;
	}
}

int fst_engine__load(struct fst_engine *engine)
{
	int err = funcstat_bpf__load(engine->skeleton) ?:
			  fst_deferred_prog_jobs__load(engine->programs, FST_NR_LARGE_PROGRAMS);

	if (err)
		return explain(err, "load the BPF programs");
	err = map_memory(engine);
	if (err)
		return err;
	fill_tables(engine);
	if (!engine->config.nr_counters)
		return 0;
	return bpf_pmu__fill(engine->options->pmu, bpf_map__fd(engine->skeleton->maps.counters));
}

/* tracepoint is NULL for a program whose section names its own. One that was not loaded is skipped. */
static int hook(struct fst_engine *engine, int program, const char *tracepoint)
{
	if (program < 0)
		return 0;
	return fst_links__add(&engine->hooks, bpf_raw_tracepoint_open(tracepoint, program));
}

int fst_engine__attach_hooks(struct fst_engine *engine)
{
	struct funcstat_bpf *skeleton = engine->skeleton;
	int on_task_end = engine->programs[FST_ON_TASK_END].fd;
	int err = hook(engine, on_task_end, "sched_process_exit");

	if (!err && engine->config.in_kernel)
		err = hook(engine, on_task_end, "sched_process_free");
	err = err ?: hook(engine, engine->programs[FST_ON_EXEC].fd, "sched_process_exec");
	err = err ?: hook(engine, bpf_program__fd(skeleton->progs.on_new_task), NULL);
	if (!err) {
		err = hook(engine, bpf_program__fd(skeleton->progs.on_resume), "sched_exit_tp");
		err = err == -ENOENT ? 0 : err;
	}
	err = err ?: hook(engine, bpf_program__fd(skeleton->progs.on_switch), NULL);
	return err ? explain(err, "hook the scheduler") : 0;
}

size_t fst_engine__uprobe_programs(const struct fst_engine *engine,
				   int programs[static FST_MAX_UPROBE_PROGRAMS])
{
	programs[0] = engine->programs[FST_ON_UPROBE].fd;
	programs[1] = bpf_program__fd(engine->skeleton->progs.on_hold);
	programs[2] = engine->programs[FST_ON_RELEASE].fd;
	return engine->config.has_tail_groups ? 3 : 2;
}

/* A skipped exit loses no task, and calls that it leaves open end as unfinished. */
uint64_t fst_engine__skipped_hooks(const struct fst_engine *engine)
{
	return fst_program__misses(bpf_program__fd(engine->skeleton->progs.on_new_task)) +
	       fst_program__misses(engine->programs[FST_ON_EXEC].fd);
}

void fst_engine__exit(struct fst_engine *engine)
{
	fst_links__truncate(&engine->hooks, 0);
	for (size_t i = 0; i < engine->nr_mappings; i++) {
		if (engine->mappings[i].memory)
			munmap(engine->mappings[i].memory, engine->mappings[i].size);
	}
	free(engine->mappings);
	fst_deferred_prog_jobs__exit(engine->programs, FST_NR_LARGE_PROGRAMS);
	funcstat_bpf__destroy(engine->skeleton);
	*engine = (struct fst_engine){};
}

int fst_engine__request(const struct fst_engine *engine, enum fst_request request, int cpu,
			uint64_t first, uint64_t second)
{
	uint64_t arguments[] = { request, first, second };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int err;

	if (cpu >= 0) {
		run.flags = BPF_F_TEST_RUN_ON_CPU;
		run.cpu = cpu;
	}
	err = bpf_prog_test_run_opts(engine->programs[FST_CONTROL].fd, &run);
	return err ?: (int)run.retval;
}
