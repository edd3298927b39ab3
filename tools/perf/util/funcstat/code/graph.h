/* SPDX-License-Identifier: GPL-2.0 */
/* A routine's control-flow graph, with a node for each proven instruction. */
#ifndef FST_CODE_GRAPH_H
#define FST_CODE_GRAPH_H

#include "funcstat/code/routine.h"

#define FST_NO_NODE UINT32_MAX

enum fst_edge_kind {
	FST_EDGE_NEXT,
	FST_EDGE_TAKEN, /* of a direct jump */
	FST_EDGE_CASE, /* of a computed one; some of these may never be taken */
	FST_EDGE_THROW, /* from a call to its landing pad, or to where setjmp() returns */
	FST_EDGE_ENTRY, /* from FST_NO_NODE */
};

struct fst_edge {
	uint32_t from;
	uint32_t to;
	enum fst_edge_kind kind;
};

struct fst_node {
	struct fst_cursor at;
	struct fst_edge *out;
	struct fst_edge **in;
	uint32_t nr_out;
	uint32_t nr_in;
	uint32_t order; /* lower than that of any node which only this one leads to */
	bool is_reached; /* the routine also has what follows a call that never returns */
	bool is_exceptional; /* only an exception leads here */
	bool is_doomed; /* it leads straight to a trap, or to a call that never returns */
	bool is_tail_call;
};

struct fst_graph {
	struct fst_routine *routine;
	struct fst_node *nodes; /* by address */
	size_t nr_nodes;
	struct fst_edge *edges;
	size_t nr_edges;
	struct fst_edge **in; /* what the nodes' lists point into */
};

/* The routine must have no flaw. Always needs __exit(). */
int fst_graph__init(struct fst_graph *graph, struct fst_routine *routine);
void fst_graph__exit(struct fst_graph *graph);
/* The node of the instruction that holds the address, or FST_NO_NODE. */
uint32_t fst_graph__node_at(const struct fst_graph *graph, uint64_t address);

/* The symbol that a call or a tail call leads to, through a stub or a slot too; or "". */
const char *fst_cursor__callee_name(struct fst_cursor call);

#define fst_node__for_each_out(node, edge) fst_array__for_each(edge, (node)->out, (node)->nr_out)
#define fst_node__for_each_in(node, edge)                \
	for (struct fst_edge **in__ = (node)->in, *edge; \
	     in__ < (node)->in + (node)->nr_in && (edge = *in__, true); in__++)

#endif
