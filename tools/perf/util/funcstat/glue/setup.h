/* SPDX-License-Identifier: GPL-2.0 */
/* From what was asked for and the scope, through resolve and plan, to a loaded session. */
#ifndef FST_GLUE_SETUP_H
#define FST_GLUE_SETUP_H

#include "funcstat/glue/options.h"
#include "funcstat/glue/scope.h"
#include "funcstat/measure/bpf/tasks.h"

/*
 * The steps go: init, select, plan, load, follow. Between them the caller may add to the resolver
 * and to either set of options. The request and the scope must outlive this.
 */
struct fst_setup {
	const struct fst_probe_request *request;
	const struct fst_scope *scope;
	struct fst_search_scope search;
	struct fst_resolver *resolver;
	struct fst_plan_options plan_options;
	struct fst_plan *plan;
	struct fst_file_stamp *stamps;
	size_t nr_stamps;
	struct fst_session_options session_options;
	struct fst_session *session;
	struct fst_tasks tasks; /* as last followed */
	pid_t child;
	struct fst_pids family; /* the scope's pids, and under --tree their descendants */
};

/* Checks the privilege, makes the resolver, and fills in the options that the scope decides. */
int fst_setup__init(struct fst_setup *setup, const struct fst_probe_request *request,
		    const struct fst_scope *scope, bool has_follower);
/* Resolves the request's functions and pairs. */
int fst_setup__select(struct fst_setup *setup);
int fst_setup__plan(struct fst_setup *setup);
int fst_setup__load(struct fst_setup *setup);
/* Follows the processes or threads; or, if the command is the target, the child that will run it. */
int fst_setup__follow(struct fst_setup *setup, pid_t child);
/* Refuses if a probed file has been rewritten or replaced since it was planned. */
int fst_setup__check_files(const struct fst_setup *setup);
/* Removes every probe. It takes a setup that is all zeros, too. */
void fst_setup__exit(struct fst_setup *setup);

#endif
