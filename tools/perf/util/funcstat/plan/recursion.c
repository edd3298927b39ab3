// SPDX-License-Identifier: GPL-2.0
/* Looks for recursion, as far as direct calls and jumps within one file show it. */
#include "funcstat/plan/planner.h"

#define MAX_ROUTINES 64

bool fst_planner__sees_recursion(struct fst_planner *planner, struct fst_routine *routine)
{
	struct fst_routine *queue[MAX_ROUTINES] = { routine };
	size_t nr = 1;

	routine->mark = ++planner->last_mark;
	for (size_t i = 0; i < nr; i++) {
		fst_routine__for_each(queue[i], at)
		{
			struct fst_location target = { at.code->image, at.insn->target };
			bool leaves = fst_insn__is_direct_jump(at.insn) &&
				      !fst_range__holds(&at.code->range, target.address);
			struct fst_routine *callee;

			if (at.insn->flow != FST_FLOW_CALL && !leaves)
				continue;
			if (target.address == routine->entry)
				return true;
			callee = nr < MAX_ROUTINES ? fst_routine__at(target) : NULL;
			if (callee && callee->mark != planner->last_mark) {
				callee->mark = planner->last_mark;
				queue[nr++] = callee;
			}
		}
	}
	return false;
}
