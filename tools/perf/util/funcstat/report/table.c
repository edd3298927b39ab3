// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/report/format.h"
#include "funcstat/report/table.h"

#define COLUMN_GAP 2

void fst_table__column(struct fst_table *table, const char *title, enum fst_align align,
		       int least_width)
{
	struct fst_column *column = fst_array__push(table->columns, table->nr_columns);

	if (column)
		*column = (struct fst_column){ align, least_width };
	table->failed |= !column;
	fst_table__text(table, title);
}

void fst_table__cell(struct fst_table *table, double order, const char *fmt, ...)
{
	struct fst_column *column;
	struct fst_cell *cell;
	va_list args;

	cell = table->failed ? NULL : fst_array__push(table->cells, table->nr_cells);
	va_start(args, fmt);
	table->failed = !cell || vasprintf(&cell->text, fmt, args) < 0;
	va_end(args);
	if (table->failed) {
		if (cell)
			cell->text = NULL;
		return;
	}
	cell->order = order;
	column = &table->columns[(table->nr_cells - 1) % table->nr_columns];
	column->width = MAX(column->width, fst_text__width(cell->text));
}

bool fst_table__has_rows(const struct fst_table *table)
{
	return table->failed || table->nr_cells > table->nr_columns;
}

int fst_table__exit(struct fst_table *table)
{
	int err = table->failed ? -ENOMEM : 0;

	for (size_t i = 0; i < table->nr_cells; i++)
		free(table->cells[i].text);
	free(table->cells);
	free(table->columns);
	*table = (struct fst_table){};
	return err;
}

int fst_table__print(struct fst_table *table, FILE *out, int indent)
{
	/* Spaces are held back until text follows, so that no line ends in them. */
	int spaces = indent;

	for (size_t i = table->without_titles ? table->nr_columns : 0;
	     !table->failed && i < table->nr_cells; i++) {
		const struct fst_column *column = &table->columns[i % table->nr_columns];
		const char *text = table->cells[i].text;
		int slack = column->width - fst_text__width(text);

		spaces += column->align == FST_ALIGN_RIGHT ? slack : 0;
		if (*text) {
			fprintf(out, "%*s", spaces, "");
			fst_put__text(out, text);
			spaces = 0;
		}
		spaces += COLUMN_GAP + (column->align == FST_ALIGN_LEFT ? slack : 0);
		if ((i + 1) % table->nr_columns == 0) {
			fputc('\n', out);
			spaces = indent;
		}
	}
	return fst_table__exit(table);
}

int fst_table__print_html(struct fst_table *table, FILE *out)
{
	fputs("<div class=\"wide\"><table>\n<thead>", out);
	for (size_t i = 0; !table->failed && i < table->nr_cells; i++) {
		const struct fst_cell *cell = &table->cells[i];
		size_t column = i % table->nr_columns;
		bool is_title = i < table->nr_columns;

		fprintf(out, "%s<%s%s", column ? "" : "<tr>", is_title ? "th" : "td",
			table->columns[column].align == FST_ALIGN_LEFT ? " class=\"text\"" : "");
		if (!isnan(cell->order))
			fprintf(out, " data-order=\"%s\"",
				fst_format__json(fmax(fmin(cell->order, 1e300), -1e300)).text);
		fst_put__htmlf(out, is_title ? "><button>%s</button></th>" : ">%s</td>",
			       cell->text);
		if (column + 1 == table->nr_columns)
			fputs(is_title ? "</tr></thead>\n<tbody>\n" : "</tr>\n", out);
	}
	fputs("</tbody></table></div>\n", out);
	return fst_table__exit(table);
}
