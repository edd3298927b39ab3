// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "funcstat/report/chart.h"
#include "tally.h"

static void cover(const struct fst_histogram *histogram, uint32_t *first, uint32_t *last)
{
	if (!histogram || !histogram->nr_buckets)
		return;
	*first = MIN(*first, fst_bucket__of(histogram->buckets[0].low));
	*last = MAX(*last, fst_bucket__of(histogram->buckets[histogram->nr_buckets - 1].low));
}

struct fst_axis fst_axis__for(const struct fst_histogram *one, const struct fst_histogram *other,
			      size_t most_bars)
{
	uint32_t first = FST_NR_BUCKETS, last = 0, step = 1;

	cover(one, &first, &last);
	cover(other, &first, &last);
	first = MIN(first, last);
	/* A power of two, so that no bar has buckets of two widths unless it has whole octaves. */
	while (last / step - first / step >= most_bars)
		step *= 2;
	return (struct fst_axis){ first / step * step, step, last / step - first / step + 1 };
}

uint64_t fst_axis__low(const struct fst_axis *axis, size_t bar)
{
	return fst_bucket__low(axis->first_bucket + bar * axis->buckets_per_bar);
}

uint64_t fst_axis__count(const struct fst_axis *axis, const struct fst_histogram *histogram,
			 uint64_t *calls)
{
	uint64_t most = 0;

	memset(calls, 0, axis->nr_bars * sizeof(*calls));
	for (size_t i = 0; i < histogram->nr_buckets; i++) {
		size_t bar = (fst_bucket__of(histogram->buckets[i].low) - axis->first_bucket) /
			     axis->buckets_per_bar;

		calls[bar] += histogram->buckets[i].calls;
		most = MAX(most, calls[bar]);
	}
	return most;
}
