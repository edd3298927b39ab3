/* SPDX-License-Identifier: GPL-2.0 */
/* perf funcstat compare: runs two commands in turns, until their difference is sure. */
#ifndef FST_GLUE_COMPARE_COMPARE_H
#define FST_GLUE_COMPARE_COMPARE_H

#include "funcstat/glue/diff.h"
#include "funcstat/glue/options.h"

struct fst_compare_request {
	struct fst_diff_request diff;
	uint64_t max_time_ns; /* 0 if it was not given */
	const char *save[FST_NR_SIDES];
};

/* Parsing `options` fills in `request` too. Returns the exit status. */
int fst_compare__main(int argc, const char **argv, const struct fst_options *options,
		      struct fst_compare_request *request);

#endif
