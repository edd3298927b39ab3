// SPDX-License-Identifier: GPL-2.0
#include "funcstat/analyse/results.h"
#include "funcstat/base/array.h"

int fst_row__add_metric(struct fst_row *row, double value, int decimals, const char *unit)
{
	struct fst_metric metric = { value, decimals, strdup(unit) };

	if (metric.unit && !fst_array__add(row->metrics, row->nr_metrics, metric))
		return 0;
	free(metric.unit);
	return -ENOMEM;
}

bool fst_event__is_named(const char *name, const char *typed)
{
	size_t length;

	typed = strcmp(typed, "duration") ? typed : "duration_time";
	length = strlen(typed);
	if (strncmp(name, typed, length))
		return false;
	name += length;
	return !*name || (*name == ':' && !name[1 + strspn(name + 1, "ukhIGHpPSDWeb")]);
}

const struct fst_row *fst_block__row_of(const struct fst_results *results,
					const struct fst_block *block, enum fst_source source)
{
	return fst_array__find(row, block->rows, results->nr_events,
			       row->state == FST_ROW_COUNTED && row->quantity->source == source);
}

static void exit_row(struct fst_row *row)
{
	for (size_t i = 0; i < row->nr_metrics; i++)
		free(row->metrics[i].unit);
	free(row->metrics);
	free(row->runs);
	fst_histogram__exit(&row->per_call.histogram);
}

static void exit_block(struct fst_block *block, size_t nr_events)
{
	for (size_t i = 0; i < FST_NR_CALL_ROWS; i++)
		exit_row(&block->calls[i]);
	for (size_t i = 0; block->rows && i < nr_events; i++)
		exit_row(&block->rows[i]);
	for (size_t i = 0; i < FST_NR_WAIT_ROWS; i++)
		exit_row(&block->waits[i]);
	free(block->rows);
	fst_strings__exit(&block->notes);
	fst_strings__exit(&block->warnings);
}

void fst_results__delete(struct fst_results *results)
{
	if (!results)
		return;
	for (size_t i = 0; i < results->nr_blocks; i++)
		exit_block(&results->blocks[i], results->nr_events);
	exit_row(&results->probes_missed);
	fst_strings__exit(&results->warnings);
	fst_strings__exit(&results->left_out);
	free(results->blocks);
	free(results->events);
	free(results->elapsed_runs);
	free(results);
}
