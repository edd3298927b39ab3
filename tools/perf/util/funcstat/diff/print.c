// SPDX-License-Identifier: GPL-2.0
/* A comparison for people: as text, as Markdown, and as a page. */
#include "funcstat/base/array.h"
#include "funcstat/diff/listing.h"
#include "funcstat/report/html/page.h"
#include "funcstat/report/markdown.h"
#include "funcstat/report/printers.h"

/* Rows of zeros say nothing, nor do outermost calls where there is no recursion. */
static bool is_worth_showing(const struct fst_function_change *function,
			     const struct fst_row_change *row)
{
	const double *totals = row->changes[FST_TOTAL].values;
	const double *calls = function->rows[0].changes[FST_TOTAL].values;

	if (fst_row_change__outcome(row) > FST_PASSED)
		return true;
	if (row->counts_calls && isnan(totals[FST_OLD]) && isnan(totals[FST_NEW]))
		return false;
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

		if (row->is_unreliable[i] && !isnan(value))
			fst_table__cell(table, -INFINITY, "<unreliable>");
		else if (isnan(value))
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
				!isnan(change->pct)		   ? "from 0" :
				fst_row_change__is_unreliable(row) ? "" :
								     absent);
}

static void add_per_call(struct fst_table *table, const struct fst_row_change *row,
			 const struct fst_change *change)
{
	double margin = 100 * change->margin / change->values[FST_OLD];

	add_change(table, row, change, row->counts_calls ? "" : "-");
	if (isfinite(margin) && margin && !isnan(change->pct))
		fst_table__cell(table, margin, "%.1f%%", margin);
	else
		fst_table__cell(table, 0, "%s", "");
}

/* `which` is "" or ends in a space. */
static void add_verdict(struct fst_table *table, const struct fst_row_change *row,
			const struct fst_change *change, const char *which)
{
	/* More calls are no worse in themselves. */
	bool says_nothing =
		!change->pct || isnan(change->pct) || (row->counts_calls && !change->is_noise);

	if (change->outcome == FST_REGRESSED)
		fst_table__cell(table, NAN, "REGRESSION, %sabove %g%%", which, change->limit_pct);
	else if (change->outcome == FST_INCONCLUSIVE)
		fst_table__cell(table, NAN, "%sinconclusive", which);
	else
		fst_table__text(table, says_nothing ? "" : fst_change__verdict(change));
	if (change->outcome == FST_REGRESSED ||
	    (!says_nothing && !change->is_noise && change->outcome != FST_INCONCLUSIVE))
		fst_table__tone_row(table, change->pct > 0 ? "worse" : "better");
}

/* The line of the mean has the total too. */
static void add_line(struct fst_table *table, const struct fst_row_change *row,
		     enum fst_statistic statistic)
{
	const struct fst_change *change = &row->changes[statistic],
				*total = &row->changes[FST_TOTAL];
	const char *event = fst_quantity__short_name(&row->rows[FST_NEW]->quantity);

	if (statistic != FST_MEAN) {
		fst_table__cell(table, NAN, "%s %s", event, fst_statistic__name(statistic));
		add_per_call(table, row, change);
		for (size_t i = 0; i <= FST_NR_SIDES; i++)
			fst_table__cell(table, 0, "%s", "");
		return add_verdict(table, row, change, "");
	}
	fst_table__text(table, event);
	add_per_call(table, row, change);
	add_change(table, row, total, "<not counted>");
	if (row->counts_calls)
		add_verdict(table, row, total, "");
	else if (total->outcome > FST_PASSED && total->outcome > change->outcome)
		add_verdict(table, row, total, "total ");
	else
		add_verdict(table, row, change, "");
}

