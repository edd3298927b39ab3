/* SPDX-License-Identifier: GPL-2.0 */
/* What a function's code calls. */
#ifndef FST_PLAN_CALLEES_CALLS_H
#define FST_PLAN_CALLEES_CALLS_H

#include "funcstat/plan/images.h"

struct fst_callees {
	struct fst_function **functions; /* by calls and tail calls, each once */
	size_t nr_functions;
	struct fst_strings notes; /* on the calls that cannot be followed */
};

/* Always needs __exit(). */
int fst_callees__find(struct fst_callees *callees, struct fst_images *images,
		      const struct fst_function *function);
void fst_callees__exit(struct fst_callees *callees);

#endif
