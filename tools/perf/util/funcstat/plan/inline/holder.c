// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/inline/holder.h"

#include <search.h>

#define NR_SETS 4

static int compare_holders(const void *left, const void *right)
{
	const struct fst_holder *a = left, *b = right;

	return fst_compare((uintptr_t)a->graph.routine, (uintptr_t)b->graph.routine);
}

static void delete_holder(void *item)
{
	struct fst_holder *holder = item;

	fst_graph__exit(&holder->graph);
	free(holder->positions);
	free(holder->own.nodes);
	free(holder);
}

static int init_holder(struct fst_holder *holder, struct fst_routine *routine,
		       const struct fst_inlined *copy)
{
	struct fst_node_set *sets[NR_SETS] = { &holder->own, &holder->inside, &holder->scratch[0],
					       &holder->scratch[1] };
	uint32_t *room;
	size_t nr;

	if (fst_graph__init(&holder->graph, routine))
		return -ENOMEM;
	nr = holder->graph.nr_nodes;
	holder->positions = calloc(nr, sizeof(*holder->positions));
	room = holder->positions ? calloc(nr * 2 * NR_SETS, sizeof(*room)) : NULL;
	if (!room)
		return -ENOMEM;
	for (size_t i = 0; i < NR_SETS; i++, room += 2 * nr)
		*sets[i] = (struct fst_node_set){ .nodes = room, .stamps = room + nr, .stamp = 1 };
	for (size_t i = 0; i < nr; i++)
		holder->positions[i] =
			fst_inlined__position_at(copy, holder->graph.nodes[i].at.insn->address);
	return 0;
}

struct fst_holder *fst_holder__get(void **holders, struct fst_routine *routine,
				   const struct fst_inlined *copy)
{
	struct fst_holder key = { .graph.routine = routine }, *holder;
	struct fst_holder **found = tfind(&key, holders, compare_holders);

	if (found)
		return *found;
	holder = calloc(1, sizeof(*holder));
	if (!holder ||
	    (!init_holder(holder, routine, copy) && tsearch(holder, holders, compare_holders)))
		return holder;
	delete_holder(holder);
	return NULL;
}

void fst_holders__delete(void *holders)
{
	tdestroy(holders, delete_holder);
}
