/* SPDX-License-Identifier: GPL-2.0 */
/* Checks that the probes on functions' entries are really in the targets' memory. */
#ifndef FST_FOLLOW_PRESENCE_H
#define FST_FOLLOW_PRESENCE_H

#include "funcstat/measure/bpf/object.h"

/* Set the first, and zero the rest. */
struct fst_presence {
	struct fst_session *session;
	const struct fst_function *watched[FST_NR_WATCHED_ENTRIES];
	struct fst_strings files; /* that have a warning */
	struct fst_strings warnings;
};

enum fst_moment {
	FST_BEFORE_PROBES, /* refuses code that differs from the file's, which a uprobe would corrupt */
	FST_AFTER_START,
	FST_LATER, /* only while all probes are in */
};

int fst_presence__check(struct fst_presence *presence, const pid_t *tids, size_t nr,
			enum fst_moment moment);
/* Between these two, BPF checks each process's executable as it exits, where the kernel allows. */
void fst_presence__watch_exits(struct fst_presence *presence);
int fst_presence__unwatch_exits(struct fst_presence *presence);
void fst_presence__exit(struct fst_presence *presence);

#endif
