// SPDX-License-Identifier: GPL-2.0
/* Decodes x86-64, and knows what arch/x86/kernel/uprobes.c makes of each instruction. */
#include "funcstat/code/insn.h"

#ifdef HAVE_ZYDIS
#include <Zydis/Zydis.h>

#include "funcstat/base/array.h"

enum {
	RSP = 4,
	RBP = 5,
	R14 = 14
};

struct decoded {
	ZydisDecodedInstruction raw;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint8_t general_register(ZydisRegister reg)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return FST_NO_REGISTER;
	return whole - ZYDIS_REGISTER_RAX;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static bool has_prefix(const ZydisDecodedInstruction *raw, uint8_t prefix)
{
	return fst_array__find(it, raw->raw.prefixes, raw->raw.prefix_count, it->value == prefix);
}

static enum fst_flow flow_of(const ZydisDecodedInstruction *raw)
{
	bool direct = raw->raw.imm[0].is_relative;

	if (raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return FST_FLOW_STOP;
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? FST_FLOW_JUMP : FST_FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return direct ? FST_FLOW_CALL : FST_FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FST_FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return FST_FLOW_STOP;
	default:
		return direct ? FST_FLOW_BRANCH : FST_FLOW_NEXT;
	}
}

static void read_memory_operand(const struct decoded *d, const ZydisDecodedOperand *operand,
				struct fst_insn *insn)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;

	insn->base = general_register(mem->base);
	insn->index = general_register(mem->index);
	insn->scale = mem->scale;
	insn->offset = (int32_t)mem->disp.value;
	insn->size = operand->size / 8 > UINT8_MAX ? UINT8_MAX : operand->size / 8;

	if (mem->type != ZYDIS_MEMOP_TYPE_AGEN) {
		insn->traits |= FST_ACCESSES;
		insn->traits |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? FST_STORES : 0;
	} else if (insn->base != FST_NO_REGISTER) {
		insn->traits |= FST_SUMS;
		insn->addends[0] = insn->base;
		insn->addends[1] = insn->index;
	}

	if (mem->segment == ZYDIS_REGISTER_FS || mem->segment == ZYDIS_REGISTER_GS) {
		insn->traits |= FST_THREAD_LOCAL;
	} else if (d->raw.address_width != 64) {
		insn->traits |= FST_UNPROBEABLE;
	} else if (mem->base == ZYDIS_REGISTER_RIP) {
		insn->target = fst_insn__end(insn) + mem->disp.value;
	} else if (mem->disp.value > 0) {
		insn->target = mem->disp.value;
		insn->traits |= FST_ABSOLUTE;
	}
}

static void read_register_operand(const ZydisDecodedOperand *operand, struct fst_insn *insn)
{
	uint8_t reg = general_register(operand->reg.value);

	if (reg == FST_NO_REGISTER || !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return;
	if (reg == RSP)
		insn->sp_effect = FST_SP_LOADED;
	else if (insn->dest == FST_NO_REGISTER)
		insn->dest = reg;
	else if (insn->dest != reg)
		insn->traits |= FST_WRITES_SEVERAL;
	insn->traits |= reg == RBP ? FST_WRITES_FP : 0;
	insn->traits |= reg == R14 ? FST_WRITES_G : 0;
}

static void read_operands(const struct decoded *d, struct fst_insn *insn)
{
	fst_array__for_each(operand, d->operands, d->raw.operand_count) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			read_register_operand(operand, insn);
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
				read_memory_operand(d, operand, insn);
		} else if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
			continue;
		} else if (operand->imm.is_relative) {
			insn->target = fst_insn__end(insn) + operand->imm.value.s;
		} else if ((d->raw.mnemonic == ZYDIS_MNEMONIC_MOV ||
			    d->raw.mnemonic == ZYDIS_MNEMONIC_ADD) &&
			   !(insn->traits & FST_ACCESSES)) {
			insn->target = operand->imm.value.u;
			insn->offset = (int32_t)operand->imm.value.s;
			insn->traits |= FST_ABSOLUTE;
			insn->traits |= d->raw.raw.imm[0].size == 64 ? FST_WIDE_CONSTANT : 0;
		}
	}
}

static void set_sp(struct fst_insn *insn, enum fst_sp_effect effect, int64_t delta)
{
	insn->sp_effect = delta == (int32_t)delta ? effect : FST_SP_LOADED;
	insn->sp_delta = (int32_t)delta;
}

static void read_push_or_pop(const struct decoded *d, struct fst_insn *insn, bool push)
{
	int size = d->raw.operand_width / 8;

	if (!push && is_register(&d->operands[0], ZYDIS_REGISTER_RSP))
		return;
	set_sp(insn, FST_SP_ADDS, push ? -size : size);
	insn->traits |= FST_ACCESSES;
}

