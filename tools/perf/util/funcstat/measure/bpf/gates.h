/* SPDX-License-Identifier: GPL-2.0 */
/* Shows the patch engine each process that may have new code, and gives uprobes to one that it refuses. */
#ifndef FST_MEASURE_BPF_GATES_H
#define FST_MEASURE_BPF_GATES_H

#include <pthread.h>

#include "funcstat/measure/bpf/user-probes.h"

struct fst_gate {
	struct fst_gates *gates;
	pid_t tid;
	uint32_t ticket; /* 0 unless the thread is held */
	uint32_t site_flags;
};

/* Returns whether it has changed the process. It runs under the guard's lock. */
typedef bool (*fst_inspector)(void *data, const struct fst_gate *gate);

struct fst_gates {
	struct fst_user_probes *probes;
	pthread_mutex_t *lock; /* the guard's */
	fst_inspector inspect; /* without one, every process falls back */
	void *data;
	int err; /* the last failure to place uprobes */
	/* For late.h, which uses them without the lock. */
	int waiting[2]; /* a pipe of alerts; both are 0 without *:NAME */
	uint32_t nr_waiting;
	uint64_t busy_since; /* or 0 */
	clockid_t placer; /* the CPU clock of the thread that is placing probes, or 0 */
};

/* These two take the lock. */
void fst_gates__set_inspector(struct fst_gates *gates, fst_inspector inspect, void *data);
/* Shows it every target that is running, and then sets *done. */
int fst_gates__inspect_all(struct fst_gates *gates, volatile uint32_t *done);

/* The rest needs the lock. */
int fst_gates__catch_up(struct fst_gates *gates);
void fst_gates__serve(struct fst_gates *gates, const struct fst_alert *alert);
/* Lets the thread go on before the inspector has returned. */
void fst_gate__open(const struct fst_gate *gate);
/* The process and its future descendants get uprobes, and meet no more gates. */
void fst_gate__fall_back(const struct fst_gate *gate);

#endif
