/* SPDX-License-Identifier: GPL-2.0 */
/* The options that we add to perf's commands. Their tables are in builtin-funcstat.c. */
#ifndef FST_GLUE_OPTIONS_H
#define FST_GLUE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <subcmd/parse-options.h>

#include "funcstat/measure/session.h"

/* The statuses that perf itself gives. */
#define FST_EXIT_USAGE 129
#define FST_EXIT_FAILURE 255

/* What to probe, and how: the options that perf stat and perf record share. */
struct fst_probe_request {
	struct fst_strings functions; /* the arguments of -f */
	struct fst_pair_spec pairs[FST_MAX_PAIRS];
	size_t nr_pairs;
	const char *by; /* these two: for the functions, when there is no pair */
	const char *where;
	bool with_inlined;
	uint64_t callee_depth; /* 0 without --callees, which only perf stat has */
	enum fst_exit_probe exit_probe;
	enum fst_kernel_probe kernel_probe;
};

#define FST_NO_BUDGET (-1)

struct fst_stat_request {
	struct fst_probe_request probe;

	/* perf record's table fills in none of these. */
	enum fst_user_probe user_probe;
	bool raw;
	bool self;
	bool simulate;
	bool tree;
	bool hist;
	const char *hist_event;
	const char *html;
	uint64_t max_calls;
	double max_overhead_pct; /* 0 if it was not given, or FST_NO_BUDGET */
	bool per_call;
	const char *per_call_file;
	const char *trace_json;
	uint64_t nr_slowest;
	const char *rank_event; /* of --slowest, or NULL */
	uint64_t min_duration_ns;
};

/* A table of options, and the request that parsing it fills in. */
struct fst_options {
	struct option *table;
	struct fst_stat_request *request;
};

static inline bool fst_stat_request__has_probes(const struct fst_stat_request *request)
{
	return request->probe.functions.nr || request->probe.nr_pairs;
}

static inline bool fst_stat_request__has_single_calls(const struct fst_stat_request *request)
{
	return request->per_call || request->trace_json || request->nr_slowest;
}

/*
 * Appends our table to one of perf's, before parsing. The parser tries ours last, so whatever was
 * an abbreviation of an option of perf's stays one.
 */
void fst_options__append(struct option *table, struct option *ours);
struct option *fst_options__find(struct option *table, const char *long_name);
/* The parser records this for flags, strings and callbacks, but not for OPT_INTEGER and its kin. */
bool fst_option__given(const struct option *option);
/* The same, but a number counts too, unless it is 0. */
bool fst_option__is_in_effect(const struct option *option);
/* The first such option that is not among the long names, which end in NULL; or NULL. */
const struct option *fst_options__in_effect_but(struct option *table, const char *const *names);
/* Makes the parser refuse all of a table, as "not available because REASON". */
void fst_options__withdraw(struct option *ours, const char *reason);

/*
 * After parsing. Returns 1 if a function or a pair was asked for, 0 if no option of `ours` (which may
 * be NULL) was given, and otherwise reports what is missing.
 */
int fst_options__wanted(const struct option *ours, struct fst_stat_request *request);

#endif
