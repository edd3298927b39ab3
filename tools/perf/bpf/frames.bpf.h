/* SPDX-License-Identifier: GPL-2.0 */
/* Pairs each function's entry with its end, by frame address. Stacks grow downwards. */
#ifndef FST_FRAMES_BPF_H
#define FST_FRAMES_BPF_H

#include "keys/calls.bpf.h"

#define ALL_FRAMES (~0ULL)
#define MAX_REPEATS 0x7fff
#define MAX_TAIL_CYCLE 8

static __always_inline struct lane *lane_of(struct thread *thread, __u64 lane)
{
	return &thread->stack.lanes[lane % NR_LANES];
}

/* The ring is never empty while the lane is not, so the innermost frame is always in it. */
static __always_inline struct frame *top_frame(struct lane *lane)
{
	return lane->depth ? &lane->ring[(lane->depth - 1) % RING_FRAMES] : NULL;
}

static __always_inline void add_triggers(struct thread *thread, struct fst_triggers triggers)
{
	thread->triggers.starts |= triggers.starts;
	thread->triggers.stops |= triggers.stops;
}

static __always_inline struct frame *chunk_at(struct lane *lane, __u32 first_frame)
{
	return &lane->ring[first_frame & CHUNK_FRAMES];
}

/* Returns 0 once the ring has a free place. */
VERIFIED_ONCE lane_make_room(struct thread *thread, __u32 which)
{
	struct chunk_key key = { .lane = which };
	struct lane *lane;

	if (!thread)
		return -1;
	lane = lane_of(thread, which);
	key.stack = thread->stack.id;
	key.first_frame = lane->spilled;
	if (insert_copy(&chunks, &key, chunk_at(lane, key.first_frame),
			CHUNK_FRAMES * sizeof(struct frame), BPF_ANY))
		return -1;
	lane->spilled += CHUNK_FRAMES;
	return 0;
}

VERIFIED_ONCE lane_refill(struct thread *thread, __u32 which)
{
	struct chunk_key key = { .lane = which };
	struct lane *lane;
	void *chunk;

	if (!thread)
		return 0;
	lane = lane_of(thread, which);
	lane->spilled -= CHUNK_FRAMES;
	key.stack = thread->stack.id;
	key.first_frame = lane->spilled;
	chunk = bpf_map_lookup_elem(&chunks, &key);
	if (chunk)
		bpf_probe_read_kernel(chunk_at(lane, key.first_frame),
				      CHUNK_FRAMES * sizeof(struct frame), chunk);
	bpf_map_delete_elem(&chunks, &key);
	return 0;
}

/*
 * A frame below the stack pointer is gone, unless the program has switched stacks in a way that we
 * do not know. Only its exit turning up later can show that, so a note is kept.
 */
VERIFIED_ONCE note_dropped(struct thread *thread, struct frame *frame, __u32 end)
{
	struct dropped_call call = { .run = switches.run, .end = end };
	struct fst_place place = { .process = current_process() };
	struct record *record;

	if (!thread || !frame)
		return 0;
	record = find_record(&thread->stack, frame->context);
	if (!record)
		return 0;
	place.address = frame->address;
	call.block = record->block;
	call.context = frame->context;
	call.outermost = record->depth == 1;
	bpf_map_update_elem(&dropped, &place, &call, BPF_ANY);
	return 0;
}

/* Corrects the tallies if this exit, which matched no frame, is that of a dropped call. */
VERIFIED_ONCE recall_dropped(__u32 context, __u64 address)
{
	struct fst_place place = { .process = current_process(), .address = address };
	struct dropped_call *call = bpf_map_lookup_elem(&dropped, &place);

	if (!call)
		return 0;
	if (call->context == context && call->run == switches.run) {
		tally(call->block, call->end, -1);
		tally(call->block, FST_CALLS_RETURNED, 1);
		tally(call->block, FST_CALLS_MIXED, 1);
		/* It looked like recursion, but the call around it was on another stack. */
		if (!call->outermost)
			tally(call->block, FST_CALLS_OUTERMOST, 1);
	}
	bpf_map_delete_elem(&dropped, &place);
	return 0;
}

static __always_inline void leave_tail_group(struct frame *frame)
{
	__u32 number = frame->flags >> FRAME_GROUP_SHIFT;
	struct fst_tail_group *group = number ? array_entry(tail_groups, number) : NULL;

	if (group)
		atomic_add(group->calls_inside, -1);
	frame->flags &= (1 << FRAME_GROUP_SHIFT) - 1;
}

