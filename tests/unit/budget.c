// SPDX-License-Identifier: GPL-2.0
/* The overhead budget and its estimator, run together against simulated targets. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "funcstat/budget/calling-cpus.h"
#include "funcstat/budget/credit.h"
#include "funcstat/budget/estimate.h"

#define MS 1e6
#define SECOND 1e9
#define TICK_NS 50e3
#define PROBE_NS 3000.0

/* One thread that is always busy, and makes calls at a rate that depends on how far it has got. */
struct target {
	double work_ns;
	double (*calls_per_ns)(double done_ns);
	int other_busy_threads;
	double open_call_ns; /* a drain finds a call that needs this much longer */
	double probe_time_factor; /* how wrong the calibration is; 0 for not at all */
	double drift_noise; /* with this, recalibration finds the drift to within so much */
};

struct outcome {
	double slowdown;
	double true_calls;
	bool exact;
	struct fst_estimate calls;
	double coverage;
	double longest_slow_ns; /* with the probes in, and hit */
	int nr_bursts, nr_cut_calls;
};

struct simulation {
	const struct target *target;
	struct fst_budget budget;
	struct fst_bursts *bursts;
	struct fst_usage usage, mark;
	struct fst_slice slice;
	unsigned short random[3];
	struct fst_block_totals block;
	struct fst_totals totals;
	double done_ns, seen_calls, probe_ns, drained_at_ns, slow_ns;
	struct outcome outcome;
};

static void tick(struct simulation *sim)
{
	const struct target *target = sim->target;
	enum fst_budget_phase phase = sim->budget.phase;
	double rate = target->calls_per_ns(sim->done_ns);
	double work_ns = TICK_NS / (phase == FST_BUDGET_PAUSED ? 1 : 1 + rate * PROBE_NS);

	sim->done_ns += work_ns;
	sim->outcome.true_calls += rate * work_ns;
	sim->seen_calls += phase == FST_BUDGET_PROBING ? rate * work_ns : 0;
	sim->block.tallies[FST_CALLS] = sim->block.tallies[FST_CALLS_OUTERMOST] = sim->seen_calls;
	sim->probe_ns += (TICK_NS - work_ns) * (target->probe_time_factor ?: 1);
	sim->slow_ns = work_ns < TICK_NS / 2 ? sim->slow_ns + TICK_NS : 0;
	sim->outcome.longest_slow_ns = fmax(sim->outcome.longest_slow_ns, sim->slow_ns);

	sim->usage.now_ns += TICK_NS;
	sim->usage.cpu_ns += TICK_NS * (1 + target->other_busy_threads);
	sim->usage.probe_ns = sim->probe_ns;
	sim->usage.open_calls = sim->done_ns < sim->drained_at_ns + target->open_call_ns;
}

static struct fst_slice take_slice(struct simulation *sim)
{
	struct fst_slice slice = {
		.wall_ns = sim->usage.now_ns - sim->mark.now_ns,
		.cpu_ns = sim->usage.cpu_ns - sim->mark.cpu_ns,
		.probe_ns = sim->usage.probe_ns - sim->mark.probe_ns,
		.busy_cpus = 1,
	};

	sim->mark = sim->usage;
	return slice;
}

static double noisy_drift(struct simulation *sim)
{
	double noise = sim->target->drift_noise * (2 * erand48(sim->random) - 1);

	return (1 + noise) / sim->target->probe_time_factor;
}

static void act(struct simulation *sim, enum fst_budget_action action)
{
	struct fst_slice past;

	if (action == FST_BUDGET_WAIT)
		return;
	past = take_slice(sim);
	if (action == FST_BUDGET_START) {
		fst_bursts__add_gap(sim->bursts, past.cpu_ns);
		sim->outcome.nr_bursts++;
	} else if (action == FST_BUDGET_STOP) {
		sim->slice.drain_ns = past.cpu_ns - past.probe_ns;
		if (sim->target->drift_noise)
			sim->slice.drift = noisy_drift(sim);
		sim->outcome.nr_cut_calls += sim->usage.open_calls;
	} else {
		sim->slice = past;
		sim->drained_at_ns = sim->done_ns;
	}
	if (action == FST_BUDGET_CUT || action == FST_BUDGET_STOP)
		assert_int_equal(fst_bursts__add_slice(sim->bursts, &sim->slice, &sim->totals), 0);
}

