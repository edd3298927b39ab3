/* SPDX-License-Identifier: GPL-2.0 */
/* Contexts between a start and a stop. Nested starts count as recursion does. */
#ifndef FST_PAIRS_BPF_H
#define FST_PAIRS_BPF_H

#include "calls.bpf.h"

/* A start that is not counted must still use up the stop that belongs to it. */
static __always_inline void pair_start(struct thread *thread, __u64 pair, bool ignored)
{
	__u32 *history = &thread->stack.ignored_starts[pair];

	if (ignored || !call_begin(thread, pair, false)) {
		*history = *history << 1 | 1;
		return;
	}
	*history <<= 1;
}

static __always_inline void pair_stop(struct thread *thread, __u64 pair, bool starts_too)
{
	__u32 *history = &thread->stack.ignored_starts[pair];
	struct record *record = find_record(&thread->stack, pair);
	bool ignored = *history & 1;

	*history >>= 1;
	if (ignored)
		return;
	if (record && record->depth)
		call_end(thread, pair, 1, FST_CALLS_RETURNED, false);
	else if (!starts_too && switches.admitting && is_in_scope(thread))
		tally(plain_block(pair), FST_STOPS_UNMATCHED, 1);
}

/* Where one event is both, the stop comes first: it ends one call and begins the next. */
VERIFIED_ONCE pair_trigger(struct thread *thread, __u64 pair, __u32 ignores_start)
{
	bool starts;

	if (!thread || thread->calibrates || pair >= FST_MAX_PAIRS)
		return 0;
	starts = thread->triggers.starts >> pair & 1;
	if (thread->triggers.stops >> pair & 1)
		pair_stop(thread, pair, starts);
	if (starts)
		pair_start(thread, pair, ignores_start);
	return 0;
}

/* Acts on thread->triggers, and clears them. */
VERIFIED_ONCE pairs_trigger(struct thread *thread)
{
	if (!thread)
		return 0;
	for (__u64 pair = 0; pair < FST_MAX_PAIRS && pair < config.nr_pairs; pair++)
		pair_trigger(thread, pair, false);
	thread->triggers = (struct fst_triggers){};
	return 0;
}

VERIFIED_ONCE pairs_finish(struct thread *thread, __u32 end)
{
	if (!thread)
		return 0;
	for (__u32 pair = 0; pair < FST_MAX_PAIRS && pair < config.nr_pairs; pair++) {
		struct record *record = find_record(&thread->stack, pair);

		if (record && record->depth)
			call_end(thread, pair, record->depth, end, false);
		thread->stack.ignored_starts[pair] = 0;
	}
	return 0;
}

#endif
