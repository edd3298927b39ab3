// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "funcstat/analyse/statistics.h"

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
