/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one way in which a plan changes: under *:NAME, a file that turns up during the run gets a plan
 * of its own, which is appended. What was in the plan keeps its place and its meaning.
 */
#ifndef FST_PLAN_LATE_H
#define FST_PLAN_LATE_H

#include "funcstat/plan/plan.h"

/* Before the plan is measured, since the engine's tables are sized once. */
void fst_plan__leave_room(struct fst_plan *plan);

/*
 * Plans what a late file's resolver has selected, but for what `plan` measures already. What cannot
 * be measured safely goes to `refusals`, as "NAME: reason".
 */
int fst_plan__of_late_file(const struct fst_plan *plan, struct fst_resolver *resolver,
			   const struct fst_plan_options *options, struct fst_plan **late,
			   struct fst_strings *refusals);

/*
 * Moves the contexts and sites over, or returns -E2BIG. `late` keeps the code that they point to,
 * so delete it after `plan`.
 */
int fst_plan__append(struct fst_plan *plan, struct fst_plan *late);

#endif
