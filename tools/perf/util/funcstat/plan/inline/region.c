// SPDX-License-Identifier: GPL-2.0
/* Finds the nodes of a copy's region, and the edges on which its calls begin. */
#include "funcstat/plan/inline/region.h"

/* The most code of the holder's, with a branch in it, that one call is taken to step out for. */
#define MAX_BRIDGE 48

static void find_own(struct fst_region *region)
{
	const struct fst_spans *spans = &region->facts->own;
	const struct fst_graph *graph = region->graph;
	struct fst_node_set *own = fst_node_set__clear(&region->holder->own);

	fst_array__for_each(span, spans->items, spans->nr) {
		size_t i = fst_array__bisect(node, graph->nodes, graph->nr_nodes,
					     node->at.insn->address < span->range.start);

		for (; i < graph->nr_nodes && graph->nodes[i].at.insn->address < span->range.end;
		     i++) {
			const struct fst_node *node = &graph->nodes[i];

			if (node->is_reached && !fst_node__is_filler(node) &&
			    node->at.insn->flow != FST_FLOW_RETURN &&
			    (region->holder->positions[i] || fst_node__calls(node)))
				fst_node_set__add(own, i);
		}
	}
}

/* A call or a return of the holder's is never inside, even with a mark on it. */
static bool is_never_inside(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	return !fst_region__owns(region, node) &&
	       (fst_node__calls(at) || at->at.insn->flow == FST_FLOW_RETURN);
}

static bool is_barrier(const struct fst_region *region, uint32_t node)
{
	return is_never_inside(region, node) ||
	       (fst_region__is_foreign(region, node) &&
		fst_node__branches(fst_region__node(region, node)));
}

static bool is_marked(const struct fst_region *region, uint32_t node)
{
	return fst_array__contains(region->marks, region->nr_marks, node);
}

static bool is_holders_store(const struct fst_region *region, uint32_t node)
{
	return fst_region__is_foreign(region, node) && fst_graph__stores(region->graph, node);
}

/* Everything between one piece of work, or a mark, and another. */
static void find_core(struct fst_region *region)
{
	struct fst_holder *holder = region->holder;
	struct fst_node_set *ahead = fst_node_set__clear(&holder->scratch[0]);
	struct fst_node_set *inside = fst_node_set__clear(&holder->inside);
	bool works = fst_node_set__any(&holder->own, node, fst_region__works(region, node));

	region->is_aside = !fst_array__find(mark, region->marks, region->nr_marks,
					    !fst_region__is_aside(region, *mark)) &&
			   !fst_node_set__any(&holder->own, node,
					      (!works || fst_region__works(region, node)) &&
						      !fst_region__is_aside(region, node));
	fst_array__for_each(mark, region->marks, region->nr_marks) {
		if (!is_never_inside(region, *mark))
			fst_node_set__add(ahead, *mark);
	}
	fst_node_set__for_each(&holder->own, node) {
		if ((works ? fst_region__works(region, node) : !region->nr_marks) &&
		    !fst_region__is_aside(region, node))
			fst_node_set__add(ahead, node);
	}
	fst_node_set__for_each(ahead, node)
		fst_node_set__add(inside, node);
	fst_node_set__spread(ahead, region->graph, edge, !is_barrier(region, edge->to));
	fst_node_set__for_each(ahead, node) {
		if (fst_region__works(region, node))
			fst_node_set__add(inside, node);
	}
	/* What only leads to a mark lies between two calls. */
	fst_node_set__spread_back(inside, region->graph, edge,
				  fst_node_set__has(ahead, edge->from) &&
					  (!is_marked(region, edge->to) ||
					   fst_region__node(region, edge->to)->nr_in > 1));
}

/* GCC's scheduler can move a mark past a call. With one mark, that is no earlier call's. */
static uint32_t node_before(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	if (region->nr_marks == 1 && at->nr_in == 1 && at->in[0]->kind == FST_EDGE_NEXT &&
	    fst_region__owns(region, at->in[0]->from) &&
	    fst_insn__is_call(fst_region__insn(region, at->in[0]->from)))
		return at->in[0]->from;
	return fst_graph__before(region->graph, node);
}

