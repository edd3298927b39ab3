// SPDX-License-Identifier: GPL-2.0
/*
 * A call that returns early and does nothing can tell the compiler that later calls would too. It
 * then jumps past them, and they leave no trace. The sign is a way out of the copy, after no call
 * or store, from which other calls are further away than from the other ways out.
 */
#include "funcstat/plan/inline/crossings.h"
#include "funcstat/plan/inline/region.h"

/* Distances are in branches of the holder's. */
#define FAR 4
#define MAX_NEIGHBOURS 8

struct search {
	const struct fst_holder_calls *calls;
	const struct fst_graph *graph;
	struct fst_holder *holder;
	const struct fst_copy *copy;
	const struct fst_copy_facts *facts;
};

/* The nearest copies whose calls can come next. */
struct neighbours {
	const struct fst_copy *copies[MAX_NEIGHBOURS];
	int distances[MAX_NEIGHBOURS];
	size_t nr;
	size_t nr_straight; /* of the nodes that were visited, those before any branch */
};

static const struct fst_copy *begun_on(const struct search *search, const struct fst_edge *edge)
{
	return search->calls->edges[edge - search->graph->edges].begins;
}

static bool has_effect(const struct search *search, uint32_t node)
{
	const struct fst_node *at = &search->graph->nodes[node];

	return (fst_node__calls(at) || fst_graph__stores(search->graph, node)) &&
	       fst_spans__at(&search->facts->own, at->at.insn->address);
}

static bool is_way_out(const struct search *search, const struct fst_edge *edge)
{
	return edge->kind != FST_EDGE_THROW && !search->graph->nodes[edge->to].is_doomed &&
	       (!search->calls->nodes[edge->to].open || begun_on(search, edge));
}

static int distance_to(const struct neighbours *near, const struct fst_copy *copy)
{
	for (size_t i = 0; i < near->nr; i++) {
		if (near->copies[i] == copy)
			return near->distances[i];
	}
	return FAR;
}

static void follow(const struct search *search, const struct fst_edge *edge, int distance,
		   struct fst_node_set *seen, struct neighbours *near)
{
	const struct fst_copy *copy = begun_on(search, edge);

	if (!copy && edge->kind != FST_EDGE_THROW)
		fst_node_set__add(seen, edge->to);
	if (copy && near->nr < MAX_NEIGHBOURS && distance_to(near, copy) == FAR) {
		near->copies[near->nr] = copy;
		near->distances[near->nr++] = distance;
	}
}

/* Goes on from the nodes that follow() has added. */
static void find_neighbours(const struct search *search, struct fst_node_set *seen,
			    struct neighbours *near)
{
	size_t first = 0;

	for (int distance = 0; distance + 1 < FAR; distance++) {
		size_t end = first;

		for (int branches = 0; branches <= 1; branches++) {
			for (size_t i = first; i < (branches ? end : seen->nr); i++) {
				const struct fst_node *node = &search->graph->nodes[seen->nodes[i]];

				fst_node__for_each_out(node, edge) {
					if (fst_node__branches(node) == branches)
						follow(search, edge, distance + branches, seen,
						       near);
				}
			}
			end = branches ? end : seen->nr;
		}
		near->nr_straight = distance ? near->nr_straight : end;
		first = end;
	}
}

static bool is_straight_ahead(const struct fst_node_set *seen, const struct neighbours *near,
			      uint32_t node)
{
	return fst_array__contains(seen->nodes, near->nr_straight, node);
}

/* As out of a loop: to where a branch leads that the other ways out come to. */
static bool jumps_past_branch(const struct search *search, const struct neighbours *usual,
			      const struct neighbours *near)
{
	const struct fst_node_set *all = &search->holder->scratch[0];
	const struct fst_node_set *seen = &search->holder->scratch[1];

	if (distance_to(usual, search->copy) > 1)
		return false;
	fst_array__for_each(node, all->nodes, usual->nr_straight) {
		const struct fst_node *at = &search->graph->nodes[*node];

		if (fst_node__branches(at) && !is_straight_ahead(seen, near, *node) &&
		    fst_array__find(edge, at->out, at->nr_out,
				    is_straight_ahead(seen, near, edge->to)))
			return true;
	}
	return false;
}

static bool skips_calls(const struct search *search, const struct fst_edge *way_out,
			const struct neighbours *usual)
{
	struct fst_node_set *seen = fst_node_set__clear(&search->holder->scratch[1]);
	struct neighbours near = {};

	follow(search, way_out, 0, seen, &near);
	find_neighbours(search, seen, &near);
	for (size_t i = 0; i < usual->nr; i++) {
		if (usual->distances[i] <= 1 &&
		    distance_to(&near, usual->copies[i]) > usual->distances[i])
			return true;
	}
	return jumps_past_branch(search, usual, &near);
}

bool fst_holder_calls__may_skip(const struct fst_holder_calls *calls, struct fst_holder *holder,
				const struct fst_copy *copy, const struct fst_copy_facts *facts)
{
	const struct search search = { calls, calls->graph, holder, copy, facts };
	const struct fst_graph *graph = calls->graph;
	struct fst_node_set *idle = fst_node_set__clear(&holder->inside);
	struct fst_node_set *seen = fst_node_set__clear(&holder->scratch[0]);
	struct neighbours usual = {};

	fst_array__for_each(edge, graph->edges, graph->nr_edges) {
		if (begun_on(&search, edge) == copy && !has_effect(&search, edge->to))
			fst_node_set__add(idle, edge->to);
		if (edge->from != FST_NO_NODE && calls->nodes[edge->from].open == copy &&
		    is_way_out(&search, edge))
			follow(&search, edge, 0, seen, &usual);
	}
	find_neighbours(&search, seen, &usual);
	fst_node_set__spread(idle, graph, edge,
			     calls->nodes[edge->to].open && !begun_on(&search, edge) &&
				     !has_effect(&search, edge->to));
	return usual.nr &&
	       fst_node_set__any(idle, node,
				 fst_array__find(edge, graph->nodes[node].out,
						 graph->nodes[node].nr_out,
						 is_way_out(&search, edge) &&
							 skips_calls(&search, edge, &usual)));
}
