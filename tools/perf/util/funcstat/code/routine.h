/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that runs from one entry address until it returns or makes a tail call.
 *
 * An instruction is proven when two things agree on it: decoding from the function's first byte
 * finds it, and control reaches it, by a branch, a jump table or an exception table.
 */
#ifndef FST_CODE_ROUTINE_H
#define FST_CODE_ROUTINE_H

#include "funcstat/code/code.h"

/* A depth is how many bytes the stack has grown since the entry, or one of these. */
#define FST_DEPTH_DYNAMIC INT32_MAX /* some, as after alloca() */
#define FST_DEPTH_UNKNOWN INT32_MIN /* it may be another stack */

struct fst_stack {
	int32_t depth;
	int32_t frame_pointer; /* the depth that it points at */
};

/* In place of a table: several lead here, or any computed jump may. */
#define FST_ANY_TABLE UINT32_MAX

/* What is known as an instruction is about to run. */
struct fst_visit {
	struct fst_stack stack;
	uint32_t table; /* the low bits of the address of the jump table that leads here, or 0 */
	bool reached;
	bool jumped_to;
	bool stays_local; /* an indirect jump that is proven to be no exit */
};

struct fst_piece {
	const struct fst_code *code;
	struct fst_visit *visits; /* one for each instruction */
};

/* An instruction after which control may be outside the routine for good. */
struct fst_departure {
	struct fst_cursor at;
	uint64_t target; /* of a direct jump, or of running off the end; else 0 */
};

#define FST_MAX_PIECES 16

struct fst_routine {
	const struct fst_code *code; /* holds the entry */
	uint64_t entry;
	struct fst_piece pieces[FST_MAX_PIECES]; /* `code`, then cold parts and shared code */
	size_t nr_pieces;
	struct fst_departure *departures;
	size_t nr_departures;
	struct fst_flaw flaw; /* with one, nothing else here is complete */
	bool has_unlisted_targets; /* some jumped_to may be missing */
};

/* The image owns the result. NULL without memory. */
struct fst_routine *fst_routine__get(const struct fst_code *code, uint64_t entry);
/* NULL if no known function holds the address. */
struct fst_routine *fst_routine__at(struct fst_location entry);
/* NULL if there is no such function, or it has a flaw. */
struct fst_routine *fst_routine__named(struct fst_image *image, const char *symbol);
void fst_routine__delete(void *routine);

/* NULL unless the code is a piece of the routine. */
struct fst_piece *fst_routine__piece(struct fst_routine *routine, const struct fst_code *code);
struct fst_visit *fst_routine__visit(struct fst_routine *routine, struct fst_cursor at);
/* Keeps only the first. */
void fst_routine__set_flaw(struct fst_routine *routine, const char *reason, uint64_t address);
/* Whether direct calls and jumps can be seen to lead from the routine back to it. */
bool fst_routine__is_recursive(struct fst_routine *routine);

/* Where an exception from this instruction lands in the same code, or 0. */
uint64_t fst_code__landing_pad(const struct fst_code *code, const struct fst_insn *insn);

/* Why a probe could not tell which goroutine runs the routine, or NULL. */
const char *fst_routine__go_hazard(struct fst_routine *routine);
/* The first instruction that does not run again when the stack has to grow. */
const struct fst_insn *fst_routine__go_start(struct fst_routine *routine);
/* The function by which a goroutine enters the scheduler, or NULL. */
struct fst_routine *fst_image__go_mcall(struct fst_image *image);

/* Steps to the next proven instruction. Start with a cursor of zeros. */
bool fst_routine__next(struct fst_routine *routine, struct fst_cursor *cursor);

#define fst_routine__for_each(routine, cursor) \
	for (struct fst_cursor cursor = {}; fst_routine__next(routine, &cursor);)

/* False too where a flaw kept the code from being walked at all. */
static inline bool fst_routine__is_jumped_to(struct fst_routine *routine, struct fst_cursor at)
{
	return routine->nr_pieces && fst_routine__visit(routine, at)->jumped_to;
}

static inline int32_t fst_routine__depth(struct fst_routine *routine, struct fst_cursor at)
{
	return fst_routine__visit(routine, at)->stack.depth;
}

static inline bool fst_depth__is_exact(int32_t depth)
{
	return depth > FST_DEPTH_UNKNOWN && depth < FST_DEPTH_DYNAMIC;
}

#endif
