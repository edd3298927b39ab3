/* SPDX-License-Identifier: GPL-2.0 */
/* Attachments of programs to kernel functions and tracepoints, and what the kernel skipped. */
#ifndef FST_MEASURE_BPF_LINKS_H
#define FST_MEASURE_BPF_LINKS_H

#include <stddef.h>
#include <stdint.h>

#include "funcstat/limits.h"

/* All zeros is the empty set. */
struct fst_links {
	int *fds;
	size_t nr;
};

/* Takes over a descriptor. A negative one is an error, and is returned. */
int fst_links__add(struct fst_links *links, int fd);
/* Runs a program at every hit of an event of tracefs, on all CPUs. */
int fst_links__add_event(struct fst_links *links, int program, int event_id, uint64_t cookie);
/* Detaches, the newest first, until only `keep` are left. */
void fst_links__truncate(struct fst_links *links, size_t keep);

/* How often a program was not run because one was running already. 0 for a negative descriptor. */
uint64_t fst_program__misses(int program);

#define FST_SKIPPED_WHILE_BUSY \
	"a BPF program or a BPF system call was in progress, or preempted, on that CPU"

/* Counters of skipped hits, of which only differences matter. Each reading has the same ones. */
struct fst_skips {
	struct fst_skip {
		int64_t count;
		const char *subject;
		const char *reason;
	} items[2 * FST_MAX_PAIRS + 4];
	size_t nr;
};

static inline void fst_skips__add(struct fst_skips *skips, uint64_t count, const char *subject,
				  const char *reason)
{
	skips->items[skips->nr++] = (struct fst_skip){ (int64_t)count, subject, reason };
}

#endif
