/* SPDX-License-Identifier: GPL-2.0 */
/* perf funcstat diff: reading reports back, and printing how they differ. */
#ifndef FST_DIFF_PRINT_H
#define FST_DIFF_PRINT_H

#include "funcstat/diff/compare.h"
#include "funcstat/report/report.h"

/* Errors name the file and the line. */
int fst_saved__read(const char *path, struct fst_saved **saved);

/* Text or JSON. */
int fst_comparison__print(const struct fst_comparison *comparison, FILE *out,
			  enum fst_format format);
int fst_page__write_comparison(struct fst_page *page, const struct fst_comparison *comparison);

#endif
