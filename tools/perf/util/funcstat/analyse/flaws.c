// SPDX-License-Identifier: GPL-2.0
/* Finds the figures that cannot be right, or whose error is too great for them to be printed. */
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/base/array.h"

/* Our clock runs through a context switch, and the kernel's task-clock stops for most of it. */
#define CLOCK_SLACK 0.25
#define CLOCK_SLACK_NS 1e6
/* For what happens as the counters of the targets' totals start and stop. */
#define COUNT_SLACK 8

static double ceiling_of(const struct fst_analysis *analysis, const struct fst_run *run,
			 const struct fst_block_runs *block_runs, size_t event, bool is_estimate)
{
	const struct fst_function *function =
		analysis->subject.plan->contexts[block_runs->id.context].function;
	enum fst_source source = analysis->subject.events[event].source;
	struct fst_ceiling ceiling = run->ceilings[event];
	double longest = (double)block_runs->events[event].histogram.max;

	/* Calls on stacks that we do not know of can overlap. */
	if (block_runs->tallies[FST_CALLS_MIXED])
		return INFINITY;
	/* A call is in the interval of its end, with all that it used in earlier ones. */
	if (run->is_interval && is_estimate)
		return fmin(ceiling.own + (longest ? longest * run->most_threads : 0),
			    ceiling.utmost);
	if (is_estimate)
		return ceiling.own;
	/* A dying task runs kernel code after its counters have been taken away. */
	if (!function || !function->object)
		return fst_source__is_time(source) || fst_source__is_wait(source) ? ceiling.utmost :
										    INFINITY;
	if (run->is_interval)
		return ceiling.utmost;
	/* A set-id program loses those counters at once. */
	if (source == FST_SOURCE_CPU_TIME && run->times.has_usage &&
	    (double)(run->times.user_ns + run->times.system_ns) > 2 * ceiling.own)
		return (double)(run->times.user_ns + run->times.system_ns);
	return ceiling.own;
}

/* No wait is longer than the calls that it was in. */
static double most_wall_time(const struct fst_subject *subject, const struct fst_run_value *values)
{
	for (size_t i = 0; i < subject->nr_events; i++) {
		if (subject->events[i].source == FST_SOURCE_WALL_TIME && !isnan(values[i].value))
			return fmax(values[i].raw, 0) + values[i].error;
	}
	return INFINITY;
}

void fst_check_against_targets(const struct fst_analysis *analysis, const struct fst_run *run,
			       struct fst_block_runs *block_runs, struct fst_run_value *values)
{
	for (size_t i = 0; i < analysis->subject.nr_events; i++) {
		struct fst_measured *measured = &block_runs->events[i];
		struct fst_run_value *value = &values[i];
		double ceiling =
			run->ceilings ? ceiling_of(analysis, run, block_runs, i, value->error > 0) :
					INFINITY;
		bool is_wait = fst_source__is_wait(analysis->subject.events[i].source);
		double slack = COUNT_SLACK;

		if (is_wait)
			ceiling = fmin(ceiling, most_wall_time(&analysis->subject, values));
		if (is_wait || analysis->subject.events[i].traits & FST_TRAIT_TIME)
			slack = CLOCK_SLACK * ceiling + CLOCK_SLACK_NS;
		measured->ceiling = fmax(measured->ceiling, ceiling);
		/* Where the two merely disagree, the targets' total is nearer to the truth. */
		if (value->value > ceiling + fmax(value->error, slack))
			measured->is_impossible = true;
		else if (value->value > ceiling)
			value->value = ceiling;
	}
}

static bool is_rough(double value, double error)
{
	return error > value / 2;
}

static void judge_calls(const struct fst_analysis *analysis, struct fst_row *row, uint64_t seen)
{
	if (!is_rough(row->value, row->error) || !row->value)
		return;
	row->flaw = FST_FLAW_ROUGH;
	row->least = floor((double)seen / (double)analysis->nr_runs);
}

static void judge_event(const struct fst_measured *measured, bool has_rough_calls,
			struct fst_row *row)
{
	struct fst_per_call *per_call = &row->per_call;
	double *each[] = { &per_call->mean, &per_call->min, &per_call->p50,
			   &per_call->p90,  &per_call->p99, &per_call->max };
	double error = row->error;

