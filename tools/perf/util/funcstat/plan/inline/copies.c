// SPDX-License-Identifier: GPL-2.0
/* Goes through a function's copies, holder by holder, and joins their regions. */
#include <inttypes.h>

#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"
#include "funcstat/plan/inline/crossings.h"
#include "funcstat/plan/inline/region.h"

/* How far after a mark the code of its copy is looked for. */
#define MAX_STEPS_FROM_MARK 32

/* The copies in one holder. */
struct group {
	struct fst_copies *all;
	struct fst_copy *copies;
	size_t nr;
	struct fst_crowded crowded;
	struct fst_holder *holder;
	struct fst_holder_calls calls;
	struct fst_copy_facts *facts; /* for each copy */
	bool is_recursive; /* the holder is the function itself, and is measured too */
};

static void judge(struct fst_copy *copy, enum fst_copy_verdict verdict, const char *why)
{
	if (why && verdict > copy->verdict) {
		copy->verdict = verdict;
		copy->why = why;
	}
}

static bool is_nested(const struct group *group, const struct fst_copy *copy)
{
	return group->is_recursive ||
	       fst_array__find(outer, group->copies, group->nr,
			       fst_inlined__holds(outer->inlined, copy->inlined));
}

/* The innermost copy with code at the address, or NULL. */
static struct fst_copy *copy_at(const struct group *group, uint64_t address)
{
	struct fst_copy *found = NULL;

	for (size_t i = 0; i < group->nr; i++) {
		if (fst_spans__at(&group->facts[i].own, address) &&
		    (!found || found->inlined->depth < group->copies[i].inlined->depth))
			found = &group->copies[i];
	}
	return found;
}

/* All copies' marks look alike. A duplicate is taken for that of the copy whose work follows it. */
static struct fst_copy *owner_of_mark(const struct group *group, const struct fst_copy_facts *facts,
				      uint64_t mark)
{
	const struct fst_graph *graph = &group->holder->graph;
	uint32_t node = fst_graph__node_at(graph, mark);
	struct fst_copy *owner = NULL;

	for (size_t i = 0; i < group->nr; i++) {
		if (group->facts[i].entry == mark)
			return &group->copies[i];
	}
	for (int i = 0; i < MAX_STEPS_FROM_MARK && node != FST_NO_NODE; i++) {
		const struct fst_node *at = &graph->nodes[node];
		uint64_t address = at->at.insn->address;
		struct fst_copy *copy = fst_node__is_filler(at) ? NULL : copy_at(group, address);

		if (i && fst_array__contains(facts->marks, facts->nr_marks, address))
			break;
		owner = copy ?: owner;
		if (fst_node__calls(at) || (copy && fst_graph__stores(graph, node)))
			break;
		node = fst_graph__after(graph, node);
	}
	return owner;
}

static int claim_marks(const struct group *group, struct fst_copy *copy, struct fst_region *region)
{
	const struct fst_copy_facts *facts = region->facts;
	const struct fst_graph *graph = &group->holder->graph;
	Dwarf_Die origin = copy->inlined->origin.die;
	/* The other instances of a template have the same marks. */
	bool may_be_template = strchr(dwarf_diename(&origin) ?: "", '<') ||
			       strchr(copy->inlined->origin.name, 'I');

	fst_array__for_each(mark, facts->marks, facts->nr_marks) {
		uint32_t node = fst_graph__node_at(graph, *mark);
		struct fst_copy *owner;

		if (node == FST_NO_NODE || !graph->nodes[node].is_reached)
			continue;
		owner = *mark == facts->entry ? copy : owner_of_mark(group, facts, *mark);
		if (owner == copy && fst_array__add_once(region->marks, region->nr_marks, node))
			return -ENOMEM;
		if (!owner && *mark != graph->routine->entry &&
		    !(may_be_template && fst_name__is_mangled(copy->inlined->origin.name)))
			judge(copy, FST_COPY_APPROXIMATE, "some calls have left no code");
	}
	return 0;
}

static bool catches(const struct fst_region *region)
{
	return fst_node_set__any(
		&region->holder->own, node,
		fst_region__node(region, node)->is_exceptional &&
			fst_insn__is_call(fst_region__insn(region, node)) &&
			!strcmp(fst_cursor__callee_name(fst_region__node(region, node)->at),
				"__cxa_begin_catch"));
}

