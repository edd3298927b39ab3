// SPDX-License-Identifier: GPL-2.0
#include "funcstat/report/markdown.h"

void fst_put__markdown(FILE *out, const char *text)
{
	for (const char *at = text; *at;) {
		if (strchr("<>&", *at)) {
			fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
			at++;
			continue;
		}
		if (strchr("\\`*_[]|~$!#@", *at) || fst_text__starts(at, "://"))
			fputc('\\', out);
		at += fst_put__character(out, at, NULL);
	}
}

int fst_table__print_markdown(struct fst_table *table, FILE *out)
{
	for (size_t i = 0; !table->failed && i < table->nr_cells; i++) {
		fst_put__markdownf(out, "| %s ", table->cells[i].text);
		if ((i + 1) % table->nr_columns == 0)
			fputs("|\n", out);
		if (i + 1 != table->nr_columns)
			continue;
		for (size_t j = 0; j < table->nr_columns; j++)
			fputs(table->columns[j].align == FST_ALIGN_LEFT ? "|---" : "|--:", out);
		fputs("|\n", out);
	}
	return fst_table__exit(table);
}
