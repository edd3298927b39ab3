// SPDX-License-Identifier: GPL-2.0
/* -j: a header, then perf stat's JSON lines with our keys added. */
#include <inttypes.h>
#include <math.h>

#include "funcstat-version.h"
#include "funcstat/report/printers.h"

void fst_print__json_header(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	const struct fst_machine *machine = &results->machine;
	static const char *const kinds[] = {
		[FST_WATCHED_COMMAND] = "command", [FST_WATCHED_PROCESSES] = "pid",
		[FST_WATCHED_THREADS] = "tid",	   [FST_WATCHED_CPUS] = "cpu",
		[FST_WATCHED_SYSTEM] = "system",
	};
	struct fst_report *report = printer->report;
	FILE *out = printer->out;

	if (report->has_header)
		return;
	report->has_header = true;
	fprintf(out, "{\"funcstat-format\" : %d", FST_REPORT_FORMAT);
	fst_put__json_text(out, "funcstat-version", FST_VERSION);
	fst_put__json_text(out, "target", kinds[results->watched]);
	fst_put__json_text(out, "command", results->target);
	fst_put__jsonf(out, ", \"machine\" : {\"host\" : %s", machine->host);
	fst_put__json_text(out, "kernel", machine->kernel);
	fst_put__json_text(out, "arch", machine->arch);
	fst_put__json_text(out, "cpu", machine->cpu);
	fst_put__json_number(out, "cpus", machine->nr_cpus);
	fprintf(out, "}, \"corrected\" : %s", results->corrected ? "true" : "false");
	fprintf(out, ", \"self\" : %s", report->self ? "true" : "false");
	if (report->options)
		fst_put__json_list(out, "options", report->options);
	if (report->has_status)
		fst_put__json_number(out, "status", report->status);
	fst_put__json_text(out, "pairing", report->pairing);
	fst_put__json_list(out, "left-out", &results->left_out);
	fputs("}\n", out);
}

void fst_print__json_prefix(const struct fst_printer *printer, const struct fst_block *block)
{
	static const struct fst_block whole_run = { .id = { .cpu = -1, .tid = -1 },
						    .function = "",
						    .object = "" };
	const struct fst_results *results = printer->results;
	struct fst_name_buffer buffer;
	FILE *out = printer->out;

	block = block ?: &whole_run;
	fst_put__jsonf(out, "{\"function\" : %s, \"object\" : %s", block->function, block->object);
	fst_put__json_text(out, "key", fst_block__key(results, block, &buffer));
	fst_put__json_text(out, "parent", block->parent);
	if (results->is_interval)
		fprintf(out, ", \"interval\" : %s",
			fst_format__timestamp(results->timestamp_ns).text);
	if (block->id.cpu >= 0)
		fprintf(out, ", \"cpu\" : \"%d\"", block->id.cpu);
	if (results->by_thread && *fst_block__place(results, block).text)
		fst_put__json_text(out, "thread", fst_block__place(results, block).text);
	fst_put__json_text(out, "cgroup", fst_block__cgroup(results, block));
}

static void put_kinds(FILE *out, unsigned int kinds)
{
	static const char *const names[FST_NR_PROBE_KINDS] = {
		[FST_KIND_PATCH] = "patch",	      [FST_KIND_UPROBE] = "uprobe",
		[FST_KIND_FENTRY] = "fentry",	      [FST_KIND_KPROBE] = "kprobe",
		[FST_KIND_TRACEPOINT] = "tracepoint", [FST_KIND_SIMULATED] = "simulated",
	};
	const char *separator = "";

	fputs(", \"probe\" : \"", out);
	for (int i = 0; i < FST_NR_PROBE_KINDS; i++) {
		if (kinds & 1 << i) {
			fprintf(out, "%s%s", separator, names[i]);
			separator = "+";
		}
	}
	fputc('"', out);
}

void fst_print__json_remarks(const struct fst_printer *printer, const struct fst_block *block)
{
	const struct fst_strings *of_run = &printer->results->warnings;
	size_t nr_own = block ? block->warnings.nr : 0;

	if (block && block->kinds)
		put_kinds(printer->out, block->kinds);
	fputs(", \"warnings\" : [", printer->out);
	for (size_t i = 0; i < nr_own + of_run->nr; i++)
		fst_put__jsonf(printer->out, i ? ", %s" : "%s",
			       i < nr_own ? block->warnings.items[i] : of_run->items[i - nr_own]);
	fputc(']', printer->out);
	/* The header may have come before the command ended. */
	if (!block && printer->report->has_status)
		fst_put__json_number(printer->out, "status", printer->report->status);
	if (block && block->notes.nr)
		fst_put__json_list(printer->out, "notes", &block->notes);
	if (block && !isnan(block->samples_pct))
		fst_put__json_number(printer->out, "samples-pcnt", block->samples_pct);
}

