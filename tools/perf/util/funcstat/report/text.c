// SPDX-License-Identifier: GPL-2.0
/* The text report: a perf stat block for each function, a table for globs, or an interval. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/report/printers.h"

#define NS_PER_SECOND 1e9
#define INTERVALS_PER_HEADING 25
#define FEWEST_TO_SUM_UP 4
#define TIME_WIDTH 16
#define LONGEST_PADDED_LABEL 48

static void put_target(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	const char *words = fst_watched__words(results->watched);
	bool is_task = results->watched == FST_WATCHED_PROCESSES ||
		       results->watched == FST_WATCHED_THREADS;

	fst_put__textf(printer->out, is_task ? " in %s'%s'" : " in '%s%s'", words,
		       results->watched == FST_WATCHED_SYSTEM ? "" : results->target);
	if (results->nr_runs > 1)
		fprintf(printer->out, " (%zu runs)", results->nr_runs);
	fputs(":\n\n", printer->out);
}

void fst_print__text_title(const struct fst_printer *printer, const char *what)
{
	fprintf(printer->out, "\n Performance counter stats for %s", what);
	put_target(printer);
}

static void put_block_title(const struct fst_printer *printer, const struct fst_block *block)
{
	struct fst_name_buffer buffer;
	const char *detail = fst_block__detail(printer->results, block, &buffer);

	fst_put__textf(printer->out, "\n Performance counter stats for '%s' (%s%s%s)",
		       block->function, block->object, detail ? ", " : "", detail ?: "");
	put_target(printer);
}

static int place_width(const struct fst_results *results)
{
	int width = 0;

	if (!results->by_cpu && !results->by_thread)
		return 0;
	fst_results__for_each_block(results, block)
		width = MAX(width, fst_text__width(fst_block__place(results, block).text));
	return MAX(width, results->by_cpu ? 6 : 16) + 1;
}

/* What printf's width would be if it counted columns and not bytes. */
static int padded(const char *text, int width)
{
	return MAX(width - fst_text__width(text), 0) + strlen(text);
}

struct remarks {
	const struct fst_printer *printer;
	bool started;
	int err;
};

/* Leaves out those that are in `said`, which may be NULL. */
static void put_remarks(struct remarks *remarks, const char *kind, const char *about,
			const struct fst_strings *texts, const struct fst_strings *said)
{
	for (size_t i = 0; i < texts->nr; i++) {
		fst_auto_text *text = NULL;

		if (said && fst_strings__has(said, texts->items[i]))
			continue;
		if (fst_text__set(&text, "%s%s%s", about, *about ? ": " : "", texts->items[i])) {
			remarks->err = -ENOMEM;
			return;
		}
		if (!remarks->started)
			fputc('\n', remarks->printer->out);
		remarks->started = true;
		fst_put__paragraph(remarks->printer->out, kind, text);
	}
}

/* The blocks of one function repeat what is said of the function itself. */
static void put_block_remarks(struct remarks *remarks, const struct fst_block *block,
			      const char *about)
{
	const struct fst_results *results = remarks->printer->results;
	bool follows = block > results->blocks && block[-1].id.context == block->id.context;
	struct fst_name_buffer buffer;

	put_remarks(remarks, "   note: ", about, &block->notes, follows ? &block[-1].notes : NULL);
	put_remarks(remarks, "   warning: ", about, &block->warnings,
		    follows && !fst_block__key(results, block, &buffer) ? &block[-1].warnings :
									  NULL);
}

/* The blocks are one function's, or one key's: its CPUs or threads. */
static int put_function(const struct fst_printer *printer, const struct fst_block *blocks,
			size_t nr)
{
	struct remarks remarks = { .printer = printer };
	int width = place_width(printer->results), err;

	put_block_title(printer, blocks);
	for (size_t i = 0; i < nr; i++) {
		struct fst_number_text place = fst_block__place(printer->results, &blocks[i]);
		char prefix[256];

		snprintf(prefix, sizeof(prefix), "%-*s", padded(place.text, width), place.text);
		fputs(i ? "\n" : "", printer->out);
		fst_print__text_rows(printer, &blocks[i], prefix);
	}
	err = fst_print__per_call(printer, blocks, nr);
	for (size_t i = 0; !err && i < nr; i++)
		err = fst_print__runs(printer, &blocks[i]) ?:
			      fst_print__histogram(printer, &blocks[i]);
	for (size_t i = 0; i < nr; i++)
		put_block_remarks(&remarks, &blocks[i], "");
	return err ?: remarks.err;
}