struct departure {
	struct thread *thread;
	__u64 address;
	__u32 lane;
	__u32 end_below; /* for frames under the address */
	__u32 end_at;
};

/* Returns 1 if the innermost frame was at or below the address, and is now gone. */
static __always_inline int pop_frame(struct thread *thread, __u32 which, __u64 address,
				     __u32 end_below, __u32 end_at, bool is_usual)
{
	struct fst_context_config *context;
	struct frame *frame;
	struct lane *lane;
	__u32 end;

	if (!thread)
		return 0;
	lane = lane_of(thread, which);
	frame = top_frame(lane);
	if (!frame || frame->address > address)
		return 0;

	end = frame->address == address ? end_at : end_below;
	if (end == FST_LOST_NO_EXIT && (frame->flags & FRAME_RETURN_PROBE))
		end = FST_LOST_RETURN_PROBE;
	if (!(frame->flags & FRAME_HIDDEN)) {
		if (config.has_keys)
			end_keyed_call(thread, frame);
		if (which == USER_LANE && !thread->stack.goroutine &&
		    (end == FST_CALLS_UNWOUND || end == FST_LOST_NO_EXIT))
			note_dropped(thread, frame, end);
		if (config.self)
			call_charge_to(thread, frame->caller);
		if (is_usual)
			call_end_inline(thread, frame->context, frame->repeats + 1, end, true);
		else
			call_end(thread, frame->context, frame->repeats + 1, end, true);
	}
	context = array_entry(contexts, frame->context);
	if (context && end == FST_CALLS_RETURNED)
		add_triggers(thread, context->on_return);
	if (config.has_tail_groups)
		leave_tail_group(frame);

	if (--lane->depth == lane->spilled && lane->spilled)
		lane_refill(thread, which);
	return 1;
}

/* The usual end of a call. */
VERIFIED_ONCE pop_returned_frame(struct thread *thread, __u32 which, __u64 address)
{
	return pop_frame(thread, which, address, FST_CALLS_RETURNED, FST_CALLS_RETURNED, true);
}

static long pop_next_frame(__u32 nth, struct departure *departure)
{
	return !pop_frame(departure->thread, departure->lane, departure->address,
			  departure->end_below, departure->end_at, false);
}

/* Ends every call whose frame is at or below the address. */
VERIFIED_ONCE frames_leave(struct thread *thread, __u32 which, __u64 address, __u32 end_below,
			   __u32 end_at)
{
	struct departure departure = { thread, address, which, end_below, end_at };

	if (thread)
		bpf_loop(lane_of(thread, which)->depth, pop_next_frame, &departure, 0);
	return 0;
}

static long pop_next_with_result(__u32 nth, struct departure *departure)
{
	struct frame *top = top_frame(lane_of(departure->thread, departure->lane));

	if (!top || top->address != departure->address)
		return 1;
	take_result(departure->thread, top);
	return !pop_returned_frame(departure->thread, departure->lane, departure->address);
}

VERIFIED_ONCE frames_return_result(struct thread *thread, __u32 which, __u64 address)
{
	struct departure departure = { thread, address, which };

	if (config.has_results && thread)
		bpf_loop(lane_of(thread, which)->depth, pop_next_with_result, &departure, 0);
	return 0;
}

/* For the calls that return in this hit. */
static __always_inline void note_result(struct thread *thread, __u64 result, __u64 return_ip)
{
	thread->keys.has_result = true;
	thread->keys.result = result;
	thread->keys.return_ip = return_ip;
}

static __always_inline bool has_frames_down_from(struct thread *thread, __u32 which, __u64 address)
{
	struct frame *top = top_frame(lane_of(thread, which));

	return top && top->address <= address;
}

/* Ends the calls that return here. Returns whether there was one. */
static __always_inline bool frames_return(struct thread *thread, __u32 which, __u64 address)
{
	if (!has_frames_down_from(thread, which, address))
		return false;
	if (has_frames_down_from(thread, which, address - 1)) {
		frames_leave(thread, which, address - 1, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT);
		if (!has_frames_down_from(thread, which, address))
			return false;
	}
	if (config.has_results && thread->keys.has_result)
		frames_return_result(thread, which, address);
	else
		pop_returned_frame(thread, which, address);
	/* Functions that tail-called each other share a frame. */
	if (has_frames_down_from(thread, which, address))
		frames_leave(thread, which, address, FST_CALLS_RETURNED, FST_CALLS_RETURNED);
	return true;
}

