/* SPDX-License-Identifier: GPL-2.0 */
/* perf stat -f: drives the stages, from the parsed command line to the report. */
#ifndef FST_GLUE_STAT_STAT_H
#define FST_GLUE_STAT_STAT_H

#include "funcstat/glue/stat/state.h"

/* Returns the exit status. */
int fst_stat__run(struct fst_stat *stat, int argc, const char **argv);
/* For a run that the client made itself, in stat->command: runs --post, and --pre for the next. */
int fst_stat__between_runs(struct fst_stat *stat);

#endif
