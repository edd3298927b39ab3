// SPDX-License-Identifier: GPL-2.0
/* Looks for recursion, as far as direct calls and jumps within one file show it. */
#include "funcstat/base/array.h"
#include "funcstat/code/routine.h"

#define MAX_ROUTINES 64

bool fst_routine__is_recursive(struct fst_routine *routine)
{
	struct fst_routine *queue[MAX_ROUTINES] = { routine };
	size_t nr = 1;

	for (size_t i = 0; i < nr; i++) {
		fst_routine__for_each(queue[i], at) {
			struct fst_location target = { at.code->image, at.insn->target };
			bool leaves = fst_insn__is_direct_jump(at.insn) &&
				      !fst_range__holds(&at.code->range, target.address);
			struct fst_routine *callee;

			if (at.insn->flow != FST_FLOW_CALL && !leaves)
				continue;
			if (target.address == routine->entry)
				return true;
			callee = nr < MAX_ROUTINES ? fst_routine__at(target) : NULL;
			if (callee && !fst_array__contains(queue, nr, callee))
				queue[nr++] = callee;
		}
	}
	return false;
}
