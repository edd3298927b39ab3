// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into perf, this plays an Intel PMU. It refuses what the driver would, and opens a
 * software event in place of each hardware one, so that counts are known:
 *
 *	cycles, cache-misses and raw event PMU_CLOCK (0xee)	nanoseconds
 *	branches						nothing
 *	any other						page faults
 *
 * PMU_COUNTERS is how many events fit in a group, besides those with a fixed counter. PMU_LACKS is
 * the code of an event that it does not have. CPU number PMU_OFFLINE is offline until a file named
 * `online` exists, and has a core type whose events are not these.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SLOTS 0x400
#define NR_FDS (1 << 20)

static struct group {
	unsigned char counters;
	bool has_slots;
} groups[NR_FDS];

static long setting(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 0) : otherwise;
}

static long refuse(int error)
{
	errno = error;
	return -1;
}

static bool is_raw(const struct perf_event_attr *attr, unsigned long code)
{
	return attr->type == PERF_TYPE_RAW && attr->config == code;
}

static bool is_generic(const struct perf_event_attr *attr, unsigned int code)
{
	return attr->type == PERF_TYPE_HARDWARE && (unsigned int)attr->config == code;
}

static bool is_topdown_metric(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW && (attr->config & 0xf8ff) == 0x8000;
}

static bool needs_counter(const struct perf_event_attr *attr)
{
	return !is_topdown_metric(attr) && !is_raw(attr, SLOTS) && !is_raw(attr, 0x3c) &&
	       !is_raw(attr, 0xc0) && !is_raw(attr, 0x300);
}

static unsigned long stand_in_for(const struct perf_event_attr *attr)
{
	if (is_generic(attr, PERF_COUNT_HW_CPU_CYCLES) ||
	    is_generic(attr, PERF_COUNT_HW_CACHE_MISSES) ||
	    is_raw(attr, setting("PMU_CLOCK", 0xee)))
		return PERF_COUNT_SW_CPU_CLOCK;
	if (is_generic(attr, PERF_COUNT_HW_BRANCH_INSTRUCTIONS))
		return PERF_COUNT_SW_DUMMY;
	return PERF_COUNT_SW_PAGE_FAULTS;
}

static long open_event(long (*next)(long, ...), const struct perf_event_attr *attr, int pid,
		       int cpu, int leader, long flags)
{
	bool is_late_cpu = cpu == setting("PMU_OFFLINE", -2);
	struct group group = leader < 0 ? (struct group){} : groups[leader];
	struct perf_event_attr opened = *attr;
	long fd;

	if (is_late_cpu && access("online", F_OK))
		return refuse(ENODEV);
	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	    attr->type == PERF_TYPE_RAW) {
		if (is_late_cpu || is_raw(attr, setting("PMU_LACKS", -1)))
			return refuse(ENOENT);
		group.counters += needs_counter(attr);
		group.has_slots |= leader < 0 && is_raw(attr, SLOTS);
		if (group.counters > setting("PMU_COUNTERS", 8) ||
		    (is_topdown_metric(attr) && !group.has_slots))
			return refuse(EINVAL);
		opened.type = PERF_TYPE_SOFTWARE;
		opened.config = stand_in_for(attr);
		opened.config1 = opened.config2 = 0;
	}
	fd = next(SYS_perf_event_open, &opened, pid, cpu, leader, flags);
	if (fd >= 0)
		groups[leader < 0 ? fd : leader] = group;
	return fd;
}

long syscall(long number, ...)
{
	static long (*next)(long, ...);
	va_list rest;
	long a[6];

	next = next ?: dlsym(RTLD_NEXT, "syscall");
	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_perf_event_open)
		return open_event(next, (void *)a[0], a[1], a[2], a[3], a[4]);
	return next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* libperf does not look under SYSFS_PATH for this one. */
FILE *fopen64(const char *path, const char *mode)
{
	FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
	bool is_made_up = getenv("PMU_OFFLINE") && !strcmp(path, "/sys/devices/system/cpu/online");

	return next(is_made_up ? path + 1 : path, mode);
}
