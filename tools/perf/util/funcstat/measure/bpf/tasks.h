/* SPDX-License-Identifier: GPL-2.0 */
/* The tasks whose calls count. The BPF code keeps the list, and adds children to it by itself. */
#ifndef FST_MEASURE_BPF_TASKS_H
#define FST_MEASURE_BPF_TASKS_H

#include "funcstat/measure/bpf/object.h"
#include "funcstat/measure/bpf/uprobes.h"

struct fst_pids {
	pid_t *items;
	size_t nr;
};

int fst_bpf_tasks__add(struct fst_bpf *bpf, pid_t pid, enum fst_follow how);
/* A process, as FST_FOLLOW_PROCESS, but one that has gone is no error. */
int fst_bpf_tasks__add_if_alive(struct fst_bpf *bpf, pid_t pid);
/* Calibration's child, whose calls count for nothing else. */
int fst_bpf_tasks__add_calibrator(struct fst_bpf *bpf, pid_t pid);
/*
 * Arms the chosen probes in one target, or with 0 in all, but for the translators and their
 * descendants.
 */
int fst_bpf_tasks__arm(struct fst_bpf *bpf, struct fst_uprobes *uprobes, pid_t tid,
		       const struct fst_pids *translators);
/* Marks a process's threads as having uprobes in place of patches. */
int fst_bpf_tasks__mark_unpatched(struct fst_bpf *bpf, pid_t pid);
/* Appends the threads that are running a target's code. */
int fst_bpf_tasks__list(struct fst_bpf *bpf, struct fst_pids *tids);
/* Appends the threads that are running a target's code, and may have patches. */
int fst_bpf_tasks__list_patchable(struct fst_bpf *bpf, const struct fst_pids *translators,
				  struct fst_pids *tids);
/* Appends the threads that have never begun a call. */
int fst_bpf_tasks__list_idle(struct fst_bpf *bpf, struct fst_pids *tids);
/* Ends all open calls as unfinished. The programs must no longer be active. */
int fst_bpf_tasks__finish_calls(struct fst_bpf *bpf);

#endif
