// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "scene.h"

#include "funcstat/analyse/statistics.h"
#include "funcstat/measure/fold.h"

TEST(removes_the_probes_cost)
{
	const struct fst_block *block;

	call(add_block(0), 1000, 200000, 3);
	scene.now.totals.probe_time_ns = 2000000;
	block = analyse();
	assert_near(block->calls[FST_ROW_CALLS].value, 1000, 0);
	assert_near(block->rows[DURATION].value, 200e6, 0);
	assert_near(block->rows[DURATION].raw, 201e6, 0);
	assert_near(block->rows[DURATION].per_call.probe_cost, 1000, 0);
	assert_near(block->rows[DURATION].per_call.probe_cost_error, 50, 0);
	assert_near(block->rows[DURATION].per_call.p50, 200000, 0);
	assert_near(block->rows[FAULTS].value, 3000, 0);
	assert_false(block->rows[FAULTS].estimated);
	assert_int_equal(block->rows[BRANCHES].state, FST_ROW_NOT_SUPPORTED);
	assert_near(block->share_pct, 100 * 100.0 / 998, 1e-9);
	assert_int_equal(block->warnings.nr + scene.results->warnings.nr, 0);
}

TEST(drift_widens_the_error_of_times_in_its_own_interval)
{
	struct fst_block_totals *totals = add_block(0);

	call(totals, 1000, 200000, 3);
	charge(totals, CYCLES, 1000, 100, 2000);
	scene.now.totals.drift_hits = 2000;
	scene.now.totals.drift_squares = 2000 * 0.24 * 0.24;
	assert_near(analyse()->rows[DURATION].per_call.probe_cost_error, hypot(50, 120), 1e-9);
	assert_near(analyse()->rows[CYCLES].per_call.probe_cost_error, 50, 1e-9);

	next_interval();
	call(totals, 10, 200000, 3);
	scene.now.totals.drift_hits += 20;
	assert_near(analyse()->rows[DURATION].per_call.probe_cost_error, 50, 1e-9);
}

TEST(adds_back_hidden_instructions)
{
	struct fst_block_totals *totals = add_block(0);

	call(totals, 10, 200000, 0);
	totals->sums[CYCLES].cost = -20;
	assert_near(analyse()->rows[CYCLES].value, 1000020, 0);
}

TEST(clamps_only_the_mean_of_the_runs)
{
	static const int64_t excess[] = { -300, 500 };

	for (size_t i = 0; i < 2; i++) {
		struct fst_block_totals *totals = add_block(0);

		call(totals, 10, 0, 0);
		totals->sums[DURATION].raw += excess[i];
		end_run();
	}
	analyse();
	assert_near(scene.results->blocks->rows[DURATION].value, 100, 0);
	assert_near(scene.results->blocks->rows[DURATION].runs[0], 0, 0);
	assert_true(scene.results->blocks->rows[DURATION].per_call.within_noise);
	assert_has(joined(&scene.results->blocks->warnings), "probes cost more than the function");
	assert_has(scene.text, "measure a caller");
}

TEST(never_goes_negative)
{
	struct fst_block_totals *totals = add_block(0);
	const struct fst_row *row;

	call(totals, 10, 0, 0);
	totals->sums[DURATION].raw -= 300;
	assert_near(fst_sums__total(&totals->sums[DURATION]), -300, 0);
	row = &analyse()->rows[DURATION];
	assert_near(row->value, 0, 0);
	assert_near(row->per_call.mean, 0, 0);
}

TEST(scales_what_is_left_of_a_multiplexed_count)
{
	struct fst_block_totals *totals = add_block(0);
	const struct fst_row *row;

	call(totals, 50, 20, 0);
	call(totals, 50, 60, 0);
	totals->sums[CYCLES].raw = 750;
	totals->sums[CYCLES].cost = 250;
	totals->sums[CYCLES].enabled = 4000;
	totals->sums[CYCLES].running = 1000;
	row = &analyse()->rows[CYCLES];
	assert_near(row->value, 2000, 0);
	assert_near(row->raw, 3000, 0);
	assert_true(row->estimated);
	assert_near(row->coverage, 0.25, 0);
	assert_int_equal(row->running_ns, 1000);
	/* t(99) * 100 calls * a deviation of 10.05 * sqrt(0.75 / 100) */
	assert_near(row->error, 172.7, 0.1);
}

