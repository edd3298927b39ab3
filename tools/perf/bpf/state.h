/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of threads and their open calls. User space needs little but its sizes. A thread ends in
 * three parts that are as long as the run's events need; struct fst_config has their offsets:
 *
 *	its stack's shifts, its stack's sole record if there is one, and an event_clock for each event
 */
#ifndef FST_STATE_H
#define FST_STATE_H

#include "config.h"
#include "control.h"
#include "guard.h"
#include "kernel/probe.h"
#include "keys/program.h"
#include "single.h"

/* One event at one moment. Only the difference between two readings means anything. */
struct reading {
	__u64 count;
	__u64 cost; /* the probes' part of the count, times FST_COST_ONE */
	__u64 enabled;
	__u64 running;
	__u64 failures;
};

enum frame_flag {
	FRAME_HIDDEN = 1 << 0,
	FRAME_RETURN_PROBE = 1 << 1,
	FRAME_TAIL_CALLS = 1 << 2,
	FRAME_IN_PART = 1 << 3,
};

/* Above its flags, a frame has the tail group that its call last jumped into. */
#define FRAME_GROUP_SHIFT 4
_Static_assert(FST_MAX_TAIL_GROUPS << FRAME_GROUP_SHIFT <= 1 << 16, "no room in the flags");

/* What --by and --where have made of a call; see keys/calls.bpf.h. */
struct frame_keys {
	__u32 block : 29;
	__u32 is_keyed : 1;
	__u32 counts_at_end : 1;
	__u32 is_untested : 1; /* the filter leaves it out, unless its return value passes */
	__u32 held; /* a bit for each of the filter's tests */
};

/* One open call of a function. */
struct frame {
	__u64 address;
	__u16 context;
	__u16 caller; /* --self: the context that was being charged before */
	__u16 repeats : 15; /* further calls with this address, made by a cycle of tail calls */
	__u16 is_inlined : 1;
	__u16 flags;
	struct frame_keys keys;
};

#define CHUNK_FRAMES 16
#define RING_FRAMES (2 * CHUNK_FRAMES)

/* Open calls, innermost last. The newest are in the ring, and the rest in the chunks map. */
struct lane {
	__u32 depth;
	__u32 spilled;
	struct frame ring[RING_FRAMES];
};

/* Addresses on a user stack and on a kernel stack cannot be compared, so each has a lane. */
enum {
	USER_LANE,
	KERNEL_LANE,
	NR_LANES
};

/* See single/sleeps.bpf.h. */
struct sleeps {
	__u32 newest;
	__u16 nr;
	__u16 current; /* for the sleep that is going on, or the next */
	__u64 last_entry; /* when the newest outermost call began */
	__u64 last_missed; /* when the last sleep began that should be in the list, and is not */
	__u64 longest_missed;
};

#define KEPT_RECORDS 64

/* The calls of one flow of control: a thread's own stack, a coroutine or a goroutine. */
struct stack {
	__u64 id;
	__u64 goroutine;
	__u64 held_ns; /* wall time that its calls are not charged */
	__u32 open; /* outermost calls */
	__u32 missed_switches;
	__u16 charged; /* --self: the innermost measured function */
	__u32 ignored_starts[FST_MAX_PAIRS]; /* a bit for each start that awaits its stop */
	__u16 kept[KEPT_RECORDS]; /* contexts, plus 1, whose records stay allocated between calls */
	struct fst_doubt doubt; /* only grows, like the clock */
	struct fst_waits waits; /* likewise */
	__u64 suspended_at;
	struct sleeps sleeps;
	struct lane lanes[NR_LANES];
	/* Added to the thread's clock. While the stack is suspended, its clock's last reading. */
	struct reading shift[];
};

struct event_clock {
	/* Added to the CPU's counter. While the thread is frozen, its last reading. */
	struct reading offset;
	struct reading now;
	__u64 last_enabled;
};

/* A thread that waits at a tail call; see user/guard.bpf.h. */
struct hold {
	__u64 address; /* of the call's frame */
	__u64 since;
	__u64 cpu_time_shift;
	__u32 missed_switches;
};

/* Room to work out a call's key, which the BPF stack lacks. */
struct keying {
	struct frame_keys call; /* that is beginning; all zeros at other times */
	__u32 counted_in; /* the block for its entry */
	__u8 is_rejected;
	__u8 has_result; /* the calls that return now have these two */
	__u64 result;
	__u64 return_ip;
	__u32 missing; /* a bit for each of the values */
	__u32 unknown_tests; /* and for each test of those */
	__u64 values[FST_MAX_OPERANDS];
	__u64 registers[FST_KEY_REGISTERS];
};

