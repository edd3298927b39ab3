/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Counters that must be read, such as the PMU's, as the hooks, BPF and perf see them. A run that has
 * any gets another build of the hooks (see counting.h), and its processes map, after the arena:
 *
 *	struct fst_thread_counts	for each slot; shared, read-only
 *	struct fst_rdpmc_permit		a page; private, read-only, and wiped by a fork
 *	struct perf_event_mmap_page	a page for each CPU and counter; a fork does not copy them
 *
 * The last two are there only if the run uses rdpmc.
 */
#ifndef FST_HOOKS_COUNTERS_H
#define FST_HOOKS_COUNTERS_H

#include "published.h"

/* Like the doorbell, but BPF answers with the thread's counts. It takes the thread's slot. */
#define FST_COUNTER_BELL_OFFSET 0x20
/* rdpmc is for x86 alone. */
#define FST_EVENT_PAGE_SIZE 4096

/* A counter, over the time that one thread has run. Only differences mean anything. */
struct fst_count {
	__u64 count;
	__u64 enabled;
	__u64 stopped; /* the part of `enabled` in which it was not on the PMU */
	__u64 failures; /* differs between two readings if anything between them is unknown */
};

struct fst_thread_count {
	/* To add to the CPU's counter while the thread runs, and the whole count while it does not. */
	struct fst_count offset;
	struct fst_count rung; /* at the last ring */
	__u64 last_enabled;
};

struct fst_thread_counts {
	__u64 sequence; /* changes with the offsets */
	__u64 rings;
	__u64 faults; /* that the hooks have taken */
	__u64 rung_faults;
	__u32 cpu; /* plus 1; 0 while it does not run */
	/* The hooks read none of these. */
	__u32 generation;
	__u64 nr_switches;
	__u64 hooks;
	__u64 task;
	struct fst_thread_count counts[];
};

struct fst_rdpmc_permit {
	__u32 is_granted; /* perf sets it once every event's page is mapped */
};

/* What the hooks do that a counter may count. */
enum fst_work {
	FST_WORK_INSTRUCTIONS,
	FST_WORK_BRANCHES,
	FST_WORK_HOOKS, /* what a hook does besides: its trampoline and its thunk */
	FST_WORK_RINGS,
	FST_WORK_RDPMCS, /* of all the counters at once */
	FST_WORK_FAULTS,
	FST_NR_WORKS,
};

/* A counter's, in the unit of FST_HOOK_COST_SHIFT. */
struct fst_counter_costs {
	__s64 each[FST_NR_WORKS];
	/* To add for a call, whose two readings are not a whole reading and a whole hook apart. */
	__s64 inside[2]; /* by the bell, and by rdpmc */
};

struct fst_counter_config {
	__u32 nr;
	__u32 thread_size;
	__u32 threads_offset; /* from the runtime */
	__u32 permit_offset; /* 0 without rdpmc */
	__u32 nr_cpus; /* that have pages */
};

#endif
