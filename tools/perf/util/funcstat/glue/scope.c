// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <limits.h>
#include <perf/cpumap.h>
#include <stdio.h>
#include <string.h>

#include "util/cgroup.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/target.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/scope.h"

struct task_status {
	pid_t process;
	int nr_threads;
	bool is_zombie;
};

static int read_task_status(pid_t tid, struct task_status *status)
{
	char path[32], line[256];
	FILE *file;

	*status = (struct task_status){};
	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!status->nr_threads && fgets(line, sizeof(line), file)) {
		char state;

		if (sscanf(line, "State: %c", &state) == 1)
			status->is_zombie = state == 'Z' || state == 'X';
		else if (sscanf(line, "Tgid: %d", &status->process) != 1)
			sscanf(line, "Threads: %d", &status->nr_threads);
	}
	fclose(file);
	return status->process ? 0 : -ESRCH;
}

/* A process whose first thread has exited looks like a zombie, yet its other threads run on. */
static bool has_ended(const struct fst_scope *target, const struct task_status *status)
{
	return status->is_zombie &&
	       (target->kind == FST_WATCHED_THREADS || status->nr_threads <= 1);
}

static int add_task(struct fst_scope *target, pid_t id)
{
	const char *noun = target->kind == FST_WATCHED_THREADS ? "thread" : "process";
	struct task_status status;
	int err = read_task_status(id, &status);
	pid_t *slot;

	if (err == -ESRCH)
		return fst_error(err, "there is no %s %d", noun, id);
	if (err)
		return fst_error(err, "cannot look at %s %d: %s", noun, id, strerror(-err));
	if (has_ended(target, &status))
		return fst_error(-ESRCH, "%s %d has already exited", noun, id);
	if (target->kind == FST_WATCHED_PROCESSES)
		id = status.process;
	for (size_t i = 0; i < target->nr_pids; i++) {
		if (target->pids[i] == id)
			return 0;
	}
	slot = fst_array__push(target->pids, target->nr_pids);
	if (!slot)
		return fst_error(-ENOMEM, "out of memory");
	*slot = id;
	return 0;
}

static int add_tasks(struct fst_scope *target, const char *list)
{
	for (const char *next = list;;) {
		char *end;
		long id = strtol(next, &end, 10);
		int err;

		if (id <= 0 || id > INT_MAX || (*end && *end != ','))
			return fst_error(-EINVAL, "-%c takes ids separated by commas, not '%s'",
					 target->kind == FST_WATCHED_THREADS ? 't' : 'p', list);
		err = add_task(target, id);
		if (err || !*end)
			return err;
		next = end + 1;
	}
}

static int add_cpus(struct fst_scope *target, const char *list)
{
	struct perf_cpu_map *cpus = perf_cpu_map__new(list);
	struct perf_cpu_map *online = perf_cpu_map__new_online_cpus();
	int err = 0;

	if (!cpus || perf_cpu_map__is_any_cpu_or_is_empty(cpus))
		err = fst_error(-EINVAL, "-C takes a list of CPUs such as 0,2-3, not '%s'", list);
	for (int i = 0; !err && i < (int)perf_cpu_map__nr(cpus); i++) {
		struct perf_cpu cpu = perf_cpu_map__cpu(cpus, i);
		int *slot = fst_array__push(target->cpus, target->nr_cpus);

		if (!slot || !online)
			err = fst_error(-ENOMEM, "out of memory");
		else if (!perf_cpu_map__has(online, cpu))
			err = fst_error(-ENODEV, "CPU %d is offline or does not exist", cpu.cpu);
		else
			*slot = cpu.cpu;
	}
	perf_cpu_map__put(online);
	perf_cpu_map__put(cpus);
	return err;
}

static char *join_words(int argc, const char **argv)
{
	size_t size = 1;
	char *text, *end;

	for (int i = 0; i < argc; i++)
		size += strlen(argv[i]) + 1;
	text = end = calloc(size, 1);
	for (int i = 0; text && i < argc; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), argv[i]);
	return text;
}

