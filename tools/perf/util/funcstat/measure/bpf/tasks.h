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

static inline bool fst_pids__has(const struct fst_pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->nr; i++) {
		if (pids->items[i] == pid)
			return true;
	}
	return false;
}

int fst_bpf_tasks__add(struct fst_bpf *bpf, pid_t pid, enum fst_follow how);
/* The rehearsal's child, whose calls count for calibration alone. */
int fst_bpf_tasks__add_calibrator(struct fst_bpf *bpf, pid_t pid);
/*
 * Places the chosen probes in one target, or with 0 in all, but for the translators and their
 * descendants.
 */
int fst_bpf_tasks__cover(struct fst_bpf *bpf, struct fst_uprobes *uprobes, pid_t tid,
			 const struct fst_pids *translators);
/* Ends all open calls as unfinished. The engine must no longer be active. */
int fst_bpf_tasks__finish_calls(struct fst_bpf *bpf);

#endif