/* Takes in the copy's code that comes before a node in its basic block. Returns the first node. */
static uint32_t extend_back(struct fst_region *region, uint32_t node)
{
	uint32_t first = node;
	size_t left = region->graph->nr_nodes;

	for (uint32_t at = node; (at = node_before(region, at)) != FST_NO_NODE;) {
		/* That is the call before. */
		if (is_marked(region, at) || !left--)
			return node;
		if (is_holders_store(region, at) && !region->nr_marks)
			break;
		if (fst_region__owns(region, at))
			first = at;
	}
	for (uint32_t at = node; at != first;) {
		at = node_before(region, at);
		fst_node_set__add(&region->holder->inside, at);
	}
	return first;
}

/* Takes in the copy's arithmetic and loads that follow its last work. */
static void extend_forward(struct fst_region *region)
{
	struct fst_holder *holder = region->holder;
	struct fst_node_set *ahead = fst_node_set__clear(&holder->scratch[0]);
	struct fst_node_set *tail = fst_node_set__clear(&holder->scratch[1]);

	fst_node_set__for_each(&holder->inside, node)
		fst_node_set__add(ahead, node);
	fst_node_set__spread(ahead, region->graph, edge,
			     !is_barrier(region, edge->to) && !is_holders_store(region, edge->to) &&
				     !*fst_region__begins(region, edge));
	fst_node_set__for_each(ahead, node) {
		if (fst_region__owns(region, node) && !fst_region__has(region, node))
			fst_node_set__add(tail, node);
	}
	fst_node_set__spread_back(tail, region->graph, edge,
				  fst_node_set__has(ahead, edge->from) &&
					  !fst_region__has(region, edge->from));
	fst_node_set__for_each(tail, node)
		fst_node_set__add(&holder->inside, node);
}

static void begin_at(struct fst_region *region, uint32_t node)
{
	fst_node__for_each_in(fst_region__node(region, node), edge)
		*fst_region__begins(region, edge) = true;
}

static bool is_way_in(const struct fst_region *region, const struct fst_edge *edge)
{
	return !fst_region__has(region, edge->from) && !*fst_region__begins(region, edge);
}

static bool is_entered(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	return !fst_region__is_aside(region, node) &&
	       fst_array__find(edge, at->in, at->nr_in, is_way_in(region, *edge));
}

/* Calls begin on the ways in from outside; earlier, if there is one way with more of the copy. */
static void begin_on_ways_in(struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);
	uint32_t from = FST_NO_NODE;
	size_t nr = 0;

	fst_node__for_each_in(at, edge) {
		nr += is_way_in(region, edge);
		from = is_way_in(region, edge) ? edge->from : from;
	}
	if (nr == 1 && from != FST_NO_NODE && fst_graph__after(region->graph, from) == node &&
	    !is_barrier(region, from) && !is_holders_store(region, from)) {
		uint32_t first = extend_back(region, from);

		if (first != from || fst_region__owns(region, from)) {
			fst_node_set__add(&region->holder->inside, from);
			return begin_at(region, first);
		}
	}
	fst_node__for_each_in(at, edge)
		*fst_region__begins(region, edge) |= is_way_in(region, edge);
}

/*
 * A mark has only an address. If that is a label's too, the mark may be the end of the code before,
 * and then a jump from inside is no new call. fst_region__judge_loops() decides about those.
 */
static void begin_at_mark(struct fst_region *region, uint32_t mark)
{
	const struct fst_node *at = fst_region__node(region, mark);
	struct fst_edge **falls =
		fst_array__find(edge, at->in, at->nr_in,
				(*edge)->kind == FST_EDGE_NEXT || (*edge)->kind == FST_EDGE_ENTRY);

	if (!fst_region__has(region, mark))
		return begin_at(region, mark);
	if (at->nr_in == 1)
		return begin_at(region, extend_back(region, mark));
	/* Alignment goes between a label and the code before it. */
	if (!falls || ((*falls)->kind == FST_EDGE_NEXT && !is_marked(region, (*falls)->from) &&
		       (fst_region__insn(region, (*falls)->from)->traits & FST_PADDING)))
		return begin_at(region, mark);
	fst_node__for_each_in(at, edge)
		*fst_region__begins(region, edge) |= edge == *falls || is_way_in(region, edge);
}