#define ENTRY_SLOTS 32

/* A task that is a target, or one interrupt level of one CPU. */
struct thread {
	__u32 tid; /* in our pid namespace; 0 for interrupts and tasks outside it */
	__u32 pid; /* likewise; known once single calls need it */
	__u32 translator; /* the process, this one or an ancestor, of the last FST_ALERT_EXEC */
	__u32 ticket; /* while it is held at a gate */
	__u16 awaited_group; /* while it is held at a tail call */
	__u8 exited;
	__u8 tracer_noted;
	__u8 busy; /* in a hit */
	__u8 frozen; /* off the CPU in a call */
	__u8 is_waiting; /* and that is yet to be added to its stack's waits */
	__u8 made_way; /* that was for perf, so the switch is not the call's */
	__u8 has_called;
	__u8 awaits_exec;
	__u8 has_step_page;
	__u8 unpatched; /* it and its descendants have uprobes in place of patches */
	__u8 has_switched; /* it has met FST_SITE_SWITCHES */
	__u8 calibrates; /* only calls of the calibration context count, under no filter or key */

	/* These last for one hit. */
	__u8 has_now;
	__u8 began;
	__u8 ended;
	__u8 streamed;
	__u8 kept;
	__u8 in_uprobe;
	__u8 cut; /* the calls that end now leave a tail call behind */
	__u16 callee; /* --callees: the node of this entry, or 0 */
	__u16 callee_flags; /* of enum fst_site_flag */
	__s32 instructions_ahead; /* from the probe to the true entry or exit */
	__s32 branches_ahead;
	struct fst_triggers triggers;
	struct fst_block_id block_id;
	union {
		struct reading delta;
		struct hold hold; /* no call ends meanwhile */
	};

	__u32 claimed;
	__u32 to_delete; /* by whoever holds the claim */
	__u32 switches;
	__u32 cpu;
	__u32 generation;
	__u16 arm_seq; /* guard.arm_seq at its birth or last fork */
	__u16 birth; /* it may lack probes until births_seen passes this; or 0 */
	__u64 start_time; /* the task's */
	__u64 seeded_in_exec; /* the task's self_exec_id */
	__u64 frozen_exec_start; /* see current_exec_start() */
	__u64 frozen_at;
	__u64 thawed_at;
	__u64 run_delay; /* the task's when it was frozen, or FST_PREEMPTED */
	struct fst_waits waits_now; /* the stack's, when the clock was last read */
	__u64 signal_stack;
	__u64 signal_stack_size;
	__u64 leap_from; /* the frame address of a longjmp that has yet to land, or 0 */
	__u64 read_at; /* when the clock was last read */
	__u64 read_gap; /* since the reading before that */
	__u64 highest_entry[ENTRY_SLOTS]; /* frame addresses at FST_ROLE_COUNT, by context */

	/* Room to work on a single call, which the BPF stack lacks. */
	__u64 lowest_rank;
	__u64 lowest_slot;
	__u64 hidden_caller; /* see struct fst_stack_copy */
	struct fst_call call;

	struct keying keys;

	struct stack stack; /* last */
};

/* All that a target has until it meets a probe. Most threads of a patched process never do. */
struct dormant_thread {
	__u64 start_time;
	__u32 tid;
	__u32 translator;
	__u16 arm_seq;
};

/* The outermost call of one context on one stack. The map's values end after nr_events. */
struct record {
	__u32 depth; /* calls of the context that are open; 0 between calls */
	__u32 block;
	__u32 missed_switches;
	__u16 cpu;
	__u16 is_mixed; /* it is in FST_CALLS_MIXED */
	__u32 last_callee; /* --callees: the only one of its children that can be open, or 0 */
	struct fst_call_start start;
	struct fst_doubt doubt;
	struct fst_waits waits;
	struct reading spent[];
};

/* A run with one context and few events keeps its record in the stack, which saves two lookups. */
#define SOLE_RECORD_EVENTS 22

#define LARGEST_THREAD           \
	(sizeof(struct thread) + \
	 FST_MAX_EVENTS * (sizeof(struct reading) + sizeof(struct event_clock)))

struct chunk_key {
	__u64 stack;
	__u32 lane;
	__u32 first_frame;
};

/* A call that was given up, kept in case its exit comes after all. */
struct dropped_call {
	__u32 run;
	__u32 block;
	__u16 context;
	__u8 end;
	__u8 outermost;
};

#endif
