// SPDX-License-Identifier: GPL-2.0
/*
 * A crossing goes where its edge ends, if every way there may have it, and otherwise where the edge
 * starts. Ending a call that is not open does nothing, so an end can always go on the later node,
 * at the price of needless hits.
 */
#include "funcstat/plan/inline/crossings.h"

#include "funcstat/code/off-limits.h"
#include "funcstat/plan/inline/region.h"

#define MAX_SLIDE 32

struct placing {
	const struct fst_holder_calls *calls;
	const struct fst_graph *graph;
	struct fst_crossings *crossings;
	bool for_patches;
	const struct fst_crowded *crowded;
	uint32_t node; /* whose edges are being placed */
};

/* What happens on an edge, in this order. */
struct steps {
	struct fst_copy *ends;
	bool unwinds;
	struct fst_edge_calls then;
	bool loops; /* it also happens on turns of the copy's own loop, which begin nothing */
};

static struct steps steps_on(const struct placing *placing, const struct fst_edge *edge)
{
	const struct fst_node_calls *nodes = placing->calls->nodes;
	struct steps steps = { .then = placing->calls->edges[edge - placing->graph->edges] };

	if (edge->from != FST_NO_NODE && (steps.then.begins || !nodes[edge->to].open)) {
		steps.ends = nodes[edge->from].open;
		steps.unwinds = edge->kind == FST_EDGE_THROW || nodes[edge->from].unwinds;
	}
	return steps;
}

static struct fst_copy *copy_of(struct steps steps)
{
	return steps.then.begins ?: steps.then.passes ?: steps.ends;
}

/* Whether nothing happens on the ways to a node. */
static bool is_quiet(const struct placing *placing, const struct fst_node *node)
{
	return !fst_array__find(edge, node->in, node->nr_in, copy_of(steps_on(placing, *edge)));
}

static bool can_take(const struct placing *placing, const struct fst_insn *insn)
{
	if (!placing->for_patches)
		return fst_insn__is_probeable(insn);
	return !fst_insn__is_call(insn) && insn->flow != FST_FLOW_STOP &&
	       !(insn->traits & FST_ENTERS_KERNEL) &&
	       !fst_array__contains(placing->crowded->items, placing->crowded->nr, insn);
}

/* The stack is as it is before `now`. */
static int add(const struct placing *placing, struct fst_cursor at, enum fst_when when,
	       struct fst_cursor now, struct steps steps)
{
	struct fst_crossings *crossings = placing->crossings;
	struct fst_stack stack = fst_routine__visit(placing->graph->routine, now)->stack;
	struct fst_crossing crossing = { at, placing->graph->routine, .when = when,
					 .node = placing->node };
	int err = 0;

	crossing.from_frame_pointer = !fst_depth__is_exact(stack.depth);
	if (!can_take(placing, at.insn) ||
	    (crossing.from_frame_pointer &&
	     (placing->for_patches || !fst_depth__is_exact(stack.frame_pointer))))
		return -ENOEXEC;
	crossing.frame_offset = at.code->image->isa->call_push +
				(crossing.from_frame_pointer ? stack.frame_pointer : stack.depth);
	crossing.copy = steps.ends;
	crossing.step = steps.unwinds ? FST_STEP_UNWIND : FST_STEP_END;
	if (crossing.copy)
		err = fst_array__add(crossings->items, crossings->nr, crossing);
	crossing.copy = steps.then.passes;
	crossing.step = FST_STEP_PASS;
	for (int i = 0; !err && i < steps.then.nr_passes; i++)
		err = fst_array__add(crossings->items, crossings->nr, crossing);
	crossing.copy = steps.then.begins;
	crossing.step = steps.loops ? FST_STEP_BEGIN_UNLESS_OPEN : FST_STEP_BEGIN;
	return err || !crossing.copy ? err :
				       fst_array__add(crossings->items, crossings->nr, crossing);
}

static int place_before(const struct placing *placing, uint32_t node, struct steps steps)
{
	struct fst_cursor at = placing->graph->nodes[node].at;

	return add(placing, at, FST_BEFORE, at, steps);
}

/* On the first instruction from a node on that can take it, and that runs just as often. */
static int place_later(const struct placing *placing, uint32_t node, struct steps steps)
{
	int err = place_before(placing, node, steps);

	for (int i = 0; err == -ENOEXEC && i < MAX_SLIDE; i++) {
		uint32_t next = fst_graph__after(placing->graph, node);

		if (next == FST_NO_NODE || fst_graph__before(placing->graph, next) != node ||
		    !is_quiet(placing, &placing->graph->nodes[next]))
			break;
		node = next;
		err = place_before(placing, node, steps);
	}
	return err;
}

/* A uprobe comes before its instruction, so unless `may_cut`, that must be next to nothing. */
static int place_on_edge(const struct placing *placing, const struct fst_edge *edge,
			 struct steps steps, bool may_cut, int slide)
{
	enum fst_when when = edge->kind == FST_EDGE_TAKEN ? FST_IF_TAKEN : FST_IF_NOT_TAKEN;
	size_t before = placing->crossings->nr;
	const struct fst_node *from;
	const struct fst_insn *insn;
	int err;

