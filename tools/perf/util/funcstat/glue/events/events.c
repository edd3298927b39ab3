// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/events/events.h"

#include "funcstat/analyse/results.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/kind.h"
#include "funcstat/glue/events/waits.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/metricgroup.h"
#include "util/parse-events.h"
#include "util/pmu.h"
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
	fst_auto_text *respelt = fst_waits__respell(text);
	struct parse_events_error error;
	int err;

	if (!respelt)
		return fst_error(-ENOMEM, "out of memory");
	parse_events_error__init(&error);
	err = fst_compat__parse_events(options->evlist, respelt, options->cputype, &error);
	if (err && list_empty(&error.list))
		fst_log(FST_LOG_ERROR, "perf could not set up the events %s", text);
	else if (err)
		parse_events_error__print(&error, respelt);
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

static bool has_event(struct evlist *evlist, const char *typed)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (fst_event__is_named(evsel__name(evsel), typed))
			return true;
	}
	return false;
}

/* Adds the events of -M, -T, --topdown and -d to the list, and the defaults if it needs them. */
static int complete_list(struct fst_events *events, const struct fst_event_options *options)
{
	int err = 0;

	if (options->metrics)
		err = add_metrics(options, options->metrics);
	if (!err && options->transaction)
		err = add_metrics(options, "transaction");
	if (!err && options->topdown)
		err = add_topdown(options);
	if (!err && !options->evlist->core.nr_entries && !options->config->null_run) {
		events->are_defaults = true;
		err = add_events(options, default_events);
		if (!err && options->more_defaults)
			err = add_events(options, options->more_defaults);
	}
	for (int i = 0; !err && i < options->detailed && i < (int)FST_ARRAY_SIZE(detailed_events);
	     i++)
		err = add_events(options, detailed_events[i]);
	if (!err && options->needs_duration && !has_duration(options->evlist))
		err = add_events(options, "duration_time");
	if (!err && options->needed && !has_event(options->evlist, options->needed) &&
	    add_events(options, options->needed))
		err = fst_error(-EINVAL, "cannot rank calls by '%s'; 'perf list' shows the events",
				options->needed);
	return err;
}

static void apply_privilege_levels(const struct perf_stat_config *config, struct evsel *evsel)
{
	if (!config->all_user && !config->all_kernel)
		return;
	evsel->core.attr.exclude_kernel = config->all_user;
	evsel->core.attr.exclude_user = config->all_kernel;
}

/* "cpu_core/cycles/u" and "cycles:u" both give "cycles:u". */
static char *name_without_core_type(struct evsel *evsel)
{
	const char *name = evsel__name(evsel), *end = strrchr(name, '/');
	size_t skip = strlen(evsel->pmu->name);
	char *bare = NULL;

	if (strncmp(name, evsel->pmu->name, skip) || name[skip] != '/' || end == name + skip)
		return strdup(name);
	name += skip + 1;
	fst_text__set(&bare, "%.*s%s%s", (int)(end - name), name, end[1] ? ":" : "", end + 1);
	return bare;
}

static char *name_with_core_type(struct evsel *evsel)
{
	const char *name = evsel__name(evsel), *terms = strchr(name, '/');
	char *full = NULL;

	if (evsel->use_config_name)
		return strdup(name);
	fst_text__set(&full, terms ? "%s%s" : "%s/%s/", evsel->pmu->name, terms ?: name);
	return full;
}

/* A core type's metric needs that type's own counts. */
static bool is_mergeable(const struct fst_events *events, struct evsel *evsel)
{
	return events->config->hybrid_merge && fst_evsel__has_core_type(evsel) && !evsel->metric_id;
}

static char *name_of(const struct fst_events *events, struct evsel *evsel)
{
	if (is_mergeable(events, evsel))
		return name_without_core_type(evsel);
	return fst_evsel__has_core_type(evsel) ? name_with_core_type(evsel) :
						 strdup(evsel__name(evsel));
}

static bool can_merge_into(const struct fst_events *events, size_t item, struct evsel *evsel)
{
	return !fst_array__find(part, events->parts, events->nr_parts,
				part->item == item && (!is_mergeable(events, part->evsel) ||
						       part->evsel->pmu == evsel->pmu ||
						       part->evsel->scale != evsel->scale));
}

/* Returns the item that the event is part of, or events->nr if it needs a new one. */
static size_t find_item(const struct fst_events *events, struct evsel *evsel, const char *name)
{
	size_t i;

	for (i = 0; i < events->nr; i++) {
		if (strcmp(events->items[i].name, name))
			continue;
		/* perf adds the duration to every group of metrics. */
		if (events->items[i].source == FST_SOURCE_WALL_TIME ||
		    (is_mergeable(events, evsel) && can_merge_into(events, i, evsel)))
			break;
	}
	return i;
}

static int add_part(struct fst_events *events, struct evsel *evsel)
{
	char *name = name_of(events, evsel);
	size_t item;

	if (!name)
		return -ENOMEM;
	item = find_item(events, evsel, name);
	if (item < events->nr || item == FST_MAX_EVENTS)
		free(name);
	else
		events->items[events->nr++] = (struct fst_event){
			.name = name,
			.unit = fst_evsel__wait_source(evsel) ? "ns" :
				evsel->unit		      ?:
								"",
			.scale = evsel->scale,
			.source = fst_evsel__source(evsel),
			.traits = fst_evsel__traits(evsel),
		};
	if (item == FST_MAX_EVENTS)
		return fst_error(-E2BIG,
				 "%d events were asked for, and one run can hold %d; "
				 "split them over several runs",
				 evsel->evlist->core.nr_entries, FST_MAX_EVENTS);

	return fst_array__add(events->parts, events->nr_parts,
			      ((struct fst_event_part){ evsel, item }));
}

static int add_parts(struct fst_events *events, struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		int err;

		apply_privilege_levels(events->config, evsel);
		err = fst_evsel__check(evsel) ?: add_part(events, evsel);
		if (err)
			return err;
		if (fst_evsel__is_uprobe(evsel))
			fst_notice("%s is a uprobe, and is counted on every CPU: "
				   "other processes that reach it are slowed while this runs",
				   evsel__name(evsel));
	}
	return 0;
}

int fst_events__init(struct fst_events *events, const struct fst_event_options *options)
{
	*events = (struct fst_events){ .config = options->config };
	return complete_list(events, options) ?: add_parts(events, options->evlist);
}

int fst_events__find(const struct fst_events *events, const char *typed)
{
	for (size_t i = 0; i < events->nr; i++) {
		if (fst_event__is_named(events->items[i].name, typed))
			return (int)i;
	}
	return -1;
}

void fst_events__exit(struct fst_events *events)
{
	for (size_t i = 0; i < events->nr; i++)
		free((char *)events->items[i].name);
	free(events->parts);
}
