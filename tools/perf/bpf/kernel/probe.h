/* SPDX-License-Identifier: GPL-2.0 */
/* What the probes on kernel functions and tracepoints share with the code that attaches them. */
#ifndef FST_PROBE_H
#define FST_PROBE_H

#include "costs.h"

/* Plus an index, stands in a deferred program for a constant that each copy is given. */
#define FST_CONSTANT_MARK 0x7e3917a0
#define FST_NR_CONSTANTS 2

/* In the order of their parts of enum fst_cost. */
enum fst_mechanism {
	FST_BY_FENTRY,
	FST_BY_KPROBE,
	FST_BY_KPROBE_MULTI,
	FST_NR_MECHANISMS,
};

#define FST_ENTRY_COST(mechanism) (FST_COST_FENTRY + 2 * (mechanism))
#define FST_RETURN_COST(mechanism) (FST_ENTRY_COST(mechanism) + 1)

_Static_assert(FST_RETURN_COST(FST_BY_KPROBE_MULTI) == FST_COST_KRETPROBE_MULTI, "out of order");

/* A probe on a kernel function is described by its context, and these above it. */
#define FST_PROBE_CONTEXT 0xffff
#define FST_PROBE_PART (1 << 16)
#define FST_PROBE_STUB (1 << 17) /* calibration's, during which the others do nothing */
#define FST_PROBE_VALID (1 << 18)
#define FST_PROBE_KEYS_SHIFT 19 /* to the number of its struct fst_key_program */

struct fst_kernel_state {
	/* What a return probe puts in place of a return address, or 0 if unknown. */
	__u64 trampolines[FST_NR_MECHANISMS];
	__u64 lost_triggers; /* calls without a return probe, whose returns start or stop pairs */
	__u32 stub_cost; /* which of calibration's hooks on one tracepoint acts */
	__u8 trampoline_seen[FST_NR_MECHANISMS];
	__u8 breakpoints; /* there is no ftrace, so kprobes trap */
};

#endif
