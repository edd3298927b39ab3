/* SPDX-License-Identifier: GPL-2.0 */
/* Reads the engine's results into totals. */
#ifndef FST_MEASURE_BPF_COLLECT_H
#define FST_MEASURE_BPF_COLLECT_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/calibrate/calibration.h"

/* Fills the blocks. costs has one element for each event. */
int fst_totals__collect(struct fst_totals *totals, const struct fst_calibration *calibration);

#endif
