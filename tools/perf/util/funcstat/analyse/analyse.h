/* SPDX-License-Identifier: GPL-2.0 */
/* The analyse stage: from totals, to estimates, percentiles and warnings. */
#ifndef FST_ANALYSE_H
#define FST_ANALYSE_H

#include "funcstat/analyse/results.h"
#include "funcstat/measure/event.h"
#include "funcstat/measure/totals.h"
#include "funcstat/plan/plan.h"

/* What all runs and intervals have in common. What it points to must outlive their results. */
struct fst_subject {
	const struct fst_plan *plan;
	const struct fst_event *events;
	size_t nr_events;
	enum fst_watched watched;
	const char *target; /* see enum fst_watched; NULL for the whole system */
	struct fst_machine machine;
	bool by_cpu;
	bool by_thread;
	bool by_cgroup;
	bool self;
	bool splits_waits; /* blocks get their `waits`, which are not among the events */
	bool is_simulated; /* so there are sums, but no single calls, and no telling how they ended */
	enum fst_user_probe user_probe; /* as it was asked for */
};

struct fst_estimate {
	double value;
	double error; /* the 95% half-width */
};

/* What a block's estimate rests on. */
enum fst_basis {
	FST_BASIS_SCALED,
	/* These two give what was seen, unscaled. */
	FST_BASIS_FIRST_BURST,
	FST_BASIS_FEW_CALLS,
};

struct fst_block_estimate {
	struct fst_estimate calls;
	struct fst_estimate outermost;
	/* One for each event, in counts, scaled and corrected like fst_sums__total(). */
	struct fst_estimate *events;
	bool is_exact; /* the block was measured all along */
	enum fst_basis basis;
};

/*
 * Totals of the whole run, where only bursts were measured. They replace the measured ones. Values
 * per call, and the unwound, unfinished and lost calls, stay as they were seen.
 */
struct fst_estimates {
	double coverage; /* the part of the run that was measured, from 0 to 1 */
	struct fst_block_estimate *blocks; /* one for each block of the totals, in their order */
};

/* The most that any block can have of one event, in counts. INFINITY where that is not known. */
struct fst_ceiling {
	double own; /* the targets' total in this run or interval */
	double utmost; /* since the run began; for CPU time, had they never been idle */
};

/* One run, or one interval. */
struct fst_run {
	const struct fst_totals *totals;
	const struct fst_totals *since; /* the session's earlier totals, to subtract; or NULL */
	const struct fst_estimates *estimates; /* or NULL; `since` is not subtracted from them */
	struct fst_times times; /* of this run or interval alone */
	bool is_interval;
	uint64_t timestamp_ns;
	const struct fst_strings *warnings; /* the caller's own about the run, or NULL */
	const struct fst_strings *unseen; /* warnings of calls that no probe could count, or NULL */
	uint64_t probes_missed; /* beyond the totals' */
	const struct fst_ceiling *ceilings; /* one for each event, or NULL */
	double most_threads; /* at once, with those; INFINITY where they switch stacks */
	bool has_budget;
	bool explains_slowdown; /* one of the warnings does */
	bool explains_errors; /* likewise, for wide error bars */
};

/* For -r: new, add each run, finish. A run's data is copied, so it can be freed at once. */
struct fst_analysis;

int fst_analysis__new(const struct fst_subject *subject, struct fst_analysis **analysis);
int fst_analysis__add(struct fst_analysis *analysis, const struct fst_run *run);
/* Once, after at least one run. */
int fst_analysis__finish(struct fst_analysis *analysis, struct fst_results **results);
void fst_analysis__delete(struct fst_analysis *analysis);

/* All of that for one run or interval. */
int fst_analyse(const struct fst_subject *subject, const struct fst_run *run,
		struct fst_results **results);

/*
 * The total in counts: scaled for multiplexing, failed reads and untimed calls,
 * less the probes' cost. It can be
 * negative, because clamping parts of a sum would bias it. 0 if nothing was counted.
 */
double fst_sums__total(const struct fst_sums *sums);

#endif
