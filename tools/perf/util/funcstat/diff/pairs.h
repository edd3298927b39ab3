/* SPDX-License-Identifier: GPL-2.0 */
/* The change between two series of runs that were made in turns. */
#ifndef FST_DIFF_PAIRS_H
#define FST_DIFF_PAIRS_H

#include <stddef.h>

/* One pair in so many is trimmed from each end. */
#define FST_TRIMMED_ONE_IN 5

struct fst_paired {
	double old; /* NAN without a whole pair */
	double new;
	double margin; /* the half-width of new - old */
};

/* A pair with a NAN is left out. Returns 0 or -ENOMEM. */
int fst_paired__of(const double *old, const double *new, size_t nr, struct fst_paired *paired);

#endif
