// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/measure/calibrate/recheck.h"

#define WARM_UP_CALLS 3
#define CALLS_PER_ROUND 4
#define MIN_ROUNDS 2
/* Interrupts belong in the mean, as they do in a burst. A preemption does not. */
#define MOST_OVER_FASTEST 1.5
/* The probes stay in while we wait. */
#define PATIENCE_MS 2

struct message {
	size_t routine;
	double call_ns;
};

static double time_calls(const struct fst_stub *routine, int calls)
{
	uint64_t start = fst_clock__now();

	for (int i = 0; i < calls; i++)
		routine->probed(routine->probed_argument);
	return (double)(fst_clock__now() - start);
}

static double mean_call(const struct fst_stub *routine)
{
	double spent = 0, fastest = INFINITY;
	int rounds;

	time_calls(routine, WARM_UP_CALLS);
	for (rounds = 0; rounds < MIN_ROUNDS || spent < FST_RECALIBRATION_NS; rounds++) {
		double round = time_calls(routine, CALLS_PER_ROUND);

		spent += round;
		fastest = fmin(fastest, round);
	}
	return fmin(spent / rounds, MOST_OVER_FASTEST * fastest) / CALLS_PER_ROUND;
}

void fst_recalibration__serve(int socket, const struct fst_stubs *routines)
{
	struct sched_param lowest = { .sched_priority = 1 };
	struct message message;

	/* Our copies would keep probes attached and pipes open. Without this, better to exit. */
	if (syscall(SYS_close_range, 0, socket - 1, 0) ||
	    syscall(SYS_close_range, socket + 1, ~0U, 0))
		return;
	send(socket, "", 1, MSG_NOSIGNAL);
	/* Ahead of an ordinary target, but never of a real-time one. */
	if (sched_setscheduler(0, SCHED_FIFO, &lowest))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	while (recv(socket, &message, sizeof(message), 0) == sizeof(message)) {
		message.call_ns = mean_call(&routines->items[message.routine]);
		send(socket, &message, sizeof(message), MSG_NOSIGNAL);
	}
}

static bool has_answer(const struct fst_rehearsal *rehearsal, struct message *answer, int wait_ms)
{
	struct pollfd ready = { .fd = rehearsal->socket, .events = POLLIN };

	return poll(&ready, 1, wait_ms) == 1 &&
	       recv(rehearsal->socket, answer, sizeof(*answer), 0) == sizeof(*answer);
}

double fst_recalibration__run(struct fst_rehearsal *rehearsal, size_t routine, int cpu)
{
	struct message message = { .routine = routine }, late;

	/* One request at a time; a late answer speaks of another moment. */
	if (rehearsal->owes_answer && !has_answer(rehearsal, &late, 0))
		return 0;
	rehearsal->owes_answer = false;
	if (rehearsal->pid <= 0 || !fst_rehearsal__pin(rehearsal->pid, cpu) ||
	    send(rehearsal->socket, &message, sizeof(message), MSG_NOSIGNAL) != sizeof(message))
		return 0;
	rehearsal->owes_answer = !has_answer(rehearsal, &message, PATIENCE_MS);
	return rehearsal->owes_answer ? 0 : message.call_ns;
}
