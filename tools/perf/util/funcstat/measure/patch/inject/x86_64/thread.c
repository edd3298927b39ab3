// SPDX-License-Identifier: GPL-2.0
/* x86-64 shows a tracer the interrupted call, and a system call changes few registers. */
#include "funcstat/measure/patch/inject/thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "funcstat/base/array.h"

#define USER_CS 0x33
#define SYSCALL_SIZE 2

int fst_regs__read(pid_t tid, struct user_regs_struct *regs)
{
	if (ptrace(PTRACE_GETREGS, tid, 0, regs))
		return -errno;
	return regs->cs == USER_CS ? 0 : -ENOEXEC;
}

int fst_regs__write(pid_t tid, const struct user_regs_struct *regs)
{
	return ptrace(PTRACE_SETREGS, tid, 0, regs) ? -errno : 0;
}

void fst_regs__set_call(struct user_regs_struct *regs, uint64_t ip, long number,
			const uint64_t args[static 6])
{
	regs->rip = ip;
	regs->orig_rax = -1;
	regs->rax = number;
	regs->rdi = args[0];
	regs->rsi = args[1];
	regs->rdx = args[2];
	regs->r10 = args[3];
	regs->r8 = args[4];
	regs->r9 = args[5];
}

void fst_tracee_thread__note_wait(struct fst_tracee_thread *thread __attribute__((unused)))
{
}

int fst_tracee_thread__mend_wait(struct fst_tracee_thread *thread,
				 const struct fst_tracee *tracee __attribute__((unused)))
{
	static const unsigned long long calls[] = { SYS_epoll_wait, FST_FRAGILE_WAITS };

	if ((long long)thread->regs.rax != -EINTR ||
	    !fst_array__contains(calls, FST_ARRAY_SIZE(calls), thread->regs.orig_rax))
		return 0;
	/* With this code, a signal handler that runs first still brings the EINTR. */
	thread->regs.rax = -FST_ERESTARTNOHAND;
	return fst_regs__write(thread->tid, &thread->regs);
}

bool fst_tracee_thread__can_make_calls(const struct fst_tracee_thread *thread
				       __attribute__((unused)))
{
	return true;
}

int fst_tracee_thread__reveal_call(struct fst_tracee_thread *thread __attribute__((unused)),
				   const struct fst_tracee *tracee __attribute__((unused)))
{
	return 0;
}

struct user_regs_struct fst_tracee_thread__resumed(const struct fst_tracee_thread *thread)
{
	struct user_regs_struct regs = thread->regs;
	long long error = -(long long)regs.rax;

	if ((long long)regs.orig_rax < 0)
		return regs;
	if (error == FST_ERESTARTSYS || error == FST_ERESTARTNOINTR || error == FST_ERESTARTNOHAND)
		regs.rax = regs.orig_rax;
	else if (error == FST_ERESTART_RESTARTBLOCK)
		regs.rax = SYS_restart_syscall;
	else
		return regs;
	regs.rip -= SYSCALL_SIZE;
	return regs;
}
