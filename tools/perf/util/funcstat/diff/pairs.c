// SPDX-License-Identifier: GPL-2.0
/*
 * A machine's speed drifts, and the two runs of a pair share that, so their difference is free of
 * it. A neighbour's burst spoils single runs, so the lowest and the highest fifth of the differences
 * are trimmed. With n pairs, of which h are kept (Tukey and McLaughlin, 1963):
 *
 *   old    = the trimmed mean of the old runs
 *   new    = old + the trimmed mean of the differences
 *   margin = WIDENING * t(h - 1) * sqrt(w / (h * (h - 1)))
 *
 * w is the sum of squares about their mean, after each trimmed difference is set to the nearest
 * that is kept.
 */
#include <math.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/diff/pairs.h"

/*
 * compare looks at several rows, up to a dozen times, and any of those could mislead it. With many
 * pairs, this takes one look from 95% to 99.9%.
 */
#define WIDENING 1.7

static int compare_doubles(const void *left, const void *right)
{
	return fst_compare(*(const double *)left, *(const double *)right);
}

/* Leaves the values winsorized. */
static double trimmed_mean(double *values, size_t nr)
{
	size_t cut = nr / FST_TRIMMED_ONE_IN;

	fst_array__sort(values, nr, compare_doubles);
	for (size_t i = 0; i < cut; i++) {
		values[i] = values[cut];
		values[nr - 1 - i] = values[nr - 1 - cut];
	}
	return fst_sample__of(values + cut, nr - 2 * cut).mean;
}

static double margin_of(const double *winsorized, size_t nr)
{
	size_t cut = nr / FST_TRIMMED_ONE_IN;
	double all = nr, kept = nr - 2 * cut;

	if (kept < 2)
		return 0;
	return WIDENING * fst_student_95(kept - 1) * fst_sample__of(winsorized, nr).standard_error *
	       sqrt(all * (all - 1) / (kept * (kept - 1)));
}

int fst_paired__of(const double *old, const double *new, size_t nr, struct fst_paired *paired)
{
	double *olds = calloc(2 * nr + 1, sizeof(*olds)), *differences;
	size_t nr_whole = 0;

	if (!olds)
		return -ENOMEM;
	differences = olds + nr;
	for (size_t i = 0; i < nr; i++) {
		olds[nr_whole] = old[i];
		differences[nr_whole] = new[i] - old[i];
		nr_whole += !isnan(differences[nr_whole]);
	}
	paired->old = trimmed_mean(olds, nr_whole);
	paired->new = paired->old + trimmed_mean(differences, nr_whole);
	paired->new = paired->new < 0 ? 0 : paired->new;
	paired->margin = margin_of(differences, nr_whole);
	free(olds);
	return 0;
}
