// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

#include "scene.h"

#include "funcstat/report/format.h"

#define HOSTILE "a\"b,c\033[2J<i>\xff\n"

static struct fst_block *usual_block(void)
{
	struct fst_block_totals *totals = add_block(0);
	struct fst_block *block;

	call(totals, 990, 200000, 3);
	call(totals, 10, 1200000, 8);
	block = analyse();
	assert_int_equal(fst_row__add_metric(&block->rows[CYCLES], 1, 3, "GHz"), 0);
	assert_int_equal(fst_row__add_metric(&block->rows[CYCLES], 12.5, 1, "%  stalled"), 0);
	return block;
}

TEST(text_is_a_perf_stat_block)
{
	usual_block();
	assert_string_equal(
		print(&(struct fst_report){}),
		"\n"
		" Performance counter stats for 'hot' (app) in './app input':\n"
		"\n"
		"              1000      calls\n"
		"         210000000 ns   duration_time\n"
		"            105.00 msec task-clock            #   10.5% of the command\n"
		"              3050      page-faults\n"
		"         105000000      cycles                #    1.000 GHz\n"
		"                                              #   12.5%  stalled\n"
		"   <not supported>      branches\n"
		"\n"
		"   per call           mean        min        p50        p99        max    probe cost removed\n"
		"   duration         210 us     200 us     200 us     200 us    1.20 ms    1.00 us +- 0.05\n"
		"   task-clock       105 us     100 us     100 us     100 us     600 us    1.00 us +- 0.05\n"
		"   page-faults        3.05          3          3          3          8\n"
		"   cycles           105000     100000     100176     100176     600000\n"
		"\n"
		"       2.000000000 seconds time elapsed\n"
		"\n"
		"       0.900000000 seconds user\n"
		"       0.100000000 seconds sys\n"
		"\n");
}

TEST(text_labels_whatever_is_not_exact)
{
	struct fst_block_totals *totals = add_block(0);

	call(totals, 10, 0, 3);
	totals->tallies[FST_CALLS] += 5;
	totals->tallies[FST_CALLS_UNWOUND] = 2;
	totals->sums[FAULTS].failed = 10;
	scene.now.totals.probes_missed = 4;
	analyse();
	assert_has(print(&(struct fst_report){}), "10      calls-outermost\n");
	assert_has(scene.text, "2      calls-unwound\n");
	assert_lacks(scene.text, "calls-lost");
	assert_has(scene.text, "(50.00%)  estimated, +- 0.0%");
	assert_has(scene.text, "within the noise");
	assert_has(scene.text, "4      probes-missed\n");
	assert_has(scene.text, "warning: 4 probes were missed");
}

TEST(csv_has_perfs_columns_after_ours)
{
	usual_block();
	assert_string_equal(
		print(&(struct fst_report){ .format = FST_FORMAT_CSV, .separator = "," }),
		"hot,app,,1000,,calls,2000000000,100.00,,\n"
		"hot,app,,1000,,calls-outermost,2000000000,100.00,,\n"
		"hot,app,,0,,calls-unwound,2000000000,100.00,,\n"
		"hot,app,,0,,calls-unfinished,2000000000,100.00,,\n"
		"hot,app,,0,,calls-lost,2000000000,100.00,,\n"
		"hot,app,,210000000,ns,duration_time,211000000,100.00,,\n"
		"hot,app,,105.00,msec,task-clock,106000000,100.00,10.5,% of the command\n"
		"hot,app,,3050,,page-faults,106000000,100.00,,\n"
		"hot,app,,105000000,,cycles,106000000,100.00,1.000,GHz\n"
		"hot,app,,,,,,,12.5,%  stalled\n"
		"hot,app,,<not supported>,,branches,0,100.00,,\n"
		",,,0,,probes-missed,2000000000,100.00,,\n");
}

