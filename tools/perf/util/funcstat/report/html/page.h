/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of an HTML page, which needs no other file. */
#ifndef FST_REPORT_HTML_PAGE_H
#define FST_REPORT_HTML_PAGE_H

#include "funcstat/report/format.h"
#include "funcstat/report/report.h"

/* Opens the buffer, and writes up to the page's heading. */
int fst_page__begin(struct fst_buffer *buffer, const char *title, const char *subject);
/* Ends the buffer and, unless `err` is set, replaces the file's contents with it. */
int fst_page__end(struct fst_output *page, struct fst_buffer *buffer, int err);

/* Entries of a <dl>. */
void fst_html__fact(FILE *out, const char *name, const char *text);
void fst_html__machine(FILE *out, const char *name, const struct fst_machine *machine);
/* Nothing for an empty list. `kind` is its class: "warnings" or "notes". */
void fst_html__list(FILE *out, const char *kind, const struct fst_strings *items);
/* Opens a function's <details>, which the caller closes. Only the first few start unfolded. */
void fst_html__open_function(FILE *out, size_t index, const char *function, const char *object,
			     const char *key, const char *cgroup, const char *place);
/* A histogram of single calls, over an earlier one if `before` is not NULL. */
void fst_html__histogram(FILE *out, const struct fst_quantity *quantity,
			 const struct fst_histogram *histogram, const struct fst_histogram *before);

#endif
