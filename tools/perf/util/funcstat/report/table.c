// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/report/abridge.h"
#include "funcstat/report/format.h"
#include "funcstat/report/table.h"

#define COLUMN_GAP 2
#define LEAST_NAME_WIDTH 32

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

void fst_table__tone_row(struct fst_table *table, const char *tone)
{
	if (!table->failed)
		table->cells[(table->nr_cells - 1) / table->nr_columns * table->nr_columns].tone =
			tone;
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

static int abridge_names(struct fst_table *table, int width)
{
	size_t nr = table->nr_cells / table->nr_columns;
	char **names = calloc(nr, sizeof(*names));
	int err;

	if (!names)
		return -ENOMEM;
	for (size_t row = 0; row < nr; row++)
		names[row] = table->cells[row * table->nr_columns].text;
	err = fst_names__abridge(names, nr, width);
	table->columns->width = 0;
	for (size_t row = 0; row < nr; row++) {
		table->cells[row * table->nr_columns].text = names[row];
		table->columns->width = MAX(table->columns->width, fst_text__width(names[row]));
	}
	free(names);
	return err;
}

static int width_of(const struct fst_table *table, size_t first, size_t end)
{
	int width = 0;

	for (size_t i = first; i < end; i++)
		width += COLUMN_GAP + table->columns[i].width;
	return width;
}

/* Names give way if that keeps the table in one piece, and never take over half of the line. */
static int fit_names(struct fst_table *table, int room)
{
	int spare = room - width_of(table, 1, table->nr_columns);
	int width = spare >= LEAST_NAME_WIDTH ? spare : MAX(room / 2, LEAST_NAME_WIDTH);

	return table->columns->width > width ? abridge_names(table, width) : 0;
}

/* The naming columns, and those from `first` up to `end`. */
static void put_part(const struct fst_table *table, FILE *out, int indent, size_t first, size_t end)
{
	/* Spaces are held back until text follows, so that no line ends in them. */
	int spaces = indent;

	for (size_t i = table->without_titles ? table->nr_columns : 0; i < table->nr_cells; i++) {
		size_t index = i % table->nr_columns;
		const struct fst_column *column = &table->columns[index];
		const char *text = table->cells[i].text;
		int slack = column->width - fst_text__width(text);

		if (index >= end || (index < first && index >= table->nr_naming_columns))
			continue;
		spaces += column->align == FST_ALIGN_RIGHT ? slack : 0;
		if (*text) {
			fprintf(out, "%*s", spaces, "");
			fst_put__text(out, text);
			spaces = 0;
		}
		spaces += COLUMN_GAP + (column->align == FST_ALIGN_LEFT ? slack : 0);
		if (index + 1 == end) {
			fputc('\n', out);
			spaces = indent;
		}
	}
}

int fst_table__print(struct fst_table *table, FILE *out, int indent)
{
	int room = table->width ? table->width - indent : INT_MAX;

	if (!table->failed && table->abridges && table->nr_columns)
		table->failed = fit_names(table, room);
	for (size_t first = table->nr_naming_columns, end;
	     !table->failed && first < table->nr_columns; first = end) {
		int naming = width_of(table, 0, table->nr_naming_columns) - COLUMN_GAP;

		for (end = first + 1;
		     end < table->nr_columns && naming + width_of(table, first, end + 1) <= room;)
			end++;
		if (first > table->nr_naming_columns)
			fputc('\n', out);
		put_part(table, out, indent, first, end);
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

		if (cell->tone)
			fprintf(out, "<tr class=\"%s\">", cell->tone);
		fprintf(out, "%s<%s%s", column || cell->tone ? "" : "<tr>", is_title ? "th" : "td",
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
