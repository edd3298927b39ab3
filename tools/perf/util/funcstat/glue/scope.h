/* SPDX-License-Identifier: GPL-2.0 */
/* Whose calls are measured: perf's -p, -t, -a, -C and -G, or else the command. */
#ifndef FST_GLUE_SCOPE_H
#define FST_GLUE_SCOPE_H

#include "funcstat/analyse/results.h"
#include "funcstat/measure/session.h"

struct target;

struct fst_scope {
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
int fst_scope__init(struct fst_scope *target, const struct target *asked, int argc,
		    const char **argv);
/* Narrows a system-wide target to a list of cgroups, or to those that match a list of patterns. */
int fst_scope__add_cgroups(struct fst_scope *target, const char *list, bool patterns);
void fst_scope__exit(struct fst_scope *target);

bool fst_scope__is_system_wide(const struct fst_scope *target);
/* The option of perf's that takes the target's text, "-a", or NULL for a command. */
const char *fst_scope__option(const struct fst_scope *target);
/* For a target that is not system-wide. */
enum fst_follow fst_scope__follow_mode(const struct fst_scope *target);
/* Whether all processes or threads have ended. False for other targets. */
bool fst_scope__has_ended(const struct fst_scope *target);

#endif
