/* SPDX-License-Identifier: GPL-2.0 */
/* Follows control flow to find a routine's instructions, and the stack's depth at each. */
#ifndef FST_CODE_WALK_H
#define FST_CODE_WALK_H

#include "funcstat/code/routine.h"

struct fst_step {
	struct fst_cursor to;
	struct fst_stack stack;
};

struct fst_steps {
	struct fst_step *items;
	size_t nr;
};

struct fst_walk {
	struct fst_routine *routine;
	struct fst_steps certain;
	struct fst_steps doubtful; /* taken last, and only to code that nothing else reaches */
	int err;
};

/* Queues the routine's entry. Returns false if there is nothing to walk. */
bool fst_walk__start(struct fst_walk *walk);
/* Follows direct branches from all that is queued. */
void fst_walk__drain(struct fst_walk *walk);
/* Queues a transfer of control that no direct branch shows, if the place is new. */
void fst_walk__add_target(struct fst_walk *walk, struct fst_cursor to, struct fst_stack stack);

/* Each queues the targets of its kind, given what has been reached so far. */
void fst_walk__follow_landing_pads(struct fst_walk *walk);
void fst_walk__follow_tables(struct fst_walk *walk);

#endif
