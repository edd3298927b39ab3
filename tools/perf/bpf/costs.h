/* SPDX-License-Identifier: GPL-2.0 */
/* The parts that the cost of a probe hit is made of. */
#ifndef FST_BPF_COSTS_H
#define FST_BPF_COSTS_H

#include "site.h"

/* Costs are in units of 2^-FST_COST_SHIFT counts: a probe can cost a fraction of a miss. */
#define FST_COST_SHIFT 8
#define FST_COST_ONE (1 << FST_COST_SHIFT)

static inline __s64 fst_cost__round(__s64 cost)
{
	return (cost + FST_COST_ONE / 2) >> FST_COST_SHIFT;
}

/* Calibration gives each a value for every event, on every core type. */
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

#endif
