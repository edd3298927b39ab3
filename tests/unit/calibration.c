// SPDX-License-Identifier: GPL-2.0
/* The calibration's solver must give back the costs from which its samples were made. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "funcstat/measure/calibrate/costs.h"
#include "source.h"

#define ROUNDS 101
#define STEPPED_SITE (FST_COST_SITE + FST_INSN_STEPPED)

static const struct fst_stubs stubs = {
	.items = { { .entry = FST_COST_ARMED_SITE, .exit = FST_COST_RETURN_PROBE },
		   { .entry = FST_COST_SITE, .exit = FST_COST_RET },
		   { .entry = STEPPED_SITE, .exit = FST_COST_RET },
		   { .entry = FST_COST_COUNT_SITE, .exit = FST_COST_NOTHING } },
	.nr = 4,
};

static const int64_t truth[FST_NR_COSTS] = {
	[FST_COST_ARMED_SITE] = 1100, [FST_COST_RETURN_PROBE] = 700, [FST_COST_SITE] = 900,
	[STEPPED_SITE] = 3100,	      [FST_COST_RET] = 2500,	     [FST_COST_COUNT_SITE] = 1700,
	[FST_COST_BEGIN] = 120,	      [FST_COST_SWITCH] = 120,	     [FST_COST_END] = 310,
	[FST_COST_GAUGE] = 450,	      [FST_COST_STREAM] = 90,	     [FST_COST_KEEP] = 2100,
};

static struct fst_event_samples samples;

struct noise {
	double part; /* each round is off by up to so much, evenly spread */
	double outliers; /* the part of the rounds that are preempted */
	unsigned short random[3];
};

static void fill(struct fst_samples *to, double value, struct noise *noise)
{
	for (to->nr = 0; to->nr < ROUNDS; to->nr++) {
		double sample = value * (1 + noise->part * (2 * erand48(noise->random) - 1));

		/* A sample is a difference, and either side of it can be the one that is preempted. */
		if (erand48(noise->random) < noise->outliers)
			sample += erand48(noise->random) < 0.7 ? 1e6 : -1e6;
		to->values[to->nr] = (float)sample;
	}
}

static void make_samples(struct noise noise)
{
	memset(&samples, 0, sizeof(samples));
	fill(&samples.accounting, 120 + 310, &noise);
	fill(&samples.reading, 120, &noise);
	fill(&samples.streaming, 90, &noise);
	fill(&samples.keeping, 2100, &noise);
	fill(&samples.gauging, 450, &noise);
	fill(&samples.gauge_ns, 400, &noise);
	fill(&samples.inside[0], 1100 + 120, &noise);
	fill(&samples.whole[0], 1100 + 120 + 700 + 310, &noise);
	fill(&samples.inside[1], 900 + 120, &noise);
	fill(&samples.whole[1], 900 + 120 + 2500 + 310, &noise);
	fill(&samples.inside[2], 3100 + 120, &noise);
	fill(&samples.whole[2], 3100 + 120 + 2500 + 310, &noise);
	fill(&samples.whole[3], 1700, &noise);
}

static struct fst_costs solve(void)
{
	return fst_costs__solve(&samples, &stubs, 0, NULL);
}

/* As an event of a run in which each probed call takes 2,230 ns. */
static struct fst_costs solve_event(unsigned int traits)
{
	const struct fst_costs time = { .parts[FST_COST_ARMED_SITE] = 2230 * FST_COST_ONE };

	return fst_costs__solve(&samples, &stubs, traits, &time);
}

static double part_of(struct fst_costs costs, int part)
{
	return (double)costs.parts[part] / FST_COST_ONE;
}

static void exact_samples_give_exact_costs_despite_outliers(void **state)
{
	struct fst_costs costs;

	(void)state;
	make_samples((struct noise){ .outliers = 0.15 });
	costs = solve();
	for (int part = 0; part < FST_NR_COSTS; part++) {
		assert_true(part_of(costs, part) == truth[part]);
		assert_int_equal(costs.known[part], truth[part] || part == FST_COST_FIRST_STEP);
	}
	assert_int_equal(costs.gauge_ns, 400);
	assert_true(costs.error == 0);
	assert_int_equal(fst_costs__whole(&costs, &stubs.items[0]), 2230);
	assert_int_equal(fst_costs__whole(&costs, &stubs.items[3]), 1700);
}

