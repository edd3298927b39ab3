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

/* Returns the nanoseconds that it took. */
VERIFIED_ONCE run_gauge(void)
{
	__u64 start, end;

	for (int i = 0; i < WARM_UP_READS; i++)
		start = bpf_ktime_get_ns();
	for (int i = 0; i < GAUGE_READS; i++)
		end = bpf_ktime_get_ns();
	return end - start;
}

VERIFIED_ONCE measure_drift(struct thread *thread)
{
	struct fst_cpu *cpu = this_cpu();
	__u32 usual_ns = switches.gauge_ns;

	if (!thread || !cpu || !usual_ns)
		return 0;
	fst_drift__note(&cpu->drift, (__u32)run_gauge(), usual_ns);
	clock_charge(thread, FST_COST_GAUGE, 1);
	return 0;
}

/* For a hit that has ended a call, so that the gauge is no part of it. Acts once in each tick. */
static __always_inline void watch_drift(struct thread *thread, struct fst_cpu *cpu)
{
	__u64 tick;

	if (!config.watches_drift || !cpu)
		return;
	tick = bpf_jiffies64();
	if (cpu->drift.tick == tick)
		return;
	cpu->drift.tick = tick;
	measure_drift(thread);
}

#endif
