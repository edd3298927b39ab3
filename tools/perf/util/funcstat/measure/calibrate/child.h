/* SPDX-License-Identifier: GPL-2.0 */
/* The process that calibrates: it calls the stubs in rounds, and may stay for rechecks. */
#ifndef FST_MEASURE_CALIBRATE_CHILD_H
#define FST_MEASURE_CALIBRATE_CHILD_H

#include <sys/types.h>

#include "funcstat/measure/calibrate/stubs.h"

struct fst_calibration_child {
	pid_t pid;
	int socket;
	bool owes_answer; /* to a recheck that we stopped waiting for */
	struct fst_event_samples *events; /* FST_PROBE_TIME + 1, shared with the child */
};

/* Forks the child, which waits, so that it can be probed first. */
int fst_calibration_child__start(struct fst_calibration_child *child, const struct fst_bpf *bpf,
				 const struct fst_stubs *stubs);
/* The child then exits, unless it is needed for rechecks. */
int fst_calibration_child__run(struct fst_calibration_child *child);
/* The mean time of a stub's call on a CPU, or 0 if the child did not get to run there at once. */
double fst_calibration_child__recheck(struct fst_calibration_child *child, size_t stub, int cpu);
void fst_calibration_child__exit(struct fst_calibration_child *child);

/*
 * In the child (rounds.c): calls the stubs in rounds, and takes a set of samples from each, for
 * FST_PROBE_TIME + 1 events. Returns false if the BPF programs miscounted the calls.
 */
bool fst_rounds__run(const struct fst_bpf *bpf, const struct fst_stubs *stubs,
		     struct fst_event_samples *events);

#endif
