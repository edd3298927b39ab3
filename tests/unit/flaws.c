// SPDX-License-Identifier: GPL-2.0
/* Which figures are withheld, and what each format prints in their place. */
#include "scene.h"

static struct fst_ceiling ceilings[NR_EVENTS];
static struct fst_estimate estimated_events[NR_EVENTS];
static struct fst_block_estimate estimated_blocks[2];

/* One thread, which ran for 1 s of the scene's 2, and took 500 faults. */
static void set_ceilings(void)
{
	for (size_t i = 0; i < NR_EVENTS; i++)
		ceilings[i] = (struct fst_ceiling){ INFINITY, INFINITY };
	ceilings[DURATION] = (struct fst_ceiling){ 2e9, 2e9 };
	ceilings[CLOCK] = (struct fst_ceiling){ 1e9, 2e9 };
	ceilings[FAULTS] = (struct fst_ceiling){ 500, 500 };
	scene.run.ceilings = ceilings;
	scene.run.most_threads = 1;
	scene.functions[0].object = (void *)&scene;
}

/* 100 calls were seen, of about 1,000. */
static void estimate(int event, double value, double error)
{
	static struct fst_estimates estimates = { .coverage = 0.1, .blocks = estimated_blocks };

	set_ceilings();
	clear_totals();
	call(add_block(0), 100, 200000, 0);
	memset(estimated_events, 0, sizeof(estimated_events));
	estimated_events[DURATION] = (struct fst_estimate){ 2e8, 1e7 };
	estimated_events[CLOCK] = (struct fst_estimate){ 1e8, 1e7 };
	estimated_events[event] = (struct fst_estimate){ value, error };
	estimated_blocks[0] = (struct fst_block_estimate){ .calls = { 1000, 30 },
							   .outermost = { 1000, 30 },
							   .events = estimated_events };
	scene.run.estimates = &estimates;
}

static const char *text(void)
{
	return print(&(struct fst_report){});
}

static const char *json(void)
{
	return print(&(struct fst_report){ .format = FST_FORMAT_JSON });
}

static const char *csv(void)
{
	return print(&(struct fst_report){ .format = FST_FORMAT_CSV, .separator = "," });
}

TEST(more_than_the_targets_had_is_withheld_in_every_format)
{
	estimate(CLOCK, 11.7e9, 1e9);
	analyse();
	assert_has(text(), "<unreliable> msec task-clock");
	assert_has(scene.text, "task-clock came to more than the targets had");
	assert_lacks(scene.text, "11700");
	assert_lacks(scene.text, "% of the command");
	assert_has(csv(), ",<not counted>,msec,task-clock,");
	assert_has(json(), "\"counter-value\" : \"11700.000000\"");
	assert_has(scene.text, "\"error\" : 1000, \"unreliable\" : true");
	scene.results->blocks->from_glob = true;
	assert_has(text(), "<unreliable>");
	assert_lacks(scene.text, "11.7");
	assert_lacks(scene.text, "100.0%");
}

TEST(waiting_and_counts_have_their_ceilings_too)
{
	estimate(DURATION, 140e9, 20e9);
	assert_int_equal(analyse()->rows[DURATION].flaw, FST_FLAW_IMPOSSIBLE);
	estimate(FAULTS, 2300, 400);
	assert_int_equal(analyse()->rows[FAULTS].flaw, FST_FLAW_IMPOSSIBLE);
	assert_int_equal(scene.results->blocks->rows[DURATION].flaw, FST_FLAW_NONE);
}

TEST(no_wait_is_longer_than_its_calls)
{
	static struct fst_event events[NR_EVENTS];

	memcpy(events, scene_events, sizeof(events));
	events[FAULTS] =
		(struct fst_event){ "sleep_time", "ns", 1, .source = FST_SOURCE_SLEEP_TIME };
	scene.subject.events = events;
	estimate(FAULTS, 1e8, 1e7);
	ceilings[FAULTS] = ceilings[DURATION];
	assert_int_equal(analyse()->rows[FAULTS].flaw, FST_FLAW_NONE);
	assert_has(text(), "50.00% of all wall time");
	estimate(FAULTS, 1e9, 1e7);
	ceilings[FAULTS] = ceilings[DURATION];
	assert_int_equal(analyse()->rows[FAULTS].flaw, FST_FLAW_IMPOSSIBLE);
}

TEST(waits_are_shown_above_a_twentieth_of_the_time)
{
	struct fst_block_totals *block = add_block(0);

	scene.subject.splits_waits = scene.now.totals.lacks_run_delay = true;
	call(block, 100, 200000, 0);
	block->waits = (struct fst_waits){ 600000, 300000 };
	analyse();
	assert_lacks(text(), "sleep_time");
	block->waits.runqueue_ns = 500000;
	analyse();
	assert_has(text(), "600000 ns   sleep_time");
	assert_has(scene.text, "500000 ns   runqueue_time");
	assert_has(scene.text, "lacks CONFIG_SCHED_INFO");
	assert_lacks(json(), "\"event\" : \"sleep_time");
}

TEST(an_estimate_whose_bar_reaches_the_ceiling_is_lowered_to_it)
{
	estimate(FAULTS, 530, 50);
	assert_near(analyse()->rows[FAULTS].value, 500, 0);
	assert_lacks(json(), "unreliable");
}

