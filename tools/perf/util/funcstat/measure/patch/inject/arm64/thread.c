// SPDX-License-Identifier: GPL-2.0
/*
 * Before it stops a thread, arm64's kernel winds an interrupted call back, and keeps to itself how a
 * signal should end it. A call that fails with EINTR has lost its first argument instead. So the thread
 * makes the call again, is interrupted at once, and stays at the call's exit, where all is to be seen.
 */
#include <bpf/bpf.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/proc.h"
#include "funcstat/measure/patch/inject/tracee.h"
#include "funcstat/plan/patch/arm64/encoding.h"

#define NUMBER 8 /* the register that has a call's */
#define BRANCH_TYPE_MASK (3 << 10)
#define REGSET_SVE 0x405
#define REGSET_STREAMING_SVE 0x40b
#define LONGEST_VECTOR 256

/* As struct user_sve_header, and what follows it. */
struct sve_state {
	uint32_t size, max_size;
	uint16_t length, max_length;
	uint16_t has_registers : 1;
	uint16_t reserved;
	uint8_t registers[35 * LONGEST_VECTOR];
};

static const unsigned long long fragile_waits[] = { FST_FRAGILE_WAITS };

/* Other calls start afresh. These change no mapping and start no task, so they may run now. */
static const unsigned long long other_waits[] = {
	SYS_ppoll,	 SYS_pselect6,	      SYS_nanosleep,	SYS_clock_nanosleep,
	SYS_futex,	 SYS_rt_sigsuspend,   SYS_wait4,	SYS_waitid,
	SYS_msgrcv,	 SYS_msgsnd,	      SYS_flock,	SYS_fcntl,
	SYS_openat,	 SYS_io_pgetevents,   SYS_mq_timedsend, SYS_mq_timedreceive,
	SYS_futex_waitv, SYS_restart_syscall,
};

int fst_regs__read(pid_t tid, struct user_regs_struct *regs)
{
	struct iovec vector = { regs, sizeof(*regs) };

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector))
		return -errno;
	return vector.iov_len == sizeof(*regs) ? 0 : -ENOEXEC;
}

int fst_regs__write(pid_t tid, const struct user_regs_struct *regs)
{
	struct iovec vector = { (void *)regs, sizeof(*regs) };

	return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &vector) ? -errno : 0;
}

void fst_regs__set_call(struct user_regs_struct *regs, uint64_t ip, long number,
			const uint64_t args[static 6])
{
	regs->pc = ip;
	/* It may have stopped right after an indirect branch, and the stub is no landing pad. */
	regs->pstate &= ~BRANCH_TYPE_MASK;
	regs->regs[NUMBER] = number;
	memcpy(regs->regs, args, 6 * sizeof(*args));
}

static bool is_fragile(uint64_t number)
{
	return fst_array__contains(fragile_waits, FST_ARRAY_SIZE(fragile_waits), number);
}

void fst_tracee_thread__note_wait(struct fst_tracee_thread *thread)
{
	uint64_t words[FST_PROC_SYSCALL_WORDS];

	if (fst_proc__syscall(thread->tid, words) != FST_PROC_SYSCALL_WORDS ||
	    !is_fragile(words[0]))
		return;
	thread->first_argument = words[1];
	thread->asleep_at = words[FST_PROC_SYSCALL_WORDS - 1];
}

/* Returns si_status. As in fst_tracee__wait(), a signal's stop is left to be waited for. */
static int resume(struct fst_tracee_thread *thread, const struct fst_tracee *tracee, int request,
		  int signal)
{
	const int options = WEXITED | WSTOPPED | __WALL;
	uint64_t deadline = fst_clock__now() + tracee->longest_wait_ns;
	siginfo_t info;

	if (ptrace(request, thread->tid, 0, signal))
		return -errno;
	thread->is_stopped = false;
	while (waitid(P_PID, thread->tid, &info, options | WNOWAIT)) {
		if (errno != EINTR || fst_clock__now() > deadline)
			return errno == EINTR ? -ETIMEDOUT : -errno;
	}
	thread->is_stopped = info.si_code == CLD_TRAPPED;
	if (!thread->is_stopped || info.si_status >= NSIG)
		waitid(P_PID, thread->tid, &info, options);
	if (!thread->is_stopped)
		thread->tid = 0;
	return thread->is_stopped ? info.si_status : -EAGAIN;
}

static int interrupt(struct fst_tracee_thread *thread, const struct fst_tracee *tracee, int request,
		     int signal)
{
	return ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ?
		       -errno :
		       resume(thread, tracee, request, signal);
}

static bool is_restart_code(int64_t result)
{
	return result == -FST_ERESTARTSYS || result == -FST_ERESTARTNOINTR ||
	       result == -FST_ERESTARTNOHAND || result == -FST_ERESTART_RESTARTBLOCK;
}

