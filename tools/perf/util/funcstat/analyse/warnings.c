// SPDX-License-Identifier: GPL-2.0
/* Only whole numbers go in these texts, so that they read the same in every locale. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/base/array.h"
#include "funcstat/plan/keys/keys.h"

static const char *const tally_warnings[FST_NR_TALLIES] = {
	[FST_LOST_NO_EXIT] =
		"lost, with no cost counted: the stack frame was gone, and no exit had been seen",
	[FST_LOST_RETURN_PROBE] =
		"lost, with no cost counted: the kernel had no return probe left; try "
		"--exit-probe=sites for user code, or --kernel-probe=fentry for the kernel's",
	[FST_LOST_NO_MEMORY] =
		"lost, with no cost counted: there was no memory for more open calls or "
		"results; measure fewer functions or threads at once",
	[FST_LOST_MISSED_SWITCH] =
		"lost, with no cost counted: a context switch was missed, so other tasks' "
		"counts could not be kept out",
	[FST_CALLS_CUT] = "ended at a tail call that could not be followed, so the cost of its "
			  "callee is missing; measure that callee, or a caller",
	[FST_CALLS_MIXED] =
		"spanned a stack switch that is not followed, so the costs are mixed with other coroutines' and too high, or are cut short and too low; the call counts are right",
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static int warn_about_tallies(const struct fst_analysis *analysis,
			      const struct fst_block_runs *block_runs, struct fst_block *block)
{
	const uint64_t *tallies = block_runs->tallies;
	int err = 0;

	for (size_t i = 0; !err && i < FST_NR_TALLIES; i++) {
		/* A call that switches both up and down is tallied twice. */
		uint64_t calls =
			i == FST_CALLS_MIXED ? MIN(tallies[i], tallies[FST_CALLS]) : tallies[i];

		if (calls && i == FST_CALLS_CUT &&
		    analysis->subject.plan->contexts[block_runs->id.context].is_callee)
			err = fst_strings__add(
				&block->warnings,
				"calls ended at a tail call that could not be followed, so the rest of their cost is in their caller's self");
		else if (calls && tally_warnings[i])
			err = fst_strings__add(
				&block->warnings, "%" PRIu64 " call%s%s %s", calls, plural(calls),
				analysis->nr_runs > 1 ? " in all runs" : "", tally_warnings[i]);
	}
	if (!err && tallies[FST_CALLS_UNFINISHED] && !block->is_pair && !block_runs->in_bursts &&
	    (block->kinds & (1 << FST_KIND_PATCH | 1 << FST_KIND_UPROBE)))
		err = fst_strings__add(
			&block->notes,
			"an unfinished call is charged to the end; its cost may be too high if a jump that is not seen had left it");
	if (!err && block_runs->id.overflow)
		err = fst_strings__add(&block->warnings,
				       "there were too many keys or threads for a block each, so "
				       "this one holds the rest; narrow them with --where or -t");
	return err;
}

/* Those of a function's --by and --where, or NULL. */
static const struct fst_key_program *keys_of(const struct fst_analysis *analysis,
					     const struct fst_block *block)
{
	const struct fst_plan *plan = analysis->subject.plan;

	return block->is_pair ? NULL :
				fst_plan__key_program(plan, &plan->contexts[block->id.context]);
}

static int warn_about_nested_keys(const struct fst_analysis *analysis,
				  const struct fst_block_runs *block_runs, struct fst_block *block)
{
	const struct fst_key_program *keys = keys_of(analysis, block);

	if (!keys || !analysis->subject.nr_events ||
	    block_runs->tallies[FST_CALLS] <= block_runs->tallies[FST_CALLS_OUTERMOST])
		return 0;
	if (keys->exit_tests)
		return fst_strings__add(
			&block->warnings,
			"a nested call's cost goes with the outermost one, and is missing if --where rejected that one's retval; --by retval keeps all");
	if (!keys->nr_keys)
		return 0;
	return fst_strings__add(
		&block->notes,
		"a nested call counts under its own key, and its cost under the outermost call's");
}

static const char *why_never_called(const struct fst_analysis *analysis,
				    const struct fst_block *block)
{
	if (analysis->has_crash)
		return "no call was seen before a target died";
	if (analysis->has_unseen && !block->is_pair)
		return "no call was seen, but the warnings about the run say where calls may be missing";
	if (block->calls[FST_ROW_CALLS].estimated)
		return "never called during the measured bursts, though it may have been between "
		       "them; measure without --max-overhead to be sure";
	if (block->is_pair)
		return "never started: the start event did not occur in the measured tasks, or "
		       "--where matched none; events in interrupts and other processes need -a";
	if (keys_of(analysis, block) && keys_of(analysis, block)->filter.nr_tests)
		return "no call matched --where, or it was never called; --by shows the values";
	return "never called: this run may not reach it, its callers may have it inlined, or the "
	       "calls may go to another file's copy or be in a process that is not measured";
}

static int warn_about_event(const struct fst_analysis *analysis, const struct fst_event *event,
			    const struct fst_measured *measured, const struct fst_row *row,
			    struct fst_strings *warnings)
{
	uint64_t in_histogram = row->per_call.histogram.calls;
	bool multiplexed = measured->running < measured->enabled;
	const char *cause = event->not_counted_cause;

