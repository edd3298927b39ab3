/* SPDX-License-Identifier: GPL-2.0 */
/* perf funcstat drill: perf stat -f, on the hottest functions of a recording. */
#ifndef FST_GLUE_DRILL_DRILL_H
#define FST_GLUE_DRILL_DRILL_H

#include "funcstat/glue/options.h"

struct fst_drill_request {
	const char *input;
	uint64_t top;
	const char *dsos;
	const char *symbols;
	bool children;
};

/* Parsing `options` fills in `request` too. Returns the exit status. */
int fst_drill__main(int argc, const char **argv, const struct fst_options *options,
		    const struct fst_drill_request *request);

#endif