	if (row->state != FST_ROW_COUNTED)
		return;
	if (measured->is_impossible) {
		row->flaw = FST_FLAW_IMPOSSIBLE;
		return;
	}
	for (size_t i = 0; !row->estimated && i < FST_ARRAY_SIZE(each); i++)
		*each[i] = fmin(*each[i], measured->ceiling);
	/* What the probes' cost leaves in doubt grows with the total, however that was scaled. */
	if (per_call->mean > 0)
		error = fmax(error, row->value * per_call->probe_cost_error / per_call->mean);
	else
		error = fmax(error, per_call->probe_cost_error * (double)per_call->calls);
	/* "None was seen" is what an estimate of 0 says, and no error makes that clearer. */
	if (!is_rough(row->value, error) || (!row->value && !per_call->probe_cost_error))
		return;
	row->flaw = FST_FLAW_ROUGH;
	if (measured->untimed && row->value && !fst_per_call__is_rough(per_call))
		per_call->most_mean = per_call->mean * (1 + error / row->value);
	if (!has_rough_calls)
		row->most = fmin(row->value + error, measured->ceiling);
	if (!row->quantity->is_time)
		row->most = ceil(row->most);
}

void fst_judge_block(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		     struct fst_block *block)
{
	judge_calls(analysis, &block->calls[FST_ROW_CALLS], block_runs->tallies[FST_CALLS]);
	judge_calls(analysis, &block->calls[FST_ROW_OUTERMOST],
		    block_runs->tallies[FST_CALLS_OUTERMOST]);
	for (size_t i = 0; i < analysis->subject.nr_events; i++)
		judge_event(&block_runs->events[i], block->calls[FST_ROW_OUTERMOST].flaw,
			    &block->rows[i]);
}

static int warn_about_impossible(const struct fst_results *results, struct fst_block *block)
{
	fst_auto_strings names = {};
	fst_auto_text *list = NULL;
	bool is_estimate = false;

	fst_array__for_each(row, block->rows, results->nr_events) {
		if (row->flaw != FST_FLAW_IMPOSSIBLE)
			continue;
		is_estimate |= row->estimated;
		if (fst_strings__add(&names, "%s", row->quantity->name))
			return -ENOMEM;
	}
	if (!names.nr)
		return 0;
	list = fst_strings__join(&names, ", ");
	if (!list)
		return -ENOMEM;
	return fst_strings__add(
		&block->warnings,
		"%s came to more than the targets had in all, and %s withheld; %s", list,
		names.nr > 1 ? "are" : "is",
		is_estimate ?
			"the calls that were measured are unlike the rest, so raise --max-overhead, or leave it out" :
			"other tasks' counts may have got in, so compare with perf record -f");
}

int fst_warn_about_flaws(const struct fst_analysis *analysis,
			 const struct fst_block_runs *block_runs, const struct fst_results *results,
			 struct fst_block *block)
{
	static const char *const bases[] = {
		[FST_BASIS_FIRST_BURST] =
			"seen only in the first burst, so its figures are not scaled up, and lack any calls made between bursts; measure without --max-overhead to be sure",
		[FST_BASIS_FEW_CALLS] =
			"the bursts saw too few calls to scale up; measure it without --max-overhead, or apart from frequent functions",
	};

	if (block_runs->basis && block_runs->tallies[FST_CALLS] && !analysis->is_interval &&
	    fst_strings__add(&block->warnings, "%s", bases[block_runs->basis]))
		return -ENOMEM;
	return warn_about_impossible(results, block);
}

/* A count that is too small to estimate is usual, and its bound says enough. */
static bool has_rough_estimate(const struct fst_results *results, const struct fst_block *block)
{
	return block->calls[FST_ROW_CALLS].flaw ||
	       fst_array__find(row, block->rows, results->nr_events,
			       row->quantity->is_time && row->flaw == FST_FLAW_ROUGH &&
				       row->estimated && !fst_per_call__is_rough(&row->per_call));
}

int fst_warn_about_errors(const struct fst_analysis *analysis, struct fst_results *results)
{
	if (analysis->explains_errors ||
	    !fst_array__find(block, results->blocks, results->nr_blocks,
			     !block->is_unscaled && has_rough_estimate(results, block)))
		return 0;
	return fst_strings__add(
		&results->warnings,
		"some estimates are withheld, since their error is over half of them; %s, or raise --max-overhead",
		results->is_interval ? "raise -I" : "run for longer");
}
