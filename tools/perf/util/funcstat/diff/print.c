// SPDX-License-Identifier: GPL-2.0
/* A comparison as text, as JSON lines, and as a page. */
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/diff/compare.h"
#include "funcstat/report/html/page.h"
#include "funcstat/report/printers.h"

static const struct fst_saved_function *either_side(const struct fst_function_change *function)
{
	return function->sides[FST_NEW] ?: function->sides[FST_OLD];
}

static bool is_compared(const struct fst_function_change *function)
{
	return function->sides[FST_OLD] && function->sides[FST_NEW] && function->was_called;
}

static const char *verdict(const struct fst_change *change)
{
	if (isnan(change->pct))
		return "unknown";
	if (!change->pct || change->is_noise)
		return change->is_noise ? "noise" : "same";
	return change->pct > 0 ? "worse" : "better";
}

static bool is_estimated(const struct fst_row_change *row)
{
	return row->rows[FST_OLD]->estimated || row->rows[FST_NEW]->estimated;
}

/* Rows of zeros say nothing, nor do outermost calls where there is no recursion. */
static bool is_worth_showing(const struct fst_function_change *function,
			     const struct fst_row_change *row)
{
	const double *totals = row->total.values, *calls = function->rows[0].total.values;

	if (!strcmp(row->rows[FST_NEW]->quantity.name, "calls-outermost") && row != function->rows)
		return totals[FST_OLD] != calls[FST_OLD] || totals[FST_NEW] != calls[FST_NEW];
	return totals[FST_OLD] || totals[FST_NEW] || row->rows[FST_NEW]->quantity.is_time;
}

static void add_columns(struct fst_table *table, bool with_function)
{
	static const char *const titles[] = { "per call: old", "new", "change", "+-",
					      "total: old",    "new", "change", NULL };

	if (with_function)
		fst_table__column(table, "function", FST_ALIGN_LEFT, 0);
	fst_table__column(table, "event", FST_ALIGN_LEFT, 12);
	for (const char *const *title = titles; *title; title++)
		fst_table__column(table, *title, FST_ALIGN_RIGHT, 7);
	fst_table__column(table, with_function ? "verdict" : "", FST_ALIGN_LEFT, 0);
}

static void add_change(struct fst_table *table, const struct fst_row_change *row,
		       const struct fst_change *change, const char *absent)
{
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		double value = change->values[i];

		if (isnan(value))
			fst_table__cell(table, -INFINITY, "%s", absent);
		else
			fst_table__cell(
				table, value, "%s%s", row->rows[i]->estimated ? "~" : "",
				fst_format__amount(&row->rows[i]->quantity, value, true).text);
	}
	if (isfinite(change->pct))
		fst_table__cell(table, change->pct, change->pct ? "%+.1f%%" : "%.1f%%",
				change->pct);
	else
		fst_table__cell(table, isnan(change->pct) ? 0 : INFINITY, "%s",
				isnan(change->pct) ? absent : "from 0");
}

static void add_row(struct fst_table *table, const struct fst_row_change *row)
{
	const struct fst_change *judged = fst_row_change__judged(row);
	double margin = 100 * row->per_call.margin / row->per_call.values[FST_OLD];
	const char *word = verdict(judged);

	fst_table__text(table, fst_quantity__short_name(&row->rows[FST_NEW]->quantity));
	add_change(table, row, &row->per_call, row->counts_calls ? "" : "-");
	if (isfinite(margin) && margin && !isnan(row->per_call.pct))
		fst_table__cell(table, margin, "%.1f%%", margin);
	else
		fst_table__cell(table, 0, "%s", "");
	add_change(table, row, &row->total, "<not counted>");
	/* More calls are no worse in themselves. */
	if (!judged->pct || isnan(judged->pct) || (row->counts_calls && !judged->is_noise))
		word = "";
	if (row->fails)
		fst_table__cell(table, NAN, "REGRESSION, above %g%%", row->limit_pct);
	else
		fst_table__text(table, word);
}

static void add_rows(struct fst_table *table, const struct fst_function_change *function,
		     bool with_function)
{
	const struct fst_saved_function *id = either_side(function);

	for (size_t i = 0; i < function->nr_rows; i++) {
		if (!is_worth_showing(function, &function->rows[i]))
			continue;
		if (with_function)
			fst_table__cell(table, NAN, "%s%s%s%s", id->name, id->detail ? " [" : "",
					id->detail ?: "", id->detail ? "]" : "");
		add_row(table, &function->rows[i]);
	}
}

