/* SPDX-License-Identifier: GPL-2.0 */
/* --callees, in the builds with HAS_TREE: which node an entry is a call of. See bpf/callees/tree.h. */
#ifndef FST_HOOKS_CALLEES_H
#define FST_HOOKS_CALLEES_H

#include "callees/tree.h"
#include "calls.h"

hot const struct fst_tree_table *tree(void)
{
	return (const struct fst_tree_table *)(base() + config.tree_offset);
}

hot bool is_root(__u32 function)
{
	return !fst_tree__node(tree(), function)->is_callee;
}

/* Comes before a frame leads to the record. */
hot void note_node(struct fst_record *record, __u32 context)
{
	if (HAS_TREE)
		record->node = context;
}

/* The callee's node for an entry of the function, or 0. */
hot __u32 choose_callee(const struct fst_hook_state *state, __u32 function)
{
	__u32 offset = top_frame(state)->record, open, node, sibling;
	struct fst_record *parent = at(offset);

	open = offset ? parent->node % FST_TREE_NODES : FST_NO_NODE_OPEN;
	node = fst_tree__callee(tree(), open, function);
	if (!node || node == open || node == parent->last_callee)
		return node;
	sibling = parent->last_callee % FST_TREE_NODES;
	if (sibling && state->records[sibling] &&
	    ((struct fst_record *)at(state->records[sibling]))->depth)
		return 0;
	parent->last_callee = node;
	return node;
}

#endif
