// SPDX-License-Identifier: GPL-2.0
/* Decodes arm64, and knows what arch/arm64/kernel/probes makes of each instruction. */
#include <string.h>

#include "funcstat/code/insn.h"

/* Number 31 is the stack pointer in some fields, and the zero register in the others. */
enum {
	X28 = 28,
	FP = 29,
	LR = 30,
	SP = 31
};

static uint32_t field(uint32_t word, int high, int low)
{
	return (word >> low) & ((1u << (high - low + 1)) - 1);
}

static int64_t signed_field(uint32_t word, int high, int low)
{
	int64_t sign = 1ll << (high - low);

	return ((int64_t)field(word, high, low) ^ sign) - sign;
}

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static void reads(struct fst_insn *insn, uint32_t reg)
{
	insn->traits |= reg == LR ? FST_USES_LINK : 0;
}

static void writes(struct fst_insn *insn, uint32_t reg)
{
	if (reg != SP && insn->dest == FST_NO_REGISTER)
		insn->dest = reg;
	else if (reg != SP && insn->dest != reg)
		insn->traits |= FST_WRITES_SEVERAL;
	insn->traits |= reg == FP ? FST_WRITES_FP : reg == LR ? FST_USES_LINK : 0;
	insn->traits |= reg == X28 ? FST_WRITES_G : 0;
}

static uint64_t branch_target(uint32_t word, uint64_t address)
{
	if (matches(word, 0x7c000000, 0x14000000)) /* b, bl */
		return address + 4 * signed_field(word, 25, 0);
	if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000))
		return address + 4 * signed_field(word, 23, 5); /* b.cond, cbz, cbnz */
	if (matches(word, 0x7e000000, 0x36000000)) /* tbz, tbnz */
		return address + 4 * signed_field(word, 18, 5);
	return 0;
}

static void decode_register_branch(uint32_t word, struct fst_insn *insn)
{
	static const uint8_t flows[8] = {
		FST_FLOW_INDIRECT_JUMP, FST_FLOW_INDIRECT_CALL, FST_FLOW_RETURN, FST_FLOW_STOP,
		FST_FLOW_STOP,		FST_FLOW_STOP,		FST_FLOW_STOP,	 FST_FLOW_STOP,
	};
	bool plain = matches(word, 0xff9ffc1f, 0xd61f0000);

	insn->flow = flows[field(word, 23, 21)];
	insn->kind = FST_INSN_EMULATED_BRANCH;
	insn->base = field(word, 9, 5);
	/* The kernel emulates none that authenticates a pointer: retaa, braa, blraa. */
	if (!plain || insn->flow == FST_FLOW_STOP)
		insn->traits |= FST_UNPROBEABLE;
}

static void decode_hint(uint32_t word, struct fst_insn *insn)
{
	enum {
		NOP = 0,
		XPACLRI = 7,
		PACIAZ = 24,
		PACIBSP = 27,
		BTI = 32
	};
	uint32_t hint = field(word, 11, 5);

	insn->kind = hint == NOP ? FST_INSN_NOP : FST_INSN_STEPPED;
	if (hint == NOP)
		insn->traits |= FST_PADDING | FST_SKIPPABLE;
	else if ((hint & ~6) == BTI)
		insn->traits |= FST_SKIPPABLE;
	else if (hint >= PACIAZ && hint <= PACIBSP)
		insn->traits |= FST_SKIPPABLE | FST_SIGNS_LINK;
	else if (hint == XPACLRI)
		insn->traits |= FST_USES_LINK;
	else
		insn->traits |= FST_UNPROBEABLE;
}

