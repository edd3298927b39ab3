// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/affinity.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/calibrate/calibration.h"
#include "funcstat/measure/session.h"

/* For the answer to a recheck. The probes stay in while we wait. */
#define PATIENCE_MS 2
#define WARM_UP_CALLS 3
#define CALLS_PER_ROUND 4
#define MIN_ROUNDS 2
/* Interrupts belong in the mean, as they do in a burst. A preemption does not. */
#define MOST_OVER_FASTEST 1.5

/*
 * A trap's cost changes with the clock speed and with what else shares the core: by 40% from one
 * second to the next in a virtual machine. So the child can stay, and time a few more calls on the
 * CPU where a burst has just run. This is the request, and with call_ns filled in, the answer.
 */
struct recheck {
	size_t stub;
	double call_ns;
};

static double time_calls(const struct fst_stub *stub, int calls)
{
	uint64_t start = fst_clock__now();

	for (int i = 0; i < calls; i++)
		stub->probed(stub->probed_argument);
	return (double)(fst_clock__now() - start);
}

static double mean_call(const struct fst_stub *stub)
{
	double spent = 0, fastest = INFINITY;
	int rounds;

	time_calls(stub, WARM_UP_CALLS);
	for (rounds = 0; rounds < MIN_ROUNDS || spent < FST_RECHECK_NS; rounds++) {
		double round = time_calls(stub, CALLS_PER_ROUND);

		spent += round;
		fastest = fmin(fastest, round);
	}
	return fmin(spent / rounds, MOST_OVER_FASTEST * fastest) / CALLS_PER_ROUND;
}

/* Sends a byte, and then answers on the socket until that is closed. */
static void serve_rechecks(int socket, const struct fst_stubs *stubs)
{
	struct sched_param lowest = { .sched_priority = 1 };
	struct recheck message;

	/* Inherited descriptors would keep probes attached and pipes open, so close them or exit. */
	if (syscall(SYS_close_range, 0, socket - 1, 0) ||
	    syscall(SYS_close_range, socket + 1, ~0U, 0))
		return;
	send(socket, "", 1, MSG_NOSIGNAL);
	/* Ahead of an ordinary target, but never of a real-time one. */
	if (sched_setscheduler(0, SCHED_FIFO, &lowest))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	while (recv(socket, &message, sizeof(message), 0) == sizeof(message)) {
		message.call_ns = mean_call(&stubs->items[message.stub]);
		send(socket, &message, sizeof(message), MSG_NOSIGNAL);
	}
}

enum outcome {
	CALIBRATED,
	CANCELLED,
	MISCOUNTED
};

static enum outcome run_child(const struct fst_bpf *bpf, const struct fst_stubs *stubs,
			      struct fst_core_samples *types, int socket)
{
	char go;

	if (read(socket, &go, 1) != 1)
		return CANCELLED;
	if (!fst_rounds__run(bpf, stubs, types))
		return MISCOUNTED;
	if (fst_bpf__rechecks(bpf))
		serve_rechecks(socket, stubs);
	return CALIBRATED;
}

int fst_calibration_child__start(struct fst_calibration_child *child, const struct fst_bpf *bpf,
				 const struct fst_stubs *stubs)
{
	size_t nr_types = bpf->config.nr_core_types;
	void *shared = mmap(NULL, nr_types * sizeof(*child->types), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int go[2], err = 0;
	sigset_t all;

	*child = (struct fst_calibration_child){ .socket = -1,
						 .types = shared == MAP_FAILED ? NULL : shared,
						 .nr_types = nr_types };
	if (!child->types || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, go))
		return fst_error(-errno, "cannot prepare to calibrate: %m.");

	/* No exit signal: perf would take a SIGCHLD for the end of the command. */
	child->pid = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (!child->pid) {
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		close(go[1]);
		syscall(SYS_exit_group, run_child(bpf, stubs, shared, go[0]));
	}
	if (child->pid < 0)
		err = fst_error(-errno, "cannot start the process that calibrates the probes: %m.");
	close(go[0]);
	child->socket = go[1];
	return err;
}

static int reap(struct fst_calibration_child *child)
{
	int status = 0;

	while (waitpid(child->pid, &status, __WALL) < 0 && errno == EINTR)
		;
	child->pid = 0;
	return status;
}

int fst_calibration_child__run(struct fst_calibration_child *child)
{
	int status;
	char stays;

	if (send(child->socket, "", 1, MSG_NOSIGNAL) != 1)
		return fst_error(-errno, "cannot start calibrating: %m.");
	if (TEMP_FAILURE_RETRY(read(child->socket, &stays, 1)) == 1)
		return 0;
	status = reap(child);
	if (WIFSIGNALED(status))
		return fst_error(-ECHILD,
				 "the process that calibrates the probes was killed by signal %d.\n"
				 "If a seccomp filter did that, try --exit-probe=sites.",
				 WTERMSIG(status));
	if (WEXITSTATUS(status) != CALIBRATED)
		return fst_error(
			-EPROTO,
			"the probes miscounted a known number of calls on this kernel, so no\n"
			"result could be trusted. `perf funcstat check` may show why.");
	return 0;
}

static bool has_answer(const struct fst_calibration_child *child, struct recheck *answer,
		       int wait_ms)
{
	struct pollfd ready = { .fd = child->socket, .events = POLLIN };

	return poll(&ready, 1, wait_ms) == 1 &&
	       recv(child->socket, answer, sizeof(*answer), 0) == sizeof(*answer);
}

double fst_calibration_child__recheck(struct fst_calibration_child *child, size_t stub, int cpu)
{
	struct recheck message = { .stub = stub }, late;

	/* One request at a time; a late answer is out of date. */
	if (child->owes_answer && !has_answer(child, &late, 0))
		return 0;
	child->owes_answer = false;
	if (child->pid <= 0 || !fst_affinity__pin(child->pid, cpu) ||
	    send(child->socket, &message, sizeof(message), MSG_NOSIGNAL) != sizeof(message))
		return 0;
	child->owes_answer = !has_answer(child, &message, PATIENCE_MS);
	return child->owes_answer ? 0 : message.call_ns;
}

void fst_calibration_child__exit(struct fst_calibration_child *child)
{
	if (!child->types)
		return;
	if (child->socket >= 0)
		close(child->socket);
	if (child->pid > 0) {
		/* It may have been left on a CPU where a real-time task never lets it run. */
		kill(child->pid, SIGKILL);
		fst_affinity__pin(child->pid, sched_getcpu());
		reap(child);
	}
	munmap(child->types, child->nr_types * sizeof(*child->types));
	child->types = NULL;
}
