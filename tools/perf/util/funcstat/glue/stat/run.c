// SPDX-License-Identifier: GPL-2.0
/* One run: starts the command, and serves timers, --control and signals until it is over. */
#include <linux/kernel.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/evlist.h"
#include "util/stat.h"
#include "util/target.h"

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/duty.h"
#include "funcstat/glue/stat/ceilings.h"
#include "funcstat/glue/stat/state.h"

#define MAINTAIN_NS (200 * FST_NS_PER_MS)
/* A running process or thread is not our child, so nothing announces its end. */
#define WATCH_TARGET_NS (20 * FST_NS_PER_MS)
/* For a command that got the same signal as we did to end before the report is printed. */
#define GRACE_MS 200

enum ending {
	ENDING_NONE,
	ENDING_NATURAL,
	ENDING_SIGNAL,
	ENDING_TIMEOUT,
	ENDING_INTERVAL_COUNT,
};

struct run {
	struct fst_stat *stat;
	struct fst_duty *duty;
	struct fst_ceiling_meter ceilings;
	enum ending ending;
	bool is_outlived; /* under --tree, the command or processes have ended, and descendants run on */
	uint64_t began_at; /* after any --delay, as in perf stat */
	uint64_t ended_at;

	/* Deadlines, or FST_NEVER. */
	uint64_t enable_at;
	uint64_t timeout_at;
	uint64_t interval_at;
	uint64_t maintain_at;

	int nr_intervals;
	uint64_t interval_began_at;
};

static int read_run(struct run *run, struct fst_run *data)
{
	int err = fst_duty__read(run->duty, data);

	if (!err)
		fst_ceiling_meter__read(&run->ceilings, data);
	return err;
}

static int print_interval(struct run *run, uint64_t now)
{
	struct fst_run interval = {
		.is_interval = true,
		.timestamp_ns = now - run->began_at,
		.times.elapsed_ns = now - run->interval_began_at,
	};
	struct fst_results *results;
	int err = read_run(run, &interval) ?: fst_follower__report(run->stat->follower, &interval);

	run->interval_began_at = now;
	err = err ?: fst_analyse(&run->stat->subject, &interval, &results);
	return err ?: fst_stat__deliver(run->stat, results);
}

static int enable(struct run *run)
{
	struct fst_follower *follower = run->stat->follower;

	return fst_follower__serve(follower)	 ?:
		       fst_duty__open(run->duty) ?:
						   fst_follower__after_start(follower);
}

static int disable(struct run *run)
{
	int err = fst_follower__before_stop(run->stat->follower);

	return fst_duty__close(run->duty) ?: err;
}

static int set_enabled(struct run *run, bool enabled)
{
	int err = enabled ? enable(run) : disable(run);

	if (!err)
		fst_notice("Events %s", enabled ? "enabled" : "disabled");
	return err;
}

static void start_timers(struct run *run)
{
	const struct perf_stat_config *config = run->stat->config;
	uint64_t now = fst_clock__now();

	run->began_at = run->interval_began_at = now;
	run->enable_at = FST_NEVER;
	if (config->timeout)
		run->timeout_at = now + config->timeout * FST_NS_PER_MS;
	if (config->interval)
		run->interval_at = now + config->interval * FST_NS_PER_MS;
}

static int serve_interval(struct run *run, uint64_t now)
{
	const struct perf_stat_config *config = run->stat->config;

	/* The last interval is printed once the probes are out, so that it takes in everything. */
	if (++run->nr_intervals == config->times) {
		run->ending = ENDING_INTERVAL_COUNT;
		return 0;
	}
	while (run->interval_at <= now)
		run->interval_at += config->interval * FST_NS_PER_MS;
	return print_interval(run, now);
}

static int serve_timers(struct run *run)
{
	uint64_t now = fst_clock__now();
	int err = 0;

	if (now >= run->enable_at) {
		err = set_enabled(run, true);
		start_timers(run);
	}
	if (!err && now >= fst_duty__deadline(run->duty))
		err = fst_duty__step(run->duty);
	if (!err && now >= run->maintain_at) {
		run->maintain_at = now + MAINTAIN_NS;
		err = fst_session__maintain(run->stat->setup.session) ?:
			      fst_follower__serve(run->stat->follower);
		fst_single_calls__serve(run->stat->single_calls);
	}
	if (!err && now >= run->interval_at)
		err = serve_interval(run, now);
	if (now >= run->timeout_at)
		run->ending = ENDING_TIMEOUT;
	return err;
}

