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
	FST_PATCH_EXIT,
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
	bool is_after; /* the hook is for the next instruction, which cannot have one */
	bool is_placed;
};

struct fst_patch_points {
	struct fst_patch_point *items;
	size_t nr;
	/* Returns that have no room, so that each way into them takes the hook. */
	const struct fst_insn **crowded;
	size_t nr_crowded;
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

/* move.c */

/* From best to worst. */
enum fst_mobility {
	FST_MOVES_SAFELY,
	FST_MOVES_IN_A_FRAME, /* cannot fault as long as rbp is a frame pointer */
	FST_MOVES_BUT_MAY_FAULT,
	FST_CANNOT_MOVE,
};

#define FST_MAX_COPY_SIZE 16

/* An instruction that does the same at another address. */
struct fst_insn_copy {
	uint8_t bytes[FST_MAX_COPY_SIZE];
	uint8_t size;
	uint8_t displacement; /* the offset of the 32 bits that must lead to `target`, or 0 */
	uint64_t target;
};

/* Decodes the instruction that is at this address. */
enum fst_mobility fst_insn__copy(const uint8_t *bytes, size_t size, uint64_t address,
				 struct fst_insn_copy *copy);

/* targets.c */

/* Every address in a file's code at which control may arrive other than from the one before. */
struct fst_targets;

/* NULL without memory. */
struct fst_targets *fst_targets__new(struct fst_image *image);
void fst_targets__delete(struct fst_targets *targets);
/* Adds what only decoding shows, around some code. Comes before any question about that code. */
void fst_targets__look_around(struct fst_targets *targets, struct fst_routine *routine,
			      const struct fst_code *code);
/* Keeps the instructions that begin in the range out of every window. */
void fst_targets__reserve(struct fst_targets *targets, uint64_t start, uint64_t end);
bool fst_targets__is_reserved(const struct fst_targets *targets, uint64_t address);
bool fst_targets__has(const struct fst_targets *targets, uint64_t address);
/* As fst_insn__copy() says, which is slow, and so is asked only once. */
enum fst_mobility fst_targets__mobility(struct fst_targets *targets, const struct fst_insn *insn);
/* How many bytes that nothing can reach follow a jump or a return. */
size_t fst_targets__padding_after(const struct fst_targets *targets, const struct fst_insn *insn);

/* windows.c */

/* Gives the file windows over sorted points, and sets is_placed on those that are in one. */
int fst_patched_file__find_windows(struct fst_patched_file *file, struct fst_targets *targets,
				   struct fst_patch_point *points, size_t nr, bool may_move_faults,
				   bool *moves_faults);

/* trampolines.c */

/* Makes the block, and adds the sites. */
int fst_patched_file__assemble(struct fst_patched_file *file, struct fst_patch_plan *patches,
			       const struct fst_patch_point *points, size_t nr);

#endif
