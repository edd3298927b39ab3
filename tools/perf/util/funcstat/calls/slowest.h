/* SPDX-License-Identifier: GPL-2.0 */
/* --slowest: follows the kernel's slots, and what each call's process had mapped at the time. */
#ifndef FST_CALLS_SLOWEST_H
#define FST_CALLS_SLOWEST_H

#include "funcstat/calls/unwind.h"
#include "funcstat/measure/bpf/call-reader.h"

struct fst_slow_entry {
	uint64_t rank; /* 0 for none */
	struct fst_slow_call copy;
	struct fst_identity id;
	struct fst_layout layout;
	struct fst_callers callers; /* after fst_slowest__finish() */
	struct fst_callers sleep_callers; /* likewise */
};

struct fst_slowest;

int fst_slowest__new(struct fst_call_reader *reader, struct fst_slowest **slowest);
void fst_slowest__delete(struct fst_slowest *slowest);

/* Before each run: the tasks that are its targets, or none for all. */
int fst_slowest__follow(struct fst_slowest *slowest, const pid_t *tids, size_t nr_tids);
/* A few times a second, and after each run. */
void fst_slowest__update(struct fst_slowest *slowest);
/*
 * Once: unwinds up to *nr of the calls, and gives them slowest first, and how many they are.
 * Returns 1 if they are certain to be the slowest, else 0.
 */
int fst_slowest__finish(struct fst_slowest *slowest, struct fst_slow_entry ***entries, size_t *nr);

#endif
