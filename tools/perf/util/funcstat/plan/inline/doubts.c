// SPDX-License-Identifier: GPL-2.0
/* Looks for the ways in which a pass through a copy's region may not be one call. */
#include "funcstat/plan/inline/region.h"

#define NO_POSITION UINT32_MAX
/* Two loops that differ by no more instructions than this may be duplicates. */
#define SIMILAR_SIZE 3
#define MAX_STEPS_TO_CALL 8
#define MAX_LINES_TO_BODY 2

static const char *const repeats = "its code is repeated, as where a loop is unrolled";

static bool is_in_loop_block(const struct fst_region *region, uint32_t node)
{
	return fst_spans__at(&region->facts->loops, fst_region__insn(region, node)->address);
}

static void take_first(const struct fst_region *region, uint32_t node, fst_position *first)
{
	fst_position position = fst_region__position(region, node);

	if (fst_region__owns(region, node) && position && position < *first)
		*first = position;
}

/* Leaves the loop around a node in scratch[1]. Returns false if there is none. */
static bool find_loop(struct fst_region *region, uint32_t node)
{
	struct fst_node_set *ahead = fst_node_set__clear(&region->holder->scratch[0]);
	struct fst_node_set *loop = fst_node_set__clear(&region->holder->scratch[1]);

	fst_node__for_each_out(fst_region__node(region, node), edge) {
		if (fst_region__goes_on(region, edge))
			fst_node_set__add(ahead, edge->to);
	}
	fst_node_set__spread(ahead, region->graph, edge, fst_region__goes_on(region, edge));
	if (!fst_node_set__has(ahead, node))
		return false;
	fst_node_set__add(loop, node);
	fst_node_set__spread_back(loop, region->graph, edge,
				  fst_region__goes_on(region, edge) &&
					  fst_node_set__has(ahead, edge->from));
	return true;
}

/* A loop around the call runs all of the copy's source, from its first statement. */
static bool follows_earlier_code(struct fst_region *region, const struct fst_node_set *loop)
{
	struct fst_node_set *behind = fst_node_set__clear(&region->holder->scratch[0]);
	fst_position in_loop = NO_POSITION, before = NO_POSITION;

	fst_node_set__for_each(loop, node) {
		take_first(region, node, &in_loop);
		fst_node_set__add(behind, node);
	}
	fst_node_set__spread_back(behind, region->graph, edge, fst_region__goes_on(region, edge));
	fst_node_set__for_each(behind, node)
		take_first(region, node, &before);
	return before < in_loop;
}

/* With no code of the holder's in it, it could still be `while (f());`. */
static bool is_loop_of_source(const struct fst_region *region, const struct fst_node_set *loop)
{
	fst_position first = NO_POSITION;

	if (!fst_node_set__any(loop, node,
			       fst_region__owns(region, node) && !is_in_loop_block(region, node)))
		return true;
	fst_node_set__for_each(loop, node)
		take_first(region, node, &first);
	return fst_copy_facts__has_loop_at(region->facts, fst_position__line(first));
}

static bool is_own_loop(struct fst_region *region, const struct fst_node_set *loop)
{
	bool is_mixed = fst_node_set__any(loop, node, fst_region__is_foreign(region, node));
	bool is_later = follows_earlier_code(region, loop);

	if (region->nr_marks &&
	    !fst_array__find(mark, region->marks, region->nr_marks, fst_node_set__has(loop, *mark)))
		return true;
	if (is_mixed || (!is_later && !is_loop_of_source(region, loop)))
		fst_region__doubt(region, "a loop may be its own, or one around the call");
	return is_later || !is_mixed;
}

static void begin_each_turn(struct fst_region *region, const struct fst_node_set *loop)
{
	fst_node_set__for_each(loop, node) {
		const struct fst_node *at = fst_region__node(region, node);

		if (region->nr_marks ? !fst_array__contains(region->marks, region->nr_marks, node) :
				       !fst_array__find(edge, at->in, at->nr_in,
							!fst_node_set__has(loop, (*edge)->from)))
			continue;
		fst_node__for_each_in(at, edge)
			*fst_region__begins(region, edge) |= fst_node_set__has(loop, edge->from);
	}
}

void fst_region__judge_loops(struct fst_region *region)
{
	struct fst_node_set *loop = &region->holder->scratch[1];

	fst_node_set__for_each(&region->holder->inside, node) {
		const struct fst_node *at = fst_region__node(region, node);
		uint32_t number;

		/* Every loop has a jump backwards. */
		if (region->loops[node] ||
		    !fst_array__find(edge, at->in, at->nr_in,
				     (*edge)->from >= node && fst_region__goes_on(region, *edge)) ||
		    !find_loop(region, node))
			continue;
		number = is_own_loop(region, loop) ? ++region->nr_loops : FST_HOLDERS_LOOP;
		if (number == FST_HOLDERS_LOOP)
			begin_each_turn(region, loop);
		fst_node_set__for_each(loop, member)
			region->loops[member] = number;
	}
}

