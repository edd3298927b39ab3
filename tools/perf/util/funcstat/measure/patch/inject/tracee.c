// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/tracee.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/proc.h"

#define LONE_THREAD_WAITS 8
#define USER_CS 0x33
#define USER_SS 0x2b
#define MOST_STACK_BYTES (64 << 20)
#define MOST_STACKS 4

/* The descriptor stays with the address space, which an exec replaces. */
static int open_memory(struct fst_tracee *tracee)
{
	char path[64];

	if (tracee->memory_fd >= 0)
		close(tracee->memory_fd);
	snprintf(path, sizeof(path), "/proc/%d/mem", tracee->tid);
	tracee->memory_fd = open(path, O_RDWR | O_CLOEXEC);
	return tracee->memory_fd < 0 ? -errno : 0;
}

int fst_tracee__open(struct fst_tracee *tracee, pid_t tid, uint64_t longest_wait_ns)
{
	struct fst_task_status status;

	*tracee = (struct fst_tracee){ .tid = tid,
				       .memory_fd = -1,
				       .longest_wait_ns = longest_wait_ns };
	if (fst_proc__task_status(tid, &status))
		return -ESRCH;
	tracee->pid = status.process;
	return open_memory(tracee);
}

static struct fst_tracee_thread *find_thread(const struct fst_tracee *tracee, pid_t tid)
{
	for (size_t i = 0; i < tracee->nr_threads; i++) {
		if (tracee->threads[i].tid == tid)
			return &tracee->threads[i];
	}
	return NULL;
}

bool fst_tracee__has_thread(const struct fst_tracee *tracee, pid_t tid)
{
	return find_thread(tracee, tid);
}

bool fst_tracee__is_at(const struct fst_tracee *tracee, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < tracee->nr_threads; i++) {
		if (tracee->threads[i].regs.rip >= start && tracee->threads[i].regs.rip < end)
			return true;
	}
	return false;
}

static int seize_thread(struct fst_tracee *tracee, pid_t tid)
{
	struct fst_tracee_thread *thread = fst_array__push(tracee->threads, tracee->nr_threads);
	struct fst_task_status status;
	int err;

	if (!thread)
		return -ENOMEM;
	/* Without this option, a stop at a system call would outlive its tracer as a SIGTRAP. */
	if (!ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD)) {
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		thread->tid = tid;
		return 0;
	}
	err = -errno;
	tracee->nr_threads--;
	return fst_proc__task_status(tid, &status) || status.is_zombie ? -ESRCH : err;
}

int fst_tracee__wait(struct fst_tracee *tracee, pid_t *tid, int resume_request)
{
	const int options = WEXITED | WSTOPPED | __WALL | __WNOTHREAD;
	/* Waiting for a process's only thread keeps no other stopped. */
	uint64_t deadline =
		fst_clock__now() +
		tracee->longest_wait_ns * (tracee->nr_threads == 1 ? LONE_THREAD_WAITS : 1);

	while (fst_clock__now() < deadline) {
		siginfo_t info;

		/* A signal that has been waited for would be lost if we died before passing it on. */
		if (waitid(P_ALL, 0, &info, options | WNOWAIT)) {
			if (errno != EINTR)
				return -errno;
			continue;
		}
		*tid = info.si_pid;
		if (info.si_code == CLD_TRAPPED && info.si_status < NSIG) {
			ptrace(PTRACE_INTERRUPT, *tid, 0, 0);
			ptrace(resume_request, *tid, 0, info.si_status);
			continue;
		}
		if (waitid(P_PID, *tid, &info, options))
			return -errno;
		return info.si_code == CLD_TRAPPED ? info.si_status : -ESRCH;
	}
	return -ETIMEDOUT;
}

