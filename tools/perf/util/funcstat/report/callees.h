/* SPDX-License-Identifier: GPL-2.0 */
/* --callees for people: a table that is indented as a tree, and flame graphs. */
#ifndef FST_REPORT_CALLEES_H
#define FST_REPORT_CALLEES_H

#include "funcstat/report/printers.h"

struct fst_branch {
	const struct fst_block *block;
	unsigned int depth;
};

/* A root, and after each block its callees, costliest first. */
struct fst_tree {
	const struct fst_results *results;
	struct fst_branch *branches;
	size_t nr;
};

/* Calls visit() for each root that was called, until one fails. */
int fst_results__visit_trees(const struct fst_results *results,
			     int (*visit)(const struct fst_tree *tree, const void *data),
			     const void *data);
/* `indent` is repeated for each level. */
void fst_table__add_tree(struct fst_table *table, const struct fst_tree *tree, const char *indent,
			 bool big_num);
/* A row's self, or a bound where its error is over half of it. */
struct fst_number_text fst_row__self_text(const struct fst_row *row, bool big_num);

int fst_print__trees(const struct fst_printer *printer);
int fst_html__trees(FILE *out, const struct fst_results *results);

#endif
