// SPDX-License-Identifier: GPL-2.0
#include <api/fs/tracing_path.h>
#include <errno.h>
#include <sys/stat.h>

#include "funcstat/base/array.h"
#include "funcstat/base/fd-limit.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/base/progress.h"
#include "funcstat/calls/caller-names.h"
#include "funcstat/follow/processes.h"
#include "funcstat/glue/setup.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/callees/callees.h"
#include "funcstat/plan/late.h"
#include "funcstat/resolve/sought.h"
#include "funcstat/target/translator.h"

/* A probed file as it was when its code was decoded. */
struct fst_file_stamp {
	const struct fst_object *object;
	struct stat contents;
	struct stat at_path; /* all zeros if the path leads nowhere from here */
};

static int list_named(struct fst_setup *setup)
{
	setup->family.nr = 0;
	for (size_t i = 0; i < setup->scope->nr_pids; i++) {
		if (fst_array__add(setup->family.items, setup->family.nr, setup->scope->pids[i]))
			return fst_error(-ENOMEM, "out of memory");
	}
	return 0;
}

/* As it is now, for the lookup and the plan. It is listed again once it can be followed. */
static int list_family(struct fst_setup *setup)
{
	struct fst_pids *family = &setup->family;
	int err = list_named(setup);

	for (size_t i = 0; !err && setup->scope->is_tree && i < family->nr; i++)
		err = fst_proc__children(family->items[i], &family->items, &family->nr);
	if (err == -EOPNOTSUPP)
		return fst_error(
			err,
			"--tree needs a kernel with CONFIG_PROC_CHILDREN; give the children to -p instead");
	return err ? fst_error(err, "cannot list the processes: %s", strerror(-err)) : 0;
}

int fst_setup__init(struct fst_setup *setup, const struct fst_probe_request *request,
		    const struct fst_scope *scope, bool has_follower)
{
	bool system_wide = fst_scope__is_system_wide(scope);
	int err;

	*setup = (struct fst_setup){ .request = request, .scope = scope };
	err = list_family(setup);
	if (err)
		return err;
	setup->search = (struct fst_search_scope){
		.argv = scope->nr_pids ? NULL : scope->argv,
		.with_inlined = request->with_inlined,
		.pids = setup->family.items,
		.nr_pids = setup->family.nr,
		.nr_descendants = setup->family.nr - scope->nr_pids,
		.follows_files = has_follower && !system_wide,
	};
	setup->plan_options = (struct fst_plan_options){
		.exit_probe = request->exit_probe,
		.by = request->by,
		.where = request->where,
		.pids = setup->family.items,
		.nr_pids = setup->family.nr,
		.holds_translators = true,
		.shadow_stacks = fst_shadow_stacks__find(setup->family.items, setup->family.nr),
	};
	setup->session_options = (struct fst_session_options){
		.system_wide = system_wide,
		.cpus = scope->cpus,
		.nr_cpus = scope->nr_cpus,
		.cgroups = scope->cgroups,
		.nr_cgroups = scope->nr_cgroups,
		.is_command = scope->kind == FST_WATCHED_COMMAND,
		.inherit = true,
		.kernel_probe = request->kernel_probe,
	};

	err = fst_feature__require(FST_FEATURE_PRIVILEGE, "measure functions");
	if (err)
		return err;
	/* If this fails, whichever stage needs tracefs says so. */
	tracing_path_mount();
	fst_fd_limit__raise();
	return fst_resolver__new(&setup->search, &setup->resolver);
}

static int refuse_translator(const struct fst_setup *setup)
{
	const char *name = NULL;

	if (setup->search.argv)
		name = fst_resolver__translator(setup->resolver, setup->search.argv[0]);
	for (size_t i = 0; !name && i < setup->family.nr; i++)
		name = fst_translator__of_process(setup->family.items[i]);
	if (!name)
		return 0;
	return fst_error(
		-EINVAL,
		"user code cannot be probed under %s: a translator or emulator takes the breakpoint\n"
		"for the program's own, and dies of SIGTRAP. Run the program without it.",
		name);
}

int fst_setup__select(struct fst_setup *setup)
{
	const struct fst_probe_request *request = setup->request;
	int err = 0;

	fst_progress__show("Looking up functions");
	for (size_t i = 0; !err && i < request->functions.nr; i++)
		err = fst_resolver__add_functions(setup->resolver, request->functions.items[i]);
	for (size_t i = 0; !err && i < request->nr_pairs; i++)
		err = fst_resolver__add_pair(setup->resolver, &request->pairs[i]);
	fst_progress__clear();
	setup->plan_options.follows_files =
		fst_sought__has(fst_resolver__sought(setup->resolver), FST_IN_ANY_FILE);
	/* Under a translator the names were looked up in its files, which explains the failure. */
	if (err)
		refuse_translator(setup);
	return err;
}

