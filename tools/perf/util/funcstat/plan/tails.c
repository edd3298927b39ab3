// SPDX-License-Identifier: GPL-2.0
/*
 * Puts the sites of each tail callee in a tail group; see fst_site.group. An instruction has only one
 * site, so callees that share code share a group.
 */
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/plan/planner.h"

static uint16_t root_of(const struct fst_planner *planner, uint16_t group)
{
	while (group && planner->group_parents[group] != group)
		group = planner->group_parents[group];
	return group;
}

uint16_t fst_planner__join_groups(struct fst_planner *planner, uint16_t a, uint16_t b)
{
	a = root_of(planner, a);
	b = root_of(planner, b);
	if (a != b)
		planner->group_parents[a > b ? a : b] = a > b ? b : a;
	return a > b ? b : a;
}

static int group_of(struct fst_planner *planner, struct fst_routine *routine)
{
	if (routine->is_measured)
		return 0;
	/* The first is group 0. Once the numbers have run out, the rest share the last. */
	while (!routine->tail_group) {
		if (planner->nr_groups < FST_MAX_TAIL_GROUPS) {
			if (!fst_array__push(planner->group_parents, planner->nr_groups))
				return -ENOMEM;
			planner->group_parents[planner->nr_groups - 1] = planner->nr_groups - 1;
		}
		routine->tail_group = planner->nr_groups - 1;
	}
	return routine->tail_group;
}

int fst_planner__group_exit(struct fst_planner *planner, const struct fst_exit *exit,
			    struct fst_site *site)
{
	int group = group_of(planner, exit->routine);
	int callee_group = exit->callee ? group_of(planner, exit->callee) : 0;

	if (group < 0 || callee_group < 0)
		return -ENOMEM;
	site->group = group;
	site->callee_group = callee_group;
	if (!exit->callee)
		return 1;
	/* Where the jump cannot be watched, the callee's sites must be in whenever these are. */
	if (callee_group && !site->roles)
		fst_planner__join_groups(planner, group, callee_group);
	return callee_group && site->roles;
}

void fst_planner__close_groups(struct fst_planner *planner)
{
	struct fst_plan *plan = planner->plan;

	for (size_t i = 0; i < plan->nr_sites; i++) {
		struct fst_site *site = &plan->sites[i].site;

		site->group = root_of(planner, site->group);
		site->callee_group = root_of(planner, site->callee_group);
		if (site->callee_group)
			plan->nr_tail_groups = planner->nr_groups;
	}
}
