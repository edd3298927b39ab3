// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/counters/counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "funcstat/base/cpus.h"
#include "funcstat/base/perf-event.h"

#include "counters.skel.h"

#define READ_ATTEMPTS 8

int fst_hook_counters__find(const struct fst_hook_counters *counters, const struct fst_event *event)
{
	for (unsigned int i = 0; event->source == FST_SOURCE_COUNTER && i < counters->nr; i++) {
		if (counters->items[i].number == event->counter)
			return (int)i;
	}
	return -1;
}

static void list_counters(struct fst_hook_counters *counters,
			  const struct fst_session_options *options)
{
	for (size_t e = 0; e < options->nr_events; e++) {
		const struct fst_event *event = &options->events[e];

		if (event->source != FST_SOURCE_COUNTER ||
		    fst_publisher__counts(options->pmu, event->counter) ||
		    fst_hook_counters__find(counters, event) >= 0)
			continue;
		counters->items[counters->nr++] = (struct fst_hook_counter){
			event->counter, event->traits,
			.is_user_only = bpf_pmu__attr(options->pmu, event->counter)->exclude_kernel
		};
	}
}

int fst_hook_counters__load(struct fst_hook_counters *counters,
			    const struct fst_session_options *options)
{
	struct fst_counter_config *config = &counters->config;
	struct counters_bpf *skeleton;
	int err;

	*counters = (struct fst_hook_counters){ .pmu = options->pmu };
	list_counters(counters, options);
	if (!counters->nr)
		return 0;
	counters->nr_reopens = calloc(fst_cpus__nr_ids(), sizeof(*counters->nr_reopens));
	skeleton = counters->skeleton = counters_bpf__open();
	if (!skeleton || !counters->nr_reopens)
		return -errno;
	err = fst_hook_counters__choose_rdpmc(counters, options);
	*config = (struct fst_counter_config){
		.nr = counters->nr,
		.thread_size = sizeof(struct fst_thread_counts) +
			       counters->nr * sizeof(struct fst_thread_count),
		.nr_cpus = counters->event_fds ? fst_cpus__nr_ids() : 0,
	};
	skeleton->rodata->nr_counters = counters->nr;
	skeleton->rodata->is_pinned = bpf_pmu__uses_fallback(options->pmu);
	fst_publisher__prepare_bell(skeleton->progs.on_ring);
	err = err ?: bpf_map__set_value_size(skeleton->maps.threads, config->thread_size);
	err = err   ?:
		      bpf_map__set_max_entries(skeleton->maps.counters,
					       fst_cpus__nr_ids() * counters->nr);
	return err ?: counters_bpf__load(skeleton);
}

/* Where a counter is not open, reads fail. */
static int follow_cpu(struct fst_hook_counters *counters, struct fst_publisher *publisher, int cpu)
{
	const struct perf_event_attr faults = { .type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_PAGE_FAULTS,
						.sample_period = 1,
						.exclude_kernel = true };
	int map_fd = bpf_map__fd(counters->skeleton->maps.counters), fd, err = 0;

	counters->nr_reopens[cpu] = bpf_pmu__nr_reopens(counters->pmu, cpu);
	for (unsigned int i = 0; !err && i < counters->nr; i++) {
		__u32 key = cpu * counters->nr + i;

		fd = bpf_pmu__descriptor(counters->pmu, counters->items[i].number, cpu);
		if (fd >= 0)
			err = bpf_map_update_elem(map_fd, &key, &fd, BPF_ANY);
	}
	fd = err ?: fst_perf_event__open(faults, -1, cpu, -1);
	return fd == -ENODEV ? 0 :
			       fst_publisher__attach_to_event(
				       publisher, counters->skeleton->progs.on_fault, fd, 0);
}

int fst_hook_counters__attach(struct fst_hook_counters *counters, struct fst_publisher *publisher,
			      struct fst_payload *payload)
{
	struct counters_bpf *skeleton = counters->skeleton;
	int err = 0;

