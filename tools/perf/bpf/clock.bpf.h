/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Turns the CPUs' counters into a clock that runs only while one stack does:
 *
 *	reading = the CPU's counter + the thread's offset + the stack's shift
 *
 * Only the switch hook writes offsets and only hits write shifts, so preemption cannot tear either.
 */
#ifndef FST_CLOCK_BPF_H
#define FST_CLOCK_BPF_H

#include "doubt.bpf.h"

#define MAX_ERRNO 4095
#define READ_ATTEMPTS 4

/*
 * A failure adds 2 to the clock's failures, and a failed reading itself lies halfway, so that it
 * differs from every reading before and after it.
 */
#define ONE_FAILURE 2

/* Leaves out the fields that stay 0 for the event. */
static __always_inline void reading_add(__u64 e, struct reading *to, const struct reading *from,
					__s64 sign)
{
	to->count += sign * from->count;
	to->cost += sign * from->cost;
	if (config.events[e].source != FST_SOURCE_COUNTER)
		return;
	to->enabled += sign * from->enabled;
	to->running += sign * from->running;
	to->failures += sign * from->failures;
}

static __always_inline bool is_on_cpu(const struct fst_cpu *cpu, __u64 e)
{
	return !config.hybrid || config.events[e].source != FST_SOURCE_COUNTER ||
	       fst_cpu__has_counter(cpu, config.events[e].counter);
}

/* One for each event. */
static __always_inline const __s64 *costs_of(const struct fst_cpu *cpu, __u32 part)
{
	return array_entry(costs, cpu->core_type * FST_NR_COSTS + part);
}

static __always_inline __u32 counter_slot(__u64 e)
{
	return bpf_get_smp_processor_id() * config.nr_counters + config.events[e].counter;
}

/* Loading a software counter instead of calling the helper saves a tenth of the cost of a call. */
static __always_inline bool can_peek_counter(__u64 e)
{
	return can_peek_events() && !config.pinned_counters && !config.hybrid &&
	       !(config.events[e].traits & FST_TRAIT_MULTIPLEXED);
}

/* Returns 0 if the read was good. A counter that belongs to other CPUs reads as 0 on this one. */
VERIFIED_ONCE read_counter(struct thread *thread, __u64 e, struct bpf_perf_event_value *value)
{
	struct fst_cpu *cpu = this_cpu();
	__u64 slot, *last_enabled;

	/* Without events, Linux 6.1 does not see that no e is below their number. */
	if (!config.nr_events)
		return -1;
	barrier();
	if (!thread || !value || !cpu || e >= config.nr_events)
		return -1;
	last_enabled = &clock_of(thread, e)->last_enabled;
	if (!is_on_cpu(cpu, e))
		return 0;

	slot = counter_slot(e);
	if (config.pinned_counters) {
		value->counter = bpf_perf_event_read(&counters, slot);
		return value->counter >= (__u64)-MAX_ERRNO;
	}
	if (bpf_perf_event_read_value(&counters, slot, value, sizeof(*value)))
		return -1;

	/* After hotplug, or in a pinned group that lost the PMU, reads succeed but time stands. */
	if (value->enabled == *last_enabled)
		return 1;
	*last_enabled = value->enabled;
	return 0;
}

/* Adds the CPU's counter for an event, times sign, to a reading. Returns 0 if the read was good. */
static __always_inline int add_counter(struct thread *thread, __u64 e, struct reading *to,
				       __s64 sign)
{
	struct bpf_perf_event_value value = {};
	int err;

	if (can_peek_counter(e)) {
		__u64 count;

		err = peek_event(&counters, counter_slot(e), &count);
		to->count += sign * count;
		return err;
	}
	err = read_counter(thread, e, &value);
	to->count += sign * value.counter;
	if (config.events[e].traits & FST_TRAIT_MULTIPLEXED) {
		to->enabled += sign * value.enabled;
		to->running += sign * value.running;
	}
	return err;
}

/* The same for an event with any source. */
static __always_inline int add_cpu_count(struct thread *thread, __u64 e, __u64 time,
					 struct reading *to, __s64 sign)
{
	if (config.events[e].source == FST_SOURCE_CPU_TIME)
		to->count += sign * time;
	return config.events[e].source == FST_SOURCE_COUNTER ? add_counter(thread, e, to, sign) : 0;
}

