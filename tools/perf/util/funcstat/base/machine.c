// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "funcstat/base/machine.h"
#include "funcstat/base/proc.h"

/* x86 names its model. arm64 gives only the numbers of the maker and of the part. */
static void read_cpu_model(char model[static 128])
{
	char value[FST_PROC_VALUE_SIZE], maker[16] = "", part[16];

	if (fst_proc__field("/proc/cpuinfo", "model name", value) &&
	    sscanf(value, " %127[^\n]", model) == 1)
		return;
	if (fst_proc__field("/proc/cpuinfo", "CPU implementer", value))
		sscanf(value, "%15s", maker);
	if (fst_proc__field("/proc/cpuinfo", "CPU part", value) && sscanf(value, "%15s", part) == 1)
		sprintf(model, "implementer %s, part %s", maker, part);
}

void fst_machine__read(struct fst_machine *machine)
{
	struct utsname names;

	*machine = (struct fst_machine){ .nr_cpus = sysconf(_SC_NPROCESSORS_ONLN) };
	if (!uname(&names)) {
		snprintf(machine->host, sizeof(machine->host), "%s", names.nodename);
		snprintf(machine->kernel, sizeof(machine->kernel), "%s", names.release);
		snprintf(machine->arch, sizeof(machine->arch), "%s", names.machine);
	}
	read_cpu_model(machine->cpu);
}
