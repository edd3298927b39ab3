/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks' cost follows the speed of the core, which changes by a third with its frequency or its
 * other thread. So now and then a thread makes a few calls of nothing, through the real hooks, and
 * compares them with the same calls in calibration:
 *
 *	the cost inside a call moves by as much as the gauge's inside has
 *	the other costs move in proportion to the gauge's outside
 */
#ifndef FST_HOOKS_GAUGE_H
#define FST_HOOKS_GAUGE_H

#include "calls.h"

#define GAUGE_CALLS 5
#define LEAST_GAUGE_GAP 64
#define MOST_GAUGE_GAP 1024

hot __u32 median_of(__u32 values[GAUGE_CALLS])
{
	for (int i = 0; i <= GAUGE_CALLS / 2; i++) {
		for (int j = i + 1; j < GAUGE_CALLS; j++) {
			__u32 lower = values[j] < values[i] ? values[j] : values[i];

			values[j] ^= values[i] ^ lower;
			values[i] = lower;
		}
	}
	return values[GAUGE_CALLS / 2];
}

/* Halfway from the old reading, and never past twice it, which would be an interrupt's doing. */
hot __u32 smooth(__u32 old, __u32 reading)
{
	return old ? (old + (reading < 2 * old ? reading : 2 * old)) / 2 : reading;
}

hot void set_drift(struct fst_hook_state *state, bool has_period)
{
	struct fst_gauge usual = { live.gauges[has_period].inside,
				   live.gauges[has_period].outside };

	for (int i = 0; usual.outside && i < FST_NR_HOOK_COSTS; i++) {
		__s64 cost = live.costs[i], now;

		if (i == FST_HOOK_COST_INSIDE || i == FST_HOOK_COST_SAMPLED)
			now = cost + state->gauge.inside - usual.inside;
		else
			now = (__u64)cost * state->gauge.outside / usual.outside;
		state->drift[i] = (__s32)((now > 0 ? now : 0) - cost);
	}
}

/* The state must not be busy. A thread that meets an event meanwhile just tries again later. */
static __attribute__((noinline)) void read_gauge(struct fst_hook_state *state, __u64 word)
{
	__u32 inside[GAUGE_CALLS], outside[GAUGE_CALLS], context = config.nr_contexts - 1;
	__u64 overhead = state->now.overhead, first, last;
	bool has_period = live.period > 1;
	struct fst_record *record;

	state->gauge_gap =
		state->gauge_gap < MOST_GAUGE_GAP / 2 ? 2 * state->gauge_gap : MOST_GAUGE_GAP;
	state->gauge_gap = state->gauge_gap ?: LEAST_GAUGE_GAP;
	state->until_gauge = state->gauge_gap;
	if (!is_current(word))
		return;
	first = read_ticks();
	call_nothing();
	record = at(state->records[context]);
	for (int i = 0; i < GAUGE_CALLS; i++) {
		__u64 raw = record->quiet.raw, calls = record->quiet.calls, before;

		if (record == at(0) || !is_current(word))
			return;
		record->countdown = record->next_weight = 0;
		before = read_ticks();
		call_nothing();
		if (!is_current(word) || record->quiet.calls != calls + 1)
			return;
		last = read_ticks();
		inside[i] = (record->quiet.raw - raw) << FST_HOOK_COST_SHIFT;
		outside[i] = (ticks_to_ns(last - before) << FST_HOOK_COST_SHIFT) - inside[i];
	}
	if (state->gauge_has_period != has_period)
		state->gauge = (struct fst_gauge){};
	state->gauge_has_period = has_period;
	state->gauge.inside = smooth(state->gauge.inside, median_of(inside));
	state->gauge.outside = smooth(state->gauge.outside, median_of(outside));
	set_drift(state, has_period);
	/* The calls around this one are charged what it really took. */
	if (live.costs[FST_HOOK_COST_OUTSIDE] && is_current(word))
		state->now.overhead = overhead + (ticks_to_ns(last - first) << FST_HOOK_COST_SHIFT);
}

#endif
