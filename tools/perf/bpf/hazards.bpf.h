/* SPDX-License-Identifier: GPL-2.0 */
/* Notices what breakpoints do not go with: translators, debuggers, and targets that crash. */
#ifndef FST_HAZARDS_BPF_H
#define FST_HAZARDS_BPF_H

#include "maps.bpf.h"

#define WORD(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* Only a filter: target/translator.c has the last word. */
static __always_inline bool is_named_like_translator(struct task_struct *task)
{
	const void *name = BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name);
	__u32 start[2] = {};

	bpf_probe_read_kernel_str(start, sizeof(start), name);
	return start[0] == WORD('v', 'a', 'l', 'g') || start[0] == WORD('q', 'e', 'm', 'u') ||
	       start[0] == WORD('r', 'r', 0, 0);
}

/* thread is NULL if the task is no target. */
static __always_inline void note_exec(struct thread *thread, struct task_struct *task)
{
	__u32 pid;

	if (!config.in_user_code || (config.scoped && !thread) || !is_named_like_translator(task))
		return;
	pid = tid_of(task);
	if (thread)
		thread->translator = pid;
	/* Before the alert, so that this counts all that the guard examines ahead of it. */
	atomic_add(guard.execs_sent, 1);
	if (!send_alert((struct fst_alert){ FST_ALERT_EXEC, pid }))
		atomic_add(guard.execs_examined, 1);
}

static __always_inline void note_tracer(struct thread *thread, struct task_struct *task)
{
	struct fst_alert alert = { FST_ALERT_TRACED };

	if (!task->ptrace || thread->tracer_noted || !config.in_user_code)
		return;
	BPF_CORE_READ_STR_INTO(&alert.tracer, task, parent, comm);
	thread->tracer_noted = send_alert(alert);
}

/*
 * Under -a a target has no state until its first hit. Where other processes have the probes too, a
 * stray breakpoint can kill one of those.
 */
static __always_inline void note_crash(struct thread *thread, struct task_struct *task)
{
	__u64 signal = task->exit_code & 0x7f;

	if (!config.in_user_code || !switches.run || signal >= FST_NR_CRASH_SIGNALS ||
	    !(FST_CRASH_SIGNALS >> signal & 1))
		return;
	if (thread || switches.everyone || (!config.scoped && signal == FST_SIGTRAP))
		BPF_CORE_READ_STR_INTO(&guard.crashed[signal], task, group_leader, comm);
}

#endif
