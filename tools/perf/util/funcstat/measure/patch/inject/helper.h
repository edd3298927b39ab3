/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A child of perf that does all the tracing, so that no stop reaches perf's own wait for the command.
 * When perf ends, however it does, the helper takes the patches out. It also takes them out of a
 * process that a debugger has stopped, since a breakpoint in the middle of a jump would be fatal.
 */
#ifndef FST_MEASURE_PATCH_HELPER_H
#define FST_MEASURE_PATCH_HELPER_H

#include "funcstat/measure/patch/inject/install.h"

enum fst_helper_news {
	FST_HELPER_SEIZED, /* the thread runs no user code until the helper is done */
	/* After these two, it waits until the request is repeated. */
	FST_HELPER_REFUSED, /* the process has no patches */
	FST_HELPER_MAY_DROP_TSC, /* see FST_HAZARD_MAY_DROP_TSC */
	/* The last news of a request. */
	FST_HELPER_DONE,
	FST_HELPER_STUCK, /* it keeps the patches that it has, which are not those that it should */
};

/* To bring a thread's process up to date. */
struct fst_helper_request {
	pid_t tid;
	bool is_held; /* it would run unmeasured if it were let go, so there is only one try */
	bool is_tsc_watched;
	unsigned int hazards; /* that it has shown, of enum fst_hazard */
};

struct fst_helper_message {
	enum fst_helper_news news;
	bool has_changed; /* it has got patches, or been refused them */
	pid_t pid;
	uint64_t stopped_ns;
	uint64_t cpu_ns; /* that the held thread took for the helper's system calls */
	unsigned int hazards; /* of its files, if they were looked at */
	char comm[16];
	int err; /* behind the reason, or 0 */
	char reason[160]; /* reads on from "it " */
};

/* All zeros is none. */
struct fst_helper {
	pid_t pid;
	int socket;
	struct fst_will *will;
	volatile uint64_t *nr_debugged; /* processes that have lost their patches so; shared */
};

/* If perf dies, *active is cleared. End it after a failure too. */
int fst_helper__start(struct fst_helper *helper, const struct fst_payload *payload,
		      volatile __u32 *active);
/* Its news follows. */
int fst_helper__ask(struct fst_helper *helper, const struct fst_helper_request *request);
int fst_helper__next(struct fst_helper *helper, struct fst_helper_message *message);
/* Has it remove all patches, and warns of any that stay. perf must not have the arena mapped. */
void fst_helper__end(struct fst_helper *helper);

#endif
