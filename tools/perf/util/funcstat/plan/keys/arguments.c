// SPDX-License-Identifier: GPL-2.0
/*
 * Where an inlined call's argument is, at the probe that begins the call.
 *
 * The probe is seldom just where DWARF can be believed. So a place is taken at an instruction on the
 * straight run of code through the call's beginning, and kept if nothing between there and the probe
 * can change what it holds. That instruction is GCC's mark, where the views of a location list tell
 * the argument from later values. Or it is one of the copy's first, if the parameter is never assigned.
 */
#include "funcstat/names/name.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/inline/region.h"
#include "funcstat/plan/keys/keys.h"

#define MAX_RUN 128

struct run {
	const struct fst_graph *graph;
	struct fst_copy_facts facts;
	bool is_x86;
	uint32_t nodes[MAX_RUN];
	size_t nr;
	size_t probe; /* it reads before this one runs */
	size_t start;
};

static const struct fst_node *node_at(const struct run *run, size_t index)
{
	return &run->graph->nodes[run->nodes[index]];
}

static uint64_t address_at(const struct run *run, size_t index)
{
	return node_at(run, index)->at.insn->address;
}

static size_t index_of(const struct run *run, uint32_t node)
{
	size_t index = 0;

	while (index < run->nr && run->nodes[index] != node)
		index++;
	return index;
}

/* Adds the nodes up to the next call or branch. */
static void extend(struct run *run, uint32_t node)
{
	while (node != FST_NO_NODE && run->nr < MAX_RUN && index_of(run, node) == run->nr) {
		run->nodes[run->nr++] = node;
		if (fst_node__calls(&run->graph->nodes[node]))
			break;
		node = fst_graph__after(run->graph, node);
	}
}

static bool find_run(struct run *run, const struct fst_crossing *crossing, bool is_patch)
{
	uint32_t probe = fst_graph__node_at(run->graph, crossing->at.insn->address);
	enum fst_edge_kind way = crossing->when == FST_IF_TAKEN ? FST_EDGE_TAKEN : FST_EDGE_NEXT;
	const struct fst_node *at = &run->graph->nodes[probe];
	const struct fst_edge *edge = fst_array__find(it, at->out, at->nr_out, it->kind == way);

	if (crossing->when == FST_BEFORE) {
		extend(run, crossing->node);
		run->probe = index_of(run, probe);
	} else if (edge) {
		/* A uprobe comes before its instruction, and such a hook after it. */
		if (!is_patch)
			run->nodes[run->nr++] = probe;
		extend(run, edge->to);
	}
	run->start = index_of(run, crossing->node);
	return run->probe < run->nr && run->start < run->nr;
}

/* From DWARF's number to that of the encoding. */
static uint8_t base_of(const struct run *run, struct fst_storage place)
{
	static const uint8_t x86[] = { 0, 2, 1, 3, 6, 7, 5, 4 };

	return run->is_x86 && place.base < sizeof(x86) ? x86[place.base] : place.base;
}

static bool keeps(const struct run *run, const struct fst_insn *insn, struct fst_storage place)
{
	uint8_t base = base_of(run, place);
	bool is_plain =
		(insn->traits & (FST_SKIPPABLE | FST_PADDING)) || fst_insn__is_direct_jump(insn);

	if (place.kind == FST_IS_CONSTANT)
		return true;
	/* arm64's decoder does not follow all that a load or a store writes. */
	if (!is_plain && (!run->is_x86 || insn->flow != FST_FLOW_NEXT ||
			  !(insn->traits & FST_ACCESSES) || place.kind == FST_IN_MEMORY))
		return false;
	if (place.base == FST_DWARF_FRAME)
		return true;
	return insn->dest != base && !(insn->traits & FST_WRITES_SEVERAL) &&
	       (insn->sp_effect == FST_SP_KEPT || base != (run->is_x86 ? 4 : 31));
}

/*
 * GCC moves an instruction with which both arms of a branch begin to before the branch, and DWARF goes
 * on naming the register that it overwrites. So one that was set before a branch is not believed,
 * unless the holder has loaded it from elsewhere.
 */
static bool may_be_overwritten(const struct run *run, size_t from, struct fst_storage place)
{
	const struct fst_node *node = node_at(run, from);
	uint8_t base = base_of(run, place);
	bool has_branched = false;

	if (!run->facts.is_gcc || place.kind == FST_IS_CONSTANT || place.base == FST_DWARF_FRAME)
		return false;
	for (int i = 0; i < MAX_RUN && node->nr_in == 1 && node->in[0]->from != FST_NO_NODE; i++) {
		const struct fst_insn *insn;

		node = &run->graph->nodes[node->in[0]->from];
		insn = node->at.insn;
		has_branched |= fst_node__branches(node);
		if (fst_node__calls(node))
			break;
		if (has_branched && (insn->traits & FST_WRITES_SEVERAL))
			return true;
		if (insn->dest == base)
			return has_branched &&
			       (!(insn->traits & FST_ACCESSES) || insn->base == base ||
				insn->index == base || (insn->traits & FST_SUMS) ||
				fst_spans__at(&run->facts.own, insn->address));
	}
	return false;
}

/* Takes a place from one of the run's instructions to the probe. */
static struct fst_storage carry(const struct run *run, size_t from, struct fst_storage place)
{
	size_t first = from < run->probe ? from : run->probe, end = from + run->probe - first;

	if (place.kind && may_be_overwritten(run, from, place))
		return (struct fst_storage){
			.why = "its register is set before a branch, where GCC's DWARF can be out of date"
		};
	for (size_t i = first; place.kind && i < end; i++) {
		if (!keeps(run, node_at(run, i)->at.insn, place))
			place = (struct fst_storage){
				.why = "it is not yet, or no longer, in its place at the probe"
			};
	}
	return place;
}

