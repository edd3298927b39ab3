/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The probes in user code.
 *
 * All sites are one tracefs event, and all return probes another, unless some are to be taken out
 * apart. The BPF programs are on perf events of each that stay for the whole session. The kernel
 * puts breakpoints only in processes that have a perf event of their own for it, so further ones,
 * which children inherit, set the scope.
 */
#ifndef FST_MEASURE_BPF_UPROBES_H
#define FST_MEASURE_BPF_UPROBES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FST_MAX_UPROBE_PROGRAMS 3

struct fst_uprobes;

int fst_uprobes__new(struct fst_uprobes **uprobes);
void fst_uprobes__delete(struct fst_uprobes *uprobes);

struct fst_uprobe {
	int file_fd;
	uint64_t file_offset;
	uint64_t semaphore_offset;
	unsigned int index; /* in the BPF map of sites */
	uint64_t needed_by; /* the contexts with which it can be taken out apart; or 0 */
	unsigned int group; /* with which it is armed and disarmed; or 0 */
	bool with_return;
};

/* Returns a negative errno without a message. */
int fst_uprobes__define(struct fst_uprobes *uprobes, const struct fst_uprobe *probe);
/*
 * Attaches to what has been defined since the last call. The holder is a task of ours, or 0 for a
 * thread of this call's own. It is probed too, and need not outlive this.
 */
int fst_uprobes__attach(struct fst_uprobes *uprobes, const int *programs, size_t nr_programs,
			pid_t holder);

/* To arm probes: choose them with one of these three, arm each target, and end. */

/* All that are not armed, but for idle tail groups. */
void fst_uprobes__choose_all(struct fst_uprobes *uprobes);
/* A tail group, which is then no longer idle. It is chosen unless it is armed. */
void fst_uprobes__choose_group(struct fst_uprobes *uprobes, unsigned int group);
/* All that are armed. If afresh, the end disarms them in every process that was not armed again. */
void fst_uprobes__choose_armed(struct fst_uprobes *uprobes, bool afresh);

/* Probes a thread's process. A thread that has gone is no error. */
int fst_uprobes__arm_thread(struct fst_uprobes *uprobes, pid_t tid, bool inherit, bool with_groups);
int fst_uprobes__arm_everyone(struct fst_uprobes *uprobes);
void fst_uprobes__end_arming(struct fst_uprobes *uprobes);

/* Takes out the breakpoints that only these contexts need, which is quick, unlike deleting. */
void fst_uprobes__disarm(struct fst_uprobes *uprobes, uint64_t contexts);
void fst_uprobes__disarm_group(struct fst_uprobes *uprobes, unsigned int group);

#endif
