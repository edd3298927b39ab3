// SPDX-License-Identifier: GPL-2.0
/*
 * From Linux 6.11, an x86-64 return probe makes a system call in the target. Until a later fix,
 * seccomp filters saw that call, and killed the process for it.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/proc.h"
#include "funcstat/base/seccomp.h"
#include "funcstat/plan/uprobe/placer.h"

#define NR_URETPROBE 335

enum verdict {
	HARMLESS,
	FILTERED
};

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

static bool filters_see_return_probes(void)
{
	static bool asked;
	static enum verdict verdict;

	if (!asked)
		verdict = ask_kernel();
	asked = true;
	return verdict == FILTERED;
}

bool fst_placer__is_return_filtered(struct fst_placer *placer, struct fst_image *image)
{
	const struct fst_plan_options *options = placer->options;
	/* A command inherits our filter. */
	bool confined = !options->nr_pids && fst_proc__status_number(getpid(), "Seccomp");

	for (size_t i = 0; i < options->nr_pids && !confined; i++)
		confined = fst_proc__status_number(options->pids[i], "Seccomp");
	return confined && image->object->arch == FST_ARCH_X86_64 && filters_see_return_probes();
}
