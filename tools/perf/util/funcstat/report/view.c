// SPDX-License-Identifier: GPL-2.0
#include "funcstat/report/view.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "funcstat/report/abridge.h"
#include "funcstat/report/printers.h"

static int copy_sentences(struct fst_strings *to, const struct fst_strings *from, bool is_whole)
{
	int err = 0;

	for (size_t i = 0; !err && i < from->nr; i++) {
		fst_auto_text *text =
			is_whole ? strdup(from->items[i]) : fst_sentence__abridge(from->items[i]);

		err = text ? fst_strings__add(to, "%s", text) : -ENOMEM;
	}
	return err;
}

static int add_histogram(struct fst_histogram *sum, const struct fst_histogram *more)
{
	int err = 0;

	if (more->calls)
		sum->min = sum->calls ? MIN(sum->min, more->min) : more->min;
	sum->max = MAX(sum->max, more->max);
	for (size_t i = 0; !err && i < more->nr_buckets; i++)
		err = fst_histogram__count(sum, more->buckets[i].low, more->buckets[i].calls);
	return err;
}

static int add_per_call(struct fst_per_call *sum, const struct fst_per_call *more)
{
	double weight = (double)more->calls / fmax((double)(sum->calls + more->calls), 1);
	int err = add_histogram(&sum->histogram, &more->histogram);

	sum->calls += more->calls;
	sum->mean += weight * (more->mean - sum->mean);
	sum->probe_cost += weight * (more->probe_cost - sum->probe_cost);
	sum->probe_cost_error += weight * (more->probe_cost_error - sum->probe_cost_error);
	sum->within_noise = sum->probe_cost_error > 0 && sum->mean <= sum->probe_cost_error;
	sum->min = (double)sum->histogram.min;
	sum->p50 = fst_histogram__percentile(&sum->histogram, 50);
	sum->p90 = fst_histogram__percentile(&sum->histogram, 90);
	sum->p99 = fst_histogram__percentile(&sum->histogram, 99);
	sum->max = (double)sum->histogram.max;
	return err;
}

/* A sum that lacks a part is not counted either. */
static int add_row(struct fst_row *sum, const struct fst_row *more)
{
	sum->coverage = sum->quantity ? fmin(sum->coverage, more->coverage) : more->coverage;
	sum->quantity = more->quantity;
	sum->state = MAX(sum->state, more->state);
	sum->value += more->value;
	sum->raw += more->raw;
	sum->estimated |= more->estimated;
	sum->approximate |= more->approximate;
	sum->error += more->error;
	sum->flaw = MAX(sum->flaw, more->flaw);
	sum->least += more->flaw ? more->least : fmax(more->value - more->error, 0);
	return add_per_call(&sum->per_call, &more->per_call);
}

/* Parts that are too rough to print can add up to a figure that is not. */
static void judge_sum(struct fst_row *sum, bool counts_calls)
{
	if (sum->flaw == FST_FLAW_ROUGH && sum->error <= sum->value / 2 &&
	    !fst_per_call__is_rough(&sum->per_call))
		sum->flaw = FST_FLAW_NONE;
	sum->least = sum->flaw && counts_calls ? floor(sum->least) : 0;
	if (sum->flaw == FST_FLAW_ROUGH && !sum->estimated)
		sum->most =
			sum->value + sum->per_call.probe_cost_error * (double)sum->per_call.calls;
}

/* The view owns the block's remarks, and the rows of a sum. */
static struct fst_block *push_block(struct fst_view *view, const struct fst_block *like)
{
	struct fst_block *block = fst_array__push(view->results.blocks, view->results.nr_blocks);

	if (block) {
		*block = *like;
		block->notes = block->warnings = (struct fst_strings){};
	}
	return block;
}

static int copy_remarks(struct fst_block *to, const struct fst_block *from,
			const struct fst_report *report)
{
	return copy_sentences(&to->notes, &from->notes, report->shows_all) ?:
		       copy_sentences(&to->warnings, &from->warnings, report->shows_all);
}

static int add_copy(struct fst_view *view, const struct fst_report *report,
		    const struct fst_block *from)
{
	struct fst_block *block = push_block(view, from);

	if (!block)
		return -ENOMEM;
	for (size_t i = 0; report->syscall_name && i < FST_MAX_KEYS; i++) {
		struct fst_key *key = &block->id.keys[i];
		const char *name = block->syscall_keys >> i & 1 && key->kind != FST_KEY_NONE &&
						   key->number <= INT_MAX ?
					   report->syscall_name((int)key->number) :
					   NULL;

		if (name)
			*key = fst_key__of_text(name, strlen(name));
	}
	return copy_remarks(block, from, report);
}

/* A remark that only some of the parts have says so. */
static int sum_remarks(struct fst_strings *to, const struct fst_block **parts, size_t nr,
		       bool notes)
{
	int err = 0;

	for (size_t i = 0; !err && i < to->nr; i++) {
		fst_auto_text *text = to->items[i];
		size_t count = 0;

		for (size_t j = 0; j < nr; j++)
			count += fst_strings__has(notes ? &parts[j]->notes : &parts[j]->warnings,
						  text);
		to->items[i] = NULL;
		err = count && count < nr ? fst_text__set(&to->items[i], "for %zu of %zu keys, %s",
							  count, nr, text) :
					    fst_text__set(&to->items[i], "%s", text);
	}
	return err;
}

