/* SPDX-License-Identifier: GPL-2.0 */
/* The code within one symbol's or one .eh_frame entry's bounds, decoded from its first byte on. */
#ifndef FST_CODE_CODE_H
#define FST_CODE_CODE_H

#include "funcstat/code/image.h"

/* Why code cannot be trusted. The reason reads on as "... at 0x1234". */
struct fst_flaw {
	const char *reason; /* NULL if it can */
	uint64_t address;
};

/* Being in `insns` does not prove an instruction: data may decode too. See routine.h. */
struct fst_code {
	struct fst_image *image;
	struct fst_range range;
	const char *symbol; /* or NULL */
	struct fst_insn *insns;
	size_t nr_insns;
	struct fst_flaw flaw; /* the instructions end here, short of the range */
};

/* An instruction of some code, or none if `code` is NULL. */
struct fst_cursor {
	const struct fst_code *code;
	const struct fst_insn *insn;
};

/* The image owns the result. NULL without memory. */
const struct fst_code *fst_code__get(struct fst_image *image, struct fst_range range);
/* The function around an address, or NULL. */
const struct fst_code *fst_code__around(struct fst_image *image, uint64_t address);
void fst_code__delete(void *code);

/* The instruction that holds the address, or NULL. */
const struct fst_insn *fst_code__insn_over(const struct fst_code *code, uint64_t address);
/* The instruction that begins at the address, or NULL. */
const struct fst_insn *fst_code__insn_at(const struct fst_code *code, uint64_t address);
bool fst_code__is_go(const struct fst_code *code);
/* Whether a compiler split it off a function, as rarely run. */
bool fst_code__is_cold(const struct fst_code *code);
/* A cold part or the like, with or without a symbol, which nothing calls. */
bool fst_code__is_fragment(const struct fst_code *code);
/* The symbol that a direct call leads to, or "". */
const char *fst_code__callee_name(const struct fst_code *code, const struct fst_insn *insn);

/* ", because ..." if the instruction itself does not show why it cannot be probed; else "". */
const char *fst_code__why_unsafe(struct fst_cursor at);

/* The jump through a slot of the global offset table, if a PLT stub begins at the address. */
struct fst_cursor fst_code__stub_jump(struct fst_image *image, uint64_t address);

/* Whether an indirect branch takes its target from the fixed address in `target`. */
static inline bool fst_insn__has_slot(const struct fst_insn *insn)
{
	return insn->target && (!(insn->traits & FST_ACCESSES) ||
				(insn->base == FST_NO_REGISTER && insn->index == FST_NO_REGISTER));
}

/* The instruction after this one, or NULL. */
static inline const struct fst_insn *fst_code__next(const struct fst_code *code,
						    const struct fst_insn *insn)
{
	return insn + 1 < code->insns + code->nr_insns ? insn + 1 : NULL;
}

#endif
