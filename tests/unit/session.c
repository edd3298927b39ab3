// SPDX-License-Identifier: GPL-2.0
/* A session over made-up engines: what it passes on to them, and how it adds up their totals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/array.h"
#include "funcstat/measure/engine.h"

/* One call that a made-up engine has seen. Values are under 64, so each has its own bucket. */
struct call {
	size_t context;
	int tid;
	uint32_t value;
};

static struct fake {
	struct fst_engine base;
	char name;
	struct call calls[4]; /* in the order of their blocks, and then of their values */
	size_t nr_calls;
	const char *warning;
	const char *note; /* about context 1, and as something that was left out */
	struct fst_progress progress;
	struct fst_probe_time time; /* on CPU 0 */
	int open_error, stop_error;
} fakes[2];

static char history[256];

static struct fake *note(struct fst_engine *engine, const char *what, uint64_t argument)
{
	struct fake *fake = (struct fake *)engine;
	size_t used = strlen(history);

	snprintf(history + used, sizeof(history) - used, "%c:%s(%d) ", fake->name, what,
		 (int)argument);
	return fake;
}

static int open_first(struct fst_session *session __attribute__((unused)),
		      const struct fst_session_options *options, struct fst_engine **engine)
{
	(void)options;
	*engine = &fakes[0].base;
	return 0;
}

static int open_second(struct fst_session *session __attribute__((unused)),
		       const struct fst_session_options *options, struct fst_engine **engine)
{
	(void)options;
	*engine = fakes[1].name ? &fakes[1].base : NULL;
	return fakes[1].open_error;
}

static void close_fake(struct fst_engine *engine)
{
	note(engine, "close", 0);
}

static int follow(struct fst_engine *engine, pid_t pid, enum fst_follow how)
{
	assert_int_equal(how, FST_FOLLOW_THREAD);
	note(engine, "follow", pid);
	return 0;
}

static int start(struct fst_engine *engine)
{
	note(engine, "start", 0);
	return 0;
}

static void drain(struct fst_engine *engine, uint64_t contexts)
{
	note(engine, "drain", contexts);
}

static int stop(struct fst_engine *engine, uint64_t contexts)
{
	return note(engine, "stop", contexts)->stop_error;
}

static struct fst_block_totals *block_for(struct fst_totals *totals, const struct call *call)
{
	struct fst_block_totals *block =
		totals->nr_blocks ? &totals->blocks[totals->nr_blocks - 1] : NULL;

	if (block && block->id.context == call->context && block->id.tid == call->tid)
		return block;
	block = fst_array__push(totals->blocks, totals->nr_blocks);
	block->id = (struct fst_identity){ .context = call->context, .cpu = -1, .tid = call->tid };
	block->sums = calloc(1, sizeof(*block->sums));
	return block;
}

/* A value of 0 stands for a context without calls. */
static int read_fake(struct fst_engine *engine, struct fst_totals *totals)
{
	const struct fake *fake = (struct fake *)engine;

	for (const struct call *call = fake->calls; call < fake->calls + fake->nr_calls; call++) {
		struct fst_block_totals *block = block_for(totals, call);
		struct fst_sums *sums = block->sums;

		if (!call->value)
			continue;
		block->tallies[FST_CALLS]++;
		sums->min = sums->calls++ ? sums->min : call->value;
		sums->max = call->value;
		sums->raw += call->value + 100;
		sums->cost += 100;
		sums->cost_error += 5;
		*fst_array__push(sums->buckets, sums->nr_buckets) =
			(struct fst_bucket_calls){ call->value, 1 };
		totals->probe_hits += 2;
	}
	if (fake->note) {
		struct fst_context_notes *notes = fst_attach_notes__edit(&totals->notes, 1);

		assert_int_equal(fst_strings__add(&notes->warnings, "%s", fake->note), 0);
		assert_int_equal(fst_strings__add(&totals->notes.left_out, "%s", fake->note), 0);
	}
	totals->probes_missed = !!fake->warning;
	return fake->warning ? fst_strings__add(&totals->warnings, "%s", fake->warning) : 0;
}

static struct fst_progress read_progress(struct fst_engine *engine)
{
	return ((struct fake *)engine)->progress;
}

static struct fst_probe_time probe_time(struct fst_engine *engine, int cpu)
{
	return cpu ? (struct fst_probe_time){} : ((struct fake *)engine)->time;
}

static double recheck(struct fst_engine *engine, int cpu)
{
	return note(engine, "recheck", cpu)->name;
}