static struct outcome simulate(struct target target, double percent, uint64_t seed)
{
	static const enum fst_budget_action to_finish[] = {
		[FST_BUDGET_PROBING] = FST_BUDGET_CUT,
		[FST_BUDGET_DRAINING] = FST_BUDGET_STOP,
		[FST_BUDGET_PAUSED] = FST_BUDGET_START,
	};
	struct simulation sim = { .target = &target,
				  .usage = { .calling_cpus = 1 },
				  .totals = { .blocks = &sim.block, .nr_blocks = 1 } };
	struct fst_run run = { .totals = &sim.totals };

	assert_int_equal(fst_bursts__new(0, &sim.bursts), 0);
	fst_budget__init(&sim.budget, percent, 2, seed);
	fst_budget__begin(&sim.budget, &sim.usage);
	while (sim.done_ns < target.work_ns) {
		tick(&sim);
		if (sim.usage.now_ns >= sim.budget.deadline)
			act(&sim, fst_budget__step(&sim.budget, &sim.usage));
	}
	act(&sim, to_finish[sim.budget.phase]);
	assert_int_equal(fst_bursts__estimate(sim.bursts, &run), 0);
	sim.outcome.slowdown = sim.usage.now_ns / target.work_ns;
	sim.outcome.exact = !run.estimates;
	if (run.estimates) {
		sim.outcome.calls = run.estimates->blocks[0].calls;
		sim.outcome.coverage = run.estimates->coverage;
	}
	fst_bursts__delete(sim.bursts);
	return sim.outcome;
}

static double million_a_second(double done_ns)
{
	(void)done_ns;
	return 1e6 / SECOND;
}

static double ten_thousand_a_second(double done_ns)
{
	return million_a_second(done_ns) / 100;
}

static double only_at_first(double done_ns)
{
	return done_ns < 3 * MS ? million_a_second(done_ns) : 0;
}

static double only_at_last(double done_ns)
{
	return done_ns > 20 * SECOND ? million_a_second(done_ns) : 0;
}

/* Phases of 0.7 s, and a ripple that is much faster than the bursts. */
static double in_phases(double done_ns)
{
	double level = fmod(done_ns, 1.4 * SECOND) < 0.7 * SECOND ? 1 : 0.1;

	return level * (1 + 0.8 * sin(done_ns / (2 * MS))) * million_a_second(done_ns);
}

static void assert_near(double value, double truth, double part)
{
	if (!(fabs(value - truth) <= part * truth))
		fail_msg("%g is not within %g%% of %g", value, 100 * part, truth);
}

static void keeps_to_the_budget_and_estimates_a_steady_rate(void **state)
{
	static const double percents[] = { 0.5, 5, 20 };

	(void)state;
	for (int i = 0; i < 3; i++) {
		struct target target = { 10 * SECOND, million_a_second, 0, 0, 0, 0 };
		struct outcome got = simulate(target, percents[i], 1);

		assert_near(100 * (got.slowdown - 1), 0.9 * percents[i], 0.15);
		assert_near(got.calls.value, 1e7, 0.005);
		assert_near(got.coverage, (got.slowdown - 1) / 3, 0.15);
	}
}

static void stays_exact_while_the_budget_holds(void **state)
{
	struct target target = { 5 * SECOND, ten_thousand_a_second, 0, 0, 0, 0 };

	(void)state;
	assert_true(simulate(target, 5, 1).exact);
	assert_false(simulate(target, 2, 1).exact);
}

