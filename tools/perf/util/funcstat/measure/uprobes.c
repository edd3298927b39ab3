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

#include "bpf-pmu.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/definitions.h"
#include "funcstat/measure/features.h"
#include "funcstat/measure/uprobes.h"
#include "shared.h"

/* The kernel's own ENOTSUPP, which leaks out when it will not probe an instruction. */
#define KERNEL_ENOTSUPP 524

/* The kernel does not let one event have both kinds of probe. */
enum {
	SITES,
	RETURNS,
	NR_EVENTS
};

static const char *const event_names[NR_EVENTS] = { "sites", "returns" };

struct fst_uprobes {
	struct fst_definitions *definitions;
	bool defined[NR_EVENTS];
	int ids[NR_EVENTS];
	int program_holders[NR_EVENTS];
	int *covers;
	size_t nr_covers;
};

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
	for (int i = 0; i < NR_EVENTS; i++)
		(*uprobes)->program_holders[i] = -1;
	bpf_pmu__raise_fd_limit();
	err = fst_definitions__new("uprobe_events", &(*uprobes)->definitions);
	return err ? explain(err, "probe user code") : 0;
}

static void *close_holder(void *fd)
{
	if (*(int *)fd >= 0)
		close(*(int *)fd);
	return NULL;
}

/* Each close waits for several grace periods, and two that wait together share some. */
static void close_holders(struct fst_uprobes *uprobes)
{
	int *holders = uprobes->program_holders;
	pthread_t thread;
	bool in_parallel = holders[RETURNS] >= 0 &&
			   !pthread_create(&thread, NULL, close_holder, &holders[RETURNS]);

	close_holder(&holders[SITES]);
	if (in_parallel)
		pthread_join(thread, NULL);
	else
		close_holder(&holders[RETURNS]);
}

void fst_uprobes__delete(struct fst_uprobes *uprobes)
{
	if (!uprobes)
		return;
	fst_uprobes__uncover(uprobes);
	close_holders(uprobes);
	fst_definitions__delete(uprobes->definitions);
	free(uprobes);
}

/* The file is named by descriptor, since its path may be odd, gone or in another namespace. */
static int define(struct fst_uprobes *uprobes, int event, const struct fst_uprobe *probe)
{
	unsigned int number = (probe->index + 1) | (event == RETURNS ? FST_RETURN_OF_SITE : 0);
	char semaphore[24] = "";

	if (probe->semaphore_offset)
		snprintf(semaphore, sizeof(semaphore), "(0x%" PRIx64 ")", probe->semaphore_offset);
	uprobes->defined[event] = true;
	return fst_definitions__add(uprobes->definitions, event == RETURNS ? "r" : "p",
				    event_names[event],
				    "/proc/self/fd/%d:0x%" PRIx64 "%s site=\\%u:u32",
				    probe->file_fd, probe->file_offset, semaphore, number);
}

int fst_uprobes__define(struct fst_uprobes *uprobes, const struct fst_uprobe *probe)
{
	int err = define(uprobes, SITES, probe);

	return !err && probe->with_return ? define(uprobes, RETURNS, probe) : err;
}

static int open_event(const struct fst_uprobes *uprobes, int event, pid_t tid, bool inherit)
{
	/* It is never enabled: it only has to exist. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = uprobes->ids[event],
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

static int attach(struct fst_uprobes *uprobes, int event, int program_fd, pid_t holder)
{
	int fd;

	uprobes->ids[event] = fst_definitions__id(uprobes->definitions, event_names[event]);
	if (uprobes->ids[event] < 0)
		return uprobes->ids[event];
	fd = open_event(uprobes, event, holder, false);
	if (fd < 0)
		return fd;
	uprobes->program_holders[event] = fd;
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -errno : 0;
}

int fst_uprobes__attach(struct fst_uprobes *uprobes, int program_fd, pid_t holder)
{
	for (int event = 0; event < NR_EVENTS; event++) {
		int err = uprobes->defined[event] ? attach(uprobes, event, program_fd, holder) : 0;

		if (err)
			return explain(err, "attach the probes");
	}
	return 0;
}

int fst_uprobes__cover_thread(struct fst_uprobes *uprobes, pid_t tid, bool inherit)
{
	for (int event = 0; event < NR_EVENTS; event++) {
		int fd, *cover;

		if (!uprobes->defined[event])
			continue;
		fd = open_event(uprobes, event, tid, inherit);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0)
			return explain(fd, "place the probes");
		cover = fst_array__push(uprobes->covers, uprobes->nr_covers);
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

void fst_uprobes__uncover(struct fst_uprobes *uprobes)
{
	for (size_t i = 0; i < uprobes->nr_covers; i++)
		close(uprobes->covers[i]);
	free(uprobes->covers);
	uprobes->covers = NULL;
	uprobes->nr_covers = 0;
}
