// SPDX-License-Identifier: GPL-2.0
/*
 * The size of a change, and the margin within which it is noise.
 *
 * A side has n runs, whose values (totals, or means per call) have the mean m and the standard
 * error s. t(d) is Student's two-sided 95% quantile for d degrees of freedom. A change is noise if
 *
 *   |m_new - m_old| <= margin = sqrt(runs^2 + one_run^2 + stated_old^2 + stated_new^2)
 *
 * runs, from the spread between runs, with v = s_old^2 + s_new^2 (margin_of_runs):
 *   both n > 1:  t(v^2 / sum(s^4 / (n - 1))) * sqrt(v)                 Welch's interval
 *   one n = 1:   t(n - 1) * sqrt(v * (n + 1)), with the other's n      a prediction interval
 *   both n = 1:  0
 *
 * one_run, per call, only for events and where both n = 1 (margin_of_one_run):
 *   a time:      sqrt(sum((t(c - 1) * sd)^2 / c)), from each histogram's c calls and their
 *                standard deviation; 0 if either c < 2, or if the median changed by at least half
 *                as much as the mean, both relative to the old side
 *   a count:     STRAY_COUNTS / calls, or 0 unless calls > STRAY_COUNTS
 *   `calls` is the lesser side's outermost calls in a run. For a total, one_run is times calls.
 *
 * stated, the errors that a report gives for itself (describe):
 *   a total:     sqrt((probe-cost-error * calls)^2 + error^2), with the side's own calls; `error`
 *                is an estimate's, and counts only where n = 1
 *   per call:    that / calls
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/diff/compare.h"

/* First touches of a page, which depend on the address layout, come and go between runs. */
#define STRAY_COUNTS 2
/* The reports' own rounding. */
#define SAME_WITHIN 1e-9

struct side {
	struct fst_sample sample;
	double calls; /* in one run */
	double error; /* that the report states, as a 95% half-width of sample.mean */
};

static double total_in(const struct fst_saved_row *row, size_t run)
{
	return row && run < row->nr_runs && row->runs[run].nr_parts ? row->runs[run].total : NAN;
}

/* The outermost calls that have a cost in the totals. */
static double calls_in(const struct fst_saved_function *function, size_t run)
{
	double all = total_in(fst_saved_function__row(function, "calls"), run);
	double outermost = total_in(fst_saved_function__row(function, "calls-outermost"), run);
	double lost = total_in(fst_saved_function__row(function, "calls-lost"), run);

	outermost = isnan(outermost) ? all : outermost;
	return lost > 0 ? outermost * (1 - lost / all) : outermost;
}

static double mean_in(const struct fst_saved_row *row, size_t run, double calls)
{
	if (row->runs[run].nr_parts && !isnan(row->runs[run].mean))
		return row->runs[run].mean;
	return calls > 0 ? total_in(row, run) / calls : NAN;
}

static int describe(struct side *side, const struct fst_saved_function *function,
		    const struct fst_saved_row *row, bool per_call)
{
	double *values = calloc(row->nr_runs + 1, sizeof(*values));
	double calls = 0, error_squares = 0, nr;

	if (!values)
		return -ENOMEM;
	for (size_t i = 0; i < row->nr_runs; i++) {
		double calls_of_run = calls_in(function, i);

		values[i] = per_call ? mean_in(row, i, calls_of_run) : total_in(row, i);
		if (isnan(values[i]))
			continue;
		calls += fmax(calls_of_run, 0);
		error_squares += pow(row->runs[i].error, 2);
	}
	side->sample = fst_sample__of(values, row->nr_runs);
	nr = fmax(side->sample.nr, 1);
	side->calls = fmax(calls / nr, 1);
	/* Repeated runs show an estimate's error in their spread. */
	side->error = hypot(row->probe_cost_error * side->calls, nr > 1 ? 0 : sqrt(error_squares));
	side->error /= per_call ? side->calls : 1;
	free(values);
	return 0;
}

/* Welch's interval. A side with one run is taken to vary as much as the other. */
static double margin_of_runs(struct fst_sample a, struct fst_sample b)
{
	double variance_a = pow(a.standard_error, 2), variance_b = pow(b.standard_error, 2);
	double variance = variance_a + variance_b;
	size_t most = a.nr > b.nr ? a.nr : b.nr;

	if (!variance)
		return 0;
	if (a.nr < 2 || b.nr < 2)
		return fst_student_95(most - 1) * sqrt(variance * (most + 1));
	return sqrt(variance) *
	       fst_student_95(pow(variance, 2) /
			      (pow(variance_a, 2) / (a.nr - 1) + pow(variance_b, 2) / (b.nr - 1)));
}

/*
 * One preempted call can move a mean time. So unless the median went at least half as far, the
 * spread of the calls counts as noise.
 */
static double margin_of_calls(const struct fst_row_change *change, const struct side *sides)
{
	double medians[FST_NR_SIDES], squares = 0;
	double growth = sides[FST_NEW].sample.mean / sides[FST_OLD].sample.mean - 1;

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		const struct fst_histogram *histogram = &change->rows[i]->histogram;

		if (histogram->calls < 2)
			return 0;
		medians[i] = fst_histogram__percentile(histogram, 50);
		squares += pow(fst_student_95(histogram->calls - 1) *
				       fst_histogram__deviation(histogram),
			       2) /
			   histogram->calls;
	}
	return (medians[FST_NEW] / medians[FST_OLD] - 1) / growth >= 0.5 ? 0 : sqrt(squares);
}

/* What has to stand in for the spread of the runs, per call, where each side has only one. */
static double margin_of_one_run(const struct fst_row_change *change, const struct side *sides)
{
	double calls = fmin(sides[FST_OLD].calls, sides[FST_NEW].calls);

	if (change->counts_calls || sides[FST_OLD].sample.nr != 1 || sides[FST_NEW].sample.nr != 1)
		return 0;
	if (change->rows[FST_OLD]->quantity.is_time)
		return margin_of_calls(change, sides);
	return calls > STRAY_COUNTS ? STRAY_COUNTS / calls : 0;
}

static void judge(struct fst_change *change, const struct side *sides, double further_margin)
{
	double old = sides[FST_OLD].sample.mean, new = sides[FST_NEW].sample.mean;
	double difference = fabs(new - old) <= SAME_WITHIN * old ? 0 : new - old;

	change->values[FST_OLD] = old;
	change->values[FST_NEW] = new;
	change->pct = difference ? 100 * difference / old : 0;
	change->margin =
		hypot(margin_of_runs(sides[FST_OLD].sample, sides[FST_NEW].sample), further_margin);
	change->margin = hypot(change->margin, hypot(sides[FST_OLD].error, sides[FST_NEW].error));
	change->is_noise = difference && fabs(difference) <= change->margin * (1 + SAME_WITHIN);
}

int fst_row_change__measure(struct fst_row_change *change,
			    const struct fst_function_change *function)
{
	struct side per_call[FST_NR_SIDES], total[FST_NR_SIDES];
	double margin;

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		if (describe(&per_call[i], function->sides[i], change->rows[i], true) ||
		    describe(&total[i], function->sides[i], change->rows[i], false))
			return -ENOMEM;
	}
	margin = margin_of_one_run(change, per_call);
	judge(&change->per_call, per_call, margin);
	judge(&change->total, total, margin * fmin(total[FST_OLD].calls, total[FST_NEW].calls));
	if (change->counts_calls)
		change->per_call = (struct fst_change){ .values = { NAN, NAN }, .pct = NAN };
	return 0;
}