/* ONE_FAILURE if this CPU's counters were replaced since the thread last read them, else 0. */
static __always_inline __u64 note_generation(struct thread *thread)
{
	struct fst_cpu *cpu;
	__u32 changed;

	if (!config.nr_counters)
		return 0;
	cpu = this_cpu();
	if (!cpu)
		return 0;
	changed = thread->generation ^ cpu->generation;
	thread->generation = cpu->generation;
	/* No branch: the verifier would walk the loop that follows once for each outcome. */
	return ((0 - (__u64)changed) >> 63) * ONE_FAILURE;
}

/*
 * Keeps the reads of hardware counters out of a call's time: they are slow, and slower for an event
 * whose turn it is. So the time is taken before them at its end, and after them at its beginning.
 */
static __always_inline void take_time_again(struct thread *thread)
{
	__u64 passed = bpf_ktime_get_ns() - thread->read_at;

	thread->read_at += passed;
	for_each_event(e) {
		if (fst_source__is_time(config.events[e].source))
			clock_of(thread, e)->now.count += passed;
	}
}

VERIFIED_ONCE clock_read_once(struct thread *thread)
{
	__u64 time = bpf_ktime_get_ns();
	__u64 replaced;

	if (!thread)
		return 0;
	replaced = READ_ONCE(thread->frozen) ? 0 : note_generation(thread);
	thread->read_gap = time - thread->read_at;
	thread->read_at = time;
	thread->waits_now = thread->stack.waits;

	for_each_event_unrolled(e) {
		struct reading *shift = &thread->stack.shift[e];
		struct reading now = {};

		if (config.events[e].source == FST_SOURCE_COUNTER)
			shift->failures += replaced;
		reading_add(e, &now, shift, 1);
		reading_add(e, &now, &clock_of(thread, e)->offset, 1);
		if (config.events[e].source == FST_SOURCE_WALL_TIME) {
			now.count = time;
		} else if (config.events[e].source == FST_SOURCE_SLEEP_TIME) {
			now.count = thread->waits_now.sleep_ns;
		} else if (config.events[e].source == FST_SOURCE_RUNQUEUE_TIME) {
			now.count = thread->waits_now.runqueue_ns;
		} else if (!READ_ONCE(thread->frozen) && add_cpu_count(thread, e, time, &now, 1)) {
			now.failures += ONE_FAILURE / 2;
			shift->failures += ONE_FAILURE;
		}
		clock_of(thread, e)->now = now;
	}
	if (config.reads_hardware && thread->began)
		take_time_again(thread);
	if (config.reads_hardware)
		note_gap(thread);
	return 0;
}

/* Fills each event's `now`, at most once in a hit. */
static __always_inline void clock_read(struct thread *thread)
{
	if (thread->has_now)
		return;
	thread->has_now = true;

	/* A uprobe program can be preempted between reading a counter and adding the offset. */
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		__u32 before = READ_ONCE(thread->switches);

		clock_read_once(thread);
		if (READ_ONCE(thread->switches) == before)
			return;
	}
	thread->stack.missed_switches++;
}

/* Until clock_resume(), the shifts hold the clock's last reading, and it must not be read. */
static __always_inline void clock_pause(struct thread *thread)
{
	clock_read(thread);
	for_each_event(e)
		thread->stack.shift[e] = clock_of(thread, e)->now;
	thread->has_now = false;
}

static __always_inline void clock_resume(struct thread *thread)
{
	thread->has_now = false;
	clock_read(thread);
	for_each_event(e) {
		struct reading *shift = &thread->stack.shift[e];
		struct reading excess = clock_of(thread, e)->now;

		reading_add(e, &excess, shift, -1);
		reading_add(e, shift, &excess, -1);
	}
	thread->has_now = false;
}

VERIFIED_ONCE clock_freeze(struct thread *thread)
{
	__u64 time = bpf_ktime_get_ns();
	__u64 replaced;

	if (!thread)
		return 0;
	replaced = note_generation(thread);

	for_each_event(e) {
		struct reading *offset = &clock_of(thread, e)->offset;

		if (config.events[e].source == FST_SOURCE_COUNTER)
			offset->failures += replaced;
		if (add_cpu_count(thread, e, time, offset, 1))
			offset->failures += ONE_FAILURE;
	}
	thread->cpu = bpf_get_smp_processor_id();
	thread->frozen_exec_start = current_exec_start();
	thread->frozen_at = time;
	thread->is_waiting = false;
	thread->frozen = true;
	thread->switches++;
	return 0;
}

