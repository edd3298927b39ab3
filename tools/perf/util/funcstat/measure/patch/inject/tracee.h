/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A process whose threads are all stopped under ptrace, for a moment. Whenever the tracing thread
 * ends, even by SIGKILL, the process goes on as it would have. Nothing here logs.
 */
#ifndef FST_MEASURE_PATCH_TRACEE_H
#define FST_MEASURE_PATCH_TRACEE_H

#include "funcstat/measure/patch/inject/maps.h"
#include "funcstat/measure/patch/inject/thread.h"

struct fst_tracee {
	pid_t tid; /* a thread that is alive, for /proc */
	pid_t pid;
	int memory_fd;
	int argument_fd; /* as in struct fst_payload; borrowed */
	struct fst_tracee_thread *threads;
	size_t nr_threads;
	uint64_t longest_wait_ns; /* a signal must interrupt a wait now and then */
};

/* Can read and write its memory, but stops nothing yet. */
int fst_tracee__open(struct fst_tracee *tracee, pid_t tid, uint64_t longest_wait_ns);
/* After this its present threads run no more user code. -EPERM if it is traced already. */
int fst_tracee__seize(struct fst_tracee *tracee);
/* Waits for them, and for any that they have started. */
int fst_tracee__stop(struct fst_tracee *tracee);
/* In place of those two, for a process that another tracer has stopped. -EAGAIN unless it has, wholly. */
int fst_tracee__observe(struct fst_tracee *tracee);
/* Lets go of the threads that have stopped. Only the end of the tracing thread frees the others. */
void fst_tracee__close(struct fst_tracee *tracee);
bool fst_tracee__has_thread(const struct fst_tracee *tracee, pid_t tid);
/* Whether a thread is about to run an instruction that begins in [start, end). */
bool fst_tracee__is_at(const struct fst_tracee *tracee, uint64_t start, uint64_t end);

int fst_tracee__read(const struct fst_tracee *tracee, uint64_t address, void *bytes, size_t size);
int fst_tracee__write(const struct fst_tracee *tracee, uint64_t address, const void *bytes,
		      size_t size);
/* Waits for a thread's next stop of our own making, passing its signals on. Returns si_status. */
int fst_tracee__wait(struct fst_tracee *tracee, pid_t *tid, int resume_request);

#endif