/* Without a name, there is no column for it. */
static void add_rows(struct fst_table *table, const struct fst_function_change *function,
		     const char *name)
{
	const struct fst_saved_function *id = fst_function_change__either(function);

	fst_array__for_each(row, function->rows, function->nr_rows) {
		for (enum fst_statistic i = 0; is_worth_showing(function, row) && i < FST_TOTAL;
		     i++) {
			if (i != FST_MEAN && !row->changes[i].outcome)
				continue;
			if (name)
				fst_table__cell(table, NAN, "%s%s%s%s", name,
						id->detail ? " [" : "", id->detail ?: "",
						id->detail ? "]" : "");
			add_line(table, row, i);
		}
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
		const struct fst_saved_function *id = fst_function_change__either(function);

		estimated |= !!fst_array__find(row, function->rows, function->nr_rows,
					       fst_row_change__is_estimated(row));
		if (function->sides[FST_OLD] && function->sides[FST_NEW])
			uncalled += !fst_function_change__was_called(function);
		else if (id)
			err = fst_strings__add(
				notes, "only in the %s report: %s (%s%s%s)",
				fst_side__name(function->sides[FST_NEW] ? FST_NEW : FST_OLD),
				id->name, id->object, id->detail ? ", " : "", id->detail ?: "");
		if (!err && function->has_vanished && function->sides[FST_NEW])
			err = fst_strings__add(notes, "no longer called: %s", id->name);
	}
	if (!err && uncalled)
		err = fst_strings__add(notes, "%zu function%s never called in either report",
				       uncalled, uncalled == 1 ? " was" : "s were");
	if (!err && estimated)
		err = fst_strings__add(notes, "~ marks an estimate");
	if (!err && comparison->sides[FST_NEW]->is_simulated)
		err = fst_strings__add(notes, "all counts are simulated");
	return err;
}

struct sentence {
	char text[160];
};

static struct sentence outcome_of(const struct fst_comparison *comparison)
{
	const char *remedy =
		comparison->is_sure   ? "measure a caller, or use --simulate" :
		comparison->is_paired ? "raise --max-time or the limit, or use --simulate" :
					"use perf funcstat compare, or --simulate";
	struct sentence outcome = { "no regression above the limit" };
	size_t size = sizeof(outcome.text), nr;

	if (comparison->outcome == FST_REGRESSED) {
		nr = comparison->nr_failures;
		snprintf(outcome.text, size, "%zu regression%s above the limit", nr,
			 nr == 1 ? "" : "s");
	} else if (comparison->outcome == FST_VANISHED) {
		nr = comparison->vanished.nr;
		snprintf(outcome.text, size, "not passed: %zu function%s no longer called", nr,
			 nr == 1 ? " is" : "s are");
	} else if (comparison->outcome == FST_INCONCLUSIVE) {
		nr = comparison->nr_inconclusive;
		snprintf(outcome.text, size,
			 "inconclusive: %zu row%s too uncertain for the limit; %s", nr,
			 nr == 1 ? " is" : "s are", remedy);
	}
	return outcome;
}

/* "FILE: 'COMMAND', N runs", or NULL without memory. compare's reports may have no file. */
static char *describe(const struct fst_comparison *comparison, enum fst_side side)
{
	const struct fst_saved *saved = comparison->sides[side];
	fst_auto_text *commands = fst_strings__join(&saved->commands, "', '");
	char *text = NULL;

	if (commands)
		fst_text__set(&text, "%s%s'%s', %zu run%s%s", saved->path, *saved->path ? ": " : "",
			      commands, saved->nr_runs, saved->nr_runs == 1 ? "" : "s",
			      comparison->is_paired ? " in turns" : "");
	return text;
}

static void put_paragraphs(FILE *out, const char *label, const struct fst_strings *texts)
{
	fputs(texts->nr ? "\n" : "", out);
	for (size_t i = 0; i < texts->nr; i++)
		fst_put__paragraph(out, label, texts->items[i]);
}

static int put_text_function(FILE *out, int width, const struct fst_function_change *function,
			     const char *name)
{
	const struct fst_saved_function *id = fst_function_change__either(function);
	struct fst_table table = { .width = width, .nr_naming_columns = 1 };
	int err;

	fst_put__textf(out, "\n '%s' (%s%s%s):\n", name, id->object, id->detail ? ", " : "",
		       id->detail ?: "");
	add_columns(&table, false);
	add_rows(&table, function, NULL);
	err = fst_table__print(&table, out, 3);
	put_paragraphs(out, "   warning: ", &function->warnings);
	return err;
}

