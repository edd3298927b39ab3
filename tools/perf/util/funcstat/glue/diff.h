/* SPDX-License-Identifier: GPL-2.0 */
/* The diff subcommand, and what compare shares with it. */
#ifndef FST_GLUE_DIFF_H
#define FST_GLUE_DIFF_H

#include <subcmd/parse-options.h>

#include "funcstat/diff/compare.h"

enum fst_gate_status {
	FST_GATE_PASSED,
	FST_GATE_REGRESSED,
	FST_GATE_BAD_INPUT,
	FST_GATE_INCONCLUSIVE,
};

struct fst_diff_request {
	struct fst_limit *limits;
	size_t nr_limits;
	bool is_bad; /* an option was, and that has been reported */
	bool json;
	bool markdown;
	bool strict;
};

int fst_diff_request__add_limit(const struct option *option, const char *text, int unset);

#define FST_DIFF_OPTIONS(request)                                                   \
	OPT_CALLBACK(0, "fail-above", request, "[STAT:][EVENT=]PCT",                \
		     "exit with 1 if a figure rose by more than PCT, beyond noise", \
		     fst_diff_request__add_limit),                                  \
		OPT_BOOLEAN(0, "markdown", &(request)->markdown,                    \
			    "print a table for a pull request")

/* After parsing. */
int fst_diff_request__check(const struct fst_diff_request *request);
/* Prints the comparison, and writes the page if that is open. */
enum fst_gate_status fst_diff_request__conclude(const struct fst_diff_request *request,
						const struct fst_comparison *comparison, FILE *out,
						struct fst_output *page);
void fst_diff_request__exit(struct fst_diff_request *request);

bool fst_path__is_same_file(const char *one, const char *other);

/* perf funcstat diff; argv[0] is "diff". Returns the exit status. */
int fst_cmd_diff(int argc, const char **argv);

#endif
