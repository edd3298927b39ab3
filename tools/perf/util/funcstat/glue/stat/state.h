/* SPDX-License-Identifier: GPL-2.0 */
/* The state of one perf stat -f command, and the steps that the files of this folder take with it. */
#ifndef FST_GLUE_STAT_STATE_H
#define FST_GLUE_STAT_STATE_H

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/output-file.h"
#include "funcstat/follow/follower.h"
#include "funcstat/glue/setup.h"
#include "funcstat/glue/stat/hook.h"
#include "funcstat/glue/stat/workload.h"
#include "funcstat/report/report.h"

struct fst_stat;

/* How a subcommand builds on perf stat. Only `options` is required. Callbacks report errors. */
struct fst_stat_client {
	const struct fst_options *options; /* they must include perf stat -f's */
	const char *more_default_events;
	bool exempts_rare_functions; /* from --max-overhead; see budget/duty.h */
	bool chooses_functions; /* so it can do without one that would cost the rest their patches */
	/* Takes the place of fst_stat__run(), once the command line is parsed and checked. */
	int (*run)(struct fst_stat *stat, int argc, const char **argv);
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
	struct option *table; /* perf's options and ours, parsed */
	const struct fst_strings *recorded; /* see recorded.h */

	struct fst_launcher launcher;
	struct fst_scope scope;
	struct fst_setup setup;
	struct fst_events events;
	struct bpf_pmu *counters; /* NULL if no event needs one */
	struct fst_simulation *simulation; /* or NULL; with one, the setup has only a resolver */
	struct fst_subject subject;
	struct fst_follower *follower; /* NULL if the whole system is measured */
	bool has_default_budget; /* the client's, which exact calls come before */
	int control_fd; /* -1 without --control, and after its end */
	struct fst_single_calls *single_calls; /* or NULL */

	const char *input; /* a file that the client reads, or NULL */
	struct fst_output output;
	struct fst_report report;
	struct fst_output page;
	struct fst_output per_call_output; /* all zeros unless the option names a file */
	struct fst_output trace_output;

	struct fst_workload command; /* of the latest run */
	bool is_following; /* the processes or threads of -p or -t */
};

/* Returns the exit status. */
int fst_stat__run(struct fst_stat *stat, int argc, const char **argv);
/* For a run that the client made itself, in stat->command: runs --post, and --pre for the next. */
int fst_stat__between_runs(struct fst_stat *stat);

/*
 * One run, which it adds to the analysis, intervals printed on the way. A run that a signal cuts
 * short is added only if `keep_partial`. Returns 1 if it was added, 0 if not.
 */
int fst_stat__measure(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial);

/*
 * Catches signals, and opens every output without emptying any. Refuses two that are one file,
 * and one that is the input. Later calls do nothing.
 */
int fst_stat__open_outputs(struct fst_stat *stat);
int fst_stat__close_outputs(struct fst_stat *stat);

/* For the report, once the command has ended. Of several runs, the first failure is kept. */
void fst_stat__note_status(struct fst_stat *stat);
/* Prints the report, and writes the page of --html. */
int fst_stat__write_page(struct fst_stat *stat, const struct fst_results *results);
int fst_stat__print(struct fst_stat *stat, struct fst_results *results);
/* Adds the metrics, hands the results to the client or prints them, and deletes them. */
int fst_stat__deliver(struct fst_stat *stat, struct fst_results *results);

/*
 * --per-call, --trace-json and --slowest. Once the session is loaded. Gives NULL if none of the
 * options was given; all below take that.
 */
int fst_single_calls__new(struct fst_stat *stat, struct fst_single_calls **calls);
void fst_single_calls__delete(struct fst_single_calls *calls);

/* For each run: before its probes go in, and once its command has started. */
int fst_single_calls__follow(struct fst_single_calls *calls);
int fst_single_calls__begin(struct fst_single_calls *calls);
/* A descriptor to wait on, or -1. */
int fst_single_calls__fd(const struct fst_single_calls *calls);
/* When that is readable, and a few times a second. A write error ends only that file. */
void fst_single_calls__serve(struct fst_single_calls *calls);
/* Once a run's probes are out. */
void fst_single_calls__end_run(struct fst_single_calls *calls);
/* After the last run. *slowest is NULL without --slowest. */
int fst_single_calls__slowest(struct fst_single_calls *calls,
			      const struct fst_slowest_calls **slowest);
/* After the report: prints the slowest calls and ends the trace. Returns any write's error. */
int fst_single_calls__finish(struct fst_single_calls *calls);

/* simulate.c: the steps under --simulate. The third is as fst_stat__measure(). */
int fst_stat__check_simulation(const struct fst_stat *stat, bool has_command);
int fst_stat__set_up_simulation(struct fst_stat *stat);
int fst_stat__simulate(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial);
void fst_stat__end_simulation(struct fst_stat *stat);

/* callees.c */

int fst_stat__check_callees(const struct fst_stat *stat);

/* user-probe.c: fills in the plan's options. The events must be open. */
void fst_stat__choose_user_probe(struct fst_stat *stat);
/* Why no run here can have patches, or NULL. */
const char *fst_patches__obstacle_in_machine(bool reads_clock);

#endif
