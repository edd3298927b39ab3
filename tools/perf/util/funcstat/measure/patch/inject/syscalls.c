// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/syscalls.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "funcstat/base/array.h"

#define GET_RSEQ_CONFIGURATION 0x420f
#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211

/* The kernel must see the thread resume inside such a sequence, to abort it. */
static bool is_in_restartable_sequence(const struct fst_tracee *tracee,
				       const struct fst_tracee_thread *thread)
{
	uint64_t configuration[3] = {}, current = 0, sequence[3];

	ptrace(GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration), configuration);
	if (configuration[0])
		fst_tracee__read(tracee, configuration[0] + sizeof(uint64_t), &current,
				 sizeof(current));
	return current && !fst_tracee__read(tracee, current, sequence, sizeof(sequence)) &&
	       thread->regs.FST_IP - sequence[1] < sequence[2];
}

/* Wine has system calls from unknown addresses turned into signals. */
static bool dispatches_syscalls(pid_t tid)
{
	uint64_t configuration[4] = {};

	ptrace(GET_SYSCALL_USER_DISPATCH_CONFIG, tid, sizeof(configuration), configuration);
	return configuration[0];
}

static struct fst_tracee_thread *choose_thread(struct fst_tracee *tracee, uint64_t stub)
{
	for (size_t i = tracee->nr_threads; i--;) {
		struct fst_tracee_thread *thread = &tracee->threads[i];

		/* io_uring's workers have no instruction pointer, and never leave the kernel. */
		if (thread->tid && thread->regs.FST_IP && fst_stub__reaches(stub, thread) &&
		    !is_in_restartable_sequence(tracee, thread) &&
		    fst_tracee_thread__can_make_calls(thread))
			return thread;
	}
	return NULL;
}

static bool is_allowed(const struct fst_syscalls *calls, long number, uint64_t end,
		       const uint64_t args[static 6])
{
	struct seccomp_data data = { number, fst_stub_calls.audit_arch,
				     .instruction_pointer = end };

	memcpy(data.args, args, sizeof(data.args));
	return fst_filters__allow(&calls->filters, &data);
}

static int point_at_stub(struct fst_syscalls *calls, long number, const uint64_t args[static 6])
{
	struct user_regs_struct regs = calls->thread->regs;
	const uint64_t mask_args[6] = { SIG_SETMASK, calls->stub + FST_STUB_MASK,
					0,	     sizeof(uint64_t),
					args[4],     args[5] };

	if (!is_allowed(calls, number, calls->stub + fst_stub_calls.first_end, args) ||
	    !is_allowed(calls, SYS_rt_sigprocmask, calls->stub + fst_stub_calls.second_end,
			mask_args)) {
		calls->was_filtered = true;
		return -EACCES;
	}
	fst_regs__set_call(&regs, calls->stub, number, args);
	return fst_regs__write(calls->thread->tid, &regs);
}

static int set_signal_mask(pid_t tid, uint64_t mask)
{
	return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) ? -errno : 0;
}

int fst_syscalls__begin(struct fst_syscalls *calls, struct fst_tracee *tracee, uint64_t stub,
			bool trusts_own_filters)
{
	struct fst_tracee_thread *thread = choose_thread(tracee, stub);
	uint8_t code[FST_STUB_SIZE] = {};
	struct user_regs_struct home;
	int err;

	*calls = (struct fst_syscalls){ .tracee = tracee, .stub = stub };
	/* A thread that an earlier tracer left in the stub must get home first. */
	if (!thread || fst_tracee__is_at(tracee, stub, stub + FST_STUB_SIZE))
		return -EAGAIN;
	if (dispatches_syscalls(thread->tid))
		return -EACCES;
	err = fst_tracee_thread__reveal_call(thread, tracee);
	/* That may have taken it into a signal handler. */
	if (err || !fst_stub__reaches(stub, thread))
		return err ?: -EAGAIN;
	if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(calls->signal_mask), &calls->signal_mask))
		return -errno;
	home = fst_tracee_thread__resumed(thread);
	fst_stub__assemble(code, stub, &home);
	memcpy(code + FST_STUB_MASK, &calls->signal_mask, sizeof(calls->signal_mask));
	err = fst_filters__read(&calls->filters, thread->tid, trusts_own_filters);
	calls->was_filtered = err == -EACCES;
	err = err ?: fst_tracee__read(tracee, stub, calls->replaced, sizeof(code));
	err = err ?: fst_tracee__write(tracee, stub, code, sizeof(code));
	if (!err)
		calls->thread = thread;
	return err;
}

