// SPDX-License-Identifier: GPL-2.0
/*
 * perf computes metrics only while it prints them, from the counts in its evsels and a global
 * duration. So this puts each block's counts there, and captures what perf would print.
 */
#include <linux/string.h>
#include <math.h>
#include <stdio.h>

#include "funcstat/analyse/results.h"
#include "funcstat/base/array.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/events.h"
#include "funcstat/glue/events/kind.h"
#include "util/evsel.h"
#include "util/stat.h"
#include "util/units.h"

/* Stands in for an event's statistics. */
struct stand_in {
	struct perf_stat_evsel stats;
	struct perf_stat_aggr aggr;
	struct perf_stat_evsel *original;
};

enum pass {
	USUAL_RATIOS,
	/* These two are for the metrics that were asked for by name. */
	UPPER_BOUNDS, /* with each rough count at the most that it can be */
	NAMED_METRICS,
};

struct omissions {
	struct fst_strings inputs; /* that some metric lacked */
	struct fst_strings rough_metrics;
};

struct capture {
	enum pass pass;
	struct fst_row *row;
	struct fst_row *bounds; /* holds only the metrics of UPPER_BOUNDS */
	bool per_core_type;
	const struct metric_expr
		*next; /* of those that were asked for, which come in their order */
	struct omissions *omitted;
	int err;
};

/* perf makes a missing input a NAN, which min(), max() and d_ratio() can turn into a number. */
static bool has_inputs(struct capture *capture)
{
	const struct metric_expr *metric = capture->next;
	bool has_all = true;

	capture->next = list_next_entry(metric, nd);
	for (struct evsel **input = metric->metric_events; *input; input++) {
		if ((*input)->supported)
			continue;
		has_all = false;
		capture->err = capture->err ?:
					      fst_strings__add(&capture->omitted->inputs, "%s",
							       evsel__name(*input));
	}
	return has_all;
}

/* By the rule for any figure. A percentage that is nearly 0 may be off by a point. */
static bool is_too_rough(const struct capture *capture, const char *unit, double value)
{
	const struct fst_metric *bound =
		fst_array__find(old, capture->bounds->metrics, capture->bounds->nr_metrics,
				!strcmp(old->unit, unit));

	return bound && fabs(bound->value - value) > fmax(fabs(value) / 2, *unit == '%');
}

/* perf passes no format for a formula that it cannot work out. */
static void capture_metric(struct perf_stat_config *config __maybe_unused, void *context,
			   fst_metric_color color __maybe_unused, const char *format,
			   const char *unit, double value)
{
	struct capture *capture = context;
	const char *precision = format ? strchr(format, '.') : NULL;
	char text[256];

	if ((capture->next && !has_inputs(capture)) || !precision || !unit || capture->err)
		return;
	/* One core type's cycles over the time on all types is no frequency. */
	if (capture->per_core_type && !strcmp(unit, "GHz"))
		return;
	/* The report knows that a unit such as "of all branches" follows a percentage. */
	snprintf(text, sizeof(text), "%s%s",
		 strstr(format, "%%") && !strstarts(unit, "of all") ? "% " : "", unit);
	if (capture->pass == NAMED_METRICS && is_too_rough(capture, text, value))
		capture->err = fst_strings__add(&capture->omitted->rough_metrics, "%s",
						strrchr(text, ' ') ? strrchr(text, ' ') + 1 : text);
	else if (!fst_array__find(old, capture->row->metrics, capture->row->nr_metrics,
				  !strcmp(old->unit, text)))
		capture->err = fst_row__add_metric(capture->row, isfinite(value) ? value : NAN,
						   atoi(precision + 1), text);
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
	return row->state == FST_ROW_COUNTED && row->flaw != FST_FLAW_IMPOSSIBLE &&
	       (asked_for || !row->flaw || !row->value);
}

