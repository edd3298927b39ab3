// SPDX-License-Identifier: GPL-2.0
/* Totals from a random sample of calls, against populations whose totals are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "funcstat/analyse/sampled.h"

#define CALLS 100000
#define PERIOD 32
#define TRIALS 200

/* One call in fifty takes a hundred times as long, so a sample of every 50th would mislead. */
static uint64_t value_of(int call)
{
	return call % 50 ? 20 + call % 7 : 2000;
}

static void draw(struct fst_sums *sums, struct fst_histogram *seen, unsigned short random[3])
{
	*sums = (struct fst_sums){ .sampling = { .untimed = CALLS, .heaviest = PERIOD } };
	*seen = (struct fst_histogram){ .min = 20, .max = 2000 };
	for (int call = 0; call < CALLS; call += 1 + nrand48(random) % (2 * PERIOD - 1)) {
		assert_int_equal(fst_histogram__count(seen, value_of(call), PERIOD), 0);
		sums->calls += PERIOD;
		sums->raw += PERIOD * value_of(call);
		sums->sampling.copies += PERIOD - 1;
		sums->sampling.untimed--;
	}
}

static void calls_add_up_and_the_error_covers_the_truth(void **state)
{
	unsigned short random[3] = { 1, 2, 3 };
	double truth = 0;
	int nr_covered = 0;

	(void)state;
	for (int call = 0; call < CALLS; call++)
		truth += value_of(call);
	for (int trial = 0; trial < TRIALS; trial++) {
		struct fst_histogram seen;
		struct fst_sums sums;
		uint64_t calls = 0;
		double error;

		draw(&sums, &seen, random);
		error = fst_sampled__error(&sums, &seen);
		assert_int_equal(fst_sampled__normalise(&sums, &seen), 0);
		for (size_t i = 0; i < sums.nr_buckets; i++)
			calls += sums.buckets[i].calls;
		assert_int_equal(calls, CALLS);
		assert_int_equal(sums.calls, CALLS);
		assert_true(error < 0.22 * truth);
		nr_covered += fabs(sums.raw - truth) <= error;
		free(sums.buckets);
		fst_histogram__exit(&seen);
	}
	assert_in_range(nr_covered, 0.9 * TRIALS, TRIALS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_add_up_and_the_error_covers_the_truth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
