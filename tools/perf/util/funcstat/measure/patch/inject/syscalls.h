/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes system calls in a stopped process. One of its threads runs them in a stub, which goes on to
 * restore that thread's signal mask and registers and jump back. The tracer normally stops it
 * before that; but if the tracer dies, the thread finds its own way home.
 */
#ifndef FST_MEASURE_PATCH_SYSCALLS_H
#define FST_MEASURE_PATCH_SYSCALLS_H

#include "funcstat/measure/patch/inject/filters.h"
#include "funcstat/measure/patch/inject/stub.h"
#include "funcstat/measure/patch/inject/tracee.h"

struct fst_syscalls {
	struct fst_tracee *tracee;
	struct fst_tracee_thread *thread; /* NULL unless it has begun */
	struct fst_filters filters;
	uint64_t stub;
	uint8_t replaced[FST_STUB_SIZE];
	uint64_t signal_mask;
	bool was_filtered; /* a call was not made, since it could have harmed the process */
	bool is_lost; /* the thread is somewhere in the stub, which must stay */
};

/* Whether some thread could make calls in a stub there, and get home. 0 stands for any place. */
bool fst_syscalls__can_use(const struct fst_tracee *tracee, uint64_t stub);
/*
 * `stub` is executable memory that the process does not use. With `trusts_own_filters`, seccomp
 * filters are taken to be perf's own if there are as many. -EACCES if the calls could harm it.
 */
int fst_syscalls__begin(struct fst_syscalls *calls, struct fst_tracee *tracee, uint64_t stub,
			bool trusts_own_filters);
/* Returns the result or a negative errno; -EACCES, without trying, if a filter would object. */
int64_t fst_syscalls__make(struct fst_syscalls *calls, long number, const uint64_t args[static 6]);
#define fst_syscall(calls, number, ...) \
	fst_syscalls__make(calls, number, (const uint64_t[6]){ __VA_ARGS__ })
/* Leaves the thread stopped as it was found. It takes one that is all zeros, too. */
int fst_syscalls__end(struct fst_syscalls *calls);

#endif
