/* SPDX-License-Identifier: GPL-2.0 */
/* Which inlined function is worth measuring for a sample in its holder. */
#ifndef FST_RESOLVE_HOT_COPIES_H
#define FST_RESOLVE_HOT_COPIES_H

#include "funcstat/elf/object.h"

struct fst_sampled_insn {
	uint64_t address;
	uint64_t period;
};

struct fst_hot_copy {
	char *symbol; /* a NAME for the inlined function */
	uint64_t period;
};

struct fst_hot_copies {
	struct fst_hot_copy *items; /* one for each function */
	size_t nr;
	bool in_main;
};

/* `holder` is the entry of the function that has the samples. Always needs __exit(). */
int fst_hot_copies__find(struct fst_hot_copies *hot, struct fst_object *object, uint64_t holder,
			 const struct fst_sampled_insn *insns, size_t nr_insns);
void fst_hot_copies__exit(struct fst_hot_copies *hot);

#endif