/* The way in that control meets first cannot be the rest of a call. Nor can duplicates of it. */
static void begin_at_first_work(struct fst_region *region)
{
	struct fst_node_set *inside = &region->holder->inside;
	uint32_t first = FST_NO_NODE;

	fst_node_set__for_each(inside, node) {
		if (is_entered(region, node) &&
		    (first == FST_NO_NODE || fst_region__node(region, node)->order <
						     fst_region__node(region, first)->order))
			first = node;
	}
	if (first == FST_NO_NODE)
		return;
	first = fst_region__first_work(region, first);
	fst_node_set__for_each(inside, node) {
		if (is_entered(region, node) &&
		    fst_region__are_twins(region, first, fst_region__first_work(region, node)))
			begin_on_ways_in(region, node);
	}
}

/* Collects the code that leads to a node. Returns whether it all comes from inside, and is short. */
static bool find_bridge(struct fst_region *region, uint32_t end, struct fst_node_set *bridge)
{
	fst_node_set__add(fst_node_set__clear(bridge), end);
	fst_node_set__for_each(bridge, node) {
		fst_node__for_each_in(fst_region__node(region, node), edge) {
			if (!is_way_in(region, edge))
				continue;
			if (edge->from == FST_NO_NODE || is_never_inside(region, edge->from) ||
			    bridge->nr > MAX_BRIDGE)
				return false;
			fst_node_set__add(bridge, edge->from);
		}
	}
	return true;
}

/* Whether the bridge has a loop in it, or is the way back to an earlier part of the copy. */
static bool closes_loop(struct fst_region *region, const struct fst_node_set *bridge)
{
	struct fst_node_set *ahead = &region->holder->scratch[1];

	fst_node_set__for_each(bridge, node) {
		if (node == bridge->nodes[0])
			continue;
		fst_node_set__clear(ahead);
		fst_node__for_each_out(fst_region__node(region, node), edge) {
			if (fst_node_set__has(bridge, edge->to))
				fst_node_set__add(ahead, edge->to);
		}
		fst_node_set__spread(ahead, region->graph, edge,
				     !*fst_region__begins(region, edge) &&
					     (fst_node_set__has(bridge, edge->to) ||
					      fst_region__has(region, edge->to)));
		if (fst_node_set__has(ahead, node))
			return true;
	}
	return false;
}

/* A way in that begins no call, as far as is known: the same call, another, or shared code. */
static void judge_side_entry(struct fst_region *region, uint32_t node)
{
	struct fst_node_set *bridge = &region->holder->scratch[0];
	const struct fst_node *work =
		fst_region__node(region, fst_region__first_work(region, node));
	bool is_bridged = find_bridge(region, node, bridge);
	bool loops = is_bridged && closes_loop(region, bridge);

	fst_region__doubt(region, "control also enters it in the middle");
	if (is_bridged && (!loops || region->nr_marks)) {
		fst_node_set__for_each(bridge, at)
			fst_node_set__add(&region->holder->inside, at);
	} else if (!region->nr_marks && (fst_node__calls(work) || fst_node__branches(work))) {
		begin_on_ways_in(region, node);
	}
}

int fst_region__find(struct fst_region *region)
{
	region->graph = &region->holder->graph;
	region->begins = calloc(region->graph->nr_edges, sizeof(*region->begins));
	region->loops = calloc(region->graph->nr_nodes, sizeof(*region->loops));
	if (!region->begins || !region->loops)
		return -ENOMEM;
	find_own(region);
	find_core(region);
	if (!region->holder->inside.nr && !region->nr_marks) {
		region->doubt = "the compiler left no code of its own";
		region->is_hopeless = true;
		return 0;
	}
	fst_array__for_each(mark, region->marks, region->nr_marks)
		begin_at_mark(region, *mark);
	if (!region->nr_marks)
		begin_at_first_work(region);
	fst_node_set__for_each(&region->holder->inside, node) {
		if (is_entered(region, node))
			judge_side_entry(region, node);
	}
	fst_region__judge_loops(region);
	fst_region__judge(region);
	extend_forward(region);
	return 0;
}

void fst_region__exit(struct fst_region *region)
{
	free(region->marks);
	free(region->begins);
	free(region->loops);
}
