// SPDX-License-Identifier: GPL-2.0
/*
 * perf computes metrics as it prints them, from counts that hang on its events and from a global
 * duration. So each block's own figures are put there, and what perf would print is caught.
 */
#include "funcstat/glue/metrics.h"

#include <errno.h>
#include <linux/string.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "funcstat/analyse/results.h"
#include "funcstat/glue/events.h"
#include "util/evsel.h"
#include "util/stat.h"

/* Stands in for an event's statistics. */
struct stand_in {
	struct perf_stat_evsel stats;
	struct perf_stat_aggr aggr;
	struct perf_stat_evsel *original;
};

struct catcher {
	struct fst_row *row;
	bool per_core_type;
	int err;
};

static bool has_metric(const struct fst_row *row, const char *unit)
{
	for (size_t i = 0; i < row->nr_metrics; i++) {
		if (!strcmp(row->metrics[i].unit, unit))
			return true;
	}
	return false;
}

/* perf passes no format for a metric whose inputs are missing. */
static void catch_metric(struct perf_stat_config *config __maybe_unused, void *context,
			 const char *color __maybe_unused, const char *format, const char *unit,
			 double value)
{
	struct catcher *catcher = context;
	const char *precision = format ? strchr(format, '.') : NULL;
	char text[256];

	if (!precision || !unit || catcher->err)
		return;
	/* One core type's cycles over the time on all types is no frequency. */
	if (catcher->per_core_type && !strcmp(unit, "GHz"))
		return;
	/* The report knows that a unit such as "of all branches" follows a percentage. */
	snprintf(text, sizeof(text), "%s%s",
		 strstr(format, "%%") && !strstarts(unit, "of all") ? "% " : "", unit);
	if (!has_metric(catcher->row, text))
		catcher->err = fst_row__add_metric(catcher->row, isfinite(value) ? value : NAN,
						   atoi(precision + 1), text, NULL);
}

static void skip_new_line(struct perf_stat_config *config __maybe_unused,
			  void *context __maybe_unused)
{
}

static void skip_heading(struct perf_stat_config *config __maybe_unused,
			 void *context __maybe_unused, const char *name __maybe_unused)
{
}

/* Nobody asked for the usual ratios, so they are left out where they would be ratios of noise. */
static bool is_usable(const struct fst_row *row, bool asked_for)
{
	return row->state == FST_ROW_COUNTED &&
	       (asked_for || !row->per_call.within_noise || !row->value);
}

static void lend_counts(const struct fst_events *events, const struct fst_block *block,
			bool asked_for)
{
	init_stats(&walltime_nsecs_stats);
	for (size_t i = 0; i < events->nr_parts; i++) {
		const struct fst_event_part *part = &events->parts[i];
		const struct fst_row *row = &block->rows[part->item];
		bool usable = is_usable(row, asked_for);

		part->evsel->supported = usable;
		part->evsel->stats->aggr->counts.val = usable ? llround(row->value) : 0;
		if (events->items[part->item].source == FST_SOURCE_WALL_TIME)
			walltime_nsecs_stats.mean = usable ? row->value : asked_for ? NAN : 0;
	}
}

static bool wants_ratio(const struct fst_block *block, const struct fst_row *row)
{
	/* The share of the command takes the place of "CPUs utilized". */
	if (row->quantity->source == FST_SOURCE_CPU_TIME && !isnan(block->share_pct))
		return false;
	return row->quantity->source != FST_SOURCE_WALL_TIME && is_usable(row, false);
}

/* Adds either the metrics that were asked for by name, or perf's usual ratios. */
static int add_to_block(const struct fst_events *events, struct perf_stat_config *config,
			struct fst_block *block, bool asked_for)
{
	struct catcher catcher = {};
	struct perf_stat_output_ctx output = {
		.ctx = &catcher,
		.print_metric = catch_metric,
		.new_line = skip_new_line,
		.print_metricgroup_header = skip_heading,
	};

	lend_counts(events, block, asked_for);
	for (size_t i = 0; !catcher.err && i < events->nr_parts; i++) {
		struct evsel *evsel = events->parts[i].evsel;
		int printed = 0;

		catcher.row = &block->rows[events->parts[i].item];
		catcher.per_core_type = evsel__is_hybrid(evsel) && !config->hybrid_merge;
		if (asked_for)
			perf_stat__print_shadow_stats_metricgroup(config, evsel, 0, &printed, NULL,
								  &output, &config->metric_events);
		else if (wants_ratio(block, catcher.row))
			perf_stat__print_shadow_stats(
				config, evsel, catcher.row->value * evsel->scale, 0, &output, NULL);
	}
	return catcher.err;
}

int fst_metrics__add(struct fst_events *events, struct fst_results *results)
{
	struct stand_in *stand_ins = calloc(events->nr_parts + 1, sizeof(*stand_ins));
	struct perf_stat_config config = *events->config;
	const struct stats walltime = walltime_nsecs_stats;
	int err = 0;

	if (!stand_ins)
		return -ENOMEM;
	/* The formulas must see what they saw when their events were chosen. */
	config.system_wide = false;
	config.user_requested_cpu_list = NULL;
	for (size_t i = 0; i < events->nr_parts; i++) {
		stand_ins[i].stats =
			(struct perf_stat_evsel){ .nr_aggr = 1, .aggr = &stand_ins[i].aggr };
		stand_ins[i].original = events->parts[i].evsel->stats;
		events->parts[i].evsel->stats = &stand_ins[i].stats;
	}

	for (size_t i = 0; !err && i < results->nr_blocks; i++)
		err = add_to_block(events, &config, &results->blocks[i], false) ?:
			      add_to_block(events, &config, &results->blocks[i], true);

	for (size_t i = 0; i < events->nr_parts; i++)
		events->parts[i].evsel->stats = stand_ins[i].original;
	walltime_nsecs_stats = walltime;
	free(stand_ins);
	return err;
}
