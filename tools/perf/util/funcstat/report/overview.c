// SPDX-License-Identifier: GPL-2.0
/* Many functions in one table, costliest first. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "funcstat/report/printers.h"

/* The event that says what a function costs: time on the CPU, else wall time, else the first. */
static size_t cost_event(const struct fst_results *results)
{
	size_t best = results->nr_events;
	int best_rank = 0;

	for (size_t i = 0; i < results->nr_events; i++) {
		enum fst_source source = results->events[i].source;
		int rank = source == FST_SOURCE_CPU_TIME  ? 3 :
			   source == FST_SOURCE_WALL_TIME ? 2 :
							    1;

		if (source != FST_SOURCE_NONE && rank > best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	return best;
}

/* A flawed total ranks by what was seen of it, without the one long call that may have made it. */
static double rank_of(const struct fst_row *row)
{
	if (!row->flaw)
		return row->value;
	if (fst_row__has_impossible_calls(row))
		return 0;
	return row->least ?:
			    fmin(row->value, fmin(row->per_call.mean, row->per_call.p99) *
						     (double)row->per_call.calls);
}

static int compare_costs(const void *left, const void *right, void *event_pointer)
{
	const struct fst_block *a = *(const struct fst_block *const *)left;
	const struct fst_block *b = *(const struct fst_block *const *)right;
	const size_t *event = event_pointer;
	double more = isnan(a->samples_pct) ? 0 : b->samples_pct - a->samples_pct;

	if (!more && event)
		more = rank_of(&b->rows[*event]) - rank_of(&a->rows[*event]);
	if (!more)
		more = b->calls[FST_ROW_CALLS].value - a->calls[FST_ROW_CALLS].value;
	if (!more)
		more = a - b;
	return (more > 0) - (more < 0);
}

const struct fst_block **fst_results__by_cost(const struct fst_results *results, bool globs_only)
{
	const struct fst_block **blocks = calloc(results->nr_blocks + 1, sizeof(*blocks));
	size_t nr = 0, event = cost_event(results);

	if (!blocks)
		return NULL;
	fst_results__for_each_block(results, block) {
		if (fst_block__is_listed(results, block) && (block->from_glob || !globs_only))
			blocks[nr++] = block;
	}
	qsort_r(blocks, nr, sizeof(*blocks), compare_costs,
		event < results->nr_events ? &event : NULL);
	return blocks;
}

void fst_results__count_globbed(const struct fst_results *results, size_t *matched, size_t *called)
{
	const struct fst_block *last = NULL, *last_called = NULL;

	*matched = *called = 0;
	fst_results__for_each_block(results, block) {
		if (!block->from_glob)
			continue;
		*matched += !last || last->id.context != block->id.context;
		last = block;
		if (!fst_block__is_active(results, block))
			continue;
		*called += !last_called || last_called->id.context != block->id.context;
		last_called = block;
	}
}

static bool has_estimates(const struct fst_results *results)
{
	fst_results__for_each_block(results, block) {
		fst_block__for_each_row(results, block, row) {
			if (row->estimated)
				return true;
		}
	}
	return false;
}

static bool has_bounds(const struct fst_results *results)
{
	fst_results__for_each_block(results, block) {
		fst_block__for_each_row(results, block, row) {
			if (row->least || row->most)
				return true;
		}
	}
	return false;
}

char *fst_results__unsupported(const struct fst_results *results)
{
	fst_auto_strings names = {};

	for (size_t i = 0; i < results->nr_events; i++) {
		if (results->events[i].source == FST_SOURCE_NONE)
			fst_strings__add(&names, "%s", results->events[i].name);
	}
	return names.nr ? fst_strings__join(&names, ", ") : NULL;
}

int fst_results__overview_notes(const struct fst_results *results, struct fst_strings *notes)
{
	fst_auto_text *unsupported = fst_results__unsupported(results);
	size_t matched, called;
	int err = 0;

	fst_results__count_globbed(results, &matched, &called);
	if (called < matched)
		err = fst_strings__add(notes, "%zu never called, or called only where inlined",
				       matched - called);
	if (!err && fst_array__find(block, results->blocks, results->nr_blocks,
				    block->calls[FST_ROW_CALLS].approximate))
		err = fst_strings__add(notes,
				       "~ marks calls of inlined copies that may be miscounted");
	if (!err && has_estimates(results))
		err = fst_strings__add(notes,
				       "~ marks an estimate; -j gives its error and coverage");
	if (!err && has_bounds(results))
		err = fst_strings__add(
			notes, "< and >= give a bound, where the error is over half of a figure");
	return err || !unsupported ? err :
				     fst_strings__add(notes, "<not supported>: %s", unsupported);
}

struct overview {
	struct fst_table *table;
	const struct fst_results *results;
	bool big_num;
	bool by_key;
	size_t cost_event;
	bool has_samples;
	bool has_share;
	bool has_waits;
	bool has_calls[FST_NR_CALL_ROWS];
	bool *has_event;
	struct fst_strings metrics;
};

/* Columns of nothing but zeros are left out. */
static void choose_columns(struct overview *overview, const struct fst_block *block)
{
	const struct fst_results *results = overview->results;

	overview->has_samples |= !isnan(block->samples_pct);
	overview->has_share |= !isnan(block->share_pct);
	overview->has_waits |= fst_block__has_waited(results, block);
	overview->has_calls[FST_ROW_CALLS] = true;
	overview->has_calls[FST_ROW_OUTERMOST] |=
		block->calls[FST_ROW_OUTERMOST].state == FST_ROW_COUNTED &&
		block->calls[FST_ROW_OUTERMOST].value != block->calls[FST_ROW_CALLS].value;
	for (size_t i = FST_ROW_UNWOUND; i < FST_NR_CALL_ROWS; i++)
		overview->has_calls[i] |= block->calls[i].value > 0;
	for (size_t i = 0; i < results->nr_events; i++)
		overview->has_event[i] |=
			i != overview->cost_event &&
			(block->rows[i].value || block->rows[i].state == FST_ROW_NOT_COUNTED);
}

/* Each add_ function gives the titles when there is no block, so that the two cannot disagree. */
static void add_number(const struct overview *overview, const struct fst_block *block,
		       const char *title, double order, const char *mark, const char *text)
{
	if (!block)
		fst_table__column(overview->table, title, FST_ALIGN_RIGHT, 0);
	else if (isnan(order))
		fst_table__cell(overview->table, -INFINITY, "-");
	else
		fst_table__cell(overview->table, order, "%s%s", mark, text);
}

static void add_percent(const struct overview *overview, const struct fst_block *block,
			const char *title, double percent)
{
	char text[32];

	snprintf(text, sizeof(text), "%.1f%%", percent);
	add_number(overview, block, title, percent, "", text);
}

static void add_total(const struct overview *overview, const struct fst_block *block,
		      const struct fst_row *row)
{
	struct fst_number_text total = fst_row__amount_text(row, overview->big_num);

	if (block && row->noise_pct && !row->flaw &&
	    overview->cost_event < overview->results->nr_events &&
	    row == &block->rows[overview->cost_event]) {
		fst_table__cell(overview->table, row->value, "%s%s +- %.1f%%",
				row->estimated ? "~" : "", total.text, row->noise_pct);
		return;
	}
	add_number(overview, block, fst_quantity__short_name(row->quantity), rank_of(row),
		   (row->estimated || row->approximate) && !row->flaw && !fst_row__absence(row) ?
			   "~" :
			   "",
		   fst_row__absence(row) ?: total.text);
}

static void add_cost(const struct overview *overview, const struct fst_block *block,
		     const struct fst_row *row)
{
	const struct fst_per_call *per_call = &row->per_call;
	char mean[256], p99[256];

	snprintf(mean, sizeof(mean), "%s/call", fst_quantity__short_name(row->quantity));
	snprintf(p99, sizeof(p99), "%s p99", fst_quantity__short_name(row->quantity));
	add_total(overview, block, row);
	add_number(overview, block, mean, per_call->calls ? per_call->mean : NAN, "",
		   per_call->within_noise ?
			   "noise" :
			   fst_row__per_call_text(row, per_call->mean, overview->big_num).text);
	add_number(overview, block, p99, per_call->histogram.calls ? per_call->p99 : NAN, "",
		   fst_row__per_call_text(row, per_call->p99, overview->big_num).text);
}

static void add_name(const struct overview *overview, const struct fst_block *block,
		     const struct fst_block *model)
{
	const struct fst_results *results = overview->results;
	struct fst_table *table = overview->table;
	bool is_split = results->by_cpu || results->by_thread;
	struct fst_name_buffer buffer;
	struct fst_block keys = *model;
	const char *detail;

	if (!block) {
		fst_table__column(table, overview->by_key ? model->key_name : "function",
				  FST_ALIGN_LEFT, 0);
		if (is_split)
			fst_table__column(table, results->by_cpu ? "cpu" : "thread", FST_ALIGN_LEFT,
					  0);
		table->nr_naming_columns = table->nr_columns;
		return;
	}
	keys.function_key = overview->by_key ? NULL : keys.function_key;
	detail = fst_block__detail(results, &keys, &buffer);
	if (!overview->by_key)
		fst_table__cell(table, NAN, "%s (%s%s%s)", block->function, block->object,
				detail ? ", " : "", detail ?: "");
	else if (detail && !*detail)
		fst_table__text(table, "\"\"");
	else
		fst_table__text(table, detail ?: "");
	if (is_split)
		fst_table__text(table, fst_block__place(results, block).text);
}

static double share_of(const struct fst_results *results, const struct fst_block *block)
{
	const struct fst_row *row = fst_block__row_of(results, block, FST_SOURCE_CPU_TIME);

	return row && row->flaw ? NAN : block->share_pct;
}

/* The titles come from `model`'s rows. */
static void add_line(const struct overview *overview, const struct fst_block *block,
		     const struct fst_block *model)
{
	const struct fst_results *results = overview->results;

	add_name(overview, block, model);
	if (overview->has_samples)
		add_percent(overview, block, "samples", model->samples_pct);
	if (overview->has_share)
		add_percent(overview, block, "share", share_of(results, model));
	for (size_t i = 0; i < FST_NR_CALL_ROWS; i++) {
		if (overview->has_calls[i])
			add_total(overview, block, &model->calls[i]);
	}
	if (overview->cost_event < results->nr_events)
		add_cost(overview, block, &model->rows[overview->cost_event]);
	for (size_t i = 0; i < results->nr_events; i++) {
		if (overview->has_event[i])
			add_total(overview, block, &model->rows[i]);
	}
	for (size_t i = 0; overview->has_waits && i < FST_NR_WAIT_ROWS; i++)
		add_total(overview, block, &model->waits[i]);
	for (size_t i = 0; i < overview->metrics.nr; i++) {
		const char *name = overview->metrics.items[i];
		struct fst_metric metric = { .value = NAN };

		fst_block__named_metric(results, model, name, &metric);
		add_number(overview, block, name, metric.value, "",
			   fst_format__count(metric.value, metric.decimals, false).text);
	}
}

void fst_table__add_overview(struct fst_table *table, const struct fst_results *results,
			     const struct fst_block **blocks, bool big_num, bool by_key)
{
	struct overview overview = {
		.table = table,
		.results = results,
		.big_num = big_num,
		.by_key = by_key,
		.cost_event = cost_event(results),
		.has_event = calloc(results->nr_events + 1, sizeof(bool)),
	};

	if (!overview.has_event || fst_results__metric_names(results, &overview.metrics)) {
		table->failed = true;
	} else if (*blocks) {
		for (size_t i = 0; blocks[i]; i++)
			choose_columns(&overview, blocks[i]);
		add_line(&overview, NULL, *blocks);
		for (size_t i = 0; blocks[i]; i++)
			add_line(&overview, blocks[i], blocks[i]);
	}
	fst_strings__exit(&overview.metrics);
	free(overview.has_event);
}
