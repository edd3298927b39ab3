// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/bpf/guard.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "funcstat/base/thread.h"
#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/bpf/leases.h"
#include "funcstat/measure/bpf/own-code.h"
#include "funcstat/measure/overhead.h"
#include "funcstat/target/translator.h"

#define HEARTBEAT_MS 200
/* For the main thread to plan one file. A held thread spins, and cannot be killed meanwhile. */
#define LONGEST_BUSY_NS (10 * FST_NS_PER_S)

struct fst_guard {
	struct fst_bpf *bpf;
	struct fst_user_probes *probes;
	struct ring_buffer *alerts;
	struct fst_leases leases;
	int wake_fd;
	pthread_t thread;
	bool has_thread;
	sem_t ready;
	int start_error;
	struct timespec placer_time; /* at the last heartbeat */

	/* The rest is under the lock. */
	pthread_mutex_t lock;
	struct fst_gates gates;
	bool is_ending;
	void (*tick)(void *data);
	void *tick_data;
	uint64_t tick_at;
	struct fst_strings warnings;
	uint64_t nr_losses; /* times that probes were taken away, with calls yet to come */
	uint64_t nr_kept_out; /* translators, in this run */
	bool has_left_all;
};

/*
 * A tool that removes a uprobe waits for all held threads, with the kernel's event_mutex, which placing
 * one needs. Only letting them go ends that, and all tracing on the machine waits meanwhile.
 */
static bool is_placer_stuck(struct fst_guard *guard)
{
	clockid_t placer = __atomic_load_n(&guard->gates.placer, __ATOMIC_SEQ_CST);
	struct timespec before = guard->placer_time;

	return placer && !clock_gettime(placer, &guard->placer_time) &&
	       !memcmp(&before, &guard->placer_time, sizeof(before));
}

/* Keeps threads at their gates while perf lives, and works on a file. */
static void beat(struct fst_guard *guard)
{
	uint64_t since = __atomic_load_n(&guard->gates.busy_since, __ATOMIC_SEQ_CST);

	if (since && fst_clock__now() - since < LONGEST_BUSY_NS && !is_placer_stuck(guard))
		__atomic_add_fetch(&guard->bpf->guard->heartbeat, 1, __ATOMIC_SEQ_CST);
}

/* The main thread has the lock while it places a file's probes, which may be many. */
static void lock_and_beat(struct fst_guard *guard)
{
	struct timespec until;

	do {
		uint64_t ns = fst_clock__now() + HEARTBEAT_MS * FST_NS_PER_MS;

		until = (struct timespec){ ns / FST_NS_PER_S, ns % FST_NS_PER_S };
		beat(guard);
	} while (pthread_mutex_clocklock(&guard->lock, CLOCK_MONOTONIC, &until));
}

static void note_failure(struct fst_guard *guard, int err)
{
	if (!err)
		return;
	guard->nr_losses++;
	fst_strings__add(&guard->warnings, "some probes could not be placed during the run: %s",
			 strerror(-err));
}

static void examine_exec(struct fst_guard *guard, pid_t pid)
{
	const char *name = guard->has_left_all ? NULL : fst_translator__of_process(pid);

	if (!name)
		return;
	if (guard->bpf->config.scoped) {
		guard->nr_kept_out++;
		note_failure(guard, fst_user_probes__leave_process(guard->probes, pid));
		fst_strings__add(
			&guard->warnings,
			"the user probes were kept out of %s and all that it ran, so those calls are missing: a translator or emulator dies at a breakpoint; run the program without it",
			name);
		return;
	}
	guard->nr_losses++;
	guard->has_left_all = true;
	note_failure(guard, fst_user_probes__leave_file(guard->probes, NULL));
	fst_strings__add(
		&guard->warnings,
		"partial: all user probes were removed when %s started, as process %d: they were in every process, and a translator or emulator dies at a breakpoint",
		name, pid);
}

static void note_tracer(struct fst_guard *guard, const char tracer[static FST_COMM_SIZE])
{
	size_t before = guard->warnings.nr;

	/* These set no breakpoints. */
	if (!strcmp(tracer, "strace") || !strcmp(tracer, FST_PATCHER_NAME))
		return;
	fst_strings__add(
		&guard->warnings,
		"%.*s is tracing a target: a debugger's breakpoint on a probed instruction may be hidden, and never stop; perf funcstat list -v shows the instructions",
		FST_COMM_SIZE, tracer);
	if (guard->warnings.nr > before)
		fst_notice("Warning: %s.", guard->warnings.items[before]);
}

