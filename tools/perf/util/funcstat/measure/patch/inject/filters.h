/* SPDX-License-Identifier: GPL-2.0 */
/* Runs a thread's seccomp filters on a system call, before the thread is made to try it. */
#ifndef FST_MEASURE_PATCH_FILTERS_H
#define FST_MEASURE_PATCH_FILTERS_H

#include <stdbool.h>
#include <sys/types.h>

#include "funcstat/base/seccomp.h"

struct fst_filters {
	struct sock_fprog *items;
	size_t nr;
};

/* The thread must be stopped under ptrace. -EACCES if what it allows cannot be known. */
int fst_filters__read(struct fst_filters *filters, pid_t tid, bool trusts_own);
bool fst_filters__allow(const struct fst_filters *filters, const struct seccomp_data *call);
void fst_filters__exit(struct fst_filters *filters);

#endif
