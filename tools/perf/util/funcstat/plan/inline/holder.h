/* SPDX-License-Identifier: GPL-2.0 */
/* A function that holds inlined copies: its graph, and ways to search it. */
#ifndef FST_PLAN_INLINE_HOLDER_H
#define FST_PLAN_INLINE_HOLDER_H

#include "funcstat/base/array.h"
#include "funcstat/code/graph.h"
#include "funcstat/elf/inlined-copy.h"

/* Nodes in the order in which they were added. Emptying it takes no time. */
struct fst_node_set {
	uint32_t *nodes;
	size_t nr;
	uint32_t *stamps; /* for each node of the graph */
	uint32_t stamp;
};

struct fst_holder {
	struct fst_graph graph;
	fst_position *positions; /* for each node */
	/* The copy that is being looked at uses these. */
	struct fst_node_set own;
	struct fst_node_set inside;
	struct fst_node_set scratch[2];
};

/* `holders` is a tsearch() tree, which owns the result. NULL without memory. */
struct fst_holder *fst_holder__get(void **holders, struct fst_routine *routine,
				   const struct fst_inlined *copy);
void fst_holders__delete(void *holders);

static inline struct fst_node_set *fst_node_set__clear(struct fst_node_set *set)
{
	set->nr = 0;
	set->stamp++;
	return set;
}

static inline bool fst_node_set__has(const struct fst_node_set *set, uint32_t node)
{
	return node != FST_NO_NODE && set->stamps[node] == set->stamp;
}

static inline void fst_node_set__add(struct fst_node_set *set, uint32_t node)
{
	if (fst_node_set__has(set, node))
		return;
	set->stamps[node] = set->stamp;
	set->nodes[set->nr++] = node;
}

/* Also visits the nodes that are added meanwhile. */
#define fst_node_set__for_each(set, node) \
	for (uint32_t i__ = 0, node; i__ < (set)->nr && (node = (set)->nodes[i__], true); i__++)

#define fst_node_set__any(set, node, condition)       \
	({                                            \
		bool any__ = false;                   \
		fst_node_set__for_each(set, node)     \
			any__ = any__ || (condition); \
		any__;                                \
	})

/* These add all that the set leads to, or that leads to it, along edges that meet the condition. */
#define fst_node_set__spread(set, graph, edge, condition)                     \
	do {                                                                  \
		fst_node_set__for_each(set, at__) {                           \
			fst_node__for_each_out(&(graph)->nodes[at__], edge) { \
				if (condition)                                \
					fst_node_set__add(set, edge->to);     \
			}                                                     \
		}                                                             \
	} while (0)

#define fst_node_set__spread_back(set, graph, edge, condition)                \
	do {                                                                  \
		fst_node_set__for_each(set, at__) {                           \
			fst_node__for_each_in(&(graph)->nodes[at__], edge) {  \
				if (edge->from != FST_NO_NODE && (condition)) \
					fst_node_set__add(set, edge->from);   \
			}                                                     \
		}                                                             \
	} while (0)

#endif
