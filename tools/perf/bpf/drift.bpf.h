/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A CPU's speed moves with its frequency and with what its sibling thread is doing, and a probe's
 * cost in time moves with it, by as much as twice. A trap cannot be timed from inside, so a gauge,
 * which is a fixed run of clock reads, is timed in its place and compared with calibration's.
 */
#ifndef FST_DRIFT_BPF_H
#define FST_DRIFT_BPF_H

#include "clock.bpf.h"

#define WARM_UP_READS 2
#define GAUGE_READS 12
#define HITS_PER_LOOK 64

/* Returns the nanoseconds that the gauge took. */
VERIFIED_ONCE measure_drift(void)
{
	struct fst_cpu *cpu = this_cpu();
	__u32 usual_ns = cpu ? cpu->gauge_ns : 0;
	__u64 start, end, hits = 0;

	for (int i = 0; i < WARM_UP_READS; i++)
		start = bpf_ktime_get_ns();
	for (int i = 0; i < GAUGE_READS; i++)
		end = bpf_ktime_get_ns();
	if (!cpu || __sync_lock_test_and_set(&cpu->drift_locked, 1))
		return end - start;
	for (int part = 0; part < FST_NR_HIT_COSTS; part++)
		hits += cpu->charges[part];
	if (usual_ns)
		fst_drift__note(&cpu->drift, hits, end - start, usual_ns);
	__sync_lock_test_and_set(&cpu->drift_locked, 0);
	return end - start;
}

/*
 * Runs the gauge at most once in a tick. The end of a call is best, since the gauge then falls
 * outside it. But a call may never end, so every HITS_PER_LOOK hits will also do.
 */
static __always_inline void watch_drift(struct thread *thread, __u64 part)
{
	struct fst_cpu *cpu = config.watches_drift ? this_cpu() : NULL;
	__u64 tick;

	barrier_var(part);
	if (!cpu || part >= FST_NR_HIT_COSTS)
		return;
	if (!thread->ended && cpu->charges[part] % HITS_PER_LOOK != HITS_PER_LOOK - 1)
		return;
	tick = bpf_jiffies64();
	if (cpu->drift.tick == tick)
		return;
	cpu->drift.tick = tick;
	if (!cpu->gauge_ns)
		return;
	measure_drift();
	clock_charge(thread, FST_COST_GAUGE, 1);
}

#endif
