// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/log.h"
#include "funcstat/measure/calibrate/child.h"
#include "funcstat/measure/calibrate/recheck.h"
#include "funcstat/measure/calibrate/rounds.h"

#define SAMPLES_SIZE ((FST_PROBE_TIME + 1) * sizeof(struct fst_event_samples))

enum outcome {
	REHEARSED,
	CANCELLED,
	MISCOUNTED
};

bool fst_rehearsal__pin(pid_t pid, int cpu)
{
	unsigned long mask[cpu / 64 + 1];

	for (int i = 0; i <= cpu / 64; i++)
		mask[i] = i == cpu / 64 ? 1UL << cpu % 64 : 0;
	return !syscall(SYS_sched_setaffinity, pid, sizeof(mask), mask);
}

static enum outcome act(const struct fst_bpf *bpf, const struct fst_stubs *routines,
			struct fst_event_samples *events, int socket)
{
	char go;

	if (read(socket, &go, 1) != 1)
		return CANCELLED;
	if (!fst_actor__rehearse(bpf, routines, events))
		return MISCOUNTED;
	if (fst_bpf__recalibrates(bpf))
		fst_recalibration__serve(socket, routines);
	return REHEARSED;
}

int fst_rehearsal__start(struct fst_rehearsal *rehearsal, const struct fst_bpf *bpf,
			 const struct fst_stubs *routines)
{
	void *shared =
		mmap(NULL, SAMPLES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int go[2], err = 0;
	sigset_t all;

	*rehearsal = (struct fst_rehearsal){ .socket = -1,
					     .events = shared == MAP_FAILED ? NULL : shared };
	if (!rehearsal->events || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, go))
		return fst_error(-errno, "cannot prepare to calibrate: %m.");

	/* No exit signal: perf would take a SIGCHLD for the end of the command. */
	rehearsal->pid = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (!rehearsal->pid) {
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		close(go[1]);
		syscall(SYS_exit_group, act(bpf, routines, shared, go[0]));
	}
	if (rehearsal->pid < 0)
		err = fst_error(-errno, "cannot start the process that calibrates the probes: %m.");
	close(go[0]);
	rehearsal->socket = go[1];
	return err;
}

static int reap(struct fst_rehearsal *rehearsal)
{
	int status = 0;

	while (waitpid(rehearsal->pid, &status, __WALL) < 0 && errno == EINTR)
		;
	rehearsal->pid = 0;
	return status;
}

int fst_rehearsal__run(struct fst_rehearsal *rehearsal)
{
	int status;
	char stays;

	if (send(rehearsal->socket, "", 1, MSG_NOSIGNAL) != 1)
		return fst_error(-errno, "cannot start calibrating: %m.");
	if (TEMP_FAILURE_RETRY(read(rehearsal->socket, &stays, 1)) == 1)
		return 0;
	status = reap(rehearsal);
	if (WIFSIGNALED(status))
		return fst_error(-ECHILD,
				 "the process that calibrates the probes was killed by signal %d.\n"
				 "If a seccomp filter did that, try --exit-probe=sites.",
				 WTERMSIG(status));
	if (WEXITSTATUS(status) != REHEARSED)
		return fst_error(
			-EPROTO,
			"the probes miscounted a known number of calls on this kernel, so no\n"
			"result could be trusted. `perf funcstat check` may show why.");
	return 0;
}

void fst_rehearsal__exit(struct fst_rehearsal *rehearsal)
{
	if (!rehearsal->events)
		return;
	if (rehearsal->socket >= 0)
		close(rehearsal->socket);
	if (rehearsal->pid > 0) {
		/* It may have been left on a CPU where a real-time task never lets it run. */
		kill(rehearsal->pid, SIGKILL);
		fst_rehearsal__pin(rehearsal->pid, sched_getcpu());
		reap(rehearsal);
	}
	munmap(rehearsal->events, SAMPLES_SIZE);
	rehearsal->events = NULL;
}