/* These fail with EINTR at any stop, though they have done nothing and could be made again. */
static bool is_interrupted_needlessly(const struct user_regs_struct *regs)
{
	static const unsigned long long calls[] = {
		SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait,
		SYS_semop,	SYS_semtimedop,	 SYS_io_getevents, SYS_io_uring_enter,
		SYS_read,	SYS_readv,	 SYS_recvfrom,	   SYS_recvmsg,
		SYS_recvmmsg,	SYS_write,	 SYS_writev,	   SYS_sendto,
		SYS_sendmsg,	SYS_sendmmsg,	 SYS_accept,	   SYS_accept4,
		SYS_connect,	SYS_sendfile,	 SYS_splice,
	};

	return (long long)regs->rax == -EINTR &&
	       fst_array__contains(calls, FST_ARRAY_SIZE(calls), regs->orig_rax);
}

static int take_stop(struct fst_tracee_thread *thread)
{
	thread->is_stopped = true;
	if (ptrace(PTRACE_GETREGS, thread->tid, 0, &thread->regs))
		return -errno;
	if (thread->regs.cs != USER_CS)
		return -ENOEXEC;
	if (!is_interrupted_needlessly(&thread->regs))
		return 0;
	/* With this code, a signal handler that runs first still brings the EINTR. */
	thread->regs.rax = -FST_ERESTARTNOHAND;
	return ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->regs) ? -errno : 0;
}

static int wait_for_all(struct fst_tracee *tracee)
{
	int err = 0;

	for (size_t i = 0; i < tracee->nr_threads;) {
		struct fst_tracee_thread *thread = &tracee->threads[i];
		pid_t tid = 0;
		int status;

		if (!thread->tid || thread->is_stopped) {
			i++;
			continue;
		}
		status = fst_tracee__wait(tracee, &tid, PTRACE_CONT);
		thread = tid ? find_thread(tracee, tid) : NULL;
		if (!thread || (status < 0 && status != -ESRCH))
			return status < 0 ? status : -EAGAIN;
		if (status < 0)
			*thread = (struct fst_tracee_thread){};
		else
			err = take_stop(thread) ?: err;
	}
	return err;
}

/*
 * The leader is seized last, and let go first. A signal that the process ignores is not dropped while
 * the leader is traced, and would interrupt the wait of a thread that is not.
 */
int fst_tracee__seize(struct fst_tracee *tracee)
{
	pid_t *tids = NULL;
	size_t nr = 0;
	int err = fst_proc__threads(tracee->pid, &tids, &nr);

	while (!err && nr--) {
		err = find_thread(tracee, tids[nr]) ? 0 : seize_thread(tracee, tids[nr]);
		err = err == -ESRCH ? 0 : err;
	}
	free(tids);
	/* So that even after a failure, none is left with a needless EINTR. */
	if (err)
		wait_for_all(tracee);
	return err;
}

int fst_tracee__stop(struct fst_tracee *tracee)
{
	size_t nr_before;
	int err;

	/* A thread that has not stopped yet can start another. */
	do {
		nr_before = tracee->nr_threads;
		err = wait_for_all(tracee) ?: fst_tracee__seize(tracee);
	} while (!err && tracee->nr_threads > nr_before);
	if (!err && !find_thread(tracee, tracee->tid))
		return -EAGAIN;
	return err ?: open_memory(tracee);
}