/* One probe may serve all the edges to a node, and reads the arguments of only one copy. */
static void find_rivals(const struct group *group, struct fst_copy *copy, uint32_t node)
{
	const struct fst_graph *graph = &group->holder->graph;

	fst_node__for_each_in(&graph->nodes[node], edge) {
		const struct fst_edge_calls *calls = &group->calls.edges[edge - graph->edges];

		if ((calls->begins && calls->begins != copy) ||
		    (calls->passes && calls->passes != copy))
			copy->tangle = copy->tangle ?: "another copy begins there too";
	}
}

static bool follows_itself(const struct fst_region *region)
{
	struct fst_node_set *starts = fst_node_set__clear(&region->holder->scratch[0]);
	struct fst_node_set *ahead = &region->holder->scratch[1];
	const struct fst_graph *graph = region->graph;

	for (size_t i = 0; i < graph->nr_edges; i++) {
		if (region->begins[i])
			fst_node_set__add(starts, graph->edges[i].to);
	}
	for (size_t i = 0; starts->nr > 1 && i < starts->nr; i++) {
		fst_node_set__add(fst_node_set__clear(ahead), starts->nodes[i]);
		fst_node_set__spread(ahead, graph, edge, true);
		if (fst_node_set__any(starts, node,
				      node != starts->nodes[i] && fst_node_set__has(ahead, node)))
			return true;
	}
	return false;
}

/* Recursion is counted once, so a call inside another of the function needs no end. */
static void join_region(struct group *group, struct fst_copy *copy, const struct fst_region *region)
{
	const struct fst_graph *graph = region->graph;
	bool is_inner = is_nested(group, copy), unwinds = !region->is_aside && !catches(region);

	fst_node_set__for_each(&group->holder->inside, node) {
		if (!is_inner)
			group->calls.nodes[node] = (struct fst_node_calls){
				copy, fst_region__loops(region, node),
				unwinds && graph->nodes[node].is_exceptional
			};
	}
	for (size_t i = 0; i < graph->nr_edges; i++) {
		struct fst_edge_calls *calls = &group->calls.edges[i];

		if (!region->begins[i])
			continue;
		find_rivals(group, copy, graph->edges[i].to);
		if (!is_inner && calls->begins)
			judge(copy, FST_COPY_APPROXIMATE, "it shares code with another copy");
		if (!is_inner && !calls->begins && fst_region__has(region, graph->edges[i].to)) {
			calls->begins = copy;
		} else if (calls->nr_passes < UINT8_MAX) {
			calls->passes = copy;
			calls->nr_passes++;
		}
	}
}

static int add_region(struct group *group, size_t index)
{
	struct fst_region region = { group->holder, .facts = &group->facts[index] };
	struct fst_copy *copy = &group->copies[index];
	int err = claim_marks(group, copy, &region) ?: fst_region__find(&region);

	judge(copy, region.is_hopeless ? FST_COPY_LEFT_OUT : FST_COPY_APPROXIMATE, region.doubt);
	if (!err && copy->verdict != FST_COPY_LEFT_OUT) {
		copy->graph = region.graph;
		copy->tangle = region.tangle;
		copy->follows_itself = follows_itself(&region);
		join_region(group, copy, &region);
	}
	fst_region__exit(&region);
	return err;
}

static void judge_together(struct group *group)
{
	const struct fst_graph *graph = &group->holder->graph;

	/* What LLVM has merged is more often the rest of a call than a whole one. */
	for (size_t i = 0; i < graph->nr_edges; i++) {
		struct fst_copy **begins = &group->calls.edges[i].begins;
		uint32_t from = graph->edges[i].from;

		if (*begins && group->facts[*begins - group->copies].is_merged &&
		    from != FST_NO_NODE && group->calls.nodes[from].open &&
		    group->calls.nodes[from].open != *begins)
			*begins = NULL;
	}
	for (size_t i = 0; i < group->nr; i++) {
		struct fst_copy *copy = &group->copies[i];

		if (copy->verdict == FST_COPY_EXACT &&
		    fst_holder_calls__may_skip(&group->calls, group->holder, copy,
					       &group->facts[i]))
			judge(copy, FST_COPY_APPROXIMATE,
			      "once it has returned early, the compiler may skip later calls");
	}
}