static int take_alert(void *data, void *record, size_t size __attribute__((unused)))
{
	const struct fst_alert *alert = record;
	struct fst_guard *guard = data;

	lock_and_beat(guard);
	switch (alert->kind) {
	case FST_ALERT_ARM:
		note_failure(guard, fst_user_probes__arm_group(guard->probes, alert->number));
		break;
	case FST_ALERT_IDLE:
		fst_user_probes__disarm_if_idle(guard->probes, alert->number);
		break;
	case FST_ALERT_BORN:
		note_failure(guard,
			     fst_user_probes__arm_new_task(guard->probes, (pid_t)alert->number));
		__atomic_add_fetch(&guard->bpf->guard->births_seen, FST_BIRTH_STEP,
				   __ATOMIC_SEQ_CST);
		break;
	case FST_ALERT_EXEC:
		examine_exec(guard, (pid_t)alert->number);
		__atomic_add_fetch(&guard->bpf->guard->execs_examined, 1, __ATOMIC_SEQ_CST);
		break;
	case FST_ALERT_GATE:
		fst_gates__serve(&guard->gates, alert);
		break;
	default:
		note_tracer(guard, alert->tracer);
	}
	fst_guard__unlock(guard);
	return 0;
}

static void serve_writers(struct fst_guard *guard)
{
	struct fst_lease *lease;

	while ((lease = fst_leases__next_broken(&guard->leases))) {
		guard->nr_losses++;
		fst_strings__add(
			&guard->warnings,
			"partial: %s was opened to be changed, so its probes were removed first, and later calls in it are missing, as are all other calls of that moment; measure each build in a run of its own",
			lease->object->path);
		note_failure(guard, fst_user_probes__leave_file(guard->probes, lease->object));
		fst_lease__let_go(lease);
		note_failure(guard, fst_gates__catch_up(&guard->gates));
	}
}

/* Returns how long to wait, in milliseconds, or -1 for ever. */
static int serve_timer(struct fst_guard *guard)
{
	uint64_t now = fst_clock__now();

	if (!guard->tick)
		return -1;
	if (now >= guard->tick_at) {
		guard->tick_at = now + FST_OVERHEAD_PERIOD_MS * FST_NS_PER_MS;
		guard->tick(guard->tick_data);
	}
	return (int)((guard->tick_at - now) / FST_NS_PER_MS) + 1;
}

static void serve(struct fst_guard *guard)
{
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = guard->wake_fd, .events = POLLIN },
			{ .fd = ring_buffer__epoll_fd(guard->alerts), .events = POLLIN },
			{ .fd = guard->leases.signal_fd, .events = POLLIN },
			{ .fd = guard->leases.inotify_fd, .events = POLLIN },
		};
		eventfd_t wakes;
		bool is_ending;
		int timeout_ms;

		eventfd_read(guard->wake_fd, &wakes);
		ring_buffer__consume(guard->alerts);
		/* A main thread that is stuck, as on a full pipe, must not cost each gate a second. */
		if (!__atomic_load_n(&guard->gates.nr_waiting, __ATOMIC_SEQ_CST))
			__atomic_store_n(&guard->bpf->guard->unanswered, false, __ATOMIC_SEQ_CST);
		lock_and_beat(guard);
		serve_writers(guard);
		timeout_ms = serve_timer(guard);
		is_ending = guard->is_ending;
		fst_guard__unlock(guard);
		if (is_ending)
			return;
		if (guard->bpf->config.follows_files &&
		    (timeout_ms < 0 || timeout_ms > HEARTBEAT_MS))
			timeout_ms = HEARTBEAT_MS;
		poll(fds, FST_ARRAY_SIZE(fds), timeout_ms);
	}
}

static void *run(void *data)
{
	struct fst_guard *guard = data;

	/* perf enters its targets' mount namespaces, which threads that share this cannot. */
	unshare(CLONE_FS);
	/*
	 * Targets wait for this thread. A low nice value would not do: EEVDF then stalls the tasks
	 * that share its CPU for tenths of a second.
	 */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	guard->start_error = fst_leases__init(&guard->leases, guard->bpf->options->plan);
	sem_post(&guard->ready);
	fst_log__never_block();
	if (!guard->start_error)
		serve(guard);
	fst_leases__exit(&guard->leases);
	return NULL;
}

static int start_thread(struct fst_guard *guard)
{
	int err = fst_thread__start(&guard->thread, run, guard);

	if (err)
		return fst_error(err, "cannot start a thread: %s.", strerror(-err));
	guard->has_thread = true;
	TEMP_FAILURE_RETRY(sem_wait(&guard->ready));
	return guard->start_error;
}

static int check_for_translators(const struct fst_bpf *bpf)
{
	const char *name = NULL;
	pid_t pid;

	if (bpf->config.in_user_code && !bpf->config.scoped)
		name = fst_translator__find_running(&pid);
	if (!name)
		return 0;
	return fst_error(
		-EBUSY,
		"process %d is %s, a translator or emulator that dies at a breakpoint, and the probes\n"
		"would be in every process. Wait for it to end, or use %s.",
		pid, name, bpf->options->system_wide ? "-p or a command" : "--no-inherit");
}

