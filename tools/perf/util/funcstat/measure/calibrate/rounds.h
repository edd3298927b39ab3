/* SPDX-License-Identifier: GPL-2.0 */
/* What the rehearsal's process does: the rounds of calls, and the samples that they give. */
#ifndef FST_MEASURE_CALIBRATE_ROUNDS_H
#define FST_MEASURE_CALIBRATE_ROUNDS_H

#include "funcstat/measure/calibrate/child.h"

/* Fills FST_PROBE_TIME + 1 events. Returns false if the engine miscounted the calls. */
bool fst_actor__rehearse(const struct fst_bpf *bpf, const struct fst_stubs *routines,
			 struct fst_event_samples *events);

#endif
