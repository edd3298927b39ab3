// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bystanders.h"

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/perf-event.h"
#include "funcstat/base/proc.h"

/* Less could be a new thread on the way to its first call. */
#define PROOF_NS (3 * FST_NS_PER_MS)

static bool is_runnable(pid_t tid)
{
	char state[FST_PROC_VALUE_SIZE];

	return fst_proc__status(tid, "State", state) && state[strspn(state, " \t")] == 'R';
}

/* A thread that cannot be watched stays among the callers. */
static void watch(struct fst_bystanders *bystanders, pid_t tid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_TASK_CLOCK };
	int fd;

	if (bystanders->nr == FST_MAX_BYSTANDERS ||
	    fst_array__find(known, bystanders->items, bystanders->nr, known->tid == tid) ||
	    !is_runnable(tid))
		return;
	fd = fst_perf_event__open(attr, tid, -1, -1);
	if (fd >= 0)
		bystanders->items[bystanders->nr++] =
			(struct fst_bystander){ .tid = tid, .fd = fd };
}

int fst_bystanders__look(struct fst_bystanders *bystanders, struct fst_session *session)
{
	pid_t *idle = NULL;
	size_t nr = 0;
	int err = fst_session__list_idle(session, &idle, &nr);

	for (size_t i = bystanders->nr; !err && i--;) {
		struct fst_bystander *bystander = &bystanders->items[i];

		bystander->is_proven = bystander->idle_ns >= PROOF_NS;
		if (fst_array__contains(idle, nr, bystander->tid))
			continue;
		close(bystander->fd);
		*bystander = bystanders->items[--bystanders->nr];
	}
	for (size_t i = 0; !err && i < nr; i++)
		watch(bystanders, idle[i]);
	free(idle);
	return err;
}

uint64_t fst_bystanders__read(struct fst_bystanders *bystanders, bool others_call)
{
	fst_array__for_each(bystander, bystanders->items, bystanders->nr) {
		uint64_t ns;

		if (read(bystander->fd, &ns, sizeof(ns)) != sizeof(ns))
			continue;
		if (bystander->is_proven)
			bystanders->total_ns += ns - bystander->last_ns;
		else if (others_call)
			bystander->idle_ns += ns - bystander->last_ns;
		bystander->last_ns = ns;
	}
	return bystanders->total_ns;
}

void fst_bystanders__exit(struct fst_bystanders *bystanders)
{
	while (bystanders->nr)
		close(bystanders->items[--bystanders->nr].fd);
}
