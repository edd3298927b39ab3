/* SPDX-License-Identifier: GPL-2.0 */
/* --callees: a plan with a context for each path from a selected function; see callees/tree.h. */
#ifndef FST_PLAN_CALLEES_H
#define FST_PLAN_CALLEES_H

#include "callees/tree.h"
#include "funcstat/plan/plan.h"

/* As fst_plan__new(). All functions have one kind of probe, since no cost is removed across two. */
int fst_plan__with_callees(struct fst_resolver *resolver, const struct fst_plan_options *options,
			   unsigned int depth, struct fst_plan **plan);

#endif
