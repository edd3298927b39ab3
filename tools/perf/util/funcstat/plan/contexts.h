/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a plan's list of what is counted. */
#ifndef FST_PLAN_CONTEXTS_H
#define FST_PLAN_CONTEXTS_H

#include "funcstat/plan/plan.h"

/* With its shape, if it is a user function. NULL without memory. Adding another invalidates it. */
struct fst_context *fst_plan__add_context(struct fst_plan *plan,
					  const struct fst_function *function);
void fst_plan__drop_last_context(struct fst_plan *plan);
struct fst_context *fst_plan__find_context(struct fst_plan *plan,
					   const struct fst_function *function);

#endif
