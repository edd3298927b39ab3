// SPDX-License-Identifier: GPL-2.0
#include "funcstat/report/callees.h"

#include <math.h>

/* A depth of the tree, each of a few bytes. */
#define MOST_INDENT 256
/* In text, a longer tree leaves out the callees that have less than this of each event. */
#define MOST_BRANCHES 20
#define LEAST_PERCENT 1

/* `by_cost` ends in NULL. */
static int add_branches(struct fst_tree *tree, const struct fst_block **by_cost,
			const struct fst_block *block, unsigned int depth)
{
	int err = fst_array__add(tree->branches, tree->nr, ((struct fst_branch){ block, depth }));

	for (size_t i = 0; !err && by_cost[i]; i++) {
		if (fst_block__is_callee_of(by_cost[i], block))
			err = add_branches(tree, by_cost, by_cost[i], depth + 1);
	}
	return err;
}

int fst_results__visit_trees(const struct fst_results *results,
			     int (*visit)(const struct fst_tree *tree, const void *data),
			     const void *data)
{
	const struct fst_block **blocks;
	int err = 0;

	if (!results->has_callees)
		return 0;
	blocks = fst_results__by_cost(results, false);
	if (!blocks)
		return -ENOMEM;
	for (size_t i = 0; !err && blocks[i]; i++) {
		struct fst_tree tree = { .results = results };

		if (!blocks[i]->parent && blocks[i]->calls[FST_ROW_CALLS].value)
			err = add_branches(&tree, blocks, blocks[i], 0) ?: visit(&tree, data);
		free(tree.branches);
	}
	free(blocks);
	return err;
}

struct fst_number_text fst_row__self_text(const struct fst_row *row, bool big_num)
{
	struct fst_row self = { row->quantity, .value = row->self };

	if (!row->has_self)
		return (struct fst_number_text){ "-" };
	if (row->self_error > row->self / 2) {
		self.flaw = FST_FLAW_ROUGH;
		self.most = row->self + row->self_error;
	}
	return fst_row__amount_text(&self, big_num);
}

static const char *estimate_mark(const struct fst_row *row)
{
	return row->estimated && !row->flaw ? "~" : "";
}

static void add_total(struct fst_table *table, const struct fst_row *row, bool big_num)
{
	fst_table__cell(table, row->value, "%s%s", estimate_mark(row),
			fst_row__absence(row) ?: fst_row__amount_text(row, big_num).text);
}

/* As in other tables, an event of nothing but zeros is left out. */
static bool has_column(const struct fst_tree *tree, size_t event)
{
	return fst_array__find(branch, tree->branches, tree->nr,
			       branch->block->rows[event].value ||
				       branch->block->rows[event].state == FST_ROW_NOT_COUNTED);
}

static void add_name(struct fst_table *table, const struct fst_tree *tree,
		     const struct fst_branch *branch, const char *indent)
{
	const struct fst_block *block = branch->block;
	bool is_elsewhere = strcmp(block->object, tree->branches->block->object);
	char margin[MOST_INDENT] = "";

	for (size_t i = 0, length = 0; i < branch->depth && length < sizeof(margin); i++)
		length += snprintf(margin + length, sizeof(margin) - length, "%s", indent);
	fst_table__cell(table, (double)(branch - tree->branches), "%s%s%s%s%s", margin,
			block->function, is_elsewhere ? " (" : "",
			is_elsewhere ? block->object : "", is_elsewhere ? ")" : "");
}

void fst_table__add_tree(struct fst_table *table, const struct fst_tree *tree, const char *indent,
			 bool big_num)
{
	const struct fst_results *results = tree->results;

	fst_table__column(table, "function", FST_ALIGN_LEFT, 0);
	table->nr_naming_columns = 1;
	fst_table__column(table, "calls", FST_ALIGN_RIGHT, 0);
	for (size_t e = 0; e < results->nr_events; e++) {
		const char *name = fst_quantity__short_name(&results->events[e]);
		char self[256];

		if (!has_column(tree, e))
			continue;
		snprintf(self, sizeof(self), "%s self", name);
		fst_table__column(table, name, FST_ALIGN_RIGHT, 0);
		fst_table__column(table, self, FST_ALIGN_RIGHT, 0);
	}
	fst_array__for_each(branch, tree->branches, tree->nr) {
		add_name(table, tree, branch, indent);
		add_total(table, &branch->block->calls[FST_ROW_CALLS], big_num);
		for (size_t e = 0; e < results->nr_events; e++) {
			const struct fst_row *row = &branch->block->rows[e];

			if (!has_column(tree, e))
				continue;
			add_total(table, row, big_num);
			fst_table__cell(table, row->self, "%s%s", estimate_mark(row),
					fst_row__self_text(row, big_num).text);
		}
	}
}

static bool is_slight(const struct fst_tree *tree, const struct fst_block *block)
{
	const struct fst_block *root = tree->branches->block;
	bool has_events = false;

	for (size_t e = 0; e < tree->results->nr_events; e++) {
		if (!root->rows[e].value)
			continue;
		if (100 * block->rows[e].value >= LEAST_PERCENT * root->rows[e].value)
			return false;
		has_events = true;
	}
	return has_events;
}

static int prune(struct fst_tree *pruned, const struct fst_tree *tree, bool shows_all)
{
	unsigned int deepest = UINT_MAX;

	fst_array__for_each(branch, tree->branches, tree->nr) {
		if (branch->depth > deepest)
			continue;
		deepest = UINT_MAX;
		if (!shows_all && tree->nr > MOST_BRANCHES && is_slight(tree, branch->block))
			deepest = branch->depth;
		else if (fst_array__add(pruned->branches, pruned->nr, *branch))
			return -ENOMEM;
	}
	return 0;
}

static int put_tree(const struct fst_tree *tree, const void *data)
{
	const struct fst_printer *printer = data;
	const struct fst_block *root = tree->branches->block;
	struct fst_table table = { .width = printer->width };
	struct fst_tree shown = { .results = tree->results };
	int err = prune(&shown, tree, printer->report->shows_all);

	if (!err) {
		fst_put__textf(printer->out, "\n Callees of '%s' (%s):\n\n", root->function,
			       root->object);
		fst_table__add_tree(&table, &shown, "  ", printer->report->big_num);
		err = fst_table__print(&table, printer->out, 3);
	}
	if (!err && shown.nr < tree->nr)
		fprintf(printer->out, "\n   %zu more had under %d%% of each event; -v lists them\n",
			tree->nr - shown.nr, LEAST_PERCENT);
	free(shown.branches);
	return err;
}

int fst_print__trees(const struct fst_printer *printer)
{
	return fst_results__visit_trees(printer->results, put_tree, printer);
}
