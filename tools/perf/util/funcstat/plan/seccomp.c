// SPDX-License-Identifier: GPL-2.0
/*
 * From Linux 6.11, an x86-64 return probe makes a system call in the target. Until a later fix,
 * seccomp filters saw that call, and killed the process for it.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/seccomp.h"
#include "funcstat/plan/habits.h"

#define NR_URETPROBE 335

enum verdict {
	HARMLESS,
	FILTERED
};

bool fst_seccomp__confines(pid_t pid)
{
	char path[64], line[256];
	int mode = 0;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", pid ?: getpid());
	status = fopen(path, "re");
	if (!status)
		return false;
	while (fgets(line, sizeof(line), status) && sscanf(line, "Seccomp: %d", &mode) != 1)
		;
	fclose(status);
	return mode != SECCOMP_MODE_DISABLED;
}

/* A kernel that has the call answers anyone but its own trampoline with SIGILL. */
static volatile sig_atomic_t reached_kernel;

static void note_sigill(int signal)
{
	reached_kernel = signal;
}

static bool reaches_kernel(void)
{
	reached_kernel = 0;
	syscall(NR_URETPROBE);
	return reached_kernel;
}

static int try_filter(void *unused __attribute__((unused)))
{
	struct sock_filter refuse_it[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NR_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { FST_ARRAY_SIZE(refuse_it), refuse_it };
	sigset_t sigill;

	prctl(PR_SET_DUMPABLE, 0);
	sigemptyset(&sigill);
	sigaddset(&sigill, SIGILL);
	sigprocmask(SIG_UNBLOCK, &sigill, NULL);
	signal(SIGILL, note_sigill);
	/* Under a filter of our own, ENOSYS may be that filter's answer. */
	if (!reaches_kernel())
		return errno == ENOSYS && !prctl(PR_GET_SECCOMP) ? HARMLESS : FILTERED;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		return FILTERED;
	return reaches_kernel() ? HARMLESS : FILTERED;
}

static enum verdict ask_kernel(void)
{
	static char stack[64 << 10] __attribute__((aligned(16)));
	int status;
	/* No exit signal: perf takes SIGCHLD for the end of the command. */
	pid_t child = clone(try_filter, stack + sizeof(stack), 0, NULL);

	if (child < 0)
		return FILTERED;
	while (waitpid(child, &status, __WCLONE) < 0) {
		if (errno != EINTR)
			return FILTERED;
	}
	return WIFEXITED(status) && WEXITSTATUS(status) == HARMLESS ? HARMLESS : FILTERED;
}

bool fst_seccomp__sees_return_probes(void)
{
	static bool asked;
	static enum verdict verdict;

	if (!asked)
		verdict = ask_kernel();
	asked = true;
	return verdict == FILTERED;
}