	if (!counters->nr)
		return 0;
	for (int cpu = 0; !err && cpu < fst_cpus__nr_ids(); cpu++)
		err = follow_cpu(counters, publisher, cpu);
	err = err   ?:
		      fst_publisher__attach_hook(publisher, skeleton->progs.on_end,
						 "sched_process_exit");
	err = err   ?:
		      fst_publisher__attach_hook(publisher, skeleton->progs.on_end,
						 "sched_process_exec");
	err = err ?: fst_publisher__attach_hook(publisher, skeleton->progs.on_switch, NULL);
	if (!err)
		fst_publisher__attach_hook(publisher, skeleton->progs.on_resume, "sched_exit_tp");
	payload->counts_fd = bpf_map__fd(skeleton->maps.threads);
	payload->event_fds = counters->event_fds;
	return err   ?:
		       fst_publisher__attach_bell(publisher, skeleton->progs.on_ring,
						  payload->runtime_fd, FST_COUNTER_BELL_OFFSET,
						  &skeleton->links.on_ring);
}

void fst_hook_counters__exit(struct fst_hook_counters *counters)
{
	counters_bpf__destroy(counters->skeleton);
	free(counters->nr_reopens);
	free(counters->event_fds);
	*counters = (struct fst_hook_counters){};
}

/* The old counters' pages show no index, so there the hooks ring from now on. */
void fst_hook_counters__follow_cpus(struct fst_hook_counters *counters,
				    struct fst_publisher *publisher)
{
	for (int cpu = 0; counters->nr && cpu < fst_cpus__nr_ids(); cpu++) {
		if (counters->nr_reopens[cpu] == bpf_pmu__nr_reopens(counters->pmu, cpu))
			continue;
		/* Before and after, so that no call can span old and new counters unnoticed. */
		__atomic_add_fetch(&counters->skeleton->bss->generation, 1, __ATOMIC_SEQ_CST);
		follow_cpu(counters, publisher, cpu);
		__atomic_add_fetch(&counters->skeleton->bss->generation, 1, __ATOMIC_SEQ_CST);
	}
}

static bool read_count(const struct fst_hook_counters *counters,
		       const volatile struct fst_thread_counts *thread, unsigned int counter,
		       struct fst_count *count)
{
	__u64 sequence = __atomic_load_n(&thread->sequence, __ATOMIC_ACQUIRE);
	struct bpf_pmu_reading now = {};
	__u32 cpu = thread->cpu;

	*count = thread->counts[counter].offset;
	if (cpu &&
	    bpf_pmu__read(counters->pmu, counters->items[counter].number, (int)cpu - 1, &now))
		return false;
	count->count += now.count;
	if (!bpf_pmu__uses_fallback(counters->pmu)) {
		count->enabled += now.enabled;
		count->stopped += now.enabled - now.running;
	}
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return !(sequence % 2) && thread->sequence == sequence &&
	       (!cpu || thread->generation == counters->skeleton->bss->generation);
}

struct fst_reading fst_hook_counters__read(const struct fst_hook_counters *counters,
					   const struct fst_hook_memory *memory, __u32 slot,
					   unsigned int counter)
{
	const volatile struct fst_thread_counts *thread = fst_hook_memory__counts(memory, slot);
	const struct fst_hook_state *state =
		fst_hook_memory__at(memory, memory->arena->states[slot] & -FST_ARENA_UNIT);
	const volatile __s64 *each = memory->control->counter_costs[counter].each;
	/* The first half of the entry's hook came before its reading. */
	struct fst_reading now = { .cost = each[FST_WORK_FAULTS] * thread->faults -
					   each[FST_WORK_HOOKS] / 2 };

	for (int work = 0; work < FST_WORK_FAULTS; work++)
		now.cost += each[work] * state->ledger[work];
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		if (read_count(counters, thread, counter, &now.count))
			return now;
	}
	return (struct fst_reading){ .count.failures = ~0ULL };
}

uint64_t fst_hook_counters__added_cost(const struct fst_hook_memory *memory)
{
	__u32 cost = memory->control->ring_cost;
	double rings = 0, rdpmcs = 0;

	for (__u32 slot = 1;
	     cost && slot <= memory->published->last_slot && slot < FST_HOOK_MAX_SLOTS; slot++) {
		__u32 offset = memory->arena->states[slot] & -FST_ARENA_UNIT;
		const struct fst_hook_state *state = fst_hook_memory__at(memory, offset);

		rings += offset ? (double)state->ledger[FST_WORK_RINGS] : 0;
		rdpmcs += offset ? (double)state->ledger[FST_WORK_RDPMCS] : 0;
	}
	return rings ? (uint64_t)(cost * rings / (rings + rdpmcs)) : 0;
}
