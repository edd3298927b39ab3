/* SPDX-License-Identifier: GPL-2.0 */
/* Runs perf record on the target of a perf stat command line. */
#ifndef FST_GLUE_RECORDER_H
#define FST_GLUE_RECORDER_H

#include "funcstat/glue/stat.h"

/* Records into `path`. After a signal to stop, the recorder is left in stat->command. */
int fst_recorder__run(struct fst_stat *stat, const char *path, bool with_callers);

#endif