static void noisy_samples_give_unbiased_costs_within_the_error(void **state)
{
	static const double wholes[] = { 2230, 3830, 6030, 1700 };
	double means[FST_NR_COSTS] = {};

	(void)state;
	for (int seed = 0; seed < 100; seed++) {
		struct fst_costs costs;

		make_samples((struct noise){ 0.2, 0.05, { 1, 2, seed } });
		costs = solve();
		/* The quartiles of an even spread of 20% each way are 10% from its middle. */
		assert_true(costs.error > 0.09 && costs.error < 0.16);
		for (size_t i = 0; i < stubs.nr; i++)
			assert_true(fabs(fst_costs__whole(&costs, &stubs.items[i]) - wholes[i]) <
				    costs.error * wholes[i]);
		for (int part = 0; part < FST_NR_COSTS; part++)
			means[part] += part_of(costs, part) / 100;
	}
	for (int part = 0; part < FST_NR_COSTS; part++)
		assert_true(fabs(means[part] - truth[part]) <= 0.02 * truth[part]);
}

static void the_error_is_the_worst_spread_and_has_a_floor(void **state)
{
	(void)state;
	make_samples((struct noise){ .part = 0.01 });
	assert_true(solve().error == 0.05);
	samples.inside[1] = (struct fst_samples){ 5, { 1400, 0, 1000, 9000, 800 } };
	assert_true(fabs(solve().error - 0.3) < 1e-9);
	/* An event that the probes do not move, but for an occasional interrupt. */
	samples.inside[1] = (struct fst_samples){ 5, { 0.25, 0, 0.125, 1, 0 } };
	assert_true(solve().error == 0.05);
}

static void a_shared_exit_is_taken_from_the_first_stub(void **state)
{
	(void)state;
	make_samples((struct noise){});
	fill(&samples.whole[2], 9000, &(struct noise){});
	assert_int_equal(part_of(solve(), FST_COST_RET), 2500);
}

static void without_inside_the_wholes_still_add_up(void **state)
{
	struct fst_costs costs;

	(void)state;
	make_samples((struct noise){});
	memset(samples.inside, 0, sizeof(samples.inside));
	costs = solve();
	assert_true(part_of(costs, FST_COST_SITE) == (900 + 2500) / 2.0);
	assert_true(part_of(costs, FST_COST_RET) == (900 + 2500) / 2.0);
	assert_int_equal(fst_costs__whole(&costs, &stubs.items[2]), 6030);
}

static void a_stub_without_samples_stays_unknown(void **state)
{
	(void)state;
	make_samples((struct noise){});
	samples.whole[0].nr = 0;
	assert_false(solve().known[FST_COST_ARMED_SITE] || solve().known[FST_COST_RETURN_PROBE]);
}

/* A probe that emulates an instruction hides it from the counter. */
static void only_a_hits_cost_can_be_negative(void **state)
{
	struct noise none = {};
	struct fst_costs costs;

	(void)state;
	make_samples(none);
	fill(&samples.accounting, -5, &none);
	fill(&samples.streaming, -5, &none);
	fill(&samples.inside[0], -1, &none);
	costs = solve();
	assert_true(part_of(costs, FST_COST_BEGIN) == 0);
	assert_true(part_of(costs, FST_COST_END) == 0);
	assert_true(part_of(costs, FST_COST_STREAM) == 0);
	assert_true(part_of(costs, FST_COST_ARMED_SITE) == -1);
}

static void the_first_step_costs_a_page_fault(void **state)
{
	struct fst_costs costs = fst_costs__solve(&samples, &stubs, FST_TRAIT_USER_FAULTS, NULL);

	(void)state;
	assert_true(part_of(costs, FST_COST_FIRST_STEP) == 1);
}

#define MISSES (FST_TRAIT_MULTIPLEXED | FST_TRAIT_MISSES | FST_TRAIT_CACHES)

/* One round in two has one miss in its eight calls. */
static void make_rare_misses(void)
{
	const struct fst_samples rare = { 8, { 0, 0.125, 0, 0.125, 0, 0.125, 0, 0.125 } };

	memset(&samples, 0, sizeof(samples));
	samples.accounting.nr = samples.reading.nr = 8;
	for (size_t i = 0; i < stubs.nr; i++)
		samples.inside[i] = samples.whole[i] = rare;
	samples.cold[FST_SWEEP_NEAR] = (struct fst_samples){ 5, { 18, 20, 9000, 19, 17 } };
	samples.cold[FST_SWEEP_FAR] = (struct fst_samples){ 5, { 180, 200, 9000, 190, 170 } };
}

