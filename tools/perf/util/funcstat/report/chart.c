// SPDX-License-Identifier: GPL-2.0
/* Gathers histograms into few enough bars to draw, and draws those of --hist. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/report/printers.h"
#include "tally.h"

#define MOST_LINES 28
#define FULL_BAR "########################################"

static void cover(const struct fst_histogram *histogram, uint32_t *first, uint32_t *last)
{
	if (!histogram || !histogram->nr_buckets)
		return;
	*first = MIN(*first, fst_bucket__of(histogram->buckets[0].low));
	*last = MAX(*last, fst_bucket__of(histogram->buckets[histogram->nr_buckets - 1].low));
}

struct fst_axis fst_axis__for(const struct fst_histogram *one, const struct fst_histogram *other,
			      size_t most_bars)
{
	uint32_t first = FST_NR_BUCKETS, last = 0, step = 1;

	cover(one, &first, &last);
	cover(other, &first, &last);
	first = MIN(first, last);
	/* A power of two, so that no bar has buckets of two widths unless it has whole octaves. */
	while (last / step - first / step >= most_bars)
		step *= 2;
	return (struct fst_axis){ first / step * step, step, last / step - first / step + 1 };
}

uint64_t fst_axis__low(const struct fst_axis *axis, size_t bar)
{
	return fst_bucket__low(axis->first_bucket + bar * axis->buckets_per_bar);
}

uint64_t fst_axis__count(const struct fst_axis *axis, const struct fst_histogram *histogram,
			 uint64_t *calls)
{
	uint64_t most = 0;

	memset(calls, 0, axis->nr_bars * sizeof(*calls));
	for (size_t i = 0; i < histogram->nr_buckets; i++) {
		size_t bar = (fst_bucket__of(histogram->buckets[i].low) - axis->first_bucket) /
			     axis->buckets_per_bar;

		calls[bar] += histogram->buckets[i].calls;
		most = MAX(most, calls[bar]);
	}
	return most;
}

static const struct fst_row *chosen_row(const struct fst_printer *printer,
					const struct fst_block *block)
{
	const struct fst_results *results = printer->results;
	const char *wanted = printer->report->hist_event;
	const struct fst_row *row = NULL;

	if (!wanted)
		row = fst_block__row_of(results, block, FST_SOURCE_WALL_TIME);
	for (size_t i = 0; !row && i < results->nr_events; i++) {
		if (wanted ? fst_event__is_named(results->events[i].name, wanted) :
			     block->rows[i].state == FST_ROW_COUNTED)
			row = &block->rows[i];
	}
	return row;
}

static int put_title(const struct fst_printer *printer, const struct fst_block *block,
		     const struct fst_row *row)
{
	const struct fst_per_call *per_call = &row->per_call;
	fst_auto_text *label = fst_block__label(printer->results, block);
	struct fst_number_text place = fst_block__place(printer->results, block);
	bool big_num = printer->report->big_num;

	if (!label)
		return -ENOMEM;
	fst_put__textf(printer->out, "\n   %s per call of %s%s%s",
		       fst_quantity__short_name(row->quantity), label, *place.text ? " " : "",
		       place.text);
	fprintf(printer->out, ": p50 %s, p90 %s, p99 %s\n",
		fst_row__per_call_text(row, per_call->p50, big_num).text,
		fst_row__per_call_text(row, per_call->p90, big_num).text,
		fst_row__per_call_text(row, per_call->p99, big_num).text);
	return 0;
}

int fst_print__histogram(const struct fst_printer *printer, const struct fst_block *block)
{
	const struct fst_row *row = printer->report->hist ? chosen_row(printer, block) : NULL;
	bool big_num = printer->report->big_num;
	uint64_t calls[MOST_LINES], most;
	struct fst_table table = {};
	struct fst_axis axis;

	if (!row || !row->per_call.histogram.calls || fst_row__has_impossible_calls(row))
		return 0;
	if (put_title(printer, block, row))
		return -ENOMEM;
	axis = fst_axis__for(&row->per_call.histogram, NULL, MOST_LINES);
	most = fst_axis__count(&axis, &row->per_call.histogram, calls);
	fst_table__column(&table, "from", FST_ALIGN_RIGHT, 10);
	fst_table__column(&table, "to", FST_ALIGN_RIGHT, 10);
	fst_table__column(&table, "calls", FST_ALIGN_RIGHT, 10);
	fst_table__column(&table, "", FST_ALIGN_LEFT, 0);
	for (size_t bar = 0, end; bar < axis.nr_bars; bar = end) {
		/* A gap takes one line, however wide it is. */
		for (end = bar + 1; !calls[bar] && end < axis.nr_bars && !calls[end];)
			end++;
		fst_table__text(
			&table,
			fst_format__amount(row->quantity, fst_axis__low(&axis, bar), big_num).text);
		fst_table__text(&table, fst_format__amount(row->quantity,
							   fst_axis__low(&axis, end) - 1, big_num)
						.text);
		fst_table__text(&table, fst_format__count(calls[bar], 0, big_num).text);
		fst_table__cell(&table, NAN, "%.*s",
				(int)ceil((sizeof(FULL_BAR) - 1) * ((double)calls[bar] / most)),
				FULL_BAR);
	}
	return fst_table__print(&table, printer->out, 3);
}