static void decode_branch_or_system(uint32_t word, struct fst_insn *insn)
{
	if (matches(word, 0x7c000000, 0x14000000)) {
		insn->flow = word >> 31 ? FST_FLOW_CALL : FST_FLOW_JUMP;
	} else if (matches(word, 0x7c000000, 0x34000000)) {
		insn->flow = FST_FLOW_BRANCH;
		reads(insn, field(word, 4, 0));
	} else if (matches(word, 0xff000000, 0x54000000)) {
		insn->flow = FST_FLOW_BRANCH;
		insn->traits |= field(word, 4, 4) ? FST_UNPROBEABLE : 0; /* bc.cond */
	} else if (matches(word, 0xfe000000, 0xd6000000)) {
		return decode_register_branch(word, insn);
	} else if (matches(word, 0xfffff01f, 0xd503201f)) {
		return decode_hint(word, insn);
	} else if (matches(word, 0xffe0001f, 0xd4000001)) { /* svc */
		insn->traits |= FST_UNPROBEABLE | FST_ENTERS_KERNEL;
		return;
	} else if (matches(word, 0xffffffe0, 0xd53bd040)) { /* mrs from the thread pointer */
		insn->traits |= FST_SKIPPABLE;
		return writes(insn, field(word, 4, 0));
	} else if (matches(word, 0xffc00000, 0xd5000000)) {
		/* The kernel refuses some of these, and emulates others by a trap of their own. */
		insn->traits |= FST_UNPROBEABLE;
		if (matches(word, 0xfffff0ff, 0xd503305f)) /* clrex */
			insn->traits |= FST_CLOSES_EXCLUSIVE;
		return field(word, 21, 21) ? writes(insn, field(word, 4, 0)) :
					     reads(insn, field(word, 4, 0));
	} else {
		insn->flow = FST_FLOW_STOP;
		insn->traits |= FST_UNPROBEABLE;
		return;
	}
	insn->kind = FST_INSN_EMULATED_BRANCH;
	insn->target = branch_target(word, insn->address);
}

static void decode_add_immediate(uint32_t word, struct fst_insn *insn)
{
	uint32_t dest = field(word, 4, 0), source = field(word, 9, 5);
	int32_t amount = field(word, 21, 10) << (field(word, 22, 22) ? 12 : 0);

	if (field(word, 30, 30))
		amount = -amount;
	if (dest == SP && !field(word, 29, 29)) {
		insn->sp_effect = source == SP ? FST_SP_ADDS :
				  source == FP ? FST_SP_FROM_FRAME :
						 FST_SP_LOADED;
		insn->sp_delta = amount;
		return;
	}
	insn->base = source;
	insn->offset = amount;
	if (source == SP && dest == FP)
		insn->traits |= FST_SETS_FRAME;
	reads(insn, source);
	writes(insn, dest);
}

static void decode_immediate(uint32_t word, struct fst_insn *insn)
{
	enum {
		ADD = 2,
		ADD_TAG = 3,
		LOGICAL = 4,
		MOVE = 5,
		EXTRACT = 7
	};
	uint32_t group = field(word, 25, 23), dest = field(word, 4, 0);

	insn->traits |= FST_SKIPPABLE;
	if (group == ADD)
		return decode_add_immediate(word, insn);
	writes(insn, dest);
	if (group < ADD) {
		int64_t distance = 4 * signed_field(word, 23, 5) + field(word, 30, 29);

		insn->kind = FST_INSN_EMULATED;
		insn->traits |= word >> 31 ? FST_PAGE : 0;
		insn->target = word >> 31 ? (insn->address & ~0xfffull) + distance * 0x1000 :
					    insn->address + distance;
		return;
	}
	if (group != MOVE)
		reads(insn, field(word, 9, 5));
	if (group == EXTRACT)
		reads(insn, field(word, 20, 16));
	if (dest == SP && (group == ADD_TAG || (group == LOGICAL && field(word, 30, 29) != 3)))
		insn->sp_effect = FST_SP_LOADED;
}

