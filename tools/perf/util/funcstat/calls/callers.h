/* SPDX-License-Identifier: GPL-2.0 */
/* The call stack of one call, as the report prints it. */
#ifndef FST_CALLS_CALLERS_H
#define FST_CALLS_CALLERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fst_caller {
	uint64_t address; /* as nm has it, where there is an object */
	char *function; /* each of these three may be NULL */
	char *object;
	char *line; /* FILE:LINE */
};

/* Innermost first. All zeros is the empty one. */
struct fst_callers {
	struct fst_caller *items;
	size_t nr;
	bool is_cut; /* the outermost are missing */
};

#endif
