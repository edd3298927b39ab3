// SPDX-License-Identifier: GPL-2.0
/*
 * The hooks that a patched function calls, inside the target. They pair entries with ends by frame
 * address, as bpf/frames.bpf.h does.
 *
 * They use no libc, thread-local storage, lock, vector register or system call. Whatever the
 * shared memory holds, they touch nothing but the arena and the stack below the red zone, and end.
 */
#include "funcstat/limits.h"
#include "gauge.h"
#include "quick.h"

#define MAX_REPEATS 0xffff
#define MAX_TAIL_CYCLE 8
#define MAX_INLINED_DEPTH 16

/* The first frame of the next chunk, or 0 without memory. */
cold __u32 next_chunk(__u32 frame)
{
	struct fst_chunk_link *link = at(frame & -FST_ARENA_UNIT);

	if (!link->above)
		link->above = allocate(FST_ARENA_UNIT);
	if (!link->above)
		return 0;
	((struct fst_chunk_link *)at(link->above))->below = frame;
	return link->above + FRAME_SIZE;
}

hot __u32 frame_above(__u32 frame)
{
	return likely((frame + FRAME_SIZE) % FST_ARENA_UNIT) ? frame + FRAME_SIZE :
							       next_chunk(frame);
}

/* --self: charges the innermost call from now on, in place of `before`, which may be 0. */
cold void switch_charge(struct fst_hook_state *state, __u32 before)
{
	__u32 after = top_frame(state)->record;

	if (before == after)
		return;
	if (before)
		pause_call(at(before), &state->now);
	if (after)
		resume_call(at(after), &state->now);
}

/* Ends the innermost frame's calls. The clocks must have been read if that ends a timed call. */
hot void pop_frame(struct fst_hook_state *state, __u32 end, bool is_cut)
{
	struct fst_hook_frame *frame = top_frame(state);
	struct fst_record *record = at(frame->record);
	__u32 calls = frame->repeats + 1;

	state->top = frame_below(state->top);
	if (is_pending(frame->record))
		record = at(settle(state, frame->record, end == FST_CALLS_RETURNED && !is_cut));
	if (unlikely(config.self)) {
		switch_charge(state, frame->record);
		move_counts(state, frame->record, top_frame(state)->record);
	}
	if (unlikely(is_cut))
		record->tallies[FST_CALLS_CUT] += calls;
	end_calls(state, record, calls, end);
}

hot struct fst_dropped_call *dropped_at(const struct fst_hook_state *state, __u64 address)
{
	return (struct fst_dropped_call *)at(state->dropped) +
	       (address * 0x9e3779b97f4a7c15 >> (64 - FST_DROPPED_BITS));
}

/* The program may have switched stacks in a way that we do not know. Only the exit can show that. */
cold void note_dropped(struct fst_hook_state *state, __u32 end)
{
	const struct fst_hook_frame *frame = top_frame(state);
	const struct fst_record *record = at(frame->record);

	if (!state->dropped)
		state->dropped = allocate(FST_DROPPED_SIZE);
	if (state->dropped)
		*dropped_at(state, frame->address) =
			(struct fst_dropped_call){ frame->address,
						   is_pending(frame->record) ?
							   record_at_end(state, frame->record,
									 false, 0, true) :
							   frame->record,
						   end == FST_CALLS_UNWOUND, record->depth == 1 };
}

/* Corrects the tallies if an exit that matched no frame is a dropped call's. 0 only forgets it. */
cold void recall_dropped(struct fst_hook_state *state, __u32 offset, __u64 address)
{
	struct fst_dropped_call *call = dropped_at(state, address);
	__u32 end = call->is_unwound ? FST_CALLS_UNWOUND : FST_LOST_NO_EXIT;
	__u32 counted_in = call->record;
	struct fst_record *record = at(counted_in);

	if (call->address != address)
		return;
	call->address = 0;
	if (!offset || function_of(counted_in) != offset || !record->tallies[end])
		return;
	record->tallies[end]--;
	record->tallies[FST_CALLS_RETURNED]++;
	record->tallies[FST_CALLS_MIXED]++;
	/* It looked like recursion, but the call around it was on another stack. */
	record->tallies[FST_CALLS_OUTERMOST] += !call->is_outermost;
}

