/* SPDX-License-Identifier: GPL-2.0 */
/* Made-up plans and totals, for the tests of everything that comes after the measure stage. */
#ifndef TESTS_SCENE_H
#define TESTS_SCENE_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/report/report.h"

#define assert_near(value, expected, tolerance)                                   \
	do {                                                                      \
		if (!(fabs((double)(value) - (expected)) <= (tolerance)))         \
			fail_msg("%s is %.9g, not %.9g", #value, (double)(value), \
				 (double)(expected));                             \
	} while (0)

#define assert_has(text, part)                                     \
	do {                                                       \
		if (!strstr(text, part))                           \
			fail_msg("no \"%s\" in:\n%s", part, text); \
	} while (0)

#define assert_lacks(text, part)                                \
	do {                                                    \
		if (strstr(text, part))                         \
			fail_msg("\"%s\" in:\n%s", part, text); \
	} while (0)

enum {
	DURATION,
	CLOCK,
	FAULTS,
	CYCLES,
	BRANCHES,
	NR_EVENTS
};

static const struct fst_event scene_events[NR_EVENTS] = {
	{ "duration_time", "ns", 1, FST_SOURCE_WALL_TIME, FST_TRAIT_TIME, 0, NULL },
	{ "task-clock", "msec", 1e-6, FST_SOURCE_CPU_TIME, FST_TRAIT_TIME, 0, NULL },
	{ "page-faults", "", 1, FST_SOURCE_COUNTER, 0, 0, NULL },
	{ "cycles", "", 1, FST_SOURCE_COUNTER, FST_TRAIT_MULTIPLEXED, 1, "the watchdog has it" },
	{ "branches", "", 1, FST_SOURCE_NONE, 0, 0, NULL },
};

#define SCENE_SIZE 8

struct scene_totals {
	struct fst_totals totals;
	struct fst_block_totals blocks[SCENE_SIZE];
	struct fst_sums sums[SCENE_SIZE][NR_EVENTS];
	struct fst_bucket_calls buckets[SCENE_SIZE][NR_EVENTS][FST_NR_BUCKETS];
};

/* Each test starts with one function, hot, and no block. */
static struct {
	struct fst_function functions[SCENE_SIZE];
	struct fst_context contexts[SCENE_SIZE];
	struct fst_plan plan;
	struct fst_subject subject;
	struct scene_totals now, before;
	struct fst_run run;
	struct fst_analysis *analysis;
	struct fst_results *results;
	char *text;
	char log[4096];
} scene;

static inline void scene_log(enum fst_log_level level, const char *text)
{
	size_t length = strlen(scene.log);

	(void)level;
	snprintf(scene.log + length, sizeof(scene.log) - length, "%s\n", text);
}

static inline struct fst_function *add_function(char *name)
{
	struct fst_function *function = &scene.functions[scene.plan.nr_contexts];

	*function = (struct fst_function){ .name = name, .object_name = "app" };
	scene.contexts[scene.plan.nr_contexts++].function = function;
	return function;
}

static inline void clear_totals(void)
{
	memset(&scene.now, 0, sizeof(scene.now));
	scene.now.totals = (struct fst_totals){
		.blocks = scene.now.blocks,
		.nr_events = NR_EVENTS,
		.corrected = true,
	};
}

static inline int scene_setup(void **state)
{
	(void)state;
	memset(&scene, 0, sizeof(scene));
	scene.plan.contexts = scene.contexts;
	scene.subject = (struct fst_subject){
		.plan = &scene.plan,
		.events = scene_events,
		.nr_events = NR_EVENTS,
		.target = "./app input",
		.machine = { "box", "6.12.0", "x86_64", "Some CPU", 4 },
	};
	scene.run.totals = &scene.now.totals;
	scene.run.times =
		(struct fst_times){ 2000000000, 1000000000, true, 900000000, 100000000, 0 };
	add_function("hot");
	clear_totals();
	fst_log__set_sink(scene_log);
	return 0;
}

static inline int scene_teardown(void **state)
{
	(void)state;
	fst_analysis__delete(scene.analysis);
	fst_results__delete(scene.results);
	free(scene.text);
	return 0;
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, scene_setup, scene_teardown)
#define TEST(name) static void name(void **state __attribute__((unused)))

static inline struct fst_block_totals *add_block(size_t context)
{
	size_t index = scene.now.totals.nr_blocks++;

	scene.now.blocks[index] = (struct fst_block_totals){
		.id = { .context = context, .cpu = -1, .tid = -1 },
		.sums = scene.now.sums[index],
	};
	return &scene.now.blocks[index];
}

