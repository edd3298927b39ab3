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
/* Calibration's child, whose calls count for nothing else. */
int fst_bpf_tasks__add_calibrator(struct fst_bpf *bpf, pid_t pid);
/*
 * Arms the chosen probes in one target, or with 0 in all, but for the translators and their
 * descendants.
 */
int fst_bpf_tasks__arm(struct fst_bpf *bpf, struct fst_uprobes *uprobes, pid_t tid,
		       const struct fst_pids *translators);
/* Ends all open calls as unfinished. The programs must no longer be active. */
int fst_bpf_tasks__finish_calls(struct fst_bpf *bpf);

#endif
