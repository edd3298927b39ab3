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

hot bool has_open_callee(const struct fst_hook_state *state, const struct fst_record *parent)
{
	__u32 node = parent->last_callee % FST_TREE_NODES;

	return node && state->records[node] &&
	       ((struct fst_record *)at(state->records[node]))->depth;
}

/*
 * The callee's node for an entry of the function, or 0. Calibration's calls are of a root on an empty
 * stack, so no branch may spare those a load that a callee waits for.
 */
hot __u32 choose_callee(const struct fst_hook_state *state, __u32 function)
{
	__u32 offset = top_frame(state)->record;
	struct fst_record *parent = at(offset);
	__u32 open = (parent->node | -(__u32)!offset) % FST_TREE_NODES;
	__u32 node = fst_tree__callee(tree(), open, function), found = node;

	asm("" : "+r"(found));
	if (node && node != open && node != parent->last_callee) {
		if (unlikely(has_open_callee(state, parent)))
			return 0;
		parent->last_callee = node;
	}
	return found;
}

#endif
