/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps probes that are in every process out of perf itself. */
#ifndef FST_MEASURE_BPF_OWN_CODE_H
#define FST_MEASURE_BPF_OWN_CODE_H

#include "funcstat/plan/plan.h"

void fst_own_code__unprobe(const struct fst_plan *plan);

#endif