int fst_scope__init(struct fst_scope *target, const struct target *asked, int argc,
		    const char **argv)
{
	/* perf's own check of the target copies -p to -t. */
	const char *tasks = asked->pid ?: asked->tid;

	*target = (struct fst_scope){ .argv = argc ? argv : NULL, .kind = FST_WATCHED_SYSTEM };
	if (asked->pid && asked->tid && asked->pid != asked->tid)
		return fst_error(-EINVAL, "-p and -t cannot be used together");
	if (tasks && (asked->system_wide || asked->cpu_list))
		return fst_error(-EINVAL, "-%c and -%c cannot be used together",
				 asked->pid ? 'p' : 't', asked->cpu_list ? 'C' : 'a');

	if (tasks) {
		target->kind = asked->pid ? FST_WATCHED_PROCESSES : FST_WATCHED_THREADS;
		target->text = strdup(tasks);
	} else if (asked->cpu_list) {
		target->kind = FST_WATCHED_CPUS;
		target->text = strdup(asked->cpu_list);
	} else if (argc && !asked->system_wide) {
		target->kind = FST_WATCHED_COMMAND;
		target->text = join_words(argc, argv);
	} else {
		return 0;
	}
	if (!target->text)
		return fst_error(-ENOMEM, "out of memory");
	if (tasks)
		return add_tasks(target, tasks);
	return asked->cpu_list ? add_cpus(target, asked->cpu_list) : 0;
}

static int add_cgroup(struct fst_scope *target, const char *name)
{
	struct cgroup cgroup = { .name = (char *)name };
	char *copy;

	if (read_cgroup_id(&cgroup))
		return fst_error(-ENOENT, "no cgroup hierarchy with perf_event is mounted");
	if (cgroup.id == -1ULL)
		return fst_error(-ENOENT,
				 "there is no cgroup '%s'; name it from the root of its hierarchy",
				 name);
	for (size_t i = 0; i < target->nr_cgroups; i++) {
		if (target->cgroups[i].id == cgroup.id)
			return 0;
	}
	if (target->nr_cgroups == FST_MAX_CGROUPS)
		return fst_error(-E2BIG, "one run takes at most %d cgroups", FST_MAX_CGROUPS);
	copy = strdup(name);
	if (!copy)
		return fst_error(-ENOMEM, "out of memory");
	target->cgroups[target->nr_cgroups++] =
		(struct fst_cgroup){ copy, cgroup.id, cgroup_is_v2("perf_event") > 0 };
	return 0;
}

/* perf matches patterns only while it copies events to each cgroup, so it gets one to copy. */
static int add_matching_cgroups(struct fst_scope *target, const char *patterns)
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
			err = err ?: add_cgroup(target, evsel->cgrp->name);
	}
	evlist__put(evlist);
	return err;
}

static int add_named_cgroups(struct fst_scope *target, const char *list)
{
	char *names = strdup(list), *rest = names, *name;
	int err = names ? 0 : fst_error(-ENOMEM, "out of memory");

	while (!err && (name = strsep(&rest, ","))) {
		if (*name)
			err = add_cgroup(target, name);
		else
			err = fst_error(
				-EINVAL,
				"-G '%s' has an empty name; here every event counts in every cgroup, and the root is /",
				list);
	}
	free(names);
	return err;
}

int fst_scope__add_cgroups(struct fst_scope *target, const char *list, bool patterns)
{
	if (target->nr_pids)
		return fst_error(-EINVAL, "cgroups cannot be used together with -p or -t");
	if (target->kind == FST_WATCHED_COMMAND) {
		target->kind = FST_WATCHED_SYSTEM;
		free(target->text);
		target->text = NULL;
	}
	return patterns ? add_matching_cgroups(target, list) : add_named_cgroups(target, list);
}

void fst_scope__exit(struct fst_scope *target)
{
	for (size_t i = 0; i < target->nr_cgroups; i++)
		free((char *)target->cgroups[i].name);
	free(target->text);
	free(target->pids);
	free(target->cpus);
	*target = (struct fst_scope){};
}

bool fst_scope__is_system_wide(const struct fst_scope *target)
{
	return target->kind == FST_WATCHED_CPUS || target->kind == FST_WATCHED_SYSTEM;
}

enum fst_follow fst_scope__follow_mode(const struct fst_scope *target)
{
	if (target->kind == FST_WATCHED_COMMAND)
		return FST_FOLLOW_FROM_EXEC;
	return target->kind == FST_WATCHED_THREADS ? FST_FOLLOW_THREAD : FST_FOLLOW_PROCESS;
}

bool fst_scope__has_ended(const struct fst_scope *target)
{
	for (size_t i = 0; i < target->nr_pids; i++) {
		struct task_status status;
		int err = read_task_status(target->pids[i], &status);

		if (err != -ESRCH && (err || !has_ended(target, &status)))
			return false;
	}
	return target->nr_pids > 0;
}

const char *fst_scope__option(const struct fst_scope *target)
{
	static const char *const options[] = {
		[FST_WATCHED_PROCESSES] = "-p",
		[FST_WATCHED_THREADS] = "-t",
		[FST_WATCHED_CPUS] = "-C",
		[FST_WATCHED_SYSTEM] = "-a",
	};

	return options[target->kind];
}
