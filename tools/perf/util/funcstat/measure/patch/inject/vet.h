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

/* Each returns a reason that reads on from "it ", or NULL. */
const char *fst_vet__files(struct fst_vetted_files *known,
			   const struct fst_patched_process *process);
/* Threads of another process could not be stopped. */
const char *fst_vet__memory(const struct fst_patched_process *process);

/* Visits every process that /proc shows, until a visit returns non-zero. */
int fst_processes__visit(int (*visit)(pid_t pid, void *data), void *data);

#endif
