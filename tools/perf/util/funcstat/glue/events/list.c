// SPDX-License-Identifier: GPL-2.0
/* The events that options other than -e ask for. */
#include "funcstat/glue/events/events.h"

#include <errno.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/kind.h"
#include "util/evlist.h"
#include "util/metricgroup.h"
#include "util/parse-events.h"
#include "util/stat.h"

static const char default_events[] = "duration_time,task-clock,context-switches,cpu-migrations,"
				     "page-faults,cycles,instructions,branches,branch-misses";

/* What each -d adds, as in perf stat. */
static const char *const detailed_events[] = {
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

static int add_events(const struct fst_event_options *options, const char *text)
{
	struct parse_events_error error;
	int err;

	parse_events_error__init(&error);
	err = fst_compat__parse_events(options->evlist, text, options->cputype, &error);
	if (err && list_empty(&error.list))
		fst_log(FST_LOG_ERROR, "perf could not set up the events %s", text);
	else if (err)
		parse_events_error__print(&error, text);
	parse_events_error__exit(&error);
	return err ? -EINVAL : 0;
}

static int add_metrics(const struct fst_event_options *options, const char *names)
{
	struct perf_stat_config *config = options->config;

	/*
	 * Thresholds only choose a colour, and would cost counters. Even under -a each count is one
	 * thread's, so the formulas for whole cores do not apply.
	 */
	if (!fst_compat__parse_metrics(config, options->evlist, options->cputype, names,
				       config->metric_no_group, config->metric_no_merge,
				       /*metric_no_threshold=*/true,
				       /*user_requested_cpu_list=*/NULL,
				       /*system_wide=*/false, /*hardware_aware_grouping=*/false))
		return 0;
	return fst_error(
		-EINVAL,
		"cannot measure the metrics '%s' on this CPU; 'perf list metric' shows what it has",
		names);
}

static int add_topdown(const struct fst_event_options *options)
{
	char group[32];

	snprintf(group, sizeof(group), "TopdownL%u", options->config->topdown_level ?: 1);
	return add_metrics(options, group);
}

static bool has_duration(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (fst_evsel__source(evsel) == FST_SOURCE_WALL_TIME)
			return true;
	}
	return false;
}

int fst_events__complete_list(const struct fst_event_options *options)
{
	int err = 0;

	if (options->metrics)
		err = add_metrics(options, options->metrics);
	if (!err && options->transaction)
		err = add_metrics(options, "transaction");
	if (!err && options->topdown)
		err = add_topdown(options);
	if (!err && !options->evlist->core.nr_entries && !options->config->null_run) {
		err = add_events(options, default_events);
		if (!err && options->more_defaults)
			err = add_events(options, options->more_defaults);
	}
	for (int i = 0; !err && i < options->detailed && i < (int)FST_ARRAY_SIZE(detailed_events);
	     i++)
		err = add_events(options, detailed_events[i]);
	if (!err && options->needs_duration && !has_duration(options->evlist))
		err = add_events(options, "duration_time");
	return err;
}
