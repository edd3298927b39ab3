/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the uprobes at which a process is held while perf looks whether it needs patches. */
#ifndef FST_PLAN_PATCH_GATES_H
#define FST_PLAN_PATCH_GATES_H

#include "funcstat/plan/gates.h"

/* -ENOEXEC, with the placer's refusal, if new code could appear unseen. */
int fst_gate_sites__find(struct fst_gate_sites *gates, struct fst_placer *placer);

#endif
