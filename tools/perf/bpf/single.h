/* SPDX-License-Identifier: GPL-2.0 */
/* Single calls, as the BPF code hands them over. */
#ifndef FST_SINGLE_H
#define FST_SINGLE_H

#include <linux/types.h>

#include "funcstat/limits.h"
#include "waits/waits.h"

#define FST_CALL_RING_SIZE (8 << 20)
/* In place of a value whose counter could not be read, or never ran during the call. */
#define FST_VALUE_UNKNOWN (~0ULL)

struct fst_call_start {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 pid; /* both in our pid namespace, or 0 */
	__u32 tid;
	char comm[16];
};

/* An outermost call that has ended. In the ring buffer, it stops after the run's last event. */
struct fst_call {
	struct fst_call_start start;
	__u64 end_time;
	/* The bits of the events that were counted for part of the call only. */
	__u64 scaled[FST_MAX_EVENTS / 64];
	__u32 block;
	__u16 context;
	__u16 end; /* enum fst_tally */
	__s32 start_cpu;
	__s32 end_cpu; /* -1 for an unfinished call */
	struct fst_waits waits;
	__u64 values[FST_MAX_EVENTS];
};

#define FST_STACK_PAGE 4096
#define FST_STACK_PAGES 5
#define FST_MAX_KERNEL_FRAMES 64
#define FST_MAX_REGISTERS 34

/* A thread's stacks at one moment. */
struct fst_stack_copy {
	__u32 nr_kernel_frames;
	__u32 nr_pages;
	__u64 address; /* of the first page */
	__u64 hidden_caller; /* of a kernel function, where the walk has only a trampoline; or 0 */
	__u64 kernel_frames[FST_MAX_KERNEL_FRAMES];
	__u64 registers[FST_MAX_REGISTERS]; /* the start of the kernel's struct pt_regs */
	__u8 pages[FST_STACK_PAGES][FST_STACK_PAGE];
};

struct fst_sleep {
	__u64 began;
	__u64 length;
	struct fst_stack_copy stack;
};

/* The copies that all open calls can hold. */
#define FST_MAX_SLEEPS 512

struct fst_slow_call {
	struct fst_call call;
	struct fst_stack_copy stack; /* at its end */
	struct fst_sleep sleep; /* its longest; of length 0 if there was none, or it was not kept */
};

/* With a spare slot for each CPU that is filling one, the slowest calls are never pushed out. */
#define FST_MAX_SLOTS (FST_MAX_SLOWEST + 256)
#define FST_RANK_BUSY 1

/* Ranks order calls by one event. An empty slot has rank 0, and a slot's rank only rises. */
static inline __u64 fst_rank__of(__u64 value)
{
	return (value + 1) << 1;
}

struct fst_single_state {
	__u64 dropped; /* records for which the ring buffer had no room */
	__u64 highest_left_out;
	__u64 ranks[FST_MAX_SLOTS];
};

#endif
