// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/clock.h"
#include "funcstat/measure/calibrate/recheck.h"
#include "funcstat/measure/session.h"

#define WARM_UP_CALLS 3
#define CALLS_PER_ROUND 4
#define MIN_ROUNDS 2
/* Interrupts belong in the mean, as they do in a burst. A preemption does not. */
#define MOST_OVER_FASTEST 1.5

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

void fst_recheck__serve(int socket, const struct fst_stubs *stubs)
{
	struct sched_param lowest = { .sched_priority = 1 };
	struct fst_recheck message;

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
