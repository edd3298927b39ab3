// SPDX-License-Identifier: GPL-2.0
/* Records the nonlocal exits of one routine. */
#include "funcstat/base/array.h"
#include "funcstat/plan/nonlocal-exits.h"
#include "funcstat/plan/shape.h"

int fst_plan__add_nonlocal_exit(struct fst_plan *plan, enum fst_nonlocal_kind kind,
				struct fst_routine *routine, struct fst_cursor at)
{
	struct fst_nonlocal_exit exit = { kind, routine, at };

	return fst_array__add(plan->nonlocal_exits, plan->nr_nonlocal_exits, exit);
}

int fst_plan__add_nonlocal_entry(struct fst_plan *plan, enum fst_nonlocal_kind kind,
				 struct fst_routine *routine)
{
	struct fst_entry entry;

	if (!routine)
		return 0;
	fst_entry__init(&entry, routine);
	if (!entry.at.code || entry.go_hazard)
		return 0;
	return fst_plan__add_nonlocal_exit(plan, kind, routine, entry.at);
}

int fst_plan__add_landings(struct fst_plan *plan, enum fst_nonlocal_kind kind,
			   struct fst_routine *routine)
{
	int nr = 0;

	for (size_t i = 0; !routine->flaw.reason && i < routine->nr_departures; i++) {
		struct fst_cursor at = routine->departures[i].at;

		if (routine->departures[i].target ||
		    fst_routine__depth(routine, at) != FST_DEPTH_UNKNOWN)
			continue;
		if (fst_plan__add_nonlocal_exit(plan, kind, routine, at))
			return -ENOMEM;
		nr++;
	}
	return nr;
}
