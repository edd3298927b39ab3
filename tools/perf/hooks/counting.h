/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads a call's counters, in the build with READS_COUNTERS. That is by rdpmc where the process has
 * the permit and every counter is on the PMU, and otherwise by ringing for BPF. Both give the CPU's
 * counter plus the thread's offset, so a call can begin one way and end the other.
 *
 * The clock is read inside these readings, so that a time holds neither.
 */
#ifndef FST_HOOKS_COUNTING_H
#define FST_HOOKS_COUNTING_H

#include "thread.h"

#if READS_COUNTERS

hot void series_add(struct fst_series *series, __u64 raw, __u64 cost, __u64 weight);

struct readings {
	struct fst_reading of[FST_HOOK_MAX_COUNTERS];
	bool is_by_rdpmc;
};

hot const volatile struct fst_thread_counts *thread_counts(void)
{
	return (void *)(base() + config.counters.threads_offset +
			this_run()->slot * (__u64)config.counters.thread_size);
}

/* What a counter has counted of the hooks, up to a point in this one. */
hot __u64 cost_so_far(__u32 counter, struct executed executed, __u64 faults)
{
	const volatile __s64 *each = live.counter_costs[counter].each;
	const struct run *run = this_run();
	const __u64 *ledger = run->ledger;

	return each[FST_WORK_INSTRUCTIONS] *
		       (ledger[FST_WORK_INSTRUCTIONS] + executed.instructions +
			run->to_reading.instructions) +
	       each[FST_WORK_BRANCHES] *
		       (ledger[FST_WORK_BRANCHES] + executed.branches + run->to_reading.branches) +
	       each[FST_WORK_HOOKS] * ledger[FST_WORK_HOOKS] +
	       each[FST_WORK_RINGS] * (ledger[FST_WORK_RINGS] + run->rings) +
	       each[FST_WORK_RDPMCS] * (ledger[FST_WORK_RDPMCS] + run->rdpmcs) +
	       each[FST_WORK_FAULTS] * faults;
}

/* Returns false if BPF did not answer, or has answered a signal handler since. */
hot bool ring_for_counts(struct readings *now)
{
	const volatile struct fst_thread_counts *thread = thread_counts();
	__u64 rings = thread->rings;
	struct executed executed = ring_counter_bell(this_run()->slot);

	for (__u32 c = 0; c < config.counters.nr; c++) {
		const volatile struct fst_count *rung = &thread->counts[c].rung;

		now->of[c] = (struct fst_reading){
			{ rung->count, rung->enabled, rung->stopped, rung->failures },
			cost_so_far(c, executed, thread->rung_faults),
		};
	}
	note_ring();
	return thread->rings == rings + 1;
}

#ifdef __x86_64__
/* The permit's page is the only one that a child of fork has, so it comes first. */
hot bool may_use_rdpmc(const struct fst_hook_state *state)
{
	const volatile struct fst_rdpmc_permit *permit =
		(void *)(base() + config.counters.permit_offset);

	/* Without a word, the thread may have lost the right to rdtsc. */
	return config.counters.permit_offset && permit->is_granted && state->now.word;
}

enum attempt {
	READ,
	INTERRUPTED,
	NOT_ON_PMU,
};

/* As the comment on struct perf_event_mmap_page has it. An index that has gone stale cannot fault. */
hot enum attempt read_event_page(const volatile struct perf_event_mmap_page *page, __u64 ticks,
				 struct fst_count *now, struct executed *executed)
{
	__u32 lock = page->lock, index = page->index, unused_bits = (64 - page->pmc_width) % 64;

	if (!index || !page->cap_user_rdpmc || !page->cap_user_time)
		return NOT_ON_PMU;
	now->stopped = page->time_enabled - page->time_running;
	now->enabled = page->time_enabled + page->time_offset +
		       (__u64)((unsigned __int128)ticks * page->time_mult >> page->time_shift % 64);
	now->count = page->offset;
	now->count += (__s64)(read_pmc(index - 1, executed) << unused_bits) >> unused_bits;
	return page->lock == lock ? READ : INTERRUPTED;
}

hot enum attempt read_by_rdpmc(struct readings *now)
{
	const volatile struct fst_thread_counts *thread = thread_counts();
	__u64 sequence = thread->sequence, faults = thread->faults, ticks = glimpse_ticks(), page;
	__u32 cpu = thread->cpu - 1;

	if (cpu >= config.counters.nr_cpus || cpu != cpu_number())
		return thread->sequence == sequence ? NOT_ON_PMU : INTERRUPTED;
	page = base() + config.counters.permit_offset +
	       (1 + (__u64)cpu * config.counters.nr) * FST_EVENT_PAGE_SIZE;
	for (__u32 c = 0; c < config.counters.nr; c++, page += FST_EVENT_PAGE_SIZE) {
		const volatile struct fst_count *offset = &thread->counts[c].offset;
		struct executed executed;
		struct fst_count on_cpu;
		enum attempt attempt = read_event_page((void *)page, ticks, &on_cpu, &executed);

		if (attempt != READ)
			return attempt;
		now->of[c] = (struct fst_reading){
			{ offset->count + on_cpu.count, offset->enabled + on_cpu.enabled,
			  offset->stopped + on_cpu.stopped, offset->failures },
			cost_so_far(c, executed, faults),
		};
	}
	this_run()->rdpmcs++;
	return thread->sequence == sequence && thread->faults == faults ? READ : INTERRUPTED;
}

