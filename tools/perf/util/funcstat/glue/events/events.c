// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/events/events.h"

#include <errno.h>
#include <linux/string.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/base/array.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/events/kind.h"
#include "funcstat/measure/features.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/pmu.h"
#include "util/stat.h"

/* The events that need a counter, in the order of the list. */
struct request {
	struct perf_cpu_map *no_cpus; /* for a core type whose CPUs are all offline */
	struct bpf_pmu_event *events;
	struct evsel **evsels;
	int *counters;
	size_t nr;
};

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
	char *bare;

	if (strncmp(name, evsel->pmu->name, skip) || name[skip] != '/' || end == name + skip)
		return strdup(name);
	name += skip + 1;
	if (asprintf(&bare, "%.*s%s%s", (int)(end - name), name, end[1] ? ":" : "", end + 1) < 0)
		return NULL;
	return bare;
}

static char *name_with_core_type(struct evsel *evsel)
{
	const char *name = evsel__name(evsel), *terms = strchr(name, '/');
	char *full;

	if (evsel->use_config_name)
		return strdup(name);
	if ((terms ? asprintf(&full, "%s%s", evsel->pmu->name, terms) :
		     asprintf(&full, "%s/%s/", evsel->pmu->name, name)) < 0)
		return NULL;
	return full;
}

static bool has_core_type(struct evsel *evsel)
{
	return evsel->pmu && evsel__is_hybrid(evsel);
}

/* A core type's metric needs that type's own counts. */
static bool is_mergeable(const struct fst_events *events, struct evsel *evsel)
{
	return events->config->hybrid_merge && has_core_type(evsel) && !evsel->metric_id;
}

static char *name_of(const struct fst_events *events, struct evsel *evsel)
{
	if (is_mergeable(events, evsel))
		return name_without_core_type(evsel);
	return has_core_type(evsel) ? name_with_core_type(evsel) : strdup(evsel__name(evsel));
}

