// SPDX-License-Identifier: GPL-2.0
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/proc.h"
#include "funcstat/measure/bpf/tasks.h"

/*
 * A thread that is born while its parent is being dealt with can slip through, so the list is gone
 * through again. It never comes to rest in a busy server, but later births need no help.
 */
#define PASSES 3
#define KEYS_PER_BATCH 64
#define BUSY_WAIT_US 200
#define BUSY_WAITS 10000

/* Sorted up to nr_sorted, which is where the current pass began. */
struct tid_set {
	pid_t *tids;
	size_t nr;
	size_t nr_sorted;
};

static int compare_tids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* Returns 1 if earlier passes have not seen the tid. */
static int tid_set__add(struct tid_set *set, pid_t tid)
{
	if (set->nr_sorted && bsearch(&tid, set->tids, set->nr_sorted, sizeof(tid), compare_tids))
		return 0;
	return fst_array__add(set->tids, set->nr, tid) ? fst_error(-ENOMEM, "out of memory.") : 1;
}

/* Returns whether the pass added anything. */
static bool tid_set__end_pass(struct tid_set *set)
{
	if (set->nr == set->nr_sorted)
		return false;
	qsort(set->tids, set->nr, sizeof(*set->tids), compare_tids);
	set->nr_sorted = set->nr;
	return true;
}

/* The kernel finds the task, in our pid namespace, and runs seed_thread on it. */
static int seed_thread(struct fst_bpf *bpf, pid_t tid)
{
	union bpf_iter_link_info which = { .task.tid = tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which,
		    .iter_info_len = sizeof(which));
	int program_fd = bpf_program__fd(bpf->parts.seed_thread);
	int link_fd = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
	int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
	char nothing;
	int err = fd < 0 || read(fd, &nothing, 1) < 0 ? -errno : 0;

	if (fd >= 0)
		close(fd);
	if (link_fd >= 0)
		close(link_fd);
	return err ? fst_error(err, "cannot follow thread %d: %s.", tid, strerror(-err)) : 0;
}

static int seed_new_threads(struct fst_bpf *bpf, pid_t pid, struct tid_set *seen)
{
	pid_t *tids = NULL;
	size_t nr = 0;
	int err = fst_proc__threads(pid, &tids, &nr);

	if (err)
		err = fst_error(err, "cannot list the threads of process %d: %s.", pid,
				strerror(-err));
	for (size_t i = 0; err >= 0 && i < nr; i++) {
		err = tid_set__add(seen, tids[i]);
		if (err > 0)
			err = seed_thread(bpf, tids[i]);
	}
	free(tids);
	return err;
}

static int seed_process(struct fst_bpf *bpf, pid_t pid)
{
	struct tid_set seen = {};
	int err = 0;

	for (int pass = 0; !err && pass < PASSES; pass++) {
		err = seed_new_threads(bpf, pid, &seen);
		if (!tid_set__end_pass(&seen))
			break;
	}
	free(seen.tids);
	return err;
}

int fst_bpf_tasks__add(struct fst_bpf *bpf, pid_t pid, enum fst_follow how)
{
	unsigned int seeded = bpf->counts->seeded;
	int err;

	bpf->switches->seed_awaits_exec = how == FST_FOLLOW_FROM_EXEC;
	err = how == FST_FOLLOW_PROCESS ? seed_process(bpf, pid) : seed_thread(bpf, pid);
	if (!err && bpf->counts->seeded == seeded)
		return fst_error(-ESRCH, "task %d has gone, so there is nothing to measure.", pid);
	return err;
}

int fst_bpf_tasks__add_if_alive(struct fst_bpf *bpf, pid_t pid)
{
	bpf->switches->seed_awaits_exec = false;
	return seed_process(bpf, pid);
}

int fst_bpf_tasks__add_calibrator(struct fst_bpf *bpf, pid_t pid)
{
	int err;

	bpf->switches->calibrating = true;
	err = fst_bpf_tasks__add(bpf, pid, FST_FOLLOW_THREAD);
	bpf->switches->calibrating = false;
	return err;
}

int fst_bpf_tasks__mark_unpatched(struct fst_bpf *bpf, pid_t pid)
{
	int err;

	bpf->switches->seed_unpatched = true;
	err = seed_process(bpf, pid);
	bpf->switches->seed_unpatched = false;
	return err;
}

typedef int (*entry_visitor)(const void *key, const void *value, void *data);

/* In batches, which go by bucket: walking by key starts again whenever that key is deleted. */
static int for_each_entry(const struct bpf_map *map, entry_visitor visit, void *data)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	char *keys = malloc(KEYS_PER_BATCH * (key_size + value_size));
	char *values = keys + KEYS_PER_BATCH * key_size;
	int err = keys ? 0 : -ENOMEM, visit_err = 0;
	__u64 position;

	for (void *from = NULL; !err && !visit_err; from = &position) {
		__u32 nr = KEYS_PER_BATCH;

		err = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, values, &nr,
					   NULL);
		for (size_t i = 0; (!err || err == -ENOENT) && !visit_err && i < nr; i++)
			visit_err = visit(keys + i * key_size, values + i * value_size, data);
	}
	free(keys);
	if (visit_err || err == -ENOENT)
		return visit_err;
	return fst_error(err, "cannot list the targets: %s.", strerror(-err));
}

struct visit {
	entry_visitor visit;
	void *data;
};

