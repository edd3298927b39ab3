// SPDX-License-Identifier: GPL-2.0
/* The text report: a perf stat block for each function, a table for globs, or an interval. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/analyse/statistics.h"
#include "funcstat/report/callees.h"
#include "funcstat/report/printers.h"

#define NS_PER_SECOND 1e9
#define INTERVALS_PER_HEADING 25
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

static const char *kind_of_counter(const struct fst_printer *printer)
{
	return printer->results->is_simulated ? "Simulated" : "Performance";
}

void fst_print__text_title(const struct fst_printer *printer, const char *what)
{
	fprintf(printer->out, "\n %s counter stats for %s", kind_of_counter(printer), what);
	put_target(printer);
}

static void put_block_title(const struct fst_printer *printer, const struct fst_block *block)
{
	struct fst_name_buffer buffer;
	const char *detail = fst_block__detail(printer->results, block, &buffer);

	fst_put__textf(printer->out, "\n %s counter stats for '%s' (%s%s%s)",
		       kind_of_counter(printer), block->function, block->object, detail ? ", " : "",
		       detail ?: "");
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

static int put_own_remarks(const struct fst_printer *printer, const struct fst_block *blocks,
			   size_t nr)
{
	const struct fst_block **list = calloc(nr + 1, sizeof(*list));
	struct fst_remarks remarks = { .printer = printer };

	if (!list)
		return -ENOMEM;
	for (size_t i = 0; i < nr; i++)
		list[i] = &blocks[i];
	fst_remarks__put_blocks(&remarks, list, true);
	free(list);
	return remarks.err;
}

/* The blocks are one function's in one cgroup: its CPUs or threads. */
static int put_function(const struct fst_printer *printer, const struct fst_block *blocks,
			size_t nr, bool names_unsupported)
{
	int width = place_width(printer->results), err;

	put_block_title(printer, blocks);
	for (size_t i = 0; i < nr; i++) {
		struct fst_number_text place = fst_block__place(printer->results, &blocks[i]);
		char prefix[256];

		snprintf(prefix, sizeof(prefix), "%-*s", padded(place.text, width), place.text);
		fputs(i ? "\n" : "", printer->out);
		fst_print__text_rows(printer, &blocks[i], prefix);
	}
	if (names_unsupported)
		fst_print__unsupported(printer, width);
	err = fst_print__per_call(printer, blocks, nr);
	for (size_t i = 0; !err && i < nr; i++)
		err = fst_print__runs(printer, &blocks[i]) ?:
			      fst_print__histogram(printer, &blocks[i]);
	return err ?: put_own_remarks(printer, blocks, nr);
}

static int put_table(const struct fst_printer *printer, const struct fst_block **blocks,
		     bool by_key)
{
	struct fst_table table = { .width = printer->width,
				   .abridges = !printer->report->shows_all };
	int err;

	fst_table__add_overview(&table, printer->results, blocks, printer->report->big_num, by_key);
	err = fst_table__print(&table, printer->out, 3);
	for (size_t i = 0; !err && blocks[i]; i++)
		err = fst_print__histogram(printer, blocks[i]);
	return err;
}

/* The view has put the blocks in order. */
static int put_keys(const struct fst_printer *printer, const struct fst_block *blocks, size_t nr)
{
	const struct fst_block **rows = calloc(nr + 1, sizeof(*rows));
	struct fst_block whole = { .function = blocks->function,
				   .object = blocks->object,
				   .function_key = blocks->function_key };
	struct fst_remarks remarks = { .printer = printer };
	double unmatched = 0;
	size_t nr_rows = 0;
	char text[128];
	int err;

	if (!rows)
		return -ENOMEM;
	for (const struct fst_block *block = blocks; block < blocks + nr; block++) {
		if (block->calls[FST_ROW_CALLS].value)
			rows[nr_rows++] = block;
		else
			unmatched += block->calls[FST_ROW_UNMATCHED].value;
	}
	put_block_title(printer, &whole);
	err = put_table(printer, rows, true);
	free(rows);
	snprintf(text, sizeof(text), "%s stops-unmatched have no key",
		 fst_format__count(unmatched, 0, printer->report->big_num).text);
	if (unmatched)
		fst_remarks__put(&remarks, "   ", "", text);
	return err ?: remarks.err ?: put_own_remarks(printer, blocks, nr);
}

