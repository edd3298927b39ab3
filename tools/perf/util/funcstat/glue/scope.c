// SPDX-License-Identifier: GPL-2.0
#include <perf/cpumap.h>

#include "util/cgroup.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/target.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/scope.h"

/* A process whose first thread has exited looks like a zombie, yet its other threads run on. */
static bool has_ended(const struct fst_scope *scope, const struct fst_task_status *status)
{
	return status->is_zombie && (scope->kind == FST_WATCHED_THREADS || status->nr_threads <= 1);
}

static int add_task(struct fst_scope *scope, pid_t id)
{
	const char *noun = scope->kind == FST_WATCHED_THREADS ? "thread" : "process";
	struct fst_task_status status;
	int err = fst_proc__task_status(id, &status);

	if (err == -ESRCH)
		return fst_error(err, "there is no %s %d", noun, id);
	if (err)
		return fst_error(err, "cannot look at %s %d: %s", noun, id, strerror(-err));
	if (has_ended(scope, &status))
		return fst_error(-ESRCH, "%s %d has already exited", noun, id);
	if (scope->kind == FST_WATCHED_PROCESSES)
		id = status.process;
	return fst_array__add_once(scope->pids, scope->nr_pids, id);
}

static int add_tasks(struct fst_scope *scope, const char *list)
{
	pid_t *ids = NULL;
	size_t nr = 0;
	int err = fst_proc__parse_pids(list, &ids, &nr);

	if (err == -EINVAL)
		fst_log(FST_LOG_ERROR, "-%c takes ids separated by commas, not '%s'",
			scope->kind == FST_WATCHED_THREADS ? 't' : 'p', list);
	for (size_t i = 0; !err && i < nr; i++)
		err = add_task(scope, ids[i]);
	free(ids);
	return err;
}

static int add_cpus(struct fst_scope *scope, const char *list)
{
	struct perf_cpu_map *cpus = perf_cpu_map__new(list);
	struct perf_cpu_map *online = perf_cpu_map__new_online_cpus();
	int err = 0;

	if (!cpus || perf_cpu_map__is_any_cpu_or_is_empty(cpus))
		err = fst_error(-EINVAL, "-C takes a list of CPUs such as 0,2-3, not '%s'", list);
	for (int i = 0; !err && i < (int)perf_cpu_map__nr(cpus); i++) {
		struct perf_cpu cpu = perf_cpu_map__cpu(cpus, i);

		if (!online || fst_array__add(scope->cpus, scope->nr_cpus, cpu.cpu))
			err = fst_error(-ENOMEM, "out of memory");
		else if (!perf_cpu_map__has(online, cpu))
			err = fst_error(-ENODEV, "CPU %d is offline or does not exist", cpu.cpu);
	}
	perf_cpu_map__put(online);
	perf_cpu_map__put(cpus);
	return err;
}

int fst_scope__init(struct fst_scope *scope, const struct target *target, int argc,
		    const char **argv)
{
	/* perf's own check of the target copies -p to -t. */
	const char *tasks = target->pid ?: target->tid;

	*scope = (struct fst_scope){ .argv = argc ? argv : NULL,
				     .argc = argc,
				     .kind = FST_WATCHED_SYSTEM };
	if (target->pid && target->tid && target->pid != target->tid)
		return fst_error(-EINVAL, "-p and -t cannot be used together");
	if (tasks && (target->system_wide || target->cpu_list))
		return fst_error(-EINVAL, "-%c and -%c cannot be used together",
				 target->pid ? 'p' : 't', target->cpu_list ? 'C' : 'a');

	if (tasks) {
		scope->kind = target->pid ? FST_WATCHED_PROCESSES : FST_WATCHED_THREADS;
		scope->text = strdup(tasks);
	} else if (target->cpu_list) {
		scope->kind = FST_WATCHED_CPUS;
		scope->text = strdup(target->cpu_list);
	} else if (argc && !target->system_wide) {
		scope->kind = FST_WATCHED_COMMAND;
		scope->text = fst_strings__join(&(struct fst_strings){ (char **)argv, argc }, " ");
	} else {
		return 0;
	}
	if (!scope->text)
		return fst_error(-ENOMEM, "out of memory");
	if (tasks)
		return add_tasks(scope, tasks);
	return target->cpu_list ? add_cpus(scope, target->cpu_list) : 0;
}

