/* SPDX-License-Identifier: GPL-2.0 */
/* --callees: which node an entry is a call of. tree.h has the rules. */
#ifndef FST_CALLEES_NODES_BPF_H
#define FST_CALLEES_NODES_BPF_H

#include "../frames.bpf.h"
#include "tree.h"

DEFINE_SHARED_ARRAY(callee_tree, struct fst_tree_table);

VERIFIED_ONCE is_root(__u32 function)
{
	struct fst_tree_table *tree = config.has_tree ? array_entry(callee_tree, 0) : NULL;

	return !tree || !fst_tree__node(tree, function)->is_callee;
}

/* The callee's node for an entry of the function, or 0. */
VERIFIED_ONCE choose_callee(struct thread *thread, __u32 function)
{
	struct fst_tree_table *tree = config.has_tree ? array_entry(callee_tree, 0) : NULL;
	struct record *parent, *sibling;
	struct frame *top;
	__u32 node;

	if (!tree || !thread)
		return 0;
	top = top_frame(lane_of(thread, USER_LANE));
	if (!top)
		return 0;
	node = fst_tree__callee(tree, top->context, function);
	if (!node || node == top->context)
		return node;
	parent = find_record(&thread->stack, top->context);
	if (!parent)
		return 0;
	if (parent->last_callee && parent->last_callee != node) {
		sibling = find_record(&thread->stack, parent->last_callee);
		if (sibling && sibling->depth)
			return 0;
	}
	parent->last_callee = node;
	return node;
}

/* A call whose exit was missed must not pass for the caller. */
static __always_inline void leave_stale_frames(struct thread *thread, __u64 address, __u32 flags)
{
	struct frame *top = top_frame(lane_of(thread, USER_LANE));
	bool may_go_on = (flags & (FST_SITE_LOOPS | FST_SITE_PART)) ||
			 (top && (top->flags & FRAME_TAIL_CALLS));

	if (has_frames_down_from(thread, USER_LANE, address - may_go_on))
		frames_leave(thread, USER_LANE, address - may_go_on, FST_LOST_NO_EXIT,
			     FST_LOST_NO_EXIT);
}

/* If the function is a root, site_enter() follows, as if its leaf had made a tail call. */
VERIFIED_ONCE site_enter_callee(struct thread *thread, struct fst_site *site, __u64 address)
{
	__u32 node, flags;

	if (!config.has_tree || !thread || !site)
		return 0;
	thread->instructions_ahead = -site->instructions_before;
	thread->branches_ahead = -site->branches_before;
	leave_stale_frames(thread, address, site->flags);
	node = choose_callee(thread, site->context);
	flags = site->flags;
	if (is_root(site->context))
		flags = (flags & FST_SITE_TAIL_CYCLE) | FST_SITE_TAIL_CALLS;
	if (!node || !frames_enter(thread, USER_LANE, node, address, flags))
		recall_dropped(FST_NO_CONTEXT, address);
	return 0;
}

#endif
