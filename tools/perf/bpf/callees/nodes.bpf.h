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

/*
 * Sets thread->callee and its flags. This is apart from the entry itself, whose calls leave no room
 * on the stack of Linux 6.1.
 */
VERIFIED_ONCE site_choose_callee(struct thread *thread, struct fst_site *site)
{
	if (!config.has_tree || !thread || !site)
		return 0;
	thread->instructions_ahead = -site->instructions_before;
	thread->branches_ahead = -site->branches_before;
	thread->callee = choose_callee(thread, site->context);
	thread->callee_flags = site->flags;
	/* A root's own entry follows, as if its leaf had made a tail call. */
	if (is_root(site->context))
		thread->callee_flags = (site->flags & FST_SITE_TAIL_CYCLE) | FST_SITE_TAIL_CALLS;
	return 0;
}

/* A call whose exit was missed must not pass for the caller. */
VERIFIED_ONCE leave_stale_frames(struct thread *thread, struct fst_site *site, __u64 address)
{
	struct frame *top;

	if (!config.has_tree || !thread || !site)
		return 0;
	top = top_frame(lane_of(thread, USER_LANE));
	if (!top)
		return 0;
	if ((site->flags & (FST_SITE_LOOPS | FST_SITE_PART)) || (top->flags & FRAME_TAIL_CALLS))
		address--;
	if (top->address <= address)
		frames_leave(thread, USER_LANE, address, FST_LOST_NO_EXIT, FST_LOST_NO_EXIT);
	return 0;
}

VERIFIED_ONCE enter_callee(struct thread *thread, __u64 address)
{
	if (!config.has_tree || !thread)
		return 0;
	if (!thread->callee ||
	    !frames_enter(thread, USER_LANE, thread->callee, address, thread->callee_flags))
		recall_dropped(FST_NO_CONTEXT, address);
	return 0;
}

#endif
