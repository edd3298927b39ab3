// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scene.h"

#include "funcstat/diff/compare.h"

/* Never regenerate it: it stands for the reports that users have kept. */
#define FORMAT_1 "tests/fixtures/report-format-1.json"

static struct {
	char *texts[FST_NR_SIDES];
	struct fst_saved *saved[FST_NR_SIDES];
	struct fst_comparison *comparison;
} diff;

static void forget_comparison(void)
{
	fst_comparison__delete(diff.comparison);
	diff.comparison = NULL;
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_saved__delete(diff.saved[i]);
		diff.saved[i] = NULL;
	}
	scene.log[0] = '\0';
}

static int teardown(void **state)
{
	forget_comparison();
	free(diff.texts[FST_OLD]);
	free(diff.texts[FST_NEW]);
	memset(&diff, 0, sizeof(diff));
	return scene_teardown(state);
}

static void append_text(enum fst_side side, const char *text)
{
	char *before = diff.texts[side];

	assert_true(asprintf(&diff.texts[side], "%s%s", before ?: "", text) >= 0);
	free(before);
}

/* Appends a report of the scene, and empties its totals. */
static void save(enum fst_side side)
{
	analyse();
	append_text(side, print(&(struct fst_report){ .format = FST_FORMAT_JSON }));
	clear_totals();
}

static void replace(enum fst_side side, const char *from, const char *to)
{
	FILE *out = open_text();
	const char *rest = diff.texts[side];

	assert_has(rest, from);
	for (const char *found; (found = strstr(rest, from)); rest = found + strlen(from))
		fprintf(out, "%.*s%s", (int)(found - rest), rest, to);
	fputs(rest, out);
	fclose(out);
	free(diff.texts[side]);
	diff.texts[side] = strdup(scene.text);
}