static bool is_own(const struct run *run, size_t index)
{
	return fst_spans__at(&run->facts.own, address_at(run, index));
}

static bool calls(const void *data, const char *name)
{
	const struct run *run = data;

	fst_array__for_each(node, run->graph->nodes, run->graph->nr_nodes) {
		const char *callee;

		if (!fst_node__calls(node) ||
		    !fst_spans__at(&run->facts.own, node->at.insn->address))
			continue;
		callee = fst_cursor__callee_name(node->at);
		if (fst_name__is_mangled(callee)) {
			char part[FST_SIGNATURE_NAME_SIZE + 8];

			snprintf(part, sizeof(part), "%zu%s", strlen(name), name);
			if (strstr(callee, part))
				return true;
		} else if (!strcmp(callee, name)) {
			return true;
		}
	}
	return false;
}

static uint32_t line_of_first_work(const struct run *run)
{
	uint64_t address = address_at(run, run->nr - 1);
	const struct fst_span *callee = fst_spans__at(&run->facts.callees, address);

	if (!is_own(run, run->nr - 1))
		return 0;
	return fst_position__line(callee ? callee->position :
					   fst_inlined__position_at(run->facts.copy, address));
}

static struct fst_storage at_mark(const struct run *run, size_t index,
				  const struct fst_inlined_parameter *parameter)
{
	const struct fst_node *node = node_at(run, index), *first = node;
	uint64_t mark = run->facts.entry;
	/* The mark may be before a label, and then says nothing of jumps to that. */
	bool falls_in = index > run->probe && node_at(run, index - 1) == node - 1 &&
			fst_insn__falls_through(node[-1].at.insn);

	while (first > run->graph->nodes && (first[-1].at.insn->traits & FST_PADDING))
		first--;
	return fst_inlined_parameter__at_mark(
		parameter, first > run->graph->nodes ? fst_insn__end(first[-1].at.insn) : 0, mark,
		node->nr_in > 1 && !falls_in);
}

static struct fst_storage locate(const struct run *run, const struct fst_copy *copy,
				 const struct fst_inlined_parameter *parameter, const char *name,
				 struct fst_parameter_cache *cache)
{
	struct fst_copy_opening opening = { line_of_first_work(run), calls, run };
	struct fst_storage place = { .why = "DWARF gives it no place there" };
	size_t first = run->start, mark = run->start;

	while (mark < run->nr && address_at(run, mark) != run->facts.entry)
		mark++;
	if (mark < run->nr) {
		place = carry(run, mark, at_mark(run, mark, parameter));
		if (place.kind)
			return place;
		first = mark;
	}
	if (copy->follows_itself)
		return (struct fst_storage){
			.why = "its code is repeated, so DWARF may give an earlier call's value"
		};
	/* The first reason is the one nearest to the call's beginning. */
	for (size_t i = run->nr; i-- > first;) {
		struct fst_storage here;

		if (!is_own(run, i))
			continue;
		here = carry(run, i, fst_inlined_parameter__at(parameter, address_at(run, i)));
		if (here.kind || !place.kind)
			place = here;
	}
	if (place.kind)
		place.why = fst_inlined_parameter__may_change(parameter, name, &opening, cache);
	return place.why ? (struct fst_storage){ .why = place.why } : place;
}

/* GCC leaves out a cut to fewer bits: for f(n & 1) with a bool, it names the register of n. */
static struct fst_storage check_width(const struct run *run,
				      const struct fst_inlined_parameter *parameter,
				      struct fst_storage place, struct fst_parameter_cache *cache)
{
	const char *why = NULL;

	if (!run->facts.is_gcc || !place.kind || place.kind == FST_IS_CONSTANT)
		return place;
	if (parameter->type.size == 1)
		why = "GCC's DWARF can give a bool or a byte with bits that it does not have";
	else if (fst_inlined_parameter__may_be_bit_field(parameter, cache))
		why = "it may come from a bit-field of nearly its size, which GCC's DWARF gives uncut";
	return why ? (struct fst_storage){ .why = why } : place;
}

struct fst_storage fst_crossing__argument(const struct fst_crossing *crossing, bool is_patch,
					  const char *name, struct fst_parameter_cache *cache)
{
	const struct fst_copy *copy = crossing->copy;
	struct fst_object *object = crossing->at.code->image->object;
	struct run run = { copy->graph, .is_x86 = object->arch == FST_ARCH_X86_64 };
	struct fst_storage place = { .why = "its probe is too far from there" };
	struct fst_inlined_parameter parameter;

	if (copy->tangle)
		return (struct fst_storage){ .why = copy->tangle };
	if (crossing->step == FST_STEP_BEGIN_UNLESS_OPEN)
		return (struct fst_storage){ .why = "its probe is in its own loop" };
	if (!fst_copy_facts__read(&run.facts, copy->inlined, NULL, 0) &&
	    !fst_inlined_parameter__find(&parameter, object, copy->inlined, name, NULL) &&
	    find_run(&run, crossing, is_patch))
		place = check_width(&run, &parameter, locate(&run, copy, &parameter, name, cache),
				    cache);
	fst_copy_facts__exit(&run.facts);
	if (place.kind && place.kind != FST_IS_CONSTANT && place.base == FST_DWARF_FRAME) {
		if (crossing->from_frame_pointer)
			place.base = run.is_x86 ? 6 : 29;
		else
			place.base = run.is_x86 ? 7 : 31;
		place.value += crossing->frame_offset;
	}
	return place;
}
