/* SPDX-License-Identifier: GPL-2.0 */
/* Runs perf record on the target of a perf stat command line. */
#ifndef FST_GLUE_DRILL_RUN_RECORD_H
#define FST_GLUE_DRILL_RUN_RECORD_H

#include "funcstat/glue/stat/state.h"

/* Records into `path`. After a signal to stop, perf record is left in stat->command. */
int fst_drill__run_record(struct fst_stat *stat, const char *path, bool with_callers);

#endif