/* Refines FST_SP_LOADED, which is what any write to rsp has given so far. */
static void read_sp_effect(const struct decoded *d, struct fst_insn *insn)
{
	const ZydisDecodedOperand *source = &d->operands[1];
	bool constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (d->raw.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_RET:
		return set_sp(insn, FST_SP_KEPT, 0);
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return read_push_or_pop(d, insn, true);
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return read_push_or_pop(d, insn, false);
	case ZYDIS_MNEMONIC_LEAVE:
		return set_sp(insn, FST_SP_FROM_FRAME, 8);
	case ZYDIS_MNEMONIC_ADD:
		if (constant)
			set_sp(insn, FST_SP_ADDS, source->imm.value.s);
		return;
	case ZYDIS_MNEMONIC_SUB:
		if (constant)
			return set_sp(insn, FST_SP_ADDS, -source->imm.value.s);
		return set_sp(insn, FST_SP_GROWS, 0);
	case ZYDIS_MNEMONIC_AND:
		return set_sp(insn, FST_SP_GROWS, 0);
	case ZYDIS_MNEMONIC_LEA:
		if (insn->index == FST_NO_REGISTER && (insn->base == RSP || insn->base == RBP))
			set_sp(insn, insn->base == RSP ? FST_SP_ADDS : FST_SP_FROM_FRAME,
			       insn->offset);
		return;
	case ZYDIS_MNEMONIC_MOV:
		if (is_register(source, ZYDIS_REGISTER_RBP))
			set_sp(insn, FST_SP_FROM_FRAME, 0);
		return;
	default:
		return;
	}
}

