// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/cpus.h"

#include <errno.h>
#include <stdio.h>

#include "funcstat/base/log.h"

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
