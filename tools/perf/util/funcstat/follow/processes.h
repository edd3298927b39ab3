/* SPDX-License-Identifier: GPL-2.0 */
/* The processes that are targets, and the relatives that a user may take for targets. */
#ifndef FST_FOLLOW_PROCESSES_H
#define FST_FOLLOW_PROCESSES_H

#include "funcstat/base/text.h"
#include "funcstat/measure/bpf/tasks.h"
#include "funcstat/measure/session.h"

/* Appends one running thread of each process that is a target. */
int fst_targets__list(struct fst_session *session, struct fst_pids *tids);
/*
 * Returns 1 while any target runs. `known` begins empty and keeps the last list, which is renewed
 * only once all of those have ended.
 */
int fst_targets__any(struct fst_session *session, struct fst_pids *known);

/* Makes targets of all that descend from the processes, which are targets, and appends them. */
int fst_targets__add_descendants(struct fst_session *session, struct fst_pids *processes);

/* Before the processes become targets: names the children that they have, which will not be. */
int fst_targets__warn_of_children(const pid_t *pids, size_t nr, struct fst_strings *warnings);
/* Once the command or the processes of -p have ended: names the targets that have not. */
int fst_targets__warn_of_survivors(struct fst_session *session, struct fst_strings *warnings);

/* "12 (name)". Returned by value, so that `.text` can go straight into a printf. */
struct fst_process_title {
	char text[64];
};

struct fst_process_title fst_process__title(pid_t tid);

#endif
