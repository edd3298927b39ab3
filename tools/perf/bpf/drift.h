/* SPDX-License-Identifier: GPL-2.0 */
/* By what part of itself a probe's time on one CPU is above calibration's; see drift.bpf.h. */
#ifndef FST_DRIFT_H
#define FST_DRIFT_H

#include <linux/types.h>

#define FST_DRIFT_BITS 12
#define FST_DRIFT_ONE (1 << FST_DRIFT_BITS)
#define FST_DRIFT_SMOOTHING_BITS 2
/* A gauge that took more than this many times its usual was interrupted. */
#define FST_SLOWEST_GAUGE 3

struct fst_drift {
	__s64 recent; /* in units of 1 / FST_DRIFT_ONE */
	__u64 tick; /* in which it was last measured */
	__u64 hits; /* on the CPU until then */
	/* Over those hits, of the value that `recent` had for each. */
	__s64 sum;
	__u64 squares;
};

/* Takes the number of hits that the CPU has had so far. */
static inline void fst_drift__note(struct fst_drift *drift, __u64 hits, __u64 gauge_ns,
				   __u64 usual_ns)
{
	__s64 found = (__s64)(gauge_ns * FST_DRIFT_ONE / usual_ns) - FST_DRIFT_ONE;
	__s64 added = (__s64)(hits - drift->hits) * drift->recent;

	drift->hits = hits;
	drift->sum += added;
	drift->squares += added * drift->recent;
	if (gauge_ns <= FST_SLOWEST_GAUGE * usual_ns)
		drift->recent += (found - drift->recent) >> FST_DRIFT_SMOOTHING_BITS;
}

/* What a calibrated time has come to. */
static inline __s64 fst_drift__apply(const struct fst_drift *drift, __s64 time)
{
	return time + (time * drift->recent >> FST_DRIFT_BITS);
}

#endif