/* The context's frame among those that tail calls have left at this address, if any. */
static __always_inline struct frame *frame_in_tail_chain(struct lane *lane, __u32 context,
							 __u64 address)
{
	for (__u32 i = 1; i <= MAX_TAIL_CYCLE && i <= lane->depth - lane->spilled; i++) {
		struct frame *frame = &lane->ring[(lane->depth - i) % RING_FRAMES];

		if (frame->address != address)
			break;
		if (frame->context == context && !frame->is_inlined)
			return frame;
	}
	return NULL;
}

/* Deals with an entry at the innermost frame's own address. Returns 1 if it needs no new frame. */
VERIFIED_ONCE enter_same_frame(struct thread *thread, __u32 which, __u32 context, __u64 address,
			       __u32 flags)
{
	struct frame *top, *earlier;

	if (!thread)
		return 0;
	top = top_frame(lane_of(thread, which));
	if (!top)
		return 0;
	if (top->context == context && !top->is_inlined && (flags & FST_SITE_LOOPS))
		return 1;

	earlier = frame_in_tail_chain(lane_of(thread, which), context, address);
	if (earlier && top->is_inlined && (flags & FST_SITE_LOOPS))
		return 1;
	if (!(top->flags & FRAME_TAIL_CALLS) || (earlier && !(flags & FST_SITE_TAIL_CYCLE))) {
		frames_leave(thread, which, address, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT);
		return 0;
	}
	/* A state machine of tail calls may never return, so it must not need a frame a call. */
	if (!earlier || config.self || config.has_keys || earlier->repeats == MAX_REPEATS)
		return 0;
	if ((earlier->flags & FRAME_HIDDEN) || call_begin(thread, context, true))
		earlier->repeats++;
	return 1;
}

static __always_inline __u16 frame_flags(__u32 site_flags, bool hidden)
{
	return (hidden ? FRAME_HIDDEN : 0) | !!(site_flags & FST_SITE_PART) * FRAME_IN_PART |
	       !!(site_flags & FST_SITE_RETURN_PROBE) * FRAME_RETURN_PROBE |
	       !!(site_flags & FST_SITE_TAIL_CALLS) * FRAME_TAIL_CALLS;
}

/* Returns 1 if the call has a frame, or needs none. */
static __always_inline int push_frame(struct thread *thread, __u32 which, __u32 context,
				      __u64 address, __u32 flags)
{
	struct fst_context_config *about = array_entry(contexts, context);
	struct lane *lane;
	bool hidden;

	if (!thread || !about)
		return 0;
	/* A call that --where rejects has a frame, or a jump back to its entry would be a new one. */
	hidden = about->hidden || (config.has_keys && thread->keys.is_rejected);
	lane = lane_of(thread, which);
	add_triggers(thread, about->on_entry);
	if (!hidden && !call_begin_inline(thread, context, true))
		return 0;
	if (lane->depth - lane->spilled == RING_FRAMES && lane_make_room(thread, which)) {
		if (!hidden)
			call_end(thread, context, 1, FST_LOST_NO_MEMORY, true);
		miss_if_uncounted(thread);
		return 0;
	}
	lane->ring[lane->depth % RING_FRAMES] = (struct frame){
		.address = address,
		.context = context,
		.caller = thread->stack.charged,
		.flags = frame_flags(flags, hidden),
	};
	if (is_keyed_entry(thread)) {
		lane->ring[lane->depth % RING_FRAMES].keys = thread->keys.call;
		if (thread->keys.call.counts_at_end)
			atomic_add(counts.uncounted, 1);
	}
	lane->depth++;
	if (config.self && !hidden)
		call_charge_to(thread, context);
	return 1;
}

/* An entry, with the flags of enum fst_site_flag. Returns 0 if its exit will match no frame. */
static __always_inline int frames_enter(struct thread *thread, __u32 which, __u32 context,
					__u64 address, __u32 flags)
{
	struct frame *top;

	if (has_frames_down_from(thread, which, address - 1))
		frames_leave(thread, which, address - 1, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT);

	top = top_frame(lane_of(thread, which));
	if (top && top->context == context && (flags & FST_SITE_PART) &&
	    !(top->flags & FRAME_IN_PART)) {
		top->flags |= FRAME_IN_PART;
		return 1;
	}
	if (top && top->address == address &&
	    enter_same_frame(thread, which, context, address, flags))
		return 1;
	return push_frame(thread, which, context, address, flags);
}

#endif
