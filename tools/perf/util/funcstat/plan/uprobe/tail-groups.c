// SPDX-License-Identifier: GPL-2.0
/*
 * Puts the sites of each tail callee in a tail group. An instruction has only one site, so callees
 * that share code share a group.
 */
#include <search.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/uprobe/placer.h"

struct member {
	uintptr_t routine;
	uint16_t group;
};

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return (a->routine > b->routine) - (a->routine < b->routine);
}

static const struct member *find_member(struct fst_tail_groups *groups,
					const struct fst_routine *routine)
{
	struct member key = { .routine = (uintptr_t)routine };
	struct member **found = tfind(&key, &groups->by_routine, compare_members);

	return found ? *found : NULL;
}

static int add_member(struct fst_tail_groups *groups, const struct fst_routine *routine,
		      uint16_t group)
{
	struct member *member = malloc(sizeof(*member));

	if (!member)
		return -ENOMEM;
	*member = (struct member){ (uintptr_t)routine, group };
	if (tsearch(member, &groups->by_routine, compare_members))
		return 0;
	free(member);
	return -ENOMEM;
}

int fst_tail_groups__keep_armed(struct fst_tail_groups *groups, const struct fst_routine *routine)
{
	return find_member(groups, routine) ? 0 : add_member(groups, routine, 0);
}

int fst_tail_groups__of(struct fst_tail_groups *groups, const struct fst_routine *routine)
{
	const struct member *member = find_member(groups, routine);
	int group;

	if (member)
		return member->group;
	/* Group 0 is taken. Once the numbers have run out, the rest share the last. */
	do {
		if (groups->nr < FST_MAX_TAIL_GROUPS &&
		    fst_array__add(groups->parents, groups->nr, groups->nr))
			return -ENOMEM;
		group = groups->nr - 1;
	} while (!group);
	return add_member(groups, routine, group) ?: group;
}

uint16_t fst_tail_groups__root(const struct fst_tail_groups *groups, uint16_t group)
{
	while (group && groups->parents[group] != group)
		group = groups->parents[group];
	return group;
}

uint16_t fst_tail_groups__join(struct fst_tail_groups *groups, uint16_t a, uint16_t b)
{
	a = fst_tail_groups__root(groups, a);
	b = fst_tail_groups__root(groups, b);
	if (a != b)
		groups->parents[a > b ? a : b] = a > b ? b : a;
	return a > b ? b : a;
}

void fst_tail_groups__exit(struct fst_tail_groups *groups)
{
	tdestroy(groups->by_routine, free);
	free(groups->parents);
}
