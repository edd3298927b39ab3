// SPDX-License-Identifier: GPL-2.0
/*
 * The weights add up to the number of calls only on average, and that number is known. So the
 * total is the weighted mean times the true number. For timed calls of value x and weight w:
 *
 *	variance = sum(w * (w - 1) * (x - mean)^2)
 *
 * The histogram keeps only each bucket's sum of weights. No w in it is above that, or above the
 * heaviest, so the lesser of the two stands for w - 1's w, which errs on the wide side.
 */
#include "funcstat/analyse/sampled.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* What happens this many times in a sample, on average, is missed by one sample in twenty. */
#define UNSEEN_EVENTS 3

static uint64_t timed_calls(const struct fst_sums *sums)
{
	return sums->calls - MIN(sums->sampling.copies, sums->calls);
}

double fst_sampled__factor(const struct fst_sums *sums)
{
	return (double)(timed_calls(sums) + sums->sampling.untimed) / (double)sums->calls;
}

static double middle(const struct fst_bucket *bucket)
{
	return ((double)bucket->low + (double)bucket->high) / 2;
}

double fst_sampled__error(const struct fst_sums *sums, const struct fst_histogram *seen)
{
	double heaviest = (double)MAX(sums->sampling.heaviest, 2), mean = 0, variance = 0;

	for (size_t i = 0; i < seen->nr_buckets; i++)
		mean += middle(&seen->buckets[i]) * seen->buckets[i].calls / seen->calls;
	for (size_t i = 0; i < seen->nr_buckets; i++) {
		double calls = seen->buckets[i].calls;

		variance += calls * (fmin(calls, heaviest) - 1) *
			    pow(middle(&seen->buckets[i]) - mean, 2);
	}
	/* A single call shows no spread. */
	if (timed_calls(sums) < 2)
		variance = pow(mean * sums->calls, 2);
	return fmax(fst_student_95((double)timed_calls(sums) - 1) * sqrt(variance) *
			    fst_sampled__factor(sums),
		    UNSEEN_EVENTS * fmin(heaviest - 1, sums->sampling.untimed));
}

int fst_sampled__normalise(struct fst_sums *sums, const struct fst_histogram *seen)
{
	double factor = fst_sampled__factor(sums);
	uint64_t all = llround(factor * seen->calls), weights = 0, given = 0;

	sums->calls = timed_calls(sums) + sums->sampling.untimed;
	sums->raw = llround(factor * sums->raw);
	sums->cost = llround(factor * sums->cost);
	sums->cost_error *= factor;
	sums->sampling = (struct fst_sampling){};
	sums->min = seen->min;
	sums->max = seen->max;
	sums->buckets = calloc(seen->nr_buckets + 1, sizeof(*sums->buckets));
	if (!sums->buckets)
		return -ENOMEM;
	sums->nr_buckets = seen->nr_buckets;
	all = MAX(all, seen->nr_buckets);
	/* Rounding the running sum keeps the whole exact. Each bucket keeps a call that was seen. */
	for (size_t i = 0; i < seen->nr_buckets; i++) {
		uint64_t upto;

		weights += seen->buckets[i].calls;
		upto = MAX((uint64_t)llround(factor * weights), given + 1);
		upto = MIN(upto, all - (seen->nr_buckets - 1 - i));
		sums->buckets[i] = (struct fst_bucket_calls){ fst_bucket__of(seen->buckets[i].low),
							      upto - given };
		given = upto;
	}
	return 0;
}
