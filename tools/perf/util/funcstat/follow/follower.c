// SPDX-License-Identifier: GPL-2.0
#include "funcstat/follow/follower.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/follow/any-file.h"
#include "funcstat/follow/namesakes.h"
#include "funcstat/follow/presence.h"
#include "funcstat/follow/processes.h"
#include "funcstat/follow/readers.h"
#include "funcstat/measure/bpf/engine.h"
#include "funcstat/measure/bpf/late.h"
#include "funcstat/measure/patch/inject/install.h"

/* Some kernels free a process's memory before BPF can look at it, so it is looked at earlier too. */
#define CHECK_PERIOD_NS FST_NS_PER_S
#define SHORTEST_SLICE_NS (100 * FST_NS_PER_US)

struct fst_follower {
	struct fst_follower_options options;
	const struct fst_bpf *bpf;
	struct fst_map_watch *watch; /* NULL without user probes */
	struct fst_namesakes namesakes;
	struct fst_any_file *any_file; /* or NULL */
	/* With that. Apart, so that a flood of these records costs none of the others. */
	struct fst_map_watch *data_watch;
	struct fst_readers readers;
	struct fst_presence presence;
	struct fst_pids running; /* see fst_targets__any() */
	uint64_t check_at;
	bool is_in_run;
	struct fst_strings warnings;
	struct fst_strings reported;
};

static int explain(int err)
{
	return err == -ENOMEM ? fst_error(err, "out of memory") : err;
}

int fst_follower__new(const struct fst_follower_options *options, struct fst_follower **result)
{
	struct fst_follower *follower = calloc(1, sizeof(*follower));

	*result = follower;
	if (!follower)
		return explain(-ENOMEM);
	*follower = (struct fst_follower){
		.options = *options,
		.bpf = fst_session__bpf(options->session),
		.namesakes = { .resolver = options->resolver, .plan = options->plan },
		.presence = { .session = options->session },
		.readers = { .plan = options->plan },
		.check_at = FST_NEVER,
	};
	if (!options->plan->is_growing)
		return 0;
	follower->any_file = fst_any_file__new(options->resolver, options->plan,
					       options->plan_options, options->session);
	return follower->any_file ? 0 : explain(-ENOMEM);
}

void fst_follower__delete(struct fst_follower *follower)
{
	if (!follower)
		return;
	fst_map_watch__delete(follower->watch);
	fst_map_watch__delete(follower->data_watch);
	fst_readers__exit(&follower->readers);
	fst_namesakes__exit(&follower->namesakes);
	fst_any_file__delete(follower->any_file);
	fst_presence__exit(&follower->presence);
	fst_strings__exit(&follower->warnings);
	fst_strings__exit(&follower->reported);
	free(follower->running.items);
	free(follower);
}

int fst_follower__note_children(struct fst_follower *follower, const pid_t *pids, size_t nr)
{
	return follower ? explain(fst_targets__warn_of_children(pids, nr, &follower->warnings)) : 0;
}

static bool is_command(const struct fst_follower *follower)
{
	return follower->options.tasks->how == FST_FOLLOW_FROM_EXEC;
}

static int take_record(const struct fst_map_record *record, void *data)
{
	struct fst_follower *follower = data;

	if (!strcmp(record->mapping.path, "/memfd:" FST_RUNTIME_NAME))
		return 0;
	return fst_namesakes__look(&follower->namesakes, record) ?:
		       follower->any_file ? fst_any_file__look(follower->any_file, record) :
					    0;
}

static int read_records(void *data)
{
	struct fst_follower *follower = data;

	return fst_map_watch__read(follower->watch, take_record, follower);
}

static int serve_files(struct fst_follower *follower)
{
	if (!follower->watch)
		return 0;
	if (follower->any_file)
		return fst_readers__read(&follower->readers, follower->data_watch, follower->bpf->switches->active) ?: fst_any_file__serve(follower->any_file, read_records, follower);
	return read_records(follower);
}

/*
 * A thread spins at its gate, and on a busy machine would use up its slice before perf got a CPU.
 * Since Linux 6.12, a task with a shorter slice goes first. 0 is the default.
 */
