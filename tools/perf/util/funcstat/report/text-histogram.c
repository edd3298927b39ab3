// SPDX-License-Identifier: GPL-2.0
/* --hist */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "funcstat/report/chart.h"
#include "funcstat/report/printers.h"

#define MOST_LINES 28
#define FULL_BAR "########################################"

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
	char *label = fst_block__label(printer->results, block);
	struct fst_number_text place = fst_block__place(printer->results, block);
	bool big_num = printer->report->big_num;
	FILE *out = printer->out;

	if (!label)
		return -ENOMEM;
	fputs("\n   ", out);
	fst_put__text(out, fst_quantity__short_name(row->quantity));
	fputs(" per call of ", out);
	fst_put__text(out, label);
	fputs(*place.text ? " " : "", out);
	fst_put__text(out, place.text);
	fprintf(out, ": p50 %s, p90 %s, p99 %s\n",
		fst_format__amount(row->quantity, per_call->p50, big_num).text,
		fst_format__amount(row->quantity, per_call->p90, big_num).text,
		fst_format__amount(row->quantity, per_call->p99, big_num).text);
	free(label);
	return 0;
}

int fst_print__histogram(const struct fst_printer *printer, const struct fst_block *block)
{
	const struct fst_row *row = printer->report->hist ? chosen_row(printer, block) : NULL;
	bool big_num = printer->report->big_num;
	uint64_t calls[MOST_LINES], most;
	struct fst_table table = {};
	struct fst_axis axis;

	if (!row || !row->per_call.histogram.calls)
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
		fst_table__cell(
			&table, NAN, "%s",
			fst_format__amount(row->quantity, fst_axis__low(&axis, bar), big_num).text);
		fst_table__cell(
			&table, NAN, "%s",
			fst_format__amount(row->quantity, fst_axis__low(&axis, end) - 1, big_num)
				.text);
		fst_table__cell(&table, NAN, "%s", fst_format__count(calls[bar], 0, big_num).text);
		fst_table__cell(&table, NAN, "%.*s",
				(int)ceil((sizeof(FULL_BAR) - 1) * ((double)calls[bar] / most)),
				FULL_BAR);
	}
	return fst_table__print(&table, printer->out, 3);
}
