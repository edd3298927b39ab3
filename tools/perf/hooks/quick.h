/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The usual entry and exit: of a thread that has met no event since its last hook, with nothing
 * unusual on its stack. The thunks try these first. They call nothing, so they save few registers,
 * and they change nothing unless they return true.
 */
#ifndef FST_HOOKS_QUICK_H
#define FST_HOOKS_QUICK_H

#include "callees.h"
#include "keys.h"

#if READS_COUNTERS
/* Here hooks.c tries them, and they leave it every timed call. */
#define QUICK_HOOK(name) hot bool name(__u32 number, __u64 sp)
#else
#define QUICK_HOOK(name)                                    \
	QUICK_CONVENTION bool name(__u32 number, __u64 sp); \
	QUICK_CONVENTION bool name(__u32 number, __u64 sp)
#endif

/* The thread's state, now busy; or NULL. */
hot struct fst_hook_state *quick_begin(__u64 word, __u64 address)
{
	__u32 offset = arena->states[slot_of(word)];
	struct fst_hook_state *state = at(offset);

	if (unlikely(!is_current(word) || !offset || state->busy))
		return NULL;
	note_thread(slot_of(word), state);
	ONCE(state->busy) = address;
	barrier();
	return state;
}

hot bool quick_end(struct fst_hook_state *state, bool is_done)
{
	if (likely(is_done))
		state->hits++;
	barrier();
	ONCE(state->busy) = 0;
	return is_done;
}

hot bool quick_enter(struct fst_hook_state *state, const struct fst_hook_site *site, __u64 word,
		     __u64 address, __u64 sp, __u32 context)
{
	__u32 function = state->records[context], offset = function,
	      frame = state->top + FRAME_SIZE;
	struct fst_record *record = at(offset);
	bool is_outermost = false, is_nested;

	if (unlikely(!offset || !live.active || !live.admitting))
		return false;
	if (site->flags & FST_HOOK_COUNTS) {
		count_entry(record, address, site->flags);
		charge(state, FST_HOOK_COST_IDLE);
		return true;
	}
	if (unlikely(top_frame(state)->address <= address || (site->flags & FST_HOOK_PART) ||
		     !(frame % FST_ARENA_UNIT) || live.max_calls))
		return false;
	offset = record_at_entry(state, site, function, sp, false);
	if (unlikely(!offset))
		return false;
	record = at(offset);
	is_nested = is_open(function) || is_rejected(offset);
	note_nesting(function, offset, !is_nested);
	note_node(record, context);
	*(struct fst_hook_frame *)at(frame) =
		(struct fst_hook_frame){ address, offset, site->flags, 0 };
	if (is_nested) {
		charge(state, FST_HOOK_COST_UNTIMED);
	} else if (record->countdown || !config.reads_clock) {
		record->countdown -= config.reads_clock;
		record->weight = 0;
		is_outermost = true;
		charge(state, FST_HOOK_COST_UNTIMED);
	} else {
		__u64 overhead = state->now.overhead + cost_of(state, FST_HOOK_COST_OUTSIDE);

		if (READS_COUNTERS)
			return false;
		if (unlikely(!state->until_gauge || record->start.word != word || live.period > 1 ||
			     record->next_weight > 1))
			return false;
		record->weight = 1;
		record->start.overhead = overhead;
		overhead += cost_of(state, FST_HOOK_COST_INSIDE);
		record->start.ticks = read_ticks();
		if (unlikely(!is_current(word)))
			return false;
		state->now.overhead = overhead;
		state->until_gauge--;
		record->tallies[FST_CALLS]++;
		record->tallies[FST_CALLS_OUTERMOST]++;
		barrier();
		record->depth = 1;
		state->top = frame;
		/* Or the function would start before the clock was read. */
		fence();
		return true;
	}
	record->tallies[FST_CALLS]++;
	record->tallies[FST_CALLS_OUTERMOST] += is_outermost;
	/* In case a signal handler jumps out of here; see recount_depth(). */
	barrier();
	record->depth++;
	state->top = frame;
	return true;
}

