// SPDX-License-Identifier: GPL-2.0
/* The parts of a function's block: perf stat's rows, the costs per call, and the runs. */
#include <math.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/report/printers.h"

#define COUNT_WIDTH 18
#define METRIC_WIDTH 34
#define PER_CALL_WIDTH 9

/* A line that holds its padding back until text follows. */
struct line {
	FILE *out;
	int column;
};

static void put_at(struct line *line, int column, const char *text)
{
	if (column > line->column)
		line->column += fprintf(line->out, "%*s", column - line->column, "");
	line->column += fst_put__text(line->out, text);
}

static void put_metric(struct line *line, int column, const struct fst_metric *metric)
{
	struct fst_number_text value = fst_format__count(metric->value, metric->decimals, false);
	/* The decimal points line up. */
	int end = column + 6 + (metric->decimals ? metric->decimals + 1 : 0);

	put_at(line, column, "# ");
	if (isnan(metric->value))
		value = (struct fst_number_text){ "nan" };
	put_at(line, end - fst_text__width(value.text), value.text);
	/* perf keeps the percent sign of these out of their unit. */
	if (fst_text__starts(metric->unit, "of all"))
		put_at(line, 0, "%");
	put_at(line, *metric->unit == '%' ? 0 : MAX(column + 11, line->column + 1), metric->unit);
}

static void put_labels(const struct fst_printer *printer, struct line *line, int column,
		       const struct fst_block *block, const struct fst_row *row)
{
	bool shows_calls = printer->results->is_interval && row->per_call.histogram.calls &&
			   row->quantity->source == FST_SOURCE_WALL_TIME;
	bool shows_noise = row->noise_pct && !row->flaw;
	bool is_noise = row->flaw == FST_FLAW_ROUGH && fst_per_call__is_rough(&row->per_call);

	if (shows_noise || row->estimated || row->approximate || is_noise || shows_calls)
		put_at(line, column, "");
	if (shows_calls)
		fprintf(line->out, "  (%s per call, p99 %s)",
			fst_row__per_call_text(row, row->per_call.mean, false).text,
			fst_row__per_call_text(row, row->per_call.p99, false).text);
	if (row->approximate)
		fputs("  approximate", line->out);
	if (shows_noise)
		fprintf(line->out, "  ( +-%6.2f%% )", row->noise_pct);
	if (row->estimated && row->value && !row->flaw && !(block && block->is_unscaled))
		fprintf(line->out, "  (%.2f%%)  estimated, +- %.1f%%", fst_row__coverage_pct(row),
			100 * row->error / row->value);
	else if (row->estimated)
		fprintf(line->out, "  (%.2f%%)  estimated", fst_row__coverage_pct(row));
	if (is_noise)
		fputs("  within the noise", line->out);
}

static void put_row(const struct fst_printer *printer, const struct fst_block *block,
		    const struct fst_row *row, const char *prefix)
{
	const struct fst_results *results = printer->results;
	struct fst_number_text number = fst_row__count_text(row, printer->report->big_num);
	const char *value = fst_row__absence(row) ?: number.text;
	int unit_column = fst_text__width(prefix) + COUNT_WIDTH + 1;
	int unit_width = strlen("msec"), name_width = 21, metric_column;

	for (size_t i = 0; i < results->nr_events; i++) {
		unit_width = MAX(unit_width, fst_text__width(results->events[i].unit));
		name_width = MAX(name_width, fst_text__width(results->events[i].name));
	}
	metric_column = unit_column + unit_width + 1 + name_width + 1;
	for (size_t i = 0;; i++) {
		struct line line = { .out = printer->out };
		bool with_count = !i;
		struct fst_metric metric = {};

		if ((row->flaw || !fst_block__metric(results, block, row, i, &metric)) &&
		    !with_count)
			return;
		put_at(&line, 0, prefix);
		if (with_count) {
			put_at(&line, unit_column - 1 - fst_text__width(value), value);
			put_at(&line, MAX(unit_column, line.column + 1), row->quantity->unit);
			put_at(&line, MAX(unit_column + unit_width, line.column) + 1,
			       row->quantity->name);
		}
		metric.unit = metric.unit ? (char *)fst_metric__unit(results, metric.unit) : NULL;
		if (metric.unit)
			put_metric(&line, MAX(metric_column, line.column + 1), &metric);
		if (with_count)
			put_labels(printer, &line,
				   results->is_interval && !metric.unit ?
					   metric_column - 2 :
					   metric_column + METRIC_WIDTH,
				   block, row);
		fputc('\n', printer->out);
	}
}

static bool is_worth_showing(const struct fst_block *block, const struct fst_row *row)
{
	if (row == &block->calls[FST_ROW_OUTERMOST])
		return row->state == FST_ROW_COUNTED &&
		       row->value != block->calls[FST_ROW_CALLS].value;
	for (size_t i = FST_ROW_UNWOUND; i < FST_NR_CALL_ROWS; i++) {
		if (row == &block->calls[i])
			return row->value;
	}
	return true;
}

