/* SPDX-License-Identifier: GPL-2.0 */
/* Looks at a running process for reasons not to patch it. Nothing here logs. */
#ifndef FST_MEASURE_PATCH_VET_H
#define FST_MEASURE_PATCH_VET_H

#include "funcstat/measure/patch/inject/install.h"

/* The hazards of the files that have been looked at. All zeros is none. */
struct fst_vetted_files {
	struct fst_vetted_file *items;
	size_t nr;
};

/* A set of enum fst_hazard. */
unsigned int fst_vet__files(struct fst_vetted_files *known,
			    const struct fst_patched_process *process);
/* Whether the hooks' memory would count against a limit of the process. */
bool fst_vet__limits_memory(pid_t pid);

/* The last pid that the kernel has handed out, or 0. */
pid_t fst_processes__last_pid(void);
/*
 * Whether another process, whose threads we would not stop, has the same address space. With
 * `after`, from fst_processes__last_pid(), only those that have started since need be looked at.
 */
bool fst_vet__shares_memory(const struct fst_tracee *tracee, pid_t after);

/* Visits every process that /proc shows, until a visit returns non-zero. */
int fst_processes__visit(int (*visit)(pid_t pid, void *data), void *data);

#endif
