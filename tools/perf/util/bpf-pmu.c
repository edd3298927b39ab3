// SPDX-License-Identifier: GPL-2.0
#include "bpf-pmu.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <internal/evsel.h>
#include <internal/xyarray.h>
#include <perf/cpumap.h>
#include <perf/evsel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/bpf-read-helper.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"

struct event {
	struct bpf_pmu_event spec; /* with its own copies of name, filter and cpus */
	int counter; /* -1 if the machine lacks the event */
};

struct slot {
	struct perf_evsel *evsel; /* NULL if not open */
	bool belongs;
};

struct cpu {
	struct perf_cpu_map *map;
	struct slot *slots; /* one for each event */
	bool type_known;
	unsigned int nr_reopens;
	/*
	 * A disabled group of two. Going offline breaks it up, which a read shows without
	 * interrupting the CPU, as reading a live counter would.
	 */
	struct perf_evsel *witness[2];
};

struct bpf_pmu {
	struct event *events;
	size_t nr_events;
	struct cpu *cpus;
	int nr_cpus;
	unsigned int nr_counters;
	bool fallback;
	int map_fd;
};

/* libperf has no public way to an event's descriptor. */
static int descriptor_of(const struct perf_evsel *evsel)
{
	return *(int *)xyarray__entry(evsel->fd, 0, 0);
}

static void close_evsel(struct perf_evsel **evsel)
{
	if (!*evsel)
		return;
	/* The BPF map outlives us for a moment, and the next run would find the counter taken. */
	if ((*evsel)->fd)
		perf_evsel__disable(*evsel);
	perf_evsel__close(*evsel);
	perf_evsel__delete(*evsel);
	*evsel = NULL;
}

static int open_evsel(struct perf_event_attr *attr, const struct cpu *cpu,
		      struct perf_evsel *leader, struct perf_evsel **evsel)
{
	int err;

	attr->size = sizeof(*attr);
	*evsel = perf_evsel__new(attr);
	if (!*evsel)
		return -ENOMEM;
	if (leader)
		(*evsel)->leader = leader;
	err = perf_evsel__open(*evsel, cpu->map, NULL);
	if (!err && fcntl(descriptor_of(*evsel), F_SETFD, FD_CLOEXEC))
		err = -errno;
	if (err)
		close_evsel(evsel);
	return err;
}

/* Gives -ENODEV if the CPU is offline. */
static int open_dummy(const struct cpu *cpu, struct perf_evsel *leader, struct perf_evsel **evsel)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = 1,
		.exclude_kernel = 1,
	};

	return open_evsel(&attr, cpu, leader, evsel);
}

static bool has_stayed_online(const struct cpu *cpu)
{
	uint64_t group[3]; /* the number of members, and a count for each */

	return cpu->witness[1] &&
	       read(descriptor_of(cpu->witness[0]), group, sizeof(group)) == sizeof(group);
}

static bool is_lacking(int err)
{
	return err == -ENOENT || err == -EINVAL || err == -EOPNOTSUPP || err == -ENXIO ||
	       err == -ENOSYS || err == -ENODEV;
}

static int open_counter(const struct bpf_pmu *pmu, const struct bpf_pmu_event *spec,
			const struct cpu *cpu, struct perf_evsel *leader, struct perf_evsel **evsel)
{
	struct perf_event_attr attr = spec->attr;
	int err;

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.sample_type = attr.sample_period = attr.freq = attr.precise_ip = attr.inherit = 0;
	attr.pinned = !leader && (attr.pinned || pmu->fallback);
	attr.exclusive = !leader && attr.exclusive;
	/* Without enable_on_exec, Arm's driver checks that a group fits with its leader left out. */
	attr.disabled = attr.enable_on_exec = !leader;

	err = open_evsel(&attr, cpu, leader, evsel);
	/* perf excludes guests by default, and some PMUs refuse any exclusion. */
	if ((err == -EINVAL || err == -EOPNOTSUPP) && attr.exclude_guest) {
		attr.exclude_guest = 0;
		err = open_evsel(&attr, cpu, leader, evsel);
	}
	return err;
}

static int explain_failure(const char *name, int err)
{
	const char *remedy = "";

	if (err == -EACCES || err == -EPERM)
		remedy = "; run with sudo, or with CAP_PERFMON";
	else if (err == -EMFILE || err == -ENFILE)
		remedy = "; each event needs a descriptor on each CPU, so raise 'ulimit -Hn'";
	else if (err == -ENOSPC)
		remedy = "; the CPU has no more breakpoint registers, so ask for fewer";
	else if (err == -EBUSY)
		remedy = "; another program has the PMU to itself";
	return fst_error(err, "cannot open %s: %s%s", name, strerror(-err), remedy);
}

