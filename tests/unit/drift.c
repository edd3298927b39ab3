// SPDX-License-Identifier: GPL-2.0
/* The allowance for a CPU whose speed has moved since calibration. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "funcstat/measure/cpu-drift.h"

#define USUAL_NS 400

static void note_gauges(struct fst_drift *drift, int times, uint64_t gauge_ns)
{
	for (int i = 0; i < times; i++)
		fst_drift__note(drift, gauge_ns, USUAL_NS);
}

static void a_steady_cpu_changes_nothing(void **state)
{
	struct fst_cpu cpu = {};

	(void)state;
	assert_float_equal(fst_cpus__drift_error(&cpu, 1), 0, 0);
	note_gauges(&cpu.drift, 100, USUAL_NS);
	assert_int_equal(fst_drift__apply(&cpu.drift, 1234), 1234);
	assert_float_equal(fst_cpus__drift_error(&cpu, 1), 0, 0);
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
	assert_int_equal(drift.nr, 0);
}

static void drifts_that_cancel_out_still_leave_doubt(void **state)
{
	struct fst_cpu cpus[2] = {};

	(void)state;
	note_gauges(&cpus[0].drift, 1000, USUAL_NS * 14 / 10);
	note_gauges(&cpus[1].drift, 1000, USUAL_NS * 6 / 10);
	assert_float_equal(fst_drift__mean(&cpus[0].drift), 0.4, 0.005);
	assert_float_equal(fst_drift__mean(&cpus[1].drift), -0.4, 0.005);
	assert_float_equal(fst_cpus__drift_error(cpus, 2), 0.2, 0.005);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_cpu_changes_nothing),
		cmocka_unit_test(costs_follow_the_gauge_both_ways),
		cmocka_unit_test(an_interrupted_gauge_is_ignored),
		cmocka_unit_test(drifts_that_cancel_out_still_leave_doubt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
