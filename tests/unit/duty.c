// SPDX-License-Identifier: GPL-2.0
/* When the probes are in: open and close, --max-calls, and the states of --max-overhead. */
#include "simulation.h"

static const struct target busy = { .calls_per_ns = { million_a_second } };

static double hundred_a_second(double done_ns)
{
	return million_a_second(done_ns) / 10000;
}

static double fifty_thousand_a_second(double done_ns)
{
	return million_a_second(done_ns) / 20;
}

static double busy_after_a_second(double done_ns)
{
	return done_ns < SECOND ? hundred_a_second(done_ns) : fifty_thousand_a_second(done_ns);
}

static void open_duty(void)
{
	assert_int_equal(fst_duty__open(sim.duty), 0);
}

static void close_duty(void)
{
	assert_int_equal(fst_duty__close(sim.duty), 0);
}

static uint64_t calls_of(const struct fst_totals *totals, size_t function)
{
	return totals->blocks[function].tallies[FST_CALLS];
}

static bool warns(const struct fst_run *run, const char *text)
{
	for (size_t i = 0; i < run->warnings->nr; i++) {
		if (strstr(run->warnings->items[i], text))
			return true;
	}
	return false;
}

#define work_until(condition)                               \
	for (int ticks = 0; !(condition); ticks++, work(1)) \
	assert_true(ticks < SECOND / TICK_NS)

static void only_the_time_that_it_was_open_counts(void **state)
{
	struct fst_run run;

	(void)state;
	begin_simulation(busy, 0, 1);
	for (int i = 1; i <= 2; i++) {
		close_duty();
		work(50 * MS);
		assert_int_equal(sim.probed, 0);
		open_duty();
		open_duty();
		assert_int_equal(sim.nr_starts, i);
		assert_true(fst_duty__deadline(sim.duty) == FST_NEVER);
		work(10 * MS);
		close_duty();
	}
	work(50 * MS);
	run = finish();
	assert_int_equal(calls_of(run.totals, 0), 20000);
	assert_near(run.times.task_clock_ns, 20 * MS + 20000 * PROBE_NS, 1e-9);
	assert_null(run.estimates);
	assert_int_equal(run.warnings->nr, 0);
}

static void a_run_that_never_opened_says_so(void **state)
{
	struct fst_run run;

	(void)state;
	begin_simulation(busy, 5, 1);
	work(MS);
	run = finish();
	assert_true(warns(&run, "nothing was measured"));
}

static void an_interval_has_its_own_calls_and_task_clock(void **state)
{
	struct fst_run run;

	(void)state;
	begin_simulation(busy, 0, 1);
	open_duty();
	work(10 * MS);
	assert_null(read_run(true).since);
	work(5 * MS);
	run = read_run(true);
	assert_int_equal(calls_of(run.totals, 0) - calls_of(run.since, 0), 5000);
	assert_near(run.times.task_clock_ns, 5 * MS + 5000 * PROBE_NS, 1e-9);
}

static void max_calls_waits_for_the_last_call_and_closes_for_good(void **state)
{
	struct target target = { .calls_per_ns = { ten_thousand_a_second },
				 .open_call_ns = 30 * MS,
				 .max_calls = 100 };
	struct fst_run run;

	(void)state;
	begin_simulation(target, 0, 1);
	open_duty();
	work(39 * MS);
	assert_true(sim.probed && !fst_duty__is_spent(sim.duty));
	work(4 * MS);
	assert_true(!sim.probed && fst_duty__is_spent(sim.duty));
	open_duty();
	assert_true(!sim.probed && fst_duty__deadline(sim.duty) == FST_NEVER);
	run = finish();
	assert_int_equal(sim.nr_cut_calls, 0);
	assert_int_equal(run.times.task_clock_ns, 0);
	assert_true(warns(&run, "ended at --max-calls 100,"));
}