static bool share_a_title(const struct fst_results *results, const struct fst_block *a,
			  const struct fst_block *b)
{
	struct fst_name_buffer buffers[2];

	return a->id.context == b->id.context &&
	       !strcmp(fst_block__detail(results, a, &buffers[0]) ?: "",
		       fst_block__detail(results, b, &buffers[1]) ?: "");
}

static int put_functions(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	int err = 0;

	for (size_t first = 0, end; !err && first < results->nr_blocks; first = end) {
		const struct fst_block *block = &results->blocks[first];

		for (end = first + 1; end < results->nr_blocks; end++) {
			if (!share_a_title(results, block, &results->blocks[end]))
				break;
		}
		if (!block->from_glob)
			err = put_function(printer, block, end - first);
	}
	return err;
}

static const struct fst_strings *texts_of(const struct fst_block *block, bool notes)
{
	return notes ? &block->notes : &block->warnings;
}

/*
 * The first block's notes or warnings. One that many functions have is printed once, with their
 * number and the costliest's name, and is added to `common`.
 */
static void put_summed_remarks(struct remarks *remarks, const struct fst_block **blocks,
			       const char *label, bool notes, struct fst_strings *common)
{
	const struct fst_strings *texts = texts_of(*blocks, notes);
	const char *kind = notes ? "   note: " : "   warning: ";

	for (size_t i = 0; !remarks->err && i < texts->nr; i++) {
		const char *text = texts->items[i];
		fst_auto_strings summed = {};
		size_t count = 0;

		if (fst_strings__has(common, text))
			continue;
		for (size_t j = 0; blocks[j]; j++)
			count += fst_strings__has(texts_of(blocks[j], notes), text);
		if (count < FEWEST_TO_SUM_UP)
			continue;
		remarks->err = fst_strings__add(common, "%s", text) ?:
				       fst_strings__add(&summed, "%s and %zu more: %s", label,
							count - 1, text);
		put_remarks(remarks, kind, "", &summed, NULL);
	}
	put_remarks(remarks, kind, label, texts, common);
}

static int put_glob_remarks(const struct fst_printer *printer, const struct fst_block **blocks)
{
	struct remarks remarks = { .printer = printer };
	fst_auto_strings common = {};

	for (; *blocks && !remarks.err; blocks++) {
		fst_auto_text *label = fst_block__label(printer->results, *blocks);

		if (!label)
			return -ENOMEM;
		put_summed_remarks(&remarks, blocks, label, false, &common);
		put_summed_remarks(&remarks, blocks, label, true, &common);
	}
	return remarks.err;
}

static int put_globs(const struct fst_printer *printer)
{
	struct remarks remarks = { .printer = printer };
	const struct fst_block **blocks;
	fst_auto_strings notes = {};
	struct fst_table table = {};
	size_t matched, called;
	char what[64];
	int err = 0;

	fst_results__count_globbed(printer->results, &matched, &called);
	if (!matched)
		return 0;
	blocks = fst_results__by_cost(printer->results, true);
	if (!blocks)
		return -ENOMEM;
	snprintf(what, sizeof(what), "%zu function%s", matched, matched == 1 ? "" : "s");
	fst_print__text_title(printer, what);
	if (*blocks) {
		fst_table__add_overview(&table, printer->results, blocks, printer->report->big_num,
					false);
		err = fst_table__print(&table, printer->out, 3);
	}
	remarks.started = !*blocks;
	err = err ?: fst_results__overview_notes(printer->results, &notes);
	put_remarks(&remarks, "   ", "", &notes, NULL);
	for (size_t i = 0; !err && blocks[i]; i++)
		err = fst_print__histogram(printer, blocks[i]);
	err = err ?: remarks.err ?: put_glob_remarks(printer, blocks);
	free(blocks);
	return err;
}