/* Returns -E2BIG, without a message, for an event that opens alone but not under the leader. */
static int open_slot(const struct bpf_pmu *pmu, struct cpu *cpu, size_t index,
		     struct perf_evsel *leader)
{
	const struct bpf_pmu_event *spec = &pmu->events[index].spec;
	struct slot *slot = &cpu->slots[index];
	int err = open_counter(pmu, spec, cpu, leader, &slot->evsel);

	if (leader && (is_lacking(err) || err == -ENOSPC)) {
		err = open_counter(pmu, spec, cpu, NULL, &slot->evsel);
		close_evsel(&slot->evsel);
		if (!err)
			return -E2BIG;
	}
	if (is_lacking(err)) {
		/* The kernel opens a core type's events only on its own CPUs. */
		if (err == -ENOENT && spec->cpus && !cpu->type_known)
			slot->belongs = false;
		fst_debug("%s is not supported on CPU %d: %s", spec->name, (int)(cpu - pmu->cpus),
			  strerror(-err));
		return 0;
	}
	if (err)
		return explain_failure(spec->name, err);
	if (spec->filter &&
	    ioctl(descriptor_of(slot->evsel), PERF_EVENT_IOC_SET_FILTER, spec->filter))
		return fst_error(-EINVAL,
				 "the kernel refuses the filter '%s' on %s; "
				 "the event's format file in tracefs lists its fields",
				 spec->filter, spec->name);
	return 0;
}

static bool is_in_group(const struct bpf_pmu *pmu, size_t index, size_t first)
{
	return pmu->events[index].spec.group == pmu->events[first].spec.group;
}

static bool starts_group(const struct bpf_pmu *pmu, size_t index)
{
	for (size_t i = 0; i < index; i++) {
		if (is_in_group(pmu, i, index))
			return false;
	}
	return true;
}

static int open_members(const struct bpf_pmu *pmu, struct cpu *cpu, size_t first, bool together)
{
	struct perf_evsel *leader = NULL;

	for (size_t i = first; i < pmu->nr_events; i++) {
		const struct slot *slot = &cpu->slots[i];
		int err;

		if (!is_in_group(pmu, i, first) || !slot->belongs)
			continue;
		err = open_slot(pmu, cpu, i, together ? leader : NULL);
		/* Intel's topdown-* events open only under slots, so they outlast a weak group. */
		if (!err && !slot->evsel && slot->belongs && leader && !together && !pmu->fallback)
			err = open_slot(pmu, cpu, i, leader);
		if (err)
			return err;
		leader = leader ?: slot->evsel;
	}
	return 0;
}

static int open_group(const struct bpf_pmu *pmu, struct cpu *cpu, size_t first)
{
	const struct bpf_pmu_event *spec = &pmu->events[first].spec;
	/*
	 * Pinned events all run at once, so need no group. In one that has lost the PMU, only the
	 * leader's reads would fail, and the others would seem to count nothing.
	 */
	int err = open_members(pmu, cpu, first, !pmu->fallback);

	if (err != -E2BIG)
		return err;
	if (!spec->weak)
		return fst_error(-EINVAL,
				 "the group that starts with %s does not fit on the counters; "
				 "split it, or add :W after it to let its events take turns",
				 spec->name);
	fst_debug("the group of %s does not fit, so its events are counted apart", spec->name);
	for (size_t i = pmu->nr_events; i-- > first;) {
		if (is_in_group(pmu, i, first))
			close_evsel(&cpu->slots[i].evsel);
	}
	return open_members(pmu, cpu, first, false);
}

static void close_cpu(const struct bpf_pmu *pmu, struct cpu *cpu)
{
	for (size_t i = pmu->nr_events; cpu->slots && i--;)
		close_evsel(&cpu->slots[i].evsel);
	close_evsel(&cpu->witness[1]);
	close_evsel(&cpu->witness[0]);
}

/* An offline CPU is no error: it stays without counters. */
static int open_cpu(const struct bpf_pmu *pmu, struct cpu *cpu)
{
	int err = open_dummy(cpu, NULL, &cpu->witness[0]);

	if (!err)
		err = open_dummy(cpu, cpu->witness[0], &cpu->witness[1]);
	if (err == -ENODEV)
		return 0;
	if (err)
		return explain_failure("events on every CPU", err);

	for (size_t i = 0; !err && i < pmu->nr_events; i++) {
		if (starts_group(pmu, i))
			err = open_group(pmu, cpu, i);
	}
	for (size_t i = 0; !err && i < pmu->nr_events; i++) {
		struct perf_evsel *evsel = cpu->slots[i].evsel;

		if (evsel && evsel->leader == evsel && perf_evsel__enable(evsel))
			err = explain_failure(pmu->events[i].spec.name, -errno);
	}
	cpu->type_known = true;
	return err;
}

