/* SPDX-License-Identifier: GPL-2.0 */
/* How user space steers and watches the BPF programs while they run. */
#ifndef FST_BPF_CONTROL_H
#define FST_BPF_CONTROL_H

#include "accumulators.h"
#include "costs.h"
#include "drift.h"
#include "funcstat/limits.h"

/* What the BPF code knows that it missed. */
enum fst_miss {
	FST_MISS_REENTERED,
	FST_MISS_NO_THREAD,
	FST_MISS_UNREADABLE,
	FST_NR_HIT_MISSES,
	/* These count tasks, whose hits are unknown. */
	FST_MISS_CHILD = FST_NR_HIT_MISSES,
	FST_MISS_SETUID,
	FST_MISS_GATE,
	FST_NR_MISSES,
};

/* Changed by user space while the programs run. */
struct fst_switches {
	__u64 draining; /* a bit for each context whose outermost calls may not begin */
	__u32 run; /* counts the starts */
	__u8 active;
	__u8 admitting; /* outermost calls may begin */
	__u8 everyone; /* any task is a target */
	__u8 calibrating; /* before the run */
	__u8 correcting;
	__u8 seed_awaits_exec;
	__u8 seed_unpatched;
};

/* Changed by the programs, seldom. */
struct fst_counts {
	__u64 admitted;
	__u64 last_stack_id;
	__u64 misses[FST_NR_MISSES];
	__u64 unreadable_strings; /* for --by and --where */
	__u64 untested; /* calls that --where left out for lack of a value */
	__s64 uncounted; /* open calls that will be counted when they end */
	__u32 keyed_blocks;
	__u32 last_page;
	__u32 last_prefix;
	__u32 pid_level; /* of our own pid namespace */
	__u32 seeded;
	__u32 births; /* of targets, by fork or clone */
	__u32 own_process; /* perf's, in the first pid namespace */
	__u32 live_threads; /* of the targets */
	__u32 most_threads; /* the peak of that, since user space last lowered it */
	__u32 has_suspended; /* a stack with calls, ever */
	__u32 lacks_run_delay; /* and a thread has blocked in a call */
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
	__u64 counters[FST_MAX_EVENTS / 64]; /* the bits of those that belong on this CPU */
	__u32 core_type;
	/* From calibration, or 0. See drift.bpf.h and doubt.bpf.h. */
	__u32 gauge_ns;
	__u32 warm_ns;
	__u32 cold_gap_ns;
	__u32 call_ns;
	__u32 generation; /* changes when its counters are replaced */
	__u32 chosen; /* by -C */
	__u64 held_ns; /* that threads spent waiting at tail calls */
	__u64 gate_ns; /* of CPU time that they spent waiting at gates */
	__u64 stray_hits; /* of uprobes while they were going in or coming out */
	__u64 kprobe_runs; /* of the programs of FST_BY_KPROBE */
	__u64 drift_locked;
	struct fst_drift drift;
	__u64 charges[FST_NR_COSTS];
	__u64 samples[FST_NR_VERDICTS];
} __attribute__((aligned(FST_CACHE_LINE)));

static inline int fst_cpu__has_counter(const struct fst_cpu *cpu, __u64 counter)
{
	return cpu->counters[counter % FST_MAX_EVENTS / 64] >> counter % 64 & 1;
}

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
	FST_CALIBRATE_BEGIN,
	FST_CALIBRATE_END,
	FST_CALIBRATE_SWITCHES,
	FST_CALIBRATE_STREAM,
	FST_CALIBRATE_KEEP,
	FST_CALIBRATE_GAUGE, /* answers with the nanoseconds that the gauges took */
};

/* The control program's answer when the thread is in the middle of a hit. */
#define FST_TRY_AGAIN 1

#endif
