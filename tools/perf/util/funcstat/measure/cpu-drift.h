/* SPDX-License-Identifier: GPL-2.0 */
/* What the drift that the probes allowed for came to over a run. */
#ifndef FST_CPU_DRIFT_H
#define FST_CPU_DRIFT_H

#include "shared.h"

double fst_drift__mean(const struct fst_drift *drift);
/* The doubt that it adds to a cost in time, as a part of that. */
double fst_cpus__drift_error(const struct fst_cpu *cpus, int nr_cpus);

#endif