static void decode_registers(uint32_t word, struct fst_insn *insn)
{
	uint32_t dest = field(word, 4, 0), first = field(word, 9, 5);
	bool extended = matches(word, 0x1f200000, 0x0b200000);
	bool one_source = matches(word, 0x5fe00000, 0x5ac00000);
	bool compares = matches(word, 0x1fe00000, 0x1a400000);

	/* One source with a second opcode is pointer authentication, which can fault. */
	if (!one_source || !field(word, 20, 16))
		insn->traits |= FST_SKIPPABLE;
	reads(insn, first);
	if (!one_source && !(compares && field(word, 11, 11)))
		reads(insn, field(word, 20, 16));
	if (matches(word, 0x1f000000, 0x1b000000))
		reads(insn, field(word, 14, 10));
	if (matches(word, 0xff000000, 0x8b000000)) {
		insn->traits |= FST_SUMS;
		insn->addends[0] = first;
		insn->addends[1] = field(word, 20, 16);
	}
	if (extended && dest == SP && !field(word, 29, 29))
		insn->sp_effect = first == SP && field(word, 30, 30) ? FST_SP_GROWS : FST_SP_LOADED;
	if (!compares)
		writes(insn, dest);
}

/* Only transfers to and from general registers matter. */
static void decode_floating(uint32_t word, struct fst_insn *insn)
{
	bool from_general;

	if (matches(word, 0x5f20fc00, 0x1e200000))
		from_general = field(word, 18, 17) == 1 || field(word, 18, 16) == 7;
	else if (matches(word, 0xbfe08c00, 0x0e000c00))
		from_general = !field(word, 13, 13);
	else
		return;
	if (from_general)
		reads(insn, field(word, 9, 5));
	else
		writes(insn, field(word, 4, 0));
}

static void transfers(struct fst_insn *insn, uint32_t reg, bool load)
{
	if (insn->base == SP && (reg == FP || reg == LR))
		insn->traits |= load ? FST_WRITES_FP : 0;
	else if (load)
		writes(insn, reg);
	else
		reads(insn, reg);
}

/* Both encodings number the modes alike: 1 updates the base afterwards, 3 beforehand. */
static void set_offset(struct fst_insn *insn, uint32_t mode, int32_t offset)
{
	insn->offset = mode == 1 ? 0 : offset;
	if (!(mode & 1))
		return;
	if (insn->base == SP) {
		insn->sp_effect = FST_SP_ADDS;
		insn->sp_delta = offset;
	} else {
		writes(insn, insn->base);
	}
}

static void decode_pair(uint32_t word, struct fst_insn *insn)
{
	bool vector = field(word, 26, 26), load = field(word, 22, 22);
	int size = 4 << (vector ? field(word, 31, 30) : field(word, 31, 31));

	if (!vector) {
		transfers(insn, field(word, 4, 0), load);
		transfers(insn, field(word, 14, 10), load);
	}
	insn->size = 2 * size;
	set_offset(insn, field(word, 24, 23), signed_field(word, 21, 15) * size);
}

static void decode_single(uint32_t word, struct fst_insn *insn)
{
	bool vector = field(word, 26, 26);
	bool prefetch = !vector && field(word, 31, 30) == 3 && field(word, 23, 22) == 2;

	insn->size = vector && field(word, 23, 23) ? 16 : 1 << field(word, 31, 30);
	if (!vector && !prefetch)
		transfers(insn, field(word, 4, 0), field(word, 23, 22));
	if (field(word, 24, 24)) {
		insn->offset = field(word, 21, 10) * insn->size;
	} else if (!field(word, 21, 21)) {
		set_offset(insn, field(word, 11, 10), signed_field(word, 20, 12));
	} else {
		insn->index = field(word, 20, 16);
		insn->scale = field(word, 12, 12) ? insn->size : 1;
		reads(insn, insn->index);
	}
}

