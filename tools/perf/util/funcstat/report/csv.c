// SPDX-License-Identifier: GPL-2.0
/* -x: function, object and key, then perf stat's columns. */
#include <math.h>

#include "funcstat/report/printers.h"

static void put_field(const struct fst_printer *printer, const char *text)
{
	fst_put__csv(printer->out, text, printer->report->separator);
	fputs(printer->report->separator, printer->out);
}

void fst_print__csv_prefix(const struct fst_printer *printer, const struct fst_block *block)
{
	const struct fst_results *results = printer->results;
	struct fst_name_buffer buffer;

	put_field(printer, block ? block->function : NULL);
	put_field(printer, block ? block->object : NULL);
	put_field(printer, block ? fst_block__key(results, block, &buffer) : NULL);
	if (results->is_interval)
		put_field(printer, fst_format__timestamp(results->timestamp_ns).text);
	else if (printer->report->nr_intervals && !printer->report->no_csv_summary)
		put_field(printer, "summary");
	if (results->by_cpu || results->by_thread)
		put_field(printer, block ? fst_block__place(results, block).text : NULL);
}

/* Without a row, the columns are there but empty. */
static void put_count(const struct fst_printer *printer, const struct fst_block *block,
		      const struct fst_row *row)
{
	struct fst_number_text value = {}, noise = {}, running = {}, coverage = {};

	if (row) {
		value = fst_format__fixed(row->value * row->quantity->scale,
					  fst_row__decimals(row));
		/* Scripts know this text, as they would no other in place of a number. */
		if (row->flaw == FST_FLAW_IMPOSSIBLE)
			value = (struct fst_number_text){ "<not counted>" };
		snprintf(noise.text, sizeof(noise.text), "%.32s%%",
			 fst_format__fixed(row->noise_pct, 2).text);
		running = fst_format__fixed(row->running_ns, 0);
		coverage = fst_format__fixed(fst_row__coverage_pct(row), 2);
	}
	put_field(printer, row ? fst_row__absence(row) ?: value.text : NULL);
	put_field(printer, row ? row->quantity->unit : NULL);
	put_field(printer, row ? row->quantity->name : NULL);
	if (printer->results->by_cgroup)
		put_field(printer, block ? fst_block__cgroup(printer->results, block) : NULL);
	if (printer->results->nr_runs > 1)
		put_field(printer, noise.text);
	put_field(printer, running.text);
	put_field(printer, coverage.text);
}

static void put_row(const struct fst_printer *printer, const struct fst_block *block,
		    const struct fst_row *row)
{
	for (size_t i = 0;; i++) {
		struct fst_metric metric = { .value = NAN };
		bool with_count = !i;

		if (row->flaw)
			metric.unit = "unreliable";
		if ((row->flaw || !fst_block__metric(printer->results, block, row, i, &metric)) &&
		    !with_count)
			return;
		fst_print__csv_prefix(printer, block);
		put_count(printer, block, with_count ? row : NULL);
		put_field(printer, isfinite(metric.value) ?
					   fst_format__fixed(metric.value, metric.decimals).text :
					   NULL);
		fst_put__csv(printer->out, metric.unit, printer->report->separator);
		if (printer->results->is_simulated)
			fprintf(printer->out, "%ssimulated", printer->report->separator);
		fputc('\n', printer->out);
	}
}

int fst_print__csv(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;

	fst_results__for_each_block(results, block) {
		fst_block__for_each_row(results, block, row)
			put_row(printer, block, row);
	}
	put_row(printer, NULL, &results->probes_missed);
	fst_print__new_warnings(printer);
	return 0;
}