TEST(csv_intervals_are_followed_by_a_summary)
{
	struct fst_report report = { .format = FST_FORMAT_CSV, .separator = ";" };

	scene.subject.by_cpu = true;
	next_interval();
	add_block(0)->id.cpu = 3;
	call(scene.now.blocks, 5, 200000, 1);
	scene.now.blocks->tallies[FST_CALLS_CUT] = 1;
	analyse();
	assert_has(print(&report), "hot;app;;1.000000007;CPU3;5;;calls;");
	assert_has(scene.text, ";;;1.000000007;;0;;probes-missed;");
	assert_lacks(scene.text, "tail call");
	assert_has(scene.log, "hot: 1 call ended at a tail call");
	scene.log[0] = '\0';
	print(&report);
	assert_string_equal(scene.log, "");

	scene.run.is_interval = false;
	analyse();
	assert_has(print(&report), "hot;app;;summary;CPU3;5;;calls;");
	report.no_csv_summary = true;
	assert_has(print(&report), "hot;app;;CPU3;5;;calls;");
}

TEST(json_has_perfs_keys_and_ours)
{
	struct fst_report report = { .format = FST_FORMAT_JSON };

	usual_block();
	assert_has(print(&report), "{\"funcstat-format\" : 1, ");
	assert_has(scene.text, "\"command\" : \"./app input\", \"machine\" : {\"host\" : \"box\"");
	assert_has(
		scene.text,
		"{\"function\" : \"hot\", \"object\" : \"app\", \"counter-value\" : \"105.000000\", "
		"\"unit\" : \"msec\", \"event\" : \"task-clock\", \"event-runtime\" : 106000000, "
		"\"pcnt-running\" : 100.00, \"metric-value\" : \"10.500000\", "
		"\"metric-unit\" : \"% of the command\", \"raw-value\" : 106, \"probe-cost\" : 0.001, "
		"\"probe-cost-error\" : 5e-05, \"mean\" : 0.105, \"min\" : 0.1, \"p50\" : 0.1001755, "
		"\"p90\" : 0.1001755, \"p99\" : 0.1001755, \"max\" : 0.6, "
		"\"histogram\" : [[0.098304, 0.100351, 990], [0.589824, 0.606207, 10]]}\n");
	assert_has(scene.text, "\"metric-unit\" : \"\", \"warnings\" : []}\n");
	assert_lacks(scene.text, "stops-unmatched");
	assert_lacks(print(&report), "funcstat-format");
}

TEST(a_pair_has_a_row_of_unmatched_stops)
{
	struct fst_pair pair = { .name = "a:b..c:d" };
	struct fst_block_totals *totals = add_block(0);

	scene.contexts[0] = (struct fst_context){ .pair = &pair };
	scene.subject.by_cgroup = true;
	totals->id.cgroup = "web";
	totals->tallies[FST_STOPS_UNMATCHED] = 7;
	analyse();
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_CSV, .separator = "," }),
		   "a:b..c:d,kernel,web,7,,stops-unmatched,web,");
}

TEST(a_cgroup_and_a_key_have_a_field_each)
{
	struct fst_report csv = { .format = FST_FORMAT_CSV, .separator = "," };

	call_in_two_cgroups();
	analyse();
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_JSON }),
		   "\"key\" : \"0\", \"cgroup\" : \"b\", \"counter-value\" : \"20.000000\"");
	assert_has(print(&(struct fst_report){}), "(kernel, 0, cgroup a) in");
	assert_has(scene.text, "(kernel, 0, cgroup b) in");
	assert_has(print(&csv), "a:b..c:d,kernel,0,20,,page-faults,b,");
	csv.metric_only = true;
	assert_string_equal(print(&csv), "function,object,key,cgroup,% of the command,\n"
					 "a:b..c:d,kernel,0,a,0.1,\n"
					 "a:b..c:d,kernel,0,b,0.1,\n");
}

TEST(repeated_runs_show_their_spread)
{
	for (uint64_t calls = 90; calls <= 110; calls += 20) {
		call(add_block(0), calls, 200000, 1);
		scene.run.times.elapsed_ns = calls * 10000000;
		end_run();
	}
	analyse();
	assert_has(print(&(struct fst_report){ .run_table = true }), "input' (2 runs):");
	assert_has(scene.text, "( +- 10.00% )");
	assert_has(scene.text,
		   "     2        110    22.0 ms     11.0 ms          110   11000000\n");
	assert_has(scene.text, "1.10 (+0.10) ###\n");
	assert_has(scene.text, "1.00 +- 0.10 seconds time elapsed");
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_CSV, .separator = "," }),
		   "hot,app,,100,,calls,10.00%,1000000000,100.00,,\n");
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_JSON }),
		   "\"runs\" : [90, 110]");
	assert_has(scene.text, "\"variance\" : 10.00");
}

