/* SPDX-License-Identifier: GPL-2.0 */
/* What the rest of a process might do to a function that is innocent itself. */
#ifndef FST_HABITS_H
#define FST_HABITS_H

#include "funcstat/plan/planner.h"

/* Judged by the functions that the process's files import or, if static, contain. */
enum fst_habit {
	FST_HANDLES_SIGNALS = 1 << 0,
	FST_WALKS_OR_SWITCHES_STACKS = 1 << 1,
	FST_HAS_SIGNAL_STACKS = 1 << 2,
	FST_CANCELS_ANYWHERE = 1 << 3,
	FST_LOADS_CODE = 1 << 4,
	FST_RUNS_PROGRAMS = 1 << 5,
	FST_MAY_FILTER_CALLS = 1 << 6,
	FST_IS_UNKNOWN = 1 << 7, /* we cannot see all of its code */
};

/* The habits of the processes in which an image's code may run. */
unsigned int fst_planner__habits(struct fst_planner *planner, struct fst_image *image);
/* Why such a process might notice a return probe on any function, or NULL. */
const char *fst_planner__process_hazard(struct fst_planner *planner, struct fst_image *image);
/* Whether a target has a seccomp filter now that would see the return probe's system call. */
bool fst_planner__is_return_filtered(struct fst_planner *planner, struct fst_image *image);

/* seccomp.c */

/* Whether return probes make a system call that this kernel lets seccomp filters refuse. */
bool fst_seccomp__sees_return_probes(void);
/* Process 0 is this one, whose filter a command inherits. */
bool fst_seccomp__confines(pid_t pid);

#endif
