/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A short way through the commonest call: one of a user function, with no other call open, and no
 * hit or switch before it returns. It has no frame and no record: its entry just sets the stack's
 * clock to zero, which nothing else is reading. If anything comes before its exit,
 * lone_call_expand() makes the frame and the record, and it goes on like any other call.
 */
#ifndef FST_LONE_BPF_H
#define FST_LONE_BPF_H

#include "drift.bpf.h"
#include "frames.bpf.h"

#define for_each_listed(e, list) \
	for (__u64 i = 0, e;     \
	     i < FST_MAX_EVENTS && i < (list).nr && (e = (list).events[i]) < FST_MAX_EVENTS; i++)

static __always_inline bool may_begin_lone_call(struct thread *thread, __u32 context)
{
	if (thread->stack.open | thread->stack.lanes[USER_LANE].depth | thread->frozen)
		return false;
	if (!thread->calibrates)
		return is_admitting(context);
	return context == config.calibration_context && switches.rehearsed_way != FST_WAY_FULL;
}

/* Whether the offsets, and the CPU and its counters, are as they were when the clock was zeroed. */
static __always_inline bool is_undisturbed(struct thread *thread)
{
	struct fst_cpu *cpu;

	if (READ_ONCE(thread->switches) != thread->lone.switches ||
	    READ_ONCE(thread->stack.missed_switches) != thread->lone.missed_switches)
		return false;
	if (!config.nr_counters)
		return true;
	cpu = this_cpu();
	return cpu && cpu->generation == thread->generation;
}

/* The part of zeroing the clock that holds from one lone call to the next. */
VERIFIED_ONCE cancel_offsets(struct thread *thread)
{
	if (!thread || !thread->stack.id || thread->stack.goroutine)
		return 0;
	thread->lone.switches = READ_ONCE(thread->switches);
	thread->lone.missed_switches = READ_ONCE(thread->stack.missed_switches);
	for_each_event(e) {
		thread->stack.shift[e] = (struct reading){};
		reading_add(e, &thread->stack.shift[e], &thread->offset[e], -1);
	}
	thread->lone.offsets_cancelled = true;
	return 1;
}

/* Sets `to` to the thread's counter, times sign. Returns 0 if the read was good. */
static __always_inline int read_own_counter(struct thread *thread, __u64 e, struct reading *to,
					    __s64 sign)
{
	const struct reading *offset = &thread->offset[e];

	to->count = sign * offset->count;
	to->enabled = sign * offset->enabled;
	to->running = sign * offset->running;
	return add_counter(thread, e, to, sign);
}

/* Returns false, with nothing counted, if the call must go the full way. */
static __always_inline bool lone_call_begin(struct thread *thread, __u32 site, __u32 context,
					    __u64 address)
{
	struct lone_call *lone = &thread->lone;
	struct fst_accumulator *block;

	if (!may_begin_lone_call(thread, context))
		return false;
	if ((!lone->offsets_cancelled || lone->switches != thread->switches) &&
	    !cancel_offsets(thread))
		return false;
	lone->site = site;
	lone->block = plain_block(context);
	lone->time = bpf_ktime_get_ns();
	for_each_listed(e, config.counter_events) {
		if (read_own_counter(thread, e, &thread->stack.shift[e], -1))
			return false;
	}
	block = array_entry(blocks, lone->block);
	if (!block || !is_undisturbed(thread))
		return false;
	lone->address = address;
	thread->stack.open = 1;
	atomic_add(block->lone_entries, 1);
	return true;
}

static __always_inline __s64 lone_call_cost(__u64 entry_cost, __u64 e)
{
	return costs[entry_cost][e] + costs[FST_COST_LONE_INSIDE][e];
}

/* Adds the counter that thread->now has the exit's reading of. */
VERIFIED_ONCE add_lone_counter(struct thread *thread, __u64 e, __u64 entry_cost)
{
	struct reading *shift, *now, *delta;
	__u32 index;

	if (!thread || e >= FST_MAX_EVENTS || entry_cost >= FST_NR_HIT_COSTS)
		return 0;
	shift = &thread->stack.shift[e];
	now = &thread->now[e];
	delta = &thread->delta;
	index = thread->lone.block * config.nr_events + e;

	delta->count = now->count + shift->count;
	delta->cost = lone_call_cost(entry_cost, e) - ahead_of_probe(thread, e);
	delta->enabled = now->enabled + shift->enabled;
	if (!delta->enabled)
		return add_count(index, delta->count, delta->cost);
	delta->running = now->running + shift->running;
	delta->failures = 0;
	return add_delta(thread, index);
}

