/* SPDX-License-Identifier: GPL-2.0 */
/* Means of repeated measurements, and how far to trust them. */
#ifndef FST_STATISTICS_H
#define FST_STATISTICS_H

#include <stddef.h>

struct fst_sample {
	size_t nr;
	double mean; /* NAN without values */
	double standard_error; /* of the mean; 0 for fewer than two values */
};

/* Values that are NAN are left out. */
struct fst_sample fst_sample__of(const double *values, size_t nr);

/* What to multiply a standard error by, for a two-sided 95% interval. */
double fst_student_95(double degrees_of_freedom);

#endif
