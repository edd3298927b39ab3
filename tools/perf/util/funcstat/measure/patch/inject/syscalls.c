// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/syscalls.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define SYSCALL_SIZE 2
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define GET_RSEQ_CONFIGURATION 0x420f
#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211

/* Where the stub's second system call ends, and where its data is. */
#define STUB_MASK_CALL_END 32
#define STUB_HOME 128
#define STUB_MASK 136

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
	return (uint8_t *)memcpy(at, bytes, size) + size;
}

/* The registers with which the kernel would let the thread go on. */
static struct user_regs_struct resumed(struct user_regs_struct regs)
{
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

static void assemble_stub(uint8_t stub[static FST_STUB_SIZE], struct user_regs_struct home,
			  uint64_t signal_mask)
{
	static const char calls[] = "\x0f\x05" /* syscall */
				    "\xb8\x0e\0\0\0" /* mov $SYS_rt_sigprocmask, %eax */
				    "\xbf\x02\0\0\0" /* mov $SIG_SETMASK, %edi */
				    "\x48\x8d\x35\x75\0\0\0" /* lea STUB_MASK(%rip), %rsi */
				    "\xba\0\0\0\0" /* mov $0, %edx */
				    "\x41\xba\x08\0\0\0" /* mov $8, %r10d */
				    "\x0f\x05"; /* syscall */
	const struct {
		const char *movabs;
		uint64_t value;
	} loads[] = {
		{ "\x48\xb8", home.rax }, { "\x48\xb9", home.rcx }, { "\x48\xba", home.rdx },
		{ "\x48\xbe", home.rsi }, { "\x48\xbf", home.rdi }, { "\x49\xb8", home.r8 },
		{ "\x49\xb9", home.r9 },  { "\x49\xba", home.r10 }, { "\x49\xbb", home.r11 },
	};
	uint8_t *at = put(stub, calls, STUB_MASK_CALL_END);

	_Static_assert(sizeof(calls) - 1 == STUB_MASK_CALL_END, "the offsets must follow the code");
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++)
		at = put(put(at, loads[i].movabs, 2), &loads[i].value, sizeof(uint64_t));
	put(at, "\xff\x25\0\0\0\0", 6); /* jmp *STUB_HOME(%rip) */
	put(stub + STUB_HOME, &home.rip, sizeof(uint64_t));
	put(stub + STUB_MASK, &signal_mask, sizeof(signal_mask));
}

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
	       thread->regs.rip - sequence[1] < sequence[2];
}

/* Wine has system calls from unknown addresses turned into signals. */
static bool dispatches_syscalls(pid_t tid)
{
	uint64_t configuration[4] = {};

	ptrace(GET_SYSCALL_USER_DISPATCH_CONFIG, tid, sizeof(configuration), configuration);
	return configuration[0];
}

static struct fst_tracee_thread *choose_thread(struct fst_tracee *tracee)
{
	for (size_t i = tracee->nr_threads; i--;) {
		struct fst_tracee_thread *thread = &tracee->threads[i];

		/* io_uring's workers have no instruction pointer, and never leave the kernel. */
		if (thread->tid && thread->regs.rip && !is_in_restartable_sequence(tracee, thread))
			return thread;
	}
	return NULL;
}

static bool is_allowed(const struct fst_syscalls *calls, long number, uint64_t end,
		       const uint64_t args[static 6])
{
	struct seccomp_data data = { number, AUDIT_ARCH_X86_64, .instruction_pointer = end };

	memcpy(data.args, args, sizeof(data.args));
	return fst_filters__allow(&calls->filters, &data);
}

static int point_at_stub(struct fst_syscalls *calls, long number, const uint64_t args[static 6])
{
	struct user_regs_struct regs = calls->thread->regs;
	const uint64_t mask_args[6] = { SIG_SETMASK, calls->stub + STUB_MASK,
					0,	     sizeof(uint64_t),
					args[4],     args[5] };

	if (!is_allowed(calls, number, calls->stub + SYSCALL_SIZE, args) ||
	    !is_allowed(calls, SYS_rt_sigprocmask, calls->stub + STUB_MASK_CALL_END, mask_args)) {
		calls->was_filtered = true;
		return -EACCES;
	}
	regs.rip = calls->stub;
	regs.orig_rax = -1;
	regs.rax = number;
	regs.rdi = args[0];
	regs.rsi = args[1];
	regs.rdx = args[2];
	regs.r10 = args[3];
	regs.r8 = args[4];
	regs.r9 = args[5];
	return ptrace(PTRACE_SETREGS, calls->thread->tid, 0, &regs) ? -errno : 0;
}

static int set_signal_mask(pid_t tid, uint64_t mask)
{
	return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) ? -errno : 0;
}

int fst_syscalls__begin(struct fst_syscalls *calls, struct fst_tracee *tracee, uint64_t stub,
			bool trusts_own_filters)
{
	struct fst_tracee_thread *thread = choose_thread(tracee);
	uint8_t code[FST_STUB_SIZE];
	int err;

	*calls = (struct fst_syscalls){ .tracee = tracee, .stub = stub };
	/* A thread that an earlier tracer left in the stub must get home first. */
	if (!thread || fst_tracee__is_at(tracee, stub, stub + FST_STUB_SIZE))
		return -EAGAIN;
	if (dispatches_syscalls(thread->tid))
		return -EACCES;
	if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(calls->signal_mask), &calls->signal_mask))
		return -errno;
	assemble_stub(code, resumed(thread->regs), calls->signal_mask);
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
	return status == SYSCALL_STOP;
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
	if (!err && ptrace(PTRACE_GETREGS, calls->thread->tid, 0, &regs))
		err = -errno;
	calls->is_lost = err;
	return err ?: (int64_t)regs.rax;
}

int fst_syscalls__end(struct fst_syscalls *calls)
{
	struct fst_tracee_thread *thread = calls->thread;
	struct user_regs_struct regs;
	int err = calls->is_lost ? -ESRCH : 0;

	fst_filters__exit(&calls->filters);
	if (!thread)
		return 0;
	if (!err && ptrace(PTRACE_GETREGS, thread->tid, 0, &regs))
		err = -errno;
	if (!err && regs.rip != thread->regs.rip) {
		/* Back to the kind of stop after which the kernel restarts a system call. */
		err = ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ? -errno : 0;
		err = err ?: run_until(calls, PTRACE_CONT, is_event_stop);
		err = err ?: set_signal_mask(thread->tid, calls->signal_mask);
		if (!err && ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->regs))
			err = -errno;
	}
	calls->thread = NULL;
	return err ?: fst_tracee__write(calls->tracee, calls->stub, calls->replaced, FST_STUB_SIZE);
}
