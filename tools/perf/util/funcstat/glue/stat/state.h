/* SPDX-License-Identifier: GPL-2.0 */
/* The state of one perf stat -f command, which the files of this folder share. */
#ifndef FST_GLUE_STAT_STATE_H
#define FST_GLUE_STAT_STATE_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/output-file.h"
#include "funcstat/glue/setup.h"
#include "funcstat/glue/stat/control.h"
#include "funcstat/glue/stat/hook.h"
#include "funcstat/glue/stat/workload.h"
#include "funcstat/report/report.h"

struct fst_stat;

/* How a subcommand builds on perf stat. Only `options` is required. Callbacks report errors. */
struct fst_stat_client {
	const struct fst_options *options; /* they must include perf stat -f's */
	const char *more_default_events;
	bool exempts_rare_functions; /* from --max-overhead; see budget/exempt.h */
	/*
	 * Takes the place of fst_setup__select(&stat->setup), so -f is not required. It may change
	 * stat->request.
	 */
	int (*select)(struct fst_stat *stat);
	/* Takes the place of fst_stat__print(), for intervals too. */
	int (*print)(struct fst_stat *stat, struct fst_results *results);
};

struct fst_stat {
	const struct fst_perf_stat *perf;
	const struct perf_stat_config *config;
	const struct fst_stat_client *client;
	struct fst_stat_request *request;
	const struct fst_strings *cgroups; /* the arguments of -G */

	struct fst_launcher launcher;
	struct fst_scope scope;
	struct fst_setup setup;
	struct fst_events *events;
	struct bpf_pmu *counters; /* NULL if no event needs one */
	struct fst_subject subject;
	struct fst_control control;
	struct fst_single_calls *single_calls; /* or NULL */

	const char *input; /* a file that the client reads, or NULL */
	struct fst_output output;
	struct fst_report report;
	struct fst_page *page;
	struct fst_output per_call_output; /* all zeros unless the option names a file */
	struct fst_output trace_output;

	struct fst_workload command; /* of the latest run */
	bool is_following; /* the processes or threads of -p or -t */
};

#endif