static void max_calls_ends_the_estimate_too(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .max_calls = 30000 };
	struct fst_run run;
	double true_calls;

	(void)state;
	begin_simulation(target, 5, 1);
	open_duty();
	while (!fst_duty__is_spent(sim.duty) && sim.done_ns < 5 * SECOND)
		work(1);
	true_calls = sim.true_calls[0];
	work(SECOND);
	run = finish();
	assert_int_equal(calls_of(run.totals, 0), 30000);
	assert_near(run.estimates->blocks[0].calls.value, true_calls, 0.05);
}

static void a_burst_drains_rechecks_pauses_and_starts_again(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .open_call_ns = 0.2 * MS };

	(void)state;
	begin_simulation(target, 5, 1);
	open_duty();
	work_until(sim.draining);
	assert_true(sim.probed && !sim.nr_rechecks);
	assert_near(sim.probe_ns[0], 5 * MS, 0.1); /* the first credit */
	work_until(!sim.probed);
	assert_true(sim.nr_rechecks == 1 && !sim.nr_cut_calls);
	work_until(sim.probed);
	assert_true(sim.nr_starts == 2 && !sim.draining);
}

static void a_call_that_outlasts_the_drain_is_cut_with_a_warning(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .open_call_ns = SECOND };
	struct fst_run run = simulate(target, SECOND, 5, 1);

	(void)state;
	assert_int_equal(sim.nr_rechecks, 0);
	assert_true(warns(&run, "outlasted their burst"));
}

static void time_while_closed_is_not_estimated(void **state)
{
	struct fst_run run;

	(void)state;
	begin_simulation(busy, 5, 1);
	/* It is closed while probing, while draining and while paused. */
	for (int i = 0; i < 3; i++) {
		open_duty();
		work(SECOND);
		work_until(sim.probed && !sim.draining);
		work(0.2 * MS);
		work_until(i < 1 || sim.draining);
		work_until(i < 2 || !sim.probed);
		close_duty();
		assert_true(!sim.probed && fst_duty__deadline(sim.duty) == FST_NEVER);
		work(SECOND);
	}
	run = finish();
	assert_near(run.estimates->blocks[0].calls.value, sim.true_calls[0] - 3e6, 0.005);
}

static void deleting_takes_the_probes_out_and_restores_the_priority(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second, hundred_a_second } };

	begin_simulation(target, 5, 1);
	open_duty();
	assert_int_equal(sim.nice, -20);
	work_until(sim.probed == 2);
	end_simulation(state);
	assert_true(!sim.probed && !sim.nice);
}

static void assert_exact(const struct fst_run *run, size_t function)
{
	assert_true(run->estimates->blocks[function].is_exact);
	assert_int_equal(calls_of(run->totals, function), llround(sim.true_calls[function]));
}

static void assert_estimated(const struct fst_run *run, size_t function, double part)
{
	assert_false(run->estimates->blocks[function].is_exact);
	assert_near(run->estimates->blocks[function].calls.value, sim.true_calls[function], part);
}

static void a_rare_function_is_exempt(void **state)
{
	struct target target = { .calls_per_ns = { hundred_a_second, million_a_second } };
	struct fst_run run = simulate(target, 3 * SECOND, 5, 1);

	(void)state;
	assert_exact(&run, 0);
	assert_estimated(&run, 1, 0.01);
	assert_near(overhead_pct(), 4.5, 0.15);
}

static void a_function_that_gets_busy_loses_its_exemption(void **state)
{
	struct target target = { .calls_per_ns = { fifty_thousand_a_second, busy_after_a_second,
						   hundred_a_second } };
	struct fst_run run = simulate(target, 4 * SECOND, 5, 1);

	(void)state;
	assert_estimated(&run, 0, 0.03);
	assert_estimated(&run, 1, 0.03);
	assert_exact(&run, 2);
	assert_true(overhead_pct() < 5);
}

static void none_is_exempt_if_a_call_must_be_cut_or_the_busiest_is_the_kernels(void **state)
{
	(void)state;
	for (int is_kernel = 0; is_kernel < 2; is_kernel++) {
		struct target target = { .calls_per_ns = { million_a_second,
							   ten_thousand_a_second },
					 .is_kernel = is_kernel,
					 .open_call_ns = is_kernel ? 0 : SECOND };
		struct fst_run run = simulate(target, 3 * SECOND, 5, 1);

		assert_estimated(&run, 0, 0.01);
		assert_estimated(&run, 1, 0.03);
		assert_true(overhead_pct() < 5);
	}
}

