/* SPDX-License-Identifier: GPL-2.0 */
/* Means of repeated measurements and histograms of single calls, and how far to trust them. */
#ifndef FST_STATISTICS_H
#define FST_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

struct fst_sample {
	size_t nr;
	double mean; /* NAN without values */
	double standard_error; /* of the mean; 0 for fewer than two values */
};

/* Values that are NAN are left out. */
struct fst_sample fst_sample__of(const double *values, size_t nr);

/* What to multiply a standard error by, for a two-sided 95% interval. */
double fst_student_95(double degrees_of_freedom);

struct fst_bucket {
	uint64_t low; /* the least value that it can hold */
	uint64_t high; /* the greatest */
	uint64_t calls;
};

/* The non-empty buckets, in rising order. All zeros is the empty one. */
struct fst_histogram {
	struct fst_bucket *buckets;
	size_t nr_buckets;
	uint64_t calls;
	uint64_t min; /* of the values themselves */
	uint64_t max;
};

struct fst_sums;

/* Adds the calls of `now` that are not in `before`, which may be NULL. */
int fst_histogram__add(struct fst_histogram *histogram, const struct fst_sums *now,
		       const struct fst_sums *before);
/* Counts calls in the bucket that holds `value`, and leaves min and max to the caller. */
int fst_histogram__count(struct fst_histogram *histogram, uint64_t value, uint64_t calls);
void fst_histogram__exit(struct fst_histogram *histogram);

/* The value that `percent` of the calls do not exceed, to within 1.6%. */
double fst_histogram__percentile(const struct fst_histogram *histogram, double percent);
/* Likewise to within 1.6%; 0 without calls. */
double fst_histogram__mean(const struct fst_histogram *histogram);
/* The standard deviation of the calls; 0 for fewer than two. */
double fst_histogram__deviation(const struct fst_histogram *histogram);

#endif
