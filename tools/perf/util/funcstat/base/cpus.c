// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/cpus.h"

#include <api/fs/fs.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "funcstat/base/log.h"

#define MAX_CORE_TYPES 8

int fst_cpus__nr_ids(void)
{
	FILE *file = fopen("/sys/devices/system/cpu/possible", "re");
	int cpu, last = -1;

	while (file && fscanf(file, "%d%*c", &cpu) == 1)
		last = cpu;
	if (file)
		fclose(file);
	return last < 0 ? fst_error(-ENOENT, "cannot list the CPUs. Is /sys mounted?") : last + 1;
}

static void mark_listed(const char *path, unsigned char *types, int nr_cpus, int type)
{
	FILE *file = fopen(path, "re");
	unsigned int first, last;

	while (file && fscanf(file, "%u", &first) == 1) {
		if (fscanf(file, "-%u", &last) != 1)
			last = first;
		for (unsigned int cpu = first; cpu <= last && cpu < (unsigned int)nr_cpus; cpu++)
			types[cpu] = type;
		fgetc(file);
	}
	if (file)
		fclose(file);
}

/* As in perf, a core type is a PMU that has a list of `cpus`. */
int fst_cpus__core_types(unsigned char *types, int nr_cpus)
{
	char pattern[PATH_MAX];
	glob_t lists = {};
	int nr = 0;

	snprintf(pattern, sizeof(pattern), "%s/bus/event_source/devices/*/cpus",
		 sysfs__mountpoint() ?: "/sys");
	if (!glob(pattern, 0, NULL, &lists))
		nr = MIN(lists.gl_pathc, MAX_CORE_TYPES);
	if (types)
		memset(types, 0, nr_cpus);
	for (int type = 1; types && type < nr; type++)
		mark_listed(lists.gl_pathv[type], types, nr_cpus, type);
	globfree(&lists);
	return MAX(nr, 1);
}
