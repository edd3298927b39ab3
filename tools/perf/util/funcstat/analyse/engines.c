// SPDX-License-Identifier: GPL-2.0
/* Which probes counted a block's calls, why they were not patches, and what follows from that. */
#include "funcstat/analyse/runs.h"

#include "funcstat/base/array.h"

#define MOST_NAMES 3
/* Calls overlap by some tens of nanoseconds, which is a tenth of this. */
#define SHORT_CALL_NS 300
/* A tick is then a twentieth of a call, or more. */
#define FEW_TICKS 20
#define LEAST_COARSE_TICK_NS 4
/* Roughly, and only to tell which of them has slowed a run. */
#define PATCHED_CALLS_PER_TRAP 30

static unsigned int kinds_of_function(const struct fst_analysis *analysis,
				      const struct fst_function *function)
{
	const struct fst_plan *plan = analysis->subject.plan;

	for (size_t i = 0; !function->object && i < plan->nr_contexts; i++) {
		if (plan->contexts[i].function == function)
			return fst_attach_notes__find(&analysis->notes, i)->kinds;
	}
	return 1 << FST_KIND_UPROBE;
}

static unsigned int kinds_of_endpoint(const struct fst_analysis *analysis,
				      const struct fst_endpoint *endpoint)
{
	unsigned int kinds = endpoint->nr_points ? 1 << FST_KIND_UPROBE : 0;

	for (size_t i = 0; i < endpoint->nr_functions; i++)
		kinds |= kinds_of_function(analysis, endpoint->functions[i]);
	return endpoint->tracepoint ? 1 << FST_KIND_TRACEPOINT : kinds;
}

unsigned int fst_block_runs__kinds(const struct fst_analysis *analysis,
				   const struct fst_block_runs *block_runs)
{
	const struct fst_context *context =
		&analysis->subject.plan->contexts[block_runs->id.context];
	uint64_t calls = block_runs->tallies[FST_CALLS], patched = block_runs->patched_calls;

	if (analysis->subject.is_simulated)
		return 1 << FST_KIND_SIMULATED;
	if (!context->function)
		return kinds_of_endpoint(analysis, &context->pair->start) |
		       kinds_of_endpoint(analysis, &context->pair->stop);
	if (calls ? patched >= calls : context->is_patched)
		return 1 << FST_KIND_PATCH;
	return kinds_of_function(analysis, context->function) | (patched ? 1 << FST_KIND_PATCH : 0);
}

static uint64_t other_calls(const struct fst_block_runs *block_runs)
{
	uint64_t calls = block_runs->tallies[FST_CALLS];

	return calls > block_runs->patched_calls ? calls - block_runs->patched_calls : 0;
}

/* Without the address that a reason may end in, so that functions can share it. */
static int length_of_cause(const char *reason)
{
	const char *end = strstr(reason, ", 0x") ?: strstr(reason, " at 0x");

	return (int)(end ? (size_t)(end - reason) : strlen(reason));
}

int fst_explain_uprobes(const struct fst_analysis *analysis, size_t context, const char *subject,
			char **clause)
{
	const struct fst_context *planned = &analysis->subject.plan->contexts[context];
	const struct fst_causes *processes = &analysis->notes.unpatched;

	/* Whoever asked for uprobes knows, and whoever asked for patches has a warning about it. */
	if (analysis->subject.user_probe != FST_USER_PROBE_AUTO)
		return 0;
	if (planned->why_unpatched)
		return fst_text__set(clause, "; %s has uprobes, not patches, because %.*s", subject,
				     length_of_cause(planned->why_unpatched),
				     planned->why_unpatched);
	if (!planned->is_patched || !processes->nr)
		return 0;
	return fst_text__set(clause, "; the process %s has uprobes, not patches, because %s",
			     processes->items->names.items[0], processes->items->reason);
}

int fst_explain_slowdown(const struct fst_analysis *analysis, char **clause)
{
	const struct fst_block_runs *busiest = analysis->blocks;
	uint64_t trapped = 0, patched = 0;

	fst_array__for_each(block_runs, analysis->blocks, analysis->nr_blocks) {
		trapped += other_calls(block_runs);
		patched += block_runs->patched_calls;
		if (other_calls(block_runs) > other_calls(busiest))
			busiest = block_runs;
	}
	if (trapped <= patched / PATCHED_CALLS_PER_TRAP)
		return 0;
	return fst_explain_uprobes(
		analysis, busiest->id.context,
		fst_context__name(&analysis->subject.plan->contexts[busiest->id.context]), clause);
}

