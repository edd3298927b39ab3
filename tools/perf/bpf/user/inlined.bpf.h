/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls of inlined copies. They have their holder's frame address, as if it had made a tail call.
 * The compiler interleaves them, so they need not end in the reverse order of their beginnings.
 */
#ifndef FST_INLINED_BPF_H
#define FST_INLINED_BPF_H

#include "guard.bpf.h"

/* Open calls in one frame. The ring can always be made to hold this many. */
#define MAX_INLINED_DEPTH CHUNK_FRAMES

/* How many frames are above that of the context's inlined call at this address, or -1. */
VERIFIED_ONCE find_inlined_frame(struct thread *thread, __u32 context, __u64 address)
{
	struct lane *lane;

	if (!thread)
		return -1;
	lane = lane_of(thread, USER_LANE);
	if (lane->spilled && lane->depth - lane->spilled < MAX_INLINED_DEPTH)
		lane_refill(thread, USER_LANE);
	for (__u32 i = 0; i < MAX_INLINED_DEPTH && i < lane->depth - lane->spilled; i++) {
		struct frame *frame = &lane->ring[(lane->depth - 1 - i) % RING_FRAMES];

		if (frame->address != address)
			break;
		if (frame->context == context && frame->is_inlined)
			return i;
	}
	return -1;
}

/* Swaps a frame with the one above it. */
VERIFIED_ONCE raise_frame(struct thread *thread, __u32 nr_above)
{
	struct frame *lower, *upper, raised;
	struct lane *lane;

	if (!thread)
		return 0;
	lane = lane_of(thread, USER_LANE);
	lower = &lane->ring[(lane->depth - 1 - nr_above) % RING_FRAMES];
	upper = &lane->ring[(lane->depth - nr_above) % RING_FRAMES];
	raised = *lower;
	*lower = *upper;
	*upper = raised;
	lower->caller = raised.caller;
	upper->caller = lower->flags & FRAME_HIDDEN ? raised.caller : lower->context;
	return 0;
}

VERIFIED_ONCE end_inlined_call(struct thread *thread, __u32 nr_above, __u64 address, __u32 end)
{
	for (__u32 i = 0; i < MAX_INLINED_DEPTH && i < nr_above; i++)
		raise_frame(thread, nr_above - i);
	return pop_frame(thread, USER_LANE, address, end, end, false);
}

VERIFIED_ONCE take_step(struct thread *thread, __u32 context, __u32 kind, __u64 address)
{
	int nr_above = kind == FST_STEP_PASS ? -1 : find_inlined_frame(thread, context, address);
	struct frame *top;

	if (!thread || (nr_above >= 0 && kind == FST_STEP_BEGIN_UNLESS_OPEN))
		return 0;
	if (nr_above >= 0)
		end_inlined_call(thread, nr_above, address,
				 kind == FST_STEP_END	 ? FST_CALLS_RETURNED :
				 kind == FST_STEP_UNWIND ? FST_CALLS_UNWOUND :
							   FST_LOST_NO_EXIT);
	if (kind == FST_STEP_END || kind == FST_STEP_UNWIND ||
	    !push_frame(thread, USER_LANE, context, address, FST_SITE_TAIL_CALLS))
		return 0;
	top = top_frame(lane_of(thread, USER_LANE));
	if (top)
		top->is_inlined = true;
	if (kind == FST_STEP_PASS)
		end_inlined_call(thread, 0, address, FST_CALLS_RETURNED);
	return 0;
}

static __always_inline bool is_on_way(const struct fst_site_step *step, __u32 is_taken)
{
	return !(step->flags & (is_taken ? FST_STEP_IF_NOT_TAKEN : FST_STEP_IF_TAKEN));
}

static __always_inline bool is_ours(const struct thread *thread, const struct fst_site_step *step)
{
	return !(step->flags & FST_STEP_PATCHED) || thread->unpatched;
}

/* The number of the key program to run before a step, or 0. */
VERIFIED_ONCE step_keys(struct thread *thread, struct fst_site_step *step, __u32 is_taken)
{
	return thread && step && is_on_way(step, is_taken) && is_ours(thread, step) ? step->keys :
										      0;
}

/* `verdict` is that of examine(), or FST_UNDECIDED for a step without keys. */
VERIFIED_ONCE take_site_step(struct thread *thread, struct fst_site_step *step, __u64 address,
			     __u32 is_taken, __u32 verdict)
{
	if (!thread || !step || !is_on_way(step, is_taken))
		return 0;
	if (is_ours(thread, step)) {
		if (config.has_keys)
			thread->keys.is_rejected = verdict == FST_REJECT;
		if (config.has_keys && verdict == FST_ACCEPT)
			choose_keyed_block(thread, step->context);
		take_step(thread, step->context, step->kind, address);
		if (config.has_keys)
			end_keyed_entry(thread);
	}
	/* One call's end must stop its pairs before the next one's beginning starts them. */
	if (config.nr_pairs)
		pairs_trigger(thread);
	return 0;
}

/* `address` is the holder's frame address. No bpf_loop(): a string takes all the depth that is left. */
VERIFIED_ONCE site_steps(struct thread *thread, struct fst_site *site, __u64 address,
			 __u32 is_taken)
{
	if (!thread || !site)
		return 0;
	if (has_frames_down_from(thread, USER_LANE, address - 1))
		frames_leave(thread, USER_LANE, address - 1, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT);
	for (__u64 i = 0; i < FST_MAX_STEPS && i < site->steps.nr; i++) {
		struct fst_site_step *step = &site->steps.items[i];
		__u32 keys = config.has_keys ? step_keys(thread, step, is_taken) : 0;

		take_site_step(thread, step, address, is_taken,
			       keys ? examine(thread, keys) : FST_UNDECIDED);
	}
	return 0;
}

#endif
