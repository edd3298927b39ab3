/* SPDX-License-Identifier: GPL-2.0 */
/* BPF's side of lookup.h: each slot has a line. And what else publish.bpf.c needs of arm64. */
#ifndef FST_HOOKS_LINES_BPF_H
#define FST_HOOKS_LINES_BPF_H

#include "internals.h"
#include "published.h"

#define NR_PRCTL 167
#define PR_SET_TSC 26
#define PF_EXITING 0x4

struct task_struct___flags {
	unsigned int flags;
} __attribute__((preserve_access_index));

static __always_inline bool is_exiting(void *task)
{
	return ((struct task_struct___flags *)task)->flags & PF_EXITING;
}

/* `thread` is NULL if it has no slot. */
static __always_inline struct fst_cpu_line *line_of(struct fst_published *all,
						    struct fst_thread_totals *thread)
{
	__u64 slot = thread ? thread->word : 0;

	barrier_var(slot);
	return &all->cpus[slot % FST_HOOK_MAX_SLOTS];
}

static __always_inline void fill_line(struct fst_cpu_line *line, struct fst_thread_totals *thread,
				      __u64 word)
{
	line->word = word;
}

/* A thread that is ending wakes its joiner, and so gives its stack away, before we see the end. */
static __always_inline void empty_line(struct fst_published *all, struct fst_thread_totals *thread)
{
	if (!thread)
		return;
	line_of(all, thread)->word = 0;
	if (is_exiting(bpf_get_current_task_btf()))
		line_of(all, thread)->owner = 0;
}

static __always_inline void disown_line(struct fst_published *all, struct fst_thread_totals *thread)
{
	line_of(all, thread)->owner = 0;
}

static __always_inline void answer(struct fst_published *all, __u64 question, __u64 owner)
{
	all->answers[question >> (64 - FST_DOORBELL_ANSWER_BITS)] = owner ^ question;
}

static __always_inline void answer_doorbell(struct fst_published *all,
					    struct fst_thread_totals *thread,
					    const struct user_registers *regs)
{
	struct fst_cpu_line *line = line_of(all, thread);

	if (!line->owner)
		line->owner = thread->word + FST_WORD_STEP;
	answer(all, regs->x[0], line->owner);
}

static __always_inline void refuse_doorbell(struct fst_published *all,
					    const struct user_registers *regs)
{
	all->cpus[0].word = all->cpus[0].owner = FST_WORD_STEP;
	answer(all, regs->x[0], FST_WORD_STEP);
}

/* These two take the registers after a system call. It fails before Linux 6.12, and x0 is lost. */
static __always_inline bool is_tsc_trial(const struct user_registers *call, __u32 mark)
{
	return call->x[8] == NR_PRCTL && call->x[2] == mark && call->x[3] == PR_SET_TSC;
}

static __always_inline __u64 tsc_mode_of(const struct user_registers *call)
{
	return call->x[1];
}

struct bpf_iter_meta {
	struct seq_file *seq;
} __attribute__((preserve_access_index));

struct bpf_iter__task___whole {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} __attribute__((preserve_access_index));

/* For the helper. The kernel keeps a system call's x0 just after the registers that ptrace shows. */
SEC("iter/task")
int show_first_argument(struct bpf_iter__task___whole *iterator)
{
	struct seq_file *seq = iterator->meta->seq;
	struct task_struct *task = iterator->task;
	__u64 argument;

	if (task && !bpf_probe_read_kernel(&argument, sizeof(argument),
					   (struct user_registers *)bpf_task_pt_regs(task) + 1))
		bpf_seq_write(seq, &argument, sizeof(argument));
	return 0;
}

#endif
