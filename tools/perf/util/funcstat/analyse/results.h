/* SPDX-License-Identifier: GPL-2.0 */
/* What the analyse stage hands on. Results borrow their names from the subject and its plan. */
#ifndef FST_RESULTS_H
#define FST_RESULTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/base/machine.h"
#include "funcstat/base/text.h"
#include "funcstat/measure/attach-notes.h"
#include "funcstat/measure/identity.h"
#include "source.h"

/* What a row counts. */
struct fst_quantity {
	const char *name;
	const char *unit; /* "ns", "msec" or "" */
	double scale; /* from a count to that unit */
	enum fst_source source; /* FST_SOURCE_NONE for counts of calls, too */
	bool is_time; /* its counts are nanoseconds */
};

enum fst_row_state {
	FST_ROW_COUNTED,
	FST_ROW_NOT_COUNTED, /* the block's warnings give the cause */
	FST_ROW_NOT_SUPPORTED,
};

/* Why a figure is withheld from people. */
enum fst_row_flaw {
	FST_FLAW_NONE,
	FST_FLAW_ROUGH, /* its error is over half of it */
	FST_FLAW_IMPOSSIBLE, /* it is more than the targets had in all */
};

struct fst_metric {
	double value; /* NAN if it could not be computed */
	int decimals; /* in text and CSV */
	char *unit; /* as perf prints it: "insn per cycle", "%  tma_retiring" */
};

/* Single outermost calls, of all runs together. */
struct fst_per_call {
	uint64_t calls; /* 0 if none was measured: then the rest says nothing */
	double mean;
	double probe_cost; /* what was removed from each */
	double probe_cost_error;
	double most_mean; /* where the mean is of a sample, and too rough to print; else 0 */
	bool within_noise; /* the mean is no more than the error of what was removed */
	/* These say nothing while the histogram is empty. */
	double min, p50, p90, p99, max;
	struct fst_histogram histogram;
};

/*
 * Every value is in counts, which the report multiplies by the quantity's scale. With several
 * runs, totals are the mean of one run.
 */
struct fst_row {
	const struct fst_quantity *quantity;
	enum fst_row_state state;
	double value; /* scaled and corrected */
	double raw; /* scaled, with the probes' cost still in */
	bool estimated; /* scaled up from part of the calls or of the run */
	bool approximate; /* the calls of inlined copies that may be miscounted */
	double error; /* of an estimate: the 95% half-width */
	enum fst_row_flaw flaw;
	double least, most; /* with a flaw, one may be a bound to give in its place; else 0 */
	double coverage; /* the part that was counted, from 0 to 1 */
	uint64_t running_ns; /* for how long it was counted inside calls */
	bool has_self; /* under --callees, where it and its callees' rows are known */
	double self; /* the value less theirs */
	double self_error;
	struct fst_per_call per_call;
	/* NULL for a single run. Else one for each run, NAN where that run has none. */
	double *runs;
	double noise_pct; /* the standard error of value over the runs, in percent of it */
	struct fst_metric *metrics;
	size_t nr_metrics;
};

enum fst_call_row {
	FST_ROW_CALLS,
	FST_ROW_OUTERMOST,
	FST_ROW_UNWOUND,
	FST_ROW_UNFINISHED,
	FST_ROW_LOST,
	FST_ROW_UNMATCHED, /* reported for pairs only */
	FST_NR_CALL_ROWS,
};

enum fst_wait_row {
	FST_ROW_SLEEP,
	FST_ROW_RUNQUEUE,
	FST_NR_WAIT_ROWS,
};

/* One function or pair, or its part on one CPU, in one thread or cgroup, or with one key. */
struct fst_block {
	struct fst_identity id;
	const char *function;
	const char *object;
	const char *
		function_key; /* the source file or address that tells it from a namesake, or NULL */
	const char *parent; /* a callee's caller, and then function_key is its path; else NULL */
	size_t parent_context;
	const char *key_name; /* the text of --by, or NULL */
	unsigned int syscall_keys; /* a bit for each of the keys that is a system call's number */
	bool is_pair;
	bool from_glob;
	bool is_unscaled; /* its estimates are just what the bursts saw */
	bool is_sum; /* of several keys, in a view */
	unsigned int kinds; /* the probes that counted its calls; without calls, those planned */
	double share_pct; /* of the targets' task-clock; NAN if unknown */
	double samples_pct; /* of a recording; NAN unless drill sets it */
	struct fst_row calls[FST_NR_CALL_ROWS];
	struct fst_row *rows; /* one for each event, in their order */
	struct fst_row waits[FST_NR_WAIT_ROWS]; /* totals only, for people; see splits_waits */
	struct fst_strings notes;
	struct fst_strings warnings;
};

/* What was watched. Its text is the command line, or the list of ids or CPUs. */
enum fst_watched {
	FST_WATCHED_COMMAND,
	FST_WATCHED_PROCESSES,
	FST_WATCHED_THREADS,
	FST_WATCHED_CPUS,
	FST_WATCHED_SYSTEM,
};

/* With several runs, the mean of one. */
struct fst_times {
	uint64_t elapsed_ns;
	uint64_t task_clock_ns; /* of all targets, with the probes' cost; 0 if unknown (-a) */
	bool has_usage; /* the next two are known */
	uint64_t user_ns;
	uint64_t system_ns;
	uint64_t most_cpu_ns; /* that they could have used; 0 if unknown */
};

struct fst_results {
	enum fst_watched watched;
	const char *target;
	struct fst_machine machine;
	bool by_cpu;
	bool by_thread;
	bool by_cgroup;
	bool has_callees;
	bool corrected; /* false under --raw */
	bool is_simulated;
	bool is_interval;
	uint64_t timestamp_ns; /* of an interval's end */
	struct fst_times times;
	size_t nr_runs;
	double *elapsed_runs; /* nanoseconds, one for each run */

	struct fst_quantity *events;
	size_t nr_events;
	struct fst_block *blocks; /* in the order of fst_identity__compare() */
	size_t nr_blocks;
	struct fst_row probes_missed;
	double slowdown; /* see slowdown.c; NAN if unknown */
	struct fst_strings warnings; /* about the whole run */
	struct fst_strings left_out; /* "NAME: reason" */
};

void fst_results__delete(struct fst_results *results);

static inline bool fst_block__is_callee_of(const struct fst_block *block,
					   const struct fst_block *caller)
{
	return block->parent && block->parent_context == caller->id.context;
}

/* Whether the error of what was removed from a call is over half of the mean. */
static inline bool fst_per_call__is_rough(const struct fst_per_call *per_call)
{
	return per_call->probe_cost_error > per_call->mean / 2;
}

/* Copies the unit. The share of the command is not a metric: the report adds it. */
int fst_row__add_metric(struct fst_row *row, double value, int decimals, const char *unit);

/* Whether `typed` means this event: its name, that without modifiers, or "duration". */
bool fst_event__is_named(const char *name, const char *typed);

/* Whether the block's `waits` are enough of its wall time to be shown. */
bool fst_block__has_waited(const struct fst_results *results, const struct fst_block *block);

/* The block's first counted row with this source, or NULL. */
const struct fst_row *fst_block__row_of(const struct fst_results *results,
					const struct fst_block *block, enum fst_source source);

#endif
