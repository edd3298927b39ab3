// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/compiler.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/debug.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/progress.h"
#include "funcstat/glue/compare/worker.h"
#include "funcstat/glue/messages.h"

/* More CPU time than this for each second of a run takes a second CPU. */
#define ONE_CPU 1.1

struct answer {
	int status;
	bool is_parallel;
};

/* In the child, for the client's callbacks. */
static struct fst_worker *self;
static FILE *self_reports;

static int wait_for_turn(void)
{
	char go;

	return TEMP_FAILURE_RETRY(read(self->channel, &go, 1)) == 1 ? 0 : -ECANCELED;
}

static void ignore_message(enum fst_log_level level __maybe_unused, const char *text __maybe_unused)
{
}

static int select_in(struct fst_setup *setup, const struct fst_strings *program)
{
	fst_resolver__delete(setup->resolver);
	setup->resolver = NULL;
	setup->search.argv = (const char *const *)program->items;
	return fst_resolver__new(&setup->search, &setup->resolver) ?: fst_setup__select(setup);
}

/* Takes the first of a shell line's programs that has the names. */
static int select_functions(struct fst_stat *stat)
{
	const struct fst_shell_command *command = &self->command;
	bool found = false;

	if (!command->has_shell)
		return fst_setup__select(&stat->setup);
	fst_log__set_sink(ignore_message);
	for (size_t i = 0; !found && command->nr_programs > 1 && i < command->nr_programs; i++)
		found = !select_in(&stat->setup, &command->programs[i]);
	fst_messages__init();
	return found ? 0 : select_in(&stat->setup, command->programs);
}

static int report_and_wait(struct fst_stat *stat, struct fst_results *results)
{
	const struct fst_times *times = &results->times;
	struct fst_report report = stat->report;
	struct answer answer = {};
	int err;

	if (stat->launcher.stop_signal)
		return -EINTR;
	answer.status = report.status;
	answer.is_parallel = times->user_ns + times->system_ns > ONE_CPU * times->elapsed_ns;
	report.out = self_reports;
	report.format = FST_FORMAT_JSON;
	report.pairing = self->pairing;
	results->target = self->text;
	err = fst_report__print(&report, results);
	if (!err && send(self->channel, &answer, sizeof(answer), MSG_NOSIGNAL) < 0)
		err = -ECANCELED;
	return err ?: wait_for_turn();
}

static int work(struct fst_worker *worker, struct fst_stat *stat)
{
	const struct fst_stat_client client = {
		.options = stat->client->options,
		.select = select_functions,
		.print = report_and_wait,
	};
	struct fst_perf_stat perf = *stat->perf;
	struct fst_strings *argv = &worker->command.argv;
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	self = worker;
	self_reports = fdopen(worker->reports, "a");
	if (null < 0 || !self_reports || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDOUT_FILENO) < 0 || dup2(worker->messages, STDERR_FILENO) < 0)
		return fst_error(FST_EXIT_FAILURE, "cannot redirect the command: %m");
	/* The outputs are the comparison's, and the runs go on until the turns end. */
	perf.output_name = NULL;
	perf.log_fd = 0;
	perf.events.config->run_count = 0;
	stat->request->html = NULL;
	stat->perf = &perf;
	stat->client = &client;
	return wait_for_turn() ? 0 : fst_stat__run(stat, argv->nr - 1, (const char **)argv->items);
}

static int new_file(void)
{
	int fd = memfd_create("perf-compare", MFD_CLOEXEC);

	if (fd >= 0)
		fcntl(fd, F_SETFL, O_APPEND);
	return fd;
}

int fst_worker__start(struct fst_worker *worker, struct fst_stat *stat,
		      const struct fst_worker *other)
{
	int ends[2], err = fst_shell_command__parse(&worker->command, worker->text);

	if (err)
		return err;
	worker->reports = new_file();
	worker->messages = new_file();
	if (worker->reports < 0 || worker->messages < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fst_error(-EIO, "cannot start '%s': %m", worker->text);
	worker->pid = fork();
	if (worker->pid < 0)
		err = fst_error(-EAGAIN, "cannot start '%s': %m", worker->text);
	worker->channel = ends[!worker->pid];
	close(ends[!!worker->pid]);
	if (worker->pid)
		return err;
	if (other)
		close(other->channel);
	_exit(work(worker, stat));
}

int fst_worker__copy(int file, FILE *out)
{
	char chunk[16384];
	ssize_t size;

	for (off_t at = 0; (size = pread(file, chunk, sizeof(chunk), at)) > 0; at += size)
		fwrite(chunk, 1, size, out);
	return size || fflush(out) || ferror(out) ? -EIO : 0;
}

/* Returns whether there is one. */
static bool wait_for_answer(struct fst_worker *worker, struct fst_launcher *launcher,
			    struct answer *answer)
{
	struct pollfd fds[] = {
		{ .fd = worker->channel, .events = POLLIN },
		{ .fd = launcher->signal_fd, .events = POLLIN },
	};

	while (!fds[0].revents) {
		if (poll(fds, FST_ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
			return false;
		/* Ctrl-C has reached the worker too. */
		if (fst_launcher__read_signals(launcher) && !launcher->from_keyboard)
			kill(worker->pid, launcher->stop_signal);
	}
	return recv(worker->channel, answer, sizeof(*answer), 0) == sizeof(*answer);
}

int fst_worker__take_turn(struct fst_worker *worker, struct fst_launcher *launcher)
{
	const char *side = fst_side__name(worker->side);
	struct answer answer = {};
	bool has_run = !ftruncate(worker->messages, 0) &&
		       send(worker->channel, "", 1, MSG_NOSIGNAL) == 1 &&
		       wait_for_answer(worker, launcher, &answer);

	if (launcher->stop_signal)
		return -EINTR;
	/* Later runs would only repeat what the first said. */
	if (!has_run || answer.status || verbose > 0 || (!worker->nr_turns && !quiet)) {
		fst_progress__clear();
		fst_worker__copy(worker->messages, stderr);
	}
	worker->nr_turns++;
	worker->is_parallel = answer.is_parallel;
	if (!has_run)
		return fst_error(-EIO, "the %s command, '%s', could not be measured", side,
				 worker->text);
	if (answer.status)
		return fst_error(-ECANCELED,
				 "the %s command, '%s', ended with status %d; if it is meant to, "
				 "add '|| test $? = %d' to it",
				 side, worker->text, answer.status, answer.status);
	return 0;
}

void fst_worker__dismiss(struct fst_worker *worker)
{
	if (worker->channel > 0)
		close(worker->channel);
	worker->channel = 0;
}

void fst_worker__exit(struct fst_worker *worker)
{
	fst_worker__dismiss(worker);
	if (worker->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
	if (worker->reports > 0)
		close(worker->reports);
	if (worker->messages > 0)
		close(worker->messages);
	fst_shell_command__exit(&worker->command);
}