/* 1,000 calls of 100 instructions, with a cost of 2,000. Half were counted, in this much time. */
static const struct fst_row *count_half_the_calls(uint64_t percent_of_time, double cost_error)
{
	struct fst_block_totals *totals;
	struct fst_sums *sums;

	clear_totals();
	totals = add_block(0);
	call(totals, 1000, 200000, 0);
	sums = &totals->sums[CYCLES];
	*sums = (struct fst_sums){};
	charge(totals, CYCLES, 500, 100, 2000);
	sums->calls = 1000;
	sums->enabled = 100000;
	sums->running = 1000 * percent_of_time;
	sums->cost_error = 500 * cost_error;
	return &analyse()->rows[CYCLES];
}

TEST(the_cost_comes_off_before_scaling_and_the_bar_holds_the_truth)
{
	const struct fst_row *row;

	for (uint64_t percent = 49; percent <= 51; percent++) {
		row = count_half_the_calls(percent, 0);
		assert_near(row->value, 100000, 2100);
		assert_near(row->per_call.mean, 100, 2.1);
		assert_near(row->value, 100000, row->error + 1e-6);
	}
	row = count_half_the_calls(70, 0);
	assert_near(row->value, 100000, row->error + 1e-6);
	row = count_half_the_calls(50, 30);
	assert_near(row->error, 30000, 1e-6);
	assert_near(row->per_call.probe_cost_error, 30, 1e-9);
}

TEST(a_counter_that_never_ran_is_not_zero)
{
	struct fst_block_totals *totals = add_block(0);

	call(totals, 10, 200000, 0);
	totals->sums[CYCLES] = (struct fst_sums){ .calls = 10, .enabled = 5000 };
	assert_int_equal(analyse()->rows[CYCLES].state, FST_ROW_NOT_COUNTED);
	assert_string_equal(joined(&scene.results->blocks->warnings),
			    "cycles was not counted: the watchdog has it");
}

TEST(failed_reads_are_not_zero)
{
	struct fst_block_totals *totals = add_block(0);
	const struct fst_block *block;

	call(totals, 80, 200000, 3);
	totals->sums[FAULTS].failed = 20;
	totals->sums[CYCLES] = (struct fst_sums){ .failed = 100 };
	block = analyse();
	assert_near(block->rows[FAULTS].value, 300, 0);
	assert_near(block->rows[FAULTS].per_call.mean, 3, 0);
	assert_near(block->rows[FAULTS].coverage, 0.8, 1e-12);
	assert_true(block->rows[FAULTS].estimated);
	assert_int_equal(block->rows[CYCLES].state, FST_ROW_NOT_COUNTED);
	assert_has(joined(&block->warnings), "page-faults could not be read in 20 of 100 calls");
	assert_has(scene.text, "cycles was not counted: every read of it failed");
}