/* From the call's entry to its exit. */
static int pass_through_call(struct fst_tracee_thread *thread, const struct fst_tracee *tracee)
{
	/* At these stops, x7 shows which of the two it is. */
	uint64_t x7 = thread->regs.regs[7];
	struct user_regs_struct *regs = &thread->regs;
	int status = interrupt(thread, tracee, PTRACE_SYSCALL, 0);
	int err = status < 0 ? status : fst_regs__read(thread->tid, regs);

	if (err)
		return err;
	regs->regs[7] = x7;
	/* With this code, a signal handler that runs first still brings the EINTR. */
	if ((int64_t)regs->regs[0] == -EINTR && is_fragile(regs->regs[NUMBER]))
		regs->regs[0] = -FST_ERESTARTNOHAND;
	thread->is_restarting = is_restart_code((int64_t)regs->regs[0]);
	return fst_regs__write(thread->tid, regs);
}

/* `call` are registers that are about to make it. */
static int make_call_again(struct fst_tracee_thread *thread, const struct fst_tracee *tracee,
			   const struct user_regs_struct *call)
{
	int status =
		fst_regs__write(thread->tid, call) ?: resume(thread, tracee, PTRACE_SYSCALL, 0);

	thread->first_argument = call->regs[0];
	if (status == FST_SYSCALL_STOP)
		return pass_through_call(thread, tracee);
	/* A signal has come first, and finds the thread as we did. */
	if (status > 0)
		status = fst_regs__write(thread->tid, &thread->regs) ?: status;
	while (status > 0 && status < NSIG)
		status = interrupt(thread, tracee, PTRACE_CONT, status);
	return status < 0 ? status : fst_regs__read(thread->tid, &thread->regs);
}

/* It may have woken since we looked, and made another call. Only BPF can see that one's argument. */
static bool is_same_call(const struct fst_tracee_thread *thread, const struct fst_tracee *tracee)
{
	union bpf_iter_link_info task = { .task.tid = thread->tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &task,
		    .iter_info_len = sizeof(task));
	int link = bpf_link_create(tracee->argument_fd, 0, BPF_TRACE_ITER, &options);
	int fd = link < 0 ? link : bpf_iter_create(link);
	uint64_t argument;
	bool is_same = fd >= 0 && read(fd, &argument, sizeof(argument)) == sizeof(argument) &&
		       argument == thread->first_argument;

	if (fd >= 0)
		close(fd);
	if (link >= 0)
		close(link);
	return is_same;
}

int fst_tracee_thread__mend_wait(struct fst_tracee_thread *thread, const struct fst_tracee *tracee)
{
	struct user_regs_struct call = thread->regs;

	if ((int64_t)call.regs[0] != -EINTR || call.pc != thread->asleep_at ||
	    !is_fragile(call.regs[NUMBER]) || !is_same_call(thread, tracee))
		return 0;
	call.regs[0] = thread->first_argument;
	call.pc -= A64_SIZE;
	return make_call_again(thread, tracee, &call);
}

int fst_tracee_thread__reveal_call(struct fst_tracee_thread *thread,
				   const struct fst_tracee *tracee)
{
	const struct user_regs_struct call = thread->regs;
	unsigned long long number = call.regs[NUMBER];
	uint32_t next = 0;

	if (thread->is_restarting ||
	    pread(tracee->memory_fd, &next, sizeof(next), (off_t)call.pc) < 0 || next != A64_SVC ||
	    !(is_fragile(number) ||
	      fst_array__contains(other_waits, FST_ARRAY_SIZE(other_waits), number)))
		return 0;
	return make_call_again(thread, tracee, &call);
}

struct user_regs_struct fst_tracee_thread__resumed(const struct fst_tracee_thread *thread)
{
	struct user_regs_struct regs = thread->regs;

	if (!thread->is_restarting)
		return regs;
	if ((int64_t)regs.regs[0] == -FST_ERESTART_RESTARTBLOCK)
		regs.regs[NUMBER] = SYS_restart_syscall;
	regs.regs[0] = thread->first_argument;
	regs.pc -= A64_SIZE;
	return regs;
}

static bool read_sve(pid_t tid, long regset, struct sve_state *state)
{
	struct iovec vector = { state, sizeof(*state) };

	return !ptrace(PTRACE_GETREGSET, tid, regset, &vector) && state->has_registers;
}

/* A system call ends streaming mode, and clears the predicates and all but 16 bytes of each vector. */
bool fst_tracee_thread__can_make_calls(const struct fst_tracee_thread *thread)
{
	struct sve_state state;
	size_t vectors;

	if (read_sve(thread->tid, REGSET_STREAMING_SVE, &state))
		return false;
	if (!read_sve(thread->tid, REGSET_SVE, &state))
		return true;
	if (state.length > LONGEST_VECTOR)
		return false;
	vectors = 32 * (size_t)state.length;
	for (size_t i = 0; i < vectors + 17 * state.length / 8; i++) {
		if (state.registers[i] && (i >= vectors || i % state.length >= 16))
			return false;
	}
	return true;
}
