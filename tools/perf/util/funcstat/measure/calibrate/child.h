/* SPDX-License-Identifier: GPL-2.0 */
/* A child process that calls the calibration routines, and notes what each call cost. */
#ifndef FST_MEASURE_CALIBRATE_CHILD_H
#define FST_MEASURE_CALIBRATE_CHILD_H

#include "funcstat/measure/calibrate/stubs.h"

#define FST_MAX_ROUNDS 255
/* After the events comes wall time, which is wanted whether or not it is an event. */
#define FST_PROBE_TIME FST_MAX_EVENTS

/* What one event came to in each round, for one call or switch. */
struct fst_samples {
	unsigned int nr;
	float values[FST_MAX_ROUNDS];
};

struct fst_event_samples {
	struct fst_samples inside[FST_MAX_ROUTINES]; /* what the call is charged, above the truth */
	struct fst_samples whole[FST_MAX_ROUTINES]; /* what its caller sees added */
	struct fst_samples accounting; /* what an outermost call costs above a recursive one */
	struct fst_samples reading; /* of all counters, once */
	struct fst_samples streaming; /* of a single call */
	struct fst_samples keeping; /* of a slow one */
	struct fst_samples gauging; /* of the drift */
	struct fst_samples gauge_ns; /* by its own account; only for FST_PROBE_TIME */
};

struct fst_rehearsal {
	pid_t pid;
	int socket;
	bool owes_answer; /* see recalibration.h */
	struct fst_event_samples *events; /* FST_PROBE_TIME + 1, shared with the child */
};

/* Forks the child, which waits, so that it can be probed first. */
int fst_rehearsal__start(struct fst_rehearsal *rehearsal, const struct fst_bpf *bpf,
			 const struct fst_stubs *routines);
/* The child then exits, unless the session recalibrates. */
int fst_rehearsal__run(struct fst_rehearsal *rehearsal);
void fst_rehearsal__exit(struct fst_rehearsal *rehearsal);

/* Moves the child, which calls itself 0, to a CPU. */
bool fst_rehearsal__pin(pid_t pid, int cpu);

#endif
