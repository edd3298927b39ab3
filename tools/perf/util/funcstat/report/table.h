/* SPDX-License-Identifier: GPL-2.0 */
/* A table that can be printed as aligned text or as sortable HTML. Its cells may hold any text. */
#ifndef FST_TABLE_H
#define FST_TABLE_H

#include <stdbool.h>
#include <stdio.h>

enum fst_align {
	FST_ALIGN_RIGHT,
	FST_ALIGN_LEFT,
};

struct fst_column {
	enum fst_align align;
	int width;
};

struct fst_cell {
	char *text;
	const char *tone; /* of a row's first cell: the row's class in HTML, or NULL */
	double order; /* what HTML sorts it by; NAN for the text */
};

/* All zeros is the empty one. Add every column, then the cells, row by row. */
struct fst_table {
	struct fst_column *columns;
	size_t nr_columns;
	struct fst_cell *cells; /* the titles first */
	size_t nr_cells;
	int width; /* of the terminal, or 0. What does not fit goes on in a table below. */
	size_t nr_naming_columns; /* the first ones, which that repeats */
	bool abridges; /* the first column has names that may be shortened */
	bool without_titles; /* in text, to continue an earlier table */
	bool failed; /* memory ran out, which printing reports */
};

void fst_table__column(struct fst_table *table, const char *title, enum fst_align align,
		       int least_width);
__attribute__((format(printf, 3, 4))) void fst_table__cell(struct fst_table *table, double order,
							   const char *fmt, ...);
#define fst_table__text(table, text) fst_table__cell(table, NAN, "%s", text)
/* Colours the row of the last cell: "worse" or "better". */
void fst_table__tone_row(struct fst_table *table, const char *tone);
bool fst_table__has_rows(const struct fst_table *table);

/* These empty the table, and return -ENOMEM if it lacks something. */
int fst_table__print(struct fst_table *table, FILE *out, int indent);
int fst_table__print_html(struct fst_table *table, FILE *out);
int fst_table__exit(struct fst_table *table);

#endif
