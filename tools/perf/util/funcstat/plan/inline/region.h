/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One inlined copy, as a region of its holder's graph: the nodes at which a call is open, and the
 * edges on which one begins.
 *
 * DWARF's ranges are only a start. Compilers move arithmetic and loads freely, and give code that
 * they invent to whatever lies before it. Calls, branches and stores, here called work, stay where
 * the source has them. So the region is the copy's work, and all that lies between two pieces of it
 * unless that includes a call or a branch of the holder's.
 *
 * That does not tell one call from the next where they touch. GCC's marks do; without them, only
 * shapes that have one reading are taken as exact. Anything else gets the likeliest reading, and a
 * doubt.
 */
#ifndef FST_PLAN_INLINE_REGION_H
#define FST_PLAN_INLINE_REGION_H

#include "funcstat/plan/inline/holder.h"

#define FST_HOLDERS_LOOP UINT32_MAX

struct fst_region {
	struct fst_holder *holder; /* its `own` and `inside` are this region's */
	const struct fst_graph *graph;
	const struct fst_copy_facts *facts;
	uint32_t *marks; /* the nodes of those marks that are this copy's */
	size_t nr_marks;
	bool *begins; /* for each edge */
	uint32_t *loops; /* for each node: its outermost loop, from 1; FST_HOLDERS_LOOP; or 0 */
	uint32_t nr_loops;
	bool is_aside; /* all of it is exceptional or doomed */
	const char *doubt; /* why its count may be wrong, or NULL */
	const char *tangle; /* the first doubt other than that calls may have been folded */
	bool is_hopeless; /* the count would mean nothing */
};

/* region.c */

/* Set `holder`, `facts` and the marks, and zero the rest. Always needs __exit(). */
int fst_region__find(struct fst_region *region);
void fst_region__exit(struct fst_region *region);

/* doubts.c */

/* Finds the loops among the nodes inside. One that is the holder's begins a call on each turn. */
void fst_region__judge_loops(struct fst_region *region);
/* Looks for signs that a pass through the region is not one call. */
void fst_region__judge(struct fst_region *region);

static inline void fst_region__doubt(struct fst_region *region, const char *why)
{
	region->doubt = region->doubt ?: why;
	region->tangle = region->tangle ?: why;
}

static inline const struct fst_node *fst_region__node(const struct fst_region *region,
						      uint32_t node)
{
	return &region->graph->nodes[node];
}

static inline const struct fst_insn *fst_region__insn(const struct fst_region *region,
						      uint32_t node)
{
	return region->graph->nodes[node].at.insn;
}

static inline bool fst_region__owns(const struct fst_region *region, uint32_t node)
{
	return fst_node_set__has(&region->holder->own, node);
}

static inline bool fst_region__has(const struct fst_region *region, uint32_t node)
{
	return fst_node_set__has(&region->holder->inside, node);
}

static inline bool fst_region__loops(const struct fst_region *region, uint32_t node)
{
	return region->loops[node] && region->loops[node] != FST_HOLDERS_LOOP;
}

static inline bool *fst_region__begins(const struct fst_region *region, const struct fst_edge *edge)
{
	return &region->begins[edge - region->graph->edges];
}

/* Whether one call goes on along the edge. */
static inline bool fst_region__goes_on(const struct fst_region *region, const struct fst_edge *edge)
{
	return fst_region__has(region, edge->from) && fst_region__has(region, edge->to) &&
	       !*fst_region__begins(region, edge);
}

/* Where the copy's own source has it: code of a copy inside counts as the call of that. */
static inline fst_position fst_region__position(const struct fst_region *region, uint32_t node)
{
	const struct fst_span *callee =
		fst_spans__at(&region->facts->callees, fst_region__insn(region, node)->address);

	return callee ? callee->position : region->holder->positions[node];
}

static inline bool fst_node__calls(const struct fst_node *node)
{
	return fst_insn__is_call(node->at.insn) || node->is_tail_call ||
	       (node->at.insn->traits & FST_ENTERS_KERNEL);
}

static inline bool fst_node__branches(const struct fst_node *node)
{
	return node->at.insn->flow == FST_FLOW_BRANCH ||
	       node->at.insn->flow == FST_FLOW_INDIRECT_JUMP;
}

/* Padding and plain jumps belong to whatever the compiler laid out before them. */
static inline bool fst_node__is_filler(const struct fst_node *node)
{
	return (node->at.insn->traits & FST_PADDING) ||
	       (node->at.insn->flow == FST_FLOW_JUMP && !node->is_tail_call);
}

/* A store to the frame may be a spill. */
static inline bool fst_graph__stores(const struct fst_graph *graph, uint32_t node)
{
	struct fst_cursor at = graph->nodes[node].at;
	bool is_x86 = at.code->image->object->arch == FST_ARCH_X86_64;
	uint8_t sp = is_x86 ? 4 : 31, fp = is_x86 ? 5 : 29;

	if (!(at.insn->traits & FST_STORES))
		return false;
	return at.insn->index != FST_NO_REGISTER ||
	       (at.insn->base != sp &&
		(at.insn->base != fp ||
		 !fst_depth__is_exact(
			 fst_routine__visit(graph->routine, at)->stack.frame_pointer)));
}

static inline bool fst_region__works(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	return fst_region__owns(region, node) && (fst_node__calls(at) || fst_node__branches(at) ||
						  fst_graph__stores(region->graph, node));
}

/* Code of the holder's, by DWARF's word. */
static inline bool fst_region__is_foreign(const struct fst_region *region, uint32_t node)
{
	return !fst_region__owns(region, node) && region->holder->positions[node] &&
	       !fst_node__is_filler(fst_region__node(region, node));
}

/* Compilers share such code freely, so that ways into it say nothing of calls. */
static inline bool fst_region__is_aside(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	return !region->is_aside && (at->is_exceptional || at->is_doomed);
}

/* The node that always follows, but for exceptions; or FST_NO_NODE. */
static inline uint32_t fst_graph__after(const struct fst_graph *graph, uint32_t node)
{
	const struct fst_node *at = &graph->nodes[node];

	return at->nr_out && !fst_node__branches(at) && at->out->kind != FST_EDGE_THROW ?
		       at->out->to :
		       FST_NO_NODE;
}

/* The node before it in its basic block, unless that is a call; or FST_NO_NODE. */
static inline uint32_t fst_graph__before(const struct fst_graph *graph, uint32_t node)
{
	const struct fst_node *at = &graph->nodes[node];
	uint32_t from = at->nr_in == 1 ? at->in[0]->from : FST_NO_NODE;

	if (from == FST_NO_NODE || fst_node__calls(&graph->nodes[from]) ||
	    fst_node__branches(&graph->nodes[from]))
		return FST_NO_NODE;
	return from;
}

/* The first work that a node leads straight to, or the node itself. */
static inline uint32_t fst_region__first_work(const struct fst_region *region, uint32_t node)
{
	size_t left = region->holder->inside.nr;

	for (uint32_t at = node; fst_region__has(region, at) && left--;
	     at = fst_graph__after(region->graph, at)) {
		if (fst_region__works(region, at))
			return at;
	}
	return node;
}

/* Whether two nodes may have been made from one piece of the source. */
static inline bool fst_region__are_twins(const struct fst_region *region, uint32_t a, uint32_t b)
{
	return region->holder->positions[a] == region->holder->positions[b] &&
	       fst_region__position(region, a) == fst_region__position(region, b) &&
	       fst_region__insn(region, a)->flow == fst_region__insn(region, b)->flow;
}

#endif
