/* SPDX-License-Identifier: GPL-2.0 */
/* What the probes on kernel functions and tracepoints share with the code that attaches them. */
#ifndef FST_PROBE_H
#define FST_PROBE_H

#include "accumulators.h"
#include "costs.h"

/* Plus an index, stands in a template for one of the numbers that each copy is given. */
#define FST_TEMPLATE_MARK 0x7e3917a0
#define FST_TEMPLATE_NUMBERS 2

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
#define FST_PROBE_SAMPLE (1 << 17) /* calibration's, during which the others stand back */
#define FST_PROBE_VALID (1 << 18)

/* CPUs that share a slot only share its cache line. */
#define FST_RUN_SLOTS 64

struct fst_run_slot {
	__u64 runs;
} __attribute__((aligned(FST_CACHE_LINE)));

struct fst_kprobe_state {
	struct fst_run_slot slots[FST_RUN_SLOTS]; /* runs of the programs of FST_BY_KPROBE */
	/* What a return probe puts in place of a return address, or 0 if unknown. */
	__u64 trampolines[FST_NR_MECHANISMS];
	__u64 lost_triggers; /* calls without a return probe, whose returns start or stop pairs */
	__u8 trampoline_seen[FST_NR_MECHANISMS];
	__u8 breakpoints; /* there is no ftrace, so kprobes trap */
};

#ifdef __bpf__
#define template_number(index)                                                               \
	({                                                                                   \
		__u64 __number;                                                              \
		asm volatile("%0 = %1" : "=r"(__number) : "i"(FST_TEMPLATE_MARK + (index))); \
		(__u32) __number;                                                            \
	})

/* The verifier lets no pointer be passed as a number, but takes a swap of its bytes for one. */
static inline __attribute__((always_inline)) __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = be64 %0; %0 = be64 %0" : "+r"(address));
	return address;
}
#endif

#endif