static int open_session(struct fst_session **session)
{
	static struct fst_engine_ops first = {
		.open = open_first,
		.close = close_fake,
		.follow = follow,
		.start = start,
		.drain = drain,
		.stop = stop,
		.read = read_fake,
		.progress = read_progress,
		.probe_time = probe_time,
		.recheck = recheck,
	}, second;
	static const struct fst_engine_ops *const engines[] = { &first, &second };
	static const struct fst_plan plan = { .nr_contexts = 3 };
	struct fst_session_options options = { .plan = &plan, .nr_events = 1, .max_calls = 10 };

	second = first;
	second.open = open_second;
	history[0] = '\0';
	return fst_session__open(&options, engines, FST_ARRAY_SIZE(engines), session);
}

static struct fst_session *session_of(struct fake first, struct fake second)
{
	struct fst_session *session;

	fakes[0] = first;
	fakes[1] = second;
	assert_int_equal(open_session(&session), 0);
	return session;
}

static struct fst_totals *totals_of(struct fake first, struct fake second)
{
	struct fst_session *session = session_of(first, second);
	struct fst_totals *totals;

	assert_int_equal(fst_session__read(session, &totals), 0);
	fst_session__delete(session);
	return totals;
}

static void assert_block(const struct fst_block_totals *block, size_t context, int tid,
			 uint64_t calls)
{
	assert_int_equal(block->id.context, context);
	assert_int_equal(block->id.tid, tid);
	assert_int_equal(block->tallies[FST_CALLS], calls);
}

static void blocks_of_one_identity_are_added_up(void **state)
{
	static const struct fst_bucket_calls buckets[] = {
		{ 3, 1 }, { 7, 2 }, { 9, 1 }, { 20, 1 }
	};
	struct fst_totals *totals =
		totals_of((struct fake){ .name = 'a',
					 .calls = { { 0, -1, 7 }, { 0, -1, 9 } },
					 .nr_calls = 2,
					 .warning = "one" },
			  (struct fake){ .name = 'b',
					 .calls = { { 0, -1, 3 }, { 0, -1, 7 }, { 0, -1, 20 } },
					 .nr_calls = 3,
					 .warning = "other" });
	const struct fst_sums *sums = totals->blocks->sums;

	(void)state;
	assert_int_equal(totals->nr_blocks, 1);
	assert_block(totals->blocks, 0, -1, 5);
	assert_int_equal(sums->calls, 5);
	assert_int_equal(sums->raw, 546);
	assert_int_equal(sums->cost, 500);
	assert_true(sums->cost_error == 25);
	assert_int_equal(sums->min, 3);
	assert_int_equal(sums->max, 20);
	assert_int_equal(sums->nr_buckets, FST_ARRAY_SIZE(buckets));
	for (size_t i = 0; i < FST_ARRAY_SIZE(buckets); i++) {
		assert_int_equal(sums->buckets[i].index, buckets[i].index);
		assert_int_equal(sums->buckets[i].calls, buckets[i].calls);
	}
	assert_int_equal(totals->probe_hits, 10);
	assert_int_equal(totals->probes_missed, 2);
	assert_true(fst_strings__has(&totals->warnings, "one"));
	assert_true(fst_strings__has(&totals->warnings, "other"));
	fst_totals__delete(totals);
}

static void an_engine_without_calls_leaves_the_minimum_alone(void **state)
{
	struct fake idle = { .name = 'a', .calls = { { 0, -1, 0 } }, .nr_calls = 1 };
	struct fake busy = { .name = 'b', .calls = { { 0, -1, 7 } }, .nr_calls = 1 };

	(void)state;
	for (int idle_first = 0; idle_first <= 1; idle_first++) {
		struct fst_totals *totals =
			idle_first ? totals_of(idle, busy) : totals_of(busy, idle);

		assert_int_equal(totals->blocks->sums->min, 7);
		fst_totals__delete(totals);
	}
}

static void other_blocks_are_sorted_and_needless_empty_ones_go(void **state)
{
	struct fst_totals *totals = totals_of(
		(struct fake){ .name = 'a',
			       .calls = { { 0, -1, 0 }, { 1, -1, 0 }, { 2, 50, 1 } },
			       .nr_calls = 3 },
		(struct fake){ .name = 'b',
			       .calls = { { 0, -1, 0 }, { 1, 60, 1 }, { 2, 40, 1 }, { 2, 40, 2 } },
			       .nr_calls = 4 });

	(void)state;
	assert_int_equal(totals->nr_blocks, 4);
	assert_block(&totals->blocks[0], 0, -1, 0);
	assert_block(&totals->blocks[1], 1, 60, 1);
	assert_block(&totals->blocks[2], 2, 40, 2);
	assert_block(&totals->blocks[3], 2, 50, 1);
	fst_totals__delete(totals);
}