/* Ends every call whose frame is at or below the address. */
cold void leave_frames(struct fst_hook_state *state, __u64 address, __u32 end_at, __u32 end_below,
		       bool is_cut)
{
	if (config.reads_clock)
		read_clocks_again(state);
	for (__u32 i = 0; i < FST_MAX_FRAMES && top_frame(state)->address <= address; i++) {
		bool is_at = top_frame(state)->address == address;
		__u32 end = is_at ? end_at : end_below;

		if (end != FST_CALLS_RETURNED)
			note_dropped(state, end);
		pop_frame(state, end, is_cut && is_at);
	}
	/* Frames that are linked in a circle must not cost that much again. */
	if (top_frame(state)->address <= address)
		top_frame(state)->address = FST_BASE_FRAME;
}

/* The frame of the record's inlined call at this address, or 0. */
cold __u32 find_inlined_frame(const struct fst_hook_state *state, __u32 record, __u64 address)
{
	__u32 frame = state->top;

	for (int i = 0; i < MAX_INLINED_DEPTH; i++, frame = frame_below(frame)) {
		const struct fst_hook_frame *open = at(frame);

		if (open->address != address)
			break;
		if (is_inlined_call(open, record))
			return frame;
	}
	return 0;
}

/* Copies are interleaved, so the frame need not be the innermost. The clocks must have been read. */
cold void end_inlined_call(struct fst_hook_state *state, __u32 frame, __u32 end)
{
	struct fst_hook_frame *top = top_frame(state), carried = *top;
	__u32 charged = top->record, below = state->top;

	for (int i = 0; i < MAX_INLINED_DEPTH && below != frame; i++) {
		struct fst_hook_frame *next = at(below = frame_below(below)), lifted = *next;

		*next = carried;
		carried = lifted;
	}
	*top = carried;
	if (unlikely(config.self) && charged != top->record) {
		switch_charge(state, charged);
		move_counts(state, charged, top->record);
	}
	pop_frame(state, end, false);
}

/* Returns true if the entry begins no call. */
cold bool enter_inlined(struct fst_hook_state *state, __u64 address, __u32 record, __u32 flags)
{
	__u32 frame = flags & FST_HOOK_NESTS ? 0 : find_inlined_frame(state, record, address);

	if (!frame || (flags & FST_HOOK_LOOPS))
		return frame;
	if (config.reads_clock)
		read_clocks_again(state);
	end_inlined_call(state, frame, FST_LOST_NO_EXIT);
	return false;
}

cold void leave_inlined(struct hit *hit, const struct fst_hook_site *site)
{
	struct fst_hook_state *state = hit->state;
	__u32 offset = state->records[site->context], frame;
	const struct fst_record *record;

	if (top_frame(state)->address < hit->address)
		leave_frames(state, hit->address - 1, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT, false);
	frame = find_inlined_frame(state, offset, hit->address);
	if (!frame) {
		charge(state, FST_HOOK_COST_IDLE);
		return;
	}
	record = at(((struct fst_hook_frame *)at(frame))->record);
	if ((record->weight && record->depth == 1) || unlikely(config.self))
		read_clocks(state, hit->place);
	end_inlined_call(state, frame,
			 site->flags & FST_HOOK_UNWINDS ? FST_CALLS_UNWOUND : FST_CALLS_RETURNED);
}

/* Deals with an entry at or above the innermost frame. Returns true if it needs no new frame. */
cold bool enter_over_frames(struct fst_hook_state *state, __u64 address, __u32 record, __u32 flags)
{
	struct fst_hook_frame *top, *earlier = NULL;
	__u32 frame;

	if (top_frame(state)->address < address)
		leave_frames(state, address - 1, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT, false);
	if (flags & FST_HOOK_INLINED)
		return enter_inlined(state, address, record, flags);
	top = top_frame(state);
	if (function_of(top->record) == record && (flags & ~top->flags & FST_HOOK_PART)) {
		top->flags |= FST_HOOK_PART;
		return true;
	}
	if (top->address != address)
		return false;
	if (function_of(top->record) == record && !(top->flags & FST_HOOK_INLINED) &&
	    (flags & FST_HOOK_LOOPS))
		return true;

	frame = state->top;
	for (int i = 0; i < MAX_TAIL_CYCLE && !earlier; i++, frame = frame_below(frame)) {
		struct fst_hook_frame *in_chain = at(frame);

		if (in_chain->address != address)
			break;
		if (function_of(in_chain->record) == record &&
		    !(in_chain->flags & FST_HOOK_INLINED))
			earlier = in_chain;
	}
	if (earlier && (top->flags & FST_HOOK_INLINED) && (flags & FST_HOOK_LOOPS))
		return true;
	if (!(top->flags & FST_HOOK_TAIL_CALLS) || (earlier && !(flags & FST_HOOK_TAIL_CYCLE))) {
		leave_frames(state, address, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT, false);
		return false;
	}
	/* A state machine of tail calls may never return, so it must not need a frame a call. */
	if (!earlier || config.self || HAS_KEYS || earlier->repeats == MAX_REPEATS)
		return false;
	earlier->repeats++;
	((struct fst_record *)at(record))->depth++;
	((struct fst_record *)at(record))->tallies[FST_CALLS]++;
	return true;
}

