/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FST_MEASURE_BPF_OWN_CODE_H
#define FST_MEASURE_BPF_OWN_CODE_H

#include "funcstat/plan/plan.h"

/* Keeps the plan's probes out of perf itself, where they would be in every process. */
void fst_own_code__exempt(const struct fst_plan *plan);

#endif
