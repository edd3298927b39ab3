/* SPDX-License-Identifier: GPL-2.0 */
/* The options that we add to perf's commands. Their tables are in builtin-funcstat.c. */
#ifndef FST_GLUE_OPTIONS_H
#define FST_GLUE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <subcmd/parse-options.h>

#include "funcstat/measure/session.h"

/* What to probe, and how: the options that perf stat and perf record share. */
struct fst_probe_request {
	struct fst_strings functions; /* the arguments of -f */
	struct fst_pair_spec pairs[FST_MAX_PAIRS];
	size_t nr_pairs;
	enum fst_exit_probe exit_probe;
	enum fst_kernel_probe kernel_probe;
};

#define FST_NO_BUDGET (-1)

struct fst_stat_request {
	bool raw;
	bool self;
	bool hist;
	const char *hist_event;
	const char *html;
	uint64_t max_calls;
	double max_overhead_pct; /* 0 if it was not given, or FST_NO_BUDGET */
	bool per_call;
	const char *per_call_file;
	const char *trace_json;
	uint64_t nr_slowest;
	uint64_t min_duration_ns;
};

struct fst_drill_request {
	const char *input;
	uint64_t top;
	const char *dsos;
	const char *symbols;
	bool children;
};

extern struct fst_probe_request fst_probe_request;
extern struct option fst_probe_options[];
extern struct fst_stat_request fst_stat_request;
extern struct option fst_stat_options[]; /* continues with fst_probe_options */
extern struct fst_drill_request fst_drill_request;
extern struct option fst_drill_options[]; /* continues with fst_stat_options */

/*
 * Appends our table to one of perf's, before parsing. The parser tries ours last, so whatever was
 * an abbreviation of an option of perf's stays one.
 */
void fst_options__append(struct option *table, struct option *ours);
struct option *fst_options__find(struct option *table, const char *long_name);
/* The parser records this for flags, strings and callbacks, but not for OPT_INTEGER and its kin. */
bool fst_option__given(const struct option *option);
/* Makes the parser refuse all of a table, as "not available because REASON". */
void fst_options__withdraw(struct option *ours, const char *reason);

/*
 * After parsing. Returns 1 if a function or a pair was asked for, 0 if no option of ours was given,
 * and otherwise reports what is missing.
 */
int fst_options__wanted(const struct option *ours);

#endif
