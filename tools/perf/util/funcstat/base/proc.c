// SPDX-License-Identifier: GPL-2.0
#include "funcstat/base/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool fst_proc__field(const char *path, const char *name, char value[static FST_PROC_VALUE_SIZE])
{
	FILE *file = fopen(path, "re");
	size_t length = strlen(name);
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(value, FST_PROC_VALUE_SIZE, file))
		found = !strncmp(value, name, length) &&
			value[length + strspn(value + length, " \t")] == ':';
	fclose(file);
	if (found)
		memmove(value, strchr(value, ':') + 1, strlen(strchr(value, ':')));
	return found;
}

bool fst_proc__status(pid_t pid, const char *name, char value[static FST_PROC_VALUE_SIZE])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return fst_proc__field(path, name, value);
}

long fst_proc__status_number(pid_t pid, const char *name)
{
	char value[FST_PROC_VALUE_SIZE];

	return fst_proc__status(pid, name, value) ? atol(strrchr(value, '\t') ?: value) : 0;
}
