// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "funcstat/measure/cpu-drift.h"

/* Where the gauge slowed by 52%, probes slowed by 30 to 69%, according to their instruction. */
#define DOUBTED_PART 0.5

double fst_drift__mean(const struct fst_drift *drift)
{
	return drift->nr ? (double)drift->sum / drift->nr / FST_DRIFT_ONE : 0;
}

double fst_cpus__drift_error(const struct fst_cpu *cpus, int nr_cpus)
{
	double squares = 0, nr = 0;

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		squares += cpus[cpu].drift.squares;
		nr += cpus[cpu].drift.nr;
	}
	return nr ? DOUBTED_PART * sqrt(squares / nr) / FST_DRIFT_ONE : 0;
}
