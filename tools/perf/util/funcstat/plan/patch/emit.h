/* SPDX-License-Identifier: GPL-2.0 */
/* The instructions of a block, which each architecture's emit.c writes. None changes a flag. */
#ifndef FST_PLAN_PATCH_EMIT_H
#define FST_PLAN_PATCH_EMIT_H

#include "funcstat/base/array.h"
#include "funcstat/plan/patch/points.h"

/* Appends to a file's block. After an error it does nothing. */
struct fst_emitter {
	struct fst_patched_file *file;
	int err;
};

static inline void fst_emit__bytes(struct fst_emitter *out, const void *bytes, size_t size)
{
	struct fst_patched_file *file = out->file;

	for (size_t i = 0; !out->err && i < size; i++)
		out->err =
			fst_array__add(file->block, file->block_size, ((const uint8_t *)bytes)[i]);
}

/* Pads to where the window's trampoline may begin. */
void fst_emit__align(struct fst_emitter *out, const struct fst_window *window);
void fst_emit__copy(struct fst_emitter *out, const struct fst_insn_copy *copy);
/* To an address in the file. */
void fst_emit__jump(struct fst_emitter *out, uint64_t target);
/* How many instructions the copy has more than its original, which is no branch. */
unsigned int fst_insn_copy__added(const struct fst_insn_copy *copy);
/*
 * Calls the hook whose address is in that slot of the block. `jump` is for FST_HOOK_JUMP, else NULL.
 * Returns how many instructions that has added before the call. It adds one after.
 */
unsigned int fst_emit__hook(struct fst_emitter *out, size_t slot, uint32_t site,
			    const struct fst_insn *jump);
/* What comes between these two runs only if the branch would be taken. */
size_t fst_emit__skip_unless_taken(struct fst_emitter *out, const struct fst_insn_copy *branch);
void fst_emit__end_skip(struct fst_emitter *out, size_t skip);
/* Makes the bytes of a copied jump, which end at one offset in the block, lead to another. */
void fst_emit__aim(struct fst_emitter *out, size_t end, size_t target);

/* The part of fst_patched_file__link() that applies the fixups. */
bool fst_patched_file__fix_up(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			      uint8_t *bytes);

#endif