static void put_elapsed_runs(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	struct fst_sample elapsed = fst_sample__of(results->elapsed_runs, results->nr_runs);
	double mean = elapsed.mean / NS_PER_SECOND, error = elapsed.standard_error / NS_PER_SECOND;
	/* Two digits of the error. */
	int decimals = error ? fmin(fmax(1 - floor(log10(error)), 2), 9) : 9;
	FILE *out = printer->out;

	if (printer->report->run_table) {
		fputs("          # Table of individual measurements:\n", out);
		for (size_t i = 0; i < results->nr_runs; i++) {
			double seconds = results->elapsed_runs[i] / NS_PER_SECOND;
			/* One mark, and one more for each 5% from the mean. */
			int marks = 1 + (mean ? fmin(20 * fabs(seconds - mean) / mean, 19) : 0);

			fprintf(out, "%18.*f (%+.*f) %.*s\n", decimals, seconds, decimals,
				seconds - mean, marks, "####################");
		}
		fputs("\n          # Final result:\n", out);
	}
	fprintf(out, "%18.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n", decimals, mean,
		decimals, error, mean ? 100 * error / mean : 0);
}

void fst_print__text_footer(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	FILE *out = printer->out;

	fputc('\n', out);
	if (results->nr_runs > 1) {
		put_elapsed_runs(printer);
	} else {
		fprintf(out, "%18.9f seconds time elapsed\n",
			results->times.elapsed_ns / NS_PER_SECOND);
		if (results->times.has_usage)
			fprintf(out, "\n%18.9f seconds user\n%18.9f seconds sys\n",
				results->times.user_ns / NS_PER_SECOND,
				results->times.system_ns / NS_PER_SECOND);
	}
	fputc('\n', out);
}

static int put_interval_rows(const struct fst_printer *printer, const struct fst_block *block,
			     int label_width, int width)
{
	const struct fst_results *results = printer->results;
	struct fst_number_text place =
		block ? fst_block__place(results, block) : (struct fst_number_text){};
	fst_auto_text *label = block ? fst_block__label(results, block) : NULL;
	fst_auto_text *prefix = NULL;

	if ((block && !label) || fst_text__set(&prefix, "%*s %-*s %-*s", TIME_WIDTH,
					       fst_format__timestamp(results->timestamp_ns).text,
					       padded(label ?: "", label_width), label ?: "",
					       padded(place.text, width), place.text))
		return -ENOMEM;
	fst_print__text_rows(printer, block, prefix);
	return block ? fst_print__histogram(printer, block) : 0;
}

static int put_interval(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	int label_width = strlen("function"), width = place_width(results), err = 0;

	fst_results__for_each_block(results, block) {
		struct fst_name_buffer buffer;
		const char *detail = fst_block__detail(results, block, &buffer);
		int own = fst_text__width(block->function) +
			  (detail ? fst_text__width(detail) + strlen(" []") : 0);

		label_width = MAX(label_width, MIN(own, LONGEST_PADDED_LABEL));
	}
	if (printer->report->interval_clear ||
	    printer->report->nr_intervals % INTERVALS_PER_HEADING == 0)
		fprintf(printer->out, "#%*s %-*s %-*s%18s unit events\n", TIME_WIDTH - 1, "time",
			label_width, "function", width,
			results->by_cpu	   ? "cpu" :
			results->by_thread ? "comm-pid" :
					     "",
			"counts");
	fst_results__for_each_block(results, block) {
		if (!err && (!block->from_glob || fst_block__is_active(results, block)))
			err = put_interval_rows(printer, block, label_width, width);
	}
	err = err ?: put_interval_rows(printer, NULL, label_width, width);
	fst_print__new_warnings(printer);
	return err;
}

int fst_print__text(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	struct remarks remarks = { .printer = printer };
	int err;

	if (results->is_interval)
		return put_interval(printer);
	err = put_functions(printer) ?: put_globs(printer);
	if (results->probes_missed.value)
		fputc('\n', printer->out);
	fst_print__text_rows(printer, NULL, "");
	put_remarks(&remarks, "   left out: ", "", &results->left_out, NULL);
	put_remarks(&remarks, "   warning: ", "", &results->warnings, NULL);
	fst_print__text_footer(printer);
	return err ?: remarks.err;
}