static void what_engines_note_of_the_plan_reaches_the_results(void **state)
{
	struct fst_function function = { .name = "hot", .object_name = "app" };
	struct fst_context contexts[] = { { .function = &function }, { .function = &function } };
	const struct fst_plan plan = { .contexts = contexts, .nr_contexts = 2 };
	const struct fst_event event = { .name = "page-faults",
					 .scale = 1,
					 .source = FST_SOURCE_COUNTER };
	const struct fst_subject subject = { .plan = &plan, .events = &event, .nr_events = 1 };
	struct fst_totals *totals = totals_of(
		(struct fake){ .name = 'a', .calls = { { 0, -1, 1 } }, .nr_calls = 1, .note = "x" },
		(struct fake){
			.name = 'b', .calls = { { 1, -1, 1 } }, .nr_calls = 1, .note = "y" });
	struct fst_results *results;

	(void)state;
	assert_int_equal(fst_analyse(&subject, &(struct fst_run){ .totals = totals }, &results), 0);
	fst_totals__delete(totals);
	assert_int_equal(results->left_out.nr, 2);
	assert_false(fst_strings__has(&results->blocks[0].warnings, "x"));
	assert_true(fst_strings__has(&results->blocks[1].warnings, "x"));
	assert_true(fst_strings__has(&results->blocks[1].warnings, "y"));
	fst_results__delete(results);
}

static void progress_is_that_of_all_engines(void **state)
{
	struct fst_session *session = session_of(
		(struct fake){
			.name = 'a',
			.time = { 900, 100 },
			.progress = { .open_calls = 1, .probe_time_error = 0.25, .admitted = 6 } },
		(struct fake){ .name = 'b',
			       .time = { 50, 20 },
			       .progress = { .open_calls = 2,
					     .probe_time_error = 0.125,
					     .admitted = 5 } });
	struct fst_progress progress;

	(void)state;
	fst_session__progress(session, &progress);
	assert_int_equal(progress.open_calls, 3);
	assert_int_equal(progress.probe_time_ns, 950);
	assert_int_equal(progress.held_ns, 120);
	assert_int_equal(progress.admitted, 11);
	assert_true(progress.probe_time_error == 0.25 && progress.limit_reached);
	assert_int_equal(fst_session__cpu_probe_time(session, 0), 950);
	assert_true(fst_session__recheck(session, 0) == 'a');
	fst_session__delete(session);
}

static void every_engine_hears_each_request(void **state)
{
	struct fst_session *session = session_of((struct fake){ .name = 'a', .stop_error = -EIO },
						 (struct fake){ .name = 'b' });

	(void)state;
	assert_int_equal(fst_session__follow(session, 42, FST_FOLLOW_THREAD), 0);
	assert_int_equal(fst_session__start(session), 0);
	fst_session__drain_some(session, 5);
	assert_int_equal(fst_session__stop_drained(session), -EIO);
	fst_session__drain(session);
	assert_int_equal(fst_session__stop(session), -EIO);
	fst_session__delete(session);
	assert_string_equal(history, "a:follow(42) b:follow(42) a:start(0) b:start(0) "
				     "a:drain(5) b:drain(5) a:stop(5) b:stop(5) "
				     "a:drain(-1) b:drain(-1) a:stop(-1) b:stop(-1) "
				     "b:close(0) a:close(0) ");
}

static void an_engine_may_decline_or_fail(void **state)
{
	struct fst_session *session = session_of((struct fake){ .name = 'a' }, (struct fake){});

	(void)state;
	assert_int_equal(fst_session__start(session), 0);
	fst_session__delete(session);
	assert_string_equal(history, "a:start(0) a:close(0) ");

	fakes[1].open_error = -EPERM;
	assert_int_equal(open_session(&session), -EPERM);
	assert_string_equal(history, "a:close(0) ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_of_one_identity_are_added_up),
		cmocka_unit_test(an_engine_without_calls_leaves_the_minimum_alone),
		cmocka_unit_test(other_blocks_are_sorted_and_needless_empty_ones_go),
		cmocka_unit_test(what_engines_note_of_the_plan_reaches_the_results),
		cmocka_unit_test(progress_is_that_of_all_engines),
		cmocka_unit_test(every_engine_hears_each_request),
		cmocka_unit_test(an_engine_may_decline_or_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
