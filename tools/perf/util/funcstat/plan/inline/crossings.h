/* SPDX-License-Identifier: GPL-2.0 */
/* From edges of a holder's graph to instructions at which an engine can see them taken. */
#ifndef FST_PLAN_INLINE_CROSSINGS_H
#define FST_PLAN_INLINE_CROSSINGS_H

#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/inline/holder.h"

struct fst_node_calls {
	struct fst_copy *open; /* a copy whose call may be open here, or NULL */
	bool loops; /* it is in a loop of that copy's own */
	bool unwinds; /* that call is being unwound */
};

struct fst_edge_calls {
	struct fst_copy *begins;
	struct fst_copy
		*passes; /* a call that is only counted: a nested one, or one without code */
	uint8_t nr_passes;
};

/* All of one function's copies in one holder. An engine tells them apart by nothing. */
struct fst_holder_calls {
	const struct fst_graph *graph;
	struct fst_node_calls *nodes;
	struct fst_edge_calls *edges;
};

/* Instructions at which a patch has found no room. */
struct fst_crowded {
	const struct fst_insn *const *items;
	size_t nr;
};

/*
 * For uprobes, or with `crowded` for patches. Returns -ENOEXEC, with nothing added, if there is no
 * place for a crossing of *culprit.
 */
int fst_holder_calls__place(const struct fst_holder_calls *calls, const struct fst_crowded *crowded,
			    struct fst_crossings *crossings, struct fst_copy **culprit);

/* skips.c */

/* Whether the compiler may have dropped calls that it knew would return early, as this one did. */
bool fst_holder_calls__may_skip(const struct fst_holder_calls *calls, struct fst_holder *holder,
				const struct fst_copy *copy, const struct fst_copy_facts *facts);

#endif
