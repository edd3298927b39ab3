/* SPDX-License-Identifier: GPL-2.0 */
/* In the calibration child: calls the stubs in rounds, and takes a set of samples from each. */
#ifndef FST_MEASURE_CALIBRATE_ROUNDS_H
#define FST_MEASURE_CALIBRATE_ROUNDS_H

#include "funcstat/measure/calibrate/stubs.h"

/* Fills FST_PROBE_TIME + 1 events. Returns false if the BPF programs miscounted the calls. */
bool fst_rounds__run(const struct fst_bpf *bpf, const struct fst_stubs *stubs,
		     struct fst_event_samples *events);

#endif