/* Resumes the thread until it stops in the wanted way. */
static int run_until(struct fst_syscalls *calls, int request, bool (*is_wanted)(int status))
{
	pid_t tid = 0;
	int status;

	do {
		if (ptrace(request, calls->thread->tid, 0, 0))
			return -errno;
		status = fst_tracee__wait(calls->tracee, &tid, request);
		if (status < 0 || tid != calls->thread->tid)
			return status < 0 ? status : -ESRCH;
	} while (!is_wanted(status));
	return 0;
}

static bool is_syscall_stop(int status)
{
	return status == FST_SYSCALL_STOP;
}

static bool is_event_stop(int status)
{
	return status >> 8 == PTRACE_EVENT_STOP;
}

int64_t fst_syscalls__make(struct fst_syscalls *calls, long number, const uint64_t args[static 6])
{
	struct user_regs_struct regs;
	int err = calls->is_lost ? -ESRCH : point_at_stub(calls, number, args);

	if (err)
		return err;
	/* Only now, since the stub undoes it. A handler would take the thread out of our sight. */
	err = set_signal_mask(calls->thread->tid, ~0ULL);
	err = err ?: run_until(calls, PTRACE_SYSCALL, is_syscall_stop);
	err = err ?: run_until(calls, PTRACE_SYSCALL, is_syscall_stop);
	err = err ?: fst_regs__read(calls->thread->tid, &regs);
	calls->is_lost = err;
	return err ?: (int64_t)regs.FST_RESULT;
}

/*
 * arm64 restarts a call only from its exit, and with the first argument of the last call that was
 * made. With no set of signals, this one ignores that.
 */
static bool replay_first_argument(struct fst_syscalls *calls)
{
	uint64_t argument = calls->thread->first_argument;

	/* The kernel would take it for a code of its own, in the register that has the result. */
	if ((int)argument <= -FST_ERESTARTSYS && (int)argument >= -FST_ERESTART_RESTARTBLOCK)
		return false;
	return !fst_syscall(calls, SYS_rt_sigprocmask, argument, 0, 0, sizeof(uint64_t));
}

/* Back to the kind of stop after which the kernel restarts a system call. */
static int bring_home(struct fst_syscalls *calls)
{
	struct fst_tracee_thread *thread = calls->thread;
	bool stays = thread->is_restarting && replay_first_argument(calls);
	int err = calls->is_lost			      ? -ESRCH :
		  ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ? -errno :
								0;

	if (!err && !stays) {
		err = run_until(calls, PTRACE_CONT, is_event_stop);
		if (thread->is_restarting)
			thread->regs = fst_tracee_thread__resumed(thread);
		thread->is_restarting = false;
	}
	err = err ?: set_signal_mask(thread->tid, calls->signal_mask);
	return err ?: fst_regs__write(thread->tid, &thread->regs);
}

int fst_syscalls__end(struct fst_syscalls *calls)
{
	struct fst_tracee_thread *thread = calls->thread;
	struct user_regs_struct regs;
	int err = calls->is_lost ? -ESRCH : 0;

	if (thread && !err)
		err = fst_regs__read(thread->tid, &regs);
	if (thread && !err && regs.FST_IP != thread->regs.FST_IP)
		err = bring_home(calls);
	fst_filters__exit(&calls->filters);
	if (!thread)
		return 0;
	calls->thread = NULL;
	return err ?: fst_tracee__write(calls->tracee, calls->stub, calls->replaced, FST_STUB_SIZE);
}

bool fst_syscalls__can_use(const struct fst_tracee *tracee, uint64_t stub)
{
	fst_array__for_each(thread, tracee->threads, tracee->nr_threads) {
		if (thread->tid && (!stub || fst_stub__reaches(stub, thread)) &&
		    fst_tracee_thread__can_make_calls(thread))
			return true;
	}
	return false;
}