static int visit_dormant(const void *key, const void *value, void *data)
{
	const struct dormant_thread *dormant = value;
	const struct thread thread = { .tid = dormant->tid, .translator = dormant->translator };
	const struct visit *visit = data;

	return visit->visit(key, &thread, visit->data);
}

/* Each value is a struct thread. One that wakes meanwhile may come twice. */
static int for_each_target(const struct fst_bpf *bpf, entry_visitor visit, void *data)
{
	return for_each_entry(bpf->parts.dormant, visit_dormant, &(struct visit){ visit, data }) ?:
		       for_each_entry(bpf->parts.threads, visit, data);
}

static bool may_have_probes(const struct thread *thread, const struct fst_pids *translators)
{
	return thread->tid && !thread->exited && !thread->calibrates &&
	       !fst_array__contains(translators->items, translators->nr, (pid_t)thread->translator);
}

struct listing {
	const struct fst_pids *translators;
	struct fst_pids *tids;
};

static int list_thread(const void *key __attribute__((unused)), const void *value, void *data)
{
	const struct thread *thread = value;
	struct listing *listing = data;

	if (!may_have_probes(thread, listing->translators) || thread->unpatched ||
	    thread->awaits_exec)
		return 0;
	return fst_array__add(listing->tids->items, listing->tids->nr, (pid_t)thread->tid);
}

static int list_if_running(const void *key __attribute__((unused)), const void *value, void *data)
{
	const struct thread *thread = value;
	struct fst_pids *tids = data;

	if (!may_have_probes(thread, &(struct fst_pids){}) || thread->awaits_exec)
		return 0;
	return fst_array__add(tids->items, tids->nr, (pid_t)thread->tid);
}

int fst_bpf_tasks__list(struct fst_bpf *bpf, struct fst_pids *tids)
{
	return bpf->counts->live_threads ? for_each_target(bpf, list_if_running, tids) : 0;
}

int fst_bpf_tasks__list_patchable(struct fst_bpf *bpf, const struct fst_pids *translators,
				  struct fst_pids *tids)
{
	return for_each_target(bpf, list_thread, &(struct listing){ translators, tids });
}

static int list_if_idle(const void *key __attribute__((unused)), const void *value, void *data)
{
	const struct thread *thread = value;
	struct fst_pids *tids = data;

	if (!thread->tid || thread->exited || thread->calibrates || thread->has_called)
		return 0;
	return fst_array__add(tids->items, tids->nr, (pid_t)thread->tid);
}

int fst_bpf_tasks__list_idle(struct fst_bpf *bpf, struct fst_pids *tids)
{
	return for_each_entry(bpf->parts.threads, list_if_idle, tids);
}

struct arming {
	struct fst_uprobes *uprobes;
	struct tid_set armed;
	pid_t only;
	bool inherit;
	bool has_patches;
	const struct fst_pids *translators;
};

static int arm_thread(const void *key __attribute__((unused)), const void *value, void *data)
{
	const struct thread *thread = value;
	struct arming *arming = data;
	int is_new;

	if (!may_have_probes(thread, arming->translators) ||
	    (arming->only && arming->only != (pid_t)thread->tid))
		return 0;
	is_new = tid_set__add(&arming->armed, (pid_t)thread->tid);
	if (is_new <= 0)
		return is_new;
	return fst_uprobes__arm_thread(arming->uprobes, (pid_t)thread->tid, arming->inherit,
				       !arming->has_patches || thread->unpatched);
}

int fst_bpf_tasks__arm(struct fst_bpf *bpf, struct fst_uprobes *uprobes, pid_t tid,
		       const struct fst_pids *translators)
{
	struct arming arming = { .uprobes = uprobes,
				 .only = tid,
				 .inherit = bpf->options->inherit,
				 .has_patches = bpf->config.has_gates,
				 .translators = translators };
	int err = 0;

	for (int pass = 0; !err && pass < PASSES; pass++) {
		err = for_each_target(bpf, arm_thread, &arming);
		if (!tid_set__end_pass(&arming.armed) || tid)
			break;
	}
	free(arming.armed.tids);
	return err;
}

static int finish_thread(const void *key, const void *value __attribute__((unused)), void *bpf)
{
	for (int wait = 0; wait < BUSY_WAITS; wait++) {
		int answer = fst_bpf__request(bpf, FST_FINISH_THREAD, -1, *(const __u64 *)key, 0);

		if (answer != FST_TRY_AGAIN)
			return answer;
		usleep(BUSY_WAIT_US);
	}
	/* It was preempted in a hit and has not run since. Its calls show as having no end. */
	return 0;
}

static int finish_suspended(const void *key, const void *value __attribute__((unused)), void *bpf)
{
	const struct fst_place *place = key;

	return fst_bpf__request(bpf, FST_FINISH_SUSPENDED, -1, place->process, place->address);
}

int fst_bpf_tasks__finish_calls(struct fst_bpf *bpf)
{
	int err = 0;

	/* An offline CPU gives ENXIO, and runs nothing. */
	for (int cpu = 0; (!err || err == -ENXIO) && cpu < bpf->nr_cpus; cpu++)
		err = fst_bpf__request(bpf, FST_FREEZE_CPU, cpu, 0, 0);
	if (!err || err == -ENXIO)
		err = for_each_entry(bpf->parts.threads, finish_thread, bpf);
	err = err ?: for_each_entry(bpf->parts.suspended, finish_suspended, bpf);
	return err ? fst_error(err, "cannot end the open calls: %s.", strerror(-err)) : 0;
}
