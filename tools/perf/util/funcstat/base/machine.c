// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "funcstat/base/machine.h"

/* x86 names its model. arm64 gives only the numbers of the maker and of the part. */
static void read_cpu_model(char *model, size_t size)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[256], name[128], maker[16] = "";

	if (!file)
		return;
	while (!*model && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "model name : %127[^\n]", name) == 1)
			snprintf(model, size, "%s", name);
		else if (sscanf(line, "CPU part : %15s", name) == 1)
			snprintf(model, size, "implementer %s, part %.15s", maker, name);
		else
			sscanf(line, "CPU implementer : %15s", maker);
	}
	fclose(file);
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
	read_cpu_model(machine->cpu, sizeof(machine->cpu));
}