int fst_guard__new(struct fst_bpf *bpf, struct fst_user_probes *probes, struct fst_guard **result)
{
	struct fst_guard *guard = calloc(1, sizeof(*guard));

	*result = guard;
	if (!guard)
		return fst_error(-ENOMEM, "out of memory.");
	if (!bpf->config.scoped)
		fst_own_code__unprobe(bpf->options->plan);
	guard->bpf = bpf;
	guard->probes = probes;
	guard->gates = (struct fst_gates){ probes, .lock = &guard->lock };
	pthread_mutex_init(&guard->lock, NULL);
	sem_init(&guard->ready, 0, 0);
	guard->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (guard->wake_fd >= 0)
		guard->alerts =
			ring_buffer__new(bpf_map__fd(bpf->parts.alerts), take_alert, guard, NULL);
	if (!guard->alerts)
		return fst_error(-errno, "cannot map the ring buffer for alerts: %m.");
	if (bpf->config.follows_files && pipe2(guard->gates.waiting, O_CLOEXEC | O_NONBLOCK))
		return fst_error(-errno, "cannot make a pipe: %m.");
	return check_for_translators(bpf) ?: start_thread(guard);
}

void fst_guard__delete(struct fst_guard *guard)
{
	if (!guard)
		return;
	if (guard->has_thread) {
		fst_guard__lock(guard);
		guard->is_ending = true;
		fst_guard__unlock(guard);
		eventfd_write(guard->wake_fd, 1);
		pthread_join(guard->thread, NULL);
	}
	ring_buffer__free(guard->alerts);
	if (guard->wake_fd >= 0)
		close(guard->wake_fd);
	for (int end = 0; guard->gates.waiting[1] && end < 2; end++)
		close(guard->gates.waiting[end]);
	fst_strings__exit(&guard->warnings);
	free(guard);
}

struct fst_gates *fst_guard__gates(struct fst_guard *guard)
{
	return &guard->gates;
}

int fst_guard__watch_files(struct fst_guard *guard, const struct fst_plan *plan)
{
	int err = fst_leases__add(&guard->leases, plan);

	/* There may be a new descriptor to wait on. */
	eventfd_write(guard->wake_fd, 1);
	return err;
}

bool fst_guard__has_let_go(const struct fst_guard *guard, const struct fst_object *object)
{
	return !fst_array__find(it, guard->leases.items, guard->leases.nr, it->object == object);
}

void fst_guard__lock(struct fst_guard *guard)
{
	pthread_mutex_lock(&guard->lock);
}

void fst_guard__unlock(struct fst_guard *guard)
{
	pthread_mutex_unlock(&guard->lock);
}

void fst_guard__set_timer(struct fst_guard *guard, void (*tick)(void *data), void *data)
{
	fst_guard__lock(guard);
	guard->tick = tick;
	guard->tick_data = data;
	fst_guard__unlock(guard);
	eventfd_write(guard->wake_fd, 1);
}

void fst_guard__reset(struct fst_guard *guard)
{
	fst_guard__lock(guard);
	guard->nr_kept_out = 0;
	fst_guard__unlock(guard);
}

static int add_crashes(const struct fst_bpf *bpf, struct fst_totals *totals)
{
	const struct fst_plan *plan = bpf->options->plan;
	bool replaces_returns = false;
	int err = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++)
		replaces_returns |= plan->contexts[i].exit_probe == FST_EXIT_RETURN;
	for (int signal = 0; !err && signal < FST_NR_CRASH_SIGNALS; signal++) {
		const char *name = bpf->guard->crashed[signal];

		if (!*name)
			continue;
		totals->has_crash = true;
		err = fst_strings__add(
			&totals->warnings,
			"%.*s died of SIG%s, and the probes may be the cause: %sa breakpoint breaks a program that copies, checks, unpacks or translates its own code; see whether it dies without perf",
			FST_COMM_SIZE, name, sigabbrev_np(signal),
			replaces_returns ?
				"--exit-probe=return breaks unwinding and stack switches, and " :
				"");
	}
	return err;
}

int fst_guard__add_warnings(struct fst_guard *guard, struct fst_totals *totals)
{
	int err;

	fst_guard__lock(guard);
	note_failure(guard, guard->gates.err);
	guard->gates.err = 0;
	totals->probes_missed += guard->nr_losses + guard->nr_kept_out;
	err = fst_strings__add_all(&totals->warnings, &guard->warnings);
	fst_guard__unlock(guard);
	return err ?: add_crashes(guard->bpf, totals);
}
