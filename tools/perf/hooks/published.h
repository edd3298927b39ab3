/* SPDX-License-Identifier: GPL-2.0 */
/* What BPF publishes to the hooks. The map is frozen, so nothing else can write to it. */
#ifndef FST_HOOKS_PUBLISHED_H
#define FST_HOOKS_PUBLISHED_H

#include <linux/types.h>

#include "layout.h"
#include "waits/waits.h"

/* A power of two, so that an index can be masked. */
#define FST_HOOK_MAX_SLOTS 8192

/* The hooks' code is within this many bytes, aligned to a page, that hold the doorbell. */
#define FST_HOOK_CODE_SIZE (64 << 10)

/* What BPF counts for each thread. */
enum fst_total {
	FST_TOTAL_UNSEEN, /* context switches that the switch hook missed */
	FST_TOTAL_OFF_CPU, /* nanoseconds */
	FST_TOTAL_RUNQUEUE, /* the part of that on a run queue */
	FST_TOTAL_SWITCHES,
	FST_TOTAL_MIGRATIONS,
	FST_TOTAL_COUNTER, /* plus a counter's number */
	FST_NR_TOTALS = FST_TOTAL_COUNTER + 12,
};

#define FST_HOOK_MAX_COUNTERS (FST_NR_TOTALS - FST_TOTAL_COUNTER)

/*
 * A word names the thread that runs on a CPU, and changes whenever its totals do: its slot is in
 * the low bits, under a sequence number. All writers run on that CPU while the thread is in the
 * kernel, so the word alone is a sequence lock. 0 is no thread that we know. Slot 0 is a thread
 * that cannot be measured.
 */
#define FST_WORD_STEP ((__u64)FST_HOOK_MAX_SLOTS)

struct fst_cpu_line {
	__u64 word;
	union {
		__u64 tls; /* the thread's fs base, against a switch that BPF did not see */
		__u64 owner; /* on arm64, where each thread has a line; see arm64/lookup.h */
	};
} __attribute__((aligned(64)));

struct fst_thread_totals {
	__u64 totals[FST_NR_TOTALS];
	__u64 signal_stack;
	__u64 signal_stack_size;
	__u64 borrows_stack; /* from its parent, after vfork */
	__u64 word; /* also changes when it leaves a CPU, starts a task or ends */
	/* The hooks read none of the rest. */
	__u64 tls;
	__u64 hooks; /* the address of their code */
	__u64 off_since; /* CLOCK_MONOTONIC; 0 while it runs */
	__u64 left_at; /* the same moment, on the scheduler's clock; or 0 */
	__u64 began_at; /* when it got the slot */
	__u64 ended_at; /* by exit or exec; 0 until then */
	union {
		__u64 run_delay; /* the task's when it left its CPU, or FST_PREEMPTED */
		__u64 last_sp; /* once it has ended: at an exit; 0 at an exec */
	};
	__u64 nr_switches; /* the scheduler's own count, as last seen */
	__u32 cpu;
	__u32 tid;
	char comm[16];
} __attribute__((aligned(64)));

/* Why a thread has slot 0. */
enum fst_slot_refusal {
	FST_NO_FREE_SLOT,
	FST_NO_TSC,
	FST_NR_SLOT_REFUSALS,
};

struct fst_published {
	__u32 last_slot; /* the highest that was ever handed out */
	__u32 lacks_run_delay; /* and a thread has blocked */
	__u64 refusals[FST_NR_SLOT_REFUSALS];
	__u64 answers[FST_DOORBELL_ANSWERS];
	struct fst_cpu_line cpus[FST_HOOK_MAX_CPUS];
	struct fst_thread_totals threads[FST_HOOK_MAX_SLOTS];
} __attribute__((aligned(4096)));

#endif
