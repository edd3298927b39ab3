/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two things make a probe cost many times what it did in calibration's tight loop. Neither can be
 * timed whole from inside, so each call notes the signs, and measure/calibrate/costs.h turns them
 * into an error.
 *
 * Cold caches. A call that begins after a gap times the rest of its first hit, from the reading of
 * the clock to the end of the program, and compares that with calibration's. That shows
 * time, but not misses, which are bounded by the gaps between hits instead.
 *
 * Many processes. At each hit, uprobe_perf_filter() goes through the list of all the tasks that have
 * the probes, until it finds one with this address space.
 */
#ifndef FST_DOUBT_BPF_H
#define FST_DOUBT_BPF_H

#include "maps.bpf.h"

/* This covers the extra read of the clock, which calibration's calls do not make. */
#define LEAST_COLD_NS 10
/* More than this is an interrupt's doing. */
#define MOST_COLD_NS 5000
#define TASKS_TO_DOUBLE 1024
#define LONGEST_CACHED_LIST 8192

static __always_inline void doubt_add(struct fst_doubt *to, const struct fst_doubt *from,
				      __s64 sign)
{
	to->cold_ns += sign * from->cold_ns;
	to->tasks += sign * from->tasks;
	to->hits += sign * from->hits;
	if (!config.reads_hardware)
		return;
	to->near_gaps_ns += sign * from->near_gaps_ns;
	to->far_gaps_ns += sign * from->far_gaps_ns;
}

static __always_inline void add_doubt(__u32 index, const struct fst_doubt *doubt)
{
	struct fst_accumulator *block = array_entry(blocks, index);

	if (block && doubt->cold_ns)
		atomic_add(block->doubt.cold_ns, doubt->cold_ns);
	if (block && doubt->tasks)
		atomic_add(block->doubt.tasks, doubt->tasks);
	if (block && doubt->hits > 1)
		atomic_add(block->doubt.hits, doubt->hits - 1);
	if (block && config.reads_hardware) {
		atomic_add(block->doubt.near_gaps_ns, doubt->near_gaps_ns);
		atomic_add(block->doubt.far_gaps_ns, doubt->far_gaps_ns);
	}
}

static __always_inline void add_gap(struct thread *thread, __u64 gap)
{
	thread->stack.doubt.near_gaps_ns += gap < FST_NEAR_GAP_NS ? gap : FST_NEAR_GAP_NS;
	thread->stack.doubt.far_gaps_ns += gap < FST_FAR_GAP_NS ? gap : FST_FAR_GAP_NS;
}

/* As the clock is read. Before an entry, most of a call's probes are in the gap, and displace nothing. */
static __always_inline void note_gap(struct thread *thread)
{
	struct fst_cpu *cpu = this_cpu();
	__u64 probes_ns = cpu && thread->began ? cpu->call_ns : 0;

	if (thread->read_gap > probes_ns)
		add_gap(thread, thread->read_gap - probes_ns);
}

static __always_inline __u64 time_rest_of_hit(const struct thread *thread)
{
	struct fst_cpu *cpu = this_cpu();
	__s64 excess;

	if (!cpu || !cpu->cold_gap_ns || thread->read_gap < cpu->cold_gap_ns)
		return 0;
	excess = bpf_ktime_get_ns() - thread->read_at - cpu->warm_ns;
	if (excess < LEAST_COLD_NS)
		return LEAST_COLD_NS;
	return excess < MOST_COLD_NS ? excess : MOST_COLD_NS;
}

/* A long list outgrows the caches, so each task in it counts for more. */
static __always_inline __u64 weight_of_list(__u64 tasks)
{
	__u64 counted = tasks < LONGEST_CACHED_LIST ? tasks : LONGEST_CACHED_LIST;

	return tasks + tasks * counted / TASKS_TO_DOUBLE;
}

/* At the end of a hit that is inside a call. `part` is its enum fst_cost. */
VERIFIED_ONCE note_doubt(struct thread *thread, __u32 part)
{
	if (!thread || !config.nr_events)
		return 0;
	thread->stack.doubt.hits++;
	/* Without a reading the gap is unknown, and under --self it went to the caller. */
	if (config.reads_hardware && (!thread->has_now || config.self))
		add_gap(thread, FST_FAR_GAP_NS);
	if (config.scoped && part <= FST_COST_RETURN_PROBE) {
		int others = counts.live_threads - bpf_get_current_task_btf()->signal->nr_threads;

		if (others > 0)
			thread->stack.doubt.tasks += weight_of_list(others);
	}
	if (thread->began)
		thread->stack.doubt.cold_ns += time_rest_of_hit(thread);
	return 0;
}

#endif
