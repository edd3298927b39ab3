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
 * one_run, per call, only for measured events and where both n = 1 (margin_of_one_run):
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
 *
 * A percentile or minimum is each run's own, where the reports give that. Otherwise it is that of
 * all calls together, and is taken to vary between runs by the same share as the mean; a time's also
 * has the error of its rank (pool). For one_run, a percentile has the half-widths of its two buckets.
 *
 * Runs that were made in pairs have their values and `runs` from pairs.c. For one_run, a count has
 * its strays, and a time has PLACEMENT of its value.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/diff/compare.h"
#include "funcstat/diff/pairs.h"

/* First touches of a page, which depend on the address layout, come and go between runs. */
#define STRAY_COUNTS 2
/* Two copies of one program differ by up to this in every run, by where their pages lie. */
#define PLACEMENT 0.005
/* The reports' own rounding. */
#define SAME_WITHIN 1e-9

static const double percents[FST_TOTAL] = { [FST_P50] = 50, [FST_P90] = 90, [FST_P99] = 99 };

struct side {
	double *values; /* one for each run of the report */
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

static double value_in(const struct fst_saved_row *row, size_t run, enum fst_statistic statistic,
		       double calls)
{
	if (statistic == FST_TOTAL || isnan(total_in(row, run)))
		return total_in(row, run);
	if (statistic != FST_MEAN || !isnan(row->runs[run].per_call[FST_MEAN]))
		return row->runs[run].per_call[statistic];
	return calls > 0 ? total_in(row, run) / calls : NAN;
}

static void describe(struct side *side, const struct fst_saved_function *function,
		     const struct fst_saved_row *row, enum fst_statistic statistic, size_t nr_runs)
{
	double calls = 0, error_squares = 0, nr;

	for (size_t i = 0; i < nr_runs; i++) {
		double calls_of_run = calls_in(function, i);

		side->values[i] = value_in(row, i, statistic, calls_of_run);
		if (isnan(side->values[i]))
			continue;
		calls += fmax(calls_of_run, 0);
		error_squares += pow(row->runs[i].error, 2);
	}
	side->sample = fst_sample__of(side->values, nr_runs);
	nr = fmax(side->sample.nr, 1);
	side->calls = fmax(calls / nr, 1);
	/* Repeated runs show an estimate's error in their spread. */
	side->error = hypot(row->probe_cost_error * side->calls, nr > 1 ? 0 : sqrt(error_squares));
	side->error /= statistic == FST_TOTAL ? 1 : side->calls;
}

static void pool(struct side *side, const struct fst_saved_row *row, double percent,
		 struct fst_sample mean)
{
	const struct fst_histogram *histogram = &row->histogram;
	double value = fst_histogram__percentile(histogram, percent);
	double reach =
		fst_student_95(INFINITY) * sqrt(percent * (100 - percent) / histogram->calls);
	double low = fst_histogram__percentile(histogram, fmax(percent - reach, 0));
	double high = fst_histogram__percentile(histogram, percent + reach);

