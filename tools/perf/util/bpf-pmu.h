/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Per-CPU counters for BPF to read. Counter c of CPU n is slot n * bpf_pmu__nr_counters() + c of a
 * BPF_MAP_TYPE_PERF_EVENT_ARRAY.
 */
#ifndef FST_BPF_PMU_H
#define FST_BPF_PMU_H

#include <stdbool.h>
#include <stdint.h>

struct bpf_pmu;

/* Whether counters must be read with bpf_perf_event_read, and so are pinned. */
bool bpf_pmu__uses_fallback(const struct bpf_pmu *pmu);
unsigned int bpf_pmu__nr_counters(const struct bpf_pmu *pmu);
/* Bit c is set if counter c belongs on the CPU, online or not. Hybrid CPUs differ in this. */
uint64_t bpf_pmu__counters_of(const struct bpf_pmu *pmu, int cpu);
/* Puts the open counters in the map, and remembers it for bpf_pmu__reopen(). */
int bpf_pmu__fill(struct bpf_pmu *pmu, int map_fd);
/* Whether the CPU is online with counters that hotplug has stopped, or that were never opened. */
bool bpf_pmu__is_stale(struct bpf_pmu *pmu, int cpu);
int bpf_pmu__reopen(struct bpf_pmu *pmu, int cpu);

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