	if (edge->kind != FST_EDGE_NEXT && edge->kind != FST_EDGE_TAKEN)
		return -ENOEXEC;
	from = &placing->graph->nodes[edge->from];
	insn = from->at.insn;
	if (fst_insn__is_call(insn) ||
	    (insn->flow == FST_FLOW_BRANCH && !insn->condition && !placing->for_patches) ||
	    (!placing->for_patches && !may_cut && insn->flow == FST_FLOW_NEXT &&
	     !(insn->traits & FST_SKIPPABLE)))
		return -ENOEXEC;
	/* What comes before such a sequence runs again with each restart. */
	if (fst_image__is_restartable(from->at.code->image, insn->address))
		return -ENOEXEC;
	err = add(placing, from->at, when,
		  placing->for_patches ? placing->graph->nodes[edge->to].at : from->at, steps);
	if (err != -ENOEXEC || fst_node__branches(from) || slide == MAX_SLIDE ||
	    !is_quiet(placing, from))
		return err;
	err = 0;
	fst_node__for_each_in(from, earlier)
		err = err ?: place_on_edge(placing, earlier, steps, may_cut, slide + 1);
	if (err)
		placing->crossings->nr = before;
	return err;
}

/* On all of a node's edges, or on none. */
static int place_on_edges(const struct placing *placing, const struct fst_node *node, bool may_cut)
{
	size_t before = placing->crossings->nr;
	int err = 0;

	fst_node__for_each_in(node, edge) {
		struct steps steps = steps_on(placing, edge);

		if (!err && copy_of(steps))
			err = place_on_edge(placing, edge, steps, may_cut || !steps.ends, 0);
	}
	if (err)
		placing->crossings->nr = before;
	return err;
}

/* Steps that do on a node what those of its edges do. Returns false if there are none such. */
static bool join_steps(const struct placing *placing, const struct fst_node *node,
		       struct steps *joined, bool *is_always_needed)
{
	bool is_possible = true, has_side_entry = false;

	*joined = (struct steps){ .unwinds = true, .then = steps_on(placing, node->in[0]).then };
	*is_always_needed = true;
	fst_node__for_each_in(node, edge) {
		struct steps steps = steps_on(placing, edge);

		is_possible &= steps.then.nr_passes == joined->then.nr_passes;
		*is_always_needed &= !!copy_of(steps);
		joined->ends = joined->ends ?: steps.ends;
		joined->unwinds &= !steps.ends || steps.unwinds;
		joined->then.begins = joined->then.begins ?: steps.then.begins;
		joined->loops |= !steps.then.begins;
		has_side_entry |= !steps.then.begins && (edge->from == FST_NO_NODE ||
							 !placing->calls->nodes[edge->from].open);
	}
	joined->loops &= !!joined->then.begins;
	return is_possible && !(joined->loops && (joined->ends || has_side_entry));
}

/* A probe on a branch is hit whichever way that goes, so in a loop on every turn. */
static bool leaves_loop(const struct placing *placing, const struct fst_node *node)
{
	return fst_array__find(edge, node->in, node->nr_in,
			       steps_on(placing, *edge).ends &&
				       placing->calls->nodes[(*edge)->from].loops &&
				       !steps_on(placing, *edge).then.begins);
}

static int place_at(const struct placing *placing, uint32_t index)
{
	const struct fst_node *node = &placing->graph->nodes[index];
	bool is_always_needed;
	struct steps joined;
	bool is_joined = join_steps(placing, node, &joined, &is_always_needed);
	int err = is_joined && is_always_needed ? place_before(placing, index, joined) : -ENOEXEC;

	if (err == -ENOEXEC && !leaves_loop(placing, node))
		err = place_on_edges(placing, node, false);
	if (err == -ENOEXEC && is_joined)
		err = place_later(placing, index, joined);
	return err == -ENOEXEC ? place_on_edges(placing, node, true) : err;
}

int fst_holder_calls__place(const struct fst_holder_calls *calls, const struct fst_crowded *crowded,
			    struct fst_crossings *crossings, struct fst_copy **culprit)
{
	struct placing placing = { calls, calls->graph, crossings, crowded != NULL,
				   .crowded = crowded };
	size_t before = crossings->nr;

	for (uint32_t i = 0; i < calls->graph->nr_nodes; i++) {
		const struct fst_node *node = &calls->graph->nodes[i];
		int err;

		placing.node = i;
		err = is_quiet(&placing, node) ? 0 : place_at(&placing, i);
		if (!err)
			continue;
		crossings->nr = before;
		fst_node__for_each_in(node, edge)
			*culprit = copy_of(steps_on(&placing, edge)) ?: *culprit;
		return err;
	}
	return 0;
}