TEST(globs_make_a_table_by_cost)
{
	scene.functions[0].from_glob = true;
	add_function("idle")->from_glob = true;
	add_function("dear")->from_glob = true;
	call(add_block(0), 100, 200000, 0);
	add_block(1);
	call(add_block(2), 2, 400000000, 0);
	assert_int_equal(fst_strings__add(&scene.plan.left_out, "odd: undecodable"), 0);
	analyse();
	fst_strings__exit(&scene.plan.left_out);
	assert_has(
		print(&(struct fst_report){}),
		" Performance counter stats for 3 functions in './app input':\n"
		"\n"
		"   function    share  calls  task-clock  task-clock/call  task-clock p99  duration     cycles\n"
		"   dear (app)  40.0%      2      400 ms           200 ms          200 ms    800 ms  400000000\n"
		"   hot (app)    1.0%    100     10.0 ms           100 us          100 us   20.0 ms   10000000\n"
		"\n"
		"   1 never called");
	assert_has(scene.text, "left out: odd: undecodable\n");
	assert_has(print(&(struct fst_report){ .format = FST_FORMAT_JSON }), "\"idle\"");
	assert_has(scene.text, "\"left-out\" : [\"odd: undecodable\"]");
}

TEST(hist_draws_the_chosen_event)
{
	struct fst_report report = { .hist = true, .hist_event = "page-faults" };

	usual_block();
	assert_int_equal(fst_report__check(&report, scene_events, NR_EVENTS), 0);
	assert_has(
		print(&report),
		"   page-faults per call of hot: p50 3, p90 3, p99 3\n"
		"         from          to       calls\n"
		"            3           3         990  ########################################\n"
		"            4           7           0\n"
		"            8           8          10  #\n");
	report.hist_event = "cs";
	assert_int_equal(fst_report__check(&report, scene_events, NR_EVENTS), -EINVAL);
	assert_has(scene.log, "choose from duration_time, task-clock, page-faults, cycles\n");
	report.hist_event = "branches";
	assert_int_equal(fst_report__check(&report, scene_events, NR_EVENTS), -EINVAL);
}

TEST(metric_only_has_no_counts)
{
	struct fst_report report = { .metric_only = true };

	usual_block();
	assert_has(print(&report), "   % of the command           GHz    %  stalled  function\n"
				   "               10.5         1.000          12.5  hot\n");
	report = (struct fst_report){ .metric_only = true,
				      .format = FST_FORMAT_CSV,
				      .separator = "," };
	assert_string_equal(print(&report), "function,object,key,% of the command,GHz,%  stalled,\n"
					    "hot,app,,10.5,1.000,12.5,\n");
	assert_string_equal(print(&report), "hot,app,,10.5,1.000,12.5,\n");
	report = (struct fst_report){ .metric_only = true, .format = FST_FORMAT_JSON };
	assert_has(print(&report), "\"GHz\" : \"1.000\"");
	assert_lacks(scene.text, "counter-value");
}

static void assert_json_names(char *text, const char *expected)
{
	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		json_t *row = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
		const char *name = json_string_value(json_object_get(row, "function"));

		assert_non_null(row);
		if (name && *name)
			assert_string_equal(name, expected);
		json_decref(row);
	}
}

