// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <sys/param.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/measure/totals.h"

struct fst_sample fst_sample__of(const double *values, size_t nr)
{
	struct fst_sample sample = {};
	double sum = 0, squares = 0;

	for (size_t i = 0; i < nr; i++) {
		if (!isnan(values[i])) {
			sum += values[i];
			sample.nr++;
		}
	}
	sample.mean = sample.nr ? sum / sample.nr : NAN;
	for (size_t i = 0; i < nr; i++) {
		if (!isnan(values[i]))
			squares += pow(values[i] - sample.mean, 2);
	}
	if (sample.nr > 1)
		sample.standard_error = sqrt(squares / (sample.nr - 1) / sample.nr);
	return sample;
}

double fst_student_95(double degrees_of_freedom)
{
	static const double few[] = { 12.706, 4.303, 3.182, 2.776, 2.571 };
	const double z = 1.959964;
	double n = fmax(degrees_of_freedom, 1);

	if (n < 5) {
		size_t below = n;

		return few[below - 1] + (n - below) * (few[below] - few[below - 1]);
	}
	/* Fisher's expansion about the normal quantile: within 0.1% from here on. */
	return z + (pow(z, 3) + z) / (4 * n) +
	       (5 * pow(z, 5) + 16 * pow(z, 3) + 3 * z) / (96 * n * n) +
	       (3 * pow(z, 7) + 19 * pow(z, 5) + 17 * pow(z, 3) - 15 * z) / (384 * n * n * n) +
	       (79 * pow(z, 9) + 776 * pow(z, 7) + 1482 * pow(z, 5) - 1920 * pow(z, 3) - 945 * z) /
		       (92160 * pow(n, 4));
}

static uint64_t bucket_high(uint32_t index)
{
	return fst_bucket__low(index + 1) - 1;
}

int fst_histogram__count(struct fst_histogram *histogram, uint64_t value, uint64_t calls)
{
	uint32_t index = fst_bucket__of(value);
	uint64_t low = fst_bucket__low(index);
	size_t at = fst_array__bisect(bucket, histogram->buckets, histogram->nr_buckets,
				      bucket->low < low);

	if (at == histogram->nr_buckets || histogram->buckets[at].low != low) {
		if (!fst_array__push(histogram->buckets, histogram->nr_buckets))
			return -ENOMEM;
		memmove(&histogram->buckets[at + 1], &histogram->buckets[at],
			(histogram->nr_buckets - 1 - at) * sizeof(struct fst_bucket));
		histogram->buckets[at] = (struct fst_bucket){ low, bucket_high(index), 0 };
	}
	histogram->buckets[at].calls += calls;
	histogram->calls += calls;
	return 0;
}

/*
 * Only the extremes since the start are kept. One that has moved belongs to the new calls; for the
 * others, the bounds of the new calls' buckets have to do.
 */
static void widen(struct fst_histogram *histogram, bool was_empty, const struct fst_sums *now,
		  uint32_t first, uint32_t last)
{
	uint64_t min = MAX(now->min, fst_bucket__low(first));
	uint64_t max = last == FST_NR_BUCKETS - 1 ? now->max : MIN(now->max, bucket_high(last));

	/* Totals that are read while calls end can have a bucket ahead of the extremes. */
	min = MIN(min, bucket_high(first));
	max = MAX(max, MAX(min, fst_bucket__low(last)));
	histogram->min = was_empty ? min : MIN(histogram->min, min);
	histogram->max = MAX(histogram->max, max);
}

int fst_histogram__add(struct fst_histogram *histogram, const struct fst_sums *now,
		       const struct fst_sums *before)
{
	size_t nr_earlier = before ? before->nr_buckets : 0, at = 0;
	uint32_t first = FST_NR_BUCKETS, last = 0;
	bool was_empty = !histogram->calls;

	fst_array__for_each(bucket, now->buckets, now->nr_buckets) {
		uint64_t known = 0;

		for (; at < nr_earlier && before->buckets[at].index <= bucket->index; at++)
			known = before->buckets[at].index == bucket->index ?
					before->buckets[at].calls :
					0;
		if (bucket->calls <= known)
			continue;
		if (fst_histogram__count(histogram, fst_bucket__low(bucket->index),
					 bucket->calls - known))
			return -ENOMEM;
		first = MIN(first, bucket->index);
		last = bucket->index;
	}
	if (first < FST_NR_BUCKETS)
		widen(histogram, was_empty, now, first, last);
	return 0;
}

void fst_histogram__exit(struct fst_histogram *histogram)
{
	free(histogram->buckets);
	*histogram = (struct fst_histogram){};
}

/* The middle of the part of the bucket that lies between the extremes. */
static double middle(const struct fst_histogram *histogram, const struct fst_bucket *bucket)
{
	return (fmax(bucket->low, histogram->min) + fmin(bucket->high, histogram->max)) / 2;
}

double fst_histogram__percentile(const struct fst_histogram *histogram, double percent)
{
	uint64_t rank = ceil(percent * histogram->calls / 100), seen = 0;

	if (rank >= histogram->calls)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;
	for (size_t i = 0; i < histogram->nr_buckets; i++) {
		seen += histogram->buckets[i].calls;
		if (seen >= rank)
			return middle(histogram, &histogram->buckets[i]);
	}
	return histogram->max;
}

double fst_histogram__mean(const struct fst_histogram *histogram)
{
	const struct fst_bucket *buckets = histogram->buckets;
	double mean = 0;

	for (size_t i = 0; i < histogram->nr_buckets; i++)
		mean += middle(histogram, &buckets[i]) * buckets[i].calls / histogram->calls;
	return mean;
}

double fst_histogram__deviation(const struct fst_histogram *histogram)
{
	const struct fst_bucket *buckets = histogram->buckets;
	double mean = fst_histogram__mean(histogram), squares = 0;

	if (histogram->calls < 2)
		return 0;
	for (size_t i = 0; i < histogram->nr_buckets; i++)
		squares += pow(middle(histogram, &buckets[i]) - mean, 2) * buckets[i].calls;
	return sqrt(squares / (histogram->calls - 1));
}
