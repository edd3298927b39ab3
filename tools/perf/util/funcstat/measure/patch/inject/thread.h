/* SPDX-License-Identifier: GPL-2.0 */
/* A traced thread's registers and interrupted system call. Each architecture has a thread.c. */
#ifndef FST_MEASURE_PATCH_THREAD_H
#define FST_MEASURE_PATCH_THREAD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#define FST_SYSCALL_STOP (SIGTRAP | 0x80)

/* The kernel's own codes for a system call that it will make again. */
#define FST_ERESTARTSYS 512
#define FST_ERESTARTNOINTR 513
#define FST_ERESTARTNOHAND 514
#define FST_ERESTART_RESTARTBLOCK 516

/* These fail with EINTR at any stop, though they have done nothing and could be made again. */
#define FST_FRAGILE_WAITS                                                                  \
	SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, \
		SYS_io_getevents, SYS_io_uring_enter, SYS_read, SYS_readv, SYS_recvfrom,   \
		SYS_recvmsg, SYS_recvmmsg, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, \
		SYS_sendmmsg, SYS_accept, SYS_accept4, SYS_connect, SYS_sendfile, SYS_splice

struct fst_tracee_thread {
	pid_t tid; /* 0 once it has ended */
	bool is_stopped; /* by us */
	struct user_regs_struct regs; /* only FST_IP and FST_SP, if it is observed */
	/* arm64's kernel hides an interrupted call from a tracer; see arm64/thread.c. */
	uint64_t asleep_at; /* its instruction pointer, if it was in a call just before the stop */
	uint64_t first_argument; /* of that call */
	bool is_restarting; /* it is at the call's exit, with one of the codes above */
};

#ifdef __aarch64__
#define FST_IP pc
#define FST_SP sp
#define FST_RESULT regs[0]
#else
#define FST_IP rip
#define FST_SP rsp
#define FST_RESULT rax
#endif

struct fst_tracee;

/* -ENOEXEC for a thread in 32-bit code. */
int fst_regs__read(pid_t tid, struct user_regs_struct *regs);
int fst_regs__write(pid_t tid, const struct user_regs_struct *regs);
/* Makes them those of a system call, whose instruction is at `ip`. */
void fst_regs__set_call(struct user_regs_struct *regs, uint64_t ip, long number,
			const uint64_t args[static 6]);

/* Just before it is interrupted. */
void fst_tracee_thread__note_wait(struct fst_tracee_thread *thread);
/* Once its registers are read: has a fragile wait go on when the thread does. */
int fst_tracee_thread__mend_wait(struct fst_tracee_thread *thread, const struct fst_tracee *tracee);
/* Whether a system call would leave it as it is, but for the registers that the stub restores. */
bool fst_tracee_thread__can_make_calls(const struct fst_tracee_thread *thread);
/* Before it makes any: brings its own interrupted call into its registers. */
int fst_tracee_thread__reveal_call(struct fst_tracee_thread *thread,
				   const struct fst_tracee *tracee);
/* The registers with which the kernel would let it go on. */
struct user_regs_struct fst_tracee_thread__resumed(const struct fst_tracee_thread *thread);

#endif
