/* SPDX-License-Identifier: GPL-2.0 */
/* The beginning and the end of a call, the same for functions and for pairs. */
#ifndef FST_CALLS_BPF_H
#define FST_CALLS_BPF_H

#include "blocks.bpf.h"
#include "clock.bpf.h"
#include "doubt.bpf.h"
#include "single.bpf.h"
#include "waits/waits.bpf.h"

static __always_inline __u64 record_key(const struct stack *stack, __u32 context)
{
	return stack->id << 16 | context;
}

static __always_inline struct record *sole_record(struct stack *stack)
{
	return (void *)stack + config.sole_record_offset;
}

static __always_inline struct record *find_record(struct stack *stack, __u32 context)
{
	__u64 key = record_key(stack, context);

	if (config.sole_record)
		return sole_record(stack);
	return bpf_map_lookup_elem(&records, &key);
}

static __always_inline void delete_record(const struct stack *stack, __u32 context)
{
	__u64 key = record_key(stack, context);

	bpf_map_delete_elem(&records, &key);
}

/* The next call reuses a closed record, but a stack keeps only so many of them. */
static __always_inline void keep_record(struct stack *stack, __u32 context)
{
	__u16 *kept = &stack->kept[context % KEPT_RECORDS];
	struct record *evicted;

	if (config.sole_record || *kept == context + 1)
		return;
	evicted = *kept ? find_record(stack, *kept - 1) : NULL;
	if (evicted && !evicted->depth)
		delete_record(stack, *kept - 1);
	*kept = context + 1;
}

struct cgroup_search {
	struct cgroup *cgroup;
	int level;
	int found;
};

static long match_ancestor(__u32 steps_up, struct cgroup_search *search)
{
	struct cgroup **ancestors = search->cgroup->ancestors;
	struct cgroup *ancestor = NULL;
	__u64 id;

	bpf_probe_read_kernel(&ancestor, sizeof(void *), ancestors + (search->level - steps_up));
	id = BPF_CORE_READ(ancestor, kn, id);
	for (__u32 i = 0; i < FST_MAX_CGROUPS && i < config.nr_cgroups; i++) {
		if (config.cgroup_ids[i] == id) {
			search->found = i + 1;
			return 1;
		}
	}
	return 0;
}

/* The index, plus 1, of the innermost chosen cgroup that holds the current task, or 0. */
VERIFIED_ONCE current_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct cgroup_subsys_state **states, *state = NULL;
	struct cgroup_search search = {};
	struct cgroup *cgroup;

	if (!config.nr_cgroups)
		return 0;
	/* There, perf_event's own state stays at the root until some controller has been enabled. */
	if (config.unified_cgroups) {
		cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	} else {
		states = BPF_CORE_READ(task, cgroups)->subsys;
		states += bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
		bpf_probe_read_kernel(&state, sizeof(void *), states);
		cgroup = BPF_CORE_READ(state, cgroup);
	}
	search.cgroup = cgroup;
	search.level = BPF_CORE_READ(cgroup, level);
	bpf_loop(search.level + 1, match_ancestor, &search, 0);
	return search.found;
}

/* Whether this CPU and cgroup are among those asked for. */
static __always_inline bool is_in_scope(struct thread *thread)
{
	if (config.some_cpus) {
		struct fst_cpu *cpu = this_cpu();

		if (!cpu || !cpu->chosen)
			return false;
	}
	if (config.nr_cgroups) {
		thread->block_id.cgroup = current_cgroup();
		return thread->block_id.cgroup;
	}
	return true;
}

static __always_inline bool is_admitting(__u32 context)
{
	return switches.admitting && !(context < 64 && (switches.draining >> context & 1));
}

static __always_inline bool is_own_context(const struct thread *thread, __u32 context)
{
	return !thread->calibrates || context == config.calibration_context;
}

static __always_inline bool admit(struct thread *thread, __u32 context)
{
	if (thread->calibrates)
		return true;
	thread->has_called = true;
	if (!is_admitting(context) || !is_in_scope(thread))
		return false;
	if (!config.max_calls)
		return true;
	return __sync_fetch_and_add(&counts.admitted, 1) < config.max_calls;
}

static __always_inline bool is_keyed_entry(const struct thread *thread)
{
	return config.has_keys && thread->keys.call.is_keyed;
}

/* A call that was to be counted at its end is in no block to be lost from. */
static __always_inline void miss_if_uncounted(const struct thread *thread)
{
	if (is_keyed_entry(thread) && thread->keys.call.counts_at_end)
		miss(FST_MISS_NO_THREAD);
}

/*
 * Counts an entry. Returns 1 if the call is now open, and then call_end() must follow. A paused
 * call is charged nothing until call_charge_to() says so.
 */
