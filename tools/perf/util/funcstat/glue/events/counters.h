/* SPDX-License-Identifier: GPL-2.0 */
/* Opens the counters of the chosen events on each CPU, for BPF to read. */
#ifndef FST_GLUE_EVENTS_COUNTERS_H
#define FST_GLUE_EVENTS_COUNTERS_H

#include "bpf-pmu.h"
#include "funcstat/glue/events/events.h"

/*
 * Gives NULL if no event needs a counter. Completes the items with what only opening shows: each
 * one's counter, whether its group is multiplexed, and FST_SOURCE_NONE if the machine lacks it.
 * Raises the limit on descriptors: see base/fd-limit.h.
 */
int fst_events__open_counters(struct fst_events *events, struct bpf_pmu **pmu);

#endif
