/* SPDX-License-Identifier: GPL-2.0 */
/* Results as people get them: long names shortened, system calls named, and rare keys folded. */
#ifndef FST_REPORT_VIEW_H
#define FST_REPORT_VIEW_H

#include "funcstat/report/report.h"

#define FST_MOST_KEYS_SHOWN 20

/* It borrows from the results that it was made of. */
struct fst_view {
	struct fst_results results;
	struct fst_strings texts;
};

/*
 * A function's blocks with keys come costliest first, and those after `most_keys` become one. With 0,
 * that one stands for the whole function. Call fst_view__exit() after a failure too.
 */
int fst_view__init(struct fst_view *view, const struct fst_report *report,
		   const struct fst_results *results, size_t most_keys);
void fst_view__exit(struct fst_view *view);

#endif
