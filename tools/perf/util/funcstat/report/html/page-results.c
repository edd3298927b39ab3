// SPDX-License-Identifier: GPL-2.0
/* --html for stat and drill. */
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/report/callees.h"
#include "funcstat/report/calls.h"
#include "funcstat/report/html/page.h"
#include "funcstat/report/printers.h"
#include "funcstat/report/view.h"

#define MOST_KEYS 100

static void put_facts(FILE *out, const struct fst_results *results)
{
	bool is_command = results->watched == FST_WATCHED_COMMAND;

	fprintf(out, "<dl>\n<dt>%s</dt><dd>%s", is_command ? "Command" : "Target",
		fst_watched__words(results->watched));
	fst_put__htmlf(out, "<code>%s</code>\n",
		       results->watched == FST_WATCHED_SYSTEM ? "" : results->target);
	fputs("</dd>\n", out);
	fst_html__machine(out, "Machine", &results->machine);
	fst_html__fact(out, "Elapsed", fst_format__time(results->times.elapsed_ns).text);
	if (results->nr_runs > 1)
		fst_html__fact(out, "Runs averaged",
			       fst_format__count(results->nr_runs, 0, true).text);
	if (results->is_simulated)
		fst_html__fact(out, "Counts", "simulated by Valgrind, of user code only");
	else
		fst_html__fact(out, "Probe cost",
			       results->corrected ? "removed" : "included (--raw)");
	fputs("</dl>\n", out);
	fst_html__list(out, "warnings", &results->warnings);
}

static int put_estimates(FILE *out, const struct fst_results *results,
			 const struct fst_block *block)
{
	fst_auto_strings notes = {};
	int err = 0;

	fst_block__for_each_row(results, block, row) {
		if (!err && row->estimated && row->flaw)
			err = fst_strings__add(&notes, "%s is estimated from %.1f%%: %s",
					       row->quantity->name, fst_row__coverage_pct(row),
					       fst_row__amount_text(row, true).text);
		else if (!err && row->estimated)
			err = fst_strings__add(
				&notes, "%s is estimated from %.1f%%: %s +- %s",
				row->quantity->name, fst_row__coverage_pct(row),
				fst_format__amount(row->quantity, row->value, true).text,
				fst_format__amount(row->quantity, row->error, true).text);
	}
	fst_html__list(out, "notes", &notes);
	return err;
}

/* `keyed` has the same functions, split by their keys. */
static int put_keys(FILE *out, const struct fst_results *keyed, size_t context)
{
	const struct fst_block **rows = calloc(keyed->nr_blocks + 1, sizeof(*rows));
	struct fst_table table = {};
	size_t nr = 0;

	if (!rows)
		return -ENOMEM;
	fst_results__for_each_block(keyed, block) {
		if (block->id.context == context && block->calls[FST_ROW_CALLS].value)
			rows[nr++] = block;
	}
	fst_table__add_overview(&table, keyed, rows, true, true);
	free(rows);
	return fst_table__print_html(&table, out);
}

static int put_function(FILE *out, const struct fst_results *results,
			const struct fst_results *keyed, const struct fst_block *block,
			size_t index)
{
	struct fst_name_buffer buffer;
	struct fst_table table = {};
	int err;

	fst_html__open_function(
		out, index, block->function, block->object, fst_block__key(results, block, &buffer),
		fst_block__extra_cgroup(block), fst_block__place(results, block).text);
	fst_html__list(out, "warnings", &block->warnings);
	fst_html__list(out, "notes", &block->notes);
	err = put_estimates(out, results, block);
	if (!err && block->is_sum && !block->id.overflow)
		err = put_keys(out, keyed, block->id.context);
	fst_table__add_per_call(&table, results, block, true);
	if (!err && fst_table__has_rows(&table))
		err = fst_table__print_html(&table, out);
	fst_table__exit(&table);
	fputs("<div class=\"charts\">\n", out);
	fst_array__for_each(row, block->rows, results->nr_events) {
		if ((row->per_call.max || row->quantity->is_time) &&
		    !fst_row__has_impossible_calls(row))
			fst_html__histogram(out, row->quantity, &row->per_call.histogram, NULL);
	}
	fputs("</div></details>\n", out);
	return err;
}

static int put_absences(FILE *out, const struct fst_report *report,
			const struct fst_results *results)
{
	fst_auto_strings notes = {};
	fst_auto_strings left_out = {};
	int err = fst_results__overview_notes(results, &notes) ?:
			  fst_results__left_out(results, report->shows_all, &left_out);

	for (size_t i = 0; !err && i < left_out.nr; i++)
		err = fst_strings__add(&notes, "left out: %s", left_out.items[i]);
	fst_html__list(out, "notes", &notes);
	return err;
}

/* Callees are in their trees instead. */
static int put_overview(FILE *out, const struct fst_results *results)
{
	const struct fst_block **blocks = fst_results__by_cost(results, false);
	struct fst_table table = {};
	size_t nr = 0;

	if (!blocks)
		return -ENOMEM;
	for (size_t i = 0; blocks[i]; i++) {
		if (!blocks[i]->parent)
			blocks[nr++] = blocks[i];
	}
	blocks[nr] = NULL;
	fst_table__add_overview(&table, results, blocks, true, false);
	free(blocks);
	return fst_table__print_html(&table, out);
}

static int put_body(FILE *out, const struct fst_report *report, const struct fst_results *results,
		    const struct fst_results *keyed, const struct fst_slowest_calls *slowest)
{
	const struct fst_block **blocks = fst_results__by_cost(results, false);
	int err;

	if (!blocks)
		return -ENOMEM;
	put_facts(out, results);
	err = put_overview(out, results) ?: put_absences(out, report, results);
	err = err ?: fst_html__trees(out, results);
	if (!err && slowest)
		err = fst_calls__put_slowest_html(out, slowest);
	for (size_t i = 0; !err && blocks[i]; i++)
		err = put_function(out, results, keyed, blocks[i], i);
	free(blocks);
	return err;
}

int fst_page__write_results(struct fst_output *page, const struct fst_report *report,
			    const struct fst_results *results,
			    const struct fst_slowest_calls *slowest)
{
	/* A sum over a function's keys would also add up its CPUs, threads or cgroups. */
	bool is_split = results->by_cpu || results->by_thread || results->by_cgroup;
	struct fst_view functions, keyed = {};
	struct fst_buffer buffer;
	int err = fst_view__init(&functions, report, results, is_split ? MOST_KEYS : 0) ?:
			  fst_view__init(&keyed, report, results, MOST_KEYS);

	err = err ? fst_error(err, "out of memory for --html") :
		    fst_page__begin(&buffer,
				    results->is_simulated ? "Simulated counter stats" :
							    "Performance counter stats",
				    results->target);
	if (!err)
		err = fst_page__end(
			page, &buffer,
			put_body(buffer.out, report, &functions.results, &keyed.results, slowest));
	fst_view__exit(&functions);
	fst_view__exit(&keyed);
	return err;
}
