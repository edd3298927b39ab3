/* SPDX-License-Identifier: GPL-2.0 */
/* What user space tells the BPF programs before they first run. */
#ifndef FST_BPF_CONFIG_H
#define FST_BPF_CONFIG_H

#include "funcstat/limits.h"
#include "site.h"
#include "source.h"

#define FST_NO_CONTEXT 0xffff
/* In the number that a uprobe's definition carries: this is the site's return probe. */
#define FST_RETURN_OF_SITE (1U << 30)

struct fst_event_config {
	__u8 source;
	__u8 traits;
	__u16 counter;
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
	/* These depend on the number of events; see state.h. */
	__u32 stack_size;
	__u32 sole_record_offset; /* in a stack */
	__u32 clocks_offset; /* in a thread */
	struct fst_event_config events[FST_MAX_EVENTS];
	__u8 watches_drift;
	__u8 pinned_counters; /* read with bpf_perf_event_read */
	__u8 hybrid; /* some counters are on some CPUs only */
	__u8 nr_core_types;
	__u8 reads_hardware; /* some event has FST_TRAIT_MULTIPLEXED */
	__u8 some_cpus;
	__u8 unified_cgroups;
	__u8 by_cpu;
	__u8 by_thread;
	__u8 self;
	__u8 sole_record; /* see state.h; calibration's context has a thread of its own */
	__u8 streams_calls;
	__u8 duration_event; /* with that, or with slots */
	__u8 rank_event; /* with slots */
	__u8 in_kernel; /* there are kernel functions or tracepoints */
	__u8 scoped; /* user probes are placed through the targets' perf events */
	__u8 in_user_code; /* there are user probes */
	__u8 has_tail_groups;
	__u8 has_gates;
	__u8 has_steps; /* inlined copies are measured */
	__u8 has_tree; /* --callees */
	__u8 has_keys; /* --by or --where, for functions or markers */
	__u8 has_results; /* they need calls' returns */
	__u8 reads_strings; /* they do, or those of a tracepoint */
	__u8 follows_files; /* gates are for *:NAME, and there are no patches */
	__u8 has_go; /* there are sites with FST_SITE_GO */
	__u8 has_leaps; /* and others with FST_SITE_LEAVES */
	__u8 counts_entries; /* there are sites with FST_ROLE_COUNT */
	__u8 inherit; /* new threads and children of targets are targets */
	__u8 never; /* always 0; see use_task_stack() */
};

struct fst_context_config {
	struct fst_triggers on_entry;
	struct fst_triggers on_return;
	__u32 hidden;
	__u32 keys; /* the program for its returns */
};

_Static_assert(sizeof(struct fst_context_config) % 8 == 0, "array maps round values up to 8");
_Static_assert(FST_MAX_PAIRS <= 16, "the bit masks are too narrow");

#endif
