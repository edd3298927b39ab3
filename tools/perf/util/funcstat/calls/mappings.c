// SPDX-License-Identifier: GPL-2.0
#include <linux/perf_event.h>
#include <perf/cpumap.h>
#include <perf/event.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>
#include <search.h>
#include <time.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/calls/mappings.h"

#define RING_PAGES 128

struct process {
	pid_t pid;
	bool is_whole; /* it has been read from /proc, or seen from its exec on */
	struct fst_mapping *items; /* which own their paths */
	size_t nr;
};

struct fst_mappings {
	struct perf_evlist *evlist;
	union perf_event **pending; /* by time */
	size_t nr_pending;
	void *processes;
};

static int compare_processes(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static void delete_process(void *pointer)
{
	struct process *process = pointer;

	for (size_t i = 0; i < process->nr; i++)
		free((char *)process->items[i].path);
	free(process->items);
	free(process);
}

static struct process *find_process(struct fst_mappings *mappings, pid_t pid)
{
	struct process **found =
		tfind(&(struct process){ .pid = pid }, &mappings->processes, compare_processes);

	return found ? *found : NULL;
}

static void forget_process(struct fst_mappings *mappings, pid_t pid)
{
	struct process *process = find_process(mappings, pid);

	if (!process)
		return;
	tdelete(process, &mappings->processes, compare_processes);
	delete_process(process);
}

/* Nothing here reports a lack of memory: it shows as stacks without names. */
static struct process *renew_process(struct fst_mappings *mappings, pid_t pid, bool is_whole)
{
	struct process *process = malloc(sizeof(*process));

	forget_process(mappings, pid);
	if (process)
		*process = (struct process){ .pid = pid, .is_whole = is_whole };
	if (process && tsearch(process, &mappings->processes, compare_processes))
		return process;
	free(process);
	return NULL;
}

/* The kernel has no record for munmap, so a mapping stays until another takes its place. */
static int add_mapping(const struct fst_mapping *mapping, void *context)
{
	struct process *process = context;
	struct fst_mapping added = *mapping;
	size_t kept = 0;

	for (size_t i = 0; i < process->nr; i++) {
		if (process->items[i].start < mapping->end &&
		    mapping->start < process->items[i].end)
			free((char *)process->items[i].path);
		else
			process->items[kept++] = process->items[i];
	}
	process->nr = kept;
	added.path = mapping->inode ? strdup(mapping->path) : NULL;
	if (added.path && fst_array__add(process->items, process->nr, added))
		free((char *)added.path);
	return 0;
}

static void play_mmap(struct fst_mappings *mappings, const struct perf_record_mmap2 *record)
{
	struct process *process = find_process(mappings, (pid_t)record->pid) ?:
					  renew_process(mappings, (pid_t)record->pid, false);

	if (process)
		add_mapping(&(struct fst_mapping){ record->start, record->start + record->len,
						   record->pgoff, record->ino,
						   .path = record->filename },
			    process);
}

static void play_fork(struct fst_mappings *mappings, const struct perf_record_fork *record)
{
	const struct process *parent = find_process(mappings, (pid_t)record->ppid);
	struct process *child =
		renew_process(mappings, (pid_t)record->pid, parent && parent->is_whole);

	for (size_t i = 0; parent && child && i < parent->nr; i++)
		add_mapping(&parent->items[i], child);
}

static bool is_exec(const union perf_event *event)
{
	return event->header.type == PERF_RECORD_COMM &&
	       (event->header.misc & PERF_RECORD_MISC_COMM_EXEC);
}

static void play(const union perf_event *event, uint64_t time __attribute__((unused)), void *data)
{
	struct fst_mappings *mappings = data;
	uint32_t type = event->header.type;

	if (type == PERF_RECORD_MMAP2) {
		play_mmap(mappings, &event->mmap2);
	} else if (is_exec(event)) {
		renew_process(mappings, (pid_t)event->comm.pid, true);
	} else if (type == PERF_RECORD_FORK && event->fork.pid != event->fork.ppid) {
		play_fork(mappings, &event->fork);
	} else if (type == PERF_RECORD_EXIT && event->fork.pid == event->fork.tid) {
		forget_process(mappings, (pid_t)event->fork.pid);
	} else if (type == PERF_RECORD_LOST) {
		/* An exec may have been lost, and then the mappings would give wrong names. */
		tdestroy(mappings->processes, delete_process);
		mappings->processes = NULL;
	}
}

/* The time is all that sample_id_all appends. */
static uint64_t time_of(const union perf_event *event)
{
	uint64_t time;

	memcpy(&time, (const char *)event + event->header.size - sizeof(time), sizeof(time));
	return time;
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = time_of(*(union perf_event *const *)left);
	uint64_t b = time_of(*(union perf_event *const *)right);

	return fst_compare(a, b);
}

static void keep_record(struct fst_mappings *mappings, const union perf_event *event)
{
	union perf_event *copy = malloc(event->header.size);

	if (copy && fst_array__add(mappings->pending, mappings->nr_pending,
				   memcpy(copy, event, event->header.size)))
		free(copy);
}

void fst_mappings__fetch(struct fst_mappings *mappings)
{
	const union perf_event *event;
	struct perf_mmap *ring;

	perf_evlist__for_each_mmap(mappings->evlist, ring, false) {
		if (perf_mmap__read_init(ring) < 0)
			continue;
		while ((event = perf_mmap__read_event(ring))) {
			keep_record(mappings, event);
			perf_mmap__consume(ring);
		}
		perf_mmap__read_done(ring);
	}
	fst_array__sort(mappings->pending, mappings->nr_pending, compare_times);
}

void fst_mappings__take(struct fst_mappings *mappings, uint64_t time, fst_record_visitor visit,
			void *data)
{
	size_t taken = 0;

	for (; taken < mappings->nr_pending && time_of(mappings->pending[taken]) <= time; taken++) {
		visit(mappings->pending[taken], time_of(mappings->pending[taken]), data);
		free(mappings->pending[taken]);
	}
	mappings->nr_pending -= taken;
	if (taken)
		memmove(mappings->pending, mappings->pending + taken,
			mappings->nr_pending * sizeof(union perf_event *));
}

void fst_mappings__advance(struct fst_mappings *mappings, uint64_t time)
{
	fst_mappings__take(mappings, time, play, mappings);
}

size_t fst_mappings__of(struct fst_mappings *mappings, pid_t pid, pid_t tid,
			const struct fst_mapping **items)
{
	struct process *process =
		find_process(mappings, pid) ?: renew_process(mappings, pid, false);

	if (!process)
		return 0;
	/* If an exec is yet to be played, /proc shows a later program. */
	if (!process->is_whole &&
	    !fst_array__find(event, mappings->pending, mappings->nr_pending,
			     is_exec(*event) && (pid_t)(*event)->comm.pid == pid))
		fst_process__visit_code(tid, add_mapping, process);
	*items = process->items;
	return process->nr;
}

static int open_events(struct fst_mappings *mappings, const pid_t *tids, size_t nr_tids)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.inherit = nr_tids > 0,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
	};
	struct perf_thread_map *threads =
		nr_tids ? perf_thread_map__new_array((int)nr_tids, (pid_t *)tids) :
			  perf_thread_map__new_dummy();
	struct perf_cpu_map *cpus = perf_cpu_map__new_online_cpus();
	struct perf_evsel *evsel = threads && cpus ? perf_evsel__new(&attr) : NULL;

	if (evsel) {
		perf_evlist__add(mappings->evlist, evsel);
		perf_evlist__set_maps(mappings->evlist, cpus, threads);
	}
	perf_thread_map__put(threads);
	perf_cpu_map__put(cpus);
	if (!evsel)
		return -ENOMEM;
	if (perf_evlist__open(mappings->evlist) || perf_evlist__mmap(mappings->evlist, RING_PAGES))
		return -errno ?: -EIO;
	return 0;
}