static void read_idioms(const struct decoded *d, struct fst_insn *insn)
{
	const ZydisDecodedOperand *first = &d->operands[0], *second = &d->operands[1];
	ZydisMnemonic mnemonic = d->raw.mnemonic;

	if (!d->raw.operand_count_visible || first->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return;
	if (insn->flow == FST_FLOW_INDIRECT_JUMP || insn->flow == FST_FLOW_INDIRECT_CALL)
		insn->base = general_register(first->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_ADD) {
		insn->traits |= FST_SUMS;
		insn->addends[0] = insn->dest;
		if (second->type == ZYDIS_OPERAND_TYPE_REGISTER)
			insn->addends[1] = general_register(second->reg.value);
	}
	if (insn->dest != RBP)
		return;
	if ((mnemonic == ZYDIS_MNEMONIC_MOV && is_register(second, ZYDIS_REGISTER_RSP)) ||
	    (mnemonic == ZYDIS_MNEMONIC_LEA && insn->base == RSP && insn->index == FST_NO_REGISTER))
		insn->traits |= FST_SETS_FRAME;
}

static bool is_skippable(const struct decoded *d, const struct fst_insn *insn)
{
	if ((insn->traits & FST_ACCESSES) || !fst_insn__has_fixed_sp(insn) ||
	    (d->raw.attributes & (ZYDIS_ATTRIB_IS_PRIVILEGED | ZYDIS_ATTRIB_HAS_LOCK)))
		return false;
	switch (d->raw.meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return d->raw.mnemonic != ZYDIS_MNEMONIC_DIV &&
		       d->raw.mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_DATAXFER:
		return d->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       ZydisRegisterGetClass(d->operands[0].reg.value) != ZYDIS_REGCLASS_SEGMENT;
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_BROADCAST:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
		return true;
	default:
		return d->raw.mnemonic == ZYDIS_MNEMONIC_LEA ||
		       d->raw.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	}
}

static bool enters_kernel(const ZydisDecodedInstruction *raw)
{
	return raw->meta.category == ZYDIS_CATEGORY_SYSCALL ||
	       raw->meta.category == ZYDIS_CATEGORY_INTERRUPT;
}

static bool kernel_refuses(const struct decoded *d, const struct fst_insn *insn)
{
	static const uint8_t bad_prefixes[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e };

	if (fst_array__find_in(prefix, bad_prefixes, has_prefix(&d->raw, *prefix)))
		return true;
	if (insn->flow != FST_FLOW_NEXT && has_prefix(&d->raw, 0x66))
		return true;
	return insn->flow == FST_FLOW_STOP || d->raw.meta.category == ZYDIS_CATEGORY_IO ||
	       d->raw.mnemonic == ZYDIS_MNEMONIC_CLI || d->raw.mnemonic == ZYDIS_MNEMONIC_STI ||
	       (d->raw.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	       is_register(&d->operands[0], ZYDIS_REGISTER_SS);
}

static bool probe_changes_it(const ZydisDecodedInstruction *raw)
{
	/* Kernels overlook a vector prefix, and take some opcodes behind it for jumps or nops. */
	if (raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return true;
	/* They overlook REX.B too, and so take xchg %r8,%rax for a nop. */
	if (raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && raw->opcode == 0x90)
		return raw->raw.rex.B;
	switch (raw->meta.category) {
	case ZYDIS_CATEGORY_STRINGOP: /* a repeated one is stepped, and so hit, once per element */
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_X87_ALU: /* records its own address, and may raise an earlier fault */
	case ZYDIS_CATEGORY_WIDENOP: /* some kernels make it a call, which tramples the red zone */
		return true;
	default:
		break;
	}
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_PUSHF: /* would save the single step's trap flag */
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_XBEGIN: /* a trap aborts the transaction */
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_XABORT:
	case ZYDIS_MNEMONIC_CPUID: /* a hypervisor that emulates it may lose the step */
		return true;
	default:
		/* The step ends an instruction late, and a new thread would start out of line. */
		return enters_kernel(raw);
	}
}

static enum fst_insn_kind kind_of(const ZydisDecodedInstruction *raw, const struct fst_insn *insn)
{
	bool one_byte = raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;

	if (insn->flow != FST_FLOW_NEXT) {
		bool counts = one_byte && raw->opcode >= 0xe0 && raw->opcode <= 0xe3;

		return raw->raw.imm[0].is_relative && !counts ? FST_INSN_EMULATED_BRANCH :
								FST_INSN_STEPPED_BRANCH;
	}
	if (one_byte && raw->opcode == 0x90)
		return FST_INSN_EMULATED;
	if (one_byte && (raw->opcode & 0xf8) == 0x50 &&
	    (raw->length == 1 || (raw->length == 2 && has_prefix(raw, 0x41))))
		return FST_INSN_EMULATED;
	return FST_INSN_STEPPED;
}

static bool decode(const uint8_t *bytes, size_t size, struct fst_insn *insn)
{
	ZydisDecoder decoder;
	struct decoded d;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &d.raw, d.operands)))
		return false;
	insn->length = d.raw.length;
	insn->flow = flow_of(&d.raw);
	/* AMD and Intel disagree on the length of such a branch, unless REX.W settles it. */
	if (d.raw.raw.imm[0].is_relative && d.raw.raw.imm[0].size > 8 && has_prefix(&d.raw, 0x66) &&
	    !d.raw.raw.rex.W)
		return false;
	insn->kind = kind_of(&d.raw, insn);
	if (insn->flow == FST_FLOW_BRANCH && (d.raw.opcode & 0xf0) <= 0x80)
		insn->condition = FST_X86_CONDITION | (d.raw.opcode & 0xf);

	if (d.raw.mnemonic == ZYDIS_MNEMONIC_NOP) {
		insn->traits |= FST_PADDING | FST_SKIPPABLE;
	} else {
		read_operands(&d, insn);
		if (enters_kernel(&d.raw))
			insn->sp_effect = FST_SP_KEPT;
		if (insn->sp_effect == FST_SP_LOADED)
			read_sp_effect(&d, insn);
		read_idioms(&d, insn);
		insn->traits |= is_skippable(&d, insn) ? FST_SKIPPABLE : 0;
	}
	insn->traits |= enters_kernel(&d.raw) ? FST_ENTERS_KERNEL : 0;
	insn->traits |= d.raw.mnemonic == ZYDIS_MNEMONIC_INT3 ? FST_PADDING : 0;
	insn->traits |= bytes[0] == 0xf0 ? FST_LOCKED : 0;
	if (kernel_refuses(&d, insn) || probe_changes_it(&d.raw))
		insn->traits |= FST_UNPROBEABLE;
	return true;
}

static uint64_t peek_branch(const uint8_t *bytes, size_t size, uint64_t address)
{
	size_t opcode_size = bytes[0] == 0x0f ? 2 : 1;
	int32_t distance;

	if (size >= 2 && (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70))
		return address + 2 + (int8_t)bytes[1];
	if (size < opcode_size + sizeof(distance))
		return 0;
	if (opcode_size == 2 ? (bytes[1] & 0xf0) != 0x80 : (bytes[0] & 0xfe) != 0xe8)
		return 0;
	memcpy(&distance, bytes + opcode_size, sizeof(distance));
	return address + opcode_size + sizeof(distance) + distance;
}

const struct fst_isa fst_isa_x86_64 = {
	.decode = decode,
	.peek_branch = peek_branch,
	.alignment = 1,
	.call_push = 8,
};
#endif
