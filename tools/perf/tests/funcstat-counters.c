// SPDX-License-Identifier: GPL-2.0
/* bpf-pmu.c against the running kernel, read from user space. */
#include "funcstat/glue/tests.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/kernel.h>
#include <perf/cpumap.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "bpf-pmu.h"
#include "funcstat/measure/features.h"
#include "util/debug.h"

#define SOFTWARE_EVENT(event) \
	.name = #event, .attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##event }
#define MISSING_EVENT .name = "missing", .attr = { .type = PERF_TYPE_SOFTWARE, .config = 0xdead }

#define NR_FAULTS 1000
#define MOST_EVENTS 3

/* Runs a check on one CPU, with the events open. */
static int with_counters(const struct bpf_pmu_event *events, size_t nr, int cpu,
			 int (*check)(struct bpf_pmu *pmu, const int *counters, int cpu))
{
	size_t size = CPU_ALLOC_SIZE(fst_cpus__nr_ids());
	cpu_set_t *before = calloc(1, size), *pinned = calloc(1, size);
	int counters[MOST_EVENTS], result = TEST_FAIL;
	struct bpf_pmu *pmu;

	if (!fst_feature__works(FST_FEATURE_PRIVILEGE)) {
		result = TEST_SKIP;
	} else if (before && pinned && !sched_getaffinity(0, size, before)) {
		CPU_SET_S(cpu, size, pinned);
		if (!sched_setaffinity(0, size, pinned) &&
		    !bpf_pmu__new(events, nr, counters, &pmu)) {
			result = check(pmu, counters, cpu);
			bpf_pmu__delete(pmu);
		}
		sched_setaffinity(0, size, before);
	}
	free(before);
	free(pinned);
	return result;
}

/* Other tasks on the CPU can only add to the count. */
static int check_counts_faults(struct bpf_pmu *pmu, int counter, int cpu)
{
	struct bpf_pmu_reading before, after;

	TEST_ASSERT_EQUAL("first read", bpf_pmu__read(pmu, counter, cpu, &before), 0);
	fst_workload_faults(NR_FAULTS);
	TEST_ASSERT_EQUAL("second read", bpf_pmu__read(pmu, counter, cpu, &after), 0);
	TEST_ASSERT_VAL("faults are counted", after.count - before.count >= NR_FAULTS);
	TEST_ASSERT_VAL("time advances", after.enabled > before.enabled);
	return TEST_OK;
}

static int check_group(struct bpf_pmu *pmu, const int *counters, int cpu)
{
	TEST_ASSERT_EQUAL("the missing leader has no counter", counters[0], -1);
	TEST_ASSERT_EQUAL("the first member's counter", counters[1], 0);
	TEST_ASSERT_EQUAL("the second member's counter", counters[2], 1);
	TEST_ASSERT_EQUAL("counters", (int)bpf_pmu__nr_counters(pmu), 2);
	return check_counts_faults(pmu, 0, cpu) ?: check_counts_faults(pmu, 1, cpu);
}

static int test__group(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	const struct bpf_pmu_event events[] = {
		{ MISSING_EVENT, .sum = 0 },
		{ SOFTWARE_EVENT(PAGE_FAULTS), .sum = 1 },
		{ SOFTWARE_EVENT(PAGE_FAULTS_MIN), .sum = 2 },
	};

	return with_counters(events, ARRAY_SIZE(events), sched_getcpu(), check_group);
}

static int check_core_types(struct bpf_pmu *pmu, const int *counters, int cpu)
{
	struct bpf_pmu_reading reading;

	TEST_ASSERT_EQUAL("parts of a sum share a counter", counters[0], counters[1]);
	TEST_ASSERT_EQUAL("another type's event has none", counters[2], -1);
	TEST_ASSERT_VAL("the counter is this CPU's", bpf_pmu__belongs(pmu, 0, cpu));
	TEST_ASSERT_EQUAL("a CPU past the last",
			  bpf_pmu__read(pmu, 0, fst_cpus__nr_ids(), &reading), -ENOENT);
	return check_counts_faults(pmu, 0, cpu);
}

static struct perf_cpu_map *only_cpu(int cpu)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", cpu);
	return perf_cpu_map__new(text);
}

static int test__core_types(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	int cpu = sched_getcpu(), result = TEST_FAIL;
	struct perf_cpu_map *here = only_cpu(cpu), *nowhere = only_cpu(fst_cpus__nr_ids());
	const struct bpf_pmu_event events[] = {
		{ SOFTWARE_EVENT(PAGE_FAULTS_MAJ), .cpus = nowhere, .group = 0, .sum = 0 },
		{ SOFTWARE_EVENT(PAGE_FAULTS), .cpus = here, .group = 1, .sum = 0 },
		{ SOFTWARE_EVENT(PAGE_FAULTS), .cpus = nowhere, .group = 2, .sum = 1 },
	};

	if (here && nowhere)
		result = with_counters(events, ARRAY_SIZE(events), cpu, check_core_types);
	perf_cpu_map__put(here);
	perf_cpu_map__put(nowhere);
	return result;
}

static int check_reopen(struct bpf_pmu *pmu, const int *counters __maybe_unused, int cpu)
{
	int map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(int), sizeof(int),
				    fst_cpus__nr_ids(), NULL);
	int err, occupied;

	TEST_ASSERT_VAL("a map is created", map_fd >= 0);
	err = bpf_pmu__fill(pmu, map_fd) ?: bpf_pmu__reopen(pmu, cpu);
	/* User space cannot look a slot up, but can delete only one that is occupied. */
	occupied = !bpf_map_delete_elem(map_fd, &cpu);
	close(map_fd);
	TEST_ASSERT_EQUAL("fill and reopen", err, 0);
	TEST_ASSERT_VAL("the CPU's slot is filled", occupied);
	TEST_ASSERT_VAL("a CPU that stayed online is not stale", !bpf_pmu__is_stale(pmu, cpu));
	return check_counts_faults(pmu, 0, cpu);
}

static int test__reopen(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	const struct bpf_pmu_event event = { SOFTWARE_EVENT(PAGE_FAULTS) };

	return with_counters(&event, 1, sched_getcpu(), check_reopen);
}

static struct test_case cases[] = {
	TEST_CASE_REASON("funcstat: a group whose leader is missing", group, "needs root"),
	TEST_CASE_REASON("funcstat: one counter over several core types", core_types, "needs root"),
	TEST_CASE_REASON("funcstat: filling the map, and reopening", reopen, "needs root"),
	{ .name = NULL },
};

struct test_suite fst_suite__counters = {
	.desc = "funcstat: per-CPU counters",
	.test_cases = cases,
};
