/* SPDX-License-Identifier: GPL-2.0 */
/* Reports that were read back from a file. CPUs, threads and intervals are added up. */
#ifndef FST_DIFF_SAVED_H
#define FST_DIFF_SAVED_H

#include "funcstat/analyse/results.h"

/* One row in one run, in counts. */
struct fst_saved_run {
	size_t nr_parts; /* 0 if the run lacks the row */
	double total; /* NAN if it was not counted */
	double mean; /* per call, as the report gave it; NAN unless it has exactly one */
	double error; /* of an estimated total */
};

struct fst_saved_row {
	struct fst_quantity quantity;
	struct fst_saved_run *runs;
	size_t nr_runs;
	bool estimated;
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
	bool raw;
	size_t nr_runs;
	struct fst_saved_function *functions;
	size_t nr_functions;
	struct fst_strings warnings; /* about whole runs */
	struct json_t *objects; /* those that hold the names of the functions and rows */
};

/* Errors name the file and the line. */
int fst_saved__read(const char *path, struct fst_saved **saved);
/* NULL if there is none. */
struct fst_saved_row *fst_saved_function__row(const struct fst_saved_function *function,
					      const char *event);
void fst_saved__delete(struct fst_saved *saved);

#endif
