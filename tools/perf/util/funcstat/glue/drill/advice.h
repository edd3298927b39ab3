/* SPDX-License-Identifier: GPL-2.0 */
/* What stands out in a function's results, and the options that would explain it. */
#ifndef FST_GLUE_DRILL_ADVICE_H
#define FST_GLUE_DRILL_ADVICE_H

#include "funcstat/analyse/results.h"

#define FST_MOST_FINDINGS 5

struct fst_finding {
	char text[128]; /* reads on from the function's name */
	const char *options; /* of perf funcstat */
	bool is_of_machine; /* it is short of CPUs, which one function is enough to show */
};

/* Returns how many there are, the weightiest first. `allows_tree` is whether --callees would work. */
size_t fst_block__findings(const struct fst_results *results, const struct fst_block *block,
			   bool allows_tree, struct fst_finding findings[static FST_MOST_FINDINGS]);

#endif
