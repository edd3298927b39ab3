/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Names the return addresses of --by caller. They are read long after the calls, when the process may
 * be gone, so this keeps the history of every target's mappings. Any thread may call these.
 */
#ifndef FST_CALLS_CALLER_NAMES_H
#define FST_CALLS_CALLER_NAMES_H

#include <sys/types.h>

#include "funcstat/measure/identity.h"

struct fst_caller_names;

int fst_caller_names__new(struct fst_caller_names **names);
void fst_caller_names__delete(struct fst_caller_names *names);
/* Forgets all, and then follows tasks as fst_mappings__new() does. */
int fst_caller_names__follow(struct fst_caller_names *names, const pid_t *tids, size_t nr);
/* In the program that the thread ran at a time of CLOCK_MONOTONIC. The answer never changes. */
struct fst_key fst_caller_names__key(struct fst_caller_names *names, pid_t tid, uint64_t time,
				     uint64_t address);

#endif
