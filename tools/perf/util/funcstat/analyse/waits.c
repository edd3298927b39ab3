// SPDX-License-Identifier: GPL-2.0
/* Where the time off the CPU went. */
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/base/array.h"

#define NOTABLE_SHARE 0.05

static const struct fst_quantity quantities[FST_NR_WAIT_ROWS] = {
	[FST_ROW_SLEEP] = { FST_SLEEP_TIME, "ns", 1, FST_SOURCE_SLEEP_TIME, true },
	[FST_ROW_RUNQUEUE] = { FST_RUNQUEUE_TIME, "ns", 1, FST_SOURCE_RUNQUEUE_TIME, true },
};

static const struct fst_row *sound_wall_time(const struct fst_results *results,
					     const struct fst_block *block)
{
	const struct fst_row *wall = fst_block__row_of(results, block, FST_SOURCE_WALL_TIME);

	return wall && !wall->flaw && wall->value > 0 ? wall : NULL;
}

bool fst_block__has_waited(const struct fst_results *results, const struct fst_block *block)
{
	const struct fst_row *wall = sound_wall_time(results, block);

	return wall && block->waits[FST_ROW_SLEEP].value + block->waits[FST_ROW_RUNQUEUE].value >
			       NOTABLE_SHARE * wall->value;
}

static void fill_row(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		     struct fst_row *row, const struct fst_row *wall, double seen_ns)
{
	row->estimated = wall->estimated;
	row->coverage = wall->coverage;
	if (!seen_ns)
		return;
	if (!wall->estimated && wall->flaw != FST_FLAW_IMPOSSIBLE) {
		row->value = row->raw = seen_ns / (double)analysis->nr_runs;
		return;
	}
	if (wall->flaw) {
		row->state = FST_ROW_NOT_COUNTED;
		return;
	}
	/* As a share of the wall time that was seen, so that it is scaled up with that. */
	row->value = row->raw = wall->value * seen_ns / fmax(block_runs->wall_ns, seen_ns);
	row->error = wall->error;
	if (row->error > row->value / 2) {
		row->flaw = FST_FLAW_ROUGH;
		row->most = row->value + row->error;
	}
}

static int add_share(struct fst_row *row, const struct fst_row *wall)
{
	if (!wall || !fst_source__is_wait(row->quantity->source) || row->state != FST_ROW_COUNTED)
		return 0;
	return fst_row__add_metric(row, fmin(100 * row->value / wall->value, 100), 2,
				   "of all wall time");
}

int fst_fill_waits(const struct fst_analysis *analysis, const struct fst_block_runs *block_runs,
		   const struct fst_results *results, struct fst_block *block)
{
	const struct fst_row *wall = fst_block__row_of(results, block, FST_SOURCE_WALL_TIME);
	const struct fst_row *whole = sound_wall_time(results, block);
	const uint64_t seen[] = { block_runs->waits.sleep_ns, block_runs->waits.runqueue_ns };
	int err = 0;

	for (size_t i = 0; i < FST_NR_WAIT_ROWS; i++) {
		struct fst_row *row = &block->waits[i];

		*row = (struct fst_row){ .quantity = &quantities[i], .coverage = 1 };
		if (!wall || !analysis->subject.splits_waits) {
			row->state = FST_ROW_NOT_COUNTED;
			continue;
		}
		fill_row(analysis, block_runs, row, wall, (double)seen[i]);
		err = err ?: add_share(row, whole);
	}
	for (size_t i = 0; !err && i < results->nr_events; i++)
		err = add_share(&block->rows[i], whole);
	return err;
}

int fst_warn_about_waits(const struct fst_analysis *analysis, struct fst_results *results)
{
	if (!analysis->lacks_run_delay ||
	    (!fst_array__find(event, results->events, results->nr_events,
			      fst_source__is_wait(event->source)) &&
	     !fst_array__find(block, results->blocks, results->nr_blocks,
			      fst_block__has_waited(results, block))))
		return 0;
	return fst_strings__add(
		&results->warnings,
		"this kernel lacks CONFIG_SCHED_INFO or CONFIG_FAIR_GROUP_SCHED, so the wait for a CPU after a wake-up is in sleep_time, not runqueue_time; 'perf sched latency' measures it");
}