	if (row->state == FST_ROW_NOT_COUNTED && measured->untimed && !measured->calls)
		return fst_strings__add(
			warnings,
			"no call was in the sample that was timed; raise -I or --max-overhead");
	if (row->state == FST_ROW_NOT_SUPPORTED || !(measured->calls + measured->failed))
		return 0;
	if (!measured->calls)
		return fst_strings__add(warnings, "%s was not counted: every read of it failed%s%s",
					event->name, cause ? "; " : "", cause ?: "");
	if (row->state == FST_ROW_NOT_COUNTED)
		return fst_strings__add(
			warnings, "%s was not counted: %s", event->name,
			cause ?: "it had no hardware counter during any call; count fewer events");
	if (measured->failed)
		return fst_strings__add(warnings,
					"%s could not be read in %" PRIu64 " of %" PRIu64
					" calls; its total is estimated from the others",
					event->name, measured->failed,
					measured->calls + measured->failed);
	/* An interval is read while calls end, so its sums and buckets need not agree. */
	if (in_histogram < measured->calls && !multiplexed && !analysis->is_interval &&
	    !analysis->subject.is_simulated)
		return fst_strings__add(warnings,
					"the percentiles of %s cover only %" PRIu64 " of %" PRIu64
					" calls: the memory for histograms was full",
					event->name, in_histogram, measured->calls);
	return 0;
}

/* The row that best says how long a call takes, or NULL. */
static const struct fst_row *time_row(const struct fst_results *results,
				      const struct fst_block *block)
{
	const struct fst_row *row = fst_block__row_of(results, block, FST_SOURCE_WALL_TIME) ?:
					    fst_block__row_of(results, block, FST_SOURCE_CPU_TIME);

	for (size_t i = 0; !row && i < results->nr_events; i++) {
		if (fst_source__is_wait(results->events[i].source))
			continue;
		if (results->events[i].is_time || strstr(results->events[i].name, "cycles"))
			row = block->rows[i].per_call.calls ? &block->rows[i] : NULL;
	}
	return row;
}

static int warn_about_cost(const struct fst_analysis *analysis, const struct fst_results *results,
			   struct fst_block *block)
{
	const struct fst_row *on_cpu = fst_block__row_of(results, block, FST_SOURCE_CPU_TIME);
	const struct fst_row *row = time_row(results, block);
	fst_auto_text *why = NULL;

	if (!row || !row->per_call.calls)
		return 0;
	/* A few preempted calls can make a short function's mean duration long. */
	if (on_cpu && row->per_call.p99 < row->per_call.probe_cost &&
	    row->per_call.mean >= row->per_call.probe_cost)
		row = on_cpu;
	if (row->per_call.probe_cost < row->per_call.mean && !row->per_call.within_noise)
		return 0;
	/* A hook's cost is steady enough to be taken from a call that is shorter. */
	if (block->kinds == 1 << FST_KIND_PATCH && !row->per_call.within_noise)
		return 0;
	if (block->kinds & 1 << FST_KIND_UPROBE &&
	    fst_explain_uprobes(analysis, block->id.context, "it", &why))
		return -ENOMEM;
	return fst_strings__add(
		&block->warnings,
		"the probes cost more than the %s, so its %s is %s; measure %s, or use perf record%s",
		block->is_pair ? "context" : "function", row->quantity->name,
		row->per_call.within_noise ? "within the noise of their removal" : "approximate",
		block->is_pair ? "a longer one" : "a caller", why ?: "");
}

int fst_warn_about_block(const struct fst_analysis *analysis,
			 const struct fst_block_runs *block_runs, const struct fst_results *results,
			 struct fst_block *block)
{
	int err = warn_about_tallies(analysis, block_runs, block) ?:
			  warn_about_nested_keys(analysis, block_runs, block);

	for (size_t i = 0; !err && i < results->nr_events; i++)
		err = warn_about_event(analysis, &analysis->subject.events[i],
				       &block_runs->events[i], &block->rows[i], &block->warnings);
	if (err || block_runs->tallies[FST_CALLS])
		return err						 ?:
			       warn_about_cost(analysis, results, block) ?:
			       fst_note_about_patches(analysis, time_row(results, block), block);
	/* An idle interval, key, CPU or thread says nothing about the function as a whole. */
	if (analysis->is_interval || !fst_identity__is_whole(&block->id) ||
	    fst_array__find(other, analysis->blocks, analysis->nr_blocks,
			    other->id.context == block->id.context && other->tallies[FST_CALLS]))
		return 0;
	return fst_strings__add(&block->warnings, "%s", why_never_called(analysis, block));
}

int fst_warn_about_run(const struct fst_analysis *analysis, struct fst_results *results)
{
	int err = fst_strings__add_all(&results->warnings, &analysis->warnings);
	uint64_t missed = 0;

	for (size_t i = 0; i < analysis->nr_runs; i++)
		missed += analysis->runs[i].probes_missed;
	if (!err && missed)
		err = fst_strings__add(&results->warnings,
				       "%" PRIu64
				       " %s missed, so the counts of calls are lower bounds",
				       missed, missed == 1 ? "probe was" : "probes were");
	if (!err && results->by_thread && results->nr_runs > 1 &&
	    results->watched == FST_WATCHED_COMMAND)
		err = fst_strings__add(
			&results->warnings,
			"each run has threads of its own, whose totals are averaged "
			"with zeros for the other runs; their figures per call hold");
	err = err ?: fst_warn_about_engines(analysis, &results->warnings);
	err = err ?: fst_warn_about_waits(analysis, results);
	return err ?: fst_warn_about_errors(analysis, results);
}
