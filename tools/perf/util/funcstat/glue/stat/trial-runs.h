/* SPDX-License-Identifier: GPL-2.0 */
/* Runs this perf on its built-in workloads, since only the real programs show whether they load. */
#ifndef FST_GLUE_STAT_TRIAL_RUNS_H
#define FST_GLUE_STAT_TRIAL_RUNS_H

#include "funcstat/measure/features.h"

/* Turns a feature's yes into a no, with the run's own error, if a run that rests on it fails. */
void fst_trial_runs__confirm(enum fst_feature feature, struct fst_feature_status *status);

#endif