hot bool quick_enter_tree(struct fst_hook_state *state, const struct fst_hook_site *site,
			  __u64 word, __u64 address, __u64 sp)
{
	bool is_callee = !is_root(site->context);
	__u32 node, context;

	if (unlikely(top_frame(state)->address <= address) &&
	    (top_frame(state)->address < address ||
	     !(top_frame(state)->flags & FST_HOOK_TAIL_CALLS)))
		return false;
	node = choose_callee(state, site->context);
	context = node | site->context * !is_callee;
	asm("" : "+r"(context));
	if (likely(!!node == is_callee))
		return quick_enter(state, site, word, address, sp, context);
	if (unlikely(node || state->dropped))
		return false;
	charge(state, FST_HOOK_COST_IDLE);
	return true;
}

hot bool quick_exit(struct fst_hook_state *state, const struct fst_hook_site *site, __u64 word,
		    __u64 address, bool is_fenced, __u64 sp)
{
	const struct fst_hook_frame *frame = top_frame(state);
	struct fst_record *record = at(frame->record), *sums = record;
	__u32 below = frame_below(state->top);
	bool is_timed;
	__u64 ticks = 0;

	if (unlikely(!live.active))
		return false;
	if (frame->address > address && likely(!state->dropped)) {
		charge(state, FST_HOOK_COST_IDLE);
		return true;
	}
	if (unlikely(frame->address != address || frame->repeats || !record->depth ||
		     ((struct fst_hook_frame *)at(below))->address <= address))
		return false;
	if (unlikely(site->flags & FST_HOOK_INLINED) &&
	    ((site->flags & FST_HOOK_UNWINDS) ||
	     !is_inlined_call(frame, state->records[site->context])))
		return false;
	is_timed = record->weight && record->depth == 1;
	if (is_timed) {
		if (READS_COUNTERS || unlikely(record->start.word != word))
			return false;
		ticks = is_fenced ? glimpse_ticks() : read_ticks();
		if (unlikely(!is_current(word)))
			return false;
	}
	if (is_pending(frame->record)) {
		__u32 settled =
			site->flags & FST_HOOK_CUTS_TAIL ?
				0 :
				record_at_end(state, frame->record, true, read_result(sp), false);

		if (unlikely(!settled))
			return false;
		sums = at(settled);
		count_settled(frame->record, sums);
		sums->start.ticks = record->start.ticks;
		barrier();
		sums->tallies[FST_CALLS_RETURNED]++;
	}
	if (is_timed) {
		series_add(&sums->quiet, ticks_to_ns(ticks - record->start.ticks),
			   state->now.overhead - record->start.overhead, record->weight);
		note_gap(sums, ticks);
		sums->timed++;
	}
	if (unlikely(site->flags & FST_HOOK_CUTS_TAIL))
		record->tallies[FST_CALLS_CUT]++;
	record->depth--;
	state->top = below;
	barrier();
	record->tallies[FST_CALLS_RETURNED]++;
	return true;
}

QUICK_HOOK(fst_quick_enter)
{
	const struct fst_hook_site *site = &fst_runtime.sites[number];
	__u64 address = sp + site->frame_offset, word;
	struct fst_hook_state *state;

	if (unlikely(!live.active || config.self))
		return !live.active;
	word = hinted_word(address);
	state = quick_begin(word, address);
	if (HAS_TREE)
		return state && quick_end(state, quick_enter_tree(state, site, word, address, sp));
	return state &&
	       quick_end(state, quick_enter(state, site, word, address, sp, site->context));
}

/* Most of a callee's exits may be outside the tree, and a fence costs real code more than a stub. */
hot bool may_end_call(__u64 address)
{
	return !HAS_TREE ||
	       top_frame(at(arena->states[slot_of(hinted_word(address))]))->address <= address;
}

QUICK_HOOK(fst_quick_exit)
{
	const struct fst_hook_site *site = &fst_runtime.sites[number];
	__u64 address = sp + site->frame_offset, word;
	struct fst_hook_state *state;
	bool is_fenced;

	if (unlikely(!live.active || config.self))
		return !live.active;
	is_fenced = may_end_call(address) && fence_before_exit(site);
	word = hinted_word(address);
	state = quick_begin(word, address);
	return state && quick_end(state, quick_exit(state, site, word, address, is_fenced, sp));
}

#endif
