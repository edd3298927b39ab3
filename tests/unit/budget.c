// SPDX-License-Identifier: GPL-2.0
/* What --max-overhead costs simulated targets, and how near its estimates come to their truth. */
#include <string.h>

#include "funcstat/budget/meter.h"
#include "funcstat/budget/pace.h"
#include "simulation.h"

static double only_at_first(double done_ns)
{
	return done_ns < 3 * MS ? million_a_second(done_ns) : 0;
}

static double only_at_last(double done_ns)
{
	return done_ns > 20 * SECOND ? million_a_second(done_ns) : 0;
}

static double as_dear_as_their_probes(double done_ns)
{
	(void)done_ns;
	return 1 / PROBE_NS;
}

/* Phases of 0.7 s, and a ripple that is much faster than the bursts. */
static double in_phases(double done_ns)
{
	double level = fmod(done_ns, 1.4 * SECOND) < 0.7 * SECOND ? 1 : 0.1;

	return level * (1 + 0.8 * sin(done_ns / (2 * MS))) * million_a_second(done_ns);
}

static struct fst_estimate estimate_calls(struct target target, double ns, uint64_t start_ns)
{
	struct fst_run run = simulate(target, ns, 5, start_ns);

	assert_non_null(run.estimates);
	return run.estimates->blocks[0].calls;
}

static double miss(struct fst_estimate calls)
{
	return fabs(calls.value - sim.true_calls[0]);
}

static void keeps_to_the_budget_and_estimates_a_steady_rate(void **state)
{
	static const double percents[] = { 0.5, 5, 20 };
	struct target target = { .calls_per_ns = { million_a_second } };

	(void)state;
	for (int i = 0; i < 3; i++) {
		struct fst_run run = simulate(target, 10 * SECOND, percents[i], 1);

		assert_near(overhead_pct(), 0.9 * percents[i], 0.15);
		assert_near(run.estimates->blocks[0].calls.value, 1e7, 0.005);
		assert_near(run.estimates->coverage, overhead_pct() / 100 / 3, 0.15);
	}
}

static void stays_exact_while_the_budget_holds(void **state)
{
	struct target target = { .calls_per_ns = { ten_thousand_a_second } };

	(void)state;
	assert_null(simulate(target, 5 * SECOND, 5, 1).estimates);
	assert_non_null(simulate(target, 5 * SECOND, 2, 1).estimates);
}

static void threads_that_make_no_calls_neither_bias_it_nor_pay_for_it(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .other_busy_threads = 3 };
	struct fst_estimate calls = estimate_calls(target, 2 * SECOND, 1);

	(void)state;
	assert_near(calls.value, 2e6, 0.005);
	assert_near(overhead_pct(), 4.5, 0.15);
}

static void nor_do_they_bias_it_on_the_callers_own_cpu(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second },
				 .other_busy_threads = 1,
				 .shares_cpu = true };

	(void)state;
	assert_near(estimate_calls(target, 2 * SECOND, 1).value, 2e6, 0.005);
}

static void each_calling_cpu_earns_while_it_is_busy(void **state)
{
	struct fst_usage start = {}, end = { .now_ns = SECOND, .cpu_ns = 3 * SECOND };
	struct fst_credit credit;

	(void)state;
	fst_credit__init(&credit, 10, 8, 1);
	end.calling_cpus = 2;
	assert_near(fst_credit__earned(&credit, &start, &end), 2 * 90 * MS, 1e-9);
	end.calling_cpus = 8;
	assert_near(fst_credit__earned(&credit, &start, &end), 3 * 90 * MS, 1e-9);
}

static void a_thread_that_moves_is_one_caller(void **state)
{
	struct fst_usage usage;
	struct fst_meter meter;

	(void)state;
	begin_simulation((struct target){}, 0, 1);
	assert_int_equal(fst_meter__init(&meter, NULL, &(struct fst_tasks){ .nr = 1 }, true), 0);
	for (int cpu = 0; cpu < 4; cpu++) {
		sim.probe_ns[cpu] += 1000;
		assert_int_equal(fst_meter__read(&meter, true, &usage), 0);
	}
	assert_near(usage.calling_cpus, 1, 1e-9);
	assert_int_equal(meter.busiest_cpu, 3);

	fst_meter__begin_slice(&meter, &usage, usage.probe_ns);
	for (int cpu = 1; cpu < 4; cpu++)
		sim.probe_ns[cpu] += 1000;
	assert_int_equal(fst_meter__read(&meter, true, &usage), 0);
	assert_near(usage.calling_cpus, 3, 1e-9);
	fst_meter__exit(&meter);
}

