// SPDX-License-Identifier: GPL-2.0
/* Decides whether an x86-64 instruction can run at another address, and makes the copy that does. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "funcstat/plan/patch/points.h"

/* What is not listed here stays where it is. */
static enum fst_mobility mobility_of_operation(const ZydisDecodedInstruction *raw)
{
	switch (raw->mnemonic) {
	/* Virtual machines look up the address of a division that faults. */
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
		return FST_CANNOT_MOVE;
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_LEAVE:
	case ZYDIS_MNEMONIC_PAUSE:
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_SFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_VZEROUPPER:
	case ZYDIS_MNEMONIC_POPCNT:
		return FST_MOVES_SAFELY;
	default:
		break;
	}
	switch (raw->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_BROADCAST:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_KMASK:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_LZCNT:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SEMAPHORE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_WIDENOP:
		return FST_MOVES_SAFELY;
	case ZYDIS_CATEGORY_CONVERT:
		return raw->meta.isa_ext == ZYDIS_ISA_EXT_BASE ||
				       raw->meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE ?
			       FST_MOVES_SAFELY :
			       FST_MOVES_BUT_MAY_FAULT;
	/* A program can unmask floating-point exceptions. */
	case ZYDIS_CATEGORY_AVX:
	case ZYDIS_CATEGORY_AVX2:
	case ZYDIS_CATEGORY_AVX512:
	case ZYDIS_CATEGORY_FCMOV:
	case ZYDIS_CATEGORY_SSE:
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_VFMA:
	case ZYDIS_CATEGORY_X87_ALU:
		return FST_MOVES_BUT_MAY_FAULT;
	default:
		return FST_CANNOT_MOVE;
	}
}

/* The stack, the file's own data and the thread's are always there. */
static enum fst_mobility mobility_of_operand(const ZydisDecodedInstruction *raw,
					     const ZydisDecodedOperand *operand)
{
	ZydisRegister base = operand->mem.base;

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
	    raw->meta.category == ZYDIS_CATEGORY_WIDENOP ||
	    raw->meta.category == ZYDIS_CATEGORY_PREFETCH || raw->mnemonic == ZYDIS_MNEMONIC_LEAVE)
		return FST_MOVES_SAFELY;
	if (operand->mem.index != ZYDIS_REGISTER_NONE)
		return FST_MOVES_BUT_MAY_FAULT;
	if (base == ZYDIS_REGISTER_RSP || base == ZYDIS_REGISTER_RIP ||
	    (base == ZYDIS_REGISTER_NONE && operand->mem.segment == ZYDIS_REGISTER_FS))
		return FST_MOVES_SAFELY;
	return base == ZYDIS_REGISTER_RBP ? FST_MOVES_IN_A_FRAME : FST_MOVES_BUT_MAY_FAULT;
}

static bool is_special(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.base == ZYDIS_REGISTER_EIP;
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_SEGMENT;
}

/* Only jmp and jcc have a form with 32 bits. Their prefixes are hints, and are dropped. */
static bool widen_branch(const ZydisDecodedInstruction *raw, struct fst_insn_copy *copy)
{
	bool is_two_bytes = raw->opcode_map == ZYDIS_OPCODE_MAP_0F;

	if (raw->attributes & (ZYDIS_ATTRIB_HAS_OPERANDSIZE | ZYDIS_ATTRIB_HAS_ADDRESSSIZE))
		return false;
	if (raw->mnemonic == ZYDIS_MNEMONIC_JMP) {
		copy->bytes[copy->displacement++] = 0xe9;
	} else if ((raw->opcode & 0xf0) == (is_two_bytes ? 0x80 : 0x70)) {
		copy->bytes[copy->displacement++] = 0x0f;
		copy->bytes[copy->displacement++] = 0x80 | (raw->opcode & 0xf);
	} else {
		return false;
	}
	copy->size = copy->displacement + sizeof(int32_t);
	return true;
}

enum fst_mobility fst_insn__copy(const uint8_t *bytes, size_t size, uint64_t address,
				 struct fst_insn_copy *copy)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction raw;
	enum fst_mobility mobility;
	ZydisDecoder decoder;

	*copy = (struct fst_insn_copy){};
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &raw, operands)) ||
	    (raw.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	    raw.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    (raw.meta.category == ZYDIS_CATEGORY_RET && raw.mnemonic != ZYDIS_MNEMONIC_RET))
		return FST_CANNOT_MOVE;
	mobility = mobility_of_operation(&raw);
	if (raw.raw.imm[0].is_relative) {
		copy->target = address + raw.length + raw.raw.imm[0].value.s;
		return widen_branch(&raw, copy) ? mobility : FST_CANNOT_MOVE;
	}
	memcpy(copy->bytes, bytes, raw.length);
	copy->size = raw.length;
	for (int i = 0; i < raw.operand_count; i++) {
		enum fst_mobility own = mobility_of_operand(&raw, &operands[i]);

		if (is_special(&operands[i]))
			return FST_CANNOT_MOVE;
		mobility = own > mobility ? own : mobility;
		if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operands[i].mem.base == ZYDIS_REGISTER_RIP) {
			copy->displacement = raw.raw.disp.offset;
			copy->target = address + raw.length + raw.raw.disp.value;
		}
	}
	return mobility;
}

/* endbr64 */
bool fst_cursor__is_landing_pad(struct fst_cursor at)
{
	const uint8_t *bytes = fst_object__bytes(at.code->image->object, at.insn->address, 4);

	return bytes && !memcmp(bytes, "\xf3\x0f\x1e\xfa", 4);
}
