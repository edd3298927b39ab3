/* SPDX-License-Identifier: GPL-2.0 */
/* Whose calls are measured: perf's -p, -t, -a, -C and -G, or else the command. */
#ifndef FST_GLUE_WATCHLIST_H
#define FST_GLUE_WATCHLIST_H

#include "funcstat/analyse/results.h"
#include "funcstat/measure/session.h"

struct target;

struct fst_watchlist {
	enum fst_watched kind;
	char *text; /* for the report's heading; NULL for the whole system */
	const char **argv; /* NULL without a command; beside another target it only sets the time */
	pid_t *pids; /* processes, or threads */
	size_t nr_pids;
	int *cpus;
	size_t nr_cpus;
	struct fst_cgroup cgroups[FST_MAX_CGROUPS];
	size_t nr_cgroups;
};

/* Without a command or any other target, the whole system is watched, as in perf stat. */
int fst_watchlist__init(struct fst_watchlist *target, const struct target *asked, int argc,
			const char **argv);
/* Narrows a system-wide target to a list of cgroups, or to those that match a list of patterns. */
int fst_watchlist__add_cgroups(struct fst_watchlist *target, const char *list, bool patterns);
void fst_watchlist__exit(struct fst_watchlist *target);

bool fst_watchlist__is_system_wide(const struct fst_watchlist *target);
/* The option of perf's that takes the target's text, "-a", or NULL for a command. */
const char *fst_watchlist__option(const struct fst_watchlist *target);
/* For a target that is not system-wide. */
enum fst_follow fst_watchlist__follow_mode(const struct fst_watchlist *target);
/* Whether all processes or threads have ended. False for other targets. */
bool fst_watchlist__has_ended(const struct fst_watchlist *target);

#endif
