// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/task-clock.h"

#include "funcstat/base/array.h"
#include "funcstat/base/cpus.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/base/proc.h"

static int add_counter(struct fst_task_clock *clock, struct perf_event_attr attr, pid_t tid,
		       int cpu)
{
	int fd, err;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = clock->config;
	fd = fst_perf_event__open(attr, tid, cpu, -1);
	/* The task has ended, or the CPU is offline. */
	if (fd < 0)
		return fd == (cpu < 0 ? -ESRCH : -ENODEV) ? 0 : fd;
	err = fst_array__add(clock->fds, clock->nr_fds, fd);
	if (err)
		close(fd);
	return err;
}

static int follow_thread(struct fst_task_clock *clock, pid_t tid, bool from_exec, bool inherit)
{
	struct perf_event_attr attr = {
		.inherit = inherit,
		.disabled = from_exec,
		.enable_on_exec = from_exec,
	};

	return add_counter(clock, attr, tid, -1);
}

/* The threads are listed first: one that inherits a counter meanwhile must not get a second. */
static int follow_process(struct fst_task_clock *clock, pid_t pid, bool inherit)
{
	pid_t *tids = NULL;
	size_t nr = 0;
	int err = fst_proc__threads(pid, &tids, &nr);

	for (size_t i = 0; !err && i < nr; i++)
		err = follow_thread(clock, tids[i], false, inherit);
	free(tids);
	return err;
}

static int follow(struct fst_task_clock *clock, pid_t pid, enum fst_follow how, bool inherit)
{
	if (how == FST_FOLLOW_PROCESS)
		return follow_process(clock, pid, inherit);
	return follow_thread(clock, pid, how == FST_FOLLOW_FROM_EXEC, inherit);
}

int fst_task_clock__open_as(struct fst_task_clock *clock, uint64_t config,
			    const struct fst_tasks *tasks, bool inherit)
{
	int err = 0;

	clock->config = config;
	for (size_t i = 0; !err && i < tasks->nr; i++)
		err = follow(clock, tasks->pids[i], tasks->how, inherit);
	for (int cpu = 0, nr = tasks->nr ? 0 : fst_cpus__nr_ids(); !err && cpu < nr; cpu++)
		err = add_counter(clock, (struct perf_event_attr){}, -1, cpu);
	return err;
}

int fst_task_clock__open(struct fst_task_clock *clock, const struct fst_tasks *tasks, bool inherit)
{
	return tasks->nr ?
		       fst_task_clock__open_as(clock, PERF_COUNT_SW_TASK_CLOCK, tasks, inherit) :
		       0;
}

int fst_task_clock__read(const struct fst_task_clock *clock, uint64_t *ns)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < clock->nr_fds; i++) {
		uint64_t count;

		if (read(clock->fds[i], &count, sizeof(count)) != sizeof(count))
			return -EIO;
		sum += count;
	}
	*ns = sum;
	return 0;
}

void fst_task_clock__exit(struct fst_task_clock *clock)
{
	for (size_t i = 0; i < clock->nr_fds; i++)
		close(clock->fds[i]);
	free(clock->fds);
	*clock = (struct fst_task_clock){};
}
