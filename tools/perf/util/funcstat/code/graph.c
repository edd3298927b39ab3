// SPDX-License-Identifier: GPL-2.0
#include "funcstat/code/graph.h"

#include <fnmatch.h>

#include "funcstat/base/array.h"

/* How far before a computed jump its table is looked for. */
#define DISPATCH_WINDOW 12
/* A larger callee is taken to return, since decoding them all would be slow. */
#define MAX_NORETURN_SIZE 4096

/* The address that a call leads to within its file, or 0. *slot is set if it goes through one. */
static uint64_t find_callee(struct fst_cursor call, uint64_t *slot)
{
	struct fst_image *image = call.code->image;
	uint64_t target = call.insn->target;

	if (call.insn->flow != FST_FLOW_INDIRECT_CALL && call.insn->flow != FST_FLOW_INDIRECT_JUMP)
		call = fst_code__stub_jump(image, target);
	*slot = call.code && fst_insn__has_slot(call.insn) ? call.insn->target : 0;
	if (!call.code)
		return target;
	return *slot && fst_image__read_pointer(image, *slot, &target) ? target : 0;
}

const char *fst_cursor__callee_name(struct fst_cursor call)
{
	uint64_t slot, target = find_callee(call, &slot);
	const char *name = slot ? fst_image__slot_name(call.code->image, slot) : NULL;
	struct fst_range range;

	if (!name && fst_object__function_at(call.code->image->object, target, &range, &name))
		return "";
	return name ?: "";
}

static bool never_returns(struct fst_cursor call)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_[eE]xit",
		"quick_exit",
		"pthread_exit",
		"err",
		"errx",
		"__assert_fail",
		"__stack_chk_fail",
		"*longjmp",
		"__longjmp_chk",
		"_Unwind_Resume",
		"__cxa_throw*",
		"__cxa_rethrow",
		"__cxa_bad_*",
		"__cxa_call_unexpected",
		"_ZSt9terminatev",
		"_ZSt??__throw_*",
		"__chk_fail",
		"__fortify_fail",
	};
	const char *name = fst_cursor__callee_name(call);
	struct fst_image *image = call.code->image;
	uint64_t slot, target = find_callee(call, &slot);
	const struct fst_routine *callee;
	struct fst_range range;

	if (fst_array__find_in(known, names, !fnmatch(*known, name, 0)))
		return true;
	/* A variable may be pointed elsewhere, and a library's function may be interposed. */
	if (!target || (slot && !fst_object__is_in(image->object, ".got", slot)) ||
	    fst_object__function_at(image->object, target, &range, NULL) ||
	    range.end - range.start > MAX_NORETURN_SIZE)
		return false;
	callee = fst_routine__at((struct fst_location){ image, target });
	return callee && !callee->flaw.reason && !callee->nr_departures;
}

static bool returns_twice(struct fst_cursor call)
{
	return !fnmatch("*setjmp", fst_cursor__callee_name(call), 0);
}

uint32_t fst_graph__node_at(const struct fst_graph *graph, uint64_t address)
{
	size_t i = fst_array__bisect(node, graph->nodes, graph->nr_nodes,
				     fst_insn__end(node->at.insn) <= address);

	return i < graph->nr_nodes && graph->nodes[i].at.insn->address <= address ? i : FST_NO_NODE;
}

static int add_edge(struct fst_graph *graph, uint32_t from, uint64_t address,
		    enum fst_edge_kind kind)
{
	struct fst_edge edge = { from, fst_graph__node_at(graph, address), kind };

	return edge.to == FST_NO_NODE ? 0 : fst_array__add(graph->edges, graph->nr_edges, edge);
}

static uint32_t table_of(const struct fst_graph *graph, const struct fst_node *node)
{
	return fst_routine__visit(graph->routine, node->at)->table;
}

/* The table whose address an instruction forms, or 0. */
static uint32_t table_formed(const struct fst_graph *graph, const struct fst_insn *insn)
{
	uint32_t table = fst_insn__reference(insn);

	return table && fst_array__find(node, graph->nodes, graph->nr_nodes,
					table_of(graph, node) == table) ?
		       table :
		       0;
}

