/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that the BPF code and the measure stage both see. */
#ifndef FST_SHARED_H
#define FST_SHARED_H

#include <linux/types.h>

#include "drift.h"
#include "funcstat/limits.h"
#include "guard.h"
#include "single.h"
#include "site.h"
#include "source.h"
#include "tally.h"

#define FST_CACHE_LINE 64
#define FST_NO_CONTEXT 0xffff
/* In the number that a uprobe's definition carries: this is the site's return probe. */
#define FST_RETURN_OF_SITE (1U << 30)

/* The parts that the cost of a hit is made of. Calibration gives each a value for every event. */
enum fst_cost {
	FST_COST_SITE, /* plus an enum fst_insn_kind */
	FST_COST_ARMED_SITE = FST_COST_SITE + FST_NR_INSN_KINDS, /* likewise; has a return probe */
	FST_COST_COUNT_SITE = FST_COST_ARMED_SITE + FST_NR_INSN_KINDS, /* likewise; only counts */
	FST_COST_RET = FST_COST_COUNT_SITE + FST_NR_INSN_KINDS, /* a site on a return instruction */
	FST_COST_RETURN_PROBE,
	FST_COST_FENTRY,
	FST_COST_FEXIT,
	FST_COST_KPROBE,
	FST_COST_KRETPROBE,
	FST_COST_KPROBE_MULTI,
	FST_COST_KRETPROBE_MULTI,
	FST_COST_RAW_TRACEPOINT,
	FST_COST_TRACEPOINT,
	FST_NR_HIT_COSTS,
	/* These come on top of a hit, or without one. */
	FST_COST_BEGIN = FST_NR_HIT_COSTS, /* an outermost call began: counters were read */
	FST_COST_END, /* one ended: counters were read and added up */
	FST_COST_LONE, /* a lone call's, in place of those two */
	FST_COST_LONE_INSIDE, /* as much of that as falls within the call; never booked apart */
	FST_COST_EXPAND, /* a lone call went on the full way */
	FST_COST_GAUGE, /* the drift was measured */
	FST_COST_SWITCH, /* the thread slept or was preempted in a call */
	FST_COST_FIRST_STEP, /* the kernel mapped the process's page for stepping and returns */
	FST_COST_STREAM, /* a single call went into the ring buffer */
	FST_COST_KEEP, /* one went into a slot for the slowest, with its stacks */
	FST_COST_NOTHING, /* in place of the exit of a call that is only counted */
	FST_NR_COSTS,
};

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define FST_INSN_RET FST_INSN_STEPPED_BRANCH
#else
#define FST_INSN_RET FST_INSN_EMULATED_BRANCH
#endif

static inline __u32 fst_site__cost(const struct fst_site *site)
{
	if (site->flags & FST_SITE_RETURN_PROBE)
		return FST_COST_ARMED_SITE + site->insn_kind;
	if (site->roles == FST_ROLE_COUNT)
		return FST_COST_COUNT_SITE + site->insn_kind;
	if ((site->roles & FST_ROLE_EXIT) && site->insn_kind == FST_INSN_RET)
		return FST_COST_RET;
	return FST_COST_SITE + site->insn_kind;
}

/* What the BPF code knows that it missed. */
enum fst_miss {
	FST_MISS_REENTERED,
	FST_MISS_NO_THREAD,
	FST_MISS_UNREADABLE,
	FST_NR_HIT_MISSES,
	/* These count tasks, whose hits are unknown. */
	FST_MISS_CHILD = FST_NR_HIT_MISSES,
	FST_MISS_SETUID,
	FST_NR_MISSES,
};

struct fst_event_config {
	__u8 source;
	__u8 traits;
	__u16 counter;
};

struct fst_event_list {
	__u8 nr;
	__u8 events[FST_MAX_EVENTS];
};

/* Fixed before loading, so the verifier drops the code that a run does not need. */
struct fst_config {
	__u64 max_calls;
	__u64 min_duration; /* of single calls */
	__u64 cgroup_ids[FST_MAX_CGROUPS];
	/* x86 keeps this per CPU. It is reached from the CPU's run queue; 0 if it cannot be. */
	__s64 preempt_count_from_runqueue;
	__u32 hardirq_mask;
	__u32 own_pid;
	__u32 nr_cgroups;
	__u32 nr_events;
	__u32 nr_pairs;
	__u32 calibration_context; /* one past the plan's */
	__u32 nr_counters;
	__u32 nr_shards; /* blocks for each context, so that CPUs do not share cache lines */
	__u32 first_keyed_block;
	__u32 nr_blocks;
	__u32 nr_pages;
	__u32 nr_slots; /* for the slowest calls */
	struct fst_event_config events[FST_MAX_EVENTS];
	struct fst_event_list time_events, counter_events;
	__u8 lone_calls; /* nothing in the run needs a frame or a record for every call */
	__u8 watches_drift;
	__u8 pinned_counters; /* read with bpf_perf_event_read */
	__u8 hybrid; /* some counters are on some CPUs only */
	__u8 some_cpus;
	__u8 unified_cgroups;
	__u8 by_cpu;
	__u8 by_thread;
	__u8 self;
	__u8 sole_record; /* see state.h; calibration's context has a thread of its own */
	__u8 streams_calls;
	__u8 duration_event; /* with that, or with slots */
	__u8 in_kernel; /* there are kernel functions or tracepoints */
	__u8 scoped; /* user probes are placed through the targets' perf events */
	__u8 in_user_code; /* there are user probes */
	__u8 has_tail_groups;
	__u8 counts_entries; /* there are sites with FST_ROLE_COUNT */
	__u8 inherit; /* new threads and children of targets are targets */
	__u8 never; /* always 0; see use_task_stack() */
};

