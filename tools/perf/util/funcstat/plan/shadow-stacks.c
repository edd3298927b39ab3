// SPDX-License-Identifier: GPL-2.0
#include "funcstat/plan/shadow-stacks.h"

#include <string.h>

#include "funcstat/base/proc.h"

enum fst_shadow_stacks fst_shadow_stacks__find(const pid_t *pids, size_t nr_pids)
{
	char value[FST_PROC_VALUE_SIZE];

	/* The flag is set only if both the CPU and the kernel have them. */
	if (!fst_proc__field("/proc/cpuinfo", "flags", value) || !strstr(value, " user_shstk"))
		return FST_SHADOW_STACKS_ABSENT;
	for (size_t i = 0; i < nr_pids; i++) {
		if (fst_proc__status(pids[i], "x86_Thread_features", value) &&
		    strstr(value, "shstk"))
			return FST_SHADOW_STACKS_IN_USE;
	}
	return FST_SHADOW_STACKS_AVAILABLE;
}
