// SPDX-License-Identifier: GPL-2.0
/* The input is an x86-64 instruction. Its copy must do the same from another address. */
#include <Zydis/Zydis.h>
#include <assert.h>
#include <string.h>

#include "funcstat/plan/patch/points.h"

#define HOME 0x7f0012345678ULL
#define ELSEWHERE (HOME - 0x1234567)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct decoded {
	ZydisDecodedInstruction raw;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void decode(const uint8_t *bytes, size_t size, struct decoded *insn)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	assert(ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, size, &insn->raw, insn->operands)));
}

static bool is_relative(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.base == ZYDIS_REGISTER_RIP ||
		       operand->mem.base == ZYDIS_REGISTER_EIP;
	return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative;
}

static bool is_same_place(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b)
{
	if (a->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return a->reg.value == b->reg.value;
	if (a->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return a->imm.value.u == b->imm.value.u;
	return a->mem.segment == b->mem.segment && a->mem.base == b->mem.base &&
	       a->mem.index == b->mem.index && a->mem.scale == b->mem.scale &&
	       a->mem.disp.value == b->mem.disp.value;
}

static void compare_operand(const struct decoded *old, const struct decoded *new, int i)
{
	const ZydisDecodedOperand *a = &old->operands[i], *b = &new->operands[i];
	ZyanU64 from_home, from_elsewhere;

	assert(a->type == b->type && a->actions == b->actions);
	if (!is_relative(a)) {
		assert(a->size == b->size && is_same_place(a, b));
		return;
	}
	assert(ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&old->raw, a, HOME, &from_home)));
	assert(ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&new->raw, b, ELSEWHERE, &from_elsewhere)));
	assert(from_home == from_elsewhere);
}

/* What is said to be safe reads and writes through no pointer of the program's. */
static void check_safe(const struct decoded *insn)
{
	for (int i = 0; i < insn->raw.operand_count; i++) {
		const ZydisDecodedOperand *operand = &insn->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
		    insn->raw.meta.category == ZYDIS_CATEGORY_WIDENOP ||
		    insn->raw.meta.category == ZYDIS_CATEGORY_PREFETCH ||
		    insn->raw.mnemonic == ZYDIS_MNEMONIC_LEAVE)
			continue;
		assert(operand->mem.index == ZYDIS_REGISTER_NONE);
		assert(operand->mem.base == ZYDIS_REGISTER_RSP ||
		       operand->mem.base == ZYDIS_REGISTER_RIP ||
		       (!operand->mem.base && operand->mem.segment == ZYDIS_REGISTER_FS));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fst_insn_copy copy;
	enum fst_mobility mobility = fst_insn__copy(data, size, HOME, &copy);
	int64_t distance = copy.target - (ELSEWHERE + copy.size);
	struct decoded old = {}, new = {};

	/* One that is out of reach keeps the block from being linked. */
	if (mobility == FST_CANNOT_MOVE || (copy.displacement && distance != (int32_t)distance))
		return 0;
	if (copy.displacement) {
		assert(copy.displacement + sizeof(int32_t) <= copy.size);
		memcpy(copy.bytes + copy.displacement, &distance, sizeof(int32_t));
	}
	decode(data, size, &old);
	decode(copy.bytes, copy.size, &new);
	assert(old.raw.meta.category != ZYDIS_CATEGORY_CALL &&
	       old.raw.meta.category != ZYDIS_CATEGORY_SYSCALL &&
	       old.raw.meta.category != ZYDIS_CATEGORY_INTERRUPT);
	assert(new.raw.length == copy.size &&new.raw.mnemonic == old.raw.mnemonic);
	assert(new.raw.operand_count == old.raw.operand_count);
	for (int i = 0; i < old.raw.operand_count; i++)
		compare_operand(&old, &new, i);
	if (mobility == FST_MOVES_SAFELY)
		check_safe(&old);
	return 0;
}