static void a_busy_start_is_not_taken_for_the_whole_run(void **state)
{
	struct target target = { .calls_per_ns = { only_at_first } };
	struct fst_estimate calls = estimate_calls(target, 2 * SECOND, 1);

	(void)state;
	assert_int_equal(sim.nr_starts, 2);
	assert_true(miss(calls) <= calls.error);
	/* At the rate of its start, the run would have made two million. */
	assert_true(calls.value < 50000);
}

static void a_long_quiet_time_buys_no_long_slow_one(void **state)
{
	struct target target = { .calls_per_ns = { only_at_last } };
	struct fst_estimate calls = estimate_calls(target, 22 * SECOND, 1);

	(void)state;
	assert_true(sim.longest_slow_ns > 30 * MS && sim.longest_slow_ns < 70 * MS);
	assert_near(calls.value, 2e6, 0.01);
}

static void phases_leave_no_bias_and_the_error_bar_holds(void **state)
{
	struct target target = { .calls_per_ns = { in_phases } };
	double ratios = 0;
	int covered = 0;

	(void)state;
	for (uint64_t seed = 1; seed <= 100; seed++) {
		struct fst_estimate calls = estimate_calls(target, 7 * SECOND, seed * 7919);

		ratios += calls.value / sim.true_calls[0];
		covered += miss(calls) <= calls.error;
	}
	assert_near(ratios / 100, 1, 0.03);
	assert_true(covered >= 92);
}

static void the_error_bar_covers_an_imperfect_calibration(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .probe_time_factor = 0.975 };
	struct fst_estimate calls = estimate_calls(target, 5 * SECOND, 1);

	(void)state;
	assert_true(calls.value < 0.95 * sim.true_calls[0]);
	assert_true(calls.value + calls.error > sim.true_calls[0]);
}

static void rechecks_mend_a_cost_that_has_drifted(void **state)
{
	static const double factors[] = { 0.7, 1.4 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct target target = { .calls_per_ns = { as_dear_as_their_probes },
					 .probe_time_factor = factors[i],
					 .drift_noise = 0.1 };
		struct fst_estimate calls = estimate_calls(target, 5 * SECOND, 1);

		assert_near(calls.value, sim.true_calls[0], 0.1);
		assert_true(miss(calls) < calls.error);
		assert_true(calls.error < 0.3 * sim.true_calls[0]);
		target.drift_noise = 0;
		calls = estimate_calls(target, 5 * SECOND, 1);
		assert_true(miss(calls) > 0.2 * sim.true_calls[0]);
	}
}

static void long_calls_finish_unless_waiting_is_dear(void **state)
{
	struct target cheap = { .calls_per_ns = { ten_thousand_a_second },
				.open_call_ns = 50 * MS };
	struct target dear = { .calls_per_ns = { million_a_second }, .open_call_ns = 50 * MS };
	struct fst_estimate calls;

	(void)state;
	simulate(cheap, 5 * SECOND, 1, 1);
	assert_true(sim.nr_starts > 6 && sim.nr_cut_calls <= 1);
	calls = estimate_calls(dear, 5 * SECOND, 1);
	assert_true(sim.nr_cut_calls >= sim.nr_starts - 1 && overhead_pct() < 5);
	assert_near(calls.value, 5e6, 0.005);
}

static void add_slice(struct fst_bursts *bursts, struct fst_block_totals *blocks, size_t nr)
{
	struct fst_slice slice = { .wall_ns = MS, .cpu_ns = MS, .busy_cpus = 1 };

	assert_int_equal(
		fst_bursts__add_slice(bursts, &slice,
				      &(struct fst_totals){ .blocks = blocks, .nr_blocks = nr }),
		0);
}

