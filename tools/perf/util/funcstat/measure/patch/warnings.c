// SPDX-License-Identifier: GPL-2.0
/* Says what the hooks have missed, and what their figures include that they should not. */
#include <inttypes.h>

#include "funcstat/base/clock.h"
#include "funcstat/measure/patch/state.h"

static int add_misses(struct fst_totals *totals, const struct patch_engine *engine,
		      uint64_t nr_damaged)
{
	const volatile __u64 *refusals = engine->memory.published->refusals;
	uint64_t no_memory = engine->memory.arena->no_memory,
		 no_thread = engine->memory.arena->no_thread;
	struct fst_strings *warnings = &totals->warnings;
	int err = fst_strings__add_all(warnings, &engine->warnings);

	totals->probes_missed = engine->nr_missed + no_memory + no_thread + nr_damaged;
	totals->probes_missed += *engine->helper.nr_debugged;
	if (!err && *engine->helper.nr_debugged)
		err = fst_strings__add(
			warnings,
			"partial: a debugger stopped a target, so its patches were removed, and later calls in it are missing; use --user-probe=uprobe");
	if (!err && no_memory)
		err = fst_strings__add(
			warnings,
			"%" PRIu64
			" calls were missed because the hooks' memory was full; measure fewer functions",
			no_memory);
	if (!err && no_thread)
		err = fst_strings__add(
			warnings,
			"%" PRIu64 " calls were missed because %s; use --user-probe=uprobe",
			no_thread,
			refusals[FST_NO_TSC] ?
				"the thread had given up the right to read the clock" :
			refusals[FST_NO_FREE_SLOT] ?
				"more threads were calling than the hooks can hold" :
				"the hooks could not tell the thread, as when a debugger steps through them");
	if (!err && nr_damaged)
		err = fst_strings__add(
			warnings,
			"partial: a target wrote over the hooks' results, so any figure may be wrong; use --user-probe=uprobe");
	return err;
}

static int add_doubts(struct fst_totals *totals, const struct patch_engine *engine)
{
	const struct fst_session_options *options = engine->options;
	int err = 0;

	if (engine->held_in_calls_ns && options->nr_events)
		err = fst_strings__add(
			&totals->warnings,
			"calls that loaded a library include about %.1f ms in all, and some context switches, while perf looked at it; --user-probe=uprobe adds none",
			(double)engine->held_in_calls_ns / FST_NS_PER_MS);
	for (size_t e = 0; !err && e < options->nr_events; e++) {
		const struct fst_event *event = &options->events[e];
		uint64_t skipped =
			event->source == FST_SOURCE_COUNTER ?
				fst_publisher__skipped_events(&engine->publisher, event->counter) :
				0;

		if (event->source == FST_SOURCE_COUNTER &&
		    fst_publisher__has_had_gap(&engine->publisher, event->counter))
			err = fst_strings__add(
				&totals->warnings,
				"%s may be too low: a CPU came online, and for a moment the hooks did not count there; --user-probe=uprobe estimates such calls",
				event->name);
		else if (skipped)
			err = fst_strings__add(
				&totals->warnings,
				"%s may be too low: the kernel kept %" PRIu64
				" of them, in any process, from the hooks; --user-probe=uprobe sees all",
				event->name, skipped);
	}
	return err;
}

int fst_patch_engine__warn(const struct patch_engine *engine, uint64_t nr_damaged,
			   struct fst_totals *totals)
{
	totals->notes.tick_ns = (engine->memory.control->ns_per_tick + (1ULL << 31)) >> 32;
	totals->lacks_run_delay = engine->memory.published->lacks_run_delay;
	return add_misses(totals, engine, nr_damaged) ?: add_doubts(totals, engine);
}