static bool can_merge_into(const struct fst_events *events, size_t item, struct evsel *evsel)
{
	for (size_t i = 0; i < events->nr_parts; i++) {
		struct evsel *other = events->parts[i].evsel;

		if (events->parts[i].item == item &&
		    (!is_mergeable(events, other) || other->pmu == evsel->pmu ||
		     other->scale != evsel->scale))
			return false;
	}
	return true;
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
	struct fst_event_part *part;
	size_t item;

	if (!name)
		return -ENOMEM;
	item = find_item(events, evsel, name);
	if (item < events->nr || item == FST_MAX_EVENTS)
		free(name);
	else
		events->items[events->nr++] = (struct fst_event){
			.name = name,
			.unit = evsel->unit ?: "",
			.scale = evsel->scale,
			.source = fst_evsel__source(evsel),
			.traits = fst_evsel__traits(evsel),
		};
	if (item == FST_MAX_EVENTS)
		return fst_error(-E2BIG,
				 "%d events were asked for, and one run can hold %d; "
				 "split them over several runs",
				 evsel->evlist->core.nr_entries, FST_MAX_EVENTS);

	part = fst_array__push(events->parts, events->nr_parts);
	if (!part)
		return -ENOMEM;
	*part = (struct fst_event_part){ evsel, item };
	return 0;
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

static size_t position_of(const struct fst_events *events, const struct evsel *evsel)
{
	size_t i = 0;

	while (i < events->nr_parts && events->parts[i].evsel != evsel)
		i++;
	return i;
}

static void request_counter(struct request *request, const struct fst_events *events,
			    const struct fst_event_part *part)
{
	struct evsel *evsel = part->evsel;

	request->evsels[request->nr] = evsel;
	request->events[request->nr++] = (struct bpf_pmu_event){
		.name = events->items[part->item].name,
		.attr = evsel->core.attr,
		.filter = evsel->filter,
		.cpus = has_core_type(evsel) ? evsel->pmu->cpus ?: request->no_cpus : NULL,
		.group = position_of(events, evsel__leader(evsel)),
		.weak = evsel->weak_group,
		.sum = part->item,
	};
}

/* Whether the user has left it open how the event is scheduled. */
static bool is_loose(struct evsel *evsel)
{
	return evsel__leader(evsel)->core.nr_members <= 1 && !evsel->core.attr.pinned &&
	       !evsel->core.attr.exclusive && !evsel->metric_id;
}

static bool group_has_same(const struct request *request, unsigned int group, size_t index)
{
	const struct perf_event_attr *attr = &request->events[index].attr;

	for (size_t i = 0; i < request->nr; i++) {
		const struct bpf_pmu_event *other = &request->events[i];

		if (other->group == group && other->attr.type == attr->type &&
		    other->attr.config == attr->config)
			return true;
	}
	return false;
}

/* A ratio of events that took turns on the counters would compare different moments. */
static void group_ratios(struct request *request)
{
	for (size_t i = 0; i < request->nr; i++) {
		for (size_t j = 0; j < request->nr && is_loose(request->evsels[i]); j++) {
			struct bpf_pmu_event *denominator = &request->events[j];

			if (!is_loose(request->evsels[j]) ||
			    !fst_evsel__ratio_unit(request->evsels[i], request->evsels[j]) ||
			    group_has_same(request, denominator->group, i))
				continue;
			request->events[i].group = denominator->group;
			request->events[i].weak = denominator->weak = true;
			break;
		}
	}
}

/* A software event takes turns too, if its group holds a hardware one. */
static bool needs_hardware(const struct request *request, size_t index)
{
	for (size_t i = 0; i < request->nr; i++) {
		if (request->events[i].group == request->events[index].group &&
		    request->counters[i] >= 0 &&
		    (fst_evsel__traits(request->evsels[i]) & FST_TRAIT_MULTIPLEXED))
			return true;
	}
	return false;
}

static const char *why_never_counted(const struct bpf_pmu *pmu)
{
	if (bpf_pmu__uses_fallback(pmu))
		return "it got no counter: without bpf_perf_event_read_value, events are pinned and "
		       "cannot take turns; ask for fewer events";
	if (!fst_feature__works(FST_FEATURE_NO_WATCHDOG))
		return "its group got no counters during the calls, and the NMI watchdog may hold one; "
		       "free that with 'sysctl kernel.nmi_watchdog=0', or ask for fewer events";
	return "its group got no counters during the calls, because other events held them; "
	       "ask for fewer events, or measure more calls";
}

static void take_counters(struct fst_events *events, const struct request *request)
{
	for (size_t i = 0; i < request->nr; i++) {
		struct fst_event *item = &events->items[request->events[i].sum];

		if (request->counters[i] < 0) {
			fst_verbose("%s is not supported by this machine", item->name);
			item->source = FST_SOURCE_NONE;
			item->traits = 0;
			continue;
		}
		item->counter = request->counters[i];
		if (needs_hardware(request, i)) {
			item->traits |= FST_TRAIT_MULTIPLEXED;
			item->not_counted_cause = why_never_counted(events->pmu);
		}
	}
	if (!bpf_pmu__nr_counters(events->pmu)) {
		bpf_pmu__delete(events->pmu);
		events->pmu = NULL;
	}
}

static int open_request(struct fst_events *events, struct request *request)
{
	int err;

	for (size_t i = 0; i < events->nr_parts; i++) {
		if (events->items[events->parts[i].item].source == FST_SOURCE_COUNTER)
			request_counter(request, events, &events->parts[i]);
	}
	if (!request->nr)
		return 0;
	if (!events->config->metric_no_group)
		group_ratios(request);
	err = bpf_pmu__new(request->events, request->nr, request->counters, &events->pmu);
	if (!err)
		take_counters(events, request);
	return err;
}

static int open_counters(struct fst_events *events)
{
	struct request request = {
		.no_cpus = perf_cpu_map__new_any_cpu(),
		.events = calloc(events->nr_parts + 1, sizeof(*request.events)),
		.evsels = calloc(events->nr_parts + 1, sizeof(*request.evsels)),
		.counters = calloc(events->nr_parts + 1, sizeof(*request.counters)),
	};
	int err = -ENOMEM;

	if (request.no_cpus && request.events && request.evsels && request.counters)
		err = open_request(events, &request);
	perf_cpu_map__put(request.no_cpus);
	free(request.events);
	free(request.evsels);
	free(request.counters);
	return err;
}

int fst_events__new(const struct fst_event_options *options, struct fst_events **result)
{
	struct fst_events *events = calloc(1, sizeof(*events));
	int err;

	*result = NULL;
	if (!events)
		return -ENOMEM;
	events->config = options->config;
	fst_fd_limit__raise();

	err = fst_events__complete_list(options);
	if (!err)
		err = add_parts(events, options->evlist);
	if (!err)
		err = open_counters(events);
	if (err)
		fst_events__delete(events);
	else
		*result = events;
	return err;
}

void fst_events__delete(struct fst_events *events)
{
	if (!events)
		return;
	bpf_pmu__delete(events->pmu);
	for (size_t i = 0; i < events->nr; i++)
		free((char *)events->items[i].name);
	free(events->parts);
	free(events);
}