static int add_cgroup(struct fst_scope *scope, const char *name)
{
	struct cgroup cgroup = { .name = (char *)name };
	char *copy;

	if (read_cgroup_id(&cgroup))
		return fst_error(-ENOENT, "no cgroup hierarchy with perf_event is mounted");
	if (cgroup.id == -1ULL)
		return fst_error(-ENOENT,
				 "there is no cgroup '%s'; name it from the root of its hierarchy",
				 name);
	if (fst_array__find(old, scope->cgroups, scope->nr_cgroups, old->id == cgroup.id))
		return 0;
	if (scope->nr_cgroups == FST_MAX_CGROUPS)
		return fst_error(-E2BIG, "one run takes at most %d cgroups", FST_MAX_CGROUPS);
	copy = strdup(name);
	if (!copy)
		return fst_error(-ENOMEM, "out of memory");
	scope->cgroups[scope->nr_cgroups++] =
		(struct fst_cgroup){ copy, cgroup.id, cgroup_is_v2("perf_event") > 0 };
	return 0;
}

/* perf matches patterns only while it copies events to each cgroup, so it gets one to copy. */
static int add_matching_cgroups(struct fst_scope *scope, const char *patterns)
{
	struct evlist *evlist = evlist__new();
	struct evsel *evsel;
	int err = 0;

	if (!evlist || evlist__add_dummy(evlist))
		err = fst_error(-ENOMEM, "out of memory");
	else if (fst_compat__expand_cgroups(evlist, patterns) < 0 || !evlist->core.nr_entries)
		err = fst_error(-ENOENT, "no cgroup matches '%s'", patterns);
	if (!err) {
		evlist__for_each_entry(evlist, evsel)
			err = err ?: add_cgroup(scope, evsel->cgrp->name);
	}
	evlist__put(evlist);
	return err;
}

static int add_named_cgroups(struct fst_scope *scope, const char *list)
{
	char *names = strdup(list), *rest = names, *name;
	int err = names ? 0 : fst_error(-ENOMEM, "out of memory");

	while (!err && (name = strsep(&rest, ","))) {
		if (*name)
			err = add_cgroup(scope, name);
		else
			err = fst_error(
				-EINVAL,
				"-G '%s' has an empty name; here every event counts in every cgroup, and the root is /",
				list);
	}
	free(names);
	return err;
}

int fst_scope__add_cgroups(struct fst_scope *scope, const char *list, bool patterns)
{
	if (scope->nr_pids)
		return fst_error(-EINVAL, "cgroups cannot be used together with -p or -t");
	if (scope->kind == FST_WATCHED_COMMAND) {
		scope->kind = FST_WATCHED_SYSTEM;
		free(scope->text);
		scope->text = NULL;
	}
	return patterns ? add_matching_cgroups(scope, list) : add_named_cgroups(scope, list);
}

void fst_scope__exit(struct fst_scope *scope)
{
	for (size_t i = 0; i < scope->nr_cgroups; i++)
		free((char *)scope->cgroups[i].name);
	free(scope->text);
	free(scope->pids);
	free(scope->cpus);
	*scope = (struct fst_scope){};
}

bool fst_scope__is_system_wide(const struct fst_scope *scope)
{
	return scope->kind == FST_WATCHED_CPUS || scope->kind == FST_WATCHED_SYSTEM;
}

enum fst_follow fst_scope__follow_mode(const struct fst_scope *scope)
{
	if (scope->kind == FST_WATCHED_COMMAND)
		return FST_FOLLOW_FROM_EXEC;
	return scope->kind == FST_WATCHED_THREADS ? FST_FOLLOW_THREAD : FST_FOLLOW_PROCESS;
}

bool fst_scope__has_ended(const struct fst_scope *scope)
{
	for (size_t i = 0; i < scope->nr_pids; i++) {
		struct fst_task_status status;
		int err = fst_proc__task_status(scope->pids[i], &status);

		if (err != -ESRCH && (err || !has_ended(scope, &status)))
			return false;
	}
	return scope->nr_pids > 0;
}

const char *fst_scope__option(const struct fst_scope *scope)
{
	static const char *const options[] = {
		[FST_WATCHED_PROCESSES] = "-p",
		[FST_WATCHED_THREADS] = "-t",
		[FST_WATCHED_CPUS] = "-C",
		[FST_WATCHED_SYSTEM] = "-a",
	};

	return options[scope->kind];
}
