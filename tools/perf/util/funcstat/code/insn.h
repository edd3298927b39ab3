/* SPDX-License-Identifier: GPL-2.0 */
/* One decoded instruction, in terms that are the same on x86-64 and arm64. */
#ifndef FST_CODE_INSN_H
#define FST_CODE_INSN_H

#include "funcstat/elf/object.h"
#include "site.h"

enum fst_flow {
	FST_FLOW_NEXT,
	FST_FLOW_BRANCH, /* direct and conditional */
	FST_FLOW_JUMP,
	FST_FLOW_CALL,
	FST_FLOW_INDIRECT_JUMP,
	FST_FLOW_INDIRECT_CALL,
	FST_FLOW_RETURN,
	FST_FLOW_STOP,
};

enum fst_sp_effect {
	FST_SP_KEPT,
	FST_SP_ADDS, /* sp += sp_delta */
	FST_SP_FROM_FRAME, /* sp = frame pointer + sp_delta */
	FST_SP_GROWS, /* by an amount that is known only at run time */
	FST_SP_LOADED,
};

enum fst_insn_trait {
	/* Some kernel refuses a probe here, or runs the instruction wrongly under one. */
	FST_UNPROBEABLE = 1 << 0,
	/* Works on registers alone, in a cycle or so, and cannot fault. */
	FST_SKIPPABLE = 1 << 1,
	FST_PADDING = 1 << 2,
	FST_ENTERS_KERNEL = 1 << 3,
	/* Reads or writes `size` bytes at base + index * scale + offset, or at `target`. */
	FST_ACCESSES = 1 << 4,
	FST_ABSOLUTE = 1 << 5, /* `target` is a constant, and so an address only without PIC */
	FST_SUMS = 1 << 6, /* adds `addends`, as the dispatch of a relative table does */
	FST_SETS_FRAME = 1 << 7, /* frame pointer = sp + offset */
	FST_WRITES_FP = 1 << 8,
	FST_USES_LINK = 1 << 9, /* arm64's x30, other than to save, restore or return */
	FST_WRITES_G = 1 << 10, /* the register in which Go keeps the goroutine */
	FST_THREAD_LOCAL = 1 << 11, /* the access goes through a segment register */
	FST_PAGE = 1 << 12, /* adrp: `target` is only the page of an address */
	FST_OPENS_EXCLUSIVE = 1 << 13,
	FST_CLOSES_EXCLUSIVE = 1 << 14,
	FST_LOCKED = 1 << 15, /* begins with x86's lock prefix, which a branch may step over */
	FST_LITERAL = 1 << 16, /* no instruction, but a constant that arm64 code loads */
	FST_SIGNS_LINK = 1 << 17,
	FST_WIDE_CONSTANT =
		1 << 18, /* movabs of `offset`: -mcmodel=large adds it to the GOT's address */
	FST_BEFORE_EXCLUSIVE_STORE = 1 << 19, /* leads to one, with no exclusive load between */
	FST_STORES = 1 << 24, /* the access writes */
	FST_WRITES_SEVERAL = 1 << 25, /* general registers, of which `dest` is the first */
};

struct fst_insn {
	uint64_t address;
	uint64_t target; /* of a direct branch; else an address that it forms or accesses; or 0 */
	uint32_t traits;
	int32_t sp_delta;
	int32_t offset;
	uint8_t length;
	uint8_t flow;
	uint8_t kind; /* enum fst_insn_kind */
	uint8_t sp_effect;
	/* General registers, or FST_NO_REGISTER. An indirect branch finds its target in base. */
	uint8_t dest;
	uint8_t base;
	uint8_t index;
	uint8_t scale;
	uint8_t size;
	uint8_t addends[2]; /* registers, or FST_NO_REGISTER */
	uint8_t thunk_insns; /* that a return through x86's return thunk runs after this one */
	uint8_t condition; /* of a branch, as in struct fst_site */
};

struct fst_isa {
	/* Fills in an instruction that has its address and nothing else. */
	bool (*decode)(const uint8_t *bytes, size_t size, struct fst_insn *insn);
	/* Where the bytes would branch to if an instruction began here, or 0. Much faster. */
	uint64_t (*peek_branch)(const uint8_t *bytes, size_t size, uint64_t address);
	uint8_t alignment;
	uint8_t call_push; /* what a call adds to the stack */
};

extern const struct fst_isa fst_isa_x86_64; /* only with HAVE_ZYDIS */
extern const struct fst_isa fst_isa_arm64;

static inline uint64_t fst_insn__end(const struct fst_insn *insn)
{
	return insn->address + insn->length;
}

static inline bool fst_insn__is_call(const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_CALL || insn->flow == FST_FLOW_INDIRECT_CALL;
}

static inline bool fst_insn__is_direct_jump(const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_JUMP || insn->flow == FST_FLOW_BRANCH;
}

static inline bool fst_insn__falls_through(const struct fst_insn *insn)
{
	return insn->flow == FST_FLOW_NEXT || insn->flow == FST_FLOW_BRANCH ||
	       fst_insn__is_call(insn);
}

/* The address that it forms or accesses, or 0. */
static inline uint64_t fst_insn__reference(const struct fst_insn *insn)
{
	if (fst_insn__is_direct_jump(insn) || insn->flow == FST_FLOW_CALL ||
	    (insn->traits & FST_PAGE))
		return 0;
	return insn->target;
}

static inline bool fst_insn__is_probeable(const struct fst_insn *insn)
{
	return !(insn->traits & FST_UNPROBEABLE);
}

/* A probe here costs one trap, not two. */
static inline bool fst_insn__is_emulated(const struct fst_insn *insn)
{
	return fst_insn__is_probeable(insn) &&
	       (insn->kind == FST_INSN_EMULATED || insn->kind == FST_INSN_EMULATED_BRANCH);
}

/* Whether sp_delta is all that happens to the stack pointer. */
static inline bool fst_insn__has_fixed_sp(const struct fst_insn *insn)
{
	return insn->sp_effect == FST_SP_KEPT || insn->sp_effect == FST_SP_ADDS;
}

#endif
