/* SPDX-License-Identifier: GPL-2.0 */
/* All that the rest of the planner sees of patches. */
#ifndef FST_PLAN_PATCH_CHOICE_H
#define FST_PLAN_PATCH_CHOICE_H

#include "funcstat/plan/uprobe/placer.h"

/* After the uprobes: decides which functions are patched, and adds the gates if any is. */
/* With -EAGAIN, plan again without the contexts that have a why_unpatched. */
int fst_placer__place_patches(struct fst_placer *placer);
void fst_patch_plan__delete(struct fst_patch_plan *patches);

#endif
