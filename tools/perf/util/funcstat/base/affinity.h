/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a task to one CPU. */
#ifndef FST_AFFINITY_H
#define FST_AFFINITY_H

#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A pid of 0 is the caller. Unlike a cpu_set_t, the mask has room for any CPU. */
static inline bool fst_affinity__pin(pid_t pid, int cpu)
{
	unsigned long mask[cpu / 64 + 1];

	for (int i = 0; i <= cpu / 64; i++)
		mask[i] = i == cpu / 64 ? 1UL << cpu % 64 : 0;
	return !syscall(SYS_sched_setaffinity, pid, sizeof(mask), mask);
}

#endif
