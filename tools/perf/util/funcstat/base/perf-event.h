/* SPDX-License-Identifier: GPL-2.0 */
/* perf_event_open(), for the events that are ours and not in the user's evlist. */
#ifndef FST_PERF_EVENT_H
#define FST_PERF_EVENT_H

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sets attr.size. Returns a close-on-exec descriptor, or a negative errno. */
static inline int fst_perf_event__open(struct perf_event_attr attr, pid_t pid, int cpu,
				       int group_fd)
{
	int fd;

	attr.size = sizeof(attr);
	fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

#endif