int fst_mappings__new(const pid_t *tids, size_t nr_tids, struct fst_mappings **result)
{
	struct fst_mappings *mappings = calloc(1, sizeof(*mappings));
	const struct fst_mapping *items;
	int err;

	*result = mappings;
	if (mappings)
		mappings->evlist = perf_evlist__new();
	err = mappings && mappings->evlist ? open_events(mappings, tids, nr_tids) : -ENOMEM;
	if (err)
		return fst_error(err, "cannot follow the targets' mappings, to name their code: %s",
				 strerror(-err));
	/* Read /proc now, before the tasks can exit. */
	for (size_t i = 0; i < nr_tids; i++)
		fst_mappings__of(mappings, tids[i], tids[i], &items);
	return 0;
}

void fst_mappings__delete(struct fst_mappings *mappings)
{
	if (!mappings)
		return;
	fst_mappings__advance(mappings, UINT64_MAX);
	tdestroy(mappings->processes, delete_process);
	if (mappings->evlist) {
		perf_evlist__munmap(mappings->evlist);
		perf_evlist__close(mappings->evlist);
		/* Deleting an event does not release its maps. */
		perf_evlist__set_maps(mappings->evlist, NULL, NULL);
		perf_evlist__delete(mappings->evlist);
	}
	free(mappings->pending);
	free(mappings);
}