/* Whether a hook that a signal has interrupted belongs inside a call of the context. */
cold bool is_open_below(const struct fst_hook_state *state, __u64 word, __u32 context)
{
	const struct fst_hook_state *below = at(arena->states[slot_of(word)]);

	for (int level = 0; level < FST_HOOK_LEVELS && below != state; level++) {
		if (below->records[context] && is_open(below->records[context]))
			return true;
		below = at(below->next_level);
	}
	return false;
}

hot bool is_admitted(void)
{
	__u64 max_calls = live.max_calls;

	return likely(live.admitting) &&
	       (likely(!max_calls) || count_in_arena(admitted) < max_calls);
}

/* --self reads the clocks at every entry, since the charge moves there. */
cold void enter_self(struct fst_hook_state *state, __u32 caller)
{
	move_counts(state, caller, top_frame(state)->record);
	charge(state, FST_HOOK_COST_OUTSIDE);
	read_clocks_again(state);
	switch_charge(state, caller);
	charge(state, FST_HOOK_COST_INSIDE);
}

/* Returns whether the call is timed. */
hot bool enter(struct hit *hit, const struct fst_hook_site *site, __u64 sp)
{
	struct fst_hook_state *state = hit->state;
	__u32 offset = state->records[site->context], function, frame, caller;
	struct fst_record *record;
	bool is_outermost;

	if (unlikely(!offset)) {
		offset = state->records[site->context] = allocate(RECORD_SIZE);
		if (!offset) {
			count_in_arena(no_memory);
			return false;
		}
	}
	if (site->flags & FST_HOOK_COUNTS) {
		if (likely(live.admitting))
			count_entry(at(offset), hit->address, site->flags);
		charge(state, FST_HOOK_COST_IDLE);
		return false;
	}
	if (unlikely(top_frame(state)->address <= hit->address || (site->flags & FST_HOOK_PART)) &&
	    enter_over_frames(state, hit->address, offset, site->flags)) {
		charge(state, FST_HOOK_COST_IDLE);
		return false;
	}
	function = offset;
	offset = record_at_entry(state, site, function, sp, true);
	if (unlikely(!offset)) {
		count_in_arena(no_memory);
		return false;
	}
	record = at(offset);
	is_outermost = !is_open(function) && !is_rejected(offset);
	if (unlikely(state != at(arena->states[slot_of(hit->place.word)])) && is_outermost &&
	    is_open_below(state, hit->place.word, site->context)) {
		is_outermost = false;
		record->weight = 0;
	}
	if (is_outermost && unlikely(!is_admitted())) {
		/* Its exit must not revive an older call at its address. */
		if (state->dropped)
			recall_dropped(state, 0, hit->address);
		charge(state, FST_HOOK_COST_IDLE);
		return false;
	}
	note_nesting(function, offset, is_outermost);
	note_node(record, site->context);
	record->tallies[FST_CALLS]++;
	if (is_outermost)
		open_call(state, record);
	frame = frame_above(state->top);
	if (unlikely(!frame)) {
		record->tallies[FST_LOST_NO_MEMORY]++;
		return false;
	}
	*(struct fst_hook_frame *)at(frame) =
		(struct fst_hook_frame){ hit->address, offset, site->flags, 0 };
	barrier();
	record->depth++;
	caller = state->top;
	state->top = frame;
	if (unlikely(config.self)) {
		enter_self(state, ((struct fst_hook_frame *)at(caller))->record);
	} else if (is_outermost && record->weight) {
		start_clocks(hit, record);
	} else {
		charge(state, FST_HOOK_COST_UNTIMED);
		return false;
	}
	return true;
}

