/* SPDX-License-Identifier: GPL-2.0 */
/* Sums of which only a random sample of the calls was timed; see struct fst_sampling. */
#ifndef FST_ANALYSE_SAMPLED_H
#define FST_ANALYSE_SAMPLED_H

#include "funcstat/analyse/statistics.h"
#include "funcstat/measure/totals.h"

/* The true number of calls over the sum of the weights, which must not be 0. */
double fst_sampled__factor(const struct fst_sums *sums);
/* The 95% half-width of the total. `seen` is the sums' histogram. */
double fst_sampled__error(const struct fst_sums *sums, const struct fst_histogram *seen);
/*
 * Makes them the sums of the true number of calls, with new buckets that the caller frees, after a
 * failure too.
 */
int fst_sampled__normalise(struct fst_sums *sums, const struct fst_histogram *seen);

#endif
