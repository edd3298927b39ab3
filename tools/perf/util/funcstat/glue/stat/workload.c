// SPDX-License-Identifier: GPL-2.0
/*
 * perf's evlist__prepare_workload() hands the command every descriptor, limit and signal setting
 * that perf has by then, and reports a failed exec only afterwards.
 */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/stat/workload.h"

static const int kept_limits[FST_NR_KEPT_LIMITS] = { RLIMIT_NOFILE, RLIMIT_MEMLOCK };

static const struct {
	int signal;
	sighandler_t ours;
} kept_actions[FST_NR_KEPT_ACTIONS] = {
	{ SIGPIPE, SIG_IGN },
	{ SIGXFSZ, SIG_IGN },
	/* While this is ignored, the kernel discards a child's exit status. */
	{ SIGCHLD, SIG_DFL },
};

static int for_each_fd(struct fst_launcher *launcher, int (*visit)(struct fst_launcher *, int))
{
	DIR *dir = opendir("/proc/self/fd");
	struct dirent *entry;
	int err = 0;

	if (!dir)
		return fst_error(-EIO, "cannot read /proc/self/fd: %m");
	while (!err && (entry = readdir(dir))) {
		if (entry->d_name[0] != '.' && atoi(entry->d_name) != dirfd(dir))
			err = visit(launcher, atoi(entry->d_name));
	}
	closedir(dir);
	return err;
}

static int remember_fd(struct fst_launcher *launcher, int fd)
{
	return fst_array__add(launcher->inherited_fds, launcher->nr_inherited_fds, fd);
}

static int hide_own_fd(struct fst_launcher *launcher, int fd)
{
	if (!fst_array__contains(launcher->inherited_fds, launcher->nr_inherited_fds, fd))
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return 0;
}

int fst_launcher__init(struct fst_launcher *launcher)
{
	*launcher = (struct fst_launcher){ .signal_fd = -1 };
	for (int i = 0; i < FST_NR_KEPT_LIMITS; i++)
		getrlimit(kept_limits[i], &launcher->limits[i]);
	for (int i = 0; i < FST_NR_KEPT_ACTIONS; i++) {
		struct sigaction ours = { .sa_handler = kept_actions[i].ours };

		sigaction(kept_actions[i].signal, &ours, &launcher->actions[i]);
	}
	fst_setxid_action__swap(NULL, &launcher->setxid_action);
	sigprocmask(SIG_BLOCK, NULL, &launcher->mask);
	return for_each_fd(launcher, remember_fd);
}

int fst_launcher__catch_signals(struct fst_launcher *launcher)
{
	struct sigaction hangup;
	sigset_t caught;

	if (launcher->signal_fd >= 0)
		return 0;
	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	launcher->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	if (launcher->signal_fd < 0)
		return fst_error(-EIO, "cannot catch signals: %m");
	sigprocmask(SIG_BLOCK, &caught, NULL);
	return 0;
}

bool fst_launcher__read_signals(struct fst_launcher *launcher)
{
	struct signalfd_siginfo info;
	bool stop = false;

	while (read(launcher->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		launcher->stop_signal = info.ssi_signo;
		launcher->from_keyboard = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
		stop = true;
	}
	return stop;
}

void fst_launcher__exit(struct fst_launcher *launcher)
{
	if (launcher->signal_fd >= 0) {
		fst_launcher__read_signals(launcher);
		close(launcher->signal_fd);
		sigprocmask(SIG_SETMASK, &launcher->mask, NULL);
	}
	free(launcher->inherited_fds);
}

/* If perf dies or gives up first, the channel closes and the command never runs. */
static __attribute__((noreturn)) void run_child(const struct fst_launcher *launcher, int channel,
						const char **argv)
{
	char go;
	int err;

	prctl(PR_SET_NAME, "perf-exec");
	for (int i = 0; i < FST_NR_KEPT_LIMITS; i++)
		setrlimit(kept_limits[i], &launcher->limits[i]);
	for (int i = 0; i < FST_NR_KEPT_ACTIONS; i++)
		sigaction(kept_actions[i].signal, &launcher->actions[i], NULL);
	fst_setxid_action__swap(&launcher->setxid_action, NULL);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, &launcher->mask, NULL);
		execvp(argv[0], (char **)argv);
		err = errno;
		send(channel, &err, sizeof(err), MSG_NOSIGNAL);
	}
	_exit(127);
}

int fst_workload__prepare(struct fst_workload *workload, struct fst_launcher *launcher,
			  const char **argv)
{
	int ends[2], err = for_each_fd(launcher, hide_own_fd);
	pid_t pid;

	*workload = (struct fst_workload){};
	if (err)
		return err;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fst_error(-EIO, "cannot start '%s': %m", argv[0]);
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_child(launcher, ends[1], argv);
	}
	if (pid < 0) {
		err = fst_error(-EAGAIN, "cannot start '%s': %m", argv[0]);
		close(ends[0]);
	} else {
		*workload = (struct fst_workload){
			.name = argv[0], .pid = pid, .channel = ends[0], .held = true
		};
	}
	close(ends[1]);
	return err;
}

static void forget_child(struct fst_workload *workload)
{
	TEMP_FAILURE_RETRY(waitpid(workload->pid, NULL, 0));
	*workload = (struct fst_workload){};
}

int fst_workload__release(struct fst_workload *workload)
{
	int exec_errno = 0;

	/* A child that has been killed meanwhile is seen to end like any other. */
	if (send(workload->channel, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(workload->channel, &exec_errno, sizeof(exec_errno), 0));
	close(workload->channel);
	workload->held = false;
	if (!exec_errno)
		return 0;
	fst_log(FST_LOG_ERROR, "cannot run '%s': %s", workload->name, strerror(exec_errno));
	forget_child(workload);
	return -exec_errno;
}

void fst_workload__cancel(struct fst_workload *workload)
{
	if (!workload->held)
		return;
	close(workload->channel);
	kill(workload->pid, SIGKILL);
	forget_child(workload);
}

bool fst_workload__has_ended(struct fst_workload *workload)
{
	if (workload->pid && !workload->ended && !workload->held)
		workload->ended =
			wait4(workload->pid, &workload->status, WNOHANG, &workload->usage) != 0;
	return workload->ended;
}

bool fst_workload__is_running(struct fst_workload *workload)
{
	return workload->pid && !workload->held && !fst_workload__has_ended(workload);
}

void fst_workload__wait(struct fst_workload *workload, struct fst_launcher *launcher,
			int timeout_ms)
{
	uint64_t deadline = fst_clock__now() + (uint64_t)timeout_ms * FST_NS_PER_MS;
	struct pollfd signals = { .fd = launcher->signal_fd, .events = POLLIN };

	while (fst_workload__is_running(workload)) {
		struct timespec left = fst_clock__until(deadline);

		if (!ppoll(&signals, 1, timeout_ms < 0 ? NULL : &left, NULL) ||
		    fst_launcher__read_signals(launcher))
			return;
	}
}

int fst_workload__run(struct fst_workload *workload, struct fst_launcher *launcher,
		      const char **argv)
{
	int err =
		fst_workload__prepare(workload, launcher, argv) ?: fst_workload__release(workload);

	if (err)
		return err;
	fst_workload__wait(workload, launcher, -1);
	fst_launcher__read_signals(launcher);
	return 0;
}

int fst_workload__exit_status(const struct fst_workload *workload)
{
	if (WIFSIGNALED(workload->status))
		return 128 + WTERMSIG(workload->status);
	return WEXITSTATUS(workload->status);
}
