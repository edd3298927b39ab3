/* SPDX-License-Identifier: GPL-2.0 */
/* Reports that were read back from a file. CPUs, threads and intervals are added up. */
#ifndef FST_DIFF_SAVED_H
#define FST_DIFF_SAVED_H

#include "funcstat/analyse/results.h"

enum fst_statistic {
	FST_MEAN,
	FST_MIN,
	FST_P50,
	FST_P90,
	FST_P99,
	FST_TOTAL, /* those before it are per call */
	FST_NR_STATISTICS,
};

/* One row in one run, in counts. */
struct fst_saved_run {
	size_t nr_parts; /* 0 if the run lacks the row */
	double total; /* NAN if it was not counted */
	double per_call[FST_TOTAL]; /* as the report gave them; NAN unless it has exactly one */
	double error; /* of an estimated total */
};

struct fst_saved_row {
	struct fst_quantity quantity;
	struct fst_saved_run *runs;
	size_t nr_runs;
	bool estimated;
	size_t nr_unreliable; /* lines that say so */
	double probe_cost_error; /* per call: the greatest that any part had */
	struct fst_histogram histogram;
	size_t last_block; /* the reader's: where it last met this row */
};

struct fst_saved_function {
	const char *name;
	const char *object;
	const char *key; /* or NULL */
	const char *cgroup; /* where the key does not give it; else NULL */
	char *detail; /* both, for people; or NULL */
	char *match_key; /* both as "CGROUP KEY", which release 0.1.0 saved as the key; or NULL */
	bool is_incidental; /* nobody named it: drill chose it, or it is a callee */
	struct fst_saved_row *rows; /* the counts of calls, too */
	size_t nr_rows;
	struct fst_strings probes; /* the kinds that counted calls; older reports name none */
	struct fst_strings warnings;
};

/* Appended reports are further runs. */
struct fst_saved {
	char *path;
	struct fst_strings commands;
	struct fst_machine machine;
	struct fst_strings options; /* those that change what the counts mean, as "--name=value" */
	bool tells_options; /* or only --raw, as in the first release */
	bool has_mixed_options; /* among its reports */
	bool is_split; /* by --by or by cgroup */
	bool is_simulated; /* these two are both true of a mixture */
	bool is_measured;
	int status; /* the command's: the first that is not 0; -1 if unknown */
	char *pairing; /* the same in the two files of one compare; or NULL */
	size_t nr_runs;
	struct fst_saved_function *functions;
	size_t nr_functions;
	struct fst_strings warnings; /* about whole runs */
	struct json_t *objects; /* those that hold the names of the functions and rows */
};

/* Errors name the file and the line. */
int fst_saved__read(const char *path, struct fst_saved **saved);
/* The same, for a file that the user knows by another name. */
int fst_saved__read_as(const char *path, const char *name, struct fst_saved **saved);
/* NULL if there is none. */
struct fst_saved_row *fst_saved_function__row(const struct fst_saved_function *function,
					      const char *event);
void fst_saved__delete(struct fst_saved *saved);

static inline bool fst_saved_function__is_pair(const struct fst_saved_function *function)
{
	return fst_saved_function__row(function, "stops-unmatched");
}

/* As in --fail-above, and but for the total, as in reports. */
static inline const char *fst_statistic__name(enum fst_statistic statistic)
{
	static const char *const names[] = { "mean", "min", "p50", "p90", "p99", "total" };

	return names[statistic];
}

#endif