static void decode_literal(uint32_t word, struct fst_insn *insn)
{
	bool vector = field(word, 26, 26);

	insn->traits |= FST_UNPROBEABLE;
	if (!vector && field(word, 31, 30) == 3) /* a prefetch */
		return;
	insn->target = insn->address + 4 * signed_field(word, 23, 5);
	insn->size = 4 << (vector ? field(word, 31, 30) : field(word, 30, 30));
	if (!vector)
		writes(insn, field(word, 4, 0));
}

/* Atomics, exclusives, vector structures, memory copies and tags. */
static void decode_other_access(uint32_t word, struct fst_insn *insn)
{
	bool exclusive = matches(word, 0x3f800000, 0x08000000);
	bool is_casp = !field(word, 31, 31) && field(word, 21, 21);

	if (exclusive || matches(word, 0x3b200c00, 0x19000400))
		insn->traits |= FST_UNPROBEABLE;
	if (exclusive && !is_casp)
		insn->traits |= field(word, 22, 22) ? FST_OPENS_EXCLUSIVE : FST_CLOSES_EXCLUSIVE;
	if (!field(word, 26, 26)) {
		reads(insn, field(word, 4, 0));
		reads(insn, field(word, 20, 16));
	}
	if (insn->base == SP && matches(word, 0xbe800000, 0x0c800000))
		insn->sp_effect = FST_SP_LOADED;
}

static void decode_access(uint32_t word, struct fst_insn *insn)
{
	insn->traits |= FST_ACCESSES;
	if (matches(word, 0x3b000000, 0x18000000))
		return decode_literal(word, insn);

	insn->base = field(word, 9, 5);
	reads(insn, insn->base);
	/* Of the signed loads, some have bit 23 in place of bit 22. */
	if (!field(word, 22, 22) && !matches(word, 0x3c800000, 0x38800000))
		insn->traits |= FST_STORES;
	if (matches(word, 0x3a000000, 0x28000000))
		decode_pair(word, insn);
	else if (matches(word, 0x3b000000, 0x39000000) || matches(word, 0x3b200000, 0x38000000) ||
		 matches(word, 0x3b200c00, 0x38200800))
		decode_single(word, insn);
	else
		decode_other_access(word, insn);
}

static bool decode(const uint8_t *bytes, size_t size, struct fst_insn *insn)
{
	uint32_t word;

	if (size < sizeof(word) || insn->address % sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	insn->length = sizeof(word);
	insn->kind = FST_INSN_STEPPED;

	if (matches(word, 0x1c000000, 0x10000000)) {
		decode_immediate(word, insn);
	} else if (matches(word, 0x1c000000, 0x14000000)) {
		decode_branch_or_system(word, insn);
	} else if (matches(word, 0x0a000000, 0x08000000)) {
		decode_access(word, insn);
	} else if (matches(word, 0x0e000000, 0x0a000000)) {
		decode_registers(word, insn);
	} else if (matches(word, 0x0e000000, 0x0e000000)) {
		decode_floating(word, insn);
	} else if (matches(word, 0x1e000000, 0x04000000) || matches(word, 0x9e000000, 0x80000000)) {
		if (matches(word, 0xffa0f01f, 0x0420501f)) /* of SVE and SME, only addvl to sp */
			insn->sp_effect = FST_SP_LOADED;
	} else {
		insn->flow = FST_FLOW_STOP;
		insn->traits |= FST_UNPROBEABLE | (word ? 0 : FST_PADDING);
	}
	if (!fst_insn__has_fixed_sp(insn))
		insn->traits &= ~FST_SKIPPABLE;
	return true;
}

static uint64_t peek_branch(const uint8_t *bytes, size_t size, uint64_t address)
{
	uint32_t word;

	if (size < sizeof(word))
		return 0;
	memcpy(&word, bytes, sizeof(word));
	return branch_target(word, address);
}

const struct fst_isa fst_isa_arm64 = {
	.decode = decode,
	.peek_branch = peek_branch,
	.alignment = 4,
	.call_push = 0,
};