static void set_counts(const struct fst_events *events, const struct fst_block *block,
		       enum pass pass)
{
	bool asked_for = pass != USUAL_RATIOS;

	fst_compat__lend_duration(0);
	fst_array__for_each(part, events->parts, events->nr_parts) {
		const struct fst_row *row = &block->rows[part->item];
		bool usable = is_usable(row, asked_for);
		double value = row->value;

		if (pass == UPPER_BOUNDS && row->flaw == FST_FLAW_ROUGH)
			value = fmax(row->most, 2 * value);
		part->evsel->supported = usable;
		part->evsel->stats->aggr->counts.val = usable ? llround(value) : 0;
		part->evsel->stats->aggr->counts.run = usable;
		if (events->items[part->item].source == FST_SOURCE_WALL_TIME)
			fst_compat__lend_duration(usable ? value : asked_for ? NAN : 0);
	}
}

static bool wants_ratio(const struct fst_block *block, const struct fst_row *row)
{
	/* The share of the command takes the place of "CPUs utilized". */
	if (row->quantity->source == FST_SOURCE_CPU_TIME && !isnan(block->share_pct))
		return false;
	return row->quantity->source != FST_SOURCE_WALL_TIME &&
	       !fst_source__is_wait(row->quantity->source) && is_usable(row, false);
}

static void add_ratio(struct capture *capture, const char *format, const char *unit, double value)
{
	if (isfinite(value))
		capture_metric(NULL, capture, 0, format, unit, value);
}

static void add_rate(struct capture *capture, double per_second)
{
	char prefix, unit[8];

	per_second = convert_unit_double(per_second, &prefix);
	snprintf(unit, sizeof(unit), "%.*s/sec", prefix != ' ', &prefix);
	add_ratio(capture, "%.3f", unit, per_second);
}

/* For a perf that has no ratios of its own: the same ones, under the same names. */
static void add_usual_ratio(const struct fst_events *events, const struct fst_block *block,
			    struct evsel *evsel, struct capture *capture)
{
	double value = capture->row->value, cpu_ns = NAN, wall_ns = NAN;

	for (size_t i = 0; i < events->nr_parts; i++) {
		const struct fst_row *row = &block->rows[events->parts[i].item];
		const char *unit = fst_evsel__ratio_unit(evsel, events->parts[i].evsel);
		double other = is_usable(row, false) ? row->value : NAN;

		if (unit) {
			bool is_share = strstarts(unit, "of all");

			add_ratio(capture, "%.2f", unit, (is_share ? 100 : 1) * value / other);
			return;
		}
		if (row->quantity->source == FST_SOURCE_CPU_TIME)
			cpu_ns = other;
		if (row->quantity->source == FST_SOURCE_WALL_TIME)
			wall_ns = other;
	}
	if (capture->row->quantity->source == FST_SOURCE_CPU_TIME)
		add_ratio(capture, "%.3f", "CPUs utilized", value / wall_ns);
	else if (evsel__match(evsel, HARDWARE, HW_CPU_CYCLES))
		add_ratio(capture, "%.3f", "GHz", value / cpu_ns);
	else if (cpu_ns > 0)
		add_rate(capture, value / cpu_ns * 1e9);
}

static void add_named_metrics(struct perf_stat_config *config, struct evsel *evsel,
			      struct perf_stat_output_ctx *output)
{
	struct metric_event *metrics = fst_compat__metrics_of(config, evsel);
	struct capture *capture = output->ctx;
	int printed = 0;

	if (!metrics)
		return;
	capture->next = list_first_entry(&metrics->head, struct metric_expr, nd);
	fst_compat__print_metrics(config, evsel, &printed, output);
}

/* `bounds` has a row for each event. */
static int run_pass(const struct fst_events *events, struct perf_stat_config *config,
		    struct fst_block *block, struct fst_row *bounds, struct capture capture)
{
	struct perf_stat_output_ctx output = {
		.ctx = &capture,
		.print_metric = capture_metric,
		.new_line = skip_new_line,
		.print_metricgroup_header = skip_heading,
	};

