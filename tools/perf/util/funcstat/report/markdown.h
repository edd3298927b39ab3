/* SPDX-License-Identifier: GPL-2.0 */
/* GitHub's and GitLab's Markdown, in which text from targets stays text. */
#ifndef FST_REPORT_MARKDOWN_H
#define FST_REPORT_MARKDOWN_H

#include "funcstat/report/format.h"
#include "funcstat/report/table.h"

/* Fit for a table's cell, and for anywhere in a line but its start. */
void fst_put__markdown(FILE *out, const char *text);
#define fst_put__markdownf(out, ...) fst_put__escaped(out, fst_put__markdown, __VA_ARGS__)

/* Like fst_table__print(). */
int fst_table__print_markdown(struct fst_table *table, FILE *out);

#endif