static void assert_no_burst(const struct fst_run *run)
{
	assert_null(run->estimates);
	assert_int_equal(sim.nr_starts, 1);
	assert_int_equal(calls_of(run->totals, 0), llround(sim.true_calls[0]));
}

static struct fst_run simulate_patches(double (*rate)(double), double counting_ns, double percent)
{
	return simulate((struct target){ .calls_per_ns = { rate }, .counting_ns = counting_ns },
			3 * SECOND, percent, 1);
}

static void patches_within_the_budget_time_every_call(void **state)
{
	struct fst_run run = simulate_patches(fifty_thousand_a_second, 20, 5);

	(void)state;
	assert_no_burst(&run);
	assert_int_equal(sim.period, 0);
}

static void patches_over_it_time_a_sample(void **state)
{
	struct fst_run run = simulate_patches(million_a_second, 20, 5);

	(void)state;
	assert_no_burst(&run);
	assert_in_range(sim.period, 8, 9);
	assert_true(overhead_pct() < 5);
	assert_int_equal(run.warnings->nr, 0);
}

static void a_close_call_keeps_calls_exact_and_says_so(void **state)
{
	struct fst_run run = simulate_patches(million_a_second, 80, 5);

	(void)state;
	assert_no_burst(&run);
	assert_true(overhead_pct() < 9);
	assert_true(warns(&run, "about 1.08, but went on"));
}

static double rush_at_first(double done_ns)
{
	return million_a_second(done_ns) * (done_ns < 50 * MS ? 30 : 0.1);
}

static void a_rush_at_start_up_causes_no_burst(void **state)
{
	struct fst_run run = simulate_patches(rush_at_first, 20, 5);

	(void)state;
	assert_no_burst(&run);
}

static void counting_far_over_the_budget_goes_in_bursts_unless_forbidden(void **state)
{
	struct target target = { .calls_per_ns = { million_a_second }, .counting_ns = 200 };
	struct fst_run run = simulate(target, 20 * SECOND, 2, 1);

	(void)state;
	assert_near(run.estimates->blocks[0].calls.value, sim.true_calls[0], 0.01);
	assert_true(sim.nr_rests > 10 && overhead_pct() < 2.2);
	assert_true(warns(&run, "about 1.20, so calls are estimated"));
	target.keeps_calls_exact = true;
	run = simulate(target, 3 * SECOND, 2, 1);
	assert_no_burst(&run);
	assert_true(warns(&run, "give --max-overhead"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_time_that_it_was_open_counts),
		cmocka_unit_test(a_run_that_never_opened_says_so),
		cmocka_unit_test(an_interval_has_its_own_calls_and_task_clock),
		cmocka_unit_test(max_calls_waits_for_the_last_call_and_closes_for_good),
		cmocka_unit_test(max_calls_ends_the_estimate_too),
		cmocka_unit_test(a_burst_drains_rechecks_pauses_and_starts_again),
		cmocka_unit_test(a_call_that_outlasts_the_drain_is_cut_with_a_warning),
		cmocka_unit_test(time_while_closed_is_not_estimated),
		cmocka_unit_test(deleting_takes_the_probes_out_and_restores_the_priority),
		cmocka_unit_test(patches_within_the_budget_time_every_call),
		cmocka_unit_test(patches_over_it_time_a_sample),
		cmocka_unit_test(a_close_call_keeps_calls_exact_and_says_so),
		cmocka_unit_test(a_rush_at_start_up_causes_no_burst),
		cmocka_unit_test(counting_far_over_the_budget_goes_in_bursts_unless_forbidden),
		cmocka_unit_test(a_rare_function_is_exempt),
		cmocka_unit_test(a_function_that_gets_busy_loses_its_exemption),
		cmocka_unit_test(
			none_is_exempt_if_a_call_must_be_cut_or_the_busiest_is_the_kernels),
	};

	return cmocka_run_group_tests(tests, NULL, end_simulation);
}