static void set_slice(uint64_t ns)
{
	/* The first version of struct sched_attr, which only newer C libraries declare. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime = ns;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

int fst_follower__begin_run(struct fst_follower *follower)
{
	const struct fst_tasks *tasks;
	int err = 0;

	if (!follower)
		return 0;
	tasks = follower->options.tasks;
	follower->is_in_run = true;
	/* The command has been forked already. */
	if (follower->any_file)
		set_slice(SHORTEST_SLICE_NS);
	if (!follower->options.plan->nr_sites || (follower->watch && !is_command(follower)))
		return 0;
	if (follower->any_file) {
		fst_map_watch__delete(follower->data_watch);
		follower->data_watch =
			fst_map_watch__new(tasks, follower->bpf->options->inherit, true);
		if (!follower->data_watch)
			return explain(-ENOMEM);
	}
	fst_map_watch__delete(follower->watch);
	follower->watch = fst_map_watch__new(tasks, follower->bpf->options->inherit, false);
	if (!follower->watch)
		return explain(-ENOMEM);
	/* A running process may have mapped more since its names were looked up. */
	if (!is_command(follower))
		err = fst_map_watch__scan(follower->watch, take_record, follower);
	else if (follower->any_file)
		err = fst_any_file__look_ahead(follower->any_file);
	err = err ?: serve_files(follower);
	if (!err && !is_command(follower))
		err = fst_presence__check(&follower->presence, tasks->pids, tasks->nr,
					  FST_BEFORE_PROBES);
	return explain(err);
}

/* Under a budget the probes are often out. */
static bool has_all_probes(const struct fst_follower *follower)
{
	return follower->bpf->switches->active && !follower->bpf->options->has_budget;
}

static int check_all_targets(struct fst_follower *follower, enum fst_moment moment)
{
	struct fst_pids tids = {};
	int err = fst_targets__list(follower->options.session, &tids);

	err = err ?: fst_presence__check(&follower->presence, tids.items, tids.nr, moment);
	free(tids.items);
	return err;
}

int fst_follower__after_start(struct fst_follower *follower)
{
	int err = 0;

	if (!follower || !follower->watch)
		return 0;
	if (!is_command(follower))
		err = check_all_targets(follower, FST_AFTER_START);
	if (has_all_probes(follower)) {
		fst_presence__watch_exits(&follower->presence);
		follower->check_at = fst_clock__now() + CHECK_PERIOD_NS;
	}
	return explain(err);
}

int fst_follower__before_stop(struct fst_follower *follower)
{
	int err;

	if (!follower || !follower->watch)
		return 0;
	err = serve_files(follower);
	if (!err && has_all_probes(follower))
		err = check_all_targets(follower, FST_LATER);
	follower->check_at = FST_NEVER;
	return explain(fst_presence__unwatch_exits(&follower->presence) ?: err);
}

int fst_follower__end_run(struct fst_follower *follower, bool has_run_out)
{
	int err;

	if (!follower)
		return 0;
	follower->is_in_run = false;
	if (follower->any_file)
		set_slice(0);
	/* Threads that reached a gate as the probes came out. */
	err = follower->any_file ? serve_files(follower) : 0;
	if (!err && follower->watch && fst_map_watch__has_lost(follower->watch))
		err = fst_strings__add(
			&follower->warnings,
			"the targets mapped code faster than perf could follow, so a file that defines the functions may have gone unnoticed; name such a file with -f PATH:NAME");
	if (!err && has_run_out)
		err = fst_targets__warn_of_survivors(follower->options.session,
						     &follower->warnings);
	return explain(err);
}

int fst_follower__records_fd(const struct fst_follower *follower)
{
	return follower ? fst_map_watch__fd(follower->watch) : -1;
}

int fst_follower__gates_fd(const struct fst_follower *follower)
{
	return follower && follower->any_file ? fst_late__fd(follower->options.session) : -1;
}

int fst_follower__serve(struct fst_follower *follower)
{
	const struct fst_tasks *tasks;
	int err;

	if (!follower)
		return 0;
	tasks = follower->options.tasks;
	err = serve_files(follower);
	if (err || fst_clock__now() < follower->check_at || !has_all_probes(follower))
		return explain(err);
	follower->check_at = fst_clock__now() + CHECK_PERIOD_NS;
	return explain(fst_presence__check(&follower->presence, tasks->pids, tasks->nr, FST_LATER));
}

int fst_follower__has_targets(struct fst_follower *follower)
{
	return follower ? fst_targets__any(follower->options.session, &follower->running) : 0;
}

int fst_follower__report(struct fst_follower *follower, struct fst_run *run)
{
	struct fst_strings *reported;
	int err;

	if (!follower)
		return 0;
	reported = &follower->reported;
	fst_strings__exit(reported);
	run->unseen = reported;
	err = fst_strings__add_all(reported, &follower->warnings) ?:
		      fst_namesakes__warn(&follower->namesakes, reported);
	/* An engine that has lost probes knows the cause better. */
	if (!err && !run->totals->probes_missed) {
		err = fst_strings__add_all(reported, &follower->presence.warnings);
		run->probes_missed += follower->presence.warnings.nr;
	}
	if (!err && follower->any_file) {
		err = fst_readers__warn(&follower->readers, reported) ?:
			      fst_any_file__warn(follower->any_file, !follower->is_in_run,
						 reported);
		run->probes_missed += fst_any_file__nr_missed(follower->any_file);
	}
	return explain(err);
}