TEST(one_impossible_run_spoils_the_mean)
{
	estimate(FAULTS, 900, 50);
	end_run();
	estimate(FAULTS, 50, 5);
	end_run();
	assert_int_equal(analyse()->rows[FAULTS].flaw, FST_FLAW_IMPOSSIBLE);
}

TEST(an_exact_figure_that_is_impossible_takes_its_calls_with_it)
{
	set_ceilings();
	call(add_block(0), 1, 7.77e9, 0);
	assert_int_equal(analyse()->rows[CLOCK].flaw, FST_FLAW_IMPOSSIBLE);
	assert_lacks(print(&(struct fst_report){ .hist = true }), "7.77");
	assert_lacks(scene.text, "3.8");
}

TEST(a_long_call_may_end_in_a_short_interval)
{
	set_ceilings();
	ceilings[DURATION] = ceilings[CLOCK] = (struct fst_ceiling){ 1e8, 2e9 };
	next_interval();
	call(add_block(0), 1, 1.9e9, 0);
	assert_near(analyse()->rows[DURATION].value, 1.9e9, 0);
	assert_lacks(json(), "unreliable");

	estimate(CLOCK, 9e8, 1e8);
	ceilings[CLOCK].own = 1e8;
	assert_int_equal(analyse()->rows[CLOCK].flaw, FST_FLAW_IMPOSSIBLE);
}

TEST(an_error_over_half_gives_a_bound_and_zero_stays_zero)
{
	estimate(FAULTS, 12, 300);
	analyse();
	assert_has(text(), " <312      page-faults");
	assert_lacks(scene.text, "warning");
	assert_has(csv(), ",12,,page-faults,");
	assert_has(scene.text, ",unreliable\n");
	assert_has(json(), "\"error\" : 300, \"unreliable\" : true");

	estimate(FAULTS, 200, 100);
	analyse();
	assert_lacks(json(), "unreliable");
	estimate(FAULTS, 0, 300);
	analyse();
	assert_has(text(), " 0      page-faults");
	assert_lacks(json(), "unreliable");
}

TEST(rough_calls_give_those_that_were_seen_and_rank_by_them)
{
	struct fst_estimate sure[NR_EVENTS] = { [CLOCK] = { 5e7, 1e6 } };

	estimate(CLOCK, 9e8, 8e8);
	estimated_blocks[0].calls.error = estimated_blocks[0].outermost.error = 900;
	add_function("sure")->from_glob = scene.functions[0].from_glob = true;
	call(add_block(1), 100, 200000, 0);
	estimated_blocks[1] = (struct fst_block_estimate){ .calls = { 500, 9 },
							   .outermost = { 500, 9 },
							   .events = sure };
	analyse();
	assert_has(text(), ">=100");
	assert_has(strstr(scene.text, "sure (app)"), "hot (app)");
	assert_has(scene.text, "some estimates are withheld");
}

/* The scene's probes cost 1000 +- 50 ns a call. */
TEST(a_time_near_the_error_of_the_probes_cost_is_a_bound)
{
	call(add_block(0), 1000, 80, 0);
	analyse();
	assert_has(text(), "<130000 ns   duration_time");
	assert_has(scene.text, "<130 ns");
	assert_has(json(), "\"counter-value\" : \"80000.000000\"");
	assert_has(scene.text, "\"unreliable\" : true");
}

static const char *slowed_by(double probe_ns)
{
	scene.now.totals.probe_time_ns = probe_ns;
	analyse();
	return joined(&scene.results->warnings);
}

TEST(the_slowdown_is_a_factor_of_cpu_time)
{
	call(add_block(0), 100, 200000, 0);
	scene.run.times.elapsed_ns = 50e9;
	assert_string_equal(slowed_by(0.05e9), "");
	assert_has(json(), "\"slowdown\" : 1.053}");
	assert_has(slowed_by(0.17e9), "slowed the command by a factor of about 1.2, in CPU time");
	assert_has(scene.text, "--max-overhead");
	assert_has(slowed_by(0.5e9), "at least 1.8,");
	assert_has(slowed_by(1.2e9), "at least 10.0,");

	/* Hooks without a fence may have cost only half: 1 / (1 - 0.9 * 0.8 / 2) is 1.56. */
	scene.now.totals.unfenced_ns = 0.8e9;
	assert_has(slowed_by(0.8e9), "at least 1.5,");
	scene.now.totals.unfenced_ns = 0;

	scene.run.times.task_clock_ns = 0;
	scene.run.times.most_cpu_ns = 4e9;
	assert_has(slowed_by(0.68e9), "at least 1.2,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(more_than_the_targets_had_is_withheld_in_every_format),
		SCENE_TEST(waiting_and_counts_have_their_ceilings_too),
		SCENE_TEST(no_wait_is_longer_than_its_calls),
		SCENE_TEST(waits_are_shown_above_a_twentieth_of_the_time),
		SCENE_TEST(an_estimate_whose_bar_reaches_the_ceiling_is_lowered_to_it),
		SCENE_TEST(one_impossible_run_spoils_the_mean),
		SCENE_TEST(an_exact_figure_that_is_impossible_takes_its_calls_with_it),
		SCENE_TEST(a_long_call_may_end_in_a_short_interval),
		SCENE_TEST(an_error_over_half_gives_a_bound_and_zero_stays_zero),
		SCENE_TEST(rough_calls_give_those_that_were_seen_and_rank_by_them),
		SCENE_TEST(a_time_near_the_error_of_the_probes_cost_is_a_bound),
		SCENE_TEST(the_slowdown_is_a_factor_of_cpu_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