/* Leaves out one copy after another, until the rest can be probed. */
static int place_uprobes(struct group *group)
{
	const struct fst_graph *graph = &group->holder->graph;
	struct fst_copy *culprit = NULL;
	int err;

	do {
		if (culprit)
			judge(culprit, FST_COPY_LEFT_OUT,
			      "no probe can go where it begins or ends");
		memset(group->calls.nodes, 0, graph->nr_nodes * sizeof(*group->calls.nodes));
		memset(group->calls.edges, 0, graph->nr_edges * sizeof(*group->calls.edges));
		err = 0;
		for (size_t i = 0; !err && i < group->nr; i++) {
			if (group->copies[i].verdict != FST_COPY_LEFT_OUT)
				err = add_region(group, i);
		}
		if (!err)
			judge_together(group);
		err = err   ?:
			      fst_holder_calls__place(&group->calls, NULL, &group->all->for_uprobes,
						      &culprit);
	} while (err == -ENOEXEC);
	return err;
}

static int place_patches(struct group *group)
{
	struct fst_copy *culprit = NULL;
	int err = fst_holder_calls__place(&group->calls, &group->crowded, &group->all->for_patches,
					  &culprit);

	if (err != -ENOEXEC)
		return err;
	group->all->unpatchable = culprit;
	return 0;
}

static int find_tight_loops(struct group *group)
{
	const struct fst_graph *graph = &group->holder->graph;
	struct fst_ranges *loops = &group->all->tight_loops;
	int err = 0;

	for (size_t first = 0, end; !err && first < graph->nr_nodes; first = end + 1) {
		bool calls = false;

		for (end = first; end < graph->nr_nodes && group->calls.nodes[end].loops; end++)
			calls |= fst_node__calls(&graph->nodes[end]);
		if (end > first && !calls)
			err = fst_array__add(
				loops->items, loops->nr,
				((struct fst_range){
					graph->nodes[first].at.insn->address,
					fst_insn__end(graph->nodes[end - 1].at.insn) }));
	}
	return err;
}

/* The call goes on in a tail callee, and ends where that returns from the holder's frame. */
static int follow_tail_calls(struct group *group, struct fst_images *images)
{
	const struct fst_graph *graph = &group->holder->graph;
	struct fst_routine *routine = graph->routine;
	struct fst_departure *tails = NULL;
	struct fst_body_shape *body = NULL;
	size_t nr = 0;
	int err = 0;

	fst_array__for_each(departure, routine->departures, routine->nr_departures) {
		uint32_t node = fst_graph__node_at(graph, departure->at.insn->address);

		if (!err && graph->nodes[node].is_tail_call && group->calls.nodes[node].open)
			err = fst_array__add(tails, nr, *departure);
	}
	if (!err && nr) {
		body = fst_array__push(group->all->tails, group->all->nr_tails);
		err = body ? fst_body_shape__init_tails(body, images, routine, tails, nr) : -ENOMEM;
	}
	free(tails);
	return err;
}

static int read_facts(struct group *group)
{
	const struct fst_routine *routine = group->holder->graph.routine;
	struct fst_range code[FST_MAX_PIECES];
	int err = 0;

	for (size_t i = 0; i < routine->nr_pieces; i++)
		code[i] = routine->pieces[i].code->range;
	for (size_t i = 0; !err && i < group->nr; i++)
		err = fst_copy_facts__read(&group->facts[i], group->copies[i].inlined, code,
					   routine->nr_pieces);
	return err;
}

static int plan_group(struct group *group, struct fst_images *images)
{
	const struct fst_graph *graph = &group->holder->graph;
	int err = -ENOMEM;

	group->facts = calloc(group->nr, sizeof(*group->facts));
	group->calls =
		(struct fst_holder_calls){ graph,
					   calloc(graph->nr_nodes, sizeof(*group->calls.nodes)),
					   calloc(graph->nr_edges, sizeof(*group->calls.edges)) };
	if (group->facts && group->calls.nodes && group->calls.edges)
		err = read_facts(group);
	err = err ?: place_uprobes(group);
	err = err ?: place_patches(group);
	err = err ?: find_tight_loops(group);
	err = err ?: follow_tail_calls(group, images);
	for (size_t i = 0; group->facts && i < group->nr; i++)
		fst_copy_facts__exit(&group->facts[i]);
	free(group->facts);
	free(group->calls.nodes);
	free(group->calls.edges);
	return err;
}

static const char *why_unusable(const struct fst_routine *routine)
{
	if (!routine)
		return "nothing says where its holder ends";
	if (routine->flaw.reason)
		return "its holder's code cannot be proven";
	if (fst_code__is_fragment(routine->code))
		return "its holder's entry is not known";
	return fst_code__is_go(routine->code) ? "it is Go code" : NULL;
}

