/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells of a writer to a probed file. A read lease holds the writer's open() until we let go. Where
 * there can be none, as on another user's file without CAP_LEASE, inotify tells of the first write.
 */
#ifndef FST_MEASURE_BPF_LEASES_H
#define FST_MEASURE_BPF_LEASES_H

#include "funcstat/plan/plan.h"

struct fst_leases {
	struct fst_lease {
		const struct fst_object *object; /* NULL once it has been let go */
		int watch; /* inotify's, or 0 with a lease */
		bool was_written;
	} * items;
	size_t nr;
	int signal_fd; /* either is readable when there may be a writer */
	int inotify_fd;
	pid_t owner; /* the thread that gets the signal */
};

/* The calling thread gets the kernel's SIGIO, and must have it blocked. */
int fst_leases__init(struct fst_leases *leases, const struct fst_plan *plan);
int fst_leases__add(struct fst_leases *leases, const struct fst_plan *plan);
void fst_leases__exit(struct fst_leases *leases);
/* A file that has a writer, or NULL. */
struct fst_lease *fst_leases__next_broken(struct fst_leases *leases);
void fst_lease__let_go(struct fst_lease *lease);

#endif
