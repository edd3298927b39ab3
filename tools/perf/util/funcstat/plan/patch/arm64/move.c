// SPDX-License-Identifier: GPL-2.0
/* Decides whether an arm64 instruction can run at another address, and makes the copy that does. */
#include <string.h>

#include "funcstat/plan/patch/arm64/encoding.h"
#include "funcstat/plan/patch/points.h"

#define PACIASP 0xd503233fU
#define PACIBSP 0xd503237fU
/* Those above are bti, pacm and whatever is yet to come. */
#define NR_PLAIN_HINTS 32

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static bool is_landing_pad(uint32_t word)
{
	return word == PACIASP || word == PACIBSP || matches(word, 0xffffff3f, 0xd503241f);
}

bool fst_cursor__is_landing_pad(struct fst_cursor at)
{
	uint32_t word;

	return fst_object__read(at.code->image->object, at.insn->address, &word, sizeof(word)) &&
	       is_landing_pad(word);
}

static void put(struct fst_insn_copy *copy, uint32_t word)
{
	memcpy(copy->bytes + copy->size, &word, sizeof(word));
	copy->size += sizeof(word);
}

/* A b or an adrp. */
static void put_aimed(struct fst_insn_copy *copy, uint32_t word, uint64_t target)
{
	put(copy, word);
	copy->displacement = copy->size;
	copy->target = target;
}

static void put_address(struct fst_insn_copy *copy, uint32_t reg, uint64_t address)
{
	put_aimed(copy, a64_adrp(reg, 0), address);
	put(copy, a64_add_low_bits(reg, address));
}

/* None reaches far enough, so the opposite test skips a b. */
static enum fst_mobility copy_branch(uint32_t word, uint64_t target, struct fst_insn_copy *copy)
{
	bool tests_flags = matches(word, 0xff000000, 0x54000000);

	/* "Always" has no opposite. */
	if (tests_flags && matches(word, 0xe, 0xe))
		return FST_CANNOT_MOVE;
	put(copy, a64_with_distance(word ^ (tests_flags ? 1 : 1 << 24), 2 * (int64_t)A64_SIZE));
	put_aimed(copy, a64_b(0), target);
	return FST_MOVES_SAFELY;
}

/* It is read from its own place, as it may be relocated or written to. */
static enum fst_mobility copy_literal_load(uint32_t word, uint64_t literal,
					   struct fst_insn_copy *copy)
{
	/* ldr of w and x, and ldrsw; then ldr of s, d and q. */
	static const uint32_t loads[2][3] = { { 0xb9400000, 0xf9400000, 0xb9800000 },
					      { 0xbd400000, 0xfd400000, 0x3dc00000 } };
	uint32_t kind = word >> 30, reg = word & 31;
	bool is_vector = word >> 26 & 1;

	if (kind == 3 && !is_vector) { /* a prefetch */
		put(copy, A64_NOP);
	} else if (kind == 3 || (reg == A64_SP && !is_vector)) {
		return FST_CANNOT_MOVE;
	} else if (is_vector) {
		put(copy, A64_PUSH(0));
		put_address(copy, 0, literal);
		put(copy, loads[1][kind] | reg);
		put(copy, A64_POP(0));
	} else {
		put_address(copy, reg, literal);
		put(copy, loads[0][kind] | reg << 5 | reg);
	}
	return FST_MOVES_SAFELY;
}

static enum fst_mobility mobility_of_system(uint32_t word)
{
	if (matches(word, 0xfffff01f, 0xd503201f))
		return (word >> 5 & 0x7f) < NR_PLAIN_HINTS && !is_landing_pad(word) ?
			       FST_MOVES_SAFELY :
			       FST_CANNOT_MOVE;
	/* The thread pointer's reading, and barriers. */
	if (matches(word, 0xffffffe0, 0xd53bd040) || matches(word, 0xfffff09f, 0xd503309f))
		return FST_MOVES_SAFELY;
	/* Any other mrs or msr of a register. */
	return matches(word, 0xffd00000, 0xd5100000) ? FST_MOVES_BUT_MAY_FAULT : FST_CANNOT_MOVE;
}

/* For one that does not use its own address. What is not listed here stays where it is. */
static enum fst_mobility mobility_of(uint32_t word, const struct fst_insn *insn)
{
	if (insn->flow == FST_FLOW_RETURN || insn->flow == FST_FLOW_INDIRECT_JUMP)
		return FST_MOVES_SAFELY;
	if (insn->flow != FST_FLOW_NEXT)
		return FST_CANNOT_MOVE;
	/* The unprobeable ones are exclusives and memory copies, which are parts of a sequence. */
	if (insn->traits & FST_ACCESSES)
		return !fst_insn__is_probeable(insn) ? FST_CANNOT_MOVE :
		       insn->base == A64_SP	     ? FST_MOVES_SAFELY :
						       FST_MOVES_BUT_MAY_FAULT;
	if (matches(word, 0xffc00000, 0xd5000000))
		return mobility_of_system(word);
	/* Pointer authentication, some of which mixes in the instruction's address. */
	if (matches(word, 0x5fe00000, 0x5ac00000) && (word >> 16 & 31))
		return FST_CANNOT_MOVE;
	if (matches(word, 0x7f800000, 0x73800000))
		return FST_CANNOT_MOVE;
	/* Integer arithmetic, in which even a division cannot fault. */
	if (matches(word, 0x1c000000, 0x10000000) || matches(word, 0x0e000000, 0x0a000000))
		return FST_MOVES_SAFELY;
	/* A program can unmask floating-point exceptions. */
	return matches(word, 0x0e000000, 0x0e000000) ? FST_MOVES_BUT_MAY_FAULT : FST_CANNOT_MOVE;
}

enum fst_mobility fst_insn__copy(const uint8_t *bytes, size_t size, uint64_t address,
				 struct fst_insn_copy *copy)
{
	struct fst_insn insn = { .address = address,
				 .dest = FST_NO_REGISTER,
				 .base = FST_NO_REGISTER,
				 .index = FST_NO_REGISTER };
	uint32_t word;

	*copy = (struct fst_insn_copy){};
	if (!fst_isa_arm64.decode(bytes, size, &insn))
		return FST_CANNOT_MOVE;
	memcpy(&word, bytes, sizeof(word));
	if (insn.flow == FST_FLOW_BRANCH)
		return copy_branch(word, insn.target, copy);
	if (matches(word, 0x3b000000, 0x18000000))
		return copy_literal_load(word, insn.target, copy);
	if (insn.flow == FST_FLOW_JUMP) {
		put_aimed(copy, a64_b(0), insn.target);
	} else if (matches(word, 0x9f000000, 0x90000000)) {
		put_aimed(copy, a64_adrp(word & 31, 0), insn.target);
	} else if (matches(word, 0x9f000000, 0x10000000)) {
		if ((word & 31) == A64_SP)
			return FST_CANNOT_MOVE;
		put_address(copy, word & 31, insn.target);
	} else {
		put(copy, word);
		return mobility_of(word, &insn);
	}
	return FST_MOVES_SAFELY;
}