static void put_count(const struct fst_printer *printer, const struct fst_row *row)
{
	FILE *out = printer->out;

	fst_put__json_text(out, "counter-value",
			   fst_row__absence(row) ?:
				   fst_format__fixed(row->value * row->quantity->scale, 6).text);
	fst_put__json_text(out, "unit", row->quantity->unit);
	fst_put__json_text(out, "event", row->quantity->name);
	if (printer->results->nr_runs > 1)
		fprintf(out, ", \"variance\" : %s", fst_format__fixed(row->noise_pct, 2).text);
	fprintf(out, ", \"event-runtime\" : %" PRIu64 ", \"pcnt-running\" : %s", row->running_ns,
		fst_format__fixed(fst_row__coverage_pct(row), 2).text);
}

static void put_per_call(FILE *out, const struct fst_per_call *per_call, double scale)
{
	const struct fst_histogram *histogram = &per_call->histogram;

	fst_put__json_number(out, "probe-cost", per_call->probe_cost * scale);
	fst_put__json_number(out, "probe-cost-error", per_call->probe_cost_error * scale);
	if (per_call->within_noise)
		fputs(", \"within-noise\" : true", out);
	if (per_call->calls)
		fst_put__json_number(out, "mean", per_call->mean * scale);
	if (histogram->calls) {
		fst_put__json_number(out, "min", per_call->min * scale);
		fst_put__json_number(out, "p50", per_call->p50 * scale);
		fst_put__json_number(out, "p90", per_call->p90 * scale);
		fst_put__json_number(out, "p99", per_call->p99 * scale);
		fst_put__json_number(out, "max", per_call->max * scale);
	}
	fputs(", \"histogram\" : [", out);
	for (size_t i = 0; i < histogram->nr_buckets; i++) {
		const struct fst_bucket *bucket = &histogram->buckets[i];

		fprintf(out, "%s[%s, %s, %" PRIu64 "]", i ? ", " : "",
			fst_format__json(bucket->low * scale).text,
			fst_format__json(bucket->high * scale).text, bucket->calls);
	}
	fputc(']', out);
}

static void put_ours(const struct fst_printer *printer, const struct fst_row *row)
{
	double scale = row->quantity->scale;
	FILE *out = printer->out;

	if (row->approximate)
		fputs(", \"approximate\" : true", out);
	if (row->estimated) {
		fputs(", \"estimated\" : true", out);
		fst_put__json_number(out, "error", row->error * scale);
	}
	if (row->flaw)
		fputs(", \"unreliable\" : true", out);
	if (row->has_self)
		fst_put__json_number(out, "self-value", row->self * scale);
	if (row->runs) {
		fputs(", \"runs\" : [", out);
		for (size_t i = 0; i < printer->results->nr_runs; i++)
			fprintf(out, "%s%s", i ? ", " : "",
				fst_format__json(row->runs[i] * scale).text);
		fputc(']', out);
	}
	if (row->quantity->source != FST_SOURCE_NONE) {
		fst_put__json_number(out, "raw-value", row->raw * scale);
		put_per_call(out, &row->per_call, scale);
	}
}

static void put_metric(FILE *out, const struct fst_metric *metric)
{
	fst_put__json_text(out, "metric-value",
			   isnan(metric->value) ? "nan" : fst_format__fixed(metric->value, 6).text);
	fst_put__json_text(out, "metric-unit", metric->unit);
}

/* As in perf, each metric after the first has a line of its own, without a count. */
static void put_row(const struct fst_printer *printer, const struct fst_block *block,
		    const struct fst_row *row)
{
	for (size_t i = 0;; i++) {
		struct fst_metric metric = { .unit = "" };
		bool with_count = !i;

		if (!fst_block__metric(printer->results, block, row, i, &metric) && !with_count)
			return;
		fst_print__json_prefix(printer, block);
		if (with_count)
			put_count(printer, row);
		put_metric(printer->out, &metric);
		if (with_count && row->state == FST_ROW_COUNTED)
			put_ours(printer, row);
		if (with_count && (!block || row == &block->calls[FST_ROW_CALLS]))
			fst_print__json_remarks(printer, block);
		if (!block && !isnan(printer->results->slowdown))
			fst_put__json_number(printer->out, "slowdown",
					     round(1000 * printer->results->slowdown) / 1000);
		fputs("}\n", printer->out);
	}
}

int fst_print__json(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;

	fst_print__json_header(printer);
	fst_results__for_each_block(results, block) {
		fst_block__for_each_row(results, block, row)
			put_row(printer, block, row);
	}
	/* Always last, so that a reader can tell a whole report from a truncated one. */
	put_row(printer, NULL, &results->probes_missed);
	return 0;
}