static int compare_values(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

TEST(percentiles_are_within_a_bucket_of_exact)
{
	static uint64_t values[1000];
	uint64_t seed = 1;

	/* Spread evenly over 2 to 44 powers of two. */
	for (int octaves = 2; octaves <= 44; octaves += 3) {
		const struct fst_per_call *per_call;

		clear_totals();
		add_block(0);
		for (size_t i = 0; i < FST_ARRAY_SIZE(values); i++) {
			seed = seed * 6364136223846793005 + 1442695040888963407;
			values[i] = exp2(octaves * ldexp(seed >> 11, -53));
			call(scene.now.blocks, 1, values[i], 0);
		}
		qsort(values, FST_ARRAY_SIZE(values), sizeof(*values), compare_values);
		per_call = &analyse()->rows[DURATION].per_call;
		assert_near(per_call->min, values[0], 0);
		assert_near(per_call->p50, values[499], 0.016 * values[499]);
		assert_near(per_call->p90, values[899], 0.016 * values[899]);
		assert_near(per_call->p99, values[989], 0.016 * values[989]);
		assert_near(per_call->max, values[999], 0);
	}
}

TEST(names_each_loss)
{
	struct fst_block_totals *totals = add_block(0);
	const struct fst_block *block;

	call(totals, 100, 200000, 0);
	for (size_t i = FST_FIRST_LOSS; i <= FST_LAST_LOSS; i++)
		totals->tallies[i] = 2;
	totals->tallies[FST_CALLS_CUT] = 1;
	totals->tallies[FST_CALLS_MIXED] = 7;
	totals->sums[FAULTS].buckets[0].calls = 60;
	scene.now.totals.probes_missed = 5;
	block = analyse();
	assert_near(block->calls[FST_ROW_LOST].value, 2 * (FST_LAST_LOSS - FST_FIRST_LOSS + 1), 0);
	assert_int_equal(block->warnings.nr, FST_LAST_LOSS - FST_FIRST_LOSS + 1 + 3);
	assert_has(joined(&block->warnings), "2 calls lost");
	assert_has(scene.text, "1 call ended at a tail call");
	assert_has(scene.text, "costs are mixed");
	assert_has(scene.text, "page-faults cover only 60 of 100 calls");
	assert_near(scene.results->probes_missed.value, 5, 0);
	assert_has(joined(&scene.results->warnings), "lower bounds");
}

TEST(calls_that_were_all_lost_have_no_cost)
{
	struct fst_block_totals *totals = add_block(0);

	totals->tallies[FST_CALLS] = totals->tallies[FST_LOST_NO_EXIT] = 3;
	assert_int_equal(analyse()->rows[DURATION].state, FST_ROW_NOT_COUNTED);
}

TEST(says_why_nothing_was_called)
{
	add_block(0);
	assert_int_equal(analyse()->rows[FAULTS].state, FST_ROW_COUNTED);
	assert_has(joined(&scene.results->blocks->warnings), "never called");
	next_interval();
	assert_int_equal(analyse()->warnings.nr, 0);
}

static const struct fst_block *analyse_patched(uint64_t ns)
{
	struct fst_block_totals *totals;

	clear_totals();
	totals = add_block(0);
	scene.contexts[0].is_patched = true;
	call(totals, 100, ns, 0);
	totals->patched_calls = 100;
	return analyse();
}

/* The scene's probes cost 1000 +- 50 ns. */
TEST(a_short_patched_call_is_a_latency_until_it_is_noise)
{
	assert_int_equal(analyse_patched(400)->notes.nr, 0);
	assert_int_equal(scene.results->blocks->warnings.nr, 0);
	assert_has(joined(&analyse_patched(200)->notes), "is its latency");
	assert_int_equal(scene.results->blocks->warnings.nr, 0);
	assert_has(joined(&analyse_patched(40)->warnings), "within the noise");
	assert_int_equal(scene.results->blocks->notes.nr, 0);
}

TEST(a_kernel_function_has_the_probes_of_all_its_clones)
{
	struct fst_context_notes notes = { .kinds = 1 << FST_KIND_KPROBE | 1 << FST_KIND_FENTRY };

	scene.now.totals.notes = (struct fst_attach_notes){ .contexts = &notes, .nr_contexts = 1 };
	call(add_block(0), 100, 200000, 0);
	analyse();
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_JSON }),
		   "\"probe\" : \"fentry+kprobe\"");
}

TEST(a_glob_shares_one_note)
{
	static char *names[] = { "b", "c", "d", "e" };
	const char *text;

	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		struct fst_block_totals *totals = add_block(i + 1);

		add_function(names[i])->from_glob = true;
		call(totals, 100, 200 - i, 0);
		totals->patched_calls = 100;
	}
	analyse();
	text = print(&(struct fst_report){ .format = FST_FORMAT_TEXT });
	assert_has(text, "and 1 more: the time of so short a call");
	assert_lacks(strstr(text, "so short") + 1, "so short");
}

TEST(an_interval_holds_only_its_own_calls)
{
	const struct fst_row *row;

	scene.subject.by_thread = true;
	add_block(0)->id.tid = 20;
	call(&scene.now.blocks[0], 10, 9000000, 1);
	next_interval();
	call(&scene.now.blocks[0], 4, 5000, 2);
	add_block(0)->id.tid = 10;
	strcpy(scene.now.blocks[1].id.comm, "late");
	call(&scene.now.blocks[1], 3, 5000, 2);

	assert_string_equal(analyse()->id.comm, "late");
	assert_int_equal(scene.results->blocks[0].id.tid, 10);
	assert_near(scene.results->blocks[0].rows[FAULTS].value, 6, 0);
	assert_near(scene.results->blocks[1].calls[FST_ROW_CALLS].value, 4, 0);
	row = &scene.results->blocks[1].rows[DURATION];
	assert_near(row->value, 20000, 0);
	assert_near(row->per_call.min, 5000, 0);
	assert_near(row->per_call.max, 5000, 0.03 * 5000);
}

