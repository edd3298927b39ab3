// SPDX-License-Identifier: GPL-2.0
/* Tells thunks.S where things are, as symbols for the linker. */
#include <stddef.h>

#include "arena.h"

#define DEFINE(name, value) asm(".globl " #name "; .set " #name ", %c0" ::"i"((long)(value)))
#define IN_RUNTIME(name, field) DEFINE(name, offsetof(struct fst_runtime, field))
#define IN_STATE(name, field) DEFINE(name, offsetof(struct fst_hook_state, field))
#define IN_RECORD(name, field) DEFINE(name, offsetof(struct fst_record, field))

/* What it has written out as numbers. */
_Static_assert(sizeof(struct fst_hook_site) == 32 && offsetof(struct fst_hook_site, flags) == 2 &&
		       offsetof(struct fst_hook_site, frame_offset) == 4,
	       "a site");
_Static_assert(sizeof(struct fst_hook_frame) == 16 &&
		       offsetof(struct fst_hook_frame, record) == 8 &&
		       offsetof(struct fst_hook_frame, repeats) == 14 && FST_ARENA_UNIT == 256,
	       "a frame");
_Static_assert(offsetof(struct fst_record, weight) == offsetof(struct fst_record, depth) + 4,
	       "a record");
_Static_assert(sizeof(struct fst_thread_totals) == 1 << 8 && FST_HINT_BITS == 12 &&
		       FST_HOOK_STACK_GAP == 136,
	       "a thread");

__attribute__((used, section(".discard"))) static void define_offsets(void)
{
	DEFINE(HINTS, -FST_RUNTIME_OFFSET);
	DEFINE(THREAD_WORDS,
	       offsetof(struct fst_published, threads[0].word) - sizeof(struct fst_published));
	DEFINE(SLOT_MASK, FST_HOOK_MAX_SLOTS - 1);
	DEFINE(STATES, offsetof(struct fst_arena, states));
	DEFINE(ONLY_COUNTS, FST_HOOK_COUNTS);
	DEFINE(UNUSUAL_ENTRY, FST_HOOK_COUNTS | FST_HOOK_PART | FST_HOOK_TAIL_CYCLE);
	DEFINE(UNUSUAL_EXIT, (FST_HOOK_CUTS_TAIL | FST_HOOK_INLINED) << 16);
	IN_RUNTIME(ACTIVE, control.active);
	IN_RUNTIME(ADMITTING, control.admitting);
	IN_RUNTIME(PERIOD, control.period);
	IN_RUNTIME(UNTIMED_COST, control.costs[FST_HOOK_COST_UNTIMED]);
	IN_RUNTIME(IDLE_COST, control.costs[FST_HOOK_COST_IDLE]);
	IN_RUNTIME(UNTIMED_ABOVE, config.untimed_above);
	IN_RUNTIME(ARENA_OFFSET, config.arena_offset);
	IN_RUNTIME(ARENA_MASK, config.arena_mask);
	IN_RUNTIME(SITES, sites);
	IN_STATE(BUSY, busy);
	IN_STATE(TOP, top);
	IN_STATE(DROPPED, dropped);
	IN_STATE(HITS, hits);
	IN_STATE(OVERHEAD, now.overhead);
	IN_STATE(UNTIMED_DRIFT, drift[FST_HOOK_COST_UNTIMED]);
	IN_STATE(IDLE_DRIFT, drift[FST_HOOK_COST_IDLE]);
	IN_STATE(RECORDS, records);
	IN_RECORD(DEPTH, depth);
	IN_RECORD(COUNTDOWN, countdown);
	IN_RECORD(HIGHEST_ENTRY, highest_entry);
	IN_RECORD(CALLS, tallies[FST_CALLS]);
	IN_RECORD(OUTERMOST, tallies[FST_CALLS_OUTERMOST]);
	IN_RECORD(RETURNED, tallies[FST_CALLS_RETURNED]);
	IN_RECORD(MAYBE_NESTED, tallies[FST_CALLS_MAYBE_NESTED]);
}