static void a_fraction_of_a_miss_is_kept(void **state)
{
	(void)state;
	make_rare_misses();
	assert_true(part_of(solve_event(MISSES), FST_COST_ARMED_SITE) == 0.0625);
	assert_true(part_of(solve_event(0), FST_COST_ARMED_SITE) == 0);
}

static void cold_samples_bound_the_error_of_misses(void **state)
{
	struct fst_sums sums = { .calls = 10 };
	/* Each of the ten has two calls inside it. */
	struct fst_doubt doubt = { .hits = 10 * 2 * 2 };
	struct fst_costs costs;

	(void)state;
	make_rare_misses();
	costs = solve_event(MISSES);
	assert_true(fst_costs__error(&costs, MISSES, &sums, &doubt) == 30 * 0.0625);
	doubt.near_gaps_ns = 60UL * FST_NEAR_GAP_NS;
	assert_true(fst_costs__error(&costs, MISSES, &sums, &doubt) ==
		    30 * 0.0625 + 25 * (20 - 0.0625));
	doubt.far_gaps_ns = 60UL * FST_FAR_GAP_NS;
	assert_true(fst_costs__error(&costs, MISSES, &sums, &doubt) ==
		    30 * 0.0625 + 25 * (200 - 0.0625));
	sums.enabled = 4;
	sums.running = 1;
	assert_true(fst_costs__error(&costs, MISSES, &sums, &doubt) ==
		    (30 * 0.0625 + 25 * (200 - 0.0625)) / 4);
	samples.cold[FST_SWEEP_FAR].nr = 0;
	assert_true(solve_event(MISSES).slack > 2230);
}

static void empty_samples_are_no_cost_of_zero(void **state)
{
	struct fst_costs costs;

	(void)state;
	make_samples((struct noise){});
	samples.reading.nr = samples.keeping.nr = samples.inside[0].nr = 0;
	costs = solve_event(FST_TRAIT_MULTIPLEXED);
	assert_false(costs.known[FST_COST_SWITCH] || costs.known[FST_COST_BEGIN] ||
		     costs.known[FST_COST_KEEP] || costs.known[FST_COST_ARMED_SITE]);
	assert_true(costs.known[FST_COST_SITE] && costs.known[FST_COST_STREAM]);
	assert_true(costs.slack > 2230);
}

static void doubts_leave_user_instructions_exact(void **state)
{
	const struct fst_doubt doubt = { .cold_ns = 1000, .tasks = 500, .hits = 1 };
	const unsigned int traits = FST_TRAIT_MULTIPLEXED | FST_TRAIT_USER_INSTRUCTIONS;
	const struct fst_sums sums = { .calls = 1, .cost = -1 };
	struct fst_costs costs;

	(void)state;
	make_samples((struct noise){});
	samples.took_turns = true;
	costs = solve_event(traits);
	assert_true(costs.error == 0.05 && costs.per_ns == 1);
	for (size_t i = 0; i < stubs.nr; i++) {
		fill(&samples.inside[i], -1, &(struct noise){});
		fill(&samples.whole[i], -1, &(struct noise){});
	}
	costs = solve_event(traits);
	assert_true(fst_costs__error(&costs, traits, &sums, &doubt) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exact_samples_give_exact_costs_despite_outliers),
		cmocka_unit_test(noisy_samples_give_unbiased_costs_within_the_error),
		cmocka_unit_test(the_error_is_the_worst_spread_and_has_a_floor),
		cmocka_unit_test(a_shared_exit_is_taken_from_the_first_stub),
		cmocka_unit_test(without_inside_the_wholes_still_add_up),
		cmocka_unit_test(a_stub_without_samples_stays_unknown),
		cmocka_unit_test(only_a_hits_cost_can_be_negative),
		cmocka_unit_test(the_first_step_costs_a_page_fault),
		cmocka_unit_test(a_fraction_of_a_miss_is_kept),
		cmocka_unit_test(cold_samples_bound_the_error_of_misses),
		cmocka_unit_test(empty_samples_are_no_cost_of_zero),
		cmocka_unit_test(doubts_leave_user_instructions_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
