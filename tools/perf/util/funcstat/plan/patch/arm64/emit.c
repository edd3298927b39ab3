// SPDX-License-Identifier: GPL-2.0
/* Every way into a block and out of it is a direct branch, which BTI does not check. */
#include "funcstat/plan/patch/emit.h"

#include "funcstat/plan/patch/arm64/encoding.h"

#define PUSH_X0_AND_LR 0xa9bf7be0U
#define POP_X0_AND_LR 0xa8c17be0U
#define MOVK_X0_HIGH 0xf2a00000U
#define LDR_LR_FROM_LR 0xf94003deU
#define BLR_LR 0xd63f03c0U
#define MOV_TO_X1 0xaa0003e1U
#define XPACI_X1 0xdac143e1U
#define SUB_X0_FROM_X1 0xcb000021U
#define PAGE_SHIFT 12

static void emit_word(struct fst_emitter *out, uint32_t word)
{
	fst_emit__bytes(out, &word, sizeof(word));
}

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static void set_word(uint8_t *bytes, uint32_t word)
{
	memcpy(bytes, &word, sizeof(word));
}

/* Makes the b or adrp that ends there lead to the file. */
static void add_fixup(struct fst_emitter *out, size_t end, uint64_t target)
{
	struct fst_patched_file *file = out->file;
	struct fst_fixup fixup = { end - A64_SIZE, (int64_t)target };

	out->err = out->err ?: fst_array__add(file->fixups, file->nr_fixups, fixup);
}

/* Any instruction's address will do. */
void fst_emit__align(struct fst_emitter *out __attribute__((unused)),
		     const struct fst_window *window __attribute__((unused)))
{
}

void fst_emit__copy(struct fst_emitter *out, const struct fst_insn_copy *copy)
{
	if (copy->displacement)
		add_fixup(out, out->file->block_size + copy->displacement, copy->target);
	fst_emit__bytes(out, copy->bytes, copy->size);
}

void fst_emit__jump(struct fst_emitter *out, uint64_t target)
{
	emit_word(out, a64_b(0));
	add_fixup(out, out->file->block_size, target);
}

/* x1 = the jump's target - its address. Both x0 and x1 are still the program's, and saved. */
static void emit_distance(struct fst_emitter *out, const struct fst_insn *jump)
{
	uint32_t word = 0;

	fst_object__read(out->file->object, jump->address, &word, sizeof(word));
	emit_word(out, MOV_TO_X1 | jump->base << 16);
	/* braa and its kin take a signed pointer. */
	if (word >> 11 & 1)
		emit_word(out, XPACI_X1);
	emit_word(out, a64_adrp(0, 0));
	add_fixup(out, out->file->block_size, jump->address);
	emit_word(out, a64_add_low_bits(0, jump->address));
	emit_word(out, SUB_X0_FROM_X1);
}

unsigned int fst_insn_copy__added(const struct fst_insn_copy *copy)
{
	return copy->size / A64_SIZE - 1;
}

unsigned int fst_emit__hook(struct fst_emitter *out, size_t slot, uint32_t site,
			    const struct fst_insn *jump)
{
	size_t start, added;

	emit_word(out, PUSH_X0_AND_LR);
	start = out->file->block_size;
	if (jump) {
		emit_word(out, A64_PUSH(1));
		emit_distance(out, jump);
	}
	added = (out->file->block_size - start) / A64_SIZE;
	emit_word(out, a64_movz(0, site));
	emit_word(out, MOVK_X0_HIGH | site >> 16 << 5);
	/* A block begins a page. */
	emit_word(out, a64_adrp(A64_LR, -(int64_t)(out->file->block_size >> PAGE_SHIFT)));
	emit_word(out, LDR_LR_FROM_LR | slot << 10);
	emit_word(out, BLR_LR);
	if (jump)
		emit_word(out, A64_POP(1));
	emit_word(out, POP_X0_AND_LR);
	return added;
}

/* A branch's copy begins with the opposite test. */
size_t fst_emit__skip_unless_taken(struct fst_emitter *out, const struct fst_insn_copy *branch)
{
	emit_word(out, word_at(branch->bytes));
	return out->file->block_size - A64_SIZE;
}

void fst_emit__end_skip(struct fst_emitter *out, size_t skip)
{
	struct fst_patched_file *file = out->file;

	if (!out->err)
		set_word(file->block + skip, a64_with_distance(word_at(file->block + skip),
							       (int64_t)(file->block_size - skip)));
}

void fst_emit__aim(struct fst_emitter *out, size_t end, size_t target)
{
	set_word(out->file->block + end - A64_SIZE, a64_b((int64_t)(target - (end - A64_SIZE))));
}

bool fst_patched_file__fix_up(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			      uint8_t *bytes)
{
	fst_array__for_each(fixup, file->fixups, file->nr_fixups) {
		uint64_t from = block + fixup->offset, to = bias + fixup->value;
		int64_t distance = (int64_t)(to - from);
		int64_t pages = (int64_t)((to >> PAGE_SHIFT) - (from >> PAGE_SHIFT));
		uint32_t word = word_at(bytes + fixup->offset);

		if (a64_is_b(word) ? !a64_b_reaches(distance) : !a64_adrp_reaches(pages))
			return false;
		set_word(bytes + fixup->offset,
			 a64_is_b(word) ? a64_b(distance) : a64_adrp(word & 31, pages));
	}
	fst_array__for_each(window, file->windows, file->nr_windows) {
		if (!a64_b_reaches((int64_t)(block + window->trampoline - (bias + window->start))))
			return false;
	}
	return true;
}

size_t fst_window__edits(const struct fst_window *window, uint64_t block,
			 struct fst_edit edits[static 2])
{
	edits[0] = (struct fst_edit){ window->start, A64_SIZE, .original = window->under_start };
	set_word(edits[0].bytes, a64_b((int64_t)(block + window->trampoline - window->start)));
	return 1;
}