static void blocks_keep_their_history_and_intervals_add_up(void **state)
{
	struct fst_block_totals blocks[] = { block_of(0, 0), block_of(1, 0) };
	struct fst_totals totals = { .blocks = blocks, .nr_blocks = 2 };
	struct fst_run run = { .totals = &totals, .is_interval = true };
	struct fst_bursts *bursts;

	(void)state;
	assert_int_equal(fst_bursts__new(NULL, 0, &bursts), 0);
	for (size_t i = 1; i <= 2; i++) {
		fst_bursts__add_gap(bursts, (i - 1) * MS);
		blocks[1] = block_of(1, 10 * i);
		add_slice(bursts, &blocks[1], 1);
	}
	fst_bursts__add_gap(bursts, 4 * MS);
	blocks[0] = block_of(0, 100);
	blocks[1] = block_of(1, 40);
	add_slice(bursts, blocks, 2);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[0].calls.value, 100 + 4 * 50, 1e-9);
	assert_near(run.estimates->blocks[1].calls.value, 40 + 10 + 4 * 15, 1e-9);
	assert_near(run.estimates->coverage, 3.0 / 8, 1e-9);

	fst_bursts__add_gap(bursts, MS);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[1].calls.value, 20, 1e-9);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_null(run.estimates);
	run.is_interval = false;
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[1].calls.value, 130, 1e-9);
	fst_bursts__delete(bursts);
}

/* The first function is called once at the start, the second once in a later burst. */
static void a_few_calls_are_not_scaled_up(void **state)
{
	struct fst_block_totals blocks[] = { block_of(0, 1), block_of(1, 0), block_of(2, 0) };
	struct fst_totals totals = { .blocks = blocks, .nr_blocks = 3 };
	struct fst_run run = { .totals = &totals };
	const struct fst_block_estimate *found;
	struct fst_bursts *bursts;

	(void)state;
	assert_int_equal(fst_bursts__new(NULL, 0, &bursts), 0);
	for (size_t i = 1; i <= 10; i++) {
		blocks[1] = block_of(1, i >= 5);
		blocks[2] = block_of(2, i);
		add_slice(bursts, blocks, 3);
		fst_bursts__add_gap(bursts, 29 * MS);
	}
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	found = run.estimates->blocks;
	assert_int_equal(found[0].basis, FST_BASIS_FIRST_BURST);
	assert_true(found[0].calls.value == 1 && found[0].calls.error == 0);
	assert_int_equal(found[1].basis, FST_BASIS_FEW_CALLS);
	assert_true(found[1].calls.value == 1 && found[1].calls.error > 29);
	assert_near(found[2].calls.value, 300, 1e-9);
	fst_bursts__delete(bursts);
}

static void assert_warns(double counting_ns, const char *factor)
{
	struct fst_credit credit = { .rate = 0.04 };
	struct fst_pace pace = { .phase = FST_PACE_OVER,
				 .whole = { .earned_ns = 0.04 * SECOND,
					    .counting_ns = counting_ns } };
	fst_auto_strings warnings = {};

	assert_int_equal(fst_pace__warn(&pace, &credit, &warnings), 0);
	assert_int_equal(warnings.nr, 1);
	assert_non_null(strstr(warnings.items[0], factor));
}

/* Of 3 s in all, counting took 2 s by its calibration, and so 1 s at least. */
static void much_counting_gives_the_least_slowdown(void **state)
{
	(void)state;
	assert_warns(0.2 * SECOND, "about 1.20,");
	assert_warns(2 * SECOND, "at least 1.50,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_to_the_budget_and_estimates_a_steady_rate),
		cmocka_unit_test(stays_exact_while_the_budget_holds),
		cmocka_unit_test(threads_that_make_no_calls_neither_bias_it_nor_pay_for_it),
		cmocka_unit_test(nor_do_they_bias_it_on_the_callers_own_cpu),
		cmocka_unit_test(each_calling_cpu_earns_while_it_is_busy),
		cmocka_unit_test(a_thread_that_moves_is_one_caller),
		cmocka_unit_test(a_busy_start_is_not_taken_for_the_whole_run),
		cmocka_unit_test(a_long_quiet_time_buys_no_long_slow_one),
		cmocka_unit_test(phases_leave_no_bias_and_the_error_bar_holds),
		cmocka_unit_test(the_error_bar_covers_an_imperfect_calibration),
		cmocka_unit_test(rechecks_mend_a_cost_that_has_drifted),
		cmocka_unit_test(long_calls_finish_unless_waiting_is_dear),
		cmocka_unit_test(a_few_calls_are_not_scaled_up),
		cmocka_unit_test(blocks_keep_their_history_and_intervals_add_up),
		cmocka_unit_test(much_counting_gives_the_least_slowdown),
	};

	return cmocka_run_group_tests(tests, NULL, end_simulation);
}