hot bool try_rdpmc(const struct fst_hook_state *state, struct readings *now)
{
	enum attempt attempt = may_use_rdpmc(state) ? INTERRUPTED : NOT_ON_PMU;

	for (int i = 0; i < MAX_TRIES && attempt == INTERRUPTED; i++)
		attempt = read_by_rdpmc(now);
	return attempt == READ;
}
#else
#define try_rdpmc(state, now) false
#endif

static __attribute__((noinline)) void read_counters(struct fst_hook_state *state,
						    struct readings *now)
{
	const volatile __u64 *hooks = &this_run()->ledger[FST_WORK_HOOKS];

	for (int i = 0; i < MAX_TRIES; i++) {
		/* The ledger must have a signal handler's hooks if and only if the counts do. */
		__u64 hooks_before = *hooks;
		bool is_read = now->is_by_rdpmc = try_rdpmc(state, now);

		if (!is_read) {
			is_read = ring_for_counts(now);
			state->now.overhead += live.ring_cost;
		}
		barrier();
		if (is_read && *hooks == hooks_before)
			return;
	}
	for (__u32 c = 0; c < config.counters.nr; c++)
		now->of[c] = (struct fst_reading){ .count.failures = ~*hooks };
}

/* NULL without memory. */
hot struct fst_call_counts *counts_of(const struct fst_record *record)
{
	__u32 offset = ONCE(record->counts);

	return offset ? at(offset) : NULL;
}

hot void allocate_counts(struct fst_record *record)
{
	if (unlikely(!record->counts))
		record->counts = allocate(config.counters.nr * sizeof(struct fst_call_counts));
}

/* An assignment could become a call of memcpy(). */
hot void copy_reading(volatile struct fst_reading *to, const struct fst_reading *from)
{
	to->count.count = from->count.count;
	to->count.enabled = from->count.enabled;
	to->count.stopped = from->count.stopped;
	to->count.failures = from->count.failures;
	to->cost = from->cost;
}

hot void resume_counts(struct fst_record *record, const struct readings *now)
{
	struct fst_call_counts *counts = counts_of(record);

	for (__u32 c = 0; counts && c < config.counters.nr; c++)
		copy_reading(&counts[c].start, &now->of[c]);
	record->is_counting = true;
}

static __attribute__((noinline)) void pause_counts(struct fst_record *record,
						   const struct readings *now)
{
	struct fst_call_counts *counts = counts_of(record);

	for (__u32 c = 0; counts && c < config.counters.nr; c++)
		fst_call_counts__spend(&counts[c], &now->of[c],
				       live.counter_costs[c].inside[now->is_by_rdpmc]);
	record->is_counting = false;
}

static __attribute__((noinline)) void start_counts(struct fst_hook_state *state,
						   struct fst_record *record)
{
	struct readings now;

	allocate_counts(record);
	read_counters(state, &now);
	resume_counts(record, &now);
}

static __attribute__((noinline)) void stop_counts(struct fst_hook_state *state,
						  struct fst_record *record)
{
	__u64 overhead = state->now.overhead;
	struct readings now;

	if (!record->is_counting)
		return;
	read_counters(state, &now);
	pause_counts(record, &now);
	/* The call's time ended before that. */
	record->start.overhead += state->now.overhead - overhead;
}

/* --self: from one record to another, each of which may be 0. */
static __attribute__((noinline)) void move_counts(struct fst_hook_state *state, __u32 before,
						  __u32 after)
{
	struct readings now;

	if (before == after)
		return;
	if (after)
		allocate_counts(at(after));
	read_counters(state, &now);
	if (before && ((struct fst_record *)at(before))->is_counting)
		pause_counts(at(before), &now);
	if (after)
		resume_counts(at(after), &now);
}

/* Moves the start of an open call to another record. */
hot void hand_over_counts(struct fst_record *from, struct fst_record *to)
{
	struct fst_call_counts *started = counts_of(from), *counts;

	if (started)
		allocate_counts(to);
	counts = counts_of(to);
	for (__u32 c = 0; started && counts && c < config.counters.nr; c++)
		copy_reading(&counts[c].start, &started[c].start);
	to->is_counting = from->is_counting;
	from->is_counting = false;
}

hot void add_count(struct fst_call_counts *counts, __u64 weight)
{
	struct fst_counted_call call = fst_reading__as_call(counts->spent);

	if (call.has_failed) {
		counts->failed += weight;
		return;
	}
	counts->raw += call.raw * weight;
	counts->cost += call.cost * weight;
	counts->enabled += call.enabled * weight;
	counts->running += call.running * weight;
	if (call.has_value)
		series_add(&counts->values, call.value, 0, weight);
	else
		counts->never_ran += weight;
}

/* Adds up a call whose counts have been stopped, unless it is lost. */
static __attribute__((noinline)) void end_counts(struct fst_record *record, bool is_lost)
{
	struct fst_call_counts *counts = counts_of(record);

	for (__u32 c = 0; counts && c < config.counters.nr; c++) {
		if (!is_lost)
			add_count(&counts[c], record->weight);
		copy_reading(&counts[c].spent, &(struct fst_reading){});
	}
	record->uncounted += !counts && !is_lost ? record->weight : 0;
}

#else
#define start_counts(state, record) ((void)0)
#define stop_counts(state, record) ((void)0)
#define move_counts(state, before, after) ((void)0)
#define hand_over_counts(from, to) ((void)0)
#define end_counts(record, is_lost) ((void)0)
#endif

#endif
