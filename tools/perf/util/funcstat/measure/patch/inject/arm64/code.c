// SPDX-License-Identifier: GPL-2.0
/* The kernel cleans the caches as /proc/PID/mem is written, and a stopped thread fetches afresh. */
#include "funcstat/measure/patch/inject/code.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Only smaps shows BTI. It is slow, so the reading stops at the mapping. */
int fst_tracee__code_guards(const struct fst_tracee *tracee, uint64_t address)
{
	bool is_inside = false;
	int guards = -ENOENT;
	char path[32], *line = NULL;
	size_t size = 0;
	FILE *smaps;

	if (!(getauxval(AT_HWCAP2) & HWCAP2_BTI))
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/smaps", tracee->tid);
	smaps = fopen(path, "re");
	if (!smaps)
		return -errno;
	while (guards < 0 && getline(&line, &size, smaps) > 0) {
		struct fst_range range;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64, &range.start, &range.end) == 2)
			is_inside = fst_range__holds(&range, address);
		else if (is_inside && !strncmp(line, "VmFlags:", strlen("VmFlags:")))
			guards = strstr(line, " bt ") ? PROT_BTI : 0;
	}
	free(line);
	fclose(smaps);
	return guards == -ENOENT ? 0 : guards;
}

/* A window is one instruction, so no thread is ever inside one. */
int fst_tracee__move_threads(struct fst_tracee *tracee __attribute__((unused)),
			     const struct fst_maps *maps __attribute__((unused)),
			     uint64_t (*move)(uint64_t ip, const void *data)
				     __attribute__((unused)),
			     const void *data __attribute__((unused)))
{
	return 0;
}
