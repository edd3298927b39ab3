/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Per-CPU counters for BPF to read. Counter c of CPU n is slot n * bpf_pmu__nr_counters() + c of a
 * BPF_MAP_TYPE_PERF_EVENT_ARRAY.
 */
#ifndef FST_BPF_PMU_H
#define FST_BPF_PMU_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "funcstat/base/cpus.h"

struct bpf_pmu;
struct perf_cpu_map;

struct bpf_pmu_event {
	const char *name; /* for messages */
	struct perf_event_attr attr;
	const char *filter; /* a tracepoint's, or NULL */
	struct perf_cpu_map *cpus; /* those of its core type; NULL for all */
	/* Events with the same group are counted together, under the first that the machine has. */
	unsigned int group;
	bool weak; /* the group may be broken up if it cannot be opened whole */
	/* Events that share a number add up in one counter. Their CPUs must not overlap. */
	unsigned int sum;
};

/*
 * Opens the events on every online CPU, counting and close-on-exec, and copies what it needs.
 * counters[i] becomes the counter of events[i], or -1 if the machine lacks that event.
 * It raises the limit on descriptors: see fd-limit.h.
 */
int bpf_pmu__new(const struct bpf_pmu_event *events, size_t nr_events, int *counters,
		 struct bpf_pmu **pmu);

/* Whether counters must be read with bpf_perf_event_read, and so are pinned. */
bool bpf_pmu__uses_fallback(const struct bpf_pmu *pmu);
unsigned int bpf_pmu__nr_counters(const struct bpf_pmu *pmu);
/* Of the counter's first event. */
const struct perf_event_attr *bpf_pmu__attr(const struct bpf_pmu *pmu, unsigned int counter);
/* Whether some event is for one core type only. */
bool bpf_pmu__is_hybrid(const struct bpf_pmu *pmu);
/*
 * Whether the counter belongs on the CPU, online or not. Hybrid CPUs differ in this. One that has
 * never been online has no known type and claims every counter, so ask again after a reopen.
 */
bool bpf_pmu__belongs(const struct bpf_pmu *pmu, unsigned int counter, int cpu);
/* Puts the open counters in the map, and remembers it for bpf_pmu__reopen(). */
int bpf_pmu__fill(struct bpf_pmu *pmu, int map_fd);
/* Whether the CPU is online with counters that hotplug has stopped, or that were never opened. */
bool bpf_pmu__is_stale(struct bpf_pmu *pmu, int cpu);
/* The new counts and times start from zero. */
int bpf_pmu__reopen(struct bpf_pmu *pmu, int cpu);
unsigned int bpf_pmu__nr_reopens(const struct bpf_pmu *pmu, int cpu);

/* Until the CPU's next reopen. -ENOENT if the counter is not open there. */
int bpf_pmu__descriptor(const struct bpf_pmu *pmu, unsigned int counter, int cpu);

struct bpf_pmu_reading {
	uint64_t count;
	uint64_t enabled;
	uint64_t running;
};

/* Reads from user space. Only makes a system call, so a forked child may use it. */
int bpf_pmu__read(const struct bpf_pmu *pmu, unsigned int counter, int cpu,
		  struct bpf_pmu_reading *reading);
void bpf_pmu__delete(struct bpf_pmu *pmu);

#endif
