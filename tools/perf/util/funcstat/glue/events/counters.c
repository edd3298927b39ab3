// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/array.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/events/events.h"
#include "funcstat/glue/events/kind.h"
#include "funcstat/measure/features.h"
#include "bpf-pmu.h"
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
		.cpus = fst_evsel__has_core_type(evsel) ? evsel->pmu->cpus ?: request->no_cpus :
							  NULL,
		.group = position_of(events, evsel__leader(evsel)),
		.weak = evsel->weak_group,
		.sum = part->item,
	};
}

/* Whether the user has left it open how the event is scheduled. */
static bool is_ungrouped(struct evsel *evsel)
{
	return evsel__leader(evsel)->core.nr_members <= 1 && !evsel->core.attr.pinned &&
	       !evsel->core.attr.exclusive && !evsel->metric_id;
}

static bool group_has_same(const struct request *request, unsigned int group, size_t index)
{
	const struct perf_event_attr *attr = &request->events[index].attr;

	return fst_array__find(other, request->events, request->nr,
			       other->group == group && other->attr.type == attr->type &&
				       other->attr.config == attr->config);
}

/* A ratio of events that took turns on the counters would compare different moments. */
static void group_ratios(struct request *request)
{
	for (size_t i = 0; i < request->nr; i++) {
		for (size_t j = 0; j < request->nr && is_ungrouped(request->evsels[i]); j++) {
			struct bpf_pmu_event *denominator = &request->events[j];

			if (!is_ungrouped(request->evsels[j]) ||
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

static void take_counters(struct fst_events *events, const struct request *request,
			  const struct bpf_pmu *pmu)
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
			item->not_counted_cause = why_never_counted(pmu);
		}
	}
}

static int open_request(struct fst_events *events, struct request *request, struct bpf_pmu **pmu)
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
	err = bpf_pmu__new(request->events, request->nr, request->counters, pmu);
	if (err)
		return err;
	take_counters(events, request, *pmu);
	if (!bpf_pmu__nr_counters(*pmu)) {
		bpf_pmu__delete(*pmu);
		*pmu = NULL;
	}
	return 0;
}

int fst_events__open_counters(struct fst_events *events, struct bpf_pmu **pmu)
{
	struct request request = {
		.no_cpus = perf_cpu_map__new_any_cpu(),
		.events = calloc(events->nr_parts + 1, sizeof(*request.events)),
		.evsels = calloc(events->nr_parts + 1, sizeof(*request.evsels)),
		.counters = calloc(events->nr_parts + 1, sizeof(*request.counters)),
	};
	int err = -ENOMEM;

	*pmu = NULL;
	fst_fd_limit__raise();
	if (request.no_cpus && request.events && request.evsels && request.counters)
		err = open_request(events, &request, pmu);
	perf_cpu_map__put(request.no_cpus);
	free(request.events);
	free(request.evsels);
	free(request.counters);
	return err;
}