/* How calibration's calls go through the engine; see lone.bpf.h. */
enum fst_way {
	FST_WAY_LONE,
	FST_WAY_EXPANDED,
	FST_WAY_FULL,
};

/* Changed by user space while the programs run. */
struct fst_switches {
	__u64 resting; /* a bit for each context whose outermost calls may not begin */
	__u32 run; /* counts the starts */
	__u32 gauge_ns; /* in calibration; see drift.bpf.h */
	__u8 active;
	__u8 admitting; /* outermost calls may begin */
	__u8 everyone; /* any task is a target */
	__u8 calibrating; /* before the run */
	__u8 correcting;
	__u8 seed_awaits_exec;
	__u8 rehearsed_way;
};

/* Changed by the programs, seldom. */
struct fst_counts {
	__u64 admitted;
	__u64 last_stack_id;
	__u64 misses[FST_NR_MISSES];
	__u32 keyed_blocks;
	__u32 last_page;
	__u32 pid_level; /* of our own pid namespace */
	__u32 seeded;
} __attribute__((aligned(FST_CACHE_LINE)));

/* What perf record's filter makes of a sample. */
enum fst_verdict {
	FST_SAMPLE_OUTSIDE,
	FST_SAMPLE_IN_PROBE,
	FST_SAMPLE_KEPT,
	FST_NR_VERDICTS,
};

/* A program can be preempted by another on its CPU, so even these need atomic updates. */
struct fst_cpu {
	__u64 counters; /* the bits of those that belong on this CPU */
	__u32 generation; /* changes when its counters are replaced */
	__u32 chosen; /* by -C */
	__u64 held_ns; /* that threads spent waiting at tail calls */
	__u64 drift_locked;
	struct fst_drift drift;
	__u64 charges[FST_NR_COSTS];
	__u64 samples[FST_NR_VERDICTS];
} __attribute__((aligned(FST_CACHE_LINE)));

struct fst_context_config {
	struct fst_triggers on_entry;
	struct fst_triggers on_return;
	__u32 hidden;
	__u32 reserved;
};

#define FST_KEY_TEXT_SIZE 32

enum fst_key_kind {
	FST_KEY_NONE,
	FST_KEY_UNSIGNED,
	FST_KEY_SIGNED,
	FST_KEY_TEXT,
};

/* A value of --by. Every unused byte must be zero. */
struct fst_key {
	__u64 kind;
	union {
		__u64 number;
		char text[FST_KEY_TEXT_SIZE];
	};
};

struct fst_block_id {
	__u16 context;
	__u16 cgroup; /* its index plus 1, or 0 */
	__u32 cpu;
	__u32 tid;
	__u32 reserved;
	struct fst_key key;
};

/* Context c has blocks c * nr_shards and up. Those with a key, thread or cgroup come after all. */
struct fst_accumulator {
	/* These are in no tally, and a return stands for a 0 of each event that counts switches. */
	__u64 lone_entries;
	__u64 lone_returns;
	__u64 tallies[FST_NR_TALLIES];
	struct fst_block_id id; /* of a keyed block */
	char comm[16];
} __attribute__((aligned(FST_CACHE_LINE)));

/* Event e of block b is at b * nr_events + e. */
struct fst_accumulator_sums {
	__u64 raw;
	__s64 cost;
	__u64 zeros; /* the first bucket, kept here because most events are mostly 0 */
	__u64 inverted_min; /* of values above 0 */
	__u64 max;
	__u64 enabled;
	__u64 running;
	__u64 failed;
	__u64 unbucketed;
	__u32 pages[FST_NR_OCTAVES]; /* page 0 is never used, and means none yet */
};

/* The buckets of one octave. Pages are handed out on first use, since most octaves stay empty. */
struct fst_bucket_page {
	__u64 buckets[FST_BUCKETS_PER_OCTAVE];
};

/* Names a suspended stack, or a frame, within a process. */
struct fst_place {
	__u64 process;
	__u64 address;
};

/* Interrupts have call state of their own, for each CPU and level, beside that of tasks. */
enum fst_level {
	FST_LEVEL_TASK,
	FST_LEVEL_SOFTIRQ,
	FST_LEVEL_HARDIRQ,
	FST_LEVEL_NMI,
	FST_NR_LEVELS,
};

/* A task's state is keyed by its address, which no such key can equal. */
static inline __u64 fst_interrupt_key(__u32 cpu, __u32 level)
{
	return (__u64)cpu * FST_NR_LEVELS + level;
}

/* What user space can ask of the control program, whose other arguments are a key. */
enum fst_request {
	FST_FREEZE_CPU,
	FST_FINISH_THREAD,
	FST_FINISH_SUSPENDED,
	FST_REHEARSE_BEGIN,
	FST_REHEARSE_END,
	FST_REHEARSE_SWITCHES,
	FST_REHEARSE_STREAM,
	FST_REHEARSE_KEEP,
	FST_REHEARSE_GAUGE, /* answers with the nanoseconds that the gauges took */
};

/* The control program's answer when the thread is in the middle of a hit. */
#define FST_TRY_AGAIN 1

_Static_assert(sizeof(struct fst_accumulator_sums) % FST_CACHE_LINE == 0, "CPUs would share lines");
_Static_assert(sizeof(struct fst_block_id) == 56, "a hash key must have no padding");
_Static_assert(sizeof(struct fst_context_config) % 8 == 0, "array maps round values up to 8");
_Static_assert(FST_MAX_PAIRS <= 16 && FST_MAX_EVENTS <= 64, "the bit masks are too narrow");

#endif