/* Byte by byte, so that the next command stays in the descriptor and wakes the caller again. */
static void read_control(struct fst_stat *stat, char *line, size_t size)
{
	struct pollfd more = { .fd = stat->control_fd, .events = POLLIN };
	size_t length = 0;

	do {
		char byte;
		ssize_t got = read(stat->control_fd, &byte, 1);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (got <= 0)
			stat->control_fd = -1;
		if (got <= 0 || byte == '\n' || byte == '\0')
			break;
		line[length++] = byte;
	} while (length < size - 1 && poll(&more, 1, 0) > 0);
}

/*
 * perf's own reader acknowledges a command before we could act on it. This one waits for the probes,
 * so that a program can bracket its own work exactly.
 */
static int serve_control(struct run *run)
{
	struct fst_stat *stat = run->stat;
	int ack_fd = stat->config->ctl_fd_ack, err = 0;
	char line[EVLIST_CTL_CMD_MAX_LEN] = "";
	bool enables;

	read_control(stat, line, sizeof(line));
	if (!*line)
		return 0;
	enables = !strcmp(line, EVLIST_CTL_CMD_ENABLE_TAG);
	if (enables || !strcmp(line, EVLIST_CTL_CMD_DISABLE_TAG)) {
		if (run->enable_at != FST_NEVER)
			start_timers(run);
		err = set_enabled(run, enables);
		if (!err && stat->config->interval)
			err = print_interval(run, fst_clock__now());
	} else if (!strcmp(line, EVLIST_CTL_CMD_EVLIST_TAG)) {
		for (size_t i = 0; i < stat->events.nr; i++)
			fst_notice("%s", stat->events.items[i].name);
	} else if (strcmp(line, EVLIST_CTL_CMD_PING_TAG)) {
		fst_notice(
			"--control: '%s' does not work with -f, which takes enable, disable, evlist and ping, for all events at once.",
			line);
	}
	/* perf sends the final NUL too. */
	if (ack_fd >= 0 &&
	    write(ack_fd, EVLIST_CTL_CMD_ACK_TAG, sizeof(EVLIST_CTL_CMD_ACK_TAG)) < 0)
		fst_notice("--control: cannot acknowledge: %m");
	return err;
}

static struct timespec time_to_sleep(const struct run *run)
{
	uint64_t deadlines[] = {
		run->enable_at,
		run->timeout_at,
		run->interval_at,
		run->maintain_at,
		fst_duty__deadline(run->duty),
		run->stat->scope.nr_pids || run->is_outlived ? fst_clock__now() + WATCH_TARGET_NS :
							       FST_NEVER,
	};
	uint64_t first = FST_NEVER;

	for (size_t i = 0; i < FST_ARRAY_SIZE(deadlines); i++)
		first = min(first, deadlines[i]);
	return fst_clock__until(first);
}

/* Beside -p, a command only says how long to measure. */
static bool have_named_targets_ended(struct fst_stat *stat)
{
	if (stat->scope.kind == FST_WATCHED_COMMAND)
		return fst_workload__has_ended(&stat->command);
	return !stat->scope.argv && fst_scope__has_ended(&stat->scope);
}

static bool has_ended_by_itself(struct run *run)
{
	struct fst_stat *stat = run->stat;

	if (stat->scope.argv ? !fst_workload__has_ended(&stat->command) :
			       !fst_scope__has_ended(&stat->scope))
		return !stat->scope.argv && fst_duty__is_spent(run->duty);
	if (!stat->scope.is_tree || !have_named_targets_ended(stat) ||
	    fst_duty__is_spent(run->duty) || fst_follower__has_targets(stat->follower) <= 0)
		return true;
	run->is_outlived = true;
	return false;
}

static int wait_and_serve(struct run *run)
{
	struct fst_stat *stat = run->stat;
	struct timespec timeout = time_to_sleep(run);
	struct pollfd fds[] = {
		{ .fd = stat->launcher.signal_fd, .events = POLLIN },
		{ .fd = stat->control_fd, .events = POLLIN },
		{ .fd = fst_single_calls__fd(stat->single_calls), .events = POLLIN },
		{ .fd = fst_follower__records_fd(stat->follower), .events = POLLIN },
		{ .fd = fst_follower__gates_fd(stat->follower), .events = POLLIN },
	};
	int err = 0;

	if (ppoll(fds, FST_ARRAY_SIZE(fds), &timeout, NULL) < 0 && errno != EINTR)
		return fst_error(-EIO, "cannot wait: %m");
	if (fds[0].revents && fst_launcher__read_signals(&stat->launcher))
		run->ending = ENDING_SIGNAL;
	else if (has_ended_by_itself(run))
		run->ending = ENDING_NATURAL;
	if (run->ending)
		return 0;
	if (fds[1].revents)
		err = serve_control(run);
	if (fds[2].revents)
		fst_single_calls__serve(stat->single_calls);
	if (!err && (fds[3].revents || fds[4].revents))
		err = fst_follower__serve(stat->follower);
	return err ?: serve_timers(run);
}

