// SPDX-License-Identifier: GPL-2.0
/* --metric-only: a table with a column for each metric. */
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/report/printers.h"

static void put_json(const struct fst_printer *printer, const struct fst_strings *names)
{
	struct fst_metric metric;

	fst_print__json_header(printer);
	fst_results__for_each_block(printer->results, block) {
		fst_print__json_prefix(printer, block);
		for (size_t i = 0; i < names->nr; i++) {
			if (fst_block__named_metric(printer->results, block, names->items[i],
						    &metric))
				fst_put__json_text(
					printer->out, names->items[i],
					fst_format__fixed(metric.value, metric.decimals).text);
		}
		fst_print__json_remarks(printer, block);
		fputs("}\n", printer->out);
	}
}

/* These rows lack perf stat's column for the cgroup, so they get one if the keys do not give it. */
static bool has_cgroup_column(const struct fst_results *results)
{
	return fst_array__find(block, results->blocks, results->nr_blocks,
			       fst_block__extra_cgroup(block));
}

static void put_csv_heading(const struct fst_printer *printer, const struct fst_strings *names)
{
	const struct fst_results *results = printer->results;
	const char *separator = printer->report->separator;

	fprintf(printer->out, "function%sobject%skey%s", separator, separator, separator);
	if (results->is_interval ||
	    (printer->report->nr_intervals && !printer->report->no_csv_summary))
		fprintf(printer->out, "time%s", separator);
	if (results->by_cpu || results->by_thread)
		fprintf(printer->out, "%s%s", results->by_cpu ? "cpu" : "comm-pid", separator);
	if (has_cgroup_column(results))
		fprintf(printer->out, "cgroup%s", separator);
	for (size_t i = 0; i < names->nr; i++) {
		fst_put__csv(printer->out, names->items[i], separator);
		fputs(separator, printer->out);
	}
	fputc('\n', printer->out);
}

/* An idle interval has fewer metrics than a busy one, and a heading must never describe another's. */
static bool needs_heading(const struct fst_printer *printer, const struct fst_strings *names)
{
	uint64_t columns = printer->results->is_interval + 2 * has_cgroup_column(printer->results);

	for (size_t i = 0; i < names->nr; i++)
		columns = fst_text__digest(columns, names->items[i], true);
	if (printer->report->nr_printed && printer->report->columns == columns)
		return false;
	printer->report->columns = columns;
	return true;
}

static void put_csv(const struct fst_printer *printer, const struct fst_strings *names)
{
	const char *separator = printer->report->separator;
	bool with_cgroup = has_cgroup_column(printer->results);
	struct fst_metric metric;

	if (needs_heading(printer, names))
		put_csv_heading(printer, names);
	fst_results__for_each_block(printer->results, block) {
		fst_print__csv_prefix(printer, block);
		if (with_cgroup) {
			fst_put__csv(printer->out, fst_block__cgroup(printer->results, block),
				     separator);
			fputs(separator, printer->out);
		}
		for (size_t i = 0; i < names->nr; i++) {
			if (fst_block__named_metric(printer->results, block, names->items[i],
						    &metric))
				fst_put__csv(printer->out,
					     fst_format__fixed(metric.value, metric.decimals).text,
					     separator);
			fputs(separator, printer->out);
		}
		fputc('\n', printer->out);
	}
	fst_print__new_warnings(printer);
}

static void add_text_line(struct fst_table *table, const struct fst_results *results,
			  const struct fst_block *block, const struct fst_strings *names)
{
	struct fst_number_text place = fst_block__place(results, block);
	fst_auto_text *label = fst_block__label(results, block);
	struct fst_metric metric;

	if (results->is_interval)
		fst_table__text(table, fst_format__timestamp(results->timestamp_ns).text);
	for (size_t i = 0; i < names->nr; i++)
		fst_table__text(
			table,
			fst_block__named_metric(results, block, names->items[i], &metric) ?
				fst_format__count(metric.value, metric.decimals, false).text :
				"-");
	fst_table__cell(table, NAN, "%s%s%s", label ?: "", *place.text ? " " : "", place.text);
	table->failed |= !label;
}

static int put_text(const struct fst_printer *printer, const struct fst_strings *names)
{
	const struct fst_results *results = printer->results;
	struct fst_table table = {};
	int err;

	if (results->is_interval)
		fst_table__column(&table, "#          time", FST_ALIGN_RIGHT, 0);
	else
		fst_print__text_title(printer, "the functions");
	for (size_t i = 0; i < names->nr; i++)
		fst_table__column(&table, fst_metric__unit(results, names->items[i]),
				  FST_ALIGN_RIGHT, 12);
	fst_table__column(&table, "function", FST_ALIGN_LEFT, 0);
	fst_results__for_each_block(results, block) {
		if (!block->from_glob || fst_block__is_active(results, block))
			add_text_line(&table, results, block, names);
	}
	table.without_titles = !needs_heading(printer, names) && !printer->report->interval_clear;
	err = fst_table__print(&table, printer->out, results->is_interval ? 0 : 3);
	fst_print__new_warnings(printer);
	if (!results->is_interval)
		fst_print__text_footer(printer);
	return err;
}

int fst_print__metrics_only(const struct fst_printer *printer)
{
	fst_auto_strings names = {};
	struct fst_metric share;
	int err = 0;

	if (fst_array__find(
		    block, printer->results->blocks, printer->results->nr_blocks,
		    fst_block__named_metric(printer->results, block, FST_SHARE_UNIT, &share)))
		err = fst_strings__add(&names, "%s", FST_SHARE_UNIT);
	err = err ?: fst_results__metric_names(printer->results, &names);
	if (!err && printer->report->format == FST_FORMAT_JSON)
		put_json(printer, &names);
	else if (!err && printer->report->format == FST_FORMAT_CSV)
		put_csv(printer, &names);
	else if (!err)
		err = put_text(printer, &names);
	return err;
}