static struct fst_file_stamp stamp_of(const struct fst_object *object)
{
	struct fst_file_stamp stamp = { .object = object };

	if (fstat(object->fd, &stamp.contents))
		stamp.contents = (struct stat){};
	if (stat(object->path, &stamp.at_path))
		stamp.at_path = (struct stat){};
	return stamp;
}

static int add_stamp(struct fst_setup *setup, const struct fst_object *object)
{
	for (size_t i = 0; i < setup->nr_stamps; i++) {
		if (setup->stamps[i].object == object)
			return 0;
	}
	return fst_array__add(setup->stamps, setup->nr_stamps, stamp_of(object));
}

static int leave_room(struct fst_plan *plan)
{
	if (!plan->nr_sites)
		return fst_error(
			-ENOENT,
			"*:NAME holds a target in its dynamic loader or C library, and there is none here; give the file's path in place of *");
	fst_plan__leave_room(plan);
	return 0;
}

int fst_setup__plan(struct fst_setup *setup)
{
	int err;

	fst_progress__show("Planning the probes");
	if (setup->request->callee_depth)
		err = fst_plan__with_callees(setup->resolver, &setup->plan_options,
					     setup->request->callee_depth, &setup->plan);
	else
		err = fst_plan__new(setup->resolver, &setup->plan_options, &setup->plan);
	fst_progress__clear();
	if (!err && setup->plan_options.follows_files)
		err = leave_room(setup->plan);
	if (!err && setup->plan->nr_sites)
		err = refuse_translator(setup);
	for (size_t i = 0; !err && i < setup->plan->nr_sites; i++)
		err = add_stamp(setup, setup->plan->sites[i].object);
	setup->session_options.plan = setup->plan;
	return err;
}

int fst_setup__load(struct fst_setup *setup)
{
	int err;

	fst_progress__show("Loading and calibrating the probes");
	err = fst_session__new(&setup->session_options, &setup->session);
	fst_progress__clear();
	/* The session detects writes from now on; this catches earlier ones. */
	return err ?: fst_setup__check_files(setup);
}

static int follow_tasks(struct fst_setup *setup, pid_t child)
{
	const struct fst_scope *scope = setup->scope;
	struct fst_tasks *tasks = &setup->tasks;
	int err = 0;

	*tasks = (struct fst_tasks){ scope->pids, scope->nr_pids, fst_scope__follow_mode(scope) };
	if (scope->kind == FST_WATCHED_COMMAND) {
		setup->child = child;
		tasks->pids = &setup->child;
		tasks->nr = 1;
	}
	for (size_t i = 0; !err && i < tasks->nr; i++)
		err = fst_session__follow(setup->session, tasks->pids[i], tasks->how);
	if (err || !scope->is_tree || !scope->nr_pids)
		return err;
	/* The lookup and the plan are done with the old list. */
	setup->search.nr_pids = setup->plan_options.nr_pids = 0;
	err = list_named(setup) ?: fst_targets__add_descendants(setup->session, &setup->family);
	tasks->pids = setup->family.items;
	tasks->nr = setup->family.nr;
	return err;
}

int fst_setup__follow(struct fst_setup *setup, pid_t child)
{
	struct fst_caller_names *names = setup->session_options.caller_names;
	int err = follow_tasks(setup, child);

	/* The exec hook sees to targets only, and these have had time to start anything. */
	if (!err && setup->scope->nr_pids && setup->plan->nr_sites)
		err = refuse_translator(setup);
	return err || !names ? err :
			       fst_caller_names__follow(names, setup->tasks.pids, setup->tasks.nr);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Probes would land inside the instructions of a rewritten file, and miss a replaced one. */
int fst_setup__check_files(const struct fst_setup *setup)
{
	for (size_t i = 0; i < setup->nr_stamps; i++) {
		const struct fst_file_stamp *then = &setup->stamps[i];
		struct fst_file_stamp now = stamp_of(then->object);

		/* A running process keeps the file that it has mapped. */
		if (is_same_file(&then->contents, &now.contents) &&
		    (setup->scope->nr_pids || is_same_file(&then->at_path, &now.at_path)))
			continue;
		return fst_error(
			-ESTALE,
			"%s has changed since its functions were looked up; measure each build in a run of its own",
			then->object->path);
	}
	return 0;
}

void fst_setup__exit(struct fst_setup *setup)
{
	fst_session__delete(setup->session);
	fst_caller_names__delete(setup->session_options.caller_names);
	fst_plan__delete(setup->plan);
	fst_resolver__delete(setup->resolver);
	free(setup->family.items);
	free(setup->stamps);
	*setup = (struct fst_setup){};
}