int fst_note_about_patches(const struct fst_analysis *analysis, const struct fst_row *time,
			   struct fst_block *block)
{
	unsigned int tick_ns = analysis->notes.tick_ns;
	int err = 0;

	if (!(block->kinds & 1 << FST_KIND_PATCH))
		return 0;
	if (time && time->quantity->is_time && time->per_call.calls &&
	    !time->per_call.within_noise && time->per_call.mean < SHORT_CALL_NS)
		err = fst_strings__add(
			&block->notes,
			"the time of so short a call is its latency; unprobed, independent calls "
			"overlap, and cost less");
	if (!err && time && time->quantity->is_time && time->per_call.calls &&
	    tick_ns >= LEAST_COARSE_TICK_NS && time->per_call.mean < FEW_TICKS * tick_ns)
		err = fst_strings__add(
			&block->notes,
			"the clock ticks every %u ns, so min, max and percentiles can be "
			"off by that much; it averages out of the mean of many calls",
			tick_ns);
	if (!err && analysis->notes.walks_from_signals)
		err = fst_strings__add(
			&block->notes,
			"the target may walk its stack from a signal handler, as a profiler does; "
			"a walk that starts in a patch's trampoline stops there, which "
			"--user-probe=uprobe avoids");
	return err;
}

static int warn_about_causes(const struct fst_causes *causes, const char *kind,
			     struct fst_strings *warnings)
{
	fst_array__for_each(cause, causes->items, causes->nr) {
		fst_auto_text *names = fst_strings__abridge(&cause->names, MOST_NAMES);

		if (!names || fst_strings__add(warnings,
					       "%s%s got uprobes, not patches, because %s; "
					       "--max-overhead can limit their cost",
					       kind, names, cause->reason))
			return -ENOMEM;
	}
	return 0;
}

static int add_cause(struct fst_causes *causes, const char *reason, const char *name)
{
	fst_auto_text *cause = NULL;
	int err = fst_text__set(&cause, "%.*s", length_of_cause(reason), reason);

	return err ?: fst_causes__add(causes, cause, name);
}

static int warn_about_fallbacks(const struct fst_analysis *analysis, struct fst_strings *warnings)
{
	struct fst_causes functions = {};
	int err = 0;

	fst_array__for_each(block_runs, analysis->blocks, analysis->nr_blocks) {
		const struct fst_context *context =
			&analysis->subject.plan->contexts[block_runs->id.context];
		const char *reason = context->why_unpatched;

		if (!context->function &&
		    fst_block_runs__kinds(analysis, block_runs) & 1 << FST_KIND_UPROBE)
			reason = "--start and --stop need them";
		if (context->is_patched && other_calls(block_runs) && !analysis->notes.unpatched.nr)
			reason = "the patches could not be put in, as -v explains";
		if (!err && reason)
			err = add_cause(&functions, reason, fst_context__name(context));
	}
	err = err ?: warn_about_causes(&functions, "", warnings);
	fst_causes__exit(&functions);
	return err ?: warn_about_causes(&analysis->notes.unpatched, "the process ", warnings);
}

/* A refused process has uprobes alone, so only a function that has them everywhere can nest so. */
static int warn_about_mixing(const struct fst_analysis *analysis, struct fst_strings *warnings)
{
	fst_auto_strings unpatched = {};
	fst_auto_text *names = NULL;

	if (!analysis->subject.nr_events || !(analysis->corrected || analysis->subject.self) ||
	    !fst_array__find(block_runs, analysis->blocks, analysis->nr_blocks,
			     block_runs->patched_calls))
		return 0;
	fst_array__for_each(block_runs, analysis->blocks, analysis->nr_blocks) {
		const struct fst_context *context =
			&analysis->subject.plan->contexts[block_runs->id.context];

		if (!context->is_patched && other_calls(block_runs) &&
		    fst_strings__add(&unpatched, "%s", fst_context__name(context)))
			return -ENOMEM;
	}
	if (!unpatched.nr)
		return 0;
	names = fst_strings__abridge(&unpatched, MOST_NAMES);
	if (!names)
		return -ENOMEM;
	return fst_strings__add(
		warnings,
		"%s had uprobes, and the other functions patches; where one kind is called inside "
		"the other, the cost of the nested probes is not removed%s; measure them in "
		"separate runs, or use --user-probe=uprobe",
		names, analysis->subject.self ? ", nor does --self leave the callee out" : "");
}

int fst_warn_about_engines(const struct fst_analysis *analysis, struct fst_strings *warnings)
{
	int err = 0;

	if (analysis->subject.user_probe == FST_USER_PROBE_PATCH)
		err = warn_about_fallbacks(analysis, warnings);
	return err ?: warn_about_mixing(analysis, warnings);
}