	side->sample = (struct fst_sample){
		.nr = mean.nr,
		.mean = value,
		.standard_error = mean.mean > 0 ? value * mean.standard_error / mean.mean : 0,
	};
	side->error = hypot(row->probe_cost_error, row->quantity.is_time ? (high - low) / 2 : 0);
}

static double half_bucket(const struct fst_histogram *histogram, double value)
{
	const struct fst_bucket *bucket =
		fst_array__find(it, histogram->buckets, histogram->nr_buckets, it->high >= value);
	double span =
		bucket ? fmin(bucket->high, histogram->max) - fmax(bucket->low, histogram->min) : 0;

	return span > 0 ? (span + 1) / 2 : 0;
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

/* One row, while its changes are worked out. */
struct task {
	const struct fst_comparison *comparison;
	const struct fst_function_change *function;
	struct fst_row_change *row;
	struct side sides[FST_NR_SIDES]; /* of the statistic at hand */
	struct fst_sample means[FST_NR_SIDES];
	double one_run; /* of the mean */
	double calls; /* the lesser side's */
};

static bool is_rank(enum fst_statistic statistic)
{
	return statistic != FST_MEAN && statistic != FST_TOTAL;
}

static bool is_like_time(const struct fst_saved_row *row)
{
	return row->quantity.is_time || strstr(row->quantity.name, "cycles");
}

/* Per call. */
static double strays_of(const struct task *task)
{
	if (task->row->counts_calls || task->row->rows[FST_OLD]->quantity.is_time ||
	    task->comparison->sides[FST_NEW]->is_simulated)
		return 0;
	return STRAY_COUNTS / task->calls;
}

/* What has to stand in for the spread of the runs, per call, where each side has only one. */
static double margin_of_one_run(const struct task *task)
{
	if (task->means[FST_OLD].nr != 1 || task->means[FST_NEW].nr != 1)
		return 0;
	if (task->row->rows[FST_OLD]->quantity.is_time)
		return margin_of_calls(task->row, task->sides);
	return task->calls > STRAY_COUNTS ? strays_of(task) : 0;
}

static void describe_sides(struct task *task, enum fst_statistic statistic)
{
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		const struct fst_saved_row *row = task->row->rows[i];
		struct side *side = &task->sides[i];

		describe(side, task->function->sides[i], row, statistic,
			 task->comparison->sides[i]->nr_runs);
		if (statistic == FST_MEAN)
			task->means[i] = side->sample;
		if (is_rank(statistic) && side->sample.nr < task->means[i].nr &&
		    row->histogram.calls)
			pool(side, row, percents[statistic], task->means[i]);
	}
	if (statistic != FST_MEAN)
		return;
	task->calls = fmin(task->sides[FST_OLD].calls, task->sides[FST_NEW].calls);
	task->one_run = margin_of_one_run(task);
}

/* Sets the values, and the margin that the runs give. */
static int compare_runs(const struct task *task, struct fst_change *change)
{
	const struct side *old = &task->sides[FST_OLD], *new = &task->sides[FST_NEW];
	struct fst_paired paired = { .old = NAN };

	if (task->comparison->is_paired &&
	    fst_paired__of(old->values, new->values, task->comparison->sides[FST_OLD]->nr_runs,
			   &paired))
		return -ENOMEM;
	if (isnan(paired.old)) {
		change->values[FST_OLD] = old->sample.mean;
		change->values[FST_NEW] = new->sample.mean;
		change->margin = margin_of_runs(old->sample, new->sample);
		return 0;
	}
	change->values[FST_OLD] = paired.old;
	change->values[FST_NEW] = paired.new;
	change->margin = hypot(paired.margin, is_like_time(task->row->rows[FST_OLD]) ?
						      PLACEMENT * paired.old :
						      change->stray);
	return 0;
}

static int measure(struct task *task, enum fst_statistic statistic)
{
	struct fst_change *change = &task->row->changes[statistic];
	double per_call, further = 0, old, difference;

	describe_sides(task, statistic);
	per_call = is_rank(statistic) ? 0 : statistic == FST_TOTAL ? task->calls : 1;
	change->stray = strays_of(task) * per_call;
	if (compare_runs(task, change))
		return -ENOMEM;
	for (size_t i = 0; is_rank(statistic) && statistic != FST_MIN && i < FST_NR_SIDES; i++)
		further += half_bucket(&task->row->rows[i]->histogram, change->values[i]);
	change->margin = hypot(hypot(change->margin, further + task->one_run * per_call),
			       hypot(task->sides[FST_OLD].error, task->sides[FST_NEW].error));

	old = change->values[FST_OLD];
	difference = change->values[FST_NEW] - old;
	if (fabs(difference) <= SAME_WITHIN * old)
		difference = 0;
	if (fst_row_change__is_unreliable(task->row))
		difference = NAN;
	change->pct = difference ? 100 * difference / old : 0;
	change->is_noise = difference && fabs(difference) <= change->margin * (1 + SAME_WITHIN);
	return 0;
}

int fst_row_change__measure(struct fst_row_change *row, const struct fst_function_change *function,
			    const struct fst_comparison *comparison)
{
	struct task task = { .comparison = comparison, .function = function, .row = row };
	int err = 0;

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		/* Pairs can bear as many bad runs as they trim. */
		size_t borne = comparison->is_paired ?
				       comparison->sides[i]->nr_runs / FST_TRIMMED_ONE_IN :
				       0;

		row->is_unreliable[i] = row->rows[i]->nr_unreliable > borne;
		task.sides[i].values = calloc(comparison->sides[i]->nr_runs + 1, sizeof(double));
		err = task.sides[i].values ? err : -ENOMEM;
	}
	for (enum fst_statistic i = 0; !err && i < FST_NR_STATISTICS; i++) {
		if (row->counts_calls && i != FST_TOTAL)
			row->changes[i] = (struct fst_change){ .values = { NAN, NAN }, .pct = NAN };
		else
			err = measure(&task, i);
	}
	free(task.sides[FST_OLD].values);
	free(task.sides[FST_NEW].values);
	return err;
}