/* In a loop, a table's address is often formed long before the jump. */
static uint32_t table_in_register(const struct fst_graph *graph, uint8_t reg)
{
	uint32_t found = 0;

	fst_array__for_each(node, graph->nodes, graph->nr_nodes) {
		uint32_t table =
			node->at.insn->dest == reg ? table_formed(graph, node->at.insn) : 0;

		if (table)
			found = !found || found == table ? table : FST_ANY_TABLE;
	}
	return found ?: FST_ANY_TABLE;
}

static uint32_t find_table(const struct fst_graph *graph, struct fst_cursor jump)
{
	const struct fst_insn *load = NULL;

	for (int i = 0; i < DISPATCH_WINDOW; i++, jump.insn--) {
		const struct fst_insn *insn = jump.insn;

		if (!load && (insn->traits & FST_ACCESSES) && insn->index != FST_NO_REGISTER)
			load = insn;
		if (load &&
		    (insn == load ? insn->base == FST_NO_REGISTER : insn->dest == load->base))
			return table_formed(graph, insn) ?: FST_ANY_TABLE;
		if (insn == jump.code->insns || fst_routine__is_jumped_to(graph->routine, jump))
			break;
	}
	return load ? table_in_register(graph, load->base) : FST_ANY_TABLE;
}

/* A table has no known end, so entries of the next may have led to another function's cold part. */
static bool is_own_code(const struct fst_routine *routine, const struct fst_code *code)
{
	const char *own = routine->code->symbol;

	return code == routine->code || !own || !code->symbol ||
	       (fst_text__starts(code->symbol, own) && code->symbol[strlen(own)] == '.');
}

static int add_cases(struct fst_graph *graph, uint32_t from)
{
	uint32_t wanted = find_table(graph, graph->nodes[from].at);
	int err = 0;

	fst_array__for_each(node, graph->nodes, graph->nr_nodes) {
		uint32_t table = table_of(graph, node);

		if (!err && table && is_own_code(graph->routine, node->at.code) &&
		    (table == wanted || table == FST_ANY_TABLE || wanted == FST_ANY_TABLE))
			err = add_edge(graph, from, node->at.insn->address, FST_EDGE_CASE);
	}
	return err;
}

static int add_edges_from(struct fst_graph *graph, uint32_t from, const uint64_t *resumes,
			  size_t nr_resumes)
{
	struct fst_cursor at = graph->nodes[from].at;
	bool is_call = fst_insn__is_call(at.insn);
	int err = 0;

	if (fst_insn__falls_through(at.insn) && fst_code__next(at.code, at.insn) &&
	    !(is_call && never_returns(at)))
		err = add_edge(graph, from, fst_insn__end(at.insn), FST_EDGE_NEXT);
	if (!err && fst_insn__is_direct_jump(at.insn))
		err = add_edge(graph, from, at.insn->target, FST_EDGE_TAKEN);
	if (!err && at.insn->flow == FST_FLOW_INDIRECT_JUMP && !fst_insn__has_slot(at.insn))
		err = add_cases(graph, from);
	if (!err && is_call)
		err = add_edge(graph, from, fst_code__landing_pad(at.code, at.insn),
			       FST_EDGE_THROW);
	for (size_t i = 0; !err && is_call && i < nr_resumes; i++) {
		if (resumes[i] != fst_insn__end(at.insn))
			err = add_edge(graph, from, resumes[i], FST_EDGE_THROW);
	}
	return err;
}

static int add_edges(struct fst_graph *graph)
{
	uint64_t *resumes = NULL; /* where longjmp() lands */
	size_t nr_resumes = 0;
	int err = add_edge(graph, FST_NO_NODE, graph->routine->entry, FST_EDGE_ENTRY);

	fst_array__for_each(node, graph->nodes, graph->nr_nodes) {
		if (!err && fst_insn__is_call(node->at.insn) && returns_twice(node->at))
			err = fst_array__add(resumes, nr_resumes, fst_insn__end(node->at.insn));
	}
	for (uint32_t i = 0; !err && i < graph->nr_nodes; i++) {
		size_t before = graph->nr_edges;

		err = add_edges_from(graph, i, resumes, nr_resumes);
		graph->nodes[i].nr_out = graph->nr_edges - before;
	}
	free(resumes);
	for (size_t i = 0, first = 1; !err && i < graph->nr_nodes; i++) {
		graph->nodes[i].out = graph->edges + first;
		first += graph->nodes[i].nr_out;
	}
	return err;
}

