/* SPDX-License-Identifier: GPL-2.0 */
/* Puts a patch plan into one process, and takes it out. Nothing here logs. */
#ifndef FST_MEASURE_PATCH_INSTALL_H
#define FST_MEASURE_PATCH_INSTALL_H

#include "funcstat/measure/patch/inject/syscalls.h"
#include "funcstat/plan/patch/patch.h"

#define FST_RUNTIME_NAME "perf-funcstat-hooks"

/* What each process maps; see hooks/runtime.h. Sizes are whole pages. */
struct fst_payload {
	const struct fst_patch_plan *plan;
	int published_fd;
	int runtime_fd;
	int arena_fd;
	int traced_fd; /* not mapped: a ring buffer of threads that another tracer has stopped */
	int argument_fd; /* nor this: on arm64, an iterator that shows a thread's last system call; else -1 */
	size_t runtime_size;
	size_t arena_size;
	/* These are for hooks/counters.h. */
	size_t counts_size; /* or 0 */
	int counts_fd;
	size_t nr_events; /* that have a page, on all CPUs */
	const int *
		event_fds; /* negative for one that is not open; NULL if no process may use rdpmc */
	ino_t runtime_inode;
	bool trusts_own_filters; /* the targets descend from perf */
};

/* The permit and the events' pages. */
static inline size_t fst_payload__rdpmc_size(const struct fst_payload *payload)
{
	return payload->nr_events ? (1 + payload->nr_events) * FST_EVENT_PAGE_SIZE : 0;
}

static inline size_t fst_payload__size(const struct fst_payload *payload)
{
	return FST_RUNTIME_OFFSET + payload->runtime_size + payload->arena_size +
	       payload->counts_size + fst_payload__rdpmc_size(payload);
}

/* One mapping of a file that has patches. */
struct fst_instance {
	const struct fst_patched_file *file;
	uint64_t bias;
	uint64_t block; /* 0 if it has none yet */
	bool is_patched;
	bool is_exposed; /* its patched pages are read-only again, as after the loader turns BTI on */
};

struct fst_patched_process {
	const struct fst_payload *payload;
	struct fst_tracee tracee;
	struct fst_maps maps;
	uint64_t runtime; /* or 0 */
	struct fst_installed installed[FST_MAX_INSTALLED];
	struct fst_instance *instances;
	size_t nr_instances;
	struct fst_syscalls calls;
	bool may_use_rdpmc;
	const char *reason; /* for the last failure, reading on from "it "; or NULL */
};

/* survey.c */

/* Finds the runtime and the instances. It needs no stop, but only then is the answer lasting. */
int fst_patched_process__survey(struct fst_patched_process *process);
void fst_patched_process__exit(struct fst_patched_process *process);
/* Whether a measured function is mapped, and some file lacks its patches. */
bool fst_patched_process__needs_patches(const struct fst_patched_process *process);
bool fst_patched_process__has_patches(const struct fst_patched_process *process);
/* Whether the edit's bytes are in the process. */
bool fst_instance__has_edit(const struct fst_instance *instance, const struct fst_tracee *tracee,
			    const struct fst_edit *edit);
/* Executable memory that the process does not use, for the stub; or 0. */
uint64_t fst_patched_process__find_stub(const struct fst_patched_process *process);

/* runtime.c */

int fst_patched_process__map_runtime(struct fst_patched_process *process);
/* From now on its hooks ring for their counts. It need not be stopped. */
int fst_patched_process__forbid_rdpmc(const struct fst_patched_process *process);
/* Puts private memory under the hooks, in which a thread may still be, so that ours can be freed. */
int fst_patched_process__unshare_runtime(struct fst_patched_process *process);

/* install.c. The process must be stopped, and surveyed since. */

int fst_patched_process__install(struct fst_patched_process *process);
/* With `for_good`, no thread of the process will be measured again. */
int fst_patched_process__remove(struct fst_patched_process *process, bool for_good);
/* For a process that is only observed. Its pages stay writable, and so does a hop that is in use. */
int fst_patched_process__restore_bytes(struct fst_patched_process *process);

#endif
