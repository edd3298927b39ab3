/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a patched process maps, in this order and without gaps:
 *
 *	struct fst_hints	private, writable, and wiped by a fork
 *	struct fst_published	shared, read-only
 *	struct fst_runtime	private, read-only and executable; the hooks trust this alone
 *	struct fst_arena	shared, writable
 *
 * and then what counters.h adds.
 */
#ifndef FST_HOOKS_RUNTIME_H
#define FST_HOOKS_RUNTIME_H

#include "counters.h"

/*
 * A trampoline calls the code at one of these offsets, with a site's number as the first argument,
 * having moved the stack pointer down by FST_HOOK_STACK_GAP. For FST_HOOK_JUMP the second is the
 * jump's target less the jump's own address, and it takes FST_HOOK_JUMP_GAP more.
 */
enum fst_hook {
	FST_HOOK_ENTER = 0x40,
	FST_HOOK_EXIT = 0xc0,
	FST_HOOK_JUMP = 0x140,
	FST_HOOK_LAND = 0x1c0,
};

/* An instruction that does nothing, on which perf puts a uprobe. */
#define FST_DOORBELL_OFFSET 0

enum fst_hook_flag {
	FST_HOOK_LOOPS = 1 << 0, /* these four are as in enum fst_site_flag */
	FST_HOOK_TAIL_CALLS = 1 << 1,
	FST_HOOK_TAIL_CYCLE = 1 << 2,
	FST_HOOK_PART = 1 << 3,
	FST_HOOK_CUTS_TAIL = 1 << 4,
	FST_HOOK_SHARED_EXIT = 1 << 5, /* of a tail callee, so most hits end no call */
	FST_HOOK_COUNTS = 1 << 6, /* an entry whose exits have no hooks */
	FST_HOOK_INLINED = 1 << 7, /* an entry or exit of an inlined copy; see user/inlined.bpf.h */
	FST_HOOK_NESTS = 1 << 8, /* with that: the entry leaves an open call alone */
	FST_HOOK_UNWINDS = 1 << 9, /* with that: the exit is an exception's */
};

/* What a patch executes around a hook's call, for own-work.h. */
struct fst_added_insns {
	__s8 jumps_before; /* that no hook has counted; -1 if one has counted a jump in advance */
	__u8 jumps_after;
	__u8 others_before;
	__u8 others_after;
};

struct fst_hook_site {
	__u16 context;
	__u16 flags;
	__s32 frame_offset; /* as in struct fst_site */
	union {
		__s32 local[2][2]; /* as in struct fst_jump */
		__u32 keys; /* an entry's struct fst_key_program, or 0 */
	};
	struct fst_added_insns added;
	/* The program's instructions from the hook to the true entry or exit, and its branches. */
	__s16 ahead;
	__s16 branches_ahead;
};

struct fst_hook_config {
	__u32 arena_offset; /* from the runtime */
	__u32 arena_mask;
	__u32 nr_contexts;
	__u32 nr_totals;
	__u32 key_programs_offset; /* from the runtime; they follow the sites */
	__u32 nr_key_programs;
	__u32 tree_offset; /* from the runtime, under --callees */
	__u32 gauge_site; /* it has the last context; 0 for no gauge */
	__s32 untimed_above; /* the thunks try their own way if the period is above this */
	__u8 has_rdpid;
	__u8 has_fsbase; /* rdfsbase is allowed */
	__u8 reads_clock;
	__u8 self;
	struct fst_counter_config counters;
};

/* What a hook adds to the time of the calls around it. */
enum fst_hook_cost {
	FST_HOOK_COST_INSIDE, /* of a timed call's two hooks, between its clock readings */
	FST_HOOK_COST_OUTSIDE, /* the rest of them */
	FST_HOOK_COST_UNTIMED, /* both hooks of a call that reads no clock */
	FST_HOOK_COST_IDLE, /* one hook that finds nothing to do */
	FST_HOOK_COST_DOORBELL,
	FST_HOOK_COST_SAMPLED, /* in place of the first, while the period is above 1 */
	FST_NR_HOOK_COSTS,
};

/* Costs are in this many parts of a nanosecond. */
#define FST_HOOK_COST_SHIFT 8

/*
 * Timed calls are a random gap apart, and each stands for the mean gap. That starts at 1 and grows
 * with a thread's calls, up to `period`, so that a rare function is timed every time.
 */
#define FST_CALLS_FOR_EACH_TIMED 1024

/* The two parts of a timed call of nothing. */
struct fst_gauge {
	__u32 inside;
	__u32 outside;
};

/* perf changes this in the file. It has a page to itself, so no process comes to have a copy. */
struct fst_hook_control {
	__u32 active;
	__u32 admitting; /* outermost calls may begin */
	__u64 ns_per_tick; /* times 2^32 */
	__u64 max_calls; /* or 0 */
	__u32 costs[FST_NR_HOOK_COSTS];
	struct fst_gauge gauges[2]; /* as they read with those costs; the second with a period */
	__u32 period; /* at most, one outermost call in this many is timed */
	__u32 ring_cost; /* what a reading by the counters' bell takes more than the costs allow for */
	struct fst_counter_costs counter_costs[FST_HOOK_MAX_COUNTERS];
} __attribute__((aligned(4096)));

/* Which thread last ran a hook on each page of a stack; see hinted_word(). */
#define FST_HINT_BITS 12
#define FST_OWNER_WAYS 4

struct fst_hints {
	__u64 hints[1 << FST_HINT_BITS];
	__u64 owners[FST_OWNER_SETS][FST_OWNER_WAYS]; /* see arm64/lookup.h */
};

#define FST_RUNTIME_OFFSET (sizeof(struct fst_hints) + sizeof(struct fst_published))

/* The trampolines of one mapping of a file. */
struct fst_installed {
	__u64 block; /* 0 if this place is free */
	__u64 bias;
	__u64 file; /* its index in the patch plan */
};

#define FST_MAX_INSTALLED 160
#define FST_STUB_SIZE 144

struct fst_runtime {
	__u8 code[FST_HOOK_CODE_SIZE];
	struct fst_hook_control control;
	/* perf keeps this in each process, so that a fork copies it. */
	struct fst_installed installed[FST_MAX_INSTALLED];
	__u8 stub[FST_STUB_SIZE]; /* for the system calls that perf has the process make */
	struct fst_hook_config config;
	struct fst_hook_site sites[];
};

#endif