static __attribute__((noinline)) bool enter_node(struct hit *hit, __u32 context, __u32 flags)
{
	struct fst_hook_site site;

	site.context = context;
	site.flags = flags;
	return enter(hit, &site, 0);
}

/* As bpf/callees/nodes.bpf.h, and then site_enter(). */
hot bool enter_tree(struct hit *hit, const struct fst_hook_site *site)
{
	struct fst_hook_state *state = hit->state;
	bool may_go_on = (site->flags & (FST_HOOK_LOOPS | FST_HOOK_PART)) ||
			 (top_frame(state)->flags & FST_HOOK_TAIL_CALLS);
	__u32 node;

	if (unlikely(top_frame(state)->address <= hit->address - may_go_on))
		leave_frames(state, hit->address - may_go_on, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT,
			     false);
	node = choose_callee(state, site->context);
	if (is_root(site->context)) {
		if (node)
			enter_node(hit, node,
				   (site->flags & FST_HOOK_TAIL_CYCLE) | FST_HOOK_TAIL_CALLS);
		return enter_node(hit, site->context, site->flags);
	}
	if (node)
		return enter_node(hit, node, site->flags);
	if (state->dropped)
		recall_dropped(state, 0, hit->address);
	charge(state, FST_HOOK_COST_IDLE);
	return false;
}

hot void leave(const struct fst_hook_site *site, __u64 sp)
{
	struct fst_hook_state *state;
	struct fst_record *record;
	struct hit hit;
	bool is_cut = site->flags & FST_HOOK_CUTS_TAIL;

	if (unlikely(!live.active))
		return;
	fence_before_exit(site);
	if (unlikely(!hit_begin(&hit, sp + site->frame_offset)))
		return;
	if (unlikely(site->flags & FST_HOOK_INLINED)) {
		leave_inlined(&hit, site);
		hit_end(&hit);
		return;
	}
	state = hit.state;
	if (HAS_KEYS && !is_cut)
		state->result = read_result(sp);
	if (likely(top_frame(state)->address == hit.address)) {
		record = at(top_frame(state)->record);
		if ((record->weight && record->depth == top_frame(state)->repeats + 1U) ||
		    unlikely(config.self))
			read_clocks(state, hit.place);
		pop_frame(state, FST_CALLS_RETURNED, is_cut);
	} else {
		if (unlikely(state->dropped) && !(site->flags & FST_HOOK_SHARED_EXIT))
			recall_dropped(state, state->records[site->context], hit.address);
		charge(state, FST_HOOK_COST_IDLE);
	}
	/* Functions that tail-called each other share a frame. Any below it were left unseen. */
	if (unlikely(top_frame(state)->address <= hit.address))
		leave_frames(state, hit.address, FST_CALLS_RETURNED, FST_LOST_NO_EXIT, is_cut);
	hit_end(&hit);
}