static int read_bytes(enum fst_side side, const char *bytes, size_t size)
{
	int fd = memfd_create("report", MFD_CLOEXEC), err;
	char path[32];

	assert_int_equal(write(fd, bytes, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	err = fst_saved__read(path, &diff.saved[side]);
	close(fd);
	return err;
}

/* Returns the number of regressions, or a negative errno. */
static int compare(const char *limit_text)
{
	struct fst_limit limit = {};
	int err = 0;

	forget_comparison();
	for (size_t i = 0; !err && i < FST_NR_SIDES; i++)
		err = read_bytes(i, diff.texts[i], strlen(diff.texts[i]));
	if (!err && limit_text)
		err = fst_limit__parse(limit_text, &limit);
	err = err   ?:
		      fst_comparison__new(diff.saved[FST_OLD], diff.saved[FST_NEW], &limit,
					  !!limit_text, &diff.comparison);
	free(limit.event);
	return err ?: (int)diff.comparison->nr_failures;
}

static const struct fst_row_change *row(size_t function, const char *event)
{
	const struct fst_function_change *change = &diff.comparison->functions[function];
	size_t i = 0;

	while (i < change->nr_rows && strcmp(change->rows[i].rows[FST_NEW]->quantity.name, event))
		i++;
	assert_true(i < change->nr_rows);
	return &change->rows[i];
}

static const char *printed(int (*print_as)(const struct fst_comparison *, FILE *))
{
	FILE *out = open_text();

	assert_int_equal(print_as(diff.comparison, out), 0);
	fclose(out);
	return scene.text;
}

static void save_calls(enum fst_side side, uint64_t calls, uint64_t ns, uint64_t faults)
{
	call(add_block(0), calls, ns, faults);
	save(side);
}

/* Three runs, `spread` apart. */
static void save_runs(enum fst_side side, uint64_t ns, uint64_t spread)
{
	for (int i = -1; i <= 1; i++) {
		call(add_block(0), 100, ns + i * spread, 3);
		end_run();
	}
	save(side);
}

TEST(limits_the_mean_per_call)
{
	save_calls(FST_OLD, 100, 200000, 4);
	save_calls(FST_NEW, 300, 200000, 5);
	assert_int_equal(compare(NULL), 0);
	assert_near(row(0, "page-faults")->changes[FST_MEAN].pct, 25, 1e-9);
	assert_near(row(0, "page-faults")->changes[FST_TOTAL].pct, 275, 1e-9);
	assert_int_equal(compare("duration=0"), 0);
	assert_int_equal(compare("25"), 0);
	assert_int_equal(compare("calls=150"), 1);
	assert_int_equal(compare("24.9%"), 1);
	assert_has(printed(fst_comparison__print_text),
		   "   page-faults               4        5   +25.0%     0.5%         400"
		   "      1500  +275.0%  REGRESSION, above 24.9%\n");
	assert_has(printed(fst_comparison__print_json),
		   "\"per-call\" : {\"old\" : 4, \"new\" : 5, \"change-pcnt\" : 25, "
		   "\"margin\" : 0.02, \"verdict\" : \"worse\"}");
}

TEST(a_limit_with_nothing_to_judge_is_bad_input)
{
	static const char *const limits[] = { "branches=5", "",	       "=5",	     "x",
					      "-1",	    "cycles=", "nan",	     "2,5",
					      "p95:5",	    "total:",  "p50:calls=5" };

	save_calls(FST_OLD, 100, 200000, 4);
	save_calls(FST_NEW, 100, 200000, 4);
	for (size_t i = 0; i < FST_ARRAY_SIZE(limits); i++) {
		assert_int_equal(compare(limits[i]), -EINVAL);
		assert_has(scene.log, "--fail-above");
	}
	replace(FST_NEW, "\"hot\"", "\"other\"");
	assert_int_equal(compare("5"), -EINVAL);
}

TEST(limits_the_total)
{
	save_calls(FST_OLD, 100, 200000, 4);
	save_calls(FST_NEW, 1000, 200000, 4);
	assert_int_equal(compare("page-faults=5"), 0);
	assert_int_equal(compare("total:page-faults=900"), 0);
	assert_int_equal(compare("total:page-faults=899"), 1);
	assert_has(printed(fst_comparison__print_text), "+900.0%  REGRESSION, total above 899%\n");
}

TEST(limits_percentiles)
{
	save_calls(FST_OLD, 1000, 200000, 4);
	call(add_block(0), 950, 200000, 3);
	call(scene.now.blocks, 50, 2000000, 23);
	save(FST_NEW);
	assert_int_equal(compare("page-faults=0"), 0);
	assert_int_equal(compare("min:page-faults=0"), 0);
	assert_near(row(0, "page-faults")->changes[FST_MIN].pct, -25, 0);
	assert_int_equal(compare("p90:duration=5"), 0);
	assert_int_equal(diff.comparison->outcome, FST_PASSED);
	assert_int_equal(compare("p99:duration=5"), 1);
	assert_int_equal(compare("p99:page-faults=400"), 1);
	assert_has(printed(fst_comparison__print_text),
		   "page-faults p99              4       23  +475.0%");
	assert_has(printed(fst_comparison__print_json), "\"p99\" : {\"old\" : 4, \"new\" : 23,");
}

TEST(the_step_from_one_bucket_to_the_next_is_no_regression)
{
	for (enum fst_side side = 0; side < FST_NR_SIDES; side++) {
		call(add_block(0), 1, 100000, 0);
		call(scene.now.blocks, 98, 135167 + side, 0);
		call(scene.now.blocks, 1, 200000, 0);
		save(side);
	}
	assert_int_equal(compare("p50:duration=1"), 0);
	assert_near(row(0, "duration_time")->changes[FST_P50].pct, 3.1, 0.1);
	assert_int_equal(diff.comparison->outcome, FST_INCONCLUSIVE);
}

TEST(an_unreliable_row_is_not_judged)
{
	save_calls(FST_OLD, 100, 200000, 4);
	save_calls(FST_NEW, 100, 200000, 77);
	replace(FST_NEW, "\"page-faults\",", "\"page-faults\", \"unreliable\" : true,");
	assert_int_equal(compare("page-faults=5"), 0);
	assert_int_equal(diff.comparison->outcome, FST_INCONCLUSIVE);
	assert_has(printed(fst_comparison__print_text), "<unreliable>");
	assert_lacks(scene.text, "77");
	assert_true(diff.comparison->is_sure);
}

/* The machine's speed swings by a half, and a neighbour triples one new run in eight. */
static void save_pairs(double factor)
{
	for (enum fst_side side = 0; side < FST_NR_SIDES; side++) {
		free(diff.texts[side]);
		diff.texts[side] = NULL;
		for (int i = 0; i < 16; i++) {
			double ns = 1e6 * (1 + i % 6 / 10.0) + 1000 * (i * (side + 2) % 5);

			save_calls(side, 100, side ? ns * factor * (i % 8 ? 1 : 3) : ns, 3);
		}
		replace(side, "\"corrected\"", "\"pairing\" : \"1\", \"corrected\"");
	}
}

TEST(pairs_resist_drift_and_a_neighbour)
{
	save_pairs(1.03);
	assert_int_equal(compare("task-clock=1.5"), 1);
	assert_near(row(0, "task-clock")->changes[FST_MEAN].pct, 3, 0.3);
	assert_true(diff.comparison->is_sure);
	replace(FST_OLD, "\"mean\" : 0.5,", "\"mean\" : 0.5, \"unreliable\" : true,");
	assert_int_equal(compare("task-clock=1.5"), 1);
	replace(FST_NEW, "\"pairing\" : \"1\"", "\"pairing\" : \"2\"");
	assert_int_equal(compare("task-clock=1.5"), 0);
	assert_int_equal(diff.comparison->outcome, FST_INCONCLUSIVE);

	save_pairs(1);
	assert_int_equal(compare("1.5"), 0);
	assert_int_equal(diff.comparison->outcome, FST_PASSED);
	assert_true(row(0, "task-clock")->changes[FST_MEAN].is_noise);
	assert_int_equal(compare("0.1"), 0);
	assert_false(diff.comparison->is_sure);
}

TEST(markdown_keeps_names_as_text)
{
	scene.functions[0].name = "operator|<b>*a*_`[x](y)\n";
	save_calls(FST_OLD, 100, 200000, 4);
	save_calls(FST_NEW, 100, 200000, 5);
	assert_int_equal(compare("page-faults=5"), 1);
	assert_has(
		printed(fst_comparison__print_markdown),
		"| operator\\|&lt;b&gt;\\*a\\*\\_\\`\\[x\\](y)\\x0a | page-faults | 4 | 5 | +25.0% |");
	assert_has(scene.text, "**1 regression above the limit**\n\n| function | event |");
	assert_has(scene.text, "| verdict |\n|---|---|--:|");
}

TEST(runs_give_welchs_interval)
{
	save_runs(FST_OLD, 1000000, 100000);
	save_runs(FST_NEW, 1200000, 100000);
	assert_int_equal(compare("5"), 0);
	/* t(4) * 100 us * sqrt(2 / 3) */
	assert_near(row(0, "duration_time")->changes[FST_MEAN].margin, 226660, 100);
	assert_true(row(0, "duration_time")->changes[FST_MEAN].is_noise);
	assert_int_equal(diff.comparison->outcome, FST_INCONCLUSIVE);
	assert_has(printed(fst_comparison__print_text), "+20.0%  inconclusive\n");
	assert_lacks(scene.text, "no regression");
	assert_int_equal(compare("50"), 0);
	assert_int_equal(diff.comparison->outcome, FST_PASSED);
	assert_has(printed(fst_comparison__print_text), "+20.0%  noise\n");

	diff.texts[FST_NEW][0] = '\0';
	save_runs(FST_NEW, 1200000, 1000);
	diff.texts[FST_OLD][0] = '\0';
	save_runs(FST_OLD, 1000000, 1000);
	assert_int_equal(compare("task-clock=5"), 1);
}

TEST(appended_reports_are_runs)
{
	save_runs(FST_OLD, 1000000, 100000);
	for (uint64_t ns = 900000; ns <= 1100000; ns += 100000) {
		append_text(FST_NEW, "# started on some day\n\n");
		save_calls(FST_NEW, 100, ns, 3);
	}
	assert_int_equal(compare("0"), 0);
	assert_int_equal(diff.saved[FST_NEW]->nr_runs, 3);
	assert_near(row(0, "duration_time")->changes[FST_MEAN].pct, 0, 0);
	assert_near(row(0, "duration_time")->changes[FST_MEAN].margin, 226660, 100);
}

TEST(in_single_runs_one_slow_call_and_one_stray_fault_are_noise)
{
	save_calls(FST_OLD, 100, 200000, 0);
	call(add_block(0), 99, 200000, 0);
	call(scene.now.blocks, 1, 20000000, 1);
	save(FST_NEW);
	assert_int_equal(compare("duration=5"), 0);
	assert_near(row(0, "duration_time")->changes[FST_MEAN].pct, 99, 1e-9);
	assert_int_equal(compare("page-faults=5"), 0);
	assert_has(joined(&diff.comparison->warnings), "-r 5");

	diff.texts[FST_NEW][0] = '\0';
	call(add_block(0), 99, 400000, 1);
	call(scene.now.blocks, 1, 20000000, 1);
	save(FST_NEW);
	assert_int_equal(compare("duration=5"), 1);
	assert_int_equal(compare("page-faults=5"), 1);
}

TEST(intervals_and_threads_add_up_and_a_summary_is_not_added_again)
{
	struct fst_report report = { .format = FST_FORMAT_JSON };

	save_calls(FST_OLD, 40, 200000, 2);
	scene.subject.by_thread = true;
	add_block(0)->id.tid = 1;
	add_block(0)->id.tid = 2;
	for (uint64_t faults = 0; faults <= 4; faults += 4) {
		next_interval();
		call(&scene.now.blocks[0], 5, 200000, faults);
		call(&scene.now.blocks[1], 15, 200000, faults);
		analyse();
		append_text(FST_NEW, print(&report));
	}
	for (int with_summary = 0; with_summary < 2; with_summary++) {
		assert_int_equal(compare("0"), 0);
		assert_near(row(0, "calls")->changes[FST_TOTAL].values[FST_NEW], 40, 0);
		assert_near(row(0, "page-faults")->changes[FST_MEAN].values[FST_NEW], 2, 0);
		assert_int_equal(row(0, "page-faults")->rows[FST_NEW]->histogram.calls, 40);
		scene.run.since = NULL;
		scene.run.is_interval = false;
		analyse();
		append_text(FST_NEW, print(&report));
	}
}

static void save_build(enum fst_side side, char *object, char *keys[2], char *own)
{
	scene.plan.nr_contexts = 0;
	add_function("twin")->key = keys[0];
	add_function("twin")->key = keys[1];
	add_function("hot");
	add_function(own);
	for (size_t i = 0; i < scene.plan.nr_contexts; i++) {
		scene.functions[i].object_name = object;
		call(add_block(i), 10, 200000, i + 1);
	}
	save(side);
}

TEST(functions_are_found_again_after_a_rebuild)
{
	save_build(FST_OLD, "app-1", (char *[]){ "0x900", "0x1000" }, "gone");
	save_build(FST_NEW, "app-2", (char *[]){ "0x1000", "0x1100" }, "added");
	assert_int_equal(compare("0"), 0);
	assert_int_equal(diff.comparison->nr_functions, 5);
	assert_string_equal(joined(&diff.comparison->vanished), "gone");
	for (size_t i = 0; i < 3; i++)
		assert_near(row(i, "page-faults")->changes[FST_MEAN].values[FST_OLD], i + 1, 0);
	assert_has(printed(fst_comparison__print_text), "only in the old report: gone (app-1)\n");
	assert_has(scene.text, "only in the new report: added (app-2)\n");
	assert_has(scene.text, "known only by its address");
}

TEST(different_keys_are_different_things)
{
	save_build(FST_OLD, "app", (char *[]){ "a.c", "b.c" }, "same");
	save_build(FST_NEW, "app", (char *[]){ "b.c", "c.c" }, "same");
	assert_int_equal(compare(NULL), 0);
	assert_near(row(0, "page-faults")->changes[FST_MEAN].pct, -50, 0);
	assert_null(diff.comparison->functions[1].sides[FST_OLD]);
}

TEST(a_cgroup_and_a_key_match_even_where_they_were_saved_as_one)
{
	for (enum fst_side side = 0; side < FST_NR_SIDES; side++) {
		call_in_two_cgroups();
		save(side);
	}
	replace(FST_OLD, "\"0\", \"cgroup\" : \"a\"", "\"a 0\", \"cgroup\" : \"a 0\"");
	replace(FST_OLD, "\"0\", \"cgroup\" : \"b\"", "\"b 0\", \"cgroup\" : \"b 0\"");
	assert_int_equal(compare("0"), 0);
	assert_int_equal(diff.comparison->nr_functions, 2);
	for (size_t i = 0; i < 2; i++) {
		assert_near(row(i, "page-faults")->changes[FST_MEAN].values[FST_OLD], i + 1, 0);
		assert_near(row(i, "page-faults")->changes[FST_MEAN].values[FST_NEW], i + 1, 0);
	}
	assert_has(printed(fst_comparison__print_json), "\"key\" : \"0\", \"cgroup\" : \"b\"");
	assert_has(printed(fst_comparison__print_text), "(kernel, 0, cgroup b):");
	assert_lacks(scene.text, "address");
}

TEST(untidy_files_read_like_clean_ones)
{
	static const char *const changes[][2] = {
		{ "\n", "\r\n" },
		{ "\n", "\r" },
		{ "\n", "\n\n \t\n" },
		{ "\n", "\nnoise \xff\n{\"level\": 1}\n{\"function\": 2}\n{oops\n" },
		{ "\n{", "\n42%... {" },
		{ "{\"funcstat-format", "\xef\xbb\xbf{\"funcstat-format" },
		{ ".", "," },
		{ " : ", ":" },
		{ "\n", "" },
	};

	call(add_block(0), 7, 200000, 3);
	call(scene.now.blocks, 1, 300000, 4);
	save(FST_OLD);
	for (size_t i = 0; i < FST_ARRAY_SIZE(changes); i++) {
		free(diff.texts[FST_NEW]);
		diff.texts[FST_NEW] = strdup(diff.texts[FST_OLD]);
		replace(FST_NEW, changes[i][0], changes[i][1]);
		assert_int_equal(compare("0"), 0);
		assert_near(row(0, "page-faults")->changes[FST_MEAN].values[FST_NEW], 3.125, 0);
		assert_near(row(0, "task-clock")->changes[FST_TOTAL].values[FST_NEW], 850000, 1e-6);
		assert_near(row(0, "task-clock")->rows[FST_NEW]->histogram.buckets[0].low, 98304,
			    0);
	}
}

TEST(reads_utf16)
{
	static char wide[16384] = "\xff\xfe";
	size_t length;

	scene.functions[0].name = "caf?";
	save_calls(FST_OLD, 1, 200000, 3);
	length = strlen(diff.texts[FST_OLD]);
	assert_true(2 * length + 2 < sizeof(wide));
	for (size_t i = 0; i < length; i++)
		wide[2 + 2 * i] = diff.texts[FST_OLD][i] == '?' ? '\xe9' : diff.texts[FST_OLD][i];
	assert_int_equal(read_bytes(FST_OLD, wide, 2 + 2 * length), 0);
	assert_string_equal(diff.saved[FST_OLD]->functions[0].name, "caf\xc3\xa9");
}

TEST(every_truncation_is_an_error_with_its_line)
{
	size_t line = 1;

	save_calls(FST_OLD, 8, 200000, 3);
	for (size_t size = 1; size + 1 < strlen(diff.texts[FST_OLD]); size++) {
		char expected[32];

		snprintf(expected, sizeof(expected), "line %zu", line);
		forget_comparison();
		assert_int_equal(read_bytes(FST_OLD, diff.texts[FST_OLD], size), -EINVAL);
		assert_has(scene.log, expected);
		line += diff.texts[FST_OLD][size - 1] == '\n';
	}
}

TEST(damage_is_named)
{
	static const char *const changes[][3] = {
		{ "-format\" : 1", "-format\" : 2", "line 1: the report has format 2" },
		{ "\"24.000000\"", "\"2,400\"", "line 9: \"counter-value\" is not a count" },
		{ "\"24.000000\"", "\"-24\"", "line 9: \"counter-value\" is not a count" },
		{ "[[3, 3, 8]]", "[[3, 1e99]]", "line 9: the histogram" },
		{ "\"event\" : \"page-faults\"", "\"event\" : 3", "line 9: \"event\"" },
		{ "\"page-faults\",", "\"page-faults\" oops", "line 9 is truncated or damaged" },
		{ "funcstat-format", "other", "line 2: a row comes before the header" },
	};

	save_calls(FST_OLD, 8, 200000, 3);
	for (size_t i = 0; i < FST_ARRAY_SIZE(changes); i++) {
		free(diff.texts[FST_NEW]);
		diff.texts[FST_NEW] = strdup(diff.texts[FST_OLD]);
		replace(FST_NEW, changes[i][0], changes[i][1]);
		assert_int_equal(compare(NULL), -EINVAL);
		assert_has(scene.log, changes[i][2]);
	}
}

TEST(a_report_of_format_1_always_opens)
{
	assert_int_equal(fst_saved__read(FORMAT_1, &diff.saved[FST_OLD]), 0);
	assert_int_equal(fst_comparison__new(diff.saved[FST_OLD], diff.saved[FST_OLD], NULL, 0,
					     &diff.comparison),
			 0);
	assert_string_equal(diff.saved[FST_OLD]->functions[0].name, "hot");
	assert_int_equal(diff.saved[FST_OLD]->nr_runs, 3);
	assert_near(row(0, "calls")->changes[FST_TOTAL].values[FST_OLD], 100, 0);
	assert_near(row(0, "page-faults")->changes[FST_MEAN].values[FST_OLD], 3, 0);
	assert_int_equal(row(0, "duration_time")->rows[FST_OLD]->histogram.calls, 300);
}

#define DIFF_TEST(test) cmocka_unit_test_setup_teardown(test, scene_setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		DIFF_TEST(limits_the_mean_per_call),
		DIFF_TEST(a_limit_with_nothing_to_judge_is_bad_input),
		DIFF_TEST(limits_the_total),
		DIFF_TEST(limits_percentiles),
		DIFF_TEST(the_step_from_one_bucket_to_the_next_is_no_regression),
		DIFF_TEST(an_unreliable_row_is_not_judged),
		DIFF_TEST(pairs_resist_drift_and_a_neighbour),
		DIFF_TEST(markdown_keeps_names_as_text),
		DIFF_TEST(runs_give_welchs_interval),
		DIFF_TEST(appended_reports_are_runs),
		DIFF_TEST(in_single_runs_one_slow_call_and_one_stray_fault_are_noise),
		DIFF_TEST(intervals_and_threads_add_up_and_a_summary_is_not_added_again),
		DIFF_TEST(functions_are_found_again_after_a_rebuild),
		DIFF_TEST(different_keys_are_different_things),
		DIFF_TEST(a_cgroup_and_a_key_match_even_where_they_were_saved_as_one),
		DIFF_TEST(untidy_files_read_like_clean_ones),
		DIFF_TEST(reads_utf16),
		DIFF_TEST(every_truncation_is_an_error_with_its_line),
		DIFF_TEST(damage_is_named),
		DIFF_TEST(a_report_of_format_1_always_opens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
