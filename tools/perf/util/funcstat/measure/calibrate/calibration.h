/* SPDX-License-Identifier: GPL-2.0 */
/* Measures what each kind of probe costs, and gives the BPF programs those costs to subtract. */
#ifndef FST_MEASURE_CALIBRATE_CALIBRATION_H
#define FST_MEASURE_CALIBRATE_CALIBRATION_H

#include <sys/types.h>

#include "funcstat/measure/calibrate/costs.h"
#include "funcstat/measure/calibrate/stubs.h"

struct fst_core_samples {
	struct fst_event_samples events[FST_PROBE_TIME + 1];
};

struct fst_core_costs {
	struct fst_costs events[FST_PROBE_TIME + 1];
	bool is_borrowed; /* from another type */
};

/* The process that calibrates: it calls the stubs in rounds, and may stay for rechecks. */
struct fst_calibration_child {
	pid_t pid;
	int socket;
	bool owes_answer; /* to a recheck that we stopped waiting for */
	struct fst_core_samples *types; /* for each core type, shared with the child */
	size_t nr_types;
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
 * In the child (rounds.c): calls the stubs in rounds, and takes a set of samples from each, on
 * each core type. Returns false if the BPF programs miscounted the calls.
 */
bool fst_rounds__run(const struct fst_bpf *bpf, const struct fst_stubs *stubs,
		     struct fst_core_samples *types);

/* All zeros to begin with, but for the first field. */
struct fst_calibration {
	struct fst_bpf *bpf;
	struct fst_stubs stubs;
	size_t nr_user_stubs; /* the first ones; the kernel's lose their probes after calibration */
	struct fst_calibration_child child;
	struct fst_core_costs *types;
	double drift; /* the recent mean of what the rechecks have found */
};

/* Comes before any stub for a kernel probe is added. */
int fst_calibration__add_user_stubs(struct fst_calibration *calibration,
				    struct fst_uprobes *uprobes);
/* Returns a child, for the caller to probe and make a target; or a negative errno. */
pid_t fst_calibration__fork(struct fst_calibration *calibration);
/* Has the child call the stubs, and fills the costs. Fails if the calls were miscounted. */
int fst_calibration__run(struct fst_calibration *calibration);
/* Gives the costs to the BPF programs again, after a CPU's core type has changed. */
void fst_calibration__publish(struct fst_calibration *calibration);
/* Those of the CPU's core type, by event. */
const struct fst_costs *fst_calibration__costs(const struct fst_calibration *calibration, int cpu);
/* These two are the greatest of any core type: that of FST_PROBE_TIME, and fst_costs__error(). */
double fst_calibration__time_error(const struct fst_calibration *calibration);
double fst_calibration__error(const struct fst_calibration *calibration, size_t event,
			      const struct fst_sums *sums, const struct fst_doubt *doubt);
/* Warns of each event whose cost is unknown for something that has happened. */
int fst_calibration__warn(const struct fst_calibration *calibration, struct fst_strings *warnings);
/* See fst_session__recheck(). */
double fst_calibration__recheck(struct fst_calibration *calibration, int cpu);
void fst_calibration__exit(struct fst_calibration *calibration);

#endif
