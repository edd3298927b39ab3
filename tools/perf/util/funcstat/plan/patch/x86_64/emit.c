// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/patch/emit.h"

#define TRAMPOLINE_ALIGNMENT 16
#define INT3 0xcc
#define RSP 4
#define DISTANCE_INSNS 4

#define EMIT(out, string) fst_emit__bytes(out, string, sizeof(string) - 1)

static void emit_byte(struct fst_emitter *out, uint8_t byte)
{
	fst_emit__bytes(out, &byte, 1);
}

static void emit_32(struct fst_emitter *out, int32_t value)
{
	fst_emit__bytes(out, &value, sizeof(value));
}

/* A distance's low 12 bits are the same wherever the block is mapped. The rest are checked then. */
static bool suits(const struct fst_window *window, uint64_t trampoline)
{
	uint32_t distance = trampoline - ((window->hop ?: window->start) + FST_JUMP_SIZE);

	return !(trampoline % TRAMPOLINE_ALIGNMENT) && (uint8_t)distance != FST_BREAKPOINT &&
	       (distance >> 8 & 0xf) != (FST_BREAKPOINT & 0xf);
}

void fst_emit__align(struct fst_emitter *out, const struct fst_window *window)
{
	while (!out->err && !suits(window, out->file->block_size))
		emit_byte(out, INT3);
}

void fst_emit__copy(struct fst_emitter *out, const struct fst_insn_copy *copy)
{
	struct fst_patched_file *file = out->file;
	struct fst_fixup fixup = { file->block_size + copy->displacement,
				   copy->target - (file->block_size + copy->size) };

	fst_emit__bytes(out, copy->bytes, copy->size);
	if (!out->err && copy->displacement)
		out->err = fst_array__add(file->fixups, file->nr_fixups, fixup);
}

void fst_emit__jump(struct fst_emitter *out, uint64_t target)
{
	fst_emit__copy(out, &(struct fst_insn_copy){ { 0xe9 }, FST_JUMP_SIZE, 1, target });
}

/* rsi = the jump's target - its address. Both rsi and rdi are still the program's, and saved. */
static void emit_distance(struct fst_emitter *out, const struct fst_insn *jump)
{
	bool has_base = jump->base != FST_NO_REGISTER, has_index = jump->index != FST_NO_REGISTER;
	uint8_t base = has_base ? jump->base : 5, index = has_index ? jump->index : RSP;
	int32_t offset =
		jump->offset + (jump->base == RSP ? FST_HOOK_STACK_GAP + FST_HOOK_JUMP_GAP : 0);

	/* mov or lea offset(base, index, scale), %rsi */
	emit_byte(out, 0x48 | index >> 3 << 1 | base >> 3);
	emit_byte(out, jump->traits & FST_ACCESSES ? 0x8b : 0x8d);
	emit_byte(out, has_base ? 0xb4 : 0x34);
	emit_byte(out, (has_index ? __builtin_ctz(jump->scale) : 0) << 6 | (index & 7) << 3 |
			       (base & 7));
	emit_32(out, offset);
	/* lea jump(%rip), %rdi; not %rdi; lea 1(%rsi, %rdi), %rsi */
	fst_emit__copy(out, &(struct fst_insn_copy){ { 0x48, 0x8d, 0x3d }, 7, 3, jump->address });
	EMIT(out, "\x48\xf7\xd7\x48\x8d\x74\x3e\x01");
}

unsigned int fst_insn_copy__added(const struct fst_insn_copy *copy __attribute__((unused)))
{
	return 0;
}

unsigned int fst_emit__hook(struct fst_emitter *out, size_t slot, uint32_t site,
			    const struct fst_insn *jump)
{
	EMIT(out, "\x48\x8d\x64\x24\x80\x57"); /* lea -128(%rsp), %rsp; push %rdi */
	if (jump) {
		emit_byte(out, 0x56); /* push %rsi */
		emit_distance(out, jump);
	}
	emit_byte(out, 0xbf); /* mov $site, %edi */
	emit_32(out, site);
	EMIT(out, "\xff\x15"); /* call *hook(%rip) */
	emit_32(out, slot * sizeof(uint64_t) - (out->file->block_size + sizeof(int32_t)));
	if (jump)
		emit_byte(out, 0x5e); /* pop %rsi */
	EMIT(out, "\x5f\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* pop %rdi; lea 128(%rsp), %rsp */
	return jump ? 1 + DISTANCE_INSNS : 0;
}

size_t fst_emit__skip_unless_taken(struct fst_emitter *out, const struct fst_insn_copy *branch)
{
	/* Any number of hooks may follow, so the distance has 32 bits. */
	emit_byte(out, 0x0f);
	emit_byte(out, branch->bytes[1] ^ 1);
	emit_32(out, 0);
	return out->file->block_size;
}

void fst_emit__end_skip(struct fst_emitter *out, size_t skip)
{
	if (!out->err)
		fst_emit__aim(out, skip, out->file->block_size);
}

void fst_emit__aim(struct fst_emitter *out, size_t end, size_t target)
{
	int32_t distance = target - end;

	memcpy(out->file->block + end - sizeof(distance), &distance, sizeof(distance));
}

static bool fits(int64_t distance)
{
	return distance == (int32_t)distance;
}

bool fst_patched_file__fix_up(const struct fst_patched_file *file, uint64_t bias, uint64_t block,
			      uint8_t *bytes)
{
	uint64_t first = bias + file->windows[0].start;
	uint64_t last = bias + file->windows[file->nr_windows - 1].end + INT8_MAX;

	for (size_t i = 0; i < file->nr_fixups; i++) {
		int64_t distance = file->fixups[i].value + (bias - block);
		int32_t field = distance;

		if (!fits(distance))
			return false;
		memcpy(bytes + file->fixups[i].offset, &field, sizeof(field));
	}
	return fits(block - last) && fits(block + file->block_size - first + INT8_MAX);
}

size_t fst_window__edits(const struct fst_window *window, uint64_t block,
			 struct fst_edit edits[static 2])
{
	uint64_t jump = window->hop ?: window->start;
	int32_t distance = block + window->trampoline - (jump + FST_JUMP_SIZE);

	edits[0] = (struct fst_edit){
		jump, FST_JUMP_SIZE, { 0xe9 }, window->hop ? window->under_hop : window->under_start
	};
	memcpy(edits[0].bytes + 1, &distance, sizeof(distance));
	edits[1] = (struct fst_edit){ window->start,
				      FST_SHORT_JUMP_SIZE,
				      { 0xeb, jump - (window->start + FST_SHORT_JUMP_SIZE) },
				      window->under_start };
	return window->hop ? 2 : 1;
}