static void call_with_key(uint64_t key, uint64_t calls, uint64_t faults)
{
	struct fst_block_totals *totals = add_block(0);

	totals->id.keys[0] = (struct fst_key){ .kind = FST_KEY_UNSIGNED, .number = key };
	call(totals, calls, 200000, faults);
}

TEST(runs_may_have_different_blocks)
{
	const struct fst_block *blocks;

	call_with_key(10, 10, 1);
	end_run();
	call_with_key(9, 6, 1);
	call_with_key(10, 20, 4);
	end_run();
	add_block(0);
	end_run();
	blocks = analyse();
	assert_int_equal(scene.results->nr_blocks, 2);
	assert_int_equal(blocks[0].id.keys[0].number, 9);
	assert_near(blocks[0].calls[FST_ROW_CALLS].value, 2, 0);
	assert_near(blocks[0].calls[FST_ROW_CALLS].runs[1], 6, 0);
	assert_near(blocks[1].calls[FST_ROW_CALLS].value, 10, 0);
	assert_near(blocks[1].calls[FST_ROW_CALLS].noise_pct, 100 / sqrt(3), 1e-9);
	assert_near(blocks[1].rows[FAULTS].per_call.mean, 3, 0);
	assert_near(blocks[1].rows[FAULTS].per_call.min, 1, 0);
	assert_near(blocks[1].rows[FAULTS].per_call.p50, 4, 0);
}

TEST(estimates_replace_totals_but_not_single_calls)
{
	struct fst_estimate events[NR_EVENTS] = {
		[DURATION] = { 2e8, 1e7 }, [FAULTS] = { 3000, 90 }
	};
	struct fst_block_estimate estimate = { { 1000, 30 }, { 1000, 30 }, .events = events };
	struct fst_estimates estimates = { .coverage = 0.1, .blocks = &estimate };
	const struct fst_block *block;

	call(add_block(0), 100, 200000, 3);
	scene.run.estimates = &estimates;
	block = analyse();
	assert_true(block->calls[FST_ROW_CALLS].estimated);
	assert_near(block->calls[FST_ROW_CALLS].value, 1000, 0);
	assert_near(block->calls[FST_ROW_CALLS].error, 30, 0);
	assert_false(block->calls[FST_ROW_LOST].estimated);
	assert_near(block->rows[FAULTS].value, 3000, 0);
	assert_near(block->rows[FAULTS].coverage, 0.1, 0);
	assert_near(block->rows[FAULTS].per_call.mean, 3, 0);
	assert_near(block->rows[DURATION].raw, 201e6, 0);
}

TEST(identities_sort_as_the_report_does)
{
	static const struct fst_identity sorted[] = {
		{ .cpu = -1, .tid = -1 },
		{ .tid = 9 },
		{ .tid = 10 },
		{ .cpu = 1 },
		{ .keys = { { FST_KEY_SIGNED, { -2 } } } },
		{ .keys = { { FST_KEY_SIGNED, { -11 } } } },
		{ .keys = { { FST_KEY_SIGNED, { 9 } } } },
		{ .keys = { { FST_KEY_SIGNED, { 10 } }, { FST_KEY_TEXT, { .text = "eth9" } } } },
		{ .keys = { { FST_KEY_SIGNED, { 10 } }, { FST_KEY_TEXT, { .text = "eth10" } } } },
		{ .cgroup = "web9", .keys = { { FST_KEY_UNSIGNED, { 1 } } } },
		{ .cgroup = "web9", .keys = { { FST_KEY_UNSIGNED, { UINT64_MAX } } } },
		{ .cgroup = "web10" },
		{ .overflow = true },
		{ .context = 1 },
	};

	for (size_t a = 0; a < FST_ARRAY_SIZE(sorted); a++) {
		for (size_t b = 0; b < FST_ARRAY_SIZE(sorted); b++) {
			int order = fst_identity__compare(&sorted[a], &sorted[b]);

			assert_int_equal(order < 0, a < b);
			assert_int_equal(order > 0, a > b);
		}
	}
}

static long mapped_mib(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return atol(line) * getpagesize() >> 20;
}

