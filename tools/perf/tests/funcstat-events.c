// SPDX-License-Identifier: GPL-2.0
/* What perf's events become. Nothing is opened, so this needs no privilege. */
#include "funcstat/glue/tests.h"

#include <linux/kernel.h>

#include "funcstat/base/log.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/kind.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/parse-events.h"

/* Returns a list that starts with the event, or NULL. */
static struct evlist *parse(const char *text)
{
	struct evlist *evlist = evlist__new();

	if (evlist && parse_event(evlist, text)) {
		evlist__put(evlist);
		evlist = NULL;
	}
	pr_debug("%s\n", text);
	return evlist;
}

static int test__sources(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const struct {
		const char *text;
		int source;
		int traits;
	} events[] = {
		{ "duration_time", FST_SOURCE_WALL_TIME, FST_TRAIT_TIME },
		{ "task-clock", FST_SOURCE_CPU_TIME, FST_TRAIT_TIME },
		{ "cpu-clock:u", FST_SOURCE_CPU_TIME, FST_TRAIT_TIME },
		{ "context-switches:k", FST_SOURCE_SWITCHES, 0 },
		{ "context-switches:u", FST_SOURCE_COUNTER, 0 },
		{ "cpu-migrations", FST_SOURCE_MIGRATIONS, 0 },
		{ "minor-faults:u", FST_SOURCE_COUNTER, FST_TRAIT_USER_FAULTS },
		{ "page-faults:k", FST_SOURCE_COUNTER, 0 },
		{ "major-faults", FST_SOURCE_COUNTER, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct evlist *evlist = parse(events[i].text);
		int source, traits;

		TEST_ASSERT_VAL("it parses", evlist);
		source = fst_evsel__source(evlist__first(evlist));
		traits = fst_evsel__traits(evlist__first(evlist));
		evlist__put(evlist);
		TEST_ASSERT_EQUAL("source", source, events[i].source);
		TEST_ASSERT_EQUAL("traits", traits, events[i].traits);
	}
	return TEST_OK;
}

static void log_as_debug(enum fst_log_level level __maybe_unused, const char *text)
{
	pr_debug("%s\n", text);
}

static int test__refusals(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const struct {
		const char *text;
		int refused;
	} events[] = {
		{ "user_time", true },	    { "system_time", true },  { "cgroup-switches", true },
		{ "duration_time", false }, { "page-faults", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct evlist *evlist = parse(events[i].text);
		int refused;

		TEST_ASSERT_VAL("it parses", evlist);
		fst_log__set_sink(log_as_debug);
		refused = fst_evsel__check(evlist__first(evlist)) != 0;
		fst_log__set_sink(NULL);
		evlist__put(evlist);
		TEST_ASSERT_EQUAL("refused", refused, events[i].refused);
	}
	return TEST_OK;
}

static struct test_case cases[] = {
	TEST_CASE("funcstat: where each event's count comes from", sources),
	TEST_CASE("funcstat: events that no call can be charged", refusals),
	{ .name = NULL },
};

struct test_suite fst_suite__events = {
	.desc = "funcstat: events",
	.test_cases = cases,
};