/* Leaves in scratch[0] all that one call may run from a node on. */
static const struct fst_node_set *run_from(struct fst_region *region, uint32_t node)
{
	struct fst_node_set *ahead = fst_node_set__clear(&region->holder->scratch[0]);

	fst_node_set__add(ahead, node);
	fst_node_set__spread(ahead, region->graph, edge, fst_region__goes_on(region, edge));
	return ahead;
}

/* A compiler makes calls of these out of whole loops, and hoists those that only read. */
static bool is_builtin(struct fst_cursor call)
{
	const char *name = fst_cursor__callee_name(call);

	name += strspn(name, "_");
	return fst_text__starts(name, "mem") || fst_text__starts(name, "str") ||
	       fst_text__starts(name, "tls_get_addr") || fst_text__starts(name, "ZGV");
}

/*
 * Calls of code that only computes can be folded into one, vectorised, or run when the source does
 * not ask for it, and nothing shows that. A call, a loop or an atomic operation cannot.
 */
static bool has_substance(const struct fst_region *region, uint32_t node)
{
	const struct fst_node *at = fst_region__node(region, node);

	return fst_region__owns(region, node) && !fst_region__is_aside(region, node) &&
	       ((fst_node__calls(at) && !is_builtin(at->at)) || region->loops[node] ||
		(at->at.insn->traits & (FST_LOCKED | FST_OPENS_EXCLUSIVE)));
}

static void judge_substance(struct fst_region *region, uint32_t start)
{
	const struct fst_node_set *run = run_from(region, start);

	if (!fst_region__has(region, start) ||
	    !fst_node_set__any(run, node, has_substance(region, node)))
		region->doubt =
			region->doubt ?:
				"it has no call or loop, so the compiler may have folded many calls into one";
}

/* Unrolled calls repeat the first work. So do the checks before a loop of the copy's own. */
static void split_at_twins(struct fst_region *region, uint32_t start)
{
	uint32_t first = fst_region__first_work(region, start);
	bool branches = fst_node__branches(fst_region__node(region, first));
	const struct fst_node_set *run = run_from(region, first);

	fst_node_set__for_each(run, node) {
		if (node == first || region->loops[node] || !fst_region__works(region, node) ||
		    !fst_region__are_twins(region, first, node) ||
		    (branches && is_in_loop_block(region, node)))
			continue;
		fst_region__doubt(region, repeats);
		if (region->nr_loops || is_in_loop_block(region, node) ||
		    (!branches && fst_node__calls(fst_region__node(region, node)) &&
		     fst_region__insn(region, node)->target !=
			     fst_region__insn(region, first)->target))
			continue;
		fst_node__for_each_in(fst_region__node(region, node), edge)
			*fst_region__begins(region, edge) = true;
	}
}

/* The first work may have been folded out of all calls but the first. */
static void find_repeated_calls(struct fst_region *region)
{
	fst_node_set__for_each(&region->holder->own, call) {
		const struct fst_node_set *run;

		if (region->doubt || !fst_region__has(region, call) ||
		    !fst_node__calls(fst_region__node(region, call)) ||
		    fst_region__is_aside(region, call))
			continue;
		run = run_from(region, call);
		if (fst_node_set__any(run, node,
				      node != call && fst_region__owns(region, node) &&
					      !fst_region__is_aside(region, node) &&
					      (!region->loops[node] ||
					       region->loops[node] != region->loops[call]) &&
					      fst_region__are_twins(region, call, node) &&
					      fst_region__insn(region, call)->target ==
						      fst_region__insn(region, node)->target))
			fst_region__doubt(region, repeats);
	}
}

struct loop_outline {
	uint32_t node;
	size_t size;
	fst_position first;
	uint8_t widest; /* access */
};

static struct loop_outline outline_loop(const struct fst_region *region, uint32_t number)
{
	struct loop_outline outline = { .first = NO_POSITION };

	fst_node_set__for_each(&region->holder->inside, node) {
		if (region->loops[node] != number)
			continue;
		outline.node = node;
		outline.size += fst_region__owns(region, node);
		take_first(region, node, &outline.first);
		if ((fst_region__insn(region, node)->traits & FST_ACCESSES) &&
		    fst_region__insn(region, node)->size > outline.widest)
			outline.widest = fst_region__insn(region, node)->size;
	}
	return outline;
}

/* A vectorised loop is followed by one for the rest, which is smaller or narrower. */
static void find_repeated_loops(struct fst_region *region)
{
	for (uint32_t i = 1; !region->doubt && i <= region->nr_loops; i++) {
		struct loop_outline loop = outline_loop(region, i);
		const struct fst_node_set *run = run_from(region, loop.node);

		for (uint32_t j = 1; j <= region->nr_loops; j++) {
			struct loop_outline other = outline_loop(region, j);

			if (i != j && other.first == loop.first && other.widest == loop.widest &&
			    fst_node_set__has(run, other.node) &&
			    other.size <= loop.size + SIMILAR_SIZE &&
			    loop.size <= other.size + SIMILAR_SIZE)
				fst_region__doubt(region, repeats);
		}
	}
}