static int copy_events(struct bpf_pmu *pmu, const struct bpf_pmu_event *events, size_t nr)
{
	pmu->events = calloc(nr + 1, sizeof(*pmu->events));
	if (!pmu->events)
		return -ENOMEM;
	for (size_t i = 0; i < nr; i++) {
		struct bpf_pmu_event *spec = &pmu->events[pmu->nr_events++].spec;

		*spec = events[i];
		spec->name = strdup(spec->name);
		spec->filter = spec->filter ? strdup(spec->filter) : NULL;
		spec->cpus = spec->cpus ? perf_cpu_map__get(spec->cpus) : NULL;
		if (!spec->name || (events[i].filter && !spec->filter))
			return -ENOMEM;
	}
	return 0;
}

static int init_cpu(const struct bpf_pmu *pmu, int number, const struct perf_cpu_map *online)
{
	const struct perf_cpu id = { number };
	struct cpu *cpu = &pmu->cpus[number];
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	cpu->map = perf_cpu_map__new(text);
	cpu->slots = calloc(pmu->nr_events + 1, sizeof(*cpu->slots));
	if (!cpu->map || !cpu->slots)
		return -ENOMEM;

	/* Intel's core types list only their online CPUs. */
	cpu->type_known = perf_cpu_map__has(online, id);
	for (size_t i = 0; i < pmu->nr_events; i++) {
		const struct perf_cpu_map *cpus = pmu->events[i].spec.cpus;

		cpu->type_known |= cpus && perf_cpu_map__has(cpus, id);
	}
	for (size_t i = 0; i < pmu->nr_events; i++) {
		const struct perf_cpu_map *cpus = pmu->events[i].spec.cpus;

		cpu->slots[i].belongs = !cpus || !cpu->type_known || perf_cpu_map__has(cpus, id);
	}
	return 0;
}

static int open_cpus(struct bpf_pmu *pmu)
{
	int nr = fst_cpus__nr_ids(), err = 0;
	struct perf_cpu_map *online;

	if (nr < 0)
		return nr;
	pmu->cpus = calloc(nr, sizeof(*pmu->cpus));
	if (!pmu->cpus)
		return -ENOMEM;
	pmu->nr_cpus = nr;
	online = perf_cpu_map__new_online_cpus();
	if (!online)
		return -ENOMEM;
	for (int cpu = 0; !err && cpu < nr; cpu++)
		err = init_cpu(pmu, cpu, online) ?: open_cpu(pmu, &pmu->cpus[cpu]);
	perf_cpu_map__put(online);
	return err;
}

static bool is_open_anywhere(const struct bpf_pmu *pmu, size_t index)
{
	for (int cpu = 0; cpu < pmu->nr_cpus; cpu++) {
		if (pmu->cpus[cpu].slots[index].evsel)
			return true;
	}
	return false;
}

/* A sum gets a counter if any part of it is open. Reads then fail where a part is lacking. */
static void number_counters(struct bpf_pmu *pmu, int *counters)
{
	for (size_t i = 0; i < pmu->nr_events; i++)
		counters[i] = -1;
	for (size_t i = 0; i < pmu->nr_events; i++) {
		if (counters[i] >= 0 || !is_open_anywhere(pmu, i))
			continue;
		for (size_t j = 0; j < pmu->nr_events; j++) {
			if (pmu->events[j].spec.sum == pmu->events[i].spec.sum)
				counters[j] = pmu->nr_counters;
		}
		pmu->nr_counters++;
	}
	for (size_t i = 0; i < pmu->nr_events; i++)
		pmu->events[i].counter = counters[i];
}

int bpf_pmu__new(const struct bpf_pmu_event *events, size_t nr_events, int *counters,
		 struct bpf_pmu **result)
{
	struct bpf_pmu *pmu = calloc(1, sizeof(*pmu));
	int err;

	*result = NULL;
	if (!pmu)
		return -ENOMEM;
	fst_fd_limit__raise();
	pmu->map_fd = -1;
	pmu->fallback = fst_read_helper__needs_fallback();
	if (pmu->fallback)
		fst_verbose("counters are pinned, and read with bpf_perf_event_read");

	err = copy_events(pmu, events, nr_events);
	if (!err)
		err = open_cpus(pmu);
	if (!err)
		number_counters(pmu, counters);
	if (err)
		bpf_pmu__delete(pmu);
	else
		*result = pmu;
	return err;
}

void bpf_pmu__delete(struct bpf_pmu *pmu)
{
	if (!pmu)
		return;
	for (int cpu = 0; cpu < pmu->nr_cpus; cpu++) {
		close_cpu(pmu, &pmu->cpus[cpu]);
		perf_cpu_map__put(pmu->cpus[cpu].map);
		free(pmu->cpus[cpu].slots);
	}
	for (size_t i = 0; i < pmu->nr_events; i++) {
		free((char *)pmu->events[i].spec.name);
		free((char *)pmu->events[i].spec.filter);
		perf_cpu_map__put(pmu->events[i].spec.cpus);
	}
	free(pmu->cpus);
	free(pmu->events);
	free(pmu);
}