/* Everything that plain control flow reaches comes first, and is not exceptional. */
static void mark_reached(struct fst_graph *graph, uint32_t *queue)
{
	size_t nr = 0;

	queue[nr++] = graph->edges[0].to;
	graph->nodes[queue[0]].is_reached = true;
	for (int throws = 0; throws <= 1; throws++) {
		for (size_t i = 0; i < nr; i++) {
			fst_node__for_each_out(&graph->nodes[queue[i]], edge) {
				struct fst_node *to = &graph->nodes[edge->to];

				if (to->is_reached || (edge->kind == FST_EDGE_THROW && !throws))
					continue;
				to->is_reached = true;
				to->is_exceptional = throws;
				to->order = nr;
				queue[nr++] = edge->to;
			}
		}
	}
}

static bool is_live(const struct fst_graph *graph, const struct fst_edge *edge)
{
	return edge->from == FST_NO_NODE || graph->nodes[edge->from].is_reached;
}

static void list_ways_in(struct fst_graph *graph)
{
	struct fst_edge **next = graph->in;

	fst_array__for_each(edge, graph->edges, graph->nr_edges)
		graph->nodes[edge->to].nr_in += is_live(graph, edge);
	fst_array__for_each(node, graph->nodes, graph->nr_nodes) {
		node->in = next;
		next += node->nr_in;
		node->nr_in = 0;
	}
	fst_array__for_each(edge, graph->edges, graph->nr_edges) {
		struct fst_node *to = &graph->nodes[edge->to];

		if (is_live(graph, edge))
			to->in[to->nr_in++] = edge;
	}
}

static size_t count_plain_ways_out(const struct fst_node *node)
{
	size_t nr = 0;

	fst_node__for_each_out(node, edge)
		nr += edge->kind != FST_EDGE_THROW;
	return nr;
}

static void mark_doomed(struct fst_graph *graph, uint32_t *queue)
{
	size_t nr = 0;

	for (uint32_t i = 0; i < graph->nr_nodes; i++) {
		struct fst_node *node = &graph->nodes[i];

		node->is_doomed = !count_plain_ways_out(node) && !node->is_tail_call &&
				  node->at.insn->flow != FST_FLOW_RETURN;
		if (node->is_doomed)
			queue[nr++] = i;
	}
	for (size_t i = 0; i < nr; i++) {
		fst_node__for_each_in(&graph->nodes[queue[i]], edge) {
			struct fst_node *from =
				edge->from == FST_NO_NODE ? NULL : &graph->nodes[edge->from];

			if (!from || from->is_doomed || from->is_tail_call ||
			    edge->kind == FST_EDGE_THROW || count_plain_ways_out(from) > 1)
				continue;
			from->is_doomed = true;
			queue[nr++] = edge->from;
		}
	}
}

static int compare_nodes(const void *left, const void *right)
{
	const struct fst_node *a = left, *b = right;

	return fst_compare(a->at.insn->address, b->at.insn->address);
}

int fst_graph__init(struct fst_graph *graph, struct fst_routine *routine)
{
	uint32_t *queue;

	*graph = (struct fst_graph){ .routine = routine };
	fst_routine__for_each(routine, at) {
		if (fst_array__add(graph->nodes, graph->nr_nodes, (struct fst_node){ .at = at }))
			return -ENOMEM;
	}
	fst_array__sort(graph->nodes, graph->nr_nodes, compare_nodes);
	fst_array__for_each(departure, routine->departures, routine->nr_departures) {
		const struct fst_insn *insn = departure->at.insn;

		graph->nodes[fst_graph__node_at(graph, insn->address)].is_tail_call =
			insn->flow != FST_FLOW_RETURN && insn->flow != FST_FLOW_NEXT;
	}
	if (!graph->nr_nodes || add_edges(graph))
		return -ENOMEM;
	graph->in = calloc(graph->nr_edges, sizeof(struct fst_edge *));
	queue = graph->in ? calloc(graph->nr_nodes, sizeof(*queue)) : NULL;
	if (!queue)
		return -ENOMEM;
	mark_reached(graph, queue);
	list_ways_in(graph);
	mark_doomed(graph, queue);
	free(queue);
	return 0;
}

void fst_graph__exit(struct fst_graph *graph)
{
	free(graph->nodes);
	free(graph->edges);
	free(graph->in);
}
