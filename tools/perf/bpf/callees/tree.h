/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --callees: the tree as both engines read it. Each node is a context, and a function has one for
 * each path to it. Its sites name the first, and an entry picks the node from the innermost open call:
 *
 * - A function that calls itself stays in its node.
 * - A root's calls always count in its own tree. In another root's it is also a leaf.
 * - A node has one child open at a time, or recursion through the root would count a cost twice.
 * - Any other entry is no call, so its cost stays in the innermost node.
 */
#ifndef FST_CALLEES_TREE_H
#define FST_CALLEES_TREE_H

#include <linux/types.h>

/* The nodes that a plan leaves over are roots, for calibration's contexts. */
#define FST_TREE_NODES 4096
#define FST_MAX_TREE_NODES 4000
#define FST_TREE_SLOTS 32768

struct fst_tree_node {
	__u16 function; /* the context that its sites name */
	__u16 parent;
	__u16 row; /* its child for a function is in the slot at row + function */
	__u16 is_callee;
};

/* Rows overlap where they have no child, so a slot may hold another node's. */
struct fst_tree_table {
	struct fst_tree_node nodes[FST_TREE_NODES];
	__u16 slots[FST_TREE_SLOTS];
};

static inline __attribute__((always_inline)) const struct fst_tree_node *
fst_tree__node(const struct fst_tree_table *tree, __u64 context)
{
	return &tree->nodes[context % FST_TREE_NODES];
}

/* The node for a call from `parent`, which may be that node itself. 0, a root, stands for none. */
static inline __attribute__((always_inline)) __u32
fst_tree__callee(const struct fst_tree_table *tree, __u64 parent, __u64 function)
{
	const struct fst_tree_node *from = fst_tree__node(tree, parent);
	__u32 child = tree->slots[(from->row + function) % FST_TREE_SLOTS];
	const struct fst_tree_node *to = fst_tree__node(tree, child);

	if (__builtin_expect(from->function == function && from->is_callee, 0))
		return fst_tree__node(tree, function)->is_callee ? parent : 0;
	/* An empty slot holds 0 anyway. */
	return child * ((to->parent == parent) & (to->function == function));
}

#endif
