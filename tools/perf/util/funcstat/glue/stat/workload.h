/* SPDX-License-Identifier: GPL-2.0 */
/* Runs commands as perf's own parent would have, and hears of their ends and of signals. */
#ifndef FST_GLUE_STAT_WORKLOAD_H
#define FST_GLUE_STAT_WORKLOAD_H

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "funcstat/base/setxid.h"

#define FST_NR_KEPT_LIMITS 2
#define FST_NR_KEPT_ACTIONS 3

/* What this process had before we changed it, and the signals that it has had since. */
struct fst_launcher {
	int *inherited_fds;
	size_t nr_inherited_fds;
	struct rlimit limits[FST_NR_KEPT_LIMITS];
	struct sigaction actions[FST_NR_KEPT_ACTIONS];
	struct fst_setxid_action setxid_action;
	sigset_t mask;

	int signal_fd; /* readable when fst_launcher__read_signals() has work */
	int stop_signal; /* the last SIGINT, SIGTERM or SIGHUP, or 0 */
	bool from_keyboard; /* it was Ctrl-C, so the command has had it too */
};

/* Call before opening anything. A closed pipe or a file too large is an error from here on. */
int fst_launcher__init(struct fst_launcher *launcher);
/* Until this, signals end the process at once. */
int fst_launcher__catch_signals(struct fst_launcher *launcher);
/* Does not block. Returns whether a signal to stop has arrived since the last call. */
bool fst_launcher__read_signals(struct fst_launcher *launcher);
/* Signals end the process at once again, but for those that have arrived already. */
void fst_launcher__exit(struct fst_launcher *launcher);

/* All zeros is none. */
struct fst_workload {
	const char *name;
	pid_t pid;
	int channel; /* to the child, until it has been released */
	bool held;
	bool ended;
	int status; /* as from wait() */
	struct rusage usage;
};

/* Forks a child that waits to be released. */
int fst_workload__prepare(struct fst_workload *workload, struct fst_launcher *launcher,
			  const char **argv);
/* Returns once the child is running the command, or has failed to. */
int fst_workload__release(struct fst_workload *workload);
/* Ends a child that was never released. */
void fst_workload__cancel(struct fst_workload *workload);

/* Does not block. False if there is no workload. */
bool fst_workload__has_ended(struct fst_workload *workload);
bool fst_workload__is_running(struct fst_workload *workload);
/* Until the command ends, a signal to stop arrives, or the time is up (never, if negative). */
void fst_workload__wait(struct fst_workload *workload, struct fst_launcher *launcher,
			int timeout_ms);
/* Prepares, releases, and waits until the command ends or a signal to stop arrives. */
int fst_workload__run(struct fst_workload *workload, struct fst_launcher *launcher,
		      const char **argv);
/* As a shell would give it. */
int fst_workload__exit_status(const struct fst_workload *workload);

#endif
