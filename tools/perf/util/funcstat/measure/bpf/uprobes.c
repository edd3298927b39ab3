// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/measure/bpf/tracefs-probes.h"
#include "funcstat/measure/bpf/uprobes.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/plan.h"
#include "state.h"

/* The kernel's own ENOTSUPP, which leaks out when it will not probe an instruction. */
#define KERNEL_ENOTSUPP 524

/* A perf event that keeps one program on a tracefs event. */
struct holder {
	int fd;
	pthread_t closer;
	bool has_closer;
};

/* Probes that go in and out together. The kernel does not let one event have both kinds. */
struct probe_event {
	char name[48];
	bool is_return;
	uint64_t needed_by;
	unsigned int group;
	int id;
	struct holder holders[FST_MAX_UPROBE_PROGRAMS];
	size_t nr_holders;
	bool is_idle_group;
	bool is_armed;
	bool is_chosen;
	int *task_fds; /* the perf events that arm it in the targets */
	size_t nr_task_fds;
	size_t nr_old_task_fds; /* to close once the new ones are in */
};

struct fst_uprobes {
	struct fst_tracefs_probes *tracefs;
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
	err = fst_tracefs_probes__new("uprobe_events", &(*uprobes)->tracefs);
	return err ? explain(err, "probe user code") : 0;
}

static void *close_holder(void *holder)
{
	close(((struct holder *)holder)->fd);
	return NULL;
}

#define for_each_holder(holder, event, uprobes)              \
	for_each_probe_event(event, uprobes)                 \
		for (struct holder *holder = event->holders; \
		     holder < event->holders + event->nr_holders; holder++)

/* Each close waits for several grace periods, and those that wait together share some. */
static void close_holders(struct fst_uprobes *uprobes)
{
	for_each_holder(holder, event, uprobes)
		holder->has_closer = !pthread_create(&holder->closer, NULL, close_holder, holder);
	for_each_holder(holder, event, uprobes) {
		if (holder->has_closer)
			pthread_join(holder->closer, NULL);
		else
			close_holder(holder);
	}
}

void fst_uprobes__delete(struct fst_uprobes *uprobes)
{
	if (!uprobes)
		return;
	fst_uprobes__disarm(uprobes, FST_ALL_CONTEXTS);
	close_holders(uprobes);
	fst_tracefs_probes__delete(uprobes->tracefs);
	free(uprobes->events);
	free(uprobes);
}

static struct probe_event *event_for(struct fst_uprobes *uprobes, bool is_return,
				     const struct fst_uprobe *probe)
{
	uint64_t needed_by = probe->needed_by ?: FST_ALL_CONTEXTS;
	struct probe_event *added;

	for_each_probe_event(event, uprobes) {
		/* The kernel does not place what is added to an event that is in use. */
		if (event->id || event->is_return != is_return || event->group != probe->group ||
		    (!probe->group && event->needed_by != needed_by))
			continue;
		event->needed_by |= needed_by;
		return event;
	}
	added = fst_array__push(uprobes->events, uprobes->nr_events);
	if (!added)
		return NULL;
	*added = (struct probe_event){ .is_return = is_return,
				       .needed_by = needed_by,
				       .group = probe->group,
				       .is_idle_group = probe->group };
	snprintf(added->name, sizeof(added->name), "%s", is_return ? "returns" : "sites");
	if (probe->group)
		snprintf(added->name, sizeof(added->name), "tail_%u", probe->group);
	else if (needed_by != FST_ALL_CONTEXTS)
		snprintf(strchr(added->name, '\0'), sizeof("_") + 16, "_%" PRIx64, needed_by);
	if (!probe->group && uprobes->events[0].id)
		snprintf(strchr(added->name, '\0'), sizeof("_late_") + 10, "_late_%u",
			 (unsigned int)uprobes->nr_events);
	return added;
}

/* The file is named by descriptor, since its path may be odd, gone or in another namespace. */
static int define(struct fst_uprobes *uprobes, bool is_return, const struct fst_uprobe *probe)
{
	struct probe_event *event = event_for(uprobes, is_return, probe);
	unsigned int number = (probe->index + 1) | (is_return ? FST_RETURN_OF_SITE : 0);
	char semaphore[24] = "";

	if (!event)
		return -ENOMEM;
	if (probe->semaphore_offset)
		snprintf(semaphore, sizeof(semaphore), "(0x%" PRIx64 ")", probe->semaphore_offset);
	return fst_tracefs_probes__add(uprobes->tracefs, is_return ? "r" : "p", event->name,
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
		.config = event->id,
		.disabled = 1,
		.inherit = inherit,
		/* A thread of ours never executes, so this only keeps the breakpoints out of perf. */
		.enable_on_exec = !tid,
	};

	/*
	 * This sample type stops the kernel from swapping a parent's events with its child's at a
	 * switch. After a swap, the child's exit takes the probes out of the parent.
	 */
	if (inherit)
		attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	return fst_perf_event__open(attr, tid, tid < 0 ? sched_getcpu() : -1, -1);
}

