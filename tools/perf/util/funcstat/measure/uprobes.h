/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The probes in user code.
 *
 * All sites are one tracefs event, and all return probes another, unless some are to be taken out
 * apart. The BPF program is on a perf event of each that stays for the whole session. The kernel
 * puts breakpoints only in processes that have a perf event of their own for it, so further ones,
 * which children inherit, set the scope.
 */
#ifndef FST_UPROBES_H
#define FST_UPROBES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct fst_uprobes;

int fst_uprobes__new(struct fst_uprobes **uprobes);
void fst_uprobes__delete(struct fst_uprobes *uprobes);

struct fst_uprobe {
	int file_fd;
	uint64_t file_offset;
	uint64_t semaphore_offset;
	unsigned int index; /* in the BPF map of sites */
	uint64_t needed_by; /* the contexts with which it can be taken out apart; or 0 */
	bool with_return;
};

/* Returns a negative errno without a message. */
int fst_uprobes__define(struct fst_uprobes *uprobes, const struct fst_uprobe *probe);
/* The holder is a process of ours. It is probed too, and need not outlive this. */
int fst_uprobes__attach(struct fst_uprobes *uprobes, int program_fd, pid_t holder);

/* Probes a thread's process. A thread that has gone is no error. */
int fst_uprobes__cover_thread(struct fst_uprobes *uprobes, pid_t tid, bool inherit);
int fst_uprobes__cover_everyone(struct fst_uprobes *uprobes);
/* The two above place only what was out when this was last called. */
void fst_uprobes__end_covering(struct fst_uprobes *uprobes);
/* Takes out the breakpoints that only these contexts need, which is quick, unlike deleting. */
void fst_uprobes__uncover(struct fst_uprobes *uprobes, uint64_t contexts);

#endif
