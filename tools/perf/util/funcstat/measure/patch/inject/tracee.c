// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/tracee.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/proc.h"

#define LONE_THREAD_WAITS 8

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

	*tracee = (struct fst_tracee){
		.tid = tid, .memory_fd = -1, .argument_fd = -1, .longest_wait_ns = longest_wait_ns
	};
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
		if (tracee->threads[i].regs.FST_IP >= start && tracee->threads[i].regs.FST_IP < end)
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
		*thread = (struct fst_tracee_thread){ .tid = tid };
		fst_tracee_thread__note_wait(thread);
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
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

static int take_stop(const struct fst_tracee *tracee, struct fst_tracee_thread *thread)
{
	thread->is_stopped = true;
	return fst_regs__read(thread->tid, &thread->regs) ?:
		       fst_tracee_thread__mend_wait(thread, tracee);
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
			err = take_stop(tracee, thread) ?: err;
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
	char text[FST_PROC_VALUE_SIZE], state = 'X';
	uint64_t words[FST_PROC_SYSCALL_WORDS];
	int nr;

	if (fst_proc__status(tid, "State", text))
		state = text[strspn(text, " \t")];
	if (state != 't')
		return state == 'Z' || state == 'X' ? 0 : -EAGAIN;
	nr = fst_proc__syscall(tid, words);
	if (nr < 2)
		return nr < 0 ? nr : -EAGAIN;
	thread.regs.FST_SP = words[nr - 2];
	thread.regs.FST_IP = words[nr - 1];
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
