/* SPDX-License-Identifier: GPL-2.0 */
/* The events that calls are charged: their names, sources and traits, counters and metrics. */
#ifndef FST_GLUE_EVENTS_EVENTS_H
#define FST_GLUE_EVENTS_EVENTS_H

#include <stdbool.h>
#include <stddef.h>

#include "funcstat/limits.h"
#include "funcstat/measure/event.h"

struct bpf_pmu;
struct evlist;
struct evsel;
struct fst_results;
struct perf_stat_config;

/* The list and the configuration must outlive the events. */
struct fst_event_options {
	/* What -e and --filter have parsed, without perf's own defaults. This adds to it. */
	struct evlist *evlist;
	/* For --all-user, --all-kernel, --hybrid-merge, -n, --td-level and the --metric-no-* options. */
	struct perf_stat_config *config;
	const char *metrics; /* the text of -M, or NULL if there is none or it is parsed already */
	const char *cputype; /* the PMU that --cputype chose, or NULL */
	int detailed; /* how often -d was given */
	bool transaction; /* -T */
	bool topdown; /* --topdown */
	const char *more_defaults; /* events to add to the default ones, or NULL */
	bool needs_duration; /* add duration_time if it is not there */
	const char *needed; /* another event to add likewise, or NULL */
};

/* Several of perf's events make one item under --hybrid-merge, or when metrics repeat the duration. */
struct fst_event_part {
	struct evsel *evsel;
	size_t item;
};

struct fst_events {
	struct fst_event items[FST_MAX_EVENTS]; /* none under -n */
	size_t nr;
	bool are_defaults; /* though -d and the options above may have added to those */

	/* For the counters and the metrics. */
	struct perf_stat_config *config;
	struct fst_event_part *parts; /* one for each event of the list */
	size_t nr_parts;
};

/* Completes the list and makes its items, or reports why an event is refused. Always needs __exit(). */
int fst_events__init(struct fst_events *events, const struct fst_event_options *options);
void fst_events__exit(struct fst_events *events);

/* The index of the first item that `typed` names, or -1. */
int fst_events__find(const struct fst_events *events, const char *typed);

/*
 * Opens the counters on each CPU, for BPF to read; or gives NULL if no event needs one. Completes the
 * items with what only opening shows: each one's counter, whether its group is multiplexed, and
 * FST_SOURCE_NONE if the machine lacks it. Raises the limit on descriptors: see base/fd-limit.h.
 */
int fst_events__open_counters(struct fst_events *events, struct bpf_pmu **pmu);

/*
 * Adds perf's usual ratios and those of -M to every block, from the block's own counts and duration.
 * The results must have been made from these events. Call it once, just before printing.
 */
int fst_metrics__add(struct fst_events *events, struct fst_results *results);

#endif