/* What the tables leave out. */
static int list_notes(const struct fst_comparison *comparison, struct fst_strings *notes)
{
	bool estimated = false;
	size_t uncalled = 0;
	int err = 0;

	for (size_t i = 0; !err && i < comparison->nr_functions; i++) {
		const struct fst_function_change *function = &comparison->functions[i];
		const struct fst_saved_function *id = either_side(function);

		estimated |= !!fst_array__find(row, function->rows, function->nr_rows,
					       is_estimated(row));
		if (function->sides[FST_OLD] && function->sides[FST_NEW])
			uncalled += !function->was_called;
		else
			err = fst_strings__add(
				notes, "only in the %s report: %s (%s%s%s)",
				fst_side__name(function->sides[FST_NEW] ? FST_NEW : FST_OLD),
				id->name, id->object, id->detail ? ", " : "", id->detail ?: "");
	}
	if (!err && uncalled)
		err = fst_strings__add(notes, "%zu function%s never called in either report",
				       uncalled, uncalled == 1 ? " was" : "s were");
	if (!err && estimated)
		err = fst_strings__add(notes, "~ marks an estimate");
	return err;
}

static struct fst_number_text limit_outcome(const struct fst_comparison *comparison)
{
	struct fst_number_text outcome = { "no regression above the limit" };

	if (comparison->nr_failures)
		snprintf(outcome.text, sizeof(outcome.text), "%zu regression%s above the limit",
			 comparison->nr_failures, comparison->nr_failures == 1 ? "" : "s");
	return outcome;
}

/* "FILE: 'COMMAND', N runs", or NULL without memory. */
static char *describe(const struct fst_saved *saved)
{
	fst_auto_text *commands = fst_strings__join(&saved->commands, "', '");
	char *text = NULL;

	if (commands)
		fst_text__set(&text, "%s: '%s', %zu run%s", saved->path, commands, saved->nr_runs,
			      saved->nr_runs == 1 ? "" : "s");
	return text;
}

static void put_paragraphs(FILE *out, const char *label, const struct fst_strings *texts)
{
	fputs(texts->nr ? "\n" : "", out);
	for (size_t i = 0; i < texts->nr; i++)
		fst_put__paragraph(out, label, texts->items[i]);
}

static int put_text_function(FILE *out, const struct fst_function_change *function)
{
	const struct fst_saved_function *id = either_side(function);
	struct fst_table table = {};
	int err;

	fst_put__textf(out, "\n '%s' (%s%s%s):\n", id->name, id->object, id->detail ? ", " : "",
		       id->detail ?: "");
	add_columns(&table, false);
	add_rows(&table, function, false);
	err = fst_table__print(&table, out, 3);
	put_paragraphs(out, "   warning: ", &function->warnings);
	return err;
}

static int put_text(FILE *out, const struct fst_comparison *comparison)
{
	fst_auto_strings notes = {};
	int err = 0;

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_auto_text *description = describe(comparison->sides[i]);

		if (!description)
			return -ENOMEM;
		fst_put__textf(out, " %s  %s\n", fst_side__name(i), description);
	}
	for (size_t i = 0; !err && i < comparison->nr_functions; i++) {
		if (is_compared(&comparison->functions[i]))
			err = put_text_function(out, &comparison->functions[i]);
	}
	err = err ?: list_notes(comparison, &notes);
	put_paragraphs(out, " ", &notes);
	put_paragraphs(out, " warning: ", &comparison->warnings);
	if (comparison->has_limits)
		fprintf(out, "\n %s\n", limit_outcome(comparison).text);
	return err;
}

static void put_json_change(FILE *out, const char *key, const struct fst_change *change,
			    double scale)
{
	fprintf(out, ", \"%s\" : {\"old\" : %s", key,
		fst_format__json(change->values[FST_OLD] * scale).text);
	fst_put__json_number(out, "new", change->values[FST_NEW] * scale);
	fst_put__json_number(out, "change-pcnt", change->pct);
	fst_put__json_number(out, "margin", change->margin * scale);
	fst_put__json_text(out, "verdict", verdict(change));
	fputc('}', out);
}