/* Each key has two shards, whose calls count 0, 5, 5 and 3, 5. Full histograms would take 920 MiB. */
TEST(many_keys_take_memory_only_for_buckets_in_use)
{
	const size_t nr_keys = 16384;
	static const struct fst_bucket_page pages[] = { {},
							{ { [5] = 2 } },
							{ { [3] = 1, [5] = 1 } } };
	static const struct fst_accumulator accumulators[] = { { .tallies = { 3, 3, 3 } },
							       { .tallies = { 2, 2, 2 } } };
	struct fst_shard *shards = calloc(2 * nr_keys, sizeof(*shards));
	struct fst_totals *totals = calloc(1, sizeof(*totals));
	struct fst_accumulator_sums sums[2][NR_EVENTS];
	long before = mapped_mib();
	const struct fst_row *row;

	for (size_t e = 0; e < NR_EVENTS; e++) {
		sums[0][e] = (struct fst_accumulator_sums){
			.raw = 10, .zeros = 1, .inverted_min = ~5ULL, .max = 5, .pages = { 1 }
		};
		sums[1][e] = (struct fst_accumulator_sums){
			.raw = 8, .inverted_min = ~3ULL, .max = 5, .pages = { 2 }
		};
	}
	for (size_t i = 0; i < 2 * nr_keys; i++) {
		struct fst_identity id = { .keys = { { FST_KEY_UNSIGNED, { i % nr_keys } } } };

		shards[i] = (struct fst_shard){ id, &accumulators[i / nr_keys], sums[i / nr_keys],
						.pages = pages };
	}
	totals->nr_events = NR_EVENTS;
	assert_int_equal(fst_totals__fold(totals, shards, 2 * nr_keys), 0);
	scene.run.totals = totals;
	row = &analyse()[nr_keys - 1].rows[FAULTS];
	assert_true(mapped_mib() - before < 200);
	assert_int_equal(scene.results->nr_blocks, nr_keys);
	assert_near(row->value, 18, 0);
	assert_near(row->per_call.min, 0, 0);
	assert_int_equal(row->per_call.histogram.nr_buckets, 3);
	assert_memory_equal(row->per_call.histogram.buckets,
			    ((struct fst_bucket[]){ { 0, 0, 1 }, { 3, 3, 1 }, { 5, 5, 3 } }),
			    3 * sizeof(struct fst_bucket));
	fst_totals__delete(totals);
	free(shards);
}

TEST(student_quantiles_match_the_tables)
{
	assert_near(fst_student_95(1), 12.706, 0.001);
	assert_near(fst_student_95(4), 2.776, 0.001);
	assert_near(fst_student_95(5), 2.571, 0.003);
	assert_near(fst_student_95(30), 2.042, 0.001);
	assert_near(fst_student_95(INFINITY), 1.960, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(removes_the_probes_cost),
		SCENE_TEST(drift_widens_the_error_of_times_in_its_own_interval),
		SCENE_TEST(adds_back_hidden_instructions),
		SCENE_TEST(clamps_only_the_mean_of_the_runs),
		SCENE_TEST(never_goes_negative),
		SCENE_TEST(scales_what_is_left_of_a_multiplexed_count),
		SCENE_TEST(the_cost_comes_off_before_scaling_and_the_bar_holds_the_truth),
		SCENE_TEST(a_counter_that_never_ran_is_not_zero),
		SCENE_TEST(failed_reads_are_not_zero),
		SCENE_TEST(percentiles_are_within_a_bucket_of_exact),
		SCENE_TEST(names_each_loss),
		SCENE_TEST(calls_that_were_all_lost_have_no_cost),
		SCENE_TEST(says_why_nothing_was_called),
		SCENE_TEST(a_short_patched_call_is_a_latency_until_it_is_noise),
		SCENE_TEST(a_kernel_function_has_the_probes_of_all_its_clones),
		SCENE_TEST(a_glob_shares_one_note),
		SCENE_TEST(an_interval_holds_only_its_own_calls),
		SCENE_TEST(runs_may_have_different_blocks),
		SCENE_TEST(estimates_replace_totals_but_not_single_calls),
		SCENE_TEST(identities_sort_as_the_report_does),
		SCENE_TEST(many_keys_take_memory_only_for_buckets_in_use),
		SCENE_TEST(student_quantiles_match_the_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