static bool share_a_title(const struct fst_results *results, const struct fst_block *a,
			  const struct fst_block *b)
{
	struct fst_name_buffer buffers[2];

	return a->id.context == b->id.context &&
	       !strcmp(fst_block__detail(results, a, &buffers[0]) ?: "",
		       fst_block__detail(results, b, &buffers[1]) ?: "");
}

/* Globs and keys go in tables, under which there are notes on their columns. */
static bool has_tables(const struct fst_results *results)
{
	return fst_array__find(block, results->blocks, results->nr_blocks,
			       block->from_glob || fst_block__is_keyed(block, 1));
}

static int put_functions(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	bool names_unsupported = !has_tables(results);
	int err = 0;

	for (size_t first = 0, nr; !err && first < results->nr_blocks; first += nr) {
		const struct fst_block *block = &results->blocks[first];
		size_t nr_siblings = nr = fst_results__nr_siblings(results, block);

		if (block->from_glob || block->parent)
			continue;
		if (fst_block__is_keyed(block, nr)) {
			err = put_keys(printer, block, nr);
			continue;
		}
		for (nr = 1; nr < nr_siblings && share_a_title(results, block, &block[nr]);)
			nr++;
		err = put_function(printer, block, nr, names_unsupported && !first);
	}
	return err;
}

/* Returns whether it has printed a table, or -ENOMEM. */
static int put_globs(const struct fst_printer *printer)
{
	const struct fst_block **blocks;
	size_t matched, called;
	char what[64];
	int result;

	fst_results__count_globbed(printer->results, &matched, &called);
	if (!matched)
		return true;
	blocks = fst_results__by_cost(printer->results, true);
	if (!blocks)
		return -ENOMEM;
	snprintf(what, sizeof(what), "%zu function%s", matched, matched == 1 ? "" : "s");
	fst_print__text_title(printer, what);
	result = *blocks ? put_table(printer, blocks, false) ?: true : false;
	free(blocks);
	return result;
}

/* `needs_gap` is false straight after a title. */
static int put_common_remarks(const struct fst_printer *printer, bool needs_gap)
{
	const struct fst_results *results = printer->results;
	const struct fst_block **blocks = fst_results__by_cost(results, false);
	struct fst_remarks remarks = { .printer = printer, .started = !needs_gap };
	fst_auto_strings notes = {};
	int err = blocks ? 0 : -ENOMEM;

	if (!err && has_tables(results))
		err = fst_results__overview_notes(results, &notes);
	fst_remarks__put_all(&remarks, "   ", &notes);
	remarks.started = false;
	if (!err)
		fst_remarks__put_blocks(&remarks, blocks, false);
	free(blocks);
	return err ?: remarks.err;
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
	if (!printer->report->nr_intervals || printer->report->interval_clear)
		fst_print__unsupported(printer, TIME_WIDTH + label_width + width + 2);
	fst_print__new_warnings(printer);
	return err;
}

static void put_simulation_note(struct fst_remarks *remarks)
{
	const struct fst_results *results = remarks->printer->results;
	const char *note = NULL;

	if (results->is_simulated)
		note = "Valgrind simulated these counts, of user code only; the time is the simulation's";
	else if (results->watched == FST_WATCHED_COMMAND &&
		 fst_array__find(event, results->events, results->nr_events,
				 event->source == FST_SOURCE_NONE &&
					 fst_event__is_named(event->name, "instructions")))
		note = "this machine has no counter for instructions; --simulate needs none";
	if (note)
		fst_remarks__put(remarks, "   note: ", "", note);
}

int fst_print__text(const struct fst_printer *printer)
{
	const struct fst_results *results = printer->results;
	struct fst_remarks remarks = { .printer = printer };
	fst_auto_strings left_out = {};
	int err;

	if (results->is_interval)
		return put_interval(printer);
	err = put_functions(printer) ?: put_globs(printer);
	if (err >= 0)
		err = fst_print__trees(printer) ?: put_common_remarks(printer, err);
	if (results->probes_missed.value)
		fputc('\n', printer->out);
	fst_print__text_rows(printer, NULL, "");
	err = err ?: fst_results__left_out(results, printer->report->shows_all, &left_out);
	for (size_t i = 0; i < left_out.nr; i++)
		fst_remarks__put(&remarks, i ? "             " : "   left out: ", "",
				 left_out.items[i]);
	put_simulation_note(&remarks);
	fst_remarks__put_all(&remarks, "   warning: ", &results->warnings);
	fst_print__text_footer(printer);
	return err ?: remarks.err;
}
