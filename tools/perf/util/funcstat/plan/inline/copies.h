/* SPDX-License-Identifier: GPL-2.0 */
/* Where the calls of a function's inlined copies begin and end, and how sure that is. */
#ifndef FST_PLAN_INLINE_COPIES_H
#define FST_PLAN_INLINE_COPIES_H

#include "funcstat/code/graph.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/plan/shape.h"
#include "site.h"

enum fst_copy_verdict {
	FST_COPY_EXACT,
	FST_COPY_APPROXIMATE,
	FST_COPY_LEFT_OUT,
};

struct fst_copy {
	const struct fst_inlined *inlined;
	char *holder; /* its name */
	char *place; /* "HOLDER (FILE:LINE)" */
	enum fst_copy_verdict verdict;
	const char *why; /* unless it is exact */
	const struct fst_graph *graph; /* its holder's */
	const char *tangle; /* why it is in doubt where its calls begin; or NULL */
	bool follows_itself; /* calls begin in several places, and one leads to another */
};

/* In this order, at one instruction. */
enum fst_when {
	FST_BEFORE,
	FST_IF_TAKEN,
	FST_IF_NOT_TAKEN, /* also after an instruction that is no jump */
};

/* A place at which control enters or leaves a function's copies. */
struct fst_crossing {
	struct fst_cursor at;
	struct fst_routine *routine; /* the holder */
	const struct fst_copy *copy;
	enum fst_when when;
	enum fst_step_kind step;
	int32_t frame_offset; /* to the holder's frame address, which is the call's too */
	bool from_frame_pointer;
	uint32_t node; /* to which its edge leads; the probe may be a little before or after */
	uint16_t keys; /* under uprobes, the struct fst_key_program of a call that begins; or 0 */
};

/* Their order at one instruction: ends come first, and a copy begins before those inside it. */
static inline uint64_t fst_crossing__rank(const struct fst_crossing *crossing)
{
	uint64_t begins = crossing && crossing->step >= FST_STEP_BEGIN;

	return crossing ? (uint64_t)crossing->when << 40 | begins << 32 |
				  crossing->copy->inlined->depth :
			  0;
}

struct fst_crossings {
	struct fst_crossing *items;
	size_t nr;
};

struct fst_copies {
	struct fst_copy *items; /* by holder */
	size_t nr;
	struct fst_crossings for_uprobes;
	struct fst_crossings for_patches;
	const struct fst_copy *unpatchable; /* one that patches have no crossings for, or NULL */
	struct fst_ranges tight_loops; /* of the copies' own; a patch in one would slow each turn */
	/* For each holder in which a copy ends with a tail call: those, and the callees' exits. */
	struct fst_body_shape *tails;
	size_t nr_tails;
};

/* NULL without memory. */
struct fst_copies *fst_copies__new(struct fst_images *images, const struct fst_function *function);
void fst_copies__delete(struct fst_copies *copies);
/* Finds `for_patches` again, clear of these instructions. Earlier pointers into it become invalid. */
int fst_copies__avoid(struct fst_copies *copies, struct fst_images *images,
		      const struct fst_function *function, const struct fst_insn *const *crowded,
		      size_t nr_crowded);

/* messages.c */

size_t fst_copies__count(const struct fst_copies *copies, enum fst_copy_verdict verdict);
/* A note that lists those that are measured, and a warning for each cause of doubt. */
int fst_copies__describe(const struct fst_copies *copies, struct fst_strings *notes,
			 struct fst_strings *warnings);

#endif