static void threads_that_make_no_calls_neither_bias_it_nor_pay_for_it(void **state)
{
	struct target target = { 2 * SECOND, million_a_second, 3, 0, 0, 0 };
	struct outcome got = simulate(target, 5, 1);

	(void)state;
	assert_near(got.calls.value, 2e6, 0.005);
	assert_near(100 * (got.slowdown - 1), 4.5, 0.15);
}

static void each_calling_cpu_earns_while_it_is_busy(void **state)
{
	struct fst_usage start = {}, end = { .now_ns = SECOND, .cpu_ns = 3 * SECOND };
	struct fst_budget budget;

	(void)state;
	fst_budget__init(&budget, 10, 8, 1);
	end.calling_cpus = 2;
	assert_near(fst_budget__earned(&budget, &start, &end), 2 * 90 * MS, 1e-9);
	end.calling_cpus = 8;
	assert_near(fst_budget__earned(&budget, &start, &end), 3 * 90 * MS, 1e-9);
}

static uint64_t from_array(void *times, int cpu)
{
	return ((uint64_t *)times)[cpu];
}

static void a_thread_that_moves_is_one_caller(void **state)
{
	struct fst_calling_cpus callers;
	uint64_t times[4] = {};

	(void)state;
	assert_int_equal(fst_calling_cpus__init(&callers, 4), 0);
	for (int cpu = 0; cpu < 4; cpu++) {
		times[cpu] += 1000;
		fst_calling_cpus__look(&callers, from_array, times);
	}
	assert_near(fst_calling_cpus__count(&callers), 1, 1e-9);
	assert_int_equal(callers.busiest_cpu, 3);

	fst_calling_cpus__restart(&callers);
	for (int cpu = 1; cpu < 4; cpu++)
		times[cpu] += 1000;
	fst_calling_cpus__look(&callers, from_array, times);
	assert_near(fst_calling_cpus__count(&callers), 3, 1e-9);
	fst_calling_cpus__exit(&callers);
}

static void a_busy_start_is_not_taken_for_the_whole_run(void **state)
{
	struct outcome got =
		simulate((struct target){ 2 * SECOND, only_at_first, 0, 0, 0, 0 }, 5, 1);

	(void)state;
	assert_int_equal(got.nr_bursts, 1);
	assert_true(fabs(got.calls.value - got.true_calls) <= got.calls.error);
	/* At the rate of its start, the run would have made two million. */
	assert_true(got.calls.value < 50000);
}

static void a_long_quiet_time_buys_no_long_slow_one(void **state)
{
	struct outcome got =
		simulate((struct target){ 22 * SECOND, only_at_last, 0, 0, 0, 0 }, 5, 1);

	(void)state;
	assert_true(got.longest_slow_ns > 30 * MS && got.longest_slow_ns < 70 * MS);
	assert_near(got.calls.value, 2e6, 0.01);
}

static void phases_leave_no_bias_and_the_error_bar_holds(void **state)
{
	double ratios = 0;
	int covered = 0;

	(void)state;
	for (int seed = 1; seed <= 100; seed++) {
		struct target target = { 7 * SECOND, in_phases, 0, 0, 0, 0 };
		struct outcome got = simulate(target, 5, seed * 7919);

		ratios += got.calls.value / got.true_calls;
		covered += fabs(got.calls.value - got.true_calls) <= got.calls.error;
	}
	assert_near(ratios / 100, 1, 0.03);
	assert_true(covered >= 92);
}

static void the_error_bar_covers_an_imperfect_calibration(void **state)
{
	struct target target = { 5 * SECOND, million_a_second, 0, 0, 0.975, 0 };
	struct outcome got = simulate(target, 5, 1);

	(void)state;
	assert_true(got.calls.value < 0.95 * got.true_calls);
	assert_true(got.calls.value + got.calls.error > got.true_calls);
}

static void recalibration_mends_a_cost_that_has_drifted(void **state)
{
	static const double factors[] = { 0.7, 1.4 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct target target = { 5 * SECOND, million_a_second, 0, 0, factors[i], 0.1 };
		struct outcome got = simulate(target, 5, 1);

		assert_near(got.calls.value, got.true_calls, 0.1);
		assert_true(fabs(got.calls.value - got.true_calls) < got.calls.error);
		assert_true(got.calls.error < 0.3 * got.true_calls);
		target.drift_noise = 0;
		got = simulate(target, 5, 1);
		assert_true(fabs(got.calls.value - got.true_calls) > 0.4 * got.true_calls);
	}
}

