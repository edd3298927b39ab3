/* SPDX-License-Identifier: GPL-2.0 */
/* Every address in a file's code at which control may arrive other than from the one before. */
#ifndef FST_PLAN_PATCH_TARGETS_H
#define FST_PLAN_PATCH_TARGETS_H

#include "funcstat/plan/patch/points.h"

/* Adds what only decoding shows, around some code. Comes before any question about that code. */
void fst_targets__look_around(struct fst_targets *targets, struct fst_routine *routine,
			      const struct fst_code *code);
bool fst_targets__has(const struct fst_targets *targets, uint64_t address);
/* As fst_insn__copy() says, which is slow, and so is asked only once. */
enum fst_mobility fst_targets__mobility(struct fst_targets *targets, const struct fst_insn *insn);
/* How many bytes that nothing can reach follow a jump or a return. */
size_t fst_targets__padding_after(const struct fst_targets *targets, const struct fst_insn *insn);

#endif
