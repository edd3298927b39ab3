/* SPDX-License-Identifier: GPL-2.0 */
/* The instructions at which calls end or pause without returning, whatever the engine. */
#ifndef FST_PLAN_NONLOCAL_EXITS_H
#define FST_PLAN_NONLOCAL_EXITS_H

#include "funcstat/code/routine.h"
#include "funcstat/plan/plan.h"

enum fst_nonlocal_kind {
	/* A landing: the last jump of a routine that has loaded another stack pointer. */
	FST_NONLOCAL_UNWIND, /* of longjmp or the unwinder: the calls below it have ended */
	FST_NONLOCAL_RESUME, /* of swapcontext */
	FST_NONLOCAL_RESUME_IN_CALL, /* of ontop_fcontext: to a function that returns in its place */
	FST_NONLOCAL_RESUME_AND_RETURN, /* of setcontext and jump_fcontext: what saved it returns */
	FST_NONLOCAL_GO_RESUME, /* of gogo */
	/* The entry of a routine. */
	FST_NONLOCAL_SUSPEND, /* swapcontext and its like */
	FST_NONLOCAL_LEAP, /* the part of longjmp that lands, if the program may have coroutines */
	FST_NONLOCAL_GO_PREEMPT, /* the scheduler, where morestack enters it */
	/* Others. */
	FST_NONLOCAL_GO_YIELD, /* mcall's first instruction on the scheduler's stack */
	FST_NONLOCAL_GO_EXIT, /* the call by which Goexit ends the goroutine */
};

struct fst_nonlocal_exit {
	enum fst_nonlocal_kind kind;
	struct fst_routine *routine;
	struct fst_cursor at;
};

/* Finds all that calls can meet in the images that fst_images__note_calls() was told of. */
int fst_plan__find_nonlocal_exits(struct fst_plan *plan);
/* Then warns each function that can be seen to reach a jump that is not among them. */
int fst_plan__warn_of_unseen_jumps(struct fst_plan *plan);

#endif