	set_counts(events, block, capture.pass);
	for (size_t i = 0; !capture.err && i < events->nr_parts; i++) {
		struct evsel *evsel = events->parts[i].evsel;

		capture.bounds = &bounds[events->parts[i].item];
		capture.row = capture.pass == UPPER_BOUNDS ? capture.bounds :
							     &block->rows[events->parts[i].item];
		capture.per_core_type = evsel__is_hybrid(evsel) && !config->hybrid_merge;
		if (capture.pass != USUAL_RATIOS)
			add_named_metrics(config, evsel, &output);
		else if (wants_ratio(block, capture.row) && !FST_PERF_KNOWS_RATIOS)
			add_usual_ratio(events, block, evsel, &capture);
		else if (wants_ratio(block, capture.row))
			fst_compat__print_ratios(config, evsel, capture.row->value * evsel->scale,
						 &output);
	}
	return capture.err;
}

static int add_to_block(const struct fst_events *events, struct perf_stat_config *config,
			struct fst_block *block, struct omissions *omitted)
{
	struct fst_row *bounds = calloc(events->nr + 1, sizeof(*bounds));
	int err = 0;

	if (!bounds)
		return -ENOMEM;
	for (enum pass pass = USUAL_RATIOS; !err && pass <= NAMED_METRICS; pass++)
		err = run_pass(events, config, block, bounds,
			       (struct capture){ .pass = pass, .omitted = omitted });
	fst_array__for_each(row, bounds, events->nr) {
		fst_array__for_each(metric, row->metrics, row->nr_metrics)
			free(metric->unit);
		free(row->metrics);
	}
	free(bounds);
	return err;
}

static int warn_about(struct fst_results *results, const char *cause,
		      const struct fst_strings *list, const char *remedy)
{
	fst_auto_text *names = list->nr ? fst_strings__join(list, ", ") : NULL;

	if (!list->nr)
		return 0;
	return names ? fst_strings__add(&results->warnings, "%s: %s; %s", cause, names, remedy) :
		       -ENOMEM;
}

int fst_metrics__add(struct fst_events *events, struct fst_results *results)
{
	struct stand_in *stand_ins = calloc(events->nr_parts + 1, sizeof(*stand_ins));
	struct perf_stat_config config = *events->config;
	struct cpu_aggr_map no_cpus = {};
	struct omissions omitted = {};
	int err = 0;

	if (!stand_ins)
		return -ENOMEM;
	/* The formulas must see what they saw when their events were chosen. */
	config.system_wide = false;
	config.aggr_map = &no_cpus;
	config.user_requested_cpu_list = NULL;
	for (size_t i = 0; i < events->nr_parts; i++) {
		stand_ins[i].stats =
			(struct perf_stat_evsel){ .nr_aggr = 1, .aggr = &stand_ins[i].aggr };
		stand_ins[i].original = events->parts[i].evsel->stats;
		events->parts[i].evsel->stats = &stand_ins[i].stats;
	}

	for (size_t i = 0; !err && i < results->nr_blocks; i++)
		err = add_to_block(events, &config, &results->blocks[i], &omitted);
	err = err   ?:
		      warn_about(results, "some metrics are left out, for lack of a count of these",
				 &omitted.inputs,
				 "'perf list --details metric' shows what each needs");
	err = err   ?:
		      warn_about(
			      results,
			      "these metrics are left out where the error of their events is too great",
			      &omitted.rough_metrics, "try --all-user, or measure a caller");
	fst_strings__exit(&omitted.inputs);
	fst_strings__exit(&omitted.rough_metrics);

	for (size_t i = 0; i < events->nr_parts; i++)
		events->parts[i].evsel->stats = stand_ins[i].original;
	free(stand_ins);
	return err;
}
