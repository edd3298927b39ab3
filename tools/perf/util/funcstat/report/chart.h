/* SPDX-License-Identifier: GPL-2.0 */
/* Histograms gathered into few enough bars to draw. */
#ifndef FST_CHART_H
#define FST_CHART_H

#include "funcstat/analyse/results.h"

/* Each bar joins the same number of buckets, so the axis is logarithmic above 64. */
struct fst_axis {
	uint32_t first_bucket;
	uint32_t buckets_per_bar;
	size_t nr_bars;
};

/* An axis of at most `most_bars` that holds both histograms. One may be empty or NULL. */
struct fst_axis fst_axis__for(const struct fst_histogram *one, const struct fst_histogram *other,
			      size_t most_bars);
/* The least value of a bar; that of the bar after the last is the axis's end. */
uint64_t fst_axis__low(const struct fst_axis *axis, size_t bar);
/* Fills calls[nr_bars], and returns the greatest. */
uint64_t fst_axis__count(const struct fst_axis *axis, const struct fst_histogram *histogram,
			 uint64_t *calls);

#endif
