/* SPDX-License-Identifier: GPL-2.0 */
/* BPF's side of lookup.h: each CPU has a line. And what else publish.bpf.c needs of x86-64. */
#ifndef FST_HOOKS_LINES_BPF_H
#define FST_HOOKS_LINES_BPF_H

#include "internals.h"
#include "published.h"

#define NR_PRCTL 157
#define PR_SET_TSC 26

/* For the running thread, which is NULL if it has no slot. */
static __always_inline struct fst_cpu_line *line_of(struct fst_published *all,
						    struct fst_thread_totals *thread)
{
	__u64 cpu = bpf_get_smp_processor_id();

	barrier_var(cpu);
	return &all->cpus[cpu % FST_HOOK_MAX_CPUS];
}

static __always_inline void fill_line(struct fst_cpu_line *line, struct fst_thread_totals *thread,
				      __u64 word)
{
	line->tls = thread->tls;
	line->word = word;
}

static __always_inline void empty_line(struct fst_published *all, struct fst_thread_totals *thread)
{
	line_of(all, thread)->word = 0;
}

/* Nothing outlasts the word here. */
static __always_inline void disown_line(struct fst_published *all, struct fst_thread_totals *thread)
{
}

/* The hook passes its fs base. */
static __always_inline void answer_doorbell(struct fst_published *all,
					    struct fst_thread_totals *thread,
					    const struct user_registers *regs)
{
	thread->tls = regs->di;
}

static __always_inline void refuse_doorbell(struct fst_published *all,
					    const struct user_registers *regs)
{
	line_of(all, NULL)->tls = regs->di;
	line_of(all, NULL)->word = FST_WORD_STEP;
}

/* These two take the registers after a system call. */
static __always_inline bool is_tsc_trial(const struct user_registers *call, __u32 mark)
{
	return call->orig_ax == NR_PRCTL && call->di == PR_SET_TSC && call->dx == mark && !call->ax;
}

static __always_inline __u64 tsc_mode_of(const struct user_registers *call)
{
	return call->si;
}

#endif