/* As the BPF code does it: `value` is what is left of each call once `cost` is taken off. */
static inline void charge(struct fst_block_totals *block, int event, uint64_t calls, uint64_t value,
			  uint64_t cost)
{
	struct fst_sums *sums = &block->sums[event];
	uint32_t index = fst_bucket__of(value);
	size_t at = 0;

	sums->buckets = scene.now.buckets[block - scene.now.blocks][event];
	while (at < sums->nr_buckets && sums->buckets[at].index < index)
		at++;
	if (at == sums->nr_buckets || sums->buckets[at].index != index) {
		memmove(&sums->buckets[at + 1], &sums->buckets[at],
			(sums->nr_buckets++ - at) * sizeof(*sums->buckets));
		sums->buckets[at] = (struct fst_bucket_calls){ .index = index };
	}
	sums->buckets[at].calls += calls;
	sums->min = !sums->calls || value < sums->min ? value : sums->min;
	sums->max = value > sums->max ? value : sums->max;
	sums->calls += calls;
	sums->raw += calls * (value + cost);
	sums->cost += calls * cost;
	sums->cost_error += calls * cost / 20.0;
}

/* Calls that return, spend half their time on the CPU, and take a cycle each nanosecond there. */
static inline void call(struct fst_block_totals *block, uint64_t calls, uint64_t ns,
			uint64_t faults)
{
	block->tallies[FST_CALLS] += calls;
	block->tallies[FST_CALLS_OUTERMOST] += calls;
	block->tallies[FST_CALLS_RETURNED] += calls;
	charge(block, DURATION, calls, ns, 1000);
	charge(block, CLOCK, calls, ns / 2, 1000);
	charge(block, FAULTS, calls, faults, 0);
	charge(block, CYCLES, calls, ns / 2, 0);
}

/* Makes the first context a pair, with the key 0 in the cgroups a and b, which take 1 and 2 faults. */
static inline void call_in_two_cgroups(void)
{
	static struct fst_pair pair = { .name = "a:b..c:d" };

	scene.contexts[0] = (struct fst_context){ .pair = &pair };
	scene.subject.by_cgroup = true;
	for (int i = 0; i < 2; i++) {
		struct fst_block_totals *block = add_block(0);

		block->id.cgroup = i ? "b" : "a";
		block->id.keys[0].kind = FST_KEY_SIGNED;
		call(block, 10, 200000, i + 1);
	}
}

/* Keeps the totals so far as those that the next interval starts from. */
static inline void next_interval(void)
{
	scene.before = scene.now;
	scene.before.totals.blocks = scene.before.blocks;
	for (size_t i = 0; i < SCENE_SIZE; i++) {
		scene.before.blocks[i].sums = scene.before.sums[i];
		for (size_t event = 0; event < NR_EVENTS; event++)
			scene.before.sums[i][event].buckets = scene.before.buckets[i][event];
	}
	scene.run.since = &scene.before.totals;
	scene.run.is_interval = true;
	scene.run.timestamp_ns += 1000000007;
}

static inline void end_run(void)
{
	if (!scene.analysis)
		assert_int_equal(fst_analysis__new(&scene.subject, &scene.analysis), 0);
	assert_int_equal(fst_analysis__add(scene.analysis, &scene.run), 0);
	clear_totals();
}

/* Of the runs that were ended, or else of the totals as they are. Returns the first block. */
static inline struct fst_block *analyse(void)
{
	fst_results__delete(scene.results);
	if (scene.analysis)
		assert_int_equal(fst_analysis__finish(scene.analysis, &scene.results), 0);
	else
		assert_int_equal(fst_analyse(&scene.subject, &scene.run, &scene.results), 0);
	fst_analysis__delete(scene.analysis);
	scene.analysis = NULL;
	return scene.results->blocks;
}

static inline FILE *open_text(void)
{
	static size_t size;

	free(scene.text);
	return open_memstream(&scene.text, &size);
}

/* These return text that lasts until the next of them. */
static inline const char *joined(const struct fst_strings *strings)
{
	free(scene.text);
	scene.text = fst_strings__join(strings, "\n");
	return scene.text;
}

static inline const char *print(struct fst_report *report)
{
	report->out = open_text();
	assert_int_equal(fst_report__print(report, scene.results), 0);
	fclose(report->out);
	return scene.text;
}

#endif
