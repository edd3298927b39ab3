/* SPDX-License-Identifier: GPL-2.0 */
/* perf stat -f: drives the stages, from the parsed command line to the report. */
#ifndef FST_GLUE_STAT_STAT_H
#define FST_GLUE_STAT_STAT_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/output-file.h"
#include "funcstat/glue/setup.h"
#include "funcstat/glue/stat/control.h"
#include "funcstat/glue/stat/hook.h"
#include "funcstat/glue/stat/single-calls.h"
#include "funcstat/glue/stat/workload.h"
#include "funcstat/report/report.h"

struct fst_stat;

/* How a subcommand builds on perf stat. All is optional; a callback reports its own errors. */
struct fst_stat_client {
	struct option *options; /* its own, ending in OPT_PARENT(fst_stat_options) */
	const char *more_default_events;
	bool spares_rare_functions; /* from --max-overhead; see budget/exempt.h */
	/*
	 * Takes the place of fst_setup__select(&stat->setup), so -f is not required. It may change
	 * fst_stat_request.
	 */
	int (*select)(struct fst_stat *stat);
	/* Takes the place of fst_stat__print(), for intervals too. */
	int (*print)(struct fst_stat *stat, struct fst_results *results);
};

struct fst_stat {
	const struct fst_perf_stat *perf;
	const struct perf_stat_config *config;
	const struct fst_stat_client *client;
	const struct fst_strings *cgroups; /* the arguments of -G */

	struct fst_launcher launcher;
	struct fst_scope target;
	struct fst_setup setup;
	struct fst_events *events;
	struct fst_subject subject;
	struct fst_control control;
	struct fst_single_calls *single_calls; /* or NULL */

	struct fst_output output;
	struct fst_report report;
	struct fst_page *page;

	struct fst_workload command; /* of the latest run */
	bool is_following; /* the processes or threads of -p or -t */
};

/* Parses a command line of perf stat and runs it. Once in a process. Returns the exit status. */
int fst_stat__main(int argc, const char **argv, const struct fst_stat_client *client);
int fst_stat__run(struct fst_stat *stat, int argc, const char **argv);

/* Catches signals, and opens the report's files. Later calls do nothing. */
int fst_stat__open_outputs(struct fst_stat *stat);
/* For a run that the client made itself, in stat->command: runs --post, and --pre for the next. */
int fst_stat__between_runs(struct fst_stat *stat);

/* Prints the report, and writes the page of --html. */
int fst_stat__print(struct fst_stat *stat, struct fst_results *results);
/* Adds the metrics, hands the results to the client or prints them, and deletes them. */
int fst_stat__deliver(struct fst_stat *stat, struct fst_results *results);

/*
 * One run, which it adds to the analysis, intervals printed on the way. A run that a signal cuts
 * short is added only if `keep_partial`. Returns 1 if it was added, 0 if not.
 */
int fst_stat__measure(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial);

#endif