/* If the copy's first test was joined with one of the holder's, calls that fail it go unseen. */
static bool is_guarded_by_own_test(const struct fst_region *region, const struct fst_edge *edge)
{
	uint32_t node = edge->from, test;

	for (int i = 0; node != FST_NO_NODE && !fst_node__branches(fst_region__node(region, node));
	     i++) {
		const struct fst_node *at = fst_region__node(region, node);

		if (at->nr_in != 1 || fst_node__calls(at) || i == MAX_STEPS_TO_CALL)
			return false;
		node = at->in[0]->from;
	}
	if (node == FST_NO_NODE || fst_region__has(region, node))
		return false;
	test = fst_graph__before(region->graph, node);
	return !region->holder->positions[node] ||
	       (fst_region__owns(region, test) && !fst_region__has(region, test));
}

/* So they do if it was tested once before a loop. Each turn then loads its operand for the next. */
static bool has_first_test_apart(struct fst_region *region, uint32_t start)
{
	uint32_t test = fst_region__first_work(region, start);
	const struct fst_node_set *run = run_from(region, test);

	return fst_node__branches(fst_region__node(region, test)) && !region->nr_loops &&
	       fst_node_set__any(
		       &region->holder->own, node,
		       (fst_region__insn(region, node)->traits & FST_ACCESSES) &&
			       region->holder->positions[node] == region->holder->positions[test] &&
			       fst_region__position(region, node) ==
				       fst_region__position(region, test) &&
			       (!fst_region__has(region, node) || fst_node_set__has(run, node)));
}

/* LLVM gives no line to a call that it has made out of two. */
static bool runs_into_merged_call(const struct fst_region *region, uint32_t node)
{
	for (int i = 0; i < MAX_STEPS_TO_CALL && node != FST_NO_NODE; i++) {
		if (fst_region__has(region, node) || fst_region__is_aside(region, node))
			return false;
		if (fst_node__calls(fst_region__node(region, node)))
			return !region->holder->positions[node];
		node = fst_graph__after(region->graph, node);
	}
	return false;
}

/* Each duplicate is simplified for its arguments, and one that would return at once vanishes. */
static bool may_lack_first_statement(const struct fst_region *region)
{
	fst_position first = NO_POSITION;

	fst_node_set__for_each(&region->holder->own, node)
		take_first(region, node, &first);
	return fst_position__line(first) > region->facts->line + MAX_LINES_TO_BODY;
}

static void judge_without_marks(struct fst_region *region)
{
	uint32_t first_work = FST_NO_NODE;

	if (region->facts->is_merged)
		fst_region__doubt(region, "it shares code with another copy");
	if (region->is_aside &&
	    fst_node_set__any(&region->holder->inside, node,
			      fst_region__node(region, node)->is_doomed &&
				      !fst_region__node(region, node)->is_exceptional))
		fst_region__doubt(region, "only the part of it that never returns is its own code");
	fst_node_set__for_each(&region->holder->inside, node) {
		bool begins = false;

		fst_node__for_each_in(fst_region__node(region, node), edge) {
			begins |= *fst_region__begins(region, edge);
			if (*fst_region__begins(region, edge) &&
			    (is_guarded_by_own_test(region, edge) ||
			     has_first_test_apart(region, node)))
				fst_region__doubt(region,
						  "its first test may be merged with the holder's");
		}
		fst_node__for_each_out(fst_region__node(region, node), edge) {
			if (runs_into_merged_call(region, edge->to))
				fst_region__doubt(region, "it shares code with its holder");
		}
		if (!begins)
			continue;
		split_at_twins(region, node);
		if (first_work != FST_NO_NODE &&
		    first_work != fst_region__first_work(region, node) &&
		    may_lack_first_statement(region))
			fst_region__doubt(region, repeats);
		first_work = fst_region__first_work(region, node);
	}
	find_repeated_calls(region);
	find_repeated_loops(region);
}

void fst_region__judge(struct fst_region *region)
{
	fst_array__for_each(mark, region->marks, region->nr_marks) {
		const struct fst_node *at = fst_region__node(region, *mark);

		if (at->nr_in > 1 && !region->loops[*mark] &&
		    fst_array__find(edge, at->in, at->nr_in, fst_region__goes_on(region, *edge)))
			fst_region__doubt(region, repeats);
		judge_substance(region, *mark);
	}
	if (region->nr_marks)
		return;
	judge_without_marks(region);
	fst_node_set__for_each(&region->holder->inside, node) {
		const struct fst_node *at = fst_region__node(region, node);

		if (fst_array__find(edge, at->in, at->nr_in, *fst_region__begins(region, *edge)))
			judge_substance(region, node);
	}
}