static __always_inline int call_begin_inline(struct thread *thread, __u32 context, int paused)
{
	struct record *record;
	__u32 block;

	if (!thread || !is_own_context(thread, context))
		return 0;
	record = find_record(&thread->stack, context);
	if (record && record->depth) {
		record->depth++;
		if (is_keyed_entry(thread))
			record->block = thread->keys.counted_in;
		tally(record->block, FST_CALLS, 1);
		return 1;
	}
	if (!admit(thread, context))
		return 0;

	block = is_keyed_entry(thread) ? thread->keys.counted_in : choose_block(thread, context);
	tally(block, FST_CALLS, 1);
	tally(block, FST_CALLS_OUTERMOST, 1);
	if (!record) {
		__u64 key = record_key(&thread->stack, context);

		bpf_map_update_elem(&records, &key, &blank_thread, BPF_NOEXIST);
		record = find_record(&thread->stack, context);
	}
	if (!record) {
		tally(block, FST_LOST_NO_MEMORY, 1);
		miss_if_uncounted(thread);
		return 0;
	}
	record->depth = 1;
	record->block = block;
	record->missed_switches = thread->stack.missed_switches;
	record->cpu = bpf_get_smp_processor_id();
	record->is_mixed = false;

	record->doubt = (struct fst_doubt){};
	if (!config.self || !paused)
		doubt_add(&record->doubt, &thread->stack.doubt, -1);

	thread->stack.open++;
	thread->began++;
	clock_read(thread);
	record->waits = (struct fst_waits){};
	if (!config.self || !paused)
		fst_waits__add(&record->waits, &thread->waits_now, -1);
	if (wants_single_calls())
		note_start(thread, &record->start);
	for_each_event_unrolled(e) {
		record->spent[e] = (struct reading){};
		if (!config.self || !paused)
			add_now(thread, e, &record->spent[e], -1);
	}
	return 1;
}

/* Only the usual way through a function takes the inline forms: each costs verifying time. */
VERIFIED_ONCE call_begin(struct thread *thread, __u32 context, int paused)
{
	return call_begin_inline(thread, context, paused);
}

/* Ends a number of the context's open calls, innermost first. */
static __always_inline int call_end_inline(struct thread *thread, __u32 context, __u32 calls,
					   __u32 end, int paused)
{
	struct record *record;

	if (!thread)
		return 0;
	record = find_record(&thread->stack, context);
	if (!record || record->depth < calls)
		return 0;

	if (record->depth == calls && end < FST_FIRST_LOSS) {
		clock_read(thread);
		if (record->missed_switches != thread->stack.missed_switches) {
			tally(record->block, FST_LOST_MISSED_SWITCH, 1);
			tally(record->block, end, -1);
			goto count;
		}
		for_each_event_unrolled(e) {
			if (config.events[e].source == FST_SOURCE_NONE)
				continue;
			thread->delta = record->spent[e];
			if (!config.self || !paused)
				add_now(thread, e, &thread->delta, 1);
			add_delta(thread, record->block * config.nr_events + e);
			if (wants_single_calls())
				note_value(thread, e);
		}
		if (!config.self || !paused) {
			doubt_add(&record->doubt, &thread->stack.doubt, 1);
			fst_waits__add(&record->waits, &thread->waits_now, 1);
		}
		add_waits(record->block, &record->waits);
		add_doubt(record->block, &record->doubt);
		if (wants_single_calls())
			offer_call(thread, record, context, end);
		thread->ended++;
	}
count:
	tally(record->block, end, calls);
	if (thread->cut && end == FST_CALLS_RETURNED)
		tally(record->block, FST_CALLS_CUT, calls);
	record->depth -= calls;
	if (!record->depth) {
		thread->stack.open--;
		if (config.nr_slots && !thread->stack.open)
			forget_sleeps(thread);
		keep_record(&thread->stack, context);
	}
	return 0;
}

VERIFIED_ONCE call_end(struct thread *thread, __u32 context, __u32 calls, __u32 end, int paused)
{
	return call_end_inline(thread, context, calls, end, paused);
}

static __always_inline void add_now_to_record(struct thread *thread, __u32 context, __s64 sign)
{
	struct record *record;

	/* A sole record would be found for any context. */
	record = context == FST_NO_CONTEXT ? NULL : find_record(&thread->stack, context);
	if (!record)
		return;
	doubt_add(&record->doubt, &thread->stack.doubt, sign);
	fst_waits__add(&record->waits, &thread->waits_now, sign);
	for_each_event(e)
		add_now(thread, e, &record->spent[e], sign);
}

/* --self: pauses the function that was being charged, and charges this one, if any. */
VERIFIED_ONCE call_charge_to(struct thread *thread, __u32 context)
{
	if (!config.self || !thread || thread->stack.charged == context)
		return 0;
	clock_read(thread);
	add_now_to_record(thread, thread->stack.charged, 1);
	add_now_to_record(thread, context, -1);
	thread->stack.charged = context;
	return 0;
}

#endif