static void put_json_function(FILE *out, const struct fst_function_change *function)
{
	const struct fst_saved_function *id = either_side(function);

	for (size_t i = 0; i < (function->nr_rows ?: 1); i++) {
		const struct fst_row_change *row = function->nr_rows ? &function->rows[i] : NULL;

		fst_put__jsonf(out, "{\"function\" : %s, \"object\" : %s", id->name, id->object);
		fst_put__json_text(out, "key", id->key);
		fst_put__json_text(out, "cgroup", id->cgroup);
		if (!function->sides[FST_OLD] || !function->sides[FST_NEW])
			fst_put__json_text(out, "only-in",
					   function->sides[FST_NEW] ? "new" : "old");
		if (row) {
			const struct fst_quantity *quantity = &row->rows[FST_NEW]->quantity;

			fst_put__json_text(out, "event", quantity->name);
			fst_put__json_text(out, "unit", quantity->unit);
			if (!row->counts_calls)
				put_json_change(out, "per-call", &row->per_call, quantity->scale);
			put_json_change(out, "total", &row->total, quantity->scale);
			fputs(is_estimated(row) ? ", \"estimated\" : true" : "", out);
			if (!isnan(row->limit_pct))
				fprintf(out, ", \"regression\" : %s",
					row->fails ? "true" : "false");
		}
		if (!i)
			fst_put__json_list(out, "warnings", &function->warnings);
		fputs("}\n", out);
	}
}

static void put_json(FILE *out, const struct fst_comparison *comparison)
{
	fputs("{\"funcstat-diff-format\" : 1", out);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_put__jsonf(out, ", %s : {\"file\" : %s", fst_side__name(i),
			       comparison->sides[i]->path);
		fst_put__json_list(out, "commands", &comparison->sides[i]->commands);
		fst_put__json_number(out, "runs", comparison->sides[i]->nr_runs);
		fputc('}', out);
	}
	if (comparison->has_limits)
		fst_put__json_number(out, "regressions", comparison->nr_failures);
	fst_put__json_list(out, "warnings", &comparison->warnings);
	fputs("}\n", out);
	for (size_t i = 0; i < comparison->nr_functions; i++)
		put_json_function(out, &comparison->functions[i]);
}

int fst_comparison__print(const struct fst_comparison *comparison, FILE *out,
			  enum fst_format format)
{
	struct fst_buffer buffer;
	int err = fst_buffer__open(&buffer);

	if (err)
		return err;
	if (format == FST_FORMAT_JSON)
		put_json(buffer.out, comparison);
	else
		err = put_text(buffer.out, comparison);
	return fst_buffer__send(&buffer, out, err);
}

static int put_html_summary(FILE *out, const struct fst_comparison *comparison)
{
	fst_auto_strings notes = {};
	struct fst_table table = {};
	int err;

	fputs("<dl>\n", out);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_auto_text *description = describe(comparison->sides[i]);

		if (!description)
			return -ENOMEM;
		fst_html__fact(out, i == FST_OLD ? "Before" : "After", description);
		fst_html__machine(out, "", &comparison->sides[i]->machine);
	}
	if (comparison->has_limits)
		fst_html__fact(out, "Gate", limit_outcome(comparison).text);
	fputs("</dl>\n", out);
	fst_html__list(out, "warnings", &comparison->warnings);
	add_columns(&table, true);
	for (size_t i = 0; i < comparison->nr_functions; i++) {
		if (is_compared(&comparison->functions[i]))
			add_rows(&table, &comparison->functions[i], true);
	}
	err = fst_table__print_html(&table, out) ?: list_notes(comparison, &notes);
	fst_html__list(out, "notes", &notes);
	return err;
}

static void put_html_function(FILE *out, const struct fst_function_change *function, size_t index)
{
	const struct fst_saved_function *id = either_side(function);

	fst_html__open_function(out, index, id->name, id->object, id->key, id->cgroup, NULL);
	fst_html__list(out, "warnings", &function->warnings);
	fputs("<div class=\"charts\">\n", out);
	fst_array__for_each(row, function->rows, function->nr_rows) {
		if (is_worth_showing(function, row))
			fst_html__histogram(out, &row->rows[FST_NEW]->quantity,
					    &row->rows[FST_NEW]->histogram,
					    &row->rows[FST_OLD]->histogram);
	}
	fputs("</div></details>\n", out);
}

int fst_page__write_comparison(struct fst_output *page, const struct fst_comparison *comparison)
{
	struct fst_buffer buffer;
	int err = fst_page__begin(&buffer, "Before and after", comparison->sides[FST_NEW]->path);
	size_t nr_shown = 0;

	if (err)
		return err;
	err = put_html_summary(buffer.out, comparison);
	for (size_t i = 0; i < comparison->nr_functions; i++) {
		if (is_compared(&comparison->functions[i]))
			put_html_function(buffer.out, &comparison->functions[i], nr_shown++);
	}
	return fst_page__end(page, &buffer, err);
}