bool bpf_pmu__uses_fallback(const struct bpf_pmu *pmu)
{
	return pmu->fallback;
}

unsigned int bpf_pmu__nr_counters(const struct bpf_pmu *pmu)
{
	return pmu->nr_counters;
}

const struct perf_event_attr *bpf_pmu__attr(const struct bpf_pmu *pmu, unsigned int counter)
{
	const struct event *event = pmu->events;

	while (event->counter != (int)counter)
		event++;
	return &event->spec.attr;
}

static bool is_possible(const struct bpf_pmu *pmu, int cpu)
{
	return cpu >= 0 && cpu < pmu->nr_cpus;
}

bool bpf_pmu__is_hybrid(const struct bpf_pmu *pmu)
{
	return fst_array__find(event, pmu->events, pmu->nr_events,
			       event->counter >= 0 && event->spec.cpus);
}

bool bpf_pmu__belongs(const struct bpf_pmu *pmu, unsigned int counter, int cpu)
{
	for (size_t i = 0; is_possible(pmu, cpu) && i < pmu->nr_events; i++) {
		if (pmu->events[i].counter == (int)counter && pmu->cpus[cpu].slots[i].belongs)
			return true;
	}
	return false;
}

static struct perf_evsel *find_evsel(const struct bpf_pmu *pmu, unsigned int counter, int cpu)
{
	for (size_t i = 0; is_possible(pmu, cpu) && i < pmu->nr_events; i++) {
		if (pmu->events[i].counter == (int)counter && pmu->cpus[cpu].slots[i].evsel)
			return pmu->cpus[cpu].slots[i].evsel;
	}
	return NULL;
}

static int fill_cpu(const struct bpf_pmu *pmu, int cpu)
{
	for (unsigned int counter = 0; pmu->map_fd >= 0 && counter < pmu->nr_counters; counter++) {
		const struct perf_evsel *evsel = find_evsel(pmu, counter, cpu);
		uint32_t key = cpu * pmu->nr_counters + counter;
		int fd, err;

		if (!evsel) {
			bpf_map_delete_elem(pmu->map_fd, &key);
			continue;
		}
		fd = descriptor_of(evsel);
		err = bpf_map_update_elem(pmu->map_fd, &key, &fd, BPF_ANY);
		if (err)
			return fst_error(err, "cannot give BPF the counters of CPU %d: %s", cpu,
					 strerror(-err));
	}
	return 0;
}

int bpf_pmu__fill(struct bpf_pmu *pmu, int map_fd)
{
	int err = 0;

	pmu->map_fd = map_fd;
	for (int cpu = 0; !err && cpu < pmu->nr_cpus; cpu++)
		err = fill_cpu(pmu, cpu);
	return err;
}

bool bpf_pmu__is_stale(struct bpf_pmu *pmu, int cpu)
{
	struct perf_evsel *trial;

	if (!is_possible(pmu, cpu) || has_stayed_online(&pmu->cpus[cpu]) ||
	    open_dummy(&pmu->cpus[cpu], NULL, &trial))
		return false;
	close_evsel(&trial);
	return true;
}

int bpf_pmu__reopen(struct bpf_pmu *pmu, int cpu)
{
	if (!is_possible(pmu, cpu))
		return -EINVAL;
	fst_verbose("opening the counters of CPU %d, which has come online", cpu);
	pmu->cpus[cpu].nr_reopens++;
	close_cpu(pmu, &pmu->cpus[cpu]);
	return open_cpu(pmu, &pmu->cpus[cpu]) ?: fill_cpu(pmu, cpu);
}

unsigned int bpf_pmu__nr_reopens(const struct bpf_pmu *pmu, int cpu)
{
	return is_possible(pmu, cpu) ? pmu->cpus[cpu].nr_reopens : 0;
}

int bpf_pmu__descriptor(const struct bpf_pmu *pmu, unsigned int counter, int cpu)
{
	const struct perf_evsel *evsel = find_evsel(pmu, counter, cpu);

	return evsel ? descriptor_of(evsel) : -ENOENT;
}

int bpf_pmu__read(const struct bpf_pmu *pmu, unsigned int counter, int cpu,
		  struct bpf_pmu_reading *reading)
{
	const struct perf_evsel *evsel = find_evsel(pmu, counter, cpu);
	ssize_t size;

	if (!evsel)
		return -ENOENT;
	/* Not perf_evsel__read(): it takes the empty read of an evicted pinned event for a zero. */
	size = read(descriptor_of(evsel), reading, sizeof(*reading));
	if (size < 0)
		return -errno;
	return size == sizeof(*reading) ? 0 : -EBUSY;
}