static void long_calls_finish_unless_waiting_is_dear(void **state)
{
	struct target cheap = { 5 * SECOND, ten_thousand_a_second, 0, 50 * MS, 0, 0 };
	struct target dear = { 5 * SECOND, million_a_second, 0, 50 * MS, 0, 0 };
	struct outcome got = simulate(cheap, 1, 1);

	(void)state;
	assert_true(got.nr_bursts > 5 && got.nr_cut_calls <= 1);
	got = simulate(dear, 5, 1);
	assert_true(got.nr_cut_calls >= got.nr_bursts - 1 && got.slowdown < 1.05);
	assert_near(got.calls.value, 5e6, 0.005);
}

static void add_slice(struct fst_bursts *bursts, struct fst_block_totals *blocks, size_t nr)
{
	struct fst_slice slice = { .wall_ns = MS, .cpu_ns = MS, .busy_cpus = 1 };

	for (size_t i = 0; i < nr; i++)
		blocks[i].tallies[FST_CALLS_OUTERMOST] = blocks[i].tallies[FST_CALLS];
	assert_int_equal(
		fst_bursts__add_slice(bursts, &slice,
				      &(struct fst_totals){ .blocks = blocks, .nr_blocks = nr }),
		0);
}

static void blocks_keep_their_history_and_intervals_add_up(void **state)
{
	struct fst_block_totals blocks[] = { { .key = "new" }, { .key = "old" } };
	struct fst_totals totals = { .blocks = blocks, .nr_blocks = 2 };
	struct fst_run run = { .totals = &totals, .is_interval = true };
	struct fst_bursts *bursts;

	(void)state;
	assert_int_equal(fst_bursts__new(0, &bursts), 0);
	for (int i = 0; i < 2; i++) {
		blocks[1].tallies[FST_CALLS] += 10;
		add_slice(bursts, &blocks[1], 1);
	}
	fst_bursts__add_gap(bursts, 4 * MS);
	blocks[0].tallies[FST_CALLS] += 100;
	blocks[1].tallies[FST_CALLS] += 20;
	add_slice(bursts, blocks, 2);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[0].calls.value, 100 + 4 * 50, 1e-9);
	assert_near(run.estimates->blocks[1].calls.value, 40 + 4 * 15, 1e-9);
	assert_near(run.estimates->coverage, 3.0 / 7, 1e-9);

	fst_bursts__add_gap(bursts, MS);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[1].calls.value, 20, 1e-9);
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_null(run.estimates);
	run.is_interval = false;
	assert_int_equal(fst_bursts__estimate(bursts, &run), 0);
	assert_near(run.estimates->blocks[1].calls.value, 120, 1e-9);
	fst_bursts__delete(bursts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_to_the_budget_and_estimates_a_steady_rate),
		cmocka_unit_test(stays_exact_while_the_budget_holds),
		cmocka_unit_test(threads_that_make_no_calls_neither_bias_it_nor_pay_for_it),
		cmocka_unit_test(each_calling_cpu_earns_while_it_is_busy),
		cmocka_unit_test(a_thread_that_moves_is_one_caller),
		cmocka_unit_test(a_busy_start_is_not_taken_for_the_whole_run),
		cmocka_unit_test(a_long_quiet_time_buys_no_long_slow_one),
		cmocka_unit_test(phases_leave_no_bias_and_the_error_bar_holds),
		cmocka_unit_test(the_error_bar_covers_an_imperfect_calibration),
		cmocka_unit_test(recalibration_mends_a_cost_that_has_drifted),
		cmocka_unit_test(long_calls_finish_unless_waiting_is_dear),
		cmocka_unit_test(blocks_keep_their_history_and_intervals_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