struct attachment {
	struct fst_uprobes *uprobes;
	const int *programs;
	size_t nr_programs;
	pid_t holder;
	int err;
};

static int attach_event(const struct attachment *attachment, struct probe_event *event)
{
	event->id = fst_tracefs_probes__id(attachment->uprobes->tracefs, event->name);
	if (event->id < 0)
		return event->id;
	for (size_t i = 0; i < attachment->nr_programs; i++) {
		int fd = open_event(event, attachment->holder, false);

		if (fd < 0)
			return fd;
		event->holders[event->nr_holders++].fd = fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, attachment->programs[i]))
			return -errno;
	}
	return 0;
}

static void *attach_events(void *data)
{
	struct attachment *attachment = data;

	for_each_probe_event(event, attachment->uprobes) {
		if (!event->id && !attachment->err)
			attachment->err = attach_event(attachment, event);
	}
	return NULL;
}

int fst_uprobes__attach(struct fst_uprobes *uprobes, const int *programs, size_t nr_programs,
			pid_t holder)
{
	struct attachment attachment = { uprobes, programs, nr_programs, holder, 0 };
	pthread_t thread;
	int err = 0;

	if (holder)
		attach_events(&attachment);
	else
		err = -(pthread_create(&thread, NULL, attach_events, &attachment) ?:
				pthread_join(thread, NULL));
	err = err ?: attachment.err;
	return err ? explain(err, "attach the probes") : 0;
}

void fst_uprobes__choose_all(struct fst_uprobes *uprobes)
{
	for_each_probe_event(event, uprobes)
		event->is_chosen = !event->is_armed && !event->is_idle_group;
}

void fst_uprobes__choose_group(struct fst_uprobes *uprobes, unsigned int group)
{
	for_each_probe_event(event, uprobes) {
		event->is_chosen = event->group == group && !event->is_armed;
		event->is_idle_group &= event->group != group;
	}
}

void fst_uprobes__choose_armed(struct fst_uprobes *uprobes, bool afresh)
{
	for_each_probe_event(event, uprobes) {
		event->is_chosen = event->is_armed;
		event->nr_old_task_fds = afresh ? event->nr_task_fds : 0;
	}
}

int fst_uprobes__arm_thread(struct fst_uprobes *uprobes, pid_t tid, bool inherit, bool with_groups)
{
	for_each_probe_event(event, uprobes) {
		int fd;

		if (!event->is_chosen || (event->group && !with_groups))
			continue;
		fd = open_event(event, tid, inherit);
		if (fd == -ESRCH)
			return 0;
		if (fd < 0)
			return explain(fd, "place the probes");
		if (fst_array__add(event->task_fds, event->nr_task_fds, fd)) {
			close(fd);
			return fst_error(-ENOMEM, "out of memory.");
		}
	}
	return 0;
}

int fst_uprobes__arm_everyone(struct fst_uprobes *uprobes)
{
	return fst_uprobes__arm_thread(uprobes, -1, false, true);
}

static void close_task_fds(struct probe_event *event, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		close(event->task_fds[i]);
	event->nr_task_fds -= nr;
	event->nr_old_task_fds = 0;
	if (event->nr_task_fds) {
		memmove(event->task_fds, event->task_fds + nr, event->nr_task_fds * sizeof(int));
		return;
	}
	free(event->task_fds);
	event->task_fds = NULL;
}

void fst_uprobes__end_arming(struct fst_uprobes *uprobes)
{
	for_each_probe_event(event, uprobes) {
		event->is_armed |= event->is_chosen;
		event->is_chosen = false;
		close_task_fds(event, event->nr_old_task_fds);
	}
}

static void take_out(struct probe_event *event)
{
	close_task_fds(event, event->nr_task_fds);
	event->is_armed = false;
}

static bool is_main(const struct probe_event *event)
{
	return !event->group && !event->is_return && event->needed_by == FST_ALL_CONTEXTS;
}

/*
 * On Linux 6.1 a probe cannot come out while a thread is held at it. The main event ends with the
 * translators' probes, so it goes last, and all else is out before their wait runs out.
 */
void fst_uprobes__disarm(struct fst_uprobes *uprobes, uint64_t contexts)
{
	for (int is_last = 0; is_last <= 1; is_last++) {
		for_each_probe_event(event, uprobes) {
			if (is_main(event) == is_last && !(event->needed_by & ~contexts))
				take_out(event);
		}
	}
}

void fst_uprobes__disarm_group(struct fst_uprobes *uprobes, unsigned int group)
{
	for_each_probe_event(event, uprobes) {
		if (event->group != group)
			continue;
		take_out(event);
		event->is_idle_group = true;
	}
}
