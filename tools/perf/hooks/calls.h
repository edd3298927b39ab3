/* SPDX-License-Identifier: GPL-2.0 */
/* The beginning and the end of a call, and its sums. */
#ifndef FST_HOOKS_CALLS_H
#define FST_HOOKS_CALLS_H

#include "counting.h"

#define FRAME_SIZE ((__u32)sizeof(struct fst_hook_frame))

hot struct fst_hook_frame *top_frame(const struct fst_hook_state *state)
{
	return at(state->top);
}

hot __u32 frame_below(__u32 frame)
{
	return fst_arena__frame_below(arena, config.arena_mask, frame);
}

/* As site_count() in bpf/user.bpf.h. */
hot void count_entry(struct fst_record *record, __u64 address, __u32 flags)
{
	record->tallies[FST_CALLS]++;
	record->tallies[FST_CALLS_OUTERMOST]++;
	record->tallies[FST_CALLS_RETURNED]++;
	if (address < record->highest_entry || (flags & FST_HOOK_TAIL_CYCLE))
		record->tallies[FST_CALLS_MAYBE_NESTED]++;
	else
		record->highest_entry = address;
}

/* Or the lookup would run beside the function's last instructions, and cost less or more. */
hot bool fence_before_exit(const struct fst_hook_site *site)
{
	if (!config.reads_clock || live.period > 1 || (site->flags & FST_HOOK_SHARED_EXIT))
		return false;
	fence();
	return true;
}

/* As fst_bucket__of(), which avoids branches for the sake of BPF's verifier. */
hot __u32 bucket_of(__u64 value)
{
	__u32 shift = 63 - __builtin_clzll(value | FST_BUCKETS_PER_OCTAVE) - FST_BUCKET_BITS;
	__u32 bucket = (shift << FST_BUCKET_BITS) + (value >> shift);

	return bucket < FST_NR_BUCKETS ? bucket : FST_NR_BUCKETS - 1;
}

hot void series_add(struct fst_series *series, __u64 raw, __u64 cost, __u64 weight)
{
	__u64 value = fst_hook_cost__take_off(raw, cost);
	__u32 bucket = bucket_of(value), *page = &series->pages[bucket >> FST_BUCKET_BITS];

	series->calls += weight;
	series->raw += raw * weight;
	series->cost += cost * weight;
	if (unlikely(~value > series->inverted_min))
		series->inverted_min = ~value;
	if (unlikely(value > series->max))
		series->max = value;
	if (unlikely(!*page))
		*page = allocate(FST_ARENA_UNIT);
	if (likely(*page))
		((__u64 *)at(*page))[bucket % FST_BUCKETS_PER_OCTAVE] += weight;
	else
		series->unbucketed += weight;
}

hot __u64 ticks_to_ns(__s64 ticks)
{
	return fst_ticks_to_ns(ticks, live.ns_per_tick);
}

/* At the end of a timed call. How cold its hooks ran cannot be seen, but the gap before bounds it. */
hot void note_gap(struct fst_record *record, __u64 ticks)
{
	__u64 gap = ticks_to_ns(record->start.ticks - record->last_end);

	record->gaps_ns +=
		FST_SHORT_GAP_WEIGHT * (gap < FST_SHORT_GAP_NS ? gap : FST_SHORT_GAP_NS) +
		(gap < FST_LONG_GAP_NS ? gap : FST_LONG_GAP_NS);
	record->last_end = ticks;
}

cold void copy_start(struct fst_record *record, const struct fst_stamp *now)
{
	for (__u32 i = 0; i < config.nr_totals; i++)
		record->start.totals[i] = now->totals[i];
	record->start.word = now->word;
}

/* Moves what has passed since `start` to `spent`. */
cold void pause_call(struct fst_record *record, const struct fst_stamp *now)
{
	if (record->is_paused)
		return;
	record->is_paused = true;
	record->spent.ticks += now->ticks - record->start.ticks;
	record->spent.overhead += now->overhead - record->start.overhead;
	for (__u32 i = 0; i < config.nr_totals; i++)
		record->spent.totals[i] += now->totals[i] - record->start.totals[i];
}

cold void resume_call(struct fst_record *record, const struct fst_stamp *now)
{
	copy_start(record, now);
	record->start.ticks = now->ticks;
	record->start.overhead = now->overhead;
	record->is_paused = false;
}

cold void add_waits(struct fst_series *series, struct fst_waits waits, __u64 weight)
{
	series_add(&series[FST_SERIES_RUNQUEUE], waits.runqueue_ns, 0, weight);
	series_add(&series[FST_SERIES_SLEEP(config.nr_totals)], waits.sleep_ns, 0, weight);
}