static int name_copy(struct fst_copy *copy, struct fst_object *object)
{
	const char *symbol = NULL, *file;
	int line = fst_inlined__call_line(copy->inlined, &file);
	struct fst_range range;

	fst_object__function_at(object, copy->inlined->holder, &range, &symbol);
	if (symbol)
		copy->holder = fst_name__display(symbol, fst_object__is_go(object), FST_NAME_SHORT);
	else
		fst_text__set(&copy->holder, "0x%" PRIx64, copy->inlined->holder);
	if (!copy->holder)
		return -ENOMEM;
	fst_spelling__simplify(copy->holder, false);
	if (!file || !line)
		return fst_text__set(&copy->place, "%s", copy->holder);
	return fst_text__set(&copy->place, "%s (%s:%d)", copy->holder, basename(file), line);
}

static int add_group(struct group *group, struct fst_images *images,
		     const struct fst_function *function)
{
	const struct fst_inlined *first = group->copies->inlined;
	struct fst_image *image = fst_images__get(images, function->object);
	struct fst_routine *routine =
		image ? fst_routine__at((struct fst_location){ image, first->holder }) : NULL;
	const char *why = why_unusable(routine);

	fst_array__for_each(copy, group->copies, group->nr) {
		if (!image || name_copy(copy, function->object))
			return -ENOMEM;
		judge(copy, FST_COPY_LEFT_OUT, why);
	}
	if (why)
		return 0;
	group->is_recursive = fst_array__find(body, function->bodies, function->nr_bodies,
					      body->range.start == first->holder);
	group->holder = fst_holder__get(&images->holders, routine, first);
	return group->holder ? plan_group(group, images) : -ENOMEM;
}

static int compare_copies(const void *left, const void *right)
{
	const struct fst_inlined *a = ((const struct fst_copy *)left)->inlined;
	const struct fst_inlined *b = ((const struct fst_copy *)right)->inlined;

	return fst_compare(a->holder, b->holder)	   ?:
		       fst_compare(a->address, b->address) ?:
							     fst_compare(a, b);
}

static struct fst_copies *find_copies(struct fst_images *images,
				      const struct fst_function *function,
				      struct fst_crowded crowded)
{
	struct fst_copies *copies = calloc(1, sizeof(*copies));
	int err = copies ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < function->nr_copies; i++)
		err = fst_array__add(copies->items, copies->nr,
				     (struct fst_copy){ .inlined = &function->copies[i] });
	if (!err)
		fst_array__sort(copies->items, copies->nr, compare_copies);
	for (size_t first = 0; !err && first < copies->nr;) {
		struct group group = { copies, .copies = &copies->items[first],
				       .crowded = crowded };

		while (first + group.nr < copies->nr &&
		       group.copies[group.nr].inlined->holder == group.copies->inlined->holder)
			group.nr++;
		err = add_group(&group, images, function);
		first += group.nr;
	}
	if (!err)
		return copies;
	fst_copies__delete(copies);
	return NULL;
}

struct fst_copies *fst_copies__new(struct fst_images *images, const struct fst_function *function)
{
	return find_copies(images, function, (struct fst_crowded){});
}

int fst_copies__avoid(struct fst_copies *copies, struct fst_images *images,
		      const struct fst_function *function, const struct fst_insn *const *crowded,
		      size_t nr_crowded)
{
	struct fst_crossings old = copies->for_patches;
	struct fst_copies *again;

	if (!fst_array__find(crossing, old.items, old.nr,
			     fst_array__contains(crowded, nr_crowded, crossing->at.insn)))
		return 0;
	again = find_copies(images, function, (struct fst_crowded){ crowded, nr_crowded });
	if (!again)
		return -ENOMEM;
	copies->for_patches = again->for_patches;
	again->for_patches = old;
	fst_array__for_each(crossing, copies->for_patches.items, copies->for_patches.nr)
		crossing->copy = &copies->items[crossing->copy - again->items];
	if (again->unpatchable)
		copies->unpatchable = &copies->items[again->unpatchable - again->items];
	fst_copies__delete(again);
	return 0;
}

void fst_copies__delete(struct fst_copies *copies)
{
	if (!copies)
		return;
	fst_array__for_each(copy, copies->items, copies->nr) {
		free(copy->holder);
		free(copy->place);
	}
	fst_array__for_each(body, copies->tails, copies->nr_tails)
		free(body->exits);
	free(copies->items);
	free(copies->for_uprobes.items);
	free(copies->for_patches.items);
	free(copies->tight_loops.items);
	free(copies->tails);
	free(copies);
}
