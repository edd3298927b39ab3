/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder hand to each other. */
#ifndef FST_PLAN_PATCH_POINTS_H
#define FST_PLAN_PATCH_POINTS_H

#include "funcstat/code/routine.h"
#include "funcstat/plan/patch/patch.h"

/* At one instruction, they run in this order. */
enum fst_patch_role {
	FST_PATCH_LAND,
	FST_PATCH_ENTER,
	FST_PATCH_STEP, /* into or out of an inlined copy */
	FST_PATCH_EXIT,
	FST_PATCH_STEP_IF_TAKEN,
	FST_PATCH_EXIT_IF_TAKEN,
	FST_PATCH_EXIT_IF_FAR,
	/* No hook: a jump back to the entry, which skips the entry's hook if it can be moved. */
	FST_PATCH_LOOP,
};

/* An instruction that must be in a window. */
struct fst_patch_point {
	struct fst_cursor at;
	struct fst_routine *routine; /* that proves it */
	enum fst_patch_role role;
	uint32_t context; /* that needs it, or FST_ANY_CONTEXT */
	struct fst_hook_site site;
	uint64_t loop_entry; /* FST_PATCH_LOOP: where the entry's hook is */
	const struct fst_crossing *crossing; /* of a step */
	bool is_after; /* the hook is for the next instruction, which cannot have one */
	bool is_placed;
};

struct fst_patch_points {
	struct fst_patch_point *items;
	size_t nr;
	/* Returns and crossings that have no room, so that each way into them takes the hook. */
	const struct fst_insn **crowded;
	size_t nr_crowded;
	bool hooks_loops; /* FST_PATCH_LOOP is not wanted */
};

/* points.c */

/* Adds a function's entries and exits, or refuses it. */
int fst_patch_points__add_function(struct fst_patch_points *points, const struct fst_plan *plan,
				   size_t context, char **refusal);
int fst_patch_points__add_landings(struct fst_patch_points *points, const struct fst_plan *plan);
/* For an unplaced point. Returns 1 if it will be added in another way next time, else 0 or -ENOMEM. */
int fst_patch_points__note_crowded(struct fst_patch_points *points,
				   const struct fst_patch_point *point);
/* By file, address and role. */
void fst_patch_points__sort(struct fst_patch_points *points);

/* Each architecture's move.c */

/* From best to worst. */
enum fst_mobility {
	FST_MOVES_SAFELY,
	FST_MOVES_IN_A_FRAME, /* cannot fault as long as rbp is a frame pointer */
	FST_MOVES_BUT_MAY_FAULT,
	FST_CANNOT_MOVE,
};

#define FST_MAX_COPY_SIZE 20

/* An instruction that does the same at another address. */
struct fst_insn_copy {
	uint8_t bytes[FST_MAX_COPY_SIZE];
	uint8_t size;
	/* Where the 32 bits that must lead to `target` begin, or on arm64 end; or 0. */
	uint8_t displacement;
	uint64_t target;
};

/* Decodes the instruction that is at this address. */
enum fst_mobility fst_insn__copy(const uint8_t *bytes, size_t size, uint64_t address,
				 struct fst_insn_copy *copy);

/* Whether an indirect branch may have to find this instruction where it is. */
bool fst_cursor__is_landing_pad(struct fst_cursor at);

/* Each architecture's windows.c, and x86-64's targets.c */

/* What the search for windows knows of a file's code. */
struct fst_targets;

/* NULL without memory. */
struct fst_targets *fst_targets__new(struct fst_image *image);
void fst_targets__delete(struct fst_targets *targets);
/* Keeps the instructions that begin in the range out of every window. */
void fst_targets__reserve(struct fst_targets *targets, uint64_t start, uint64_t end);
bool fst_targets__is_reserved(const struct fst_targets *targets, uint64_t address);

/* Gives the file windows over sorted points, and sets is_placed on those that are in one. */
int fst_patched_file__find_windows(struct fst_patched_file *file, struct fst_targets *targets,
				   struct fst_patch_point *points, size_t nr, bool may_move_faults,
				   bool *moves_faults);

/* trampolines.c */

/* Makes the block, and adds the sites. */
int fst_patched_file__assemble(struct fst_patched_file *file, struct fst_patch_plan *patches,
			       const struct fst_patch_point *points, size_t nr);

#endif