/* Adds a call that met an event, or was paused. Returns how it has ended after all. */
cold __u32 add_spent(struct fst_record *record, const struct fst_stamp *now, __u32 end)
{
	struct fst_stamp *spent = &record->spent;
	__u64 wall, off_cpu, events = 0;
	struct fst_series *series;

	pause_call(record, now);
	wall = ticks_to_ns(spent->ticks);
	off_cpu = spent->totals[FST_TOTAL_OFF_CPU];
	for (__u32 i = 0; i < config.nr_totals; i++)
		events |= spent->totals[i];
	if (events && !record->series)
		record->series = allocate(FST_NR_SERIES(config.nr_totals) * sizeof(*series));
	series = at(record->series);
	if (!events) {
		series_add(&record->quiet, wall, spent->overhead, record->weight);
	} else if (spent->totals[FST_TOTAL_UNSEEN]) {
		end = FST_LOST_MISSED_SWITCH;
	} else if (!record->series) {
		end = FST_LOST_NO_MEMORY;
	} else {
		spent->totals[FST_SERIES_WALL] = wall;
		spent->totals[FST_SERIES_CPU] = wall > off_cpu ? wall - off_cpu : 0;
		for (__u32 i = 0; i < config.nr_totals; i++) {
			if (i != FST_SERIES_RUNQUEUE)
				series_add(&series[i], spent->totals[i],
					   i <= FST_SERIES_CPU ? spent->overhead : 0,
					   record->weight);
		}
		if (off_cpu)
			add_waits(series,
				  fst_waits__split(wall - spent->totals[FST_SERIES_CPU],
						   spent->totals[FST_TOTAL_RUNQUEUE]),
				  record->weight);
	}
	return end;
}

cold void clear_spent(struct fst_record *record)
{
	record->spent.ticks = record->spent.overhead = 0;
	for (__u32 i = 0; i < config.nr_totals; i++)
		record->spent.totals[i] = 0;
	record->is_paused = false;
}

/* Ends a number of the record's open calls. For the outermost, the clocks must have been read. */
hot void end_calls(struct fst_hook_state *state, struct fst_record *record, __u32 calls, __u32 end)
{
	const struct fst_stamp *now = &state->now;

	if (unlikely(record->depth < calls))
		return;
	record->depth -= calls;
	if (!record->depth && record->weight) {
		__u32 outermost_end = end;

		stop_counts(state, record);
		note_gap(record, now->ticks);
		if (likely(end < FST_FIRST_LOSS && now->word == record->start.word && now->word &&
			   !config.self)) {
			series_add(&record->quiet, ticks_to_ns(now->ticks - record->start.ticks),
				   now->overhead - record->start.overhead, record->weight);
		} else {
			if (end < FST_FIRST_LOSS)
				outermost_end = add_spent(record, now, end);
			clear_spent(record);
		}
		end_counts(record, outermost_end >= FST_FIRST_LOSS);
		record->timed += outermost_end < FST_FIRST_LOSS;
		record->tallies[outermost_end]++;
		calls--;
	}
	record->tallies[end] += calls;
}

cold __u32 next_sample(struct fst_hook_state *state, struct fst_record *record)
{
	__u64 most = record->tallies[FST_CALLS_OUTERMOST] / FST_CALLS_FOR_EACH_TIMED + 1;
	__u32 period = live.period, weight = record->next_weight ?: 1;
	__u64 random = state->random;

	if (period > most)
		period = most;
	random ^= random << 13;
	random ^= random >> 7;
	random ^= random << 17;
	state->random = random;
	record->countdown = (random >> 32) * (2 * (__u64)period - 1) >> 32;
	record->next_weight = period;
	return weight;
}

/* Counts an outermost call. */
hot void open_call(struct fst_hook_state *state, struct fst_record *record)
{
	record->tallies[FST_CALLS_OUTERMOST]++;
	if (!config.reads_clock) {
		record->weight = 0;
	} else if (record->countdown) {
		record->countdown--;
		record->weight = 0;
	} else if (likely(live.period <= 1 && record->next_weight <= 1)) {
		record->weight = 1;
	} else {
		record->weight = next_sample(state, record);
	}
}

/* As little as possible may follow the clock's reading, since that falls within the call. */
hot void start_clocks(struct hit *hit, struct fst_record *record)
{
	struct fst_hook_state *state = hit->state;

	start_counts(state, record);
	if (unlikely(record->start.word != state->now.word))
		copy_start(record, &state->now);
	state->until_gauge -= !!state->until_gauge;
	charge(state, FST_HOOK_COST_OUTSIDE);
	record->start.overhead = state->now.overhead;
	charge(state, live.period > 1 ? FST_HOOK_COST_SAMPLED : FST_HOOK_COST_INSIDE);
	if (unlikely(!read_clocks(state, hit->place)))
		copy_start(record, &state->now);
	record->start.ticks = state->now.ticks;
}

#endif
