// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/definitions.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/uprobes.h"
#include "funcstat/plan/plan.h"
#include "shared.h"

/* The kernel's own ENOTSUPP, which leaks out when it will not probe an instruction. */
#define KERNEL_ENOTSUPP 524

/* Probes that go in and out together. The kernel does not let one event have both kinds. */
struct probe_event {
	char name[32];
	bool is_return;
	uint64_t needed_by;
	int id;
	int program_holder;
	bool is_in;
	int *covers;
	size_t nr_covers;
	pthread_t closer;
	bool has_closer;
};

struct fst_uprobes {
	struct fst_definitions *definitions;
	struct probe_event *events;
	size_t nr_events;
};

#define for_each_probe_event(event, uprobes)                \
	for (struct probe_event *event = (uprobes)->events; \
	     event && event < (uprobes)->events + (uprobes)->nr_events; event++)

static int explain(int err, const char *action)
{
	if (err == -KERNEL_ENOTSUPP || err == -ENOEXEC)
		return fst_error(
			err,
			"cannot %s: this kernel refuses to probe one of the instructions.\n"
			"`perf funcstat list` shows the sites; try the functions one by one.",
			action);
	if (err == -EMFILE)
		return fst_error(
			err,
			"cannot %s: out of file descriptors, of which each thread takes two.\n"
			"Raise the hard limit (ulimit -Hn), or choose threads with -t.",
			action);
	return fst_feature__require(FST_FEATURE_UPROBES, action) ?:
		       fst_error(err, "cannot %s: %s.", action, strerror(-err));
}

int fst_uprobes__new(struct fst_uprobes **uprobes)
{
	int err;

	*uprobes = calloc(1, sizeof(**uprobes));
	if (!*uprobes)
		return fst_error(-ENOMEM, "out of memory.");
	fst_fd_limit__raise();
	err = fst_definitions__new("uprobe_events", &(*uprobes)->definitions);
	return err ? explain(err, "probe user code") : 0;
}

static void *close_holder(void *fd)
{
	if (*(int *)fd >= 0)
		close(*(int *)fd);
	return NULL;
}

/* Each close waits for several grace periods, and those that wait together share some. */
static void close_holders(struct fst_uprobes *uprobes)
{
	for_each_probe_event(event, uprobes)
		event->has_closer =
			event > uprobes->events &&
			!pthread_create(&event->closer, NULL, close_holder, &event->program_holder);
	for_each_probe_event(event, uprobes) {
		if (event->has_closer)
			pthread_join(event->closer, NULL);
		else
			close_holder(&event->program_holder);
	}
}

void fst_uprobes__delete(struct fst_uprobes *uprobes)
{
	if (!uprobes)
		return;
	fst_uprobes__uncover(uprobes, FST_ALL_CONTEXTS);
	close_holders(uprobes);
	fst_definitions__delete(uprobes->definitions);
	free(uprobes->events);
	free(uprobes);
}

static struct probe_event *event_for(struct fst_uprobes *uprobes, bool is_return,
				     uint64_t needed_by)
{
	struct probe_event *added;

	for_each_probe_event(event, uprobes) {
		if (event->is_return == is_return && event->needed_by == needed_by)
			return event;
	}
	added = fst_array__push(uprobes->events, uprobes->nr_events);
	if (!added)
		return NULL;
	*added = (struct probe_event){ .is_return = is_return,
				       .needed_by = needed_by,
				       .program_holder = -1 };
	snprintf(added->name, sizeof(added->name), "%s", is_return ? "returns" : "sites");
	if (needed_by != FST_ALL_CONTEXTS)
		snprintf(strchr(added->name, '\0'), sizeof("_") + 16, "_%" PRIx64, needed_by);
	return added;
}

/* The file is named by descriptor, since its path may be odd, gone or in another namespace. */
static int define(struct fst_uprobes *uprobes, bool is_return, const struct fst_uprobe *probe)
{
	struct probe_event *event =
		event_for(uprobes, is_return, probe->needed_by ?: FST_ALL_CONTEXTS);
	unsigned int number = (probe->index + 1) | (is_return ? FST_RETURN_OF_SITE : 0);
	char semaphore[24] = "";

	if (!event)
		return -ENOMEM;
	if (probe->semaphore_offset)
		snprintf(semaphore, sizeof(semaphore), "(0x%" PRIx64 ")", probe->semaphore_offset);
	return fst_definitions__add(uprobes->definitions, is_return ? "r" : "p", event->name,
				    "/proc/self/fd/%d:0x%" PRIx64 "%s site=\\%u:u32",
				    probe->file_fd, probe->file_offset, semaphore, number);
}

int fst_uprobes__define(struct fst_uprobes *uprobes, const struct fst_uprobe *probe)
{
	int err = define(uprobes, false, probe);

	return !err && probe->with_return ? define(uprobes, true, probe) : err;
}

static int open_event(const struct probe_event *event, pid_t tid, bool inherit)
{
	/* It is never enabled: it only has to exist. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = event->id,
		.disabled = 1,
		.inherit = inherit,
	};
	int cpu = tid < 0 ? sched_getcpu() : -1;
	int fd;

	/*
	 * This sample type stops the kernel from swapping a parent's events with its child's at a
	 * switch. After a swap, the child's exit takes the probes out of the parent.
	 */
	if (inherit)
		attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int attach(struct fst_uprobes *uprobes, struct probe_event *event, int program_fd,
		  pid_t holder)
{
	int fd;

	event->id = fst_definitions__id(uprobes->definitions, event->name);
	if (event->id < 0)
		return event->id;
	fd = open_event(event, holder, false);
	if (fd < 0)
		return fd;
	event->program_holder = fd;
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -errno : 0;
}

int fst_uprobes__attach(struct fst_uprobes *uprobes, int program_fd, pid_t holder)
{
	for_each_probe_event(event, uprobes) {
		int err = attach(uprobes, event, program_fd, holder);

		if (err)
			return explain(err, "attach the probes");
	}
	return 0;
}

int fst_uprobes__cover_thread(struct fst_uprobes *uprobes, pid_t tid, bool inherit)
{
	for_each_probe_event(event, uprobes) {
		int fd, *cover;

		if (event->is_in)
			continue;
		fd = open_event(event, tid, inherit);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0)
			return explain(fd, "place the probes");
		cover = fst_array__push(event->covers, event->nr_covers);
		if (!cover) {
			close(fd);
			return fst_error(-ENOMEM, "out of memory.");
		}
		*cover = fd;
	}
	return 0;
}

int fst_uprobes__cover_everyone(struct fst_uprobes *uprobes)
{
	return fst_uprobes__cover_thread(uprobes, -1, false);
}

void fst_uprobes__end_covering(struct fst_uprobes *uprobes)
{
	for_each_probe_event(event, uprobes)
		event->is_in = true;
}

void fst_uprobes__uncover(struct fst_uprobes *uprobes, uint64_t contexts)
{
	for_each_probe_event(event, uprobes) {
		if (event->needed_by & ~contexts)
			continue;
		for (size_t i = 0; i < event->nr_covers; i++)
			close(event->covers[i]);
		free(event->covers);
		event->covers = NULL;
		event->nr_covers = 0;
		event->is_in = false;
	}
}
