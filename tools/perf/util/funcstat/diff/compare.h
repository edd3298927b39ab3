/* SPDX-License-Identifier: GPL-2.0 */
/* How two reports differ, and whether that is more than noise. */
#ifndef FST_DIFF_COMPARE_H
#define FST_DIFF_COMPARE_H

#include "funcstat/diff/saved.h"
#include "funcstat/report/report.h"

enum fst_side {
	FST_OLD,
	FST_NEW,
	FST_NR_SIDES,
};

struct fst_change {
	double values[FST_NR_SIDES]; /* means of the runs, in counts; NAN where there is none */
	double pct; /* INFINITY from zero; NAN unless both values are known */
	double margin; /* the 95% half-width of new - old, in counts */
	bool is_noise; /* the values differ, by no more than the margin */
};

struct fst_row_change {
	const struct fst_saved_row *rows[FST_NR_SIDES];
	bool counts_calls; /* then per_call says nothing */
	struct fst_change per_call;
	struct fst_change total;
	double limit_pct; /* of the limit, or NAN */
	bool fails;
};

struct fst_function_change {
	const struct fst_saved_function *sides[FST_NR_SIDES]; /* one may be NULL */
	bool was_called; /* on either side */
	struct fst_row_change *rows; /* that both have */
	size_t nr_rows;
	struct fst_strings warnings;
};

/* --fail-above */
struct fst_limit {
	char *event; /* NULL for every event that no other limit names, bar the scheduler's */
	double pct;
};

struct fst_comparison {
	const struct fst_saved *sides[FST_NR_SIDES];
	/* In the new report's order, then those that only the old one has. */
	struct fst_function_change *functions;
	size_t nr_functions;
	bool has_limits;
	size_t nr_failures;
	struct fst_strings warnings;
};

/* [EVENT=]PCT. The caller frees limit->event. */
int fst_limit__parse(const char *text, struct fst_limit *limit);

/* The reports must outlive it. A limit that finds nothing to judge is an error. */
int fst_comparison__new(const struct fst_saved *old, const struct fst_saved *new,
			const struct fst_limit *limits, size_t nr_limits,
			struct fst_comparison **comparison);
void fst_comparison__delete(struct fst_comparison *comparison);

/* Text or JSON. */
int fst_comparison__print(const struct fst_comparison *comparison, FILE *out,
			  enum fst_format format);
int fst_page__write_comparison(struct fst_output *page, const struct fst_comparison *comparison);

/* What a limit looks at: the mean per call, or for a count of calls, the total. */
const struct fst_change *fst_row_change__judged(const struct fst_row_change *row);

/* "old" or "new". */
const char *fst_side__name(enum fst_side side);

/* Inside the stage. For each new function, the index of the old one, or -1. */
int fst_saved__match(const struct fst_saved *old, const struct fst_saved *new, long *partners);
/* Fills in the row's changes; noise.c has the formulas. */
int fst_row_change__measure(struct fst_row_change *change,
			    const struct fst_function_change *function);

#endif
