/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF code and the guard thread (measure/bpf/guard.h) tell each other. */
#ifndef FST_BPF_GUARD_H
#define FST_BPF_GUARD_H

#include <linux/types.h>

#include "entry-code.h"

#define FST_ALERT_RING_SIZE (64 << 10)
#define FST_COMM_SIZE 16
/* The tracer that patches processes. */
#define FST_PATCHER_NAME "perf-patcher"

enum fst_alert_kind {
	FST_ALERT_ARM, /* a call is jumping into a tail group that is not armed */
	FST_ALERT_IDLE, /* a tail group has had FST_IDLE_HITS since the last such jump */
	FST_ALERT_EXEC, /* a process has executed a program with the name of a translator */
	FST_ALERT_BORN, /* a new target may have been half made while the probes were placed */
	FST_ALERT_TRACED, /* a target is under ptrace */
	FST_ALERT_GATE, /* a thread is held at a gate */
};

struct fst_alert {
	__u32 kind;
	__u32 number; /* the tail group, or the task */
	union {
		char tracer[FST_COMM_SIZE];
		__u64 argument; /* at a gate: execve's path, or mmap's descriptor */
	};
	__u32 ticket; /* these two: of a gate */
	__u32 site_flags;
};

/* A gate opens when the answer at its ticket's place has reached the ticket. */
#define FST_GATE_ANSWERS 256

/*
 * Arming a group again costs about as much as this many hits. Disarming it then keeps the total
 * within twice the least possible, whenever the next jump comes.
 */
#define FST_IDLE_HITS 4096

enum fst_tail_state {
	FST_TAIL_DISARMED,
	FST_TAIL_REQUESTED,
	FST_TAIL_ARMED,
	FST_TAIL_FAILED,
};

/* See fst_site.group. */
struct fst_tail_group {
	__u32 state;
	__u32 idle_hits;
	__u64 calls_inside; /* it must stay armed for these */
} __attribute__((aligned(64)));

/* SIGILL, SIGTRAP, SIGABRT, SIGBUS and SIGSEGV. */
#define FST_CRASH_SIGNALS (1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 11)
#define FST_SIGTRAP 5
#define FST_NR_CRASH_SIGNALS 12

/* Births are counted in twos, so that the odd numbers between, which name them, are never 0. */
#define FST_BIRTH_STEP 2

struct fst_guard_state {
	__u64 execs_sent; /* FST_ALERT_EXEC */
	__u64 execs_examined;
	__u64 arm_seq; /* rises before and after probes go in or out, so it is odd meanwhile */
	__u64 births_sent; /* FST_ALERT_BORN */
	__u64 births_seen;
	__u32 last_ticket;
	__u32 answers[FST_GATE_ANSWERS];
	__u32 given_up
		[FST_GATE_ANSWERS]; /* likewise, the tickets whose threads went on unanswered */
	__u32 heartbeat; /* each change renews the waits at gates */
	__u32 nr_held; /* threads, at tail calls */
	__u32 unanswered; /* a hold timed out, so there are none until the guard clears this */
	/* For each signal, the name of a process that died of it. */
	char crashed[FST_NR_CRASH_SIGNALS][FST_COMM_SIZE];
	__u32 nr_watched;
	struct fst_watched_entry watched[FST_NR_WATCHED_ENTRIES];
};

#endif
