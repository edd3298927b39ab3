// SPDX-License-Identifier: GPL-2.0
/* Turns the runs that were added up into results. */
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/analyse/statistics.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/kernel/tracepoint.h"

#define ENTRIES_ONLY_NOTE \
	"only the entry was probed; --exit-probe=sites also tells how calls end and nest"

#define COUNT_OF(what)                               \
	{                                            \
		.name = what, .unit = "", .scale = 1 \
	}

static const struct fst_quantity call_counts[FST_NR_CALL_ROWS] = {
	[FST_ROW_CALLS] = COUNT_OF("calls"),
	[FST_ROW_OUTERMOST] = COUNT_OF("calls-outermost"),
	[FST_ROW_UNWOUND] = COUNT_OF("calls-unwound"),
	[FST_ROW_UNFINISHED] = COUNT_OF("calls-unfinished"),
	[FST_ROW_LOST] = COUNT_OF("calls-lost"),
	[FST_ROW_UNMATCHED] = COUNT_OF("stops-unmatched"),
};
static const struct fst_quantity missed_probes = COUNT_OF("probes-missed");

static struct fst_run_facts mean_run(const struct fst_analysis *analysis)
{
	struct fst_run_facts mean = { .times.has_usage = true };
	size_t nr = analysis->nr_runs;

	for (const struct fst_run_facts *run = analysis->runs; run < analysis->runs + nr; run++) {
		mean.times.elapsed_ns += run->times.elapsed_ns;
		mean.times.task_clock_ns += run->times.task_clock_ns;
		mean.times.most_cpu_ns += run->times.most_cpu_ns;
		mean.times.has_usage &= run->times.has_usage;
		mean.times.user_ns += run->times.user_ns;
		mean.times.system_ns += run->times.system_ns;
		mean.probe_time_ns += run->probe_time_ns;
		mean.unfenced_ns += run->unfenced_ns;
		mean.gate_time_ns += run->gate_time_ns;
		mean.coverage += run->coverage;
	}
	mean.times.elapsed_ns /= nr;
	mean.times.task_clock_ns /= nr;
	mean.times.most_cpu_ns /= nr;
	mean.times.user_ns /= nr;
	mean.times.system_ns /= nr;
	mean.probe_time_ns /= nr;
	mean.unfenced_ns /= nr;
	mean.gate_time_ns /= nr;
	mean.coverage /= nr;
	return mean;
}

/* Takes over `runs`. Clamps only after averaging, so that the mean has no bias. */
static void set_value(struct fst_row *row, double *runs, size_t nr_runs)
{
	struct fst_sample sample = fst_sample__of(runs, nr_runs);

	if (!sample.nr)
		row->state = FST_ROW_NOT_COUNTED;
	if (sample.mean > 0) {
		row->value = sample.mean;
		row->noise_pct = 100 * sample.standard_error / sample.mean;
	}
	for (size_t i = 0; i < nr_runs; i++)
		runs[i] = runs[i] < 0 ? 0 : runs[i];
	if (nr_runs > 1)
		row->runs = runs;
	else
		free(runs);
}

static int fill_total(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		      size_t index, struct fst_row *row)
{
	double *runs = calloc(analysis->nr_runs, sizeof(*runs));
	double raw = 0, errors = 0, error_squares = 0;
	size_t nr_counted = 0;

	if (!runs)
		return -ENOMEM;
	for (size_t i = 0; i < analysis->nr_runs; i++) {
		struct fst_run_value run_value =
			fst_block_runs__value(analysis, block_runs, i, index);

		runs[i] = run_value.value;
		if (isnan(run_value.value))
			continue;
		raw += run_value.raw;
		errors += run_value.error;
		error_squares += run_value.error * run_value.error;
		nr_counted++;
	}
	row->raw = fmax(raw, 0) / fmax(nr_counted, 1);
	/* Most of the error of bursts is in the probes' cost, which is the same in every run. */
	row->error = (block_runs->in_bursts ? errors : sqrt(error_squares)) / fmax(nr_counted, 1);
	set_value(row, runs, analysis->nr_runs);
	return 0;
}