void fst_print__text_rows(const struct fst_printer *printer, const struct fst_block *block,
			  const char *prefix)
{
	const struct fst_results *results = printer->results;

	if (!block) {
		if (results->probes_missed.value)
			put_row(printer, NULL, &results->probes_missed, prefix);
		return;
	}
	fst_block__for_each_row(results, block, row) {
		if (is_worth_showing(block, row) && row->state != FST_ROW_NOT_SUPPORTED)
			put_row(printer, block, row, prefix);
		if (row->quantity->source != FST_SOURCE_CPU_TIME ||
		    !fst_block__has_waited(results, block))
			continue;
		for (size_t i = 0; i < FST_NR_WAIT_ROWS; i++)
			put_row(printer, block, &block->waits[i], prefix);
	}
}

void fst_print__unsupported(const struct fst_printer *printer, int indent)
{
	fst_auto_text *events = fst_results__unsupported(printer->results);
	fst_auto_text *label = NULL;

	if (events && !fst_text__set(&label, "%*s      ", indent + COUNT_WIDTH, "<not supported>"))
		fst_put__wrapped(printer->out, printer->width, label, events);
}

static void add_per_call_columns(struct fst_table *table, const struct fst_results *results)
{
	static const char *const titles[] = { "mean", "min", "p50", "p99", "max", NULL };

	if (results->by_cpu || results->by_thread)
		fst_table__column(table, "", FST_ALIGN_LEFT, 0);
	fst_table__column(table, "per call", FST_ALIGN_LEFT, 12);
	table->nr_naming_columns = table->nr_columns;
	for (const char *const *title = titles; *title; title++)
		fst_table__column(table, *title, FST_ALIGN_RIGHT, PER_CALL_WIDTH);
	fst_table__column(
		table, results->corrected && !results->is_simulated ? "  probe cost removed" : "",
		FST_ALIGN_LEFT, 0);
}

static void add_probe_cost(struct fst_table *table, const struct fst_row *row, bool big_num)
{
	const struct fst_per_call *per_call = &row->per_call;
	double cost = per_call->probe_cost, error = per_call->probe_cost_error;

	if (!cost && !error) {
		fst_table__text(table, "");
		return;
	}
	fst_table__cell(table, cost, "%*s +- %s%s", PER_CALL_WIDTH,
			fst_format__amount(row->quantity, cost, big_num).text,
			fst_format__error(row->quantity, cost, error, big_num).text,
			per_call->within_noise ? "  (mean within the noise)" : "");
}

void fst_table__add_per_call(struct fst_table *table, const struct fst_results *results,
			     const struct fst_block *block, bool big_num)
{
	if (!table->nr_columns)
		add_per_call_columns(table, results);
	fst_array__for_each(row, block->rows, results->nr_events) {
		const struct fst_per_call *per_call = &row->per_call;
		const double values[] = { per_call->mean, per_call->min, per_call->p50,
					  per_call->p99, per_call->max };

		if (!(per_call->mean || per_call->max ||
		      (per_call->calls && row->quantity->is_time)))
			continue;
		if (results->by_cpu || results->by_thread)
			fst_table__text(table, fst_block__place(results, block).text);
		fst_table__text(table, fst_quantity__short_name(row->quantity));
		for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
			fst_table__cell(
				table, values[i], "%s",
				i && !per_call->histogram.calls ?
					"-" :
					fst_row__per_call_text(row, values[i], big_num).text);
		add_probe_cost(table, row, big_num);
	}
}

int fst_print__per_call(const struct fst_printer *printer, const struct fst_block *blocks,
			size_t nr)
{
	struct fst_table table = { .width = printer->width };

	for (size_t i = 0; i < nr; i++)
		fst_table__add_per_call(&table, printer->results, &blocks[i],
					printer->report->big_num);
	if (!fst_table__has_rows(&table))
		return fst_table__exit(&table);
	fputc('\n', printer->out);
	return fst_table__print(&table, printer->out, 3);
}

static bool has_runs_to_show(const struct fst_block *block, const struct fst_row *row)
{
	return row->runs && row->value && !row->flaw && is_worth_showing(block, row);
}

int fst_print__runs(const struct fst_printer *printer, const struct fst_block *block)
{
	const struct fst_results *results = printer->results;
	struct fst_table table = { .width = printer->width, .nr_naming_columns = 1 };

	if (!printer->report->run_table || results->nr_runs < 2 ||
	    !fst_block__is_active(results, block))
		return 0;
	fst_table__column(&table, "run", FST_ALIGN_RIGHT, 0);
	fst_block__for_each_row(results, block, row) {
		if (has_runs_to_show(block, row))
			fst_table__column(&table, fst_quantity__short_name(row->quantity),
					  FST_ALIGN_RIGHT, PER_CALL_WIDTH);
	}
	fst_table__column(&table, "", FST_ALIGN_LEFT, 0);
	for (size_t run = 0; run < results->nr_runs; run++) {
		fst_table__cell(&table, run, "%zu", run + 1);
		fst_block__for_each_row(results, block, row) {
			if (!has_runs_to_show(block, row))
				continue;
			fst_table__cell(&table, row->runs[run], "%s",
					isnan(row->runs[run]) ?
						"-" :
						fst_format__amount(row->quantity, row->runs[run],
								   printer->report->big_num)
							.text);
		}
		fst_table__text(&table, fst_block__place(results, block).text);
	}
	fputc('\n', printer->out);
	return fst_table__print(&table, printer->out, 3);
}
