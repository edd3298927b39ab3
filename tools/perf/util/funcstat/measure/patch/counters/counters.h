/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The counters that the hooks must read, as BPF cannot be told of each event: the PMU's, and
 * breakpoints. See hooks/counters.h. Only the reason for not using rdpmc is logged.
 */
#ifndef FST_MEASURE_PATCH_COUNTERS_H
#define FST_MEASURE_PATCH_COUNTERS_H

#include "funcstat/measure/patch/memory.h"
#include "funcstat/measure/patch/publisher.h"

struct fst_hook_counter {
	unsigned int number; /* in the struct bpf_pmu */
	unsigned int traits;
	bool is_user_only;
	/* The half-width of its cost: a part of that, and so much for each call, and each cold one. */
	double error;
	double slack;
	double cold_slack;
	bool is_calibrated;
};

/* All zeros is none. */
struct fst_hook_counters {
	struct counters_bpf *skeleton;
	struct bpf_pmu *pmu;
	struct fst_hook_counter items[FST_HOOK_MAX_COUNTERS];
	unsigned int nr;
	struct fst_counter_config config; /* but for the offsets */
	unsigned int *nr_reopens; /* of each CPU's counters, when we last followed them */
	int *event_fds; /* for rdpmc, as in struct fst_payload; else NULL */
	bool must_map; /* PERF_FUNCSTAT_RDPMC=1 */
};

/* counters.c */

/* Loads hooks/counters.bpf.c if any event needs it. */
int fst_hook_counters__load(struct fst_hook_counters *counters,
			    const struct fst_session_options *options);
/* The publisher keeps the links. Comes before the memory is mapped, and adds to its payload. */
int fst_hook_counters__attach(struct fst_hook_counters *counters, struct fst_publisher *publisher,
			      struct fst_payload *payload);
void fst_hook_counters__exit(struct fst_hook_counters *counters);
/* Reads again on the CPUs whose counters have been reopened. */
void fst_hook_counters__follow_cpus(struct fst_hook_counters *counters,
				    struct fst_publisher *publisher);
/* The event's index in `items`, or -1. */
int fst_hook_counters__find(const struct fst_hook_counters *counters,
			    const struct fst_event *event);
/* A thread's counter as it is now, or was at the thread's end. Fails as the hooks' readings do. */
struct fst_reading fst_hook_counters__read(const struct fst_hook_counters *counters,
					   const struct fst_hook_memory *memory, __u32 slot,
					   unsigned int counter);
/* What a reading has taken more than calibration's did, on average, since some processes must ring. */
uint64_t fst_hook_counters__added_cost(const struct fst_hook_memory *memory);

/* rdpmc.c */

/* Sets `event_fds` if the run is to use rdpmc. */
int fst_hook_counters__choose_rdpmc(struct fst_hook_counters *counters,
				    const struct fst_session_options *options);

/* calibrate.c */

/*
 * In the thread that has slot 1, once `record` has had a call. Sets the control's costs of counters,
 * and takes rdpmc out of the payload unless it agrees with BPF. -EDOM if BPF does not answer.
 */
int fst_hook_counters__calibrate(struct fst_hook_counters *counters, struct fst_hook_memory *memory,
				 struct fst_record *record);
/* The half-width of the sums' cost. */
double fst_hook_counter__error(const struct fst_hook_counter *counter, const struct fst_sums *sums,
			       const struct fst_doubt *doubt);

#endif