/* Takes over the histogram. */
static void fill_per_call(struct fst_per_call *per_call, struct fst_measured *measured)
{
	const struct fst_histogram *histogram = &per_call->histogram;
	double calls = measured->counted_calls;

	if (!calls)
		return;
	per_call->calls = measured->counted_calls;
	per_call->mean = fmax(measured->scaled - measured->cost, 0) / calls;
	per_call->probe_cost = measured->cost / calls;
	per_call->probe_cost_error = measured->cost_error / calls;
	per_call->within_noise =
		measured->cost_error > 0 && per_call->mean <= per_call->probe_cost_error;
	per_call->histogram = measured->histogram;
	measured->histogram = (struct fst_histogram){};
	per_call->min = histogram->min;
	per_call->p50 = fst_histogram__percentile(histogram, 50);
	per_call->p90 = fst_histogram__percentile(histogram, 90);
	per_call->p99 = fst_histogram__percentile(histogram, 99);
	per_call->max = histogram->max;
}

static void clear_row(struct fst_row *row, enum fst_row_state state)
{
	free(row->runs);
	*row = (struct fst_row){ .quantity = row->quantity, .state = state };
}

static void fill_event_row(struct fst_row *row, struct fst_measured *measured, bool lost_calls)
{
	if (row->quantity->source == FST_SOURCE_NONE)
		row->state = FST_ROW_NOT_SUPPORTED;
	else if (!measured->counted_calls &&
		 (measured->calls || measured->failed || measured->untimed || lost_calls))
		row->state = FST_ROW_NOT_COUNTED;
	if (row->state != FST_ROW_COUNTED)
		return clear_row(row, row->state);
	if (measured->running < measured->enabled)
		row->coverage *= (double)measured->running / measured->enabled;
	if (measured->failed)
		row->coverage *= (double)measured->calls / (measured->calls + measured->failed);
	if (measured->untimed < measured->calls)
		row->coverage *= 1 - (double)measured->untimed / measured->calls;
	row->estimated |= row->coverage < 1;
	fill_per_call(&row->per_call, measured);
}

/* As in perf, it is the time on the CPU, except for wall time itself. */
static void fill_running_times(const struct fst_results *results,
			       const struct fst_block_runs *block_runs, struct fst_block *block)
{
	const struct fst_row *clock =
		fst_block__row_of(results, block, FST_SOURCE_CPU_TIME) ?:
			fst_block__row_of(results, block, FST_SOURCE_WALL_TIME);
	double time = clock ? clock->raw : results->times.elapsed_ns;

	for (size_t i = 0; i < FST_NR_CALL_ROWS; i++)
		block->calls[i].running_ns = results->times.elapsed_ns * block->calls[i].coverage;
	for (size_t i = 0; i < results->nr_events; i++) {
		struct fst_row *row = &block->rows[i];

		if (block_runs->events[i].enabled)
			row->running_ns = block_runs->events[i].running / results->nr_runs;
		else if (row->quantity->source == FST_SOURCE_WALL_TIME ||
			 fst_source__is_wait(row->quantity->source))
			row->running_ns = row->raw * row->coverage;
		else
			row->running_ns = time * row->coverage;
	}
}

/* Entries alone show neither how calls ended nor, unless their frames do, which were nested. */
static bool needs_exits(const struct fst_block_runs *block_runs, size_t row)
{
	return row == FST_ROW_UNWOUND || row == FST_ROW_UNFINISHED ||
	       (row == FST_ROW_OUTERMOST && block_runs->tallies[FST_CALLS_MAYBE_NESTED]);
}

