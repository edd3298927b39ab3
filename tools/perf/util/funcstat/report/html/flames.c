// SPDX-License-Identifier: GPL-2.0
/* --callees in HTML: a flame graph for each event, with the root on top, and the tree's table. */
#include <math.h>
#include <sys/param.h>

#include "funcstat/report/callees.h"

#define LEVEL_HEIGHT 22
#define NR_SHADES 4
/* Of the graph's width, in percent. */
#define NARROWEST 0.05
#define NARROWEST_NAMED 2

struct graph {
	FILE *out;
	const struct fst_tree *tree;
	size_t event;
};

static double total_of(const struct graph *graph, size_t index)
{
	const struct fst_row *row = &graph->tree->branches[index].block->rows[graph->event];

	return row->state != FST_ROW_COUNTED || row->flaw == FST_FLAW_IMPOSSIBLE ? 0 : row->value;
}

static void put_frame(const struct graph *graph, size_t index, double left, double width)
{
	const struct fst_branch *branch = &graph->tree->branches[index];
	const struct fst_block *block = branch->block;
	const struct fst_row *row = &block->rows[graph->event];
	FILE *out = graph->out;

	/* An inner <svg> clips the name. */
	fprintf(out, "<svg x=\"%s%%\" y=\"%u\" width=\"%s%%\" height=\"%d\">",
		fst_format__fixed(left, 3).text, branch->depth * LEVEL_HEIGHT,
		fst_format__fixed(width, 3).text, LEVEL_HEIGHT);
	fst_put__htmlf(out, "<title>%s (%s): %s, %s%s of the root; self %s; %s calls</title>",
		       block->function, block->object, fst_row__amount_text(row, true).text,
		       fst_format__count(width, 1, false).text, "%",
		       fst_row__self_text(row, true).text,
		       fst_row__amount_text(&block->calls[FST_ROW_CALLS], true).text);
	fprintf(out, "<rect class=\"shade%d\" width=\"100%%\" height=\"100%%\"/>",
		(int)(fst_text__digest(0, block->function, true) % NR_SHADES));
	if (width >= NARROWEST_NAMED)
		fst_put__htmlf(out, "<text x=\"4\" y=\"15\">%s %s</text>", block->function,
			       fst_row__amount_text(row, true).text);
	fputs("</svg>\n", out);
}

#define for_each_callee(i, tree, index)                                                        \
	for (size_t i = (index) + 1;                                                           \
	     i < (tree)->nr && (tree)->branches[i].depth > (tree)->branches[index].depth; i++) \
		if ((tree)->branches[i].depth == (tree)->branches[index].depth + 1)

static void put_frames(const struct graph *graph, size_t index, double left, double width)
{
	double callees = 0, whole;

	if (width < NARROWEST)
		return;
	put_frame(graph, index, left, width);
	for_each_callee(i, graph->tree, index)
	{
		callees += total_of(graph, i);
	}
	/* Within their errors, the callees can add up to more than the caller. */
	whole = fmax(callees, total_of(graph, index));
	for_each_callee(i, graph->tree, index)
	{
		double part = width * total_of(graph, i) / whole;

		put_frames(graph, i, left, part);
		left += part;
	}
}

static void put_graph(const struct graph *graph)
{
	const struct fst_tree *tree = graph->tree;
	unsigned int depth = 0;

	for (size_t i = 0; i < tree->nr; i++)
		depth = MAX(depth, total_of(graph, i) ? tree->branches[i].depth : 0);
	fst_put__htmlf(graph->out, "<figure class=\"flames\"><figcaption>%s</figcaption>\n",
		       tree->results->events[graph->event].name);
	fprintf(graph->out, "<svg width=\"100%%\" height=\"%u\">\n", (depth + 1) * LEVEL_HEIGHT);
	put_frames(graph, 0, 0, 100);
	fputs("</svg></figure>\n", graph->out);
}

static int put_tree(const struct fst_tree *tree, const void *data)
{
	struct graph graph = { *(FILE *const *)data, .tree = tree };
	struct fst_table table = {};
	int err;

	fst_put__htmlf(graph.out, "<h2>Callees of <code>%s</code></h2>\n",
		       tree->branches->block->function);
	for (; graph.event < tree->results->nr_events; graph.event++) {
		if (total_of(&graph, 0))
			put_graph(&graph);
	}
	fst_table__add_tree(&table, tree, "    ", true);
	fputs("<div class=\"tree\">", graph.out);
	err = fst_table__print_html(&table, graph.out);
	fputs("</div>\n", graph.out);
	return err;
}

int fst_html__trees(FILE *out, const struct fst_results *results)
{
	return fst_results__visit_trees(results, put_tree, &out);
}
