/* SPDX-License-Identifier: GPL-2.0 */
/* Empty functions for calibration to probe, one for each kind of probe that the run uses. */
#ifndef FST_MEASURE_CALIBRATE_STUBS_H
#define FST_MEASURE_CALIBRATE_STUBS_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/calibrate/costs.h"

#define FST_MAX_CALIBRATION_SITES (5 * FST_NR_INSN_KINDS)

/* Adds the stubs that the plan's sites need, and defines their probes. */
int fst_stubs__add_user(struct fst_stubs *stubs, struct fst_bpf *bpf, struct fst_uprobes *uprobes);
void fst_stubs__exit(struct fst_stubs *stubs);

#endif