static int attach(struct run *run)
{
	struct fst_stat *stat = run->stat;
	int err = 0;

	stat->command = (struct fst_workload){};
	if (stat->scope.argv)
		err = fst_workload__prepare(&stat->command, &stat->launcher, stat->scope.argv);
	if (!err && !stat->is_following && stat->scope.kind == FST_WATCHED_PROCESSES &&
	    !stat->scope.is_tree && !stat->config->no_inherit)
		err = fst_follower__note_children(stat->follower, stat->scope.pids,
						  stat->scope.nr_pids);
	if (!err && !stat->is_following)
		err = fst_setup__follow(&stat->setup, stat->command.pid);
	stat->is_following = stat->scope.nr_pids > 0;
	err = err ?: fst_follower__begin_run(stat->follower);
	err = err ?: fst_single_calls__follow(stat->single_calls);
	if (!err)
		err = fst_duty__new(stat->setup.session, &stat->setup.session_options,
				    &stat->setup.tasks, stat->request->max_overhead_pct,
				    &run->duty);
	if (!err)
		fst_ceiling_meter__init(&run->ceilings, stat->setup.session,
					&stat->setup.session_options, &stat->setup.tasks);
	if (err || stat->perf->target->initial_delay)
		return err;
	return enable(run);
}

static int launch(struct run *run)
{
	struct fst_stat *stat = run->stat;
	int delay_ms = stat->perf->target->initial_delay;
	int err = 0;

	if (delay_ms)
		fst_notice("Events disabled");
	run->began_at = run->interval_began_at = fst_clock__now();
	if (delay_ms > 0)
		run->enable_at = run->began_at + delay_ms * FST_NS_PER_MS;
	else
		start_timers(run);
	run->maintain_at = run->began_at + MAINTAIN_NS;
	if (stat->scope.argv)
		err = fst_workload__release(&stat->command);
	err = err ?: fst_output__begin(&stat->output, !stat->config->json_output);
	return err ?: fst_single_calls__begin(stat->single_calls);
}

/* The probes are out by now. */
static void wait_for_command(struct run *run)
{
	struct fst_workload *command = &run->stat->command;
	bool timed_out = run->ending == ENDING_TIMEOUT;

	if (timed_out && fst_workload__is_running(command))
		kill(command->pid, SIGTERM);
	fst_workload__wait(command, &run->stat->launcher,
			   run->ending == ENDING_SIGNAL ? GRACE_MS : -1);
	fst_launcher__read_signals(&run->stat->launcher);
	if (command->ended && WIFSIGNALED(command->status))
		fst_notice("%s: %s", command->name, strsignal(WTERMSIG(command->status)));
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * FST_NS_PER_S + time.tv_usec * FST_NS_PER_US;
}

static int add_whole_run(struct run *run, struct fst_analysis *analysis)
{
	struct fst_stat *stat = run->stat;
	struct fst_run whole = {
		.times = {
			.elapsed_ns = run->ended_at - run->began_at,
			.has_usage = stat->scope.kind == FST_WATCHED_COMMAND && stat->command.ended &&
				     !run->is_outlived,
			.user_ns = timeval_ns(stat->command.usage.ru_utime),
			.system_ns = timeval_ns(stat->command.usage.ru_stime),
		},
	};

	return read_run(run, &whole)				    ?:
		       fst_follower__report(stat->follower, &whole) ?:
		       fst_analysis__add(analysis, &whole)	    ?:
								      1;
}

static int run_to_end(struct run *run)
{
	int err = launch(run);

	while (!err && !run->ending)
		err = wait_and_serve(run);
	run->ended_at = fst_clock__now();
	err = disable(run) ?: err;
	err = err   ?:
		      fst_follower__end_run(run->stat->follower,
					    run->ending == ENDING_NATURAL &&
						    !run->stat->scope.is_tree &&
						    have_named_targets_ended(run->stat));
	fst_single_calls__end_run(run->stat->single_calls);
	if (!err && run->stat->config->interval)
		err = print_interval(run, run->ended_at);
	if (!err)
		wait_for_command(run);
	return err;
}

int fst_stat__measure(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial)
{
	struct run run = {
		.stat = stat,
		.enable_at = FST_NEVER,
		.timeout_at = FST_NEVER,
		.interval_at = FST_NEVER,
	};
	int ret = attach(&run);

	if (!ret && !fst_launcher__read_signals(&stat->launcher)) {
		ret = run_to_end(&run);
		if (!ret && (keep_partial || run.ending != ENDING_SIGNAL))
			ret = add_whole_run(&run, analysis);
	}
	fst_workload__cancel(&stat->command);
	fst_duty__delete(run.duty);
	fst_ceiling_meter__exit(&run.ceilings);
	return ret;
}