/* exit is NULL for a return probe. Returns false, with nothing counted, to go the full way. */
static __always_inline bool lone_call_end(struct thread *thread, const struct fst_site *exit)
{
	struct lone_call *lone = &thread->lone;
	__u64 elapsed, entry_cost, exit_cost;
	const struct fst_site *entry;
	struct fst_accumulator *block;
	struct fst_cpu *cpu;

	if (lone->switches != thread->switches ||
	    (thread->calibrates && switches.rehearsed_way == FST_WAY_EXPANDED))
		return false;
	elapsed = bpf_ktime_get_ns() - lone->time;
	for_each_listed(e, config.counter_events) {
		if (read_own_counter(thread, e, &thread->now[e], 1))
			return false;
	}
	entry = array_entry(sites, lone->site);
	cpu = this_cpu();
	if (!entry || !cpu || !is_undisturbed(thread))
		return false;

	entry_cost = fst_site__cost(entry);
	barrier_var(entry_cost);
	if (entry_cost >= FST_NR_HIT_COSTS)
		return false;
	for_each_listed(e, config.time_events)
		add_count(lone->block * config.nr_events + e, elapsed,
			  fst_drift__apply(&cpu->drift, lone_call_cost(entry_cost, e)));
	thread->instructions_ahead =
		entry->instructions_before + (exit ? exit->instructions_after : 0);
	thread->branches_ahead = exit ? exit->branches_after : 0;
	for_each_listed(e, config.counter_events)
		add_lone_counter(thread, e, entry_cost);

	block = array_entry(blocks, lone->block);
	if (block)
		atomic_add(block->lone_returns, 1);
	lone->address = 0;
	thread->stack.open = 0;

	exit_cost = exit ? fst_site__cost(exit) : FST_COST_RETURN_PROBE;
	barrier_var(exit_cost);
	if (!thread->calibrates && exit_cost < FST_NR_HIT_COSTS) {
		atomic_add(cpu->charges[entry_cost], 1);
		atomic_add(cpu->charges[exit_cost], 1);
		atomic_add(cpu->charges[FST_COST_LONE], 1);
	}
	watch_drift(thread, cpu);
	return true;
}

VERIFIED_ONCE lone_call_expand(struct thread *thread)
{
	struct lone_call *lone;
	struct fst_site *site;
	struct record *record;
	__u64 address;

	if (!thread)
		return 0;
	lone = &thread->lone;
	address = lone->address;
	lone->address = 0;
	site = array_entry(sites, lone->site);
	if (!site)
		return 0;
	record = find_record(&thread->stack, site->context);
	record = open_record(thread, record, site->context, lone->block);
	if (!record) {
		thread->stack.open = 0;
		return 0;
	}
	record->missed_switches = lone->missed_switches;
	thread->instructions_ahead = -site->instructions_before;
	thread->branches_ahead = 0;
	for_each_event(e) {
		record->spent[e] = (struct reading){ .cost = ahead_of_probe(thread, e) };
		if (fst_source__is_time(config.events[e].source))
			record->spent[e].count = -lone->time;
		if (config.events[e].source == FST_SOURCE_WALL_TIME)
			record->spent[e].count += thread->stack.held_ns;
	}
	place_frame(thread, USER_LANE, site->context, address, frame_flags(site->flags, false));
	clock_charge_calls(thread, fst_site__cost(site), 1, 1, 0);
	clock_charge(thread, FST_COST_EXPAND, 1);
	return 0;
}

/* Comes before any other use of the thread's calls or clock. */
static __always_inline void leave_lone_way(struct thread *thread)
{
	if (!config.lone_calls)
		return;
	thread->lone.offsets_cancelled = false;
	if (thread->lone.address)
		lone_call_expand(thread);
}

#endif
