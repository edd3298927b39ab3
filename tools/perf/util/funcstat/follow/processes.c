// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/follow/processes.h"
#include "funcstat/measure/bpf/engine.h"

#define MOST_NAMED 4
/* A process that forks and exits over and over may never be caught alive. */
#define MOST_LISTINGS 16

static bool is_running(pid_t tid)
{
	struct fst_task_status status;

	return !fst_proc__task_status(tid, &status) && !status.is_zombie;
}

struct fst_process_title fst_process__title(pid_t tid)
{
	char value[FST_PROC_VALUE_SIZE], name[FST_COMM_SIZE] = "";
	struct fst_process_title title;
	struct fst_task_status status;
	pid_t pid = fst_proc__task_status(tid, &status) ? tid : status.process;

	if (fst_proc__status(pid, "Name", value))
		sscanf(value, " %15[^\n]", name);
	snprintf(title.text, sizeof(title.text), *name ? "%d (%s)" : "%d", pid, name);
	return title;
}

static int list_once(struct fst_bpf *bpf, struct fst_pids *tids)
{
	struct fst_pids threads = {}, processes = {};
	int err = fst_bpf_tasks__list(bpf, &threads);

	fst_array__for_each(tid, threads.items, threads.nr) {
		struct fst_task_status status;

		if (err || fst_proc__task_status(*tid, &status) || status.is_zombie ||
		    fst_array__contains(processes.items, processes.nr, status.process))
			continue;
		if (fst_array__add(processes.items, processes.nr, status.process) ||
		    fst_array__add(tids->items, tids->nr, *tid))
			err = fst_error(-ENOMEM, "out of memory");
	}
	free(threads.items);
	free(processes.items);
	return err;
}

/* Returns 1 if there are targets, even if none could be listed. */
static int list(struct fst_session *session, struct fst_pids *tids)
{
	struct fst_bpf *bpf = fst_session__bpf(session);
	size_t before = tids->nr;

	/* A daemon forks and exits, and one listing can miss both the parent and the child. */
	for (int i = 0; i < MOST_LISTINGS; i++) {
		uint32_t births = __atomic_load_n(&bpf->counts->births, __ATOMIC_SEQ_CST);
		int err = list_once(bpf, tids);

		if (err || tids->nr > before)
			return err ?: 1;
		if (births == __atomic_load_n(&bpf->counts->births, __ATOMIC_SEQ_CST))
			return 0;
	}
	return 1;
}

int fst_targets__list(struct fst_session *session, struct fst_pids *tids)
{
	int found = list(session, tids);

	return found < 0 ? found : 0;
}

int fst_targets__any(struct fst_session *session, struct fst_pids *known)
{
	while (known->nr && !is_running(known->items[known->nr - 1]))
		known->nr--;
	return known->nr ? 1 : list(session, known);
}

/* A parent is a target before its children are listed, so each is either listed or born one. */
int fst_targets__add_descendants(struct fst_session *session, struct fst_pids *processes)
{
	int err = 0;

	for (size_t i = 0; !err && i < processes->nr; i++) {
		size_t first = processes->nr;

		err = fst_proc__children(processes->items[i], &processes->items, &processes->nr);
		if (err)
			return fst_error(err, "cannot list the children of process %d: %s",
					 processes->items[i], strerror(-err));
		for (size_t child = first; !err && child < processes->nr; child++)
			err = fst_bpf_tasks__add_if_alive(fst_session__bpf(session),
							  processes->items[child]);
	}
	return err;
}

/* Returns a new string, or NULL if there is no process to name. */
static char *name_processes(const pid_t *tids, size_t nr)
{
	fst_auto_strings titles = {};

	for (size_t i = 0; i < nr; i++)
		fst_strings__append(
			&titles,
			strdup(i < MOST_NAMED + 1 ? fst_process__title(tids[i]).text : ""));
	return nr ? fst_strings__abridge(&titles, MOST_NAMED) : NULL;
}

int fst_targets__warn_of_children(const pid_t *pids, size_t nr, struct fst_strings *warnings)
{
	struct fst_pids children = {};
	fst_auto_text *names = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < nr; i++)
		fst_proc__children(pids[i], &children.items, &children.nr);
	for (size_t i = 0; i < children.nr; i++) {
		pid_t child = children.items[i];

		if (!fst_array__contains(pids, nr, child) && (kept || is_running(child)))
			children.items[kept++] = child;
	}
	names = name_processes(children.items, kept);
	free(children.items);
	if (!names)
		return 0;
	return fst_strings__add(
		warnings,
		"children that were there before perf attached are not measured: %s; add --tree to include them",
		names);
}

int fst_targets__warn_of_survivors(struct fst_session *session, struct fst_strings *warnings)
{
	struct fst_pids tids = {};
	int found = fst_session__bpf(session)->counts->births ? list(session, &tids) : 0;
	fst_auto_text *names = name_processes(tids.items, tids.nr);

	free(tids.items);
	if (found <= 0)
		return found;
	return fst_strings__add(
		warnings,
		"partial: descendants were still running at the end, so their later calls are missing%s%s; add --tree to measure until the last has ended",
		names ? ": " : "", names ?: "");
}