TEST(a_targets_text_stays_text)
{
	struct fst_block_totals *totals = add_block(0);

	scene.functions[0].name = HOSTILE;
	scene.subject.target = HOSTILE;
	scene.subject.by_thread = true;
	totals->id.tid = 7;
	memcpy(totals->id.comm, "=HYPERLINK(\033\xc2\x9b))", sizeof(totals->id.comm));
	call(totals, 1, 0, 0);
	analyse();
	assert_has(print(&(struct fst_report){ .hist = true }), "'a\"b,c\\x1b[2J<i>\\xff\\x0a'");
	assert_null(strpbrk(scene.text, "\033\x9b\xff"));
	assert_has(
		print(&(struct fst_report){ .format = FST_FORMAT_CSV, .separator = "," }),
		"\"a\"\"b,c\\x1b[2J<i>\\xff\\x0a\",app,,\\x3dHYPERLINK(\\x1b\\xc2\\x9b))-7,1,,calls,");
	assert_null(
		strpbrk(print(&(struct fst_report){ .format = FST_FORMAT_JSON }), "\033\x9b\xff"));
	assert_json_names(scene.text, "a\"b,c\033[2J<i>\\xff\n");
}

TEST(write_errors_are_returned)
{
	struct fst_report report = { .out = fopen("/dev/full", "we") };
	int ends[2];

	usual_block();
	assert_int_equal(fst_report__print(&report, scene.results), -ENOSPC);
	assert_has(scene.log, "cannot write the report: No space left on device");
	fclose(report.out);

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	report.out = fdopen(ends[1], "w");
	assert_int_equal(fst_report__print(&report, scene.results), -EPIPE);
	fclose(report.out);
}

TEST(a_page_replaces_the_old_one_only_when_written)
{
	char directory[] = "/tmp/funcstat-page-XXXXXX", path[64];
	struct fst_output page;
	size_t size = 0;
	FILE *file;

	assert_non_null(mkdtemp(directory));
	snprintf(path, sizeof(path), "%s/page.html", directory);
	assert_int_equal(fst_page__open(&page, directory), -EISDIR);
	assert_int_equal(fst_page__open(&page, path), 0);
	fst_output__close(&page);
	assert_int_equal(access(path, F_OK), -1);

	scene.functions[0].name = HOSTILE;
	usual_block();
	assert_int_equal(fst_page__open(&page, path), 0);
	assert_int_equal(
		fst_page__write_results(&page, &(struct fst_report){}, scene.results, NULL), 0);
	fst_output__close(&page);
	assert_int_equal(fst_page__open(&page, path), 0);
	fst_output__close(&page);

	file = fopen(path, "re");
	assert_true(getdelim(&scene.text, &size, '\0', file) > 0);
	fclose(file);
	unlink(path);
	rmdir(directory);
	assert_has(scene.text, "a&#34;b,c\\x1b[2J&#60;i&#62;\\xff\\x0a");
	assert_lacks(scene.text, "<i>");
	assert_has(scene.text, "3 to 3: 990 calls");
}

TEST(numbers_keep_three_digits)
{
	const struct fst_quantity count = { .unit = "", .scale = 1 };

	assert_string_equal(fst_format__time(0).text, "0 ns");
	assert_string_equal(fst_format__time(999.4).text, "999 ns");
	assert_string_equal(fst_format__time(999.6).text, "1.00 us");
	assert_string_equal(fst_format__time(99960).text, "100 us");
	assert_string_equal(fst_format__time(7.2e12).text, "7200 s");
	assert_string_equal(fst_format__amount(&count, 0.00012, false).text, "0.00012");
	assert_string_equal(fst_format__error(&count, 100, 0.04, false).text, "0.04");
	assert_string_equal(fst_format__json(NAN).text, "null");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(text_is_a_perf_stat_block),
		SCENE_TEST(text_labels_whatever_is_not_exact),
		SCENE_TEST(csv_has_perfs_columns_after_ours),
		SCENE_TEST(csv_intervals_are_followed_by_a_summary),
		SCENE_TEST(json_has_perfs_keys_and_ours),
		SCENE_TEST(a_pair_has_a_row_of_unmatched_stops),
		SCENE_TEST(a_cgroup_and_a_key_have_a_field_each),
		SCENE_TEST(repeated_runs_show_their_spread),
		SCENE_TEST(globs_make_a_table_by_cost),
		SCENE_TEST(hist_draws_the_chosen_event),
		SCENE_TEST(metric_only_has_no_counts),
		SCENE_TEST(a_targets_text_stays_text),
		SCENE_TEST(write_errors_are_returned),
		SCENE_TEST(a_page_replaces_the_old_one_only_when_written),
		SCENE_TEST(numbers_keep_three_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
