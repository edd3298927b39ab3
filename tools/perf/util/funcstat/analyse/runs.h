/* SPDX-License-Identifier: GPL-2.0 */
/* Inside the analyse stage: the totals of all runs so far, gathered by block. */
#ifndef FST_ANALYSE_RUNS_H
#define FST_ANALYSE_RUNS_H

#include "funcstat/analyse/analyse.h"

/* One row in one run. All zeros is right for a run that lacks the block. */
struct fst_run_value {
	double value; /* unclamped; NAN if it was not counted */
	double raw;
	double error;
};

/* What was really measured of one event, over all runs. */
struct fst_measured {
	uint64_t calls;
	uint64_t failed;
	uint64_t untimed; /* among `calls`, unless that is 0 */
	uint64_t enabled;
	uint64_t running;
	/* The rest leaves out runs in which the counter never ran. */
	uint64_t counted_calls;
	double scaled;
	double cost;
	double cost_error;
	struct fst_histogram histogram;
	double ceiling; /* the highest of any run */
	bool is_impossible; /* in some run */
};

struct fst_block_runs {
	struct fst_identity id; /* first, for fst_identity__compare() */
	uint64_t tallies[FST_NR_TALLIES]; /* of all runs */
	uint64_t patched_calls;
	struct fst_waits waits;
	double wall_ns; /* of the calls that had those, corrected but not scaled */
	struct fst_measured *events;
	struct fst_run_value *run_values; /* for each run, the call rows and then the events */
	size_t nr_runs;
	bool in_bursts;
	enum fst_basis basis; /* the last in its enum, of any run */
};

struct fst_run_facts {
	struct fst_times times;
	uint64_t probes_missed;
	uint64_t probe_time_ns;
	uint64_t unfenced_ns;
	uint64_t gate_time_ns;
	double coverage; /* of bursts, or 1 */
};

struct fst_analysis {
	struct fst_subject subject;
	struct fst_block_runs *blocks; /* in the order of the report */
	size_t nr_blocks;
	struct fst_run_facts *runs;
	size_t nr_runs;
	bool corrected;
	bool has_budget;
	bool explains_slowdown;
	bool explains_errors;
	bool has_crash;
	bool lacks_run_delay;
	bool has_unseen;
	bool is_interval;
	uint64_t timestamp_ns;
	struct fst_strings warnings;
	struct fst_attach_notes notes;
};

/* `row` is an enum fst_call_row, or FST_NR_CALL_ROWS plus an event's index. */
struct fst_run_value fst_block_runs__value(const struct fst_analysis *analysis,
					   const struct fst_block_runs *block_runs, size_t run,
					   size_t row);

/* flaws.c */

/* For the newest run's values of the events. Lowers those that are only just too high. */
void fst_check_against_targets(const struct fst_analysis *analysis, const struct fst_run *run,
			       struct fst_block_runs *block_runs, struct fst_run_value *values);
/* Sets the flaws of a block's rows, which must be complete otherwise. */
void fst_judge_block(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		     struct fst_block *block);
int fst_warn_about_flaws(const struct fst_analysis *analysis,
			 const struct fst_block_runs *block_runs, const struct fst_results *results,
			 struct fst_block *block);
int fst_warn_about_errors(const struct fst_analysis *analysis, struct fst_results *results);

/* waits.c */

/* Fills the block's `waits`, and gives each kind of wait its share. The other rows must be complete. */
int fst_fill_waits(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		   const struct fst_results *results, struct fst_block *block);
int fst_warn_about_waits(const struct fst_analysis *analysis, struct fst_results *results);

/* slowdown.c: sets it in the results, and warns of it. `run` is the mean of all. */
int fst_report_slowdown(const struct fst_analysis *analysis, const struct fst_run_facts *run,
			struct fst_results *results);

/* callees.c: comes after all blocks are complete. */
void fst_results__join_callees(struct fst_results *results, const struct fst_plan *plan);

/* engines.c */

/* For the `kinds` of struct fst_block. */
unsigned int fst_block_runs__kinds(const struct fst_analysis *analysis,
				   const struct fst_block_runs *block_runs);
/* These two set *clause to "; ... because ...", for the end of a warning, or leave it alone. */
int fst_explain_uprobes(const struct fst_analysis *analysis, size_t context, const char *subject,
			char **clause);
int fst_explain_slowdown(const struct fst_analysis *analysis, char **clause);
/* `time` is the row that best says how long a call takes, or NULL. */
int fst_note_about_patches(const struct fst_analysis *analysis, const struct fst_row *time,
			   struct fst_block *block);
int fst_warn_about_engines(const struct fst_analysis *analysis, struct fst_strings *warnings);

/* warnings.c */

/* Warnings about incomplete or imprecise results. The block's rows must be complete. */
int fst_warn_about_block(const struct fst_analysis *analysis,
			 const struct fst_block_runs *block_runs, const struct fst_results *results,
			 struct fst_block *block);
int fst_warn_about_run(const struct fst_analysis *analysis, struct fst_results *results);

#endif
