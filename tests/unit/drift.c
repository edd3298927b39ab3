// SPDX-License-Identifier: GPL-2.0
/* The allowance for a CPU whose speed has moved since calibration. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "drift.h"

#define USUAL_NS 400

static void note_gauges(struct fst_drift *drift, int times, uint64_t gauge_ns)
{
	for (int i = 0; i < times; i++)
		fst_drift__note(drift, drift->hits + 1, gauge_ns, USUAL_NS);
}

static void a_steady_cpu_changes_nothing(void **state)
{
	struct fst_drift drift = {};

	(void)state;
	note_gauges(&drift, 100, USUAL_NS);
	assert_int_equal(fst_drift__apply(&drift, 1234), 1234);
	assert_int_equal(drift.squares, 0);
}

static void costs_follow_the_gauge_both_ways(void **state)
{
	struct fst_drift drift = {};

	(void)state;
	note_gauges(&drift, 1, 2UL * USUAL_NS);
	assert_int_equal(fst_drift__apply(&drift, 1000), 1250);
	note_gauges(&drift, 30, 2UL * USUAL_NS);
	assert_in_range(fst_drift__apply(&drift, 1000), 1998, 2000);
	note_gauges(&drift, 30, USUAL_NS / 2);
	assert_in_range(fst_drift__apply(&drift, 1000), 499, 501);
	/* Some parts of a cost are savings. */
	assert_in_range(-fst_drift__apply(&drift, -100), 49, 51);
}

static void an_interrupted_gauge_is_ignored(void **state)
{
	struct fst_drift drift = {};

	(void)state;
	note_gauges(&drift, 1, 10UL * USUAL_NS);
	assert_int_equal(fst_drift__apply(&drift, 1000), 1000);
}

static void the_sums_weigh_each_value_by_the_hits_that_had_it(void **state)
{
	const int64_t quarter = FST_DRIFT_ONE / 4;
	struct fst_drift drift = {};

	(void)state;
	fst_drift__note(&drift, 1000000, 2UL * USUAL_NS, USUAL_NS);
	fst_drift__note(&drift, 1000010, 2UL * USUAL_NS, USUAL_NS);
	assert_int_equal(drift.sum, 10 * quarter);
	assert_int_equal(drift.squares, 10 * quarter * quarter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_cpu_changes_nothing),
		cmocka_unit_test(costs_follow_the_gauge_both_ways),
		cmocka_unit_test(an_interrupted_gauge_is_ignored),
		cmocka_unit_test(the_sums_weigh_each_value_by_the_hits_that_had_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