static int fill_rows(const struct fst_analysis *analysis, struct fst_block_runs *block_runs,
		     const struct fst_results *results, struct fst_block *block, double coverage)
{
	bool has_exits = analysis->subject.plan->contexts[block_runs->id.context].exit_probe !=
			 FST_EXIT_NONE;

	if (!has_exits && fst_strings__add(&block->notes, ENTRIES_ONLY_NOTE))
		return -ENOMEM;
	block->rows = calloc(results->nr_events + 1, sizeof(*block->rows));
	if (!block->rows)
		return -ENOMEM;
	for (size_t i = 0; i < FST_NR_CALL_ROWS + results->nr_events; i++) {
		bool is_event = i >= FST_NR_CALL_ROWS;
		size_t event = i - FST_NR_CALL_ROWS;
		struct fst_row *row = is_event ? &block->rows[event] : &block->calls[i];

		row->quantity = is_event ? &results->events[event] : &call_counts[i];
		row->coverage = block_runs->in_bursts ? coverage : 1;
		row->estimated = block_runs->in_bursts && (is_event || i <= FST_ROW_OUTERMOST);
		if (fill_total(analysis, block_runs, i, row))
			return -ENOMEM;
		if (is_event)
			fill_event_row(row, &block_runs->events[event],
				       block->calls[FST_ROW_LOST].value > 0);
		else if ((!has_exits || results->is_simulated) && needs_exits(block_runs, i))
			clear_row(row, FST_ROW_NOT_COUNTED);
	}
	fill_running_times(results, block_runs, block);
	block->is_unscaled = block_runs->basis != FST_BASIS_SCALED;
	fst_judge_block(analysis, block_runs, block);
	return fst_fill_waits(analysis, block_runs, results, block);
}

static double share_pct(const struct fst_results *results, const struct fst_block *block,
			const struct fst_run_facts *run)
{
	const struct fst_row *row = fst_block__row_of(results, block, FST_SOURCE_CPU_TIME);
	double whole = run->times.task_clock_ns;

	if (!row || !whole)
		return NAN;
	if (results->corrected)
		whole -= run->probe_time_ns + run->gate_time_ns;
	/* Nothing can be said where the probes' cost exceeds the whole. */
	if (whole <= 0)
		return row->value ? NAN : 0;
	return fmin(100 * row->value / whole, 100);
}

static bool is_by_syscall(const struct fst_pair *pair)
{
	return pair->by && pair->start.tracepoint &&
	       (!strcmp(pair->by, "__syscall_nr") ||
		(!strcmp(pair->by, "id") &&
		 fst_text__starts(pair->start.tracepoint->text, "raw_syscalls:")));
}

static int name_block(const struct fst_analysis *analysis, const struct fst_identity *id,
		      struct fst_block *block)
{
	const struct fst_context *context = &analysis->subject.plan->contexts[id->context];
	const struct fst_context_notes *notes =
		fst_attach_notes__find(&analysis->notes, id->context);
	const struct fst_function *function = context->function;
	const struct fst_pair *pair = context->pair;

	block->id = *id;
	block->is_pair = !function;
	block->from_glob = function && function->from_glob;
	block->function = fst_context__name(context);
	block->object = fst_context__object_name(context);
	block->function_key = function ? function->key : NULL;
	block->key_name = function ? context->by : pair->by;
	block->syscall_keys = !function && is_by_syscall(pair);
	block->calls[FST_ROW_CALLS].approximate = context->is_approximate;
	if ((function && fst_strings__add_all(&block->notes, &function->notes)) ||
	    fst_strings__add_all(&block->notes, &context->key_notes) ||
	    fst_strings__add_all(&block->notes, &context->notes) ||
	    fst_strings__add_all(&block->warnings,
				 function ? &function->warnings : &pair->warnings) ||
	    fst_strings__add_all(&block->warnings, &context->warnings))
		return -ENOMEM;
	return fst_strings__add_all(&block->warnings, &notes->warnings);
}

/* An empty block: of a callee, or of a run that never called a context that has keyed blocks. */
static bool is_placeholder(const struct fst_analysis *analysis, size_t index)
{
	const struct fst_identity *id = &analysis->blocks[index].id;

	if (fst_array__find_in(tally, analysis->blocks[index].tallies, *tally))
		return false;
	if (analysis->subject.plan->contexts[id->context].is_callee)
		return true;
	return fst_identity__is_whole(id) && index + 1 < analysis->nr_blocks &&
	       analysis->blocks[index + 1].id.context == id->context;
}

