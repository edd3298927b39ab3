/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds how many CPUs were making calls at once, from where the probes' time fell. That bounds the
 * calling threads' CPU time, and so tells it from that of busy threads that make no calls.
 */
#ifndef FST_BUDGET_CALLING_CPUS_H
#define FST_BUDGET_CALLING_CPUS_H

#include <stdint.h>

struct fst_calling_cpus {
	int nr_cpus;
	uint64_t *probe_ns; /* for each CPU, at the last look */
	int busiest_cpu; /* between the last two looks that had hits */
	double total_ns; /* the probes' time since the last restart */
	double serial_ns; /* how long that took, with several CPUs sharing it */
};

int fst_calling_cpus__init(struct fst_calling_cpus *callers, int nr_cpus);
void fst_calling_cpus__exit(struct fst_calling_cpus *callers);

/* Takes each CPU's probe time so far. Look often, or a thread that moves will pass for several. */
void fst_calling_cpus__look(struct fst_calling_cpus *callers,
			    uint64_t (*probe_ns)(void *data, int cpu), void *data);
void fst_calling_cpus__restart(struct fst_calling_cpus *callers);
/* Since the last restart. At least 1. */
double fst_calling_cpus__count(const struct fst_calling_cpus *callers);

#endif