static int put_text(FILE *out, int width, const struct fst_comparison *comparison)
{
	fst_auto_strings notes = {};
	fst_auto_listing listing = {};
	int err = fst_listing__init(&listing, comparison);

	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_auto_text *description = describe(comparison, i);

		if (!description)
			return -ENOMEM;
		fst_put__textf(out, " %s  %s\n", fst_side__name(i), description);
	}
	for (size_t i = 0; !err && i < listing.names.nr; i++)
		err = put_text_function(out, width, listing.functions[i], listing.names.items[i]);
	err = err ?: list_notes(comparison, &notes);
	put_paragraphs(out, " ", &notes);
	put_paragraphs(out, " warning: ", &comparison->warnings);
	if (comparison->outcome)
		fprintf(out, "\n %s\n", outcome_of(comparison).text);
	return err;
}

int fst_comparison__print_text(const struct fst_comparison *comparison, FILE *out)
{
	struct fst_buffer buffer;

	return fst_buffer__open(&buffer) ?:
					   fst_buffer__send(&buffer, out,
							    put_text(buffer.out, fst_terminal__width(out), comparison));
}

static void add_all_functions(struct fst_table *table, const struct fst_listing *listing)
{
	add_columns(table, true);
	for (size_t i = 0; i < listing->names.nr; i++)
		add_rows(table, listing->functions[i], listing->names.items[i]);
}

static int put_markdown(FILE *out, const struct fst_comparison *comparison)
{
	fst_auto_strings notes = {};
	fst_auto_listing listing = {};
	struct fst_table table = {};
	int err = fst_listing__init(&listing, comparison);

	if (err)
		return err;
	if (comparison->outcome)
		fst_put__markdownf(out, "**%s**\n\n", outcome_of(comparison).text);
	add_all_functions(&table, &listing);
	err = fst_table__print_markdown(&table, out) ?: list_notes(comparison, &notes);
	fputc('\n', out);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_auto_text *description = describe(comparison, i);

		if (!description)
			return -ENOMEM;
		fst_put__markdownf(out, "- %s: %s\n", fst_side__name(i), description);
	}
	for (size_t i = 0; i < notes.nr; i++)
		fst_put__markdownf(out, "- %s\n", notes.items[i]);
	for (size_t i = 0; i < listing.names.nr; i++) {
		const struct fst_strings *warnings = &listing.functions[i]->warnings;

		for (size_t j = 0; j < warnings->nr; j++)
			fst_put__markdownf(out, "- warning: %s, %s\n", listing.names.items[i],
					   warnings->items[j]);
	}
	for (size_t i = 0; i < comparison->warnings.nr; i++)
		fst_put__markdownf(out, "- warning: %s\n", comparison->warnings.items[i]);
	return err;
}

int fst_comparison__print_markdown(const struct fst_comparison *comparison, FILE *out)
{
	struct fst_buffer buffer;

	return fst_buffer__open(&buffer) ?:
		       fst_buffer__send(&buffer, out, put_markdown(buffer.out, comparison));
}

static int put_html_summary(FILE *out, const struct fst_comparison *comparison,
			    const struct fst_listing *listing)
{
	fst_auto_strings notes = {};
	struct fst_table table = {};
	int err;

	fputs("<dl>\n", out);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_auto_text *description = describe(comparison, i);

		if (!description)
			return -ENOMEM;
		fst_html__fact(out, i == FST_OLD ? "Before" : "After", description);
		fst_html__machine(out, "", &comparison->sides[i]->machine);
	}
	if (comparison->outcome)
		fst_html__fact(out, "Gate", outcome_of(comparison).text);
	fputs("</dl>\n", out);
	fst_html__list(out, "warnings", &comparison->warnings);
	add_all_functions(&table, listing);
	err = fst_table__print_html(&table, out) ?: list_notes(comparison, &notes);
	fst_html__list(out, "notes", &notes);
	return err;
}

static void put_html_function(FILE *out, const struct fst_function_change *function,
			      const char *name, size_t index)
{
	const struct fst_saved_function *id = fst_function_change__either(function);

	fst_html__open_function(out, index, name, id->object, id->key, id->cgroup, NULL);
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
	fst_auto_listing listing = {};
	struct fst_buffer buffer;
	int err = fst_page__begin(&buffer, "Before and after", comparison->sides[FST_NEW]->path);

	if (err)
		return err;
	err = fst_listing__init(&listing, comparison) ?:
		      put_html_summary(buffer.out, comparison, &listing);
	for (size_t i = 0; !err && i < listing.names.nr; i++)
		put_html_function(buffer.out, listing.functions[i], listing.names.items[i], i);
	return fst_page__end(page, &buffer, err);
}