static int fill_blocks(struct fst_analysis *analysis, const struct fst_run_facts *run,
		       struct fst_results *results)
{
	for (size_t i = 0; i < analysis->nr_blocks; i++) {
		struct fst_block_runs *block_runs = &analysis->blocks[i];
		struct fst_block *block;

		if (is_placeholder(analysis, i))
			continue;
		block = fst_array__push(results->blocks, results->nr_blocks);
		if (!block)
			return -ENOMEM;
		block->kinds = fst_block_runs__kinds(analysis, block_runs);
		if (name_block(analysis, &block_runs->id, block) ||
		    fill_rows(analysis, block_runs, results, block, run->coverage) ||
		    fst_warn_about_block(analysis, block_runs, results, block) ||
		    fst_warn_about_flaws(analysis, block_runs, results, block))
			return -ENOMEM;
		block->share_pct = share_pct(results, block, run);
		block->samples_pct = NAN;
	}
	return 0;
}

static int fill_events(const struct fst_subject *subject, struct fst_results *results)
{
	results->events = calloc(subject->nr_events + 1, sizeof(*results->events));
	for (size_t i = 0; results->events && i < subject->nr_events; i++)
		results->events[results->nr_events++] = (struct fst_quantity){
			.name = subject->events[i].name,
			.unit = subject->events[i].unit ?: "",
			.scale = subject->events[i].scale,
			.source = subject->events[i].source,
			.is_time = subject->events[i].traits & FST_TRAIT_TIME ||
				   fst_source__is_wait(subject->events[i].source),
		};
	return results->events ? 0 : -ENOMEM;
}

static int fill_runs(const struct fst_analysis *analysis, struct fst_results *results)
{
	double *missed = calloc(analysis->nr_runs, sizeof(*missed));

	results->elapsed_runs = calloc(analysis->nr_runs, sizeof(*results->elapsed_runs));
	if (!missed || !results->elapsed_runs) {
		free(missed);
		return -ENOMEM;
	}
	for (size_t i = 0; i < analysis->nr_runs; i++) {
		results->elapsed_runs[i] = analysis->runs[i].times.elapsed_ns;
		missed[i] = analysis->runs[i].probes_missed;
	}
	results->probes_missed = (struct fst_row){
		.quantity = &missed_probes,
		.coverage = 1,
		.running_ns = results->times.elapsed_ns,
	};
	set_value(&results->probes_missed, missed, analysis->nr_runs);
	return 0;
}

static int fill_results(struct fst_analysis *analysis, struct fst_results *results)
{
	const struct fst_subject *subject = &analysis->subject;
	struct fst_run_facts run = mean_run(analysis);

	*results = (struct fst_results){
		.watched = subject->watched,
		.target = subject->target ?: "",
		.machine = subject->machine,
		.by_cpu = subject->by_cpu,
		.by_thread = subject->by_thread,
		.by_cgroup = subject->by_cgroup,
		.corrected = analysis->corrected,
		.is_simulated = subject->is_simulated,
		.is_interval = analysis->is_interval,
		.timestamp_ns = analysis->timestamp_ns,
		.times = run.times,
		.nr_runs = analysis->nr_runs,
	};
	if (fill_events(subject, results) || fill_runs(analysis, results) ||
	    fill_blocks(analysis, &run, results) ||
	    fst_strings__add_all(&results->left_out, &subject->plan->left_out) ||
	    fst_strings__add_all(&results->left_out, &analysis->notes.left_out))
		return -ENOMEM;
	if (subject->plan->tree)
		fst_results__join_callees(results, subject->plan);
	return fst_warn_about_run(analysis, results) ?:
						       fst_report_slowdown(analysis, &run, results);
}

int fst_analysis__finish(struct fst_analysis *analysis, struct fst_results **results)
{
	*results = NULL;
	if (!analysis->nr_runs)
		return fst_error(-EINVAL, "no run was measured");
	*results = calloc(1, sizeof(**results));
	if (*results && !fill_results(analysis, *results))
		return 0;
	fst_results__delete(*results);
	*results = NULL;
	return fst_error(-ENOMEM, "out of memory for the results");
}

int fst_analyse(const struct fst_subject *subject, const struct fst_run *run,
		struct fst_results **results)
{
	struct fst_analysis *analysis;
	int err = fst_analysis__new(subject, &analysis);

	*results = NULL;
	err = err ?: fst_analysis__add(analysis, run) ?: fst_analysis__finish(analysis, results);
	fst_analysis__delete(analysis);
	return err;
}