/* Each hook takes a site's number, a jump's distance, and the stack pointer at the site. */
#define HOOK_ARGUMENTS __u32 number, __s64 distance __attribute__((unused)), __u64 sp
#if READS_COUNTERS
#define BODY(name) body_of_##name
#define HOOK(name)                                                  \
	static void BODY(name)(HOOK_ARGUMENTS);                     \
	static void counted_##name(HOOK_ARGUMENTS)                  \
	{                                                           \
		note_site(&fst_runtime.sites[number]);              \
		BODY(name)(number, distance, sp);                   \
	}                                                           \
	hook_body name;                                             \
	void name(HOOK_ARGUMENTS)                                   \
	{                                                           \
		fst_hook_run(number, distance, sp, counted_##name); \
	}                                                           \
	static void BODY(name)(HOOK_ARGUMENTS)
#else
#define BODY(name) name
#define HOOK(name)                 \
	void name(HOOK_ARGUMENTS); \
	void name(HOOK_ARGUMENTS)
#endif

HOOK(fst_hook_enter)
{
	const struct fst_hook_site *site = &fst_runtime.sites[number];
	__u64 address = sp + site->frame_offset;
	bool has_begun, is_timed;
	struct hit hit;

	if (unlikely(!live.active) || (READS_COUNTERS && fst_quick_enter(number, sp)))
		return;
	has_begun = hit_begin(&hit, address);
	/* Not on a signal stack, which may be small. */
	if (!READS_COUNTERS && has_begun && unlikely(!hit.state->until_gauge) &&
	    config.gauge_site && number != config.gauge_site && hit.address == address) {
		hit_end(&hit);
		read_gauge(hit.state, hit.place.word);
		has_begun = hit_begin(&hit, address);
	}
	if (unlikely(!has_begun)) {
		if (live.active)
			count_in_arena(no_thread);
		return;
	}
	is_timed = HAS_TREE ? enter_tree(&hit, site) : enter(&hit, site, sp);
	hit_end(&hit);
	/* Or the function would start before the clock was read. */
	if (is_timed)
		fence();
}

HOOK(fst_hook_exit)
{
	if (READS_COUNTERS && fst_quick_exit(number, sp))
		return;
	leave(&fst_runtime.sites[number], sp);
}

/* An interpreter may do this for each of its instructions, so the cost must come off. */
hot void stay_local(__u64 sp)
{
	struct fst_hook_state *state;
	struct hit hit;

	if (!live.active)
		return;
	state = quick_begin(hinted_word(sp), sp);
	if (state) {
		charge(state, FST_HOOK_COST_UNTIMED);
		quick_end(state, true);
	} else if (hit_begin(&hit, sp)) {
		charge(hit.state, FST_HOOK_COST_UNTIMED);
		hit_end(&hit);
	}
}

/* An indirect jump, which is an exit only when it leaves the function. */
HOOK(fst_hook_jump)
{
	const struct fst_hook_site *site = &fst_runtime.sites[number];

	for (int i = 0; i < 2; i++) {
		if (distance >= site->local[i][0] && distance < site->local[i][1])
			return stay_local(sp);
	}
	BODY(fst_hook_exit)(number, 0, sp + FST_HOOK_JUMP_GAP);
}

/*
 * A hook that was left halfway may have moved the top and not the depth, or the reverse. Either way
 * its frame, which is written first, is the top or lies just above it.
 */
cold void recount_depth(struct fst_hook_state *state)
{
	__u32 frames[] = { frame_above(state->top), state->top };

	for (int i = 0; i < 2; i++) {
		__u32 record = frames[i] ? ((struct fst_hook_frame *)at(frames[i]))->record : 0;
		__u32 depth = 0, frame = state->top;

		for (__u32 j = 0; record && j < FST_MAX_FRAMES; j++, frame = frame_below(frame)) {
			const struct fst_hook_frame *open = at(frame);

			if (open->address == FST_BASE_FRAME)
				break;
			depth += open->record == record ? open->repeats + 1 : 0;
		}
		if (record)
			((struct fst_record *)at(record))->depth = depth;
	}
}

/* A handler that jumps out of an interrupted hook leaves that level busy, and its own calls open. */
cold void land_in_levels(__u64 word, __u64 address)
{
	struct fst_hook_state *state = at(arena->states[slot_of(word)]);
	const volatile struct fst_thread_totals *thread = &published->threads[slot_of(word)];
	__u64 busy = state->busy, signal_stack = thread->signal_stack;

	/* As in hit_begin(). */
	busy -= busy - signal_stack < thread->signal_stack_size ? signal_stack : 0;
	address -= address - signal_stack < thread->signal_stack_size ? signal_stack : 0;
	if (state == at(0) || !state->busy || busy > address)
		return;
	for (int level = 0; level < FST_HOOK_LEVELS && state != at(0); level++) {
		if (state->busy)
			recount_depth(state);
		if (level && top_frame(state)->address != FST_BASE_FRAME)
			leave_frames(state, FST_BASE_FRAME - 1, FST_CALLS_UNWOUND,
				     FST_CALLS_UNWOUND, false);
		state->busy = 0;
		state = at(state->next_level);
	}
}

/* A non-local jump lands: calls at or below this frame address were unwound. */
HOOK(fst_hook_land)
{
	__u64 address = sp + fst_runtime.sites[number].frame_offset;
	struct hit hit;

	if (!live.active)
		return;
	land_in_levels(locate().word, address);
	if (!hit_begin(&hit, address))
		return;
	if (top_frame(hit.state)->address <= hit.address)
		leave_frames(hit.state, hit.address, FST_CALLS_UNWOUND, FST_CALLS_UNWOUND, false);
	charge(hit.state, FST_HOOK_COST_IDLE);
	hit_end(&hit);
}
