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
	int argc;
	pid_t *pids; /* processes, or threads */
	size_t nr_pids;
	bool is_tree; /* all that descend from those or the command, until the last has ended */
	int *cpus;
	size_t nr_cpus;
	struct fst_cgroup cgroups[FST_MAX_CGROUPS];
	size_t nr_cgroups;
};

/* Without a command or any other target, the whole system is measured, as in perf stat. */
int fst_scope__init(struct fst_scope *scope, const struct target *target, int argc,
		    const char **argv);
/* Narrows a system-wide scope to a list of cgroups, or to those that match a list of patterns. */
int fst_scope__add_cgroups(struct fst_scope *scope, const char *list, bool patterns);
void fst_scope__exit(struct fst_scope *scope);

bool fst_scope__is_system_wide(const struct fst_scope *scope);
/* The option of perf's that takes the scope's text, "-a", or NULL for a command. */
const char *fst_scope__option(const struct fst_scope *scope);
/* For a scope that is not system-wide. */
enum fst_follow fst_scope__follow_mode(const struct fst_scope *scope);
/* Whether all processes or threads have ended. False for other scopes. */
bool fst_scope__has_ended(const struct fst_scope *scope);

#endif
