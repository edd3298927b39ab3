/* SPDX-License-Identifier: GPL-2.0 */
/* perf's derived metrics, for each block of a report. */
#ifndef FST_GLUE_EVENTS_METRICS_H
#define FST_GLUE_EVENTS_METRICS_H

struct fst_events;
struct fst_results;

/*
 * Adds perf's usual ratios and those of -M to every block, from the block's own counts and duration.
 * The results must have been made from these events. Call it once, just before printing.
 */
int fst_metrics__add(struct fst_events *events, struct fst_results *results);

#endif
