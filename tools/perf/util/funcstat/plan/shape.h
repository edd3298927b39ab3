/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A function's shape: the instructions at which its calls truly begin and end, and what makes them
 * hard to pair. It says nothing of how they are probed, so that each engine can start from it.
 */
#ifndef FST_PLAN_SHAPE_H
#define FST_PLAN_SHAPE_H

#include "funcstat/code/routine.h"
#include "funcstat/plan/images.h"

#define FST_NO_SIDE_DOOR UINT64_MAX

struct fst_entry {
	struct fst_routine *routine; /* if it has a flaw, `loops` may be missing */
	struct fst_cursor at; /* the first instruction; in Go, the first after the stack check */
	uint64_t side_door; /* the lowest address past the entry at which other code jumps in */
	const char *go_hazard; /* see fst_routine__go_hazard() */
	bool is_go;
	bool is_fragment; /* a cold part or the like, which nothing calls */
	bool loops; /* the function jumps back to `at`, which is then no new call */
};

enum fst_exit_kind {
	FST_BY_RETURN,
	FST_BY_TAIL_CALL, /* followed: the call goes on, and the callee's exits are listed too */
	FST_BY_CUT_JUMP, /* a tail call that cannot be followed, so the callee's cost is missing */
	FST_BY_CUT_BRANCH, /* the same, but conditional: an exit only if it goes to `target` */
	FST_BY_INDIRECT_JUMP, /* a cut tail call, unless it turns out to stay in the function */
};

/* The stack's depth there is fst_routine__depth(routine, at). */
struct fst_exit {
	struct fst_cursor at;
	struct fst_routine *routine; /* that holds it: the function's own, or a tail callee */
	struct fst_routine *callee; /* FST_BY_TAIL_CALL */
	uint64_t target; /* as in struct fst_departure */
	enum fst_exit_kind kind;
	bool is_own; /* a return that only calls of this function reach */
};

/* One struct fst_body. It has no exits listed unless fst_entry__check() passes it as whole. */
struct fst_body_shape {
	struct fst_entry entry;
	struct fst_exit *exits;
	size_t nr_exits;
	bool is_part; /* a .part clone: arriving from the function itself is no new call */
	bool has_tail_cycle; /* its tail calls may lead back to its entry, which is a new call */
};

struct fst_shape {
	size_t nr_bodies;
	struct fst_body_shape bodies[];
};

/* shape.c */

/* NULL without memory. Code that cannot be measured has a shape too, which shows why. */
struct fst_shape *fst_shape__new(struct fst_images *images, const struct fst_function *function);
void fst_shape__delete(struct fst_shape *shape);
/* The exits of calls that are open at some of a routine's tail calls. The caller frees `exits`. */
int fst_body_shape__init_tails(struct fst_body_shape *body, struct fst_images *images,
			       struct fst_routine *routine, const struct fst_departure *tails,
			       size_t nr);

/* entry.c */

void fst_entry__init(struct fst_entry *entry, struct fst_routine *routine);
int fst_entry__of_body(struct fst_entry *entry, struct fst_images *images,
		       struct fst_object *object, const struct fst_body *body);
/* Refuses an entry that no engine can use. With `whole`, all of its code must be proven too. */
int fst_entry__check(const struct fst_entry *entry, bool whole, char **refusal);
/* The proven instruction at a source line or a marker, and its routine; or a refusal. */
int fst_point__find(const struct fst_point *point, struct fst_images *images,
		    struct fst_routine **routine, struct fst_cursor *at, char **refusal);

#endif