/* Starts the clock again on this CPU, and counts the switch. */
VERIFIED_ONCE clock_thaw(struct thread *thread)
{
	struct fst_cpu *cpu = this_cpu();
	const __s64 *cost = cpu ? costs_of(cpu, FST_COST_SWITCH) : NULL;
	__u64 time = bpf_ktime_get_ns();

	if (!thread || !cost)
		return 0;
	thread->generation = cpu->generation;

	for_each_event(e) {
		struct reading *offset = &clock_of(thread, e)->offset;
		__u8 source = config.events[e].source;

		if (source == FST_SOURCE_SWITCHES)
			offset->count += 1 - thread->made_way;
		if (source == FST_SOURCE_MIGRATIONS && thread->cpu != bpf_get_smp_processor_id())
			offset->count++;
		if (add_cpu_count(thread, e, time, offset, -1))
			offset->failures += ONE_FAILURE;
		if (is_on_cpu(cpu, e))
			offset->cost += cost[e];
	}
	atomic_add(cpu->charges[FST_COST_SWITCH], 1);
	thread->thawed_at = time;
	thread->frozen = false;
	thread->switches++;
	return 0;
}

/*
 * For the current thread. If it has come back unseen, as on kernels that do not trace every switch,
 * its open calls lack an unknown amount and are lost.
 */
static __always_inline void clock_check_running(struct thread *thread)
{
	if (thread->frozen && thread->frozen_exec_start != current_exec_start()) {
		thread->stack.missed_switches++;
		thread->frozen = false;
	}
}

static __always_inline __s64 present_cost(const struct fst_cpu *cpu, __u64 e, __s64 cost)
{
	return config.events[e].traits & FST_TRAIT_TIME ? fst_drift__apply(&cpu->drift, cost) :
							  cost;
}

/* Charges the open calls with a part of the cost, and with the hit's beginnings and ends. */
VERIFIED_ONCE clock_shift_cost(struct thread *thread, __u64 part, __u64 times, __u64 began,
			       __u64 ended)
{
	struct fst_cpu *cpu = this_cpu();
	const __s64 *each, *begin, *end;

	if (!thread || !cpu)
		return 0;
	each = costs_of(cpu, part);
	begin = costs_of(cpu, FST_COST_BEGIN);
	end = costs_of(cpu, FST_COST_END);
	if (!each || !begin || !end)
		return 0;
	for_each_event_unrolled(e) {
		__s64 cost = times * each[e] + began * begin[e] + ended * end[e];

		if (is_on_cpu(cpu, e))
			thread->stack.shift[e].cost += present_cost(cpu, e, cost);
	}
	return 0;
}

/*
 * Charges a part of a hit's cost, for the open calls to subtract. All of it counts as coming after
 * the hit's reading: what really comes before is the same for every exit of a kind, so calibration
 * puts it in the cost of the entry.
 */
static __always_inline void clock_charge_calls(struct thread *thread, __u64 part, __u64 times,
					       __u64 began, __u64 ended)
{
	struct fst_cpu *cpu = this_cpu();

	barrier_var(part);
	if (!cpu || part >= FST_NR_COSTS)
		return;
	if (!thread->calibrates) {
		atomic_add(cpu->charges[part], times);
		if (began)
			atomic_add(cpu->charges[FST_COST_BEGIN], began);
		if (ended)
			atomic_add(cpu->charges[FST_COST_END], ended);
	}
	if (thread->stack.open)
		clock_shift_cost(thread, part, times, began, ended);
}

static __always_inline void clock_charge(struct thread *thread, __u64 part, __u64 times)
{
	clock_charge_calls(thread, part, times, 0, 0);
}

/* What an event counts from the probe to the true entry or exit, a few instructions away. */
static __always_inline __s64 ahead_of_probe(const struct thread *thread, __u64 e)
{
	__u8 traits = config.events[e].traits;

	if (traits & FST_TRAIT_USER_INSTRUCTIONS)
		return thread->instructions_ahead;
	return traits & FST_TRAIT_USER_BRANCHES ? thread->branches_ahead : 0;
}

/* Adds the reading at the true entry or exit. */
static __always_inline void add_now(struct thread *thread, __u64 e, struct reading *to, __s64 sign)
{
	reading_add(e, to, &clock_of(thread, e)->now, sign);
	to->cost -= sign * FST_COST_ONE * ahead_of_probe(thread, e);
	if (config.has_tail_groups && config.events[e].source == FST_SOURCE_WALL_TIME)
		to->count -= sign * thread->stack.held_ns;
}

#endif
