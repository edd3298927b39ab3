/* SPDX-License-Identifier: GPL-2.0 */
/* How two reports differ, whether that is more than noise, and whether it passes a gate. */
#ifndef FST_DIFF_COMPARE_H
#define FST_DIFF_COMPARE_H

#include <math.h>

#include "funcstat/diff/saved.h"
#include "funcstat/report/report.h"

enum fst_side {
	FST_OLD,
	FST_NEW,
	FST_NR_SIDES,
};

/* From the best to the worst. */
enum fst_outcome {
	FST_UNJUDGED,
	FST_PASSED,
	FST_INCONCLUSIVE,
	FST_VANISHED, /* of a whole comparison only */
	FST_REGRESSED,
};

struct fst_change {
	double values[FST_NR_SIDES]; /* means of the runs, in counts; NAN where there is none */
	double pct; /* INFINITY from zero; NAN unless both values are known and reliable */
	double margin; /* the half-width of new - old, in counts */
	double stray; /* how much of a count comes and goes by chance */
	bool is_noise; /* the values differ, by no more than the margin */

	enum fst_outcome outcome;
	double limit_pct; /* unless it is unjudged */
};

struct fst_row_change {
	const struct fst_saved_row *rows[FST_NR_SIDES];
	bool counts_calls; /* then only the total says anything */
	bool is_unreliable[FST_NR_SIDES];
	struct fst_change changes[FST_NR_STATISTICS];
};

struct fst_function_change {
	const struct fst_saved_function *sides[FST_NR_SIDES]; /* one may be NULL */
	bool was_called[FST_NR_SIDES];
	bool has_vanished; /* so its work went where a gate cannot see it */
	struct fst_row_change *rows; /* that both have */
	size_t nr_rows;
	struct fst_strings warnings;
};

/* --fail-above */
struct fst_limit {
	enum fst_statistic statistic;
	bool names_statistic;
	char *event; /* NULL for every event that no other limit names, bar the erratic ones */
	double pct;
};

struct fst_comparison {
	const struct fst_saved *sides[FST_NR_SIDES];
	bool is_paired; /* run i of one side was made next to run i of the other */
	/* In the new report's order, then those that only the old one has. */
	struct fst_function_change *functions;
	size_t nr_functions;
	struct fst_strings warnings;

	enum fst_outcome outcome; /* unjudged without limits */
	bool is_sure; /* more runs are unlikely to change the outcome */
	size_t nr_failures; /* rows */
	size_t nr_inconclusive;
	struct fst_strings vanished; /* the functions' names */
};

/* [STAT:][EVENT=]PCT. The caller frees limit->event. */
int fst_limit__parse(const char *text, struct fst_limit *limit);

/*
 * The reports must outlive it. With limits it is an error if the reports are unlike, or if a limit
 * finds nothing to judge.
 */
int fst_comparison__new(const struct fst_saved *old, const struct fst_saved *new,
			const struct fst_limit *limits, size_t nr_limits,
			struct fst_comparison **comparison);
void fst_comparison__delete(struct fst_comparison *comparison);
/* Logs the error of an outcome of FST_VANISHED, and returns it. */
int fst_comparison__refuse_vanished(const struct fst_comparison *comparison);

int fst_comparison__print_text(const struct fst_comparison *comparison, FILE *out);
int fst_comparison__print_json(const struct fst_comparison *comparison, FILE *out);
int fst_comparison__print_markdown(const struct fst_comparison *comparison, FILE *out);
int fst_page__write_comparison(struct fst_output *page, const struct fst_comparison *comparison);

static inline const char *fst_side__name(enum fst_side side)
{
	return side == FST_OLD ? "old" : "new";
}

/* The rest is for this folder. */

/* match.c: for each new function, the index of the old one, or -1. */
int fst_saved__match(const struct fst_saved *old, const struct fst_saved *new, long *partners);
/* noise.c: fills in the row's changes. */
int fst_row_change__measure(struct fst_row_change *change,
			    const struct fst_function_change *function,
			    const struct fst_comparison *comparison);
/* likeness.c: what makes the reports unlike is an error for a gate, and otherwise a warning. */
int fst_comparison__check_likeness(struct fst_comparison *comparison, bool is_gate);
/* gate.c */
int fst_comparison__judge(struct fst_comparison *comparison, const struct fst_limit *limits,
			  size_t nr_limits);
/* The worst of its changes' outcomes. */
enum fst_outcome fst_row_change__outcome(const struct fst_row_change *row);

/* "worse", "better", "noise", "same" or "unknown". */
static inline const char *fst_change__verdict(const struct fst_change *change)
{
	if (isnan(change->pct))
		return "unknown";
	if (!change->pct || change->is_noise)
		return change->is_noise ? "noise" : "same";
	return change->pct > 0 ? "worse" : "better";
}

static inline bool fst_row_change__is_estimated(const struct fst_row_change *row)
{
	return row->rows[FST_OLD]->estimated || row->rows[FST_NEW]->estimated;
}

static inline bool fst_row_change__is_unreliable(const struct fst_row_change *row)
{
	return row->is_unreliable[FST_OLD] || row->is_unreliable[FST_NEW];
}

static inline const struct fst_saved_function *
fst_function_change__either(const struct fst_function_change *function)
{
	return function->sides[FST_NEW] ?: function->sides[FST_OLD];
}

#endif
