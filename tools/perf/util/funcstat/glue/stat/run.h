/* SPDX-License-Identifier: GPL-2.0 */
/* One run: starts the command, and serves timers, --control and signals until it is over. */
#ifndef FST_GLUE_STAT_RUN_H
#define FST_GLUE_STAT_RUN_H

#include "funcstat/glue/stat/state.h"

/*
 * One run, which it adds to the analysis, intervals printed on the way. A run that a signal cuts
 * short is added only if `keep_partial`. Returns 1 if it was added, 0 if not.
 */
int fst_stat__measure(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial);

#endif
