// SPDX-License-Identifier: GPL-2.0
/* --callees: joins the blocks into trees, and takes each one's callees from its totals. */
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/base/array.h"

static void take_off(struct fst_row *row, const struct fst_row *callee)
{
	row->self -= callee->value;
	if (callee->state != FST_ROW_COUNTED || callee->flaw == FST_FLAW_IMPOSSIBLE)
		row->has_self = false;
	if (callee->estimated)
		row->self_error = hypot(row->self_error, callee->error);
}

static void begin_self(struct fst_row *row, size_t nr_runs)
{
	row->has_self = row->state == FST_ROW_COUNTED && row->flaw != FST_FLAW_IMPOSSIBLE;
	row->self = row->value;
	/* The doubt about a call's probes covers those that are nested in it. */
	row->self_error = fmax(row->estimated ? row->error : 0,
			       row->per_call.probe_cost_error * (double)row->per_call.calls /
				       (double)nr_runs);
}

void fst_results__join_callees(struct fst_results *results, const struct fst_plan *plan)
{
	results->has_callees = true;
	fst_array__for_each(block, results->blocks, results->nr_blocks) {
		const struct fst_context *context = &plan->contexts[block->id.context];

		if (context->is_callee) {
			block->parent = fst_context__name(&plan->contexts[context->parent]);
			block->parent_context = context->parent;
			block->function_key = context->path;
			block->from_glob = false;
		}
		/* A call counts in the interval of its end, which need not be its caller's. */
		for (size_t e = 0; !results->is_interval && e < results->nr_events; e++)
			begin_self(&block->rows[e], results->nr_runs);
	}
	fst_array__for_each(block, results->blocks, results->nr_blocks) {
		struct fst_block *parent = fst_array__find(it, results->blocks, results->nr_blocks,
							   fst_block__is_callee_of(block, it));

		for (size_t e = 0; parent && e < results->nr_events; e++)
			take_off(&parent->rows[e], &block->rows[e]);
	}
	fst_array__for_each(block, results->blocks, results->nr_blocks) {
		fst_array__for_each(row, block->rows, results->nr_events)
			row->self = fmax(row->self, 0);
	}
}