static int add_sum(struct fst_view *view, const struct fst_report *report,
		   const struct fst_block **parts, size_t nr, bool is_whole)
{
	struct fst_block *sum = push_block(view, parts[0]);
	size_t nr_events = view->results.nr_events;
	int err = 0;

	if (!sum)
		return -ENOMEM;
	sum->id = (struct fst_identity){ sum->id.context, .cpu = -1, .tid = -1,
					 .overflow = !is_whole };
	sum->key_name = is_whole ? NULL : sum->key_name;
	sum->share_pct = 0;
	memset(sum->calls, 0, sizeof(sum->calls));
	memset(sum->waits, 0, sizeof(sum->waits));
	sum->rows = calloc(nr_events + 1, sizeof(*sum->rows));
	sum->is_sum = sum->rows;
	if (!sum->rows)
		return -ENOMEM;
	for (size_t i = 0; !err && i < nr; i++) {
		sum->share_pct += parts[i]->share_pct;
		err = copy_remarks(sum, parts[i], report);
		for (size_t row = 0; !err && row < FST_NR_CALL_ROWS; row++)
			err = add_row(&sum->calls[row], &parts[i]->calls[row]);
		for (size_t row = 0; !err && row < nr_events; row++)
			err = add_row(&sum->rows[row], &parts[i]->rows[row]);
		for (size_t row = 0; !err && row < FST_NR_WAIT_ROWS; row++)
			err = add_row(&sum->waits[row], &parts[i]->waits[row]);
	}
	for (size_t row = 0; row < FST_NR_CALL_ROWS; row++)
		judge_sum(&sum->calls[row], true);
	for (size_t row = 0; row < nr_events; row++)
		judge_sum(&sum->rows[row], false);
	for (size_t row = 0; row < FST_NR_WAIT_ROWS; row++)
		judge_sum(&sum->waits[row], false);
	return err						 ?:
		       sum_remarks(&sum->notes, parts, nr, true) ?:
		       sum_remarks(&sum->warnings, parts, nr, false);
}

static int add_keyed(struct fst_view *view, const struct fst_report *report,
		     const struct fst_results *function, size_t most_keys)
{
	const struct fst_block **blocks = fst_results__by_cost(function, false);
	size_t nr_shown = 0, nr_folded = 0;
	int err = blocks ? 0 : -ENOMEM;

	/* "others" of one would hide a name and save no line. */
	most_keys += most_keys && function->nr_blocks == most_keys + 1;
	for (size_t i = 0; !err && blocks[i]; i++) {
		/* One without calls holds the stops that had no start. */
		bool is_key = blocks[i]->calls[FST_ROW_CALLS].value;

		if (!most_keys || blocks[i]->id.overflow || (is_key && nr_shown++ >= most_keys))
			blocks[nr_folded++] = blocks[i];
		else
			err = add_copy(view, report, blocks[i]);
	}
	if (!err && nr_folded)
		err = add_sum(view, report, blocks, nr_folded, !most_keys);
	free(blocks);
	return err;
}

static int abridge_functions(struct fst_view *view)
{
	struct fst_results *results = &view->results;
	int err = 0;

	for (size_t i = 0; !err && i < results->nr_blocks; i++)
		err = fst_strings__append(&view->texts, strdup(results->blocks[i].function));
	err = err ?: fst_names__abridge(view->texts.items, view->texts.nr, FST_NAME_WIDTH);
	for (size_t i = 0; !err && i < results->nr_blocks; i++)
		results->blocks[i].function = view->texts.items[i];
	return err;
}

int fst_view__init(struct fst_view *view, const struct fst_report *report,
		   const struct fst_results *results, size_t most_keys)
{
	struct fst_results function = *results;
	int err;

	*view = (struct fst_view){ .results = *results };
	view->results.blocks = NULL;
	view->results.nr_blocks = 0;
	view->results.warnings = view->results.left_out = (struct fst_strings){};
	if (most_keys && report->shows_all)
		most_keys = results->nr_blocks;
	err = copy_sentences(&view->results.warnings, &results->warnings, report->shows_all) ?:
		      copy_sentences(&view->results.left_out, &results->left_out,
				     report->shows_all);
	for (size_t first = 0; !err && first < results->nr_blocks; first += function.nr_blocks) {
		function.blocks = &results->blocks[first];
		function.nr_blocks = fst_results__nr_siblings(results, function.blocks);
		if (fst_block__is_keyed(function.blocks, function.nr_blocks)) {
			err = add_keyed(view, report, &function, most_keys);
			continue;
		}
		for (size_t i = 0; !err && i < function.nr_blocks; i++)
			err = add_copy(view, report, &function.blocks[i]);
	}
	return err || report->shows_all ? err : abridge_functions(view);
}

void fst_view__exit(struct fst_view *view)
{
	fst_array__for_each(block, view->results.blocks, view->results.nr_blocks) {
		for (size_t i = 0; block->is_sum && i < view->results.nr_events; i++)
			fst_histogram__exit(&block->rows[i].per_call.histogram);
		if (block->is_sum)
			free(block->rows);
		fst_strings__exit(&block->notes);
		fst_strings__exit(&block->warnings);
	}
	free(view->results.blocks);
	fst_strings__exit(&view->results.warnings);
	fst_strings__exit(&view->results.left_out);
	fst_strings__exit(&view->texts);
}