static int observe_thread(struct fst_tracee *tracee, pid_t tid)
{
	struct fst_tracee_thread thread = { .tid = tid };
	char text[FST_PROC_VALUE_SIZE], state = 'X', *last;
	ssize_t length;
	int fd;

	if (fst_proc__status(tid, "State", text))
		state = text[strspn(text, " \t")];
	if (state != 't')
		return state == 'Z' || state == 'X' ? 0 : -EAGAIN;
	snprintf(text, sizeof(text), "/proc/%d/syscall", tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	/* "running", or numbers that end with these two. */
	last = strrchr(text, ' ');
	if (!last)
		return -EAGAIN;
	thread.regs.rip = strtoull(last, NULL, 0);
	*last = '\0';
	thread.regs.rsp = strtoull(strrchr(text, ' ') ?: last, NULL, 0);
	return fst_array__add(tracee->threads, tracee->nr_threads, thread);
}

int fst_tracee__observe(struct fst_tracee *tracee)
{
	pid_t *tids = NULL;
	size_t nr = 0;
	int err = fst_proc__threads(tracee->pid, &tids, &nr);

	/* A debugger stops the newest last. */
	while (!err && nr)
		err = observe_thread(tracee, tids[--nr]);
	free(tids);
	return err ?: tracee->nr_threads ? 0 : -ESRCH;
}

void fst_tracee__close(struct fst_tracee *tracee)
{
	for (size_t i = tracee->nr_threads; i--;) {
		if (tracee->threads[i].is_stopped)
			ptrace(PTRACE_DETACH, tracee->threads[i].tid, 0, 0);
	}
	if (tracee->memory_fd >= 0)
		close(tracee->memory_fd);
	free(tracee->threads);
	*tracee = (struct fst_tracee){ .memory_fd = -1 };
}

int fst_tracee__read(const struct fst_tracee *tracee, uint64_t address, void *bytes, size_t size)
{
	return pread(tracee->memory_fd, bytes, size, (off_t)address) == (ssize_t)size ? 0 : -EIO;
}

int fst_tracee__write(const struct fst_tracee *tracee, uint64_t address, const void *bytes,
		      size_t size)
{
	return pwrite(tracee->memory_fd, bytes, size, (off_t)address) == (ssize_t)size ? 0 : -EIO;
}

struct mover {
	const struct fst_tracee *tracee;
	const struct fst_maps *maps;
	uint64_t (*move)(uint64_t ip, const void *data);
	const void *data;
};

/* The kernel saves cs, gs, fs and ss in one word of a signal frame. */
static bool is_saved_segments(uint64_t word)
{
	return word == (USER_CS | (uint64_t)USER_SS << 48);
}

/* Looks from the stack pointer to the end of its mapping. *sp becomes that of another stack, or 0. */
static int move_signal_frames(const struct mover *mover, uint64_t *sp)
{
	const struct fst_mapping *map = fst_maps__find(mover->maps, *sp);
	uint64_t start = *sp & -sizeof(uint64_t), size = map ? map->end - start : 0, *words;
	ssize_t length;
	int err = 0;

	*sp = 0;
	/* A stack that was allocated from a large heap cannot be that deep. */
	size = size < MOST_STACK_BYTES ? size : MOST_STACK_BYTES;
	words = malloc(size ?: 1);
	if (!words)
		return -ENOMEM;
	/* A guard page within the mapping ends the stack too. */
	length = pread(mover->tracee->memory_fd, words, size, (off_t)start);
	size = length > 0 ? length : 0;
	for (size_t i = REG_CSGSFS; !err && i < size / sizeof(*words); i++) {
		const uint64_t *saved = &words[i - REG_CSGSFS];
		uint64_t ip;

		if (!is_saved_segments(words[i]))
			continue;
		ip = mover->move(saved[REG_RIP], mover->data);
		if (ip != saved[REG_RIP])
			err = fst_tracee__write(mover->tracee,
						start + (&saved[REG_RIP] - words) * sizeof(ip), &ip,
						sizeof(ip));
		if (!*sp && saved[REG_RSP] - start >= size)
			*sp = saved[REG_RSP];
	}
	free(words);
	return err;
}

int fst_tracee__move_threads(struct fst_tracee *tracee, const struct fst_maps *maps,
			     uint64_t (*move)(uint64_t ip, const void *data), const void *data)
{
	struct mover mover = { tracee, maps, move, data };
	int err = 0;

	for (size_t i = 0; !err && i < tracee->nr_threads; i++) {
		struct fst_tracee_thread *thread = &tracee->threads[i];
		uint64_t ip = move(thread->regs.rip, data), sp = thread->regs.rsp;

		if (!thread->tid)
			continue;
		if (ip != thread->regs.rip && thread->is_stopped) {
			thread->regs.rip = ip;
			err = ptrace(PTRACE_SETREGS, thread->tid, 0, &thread->regs) ? -errno : 0;
		}
		for (int stack = 0; !err && sp && stack < MOST_STACKS; stack++)
			err = move_signal_frames(&mover, &sp);
	}
	return err;
}
