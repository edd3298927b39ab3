// SPDX-License-Identifier: GPL-2.0
/*
 * assassin STEP VICTIMS perf ...
 *
 * Counts the steps by which perf's helper changes a target, and prints how many there were. Just
 * before STEP it sends SIGKILL to "perf", "helper" or both, or else SIGUSR1 to the pid in VICTIMS.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_traced(char **argv, int go)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	char byte;

	if (read(go, &byte, 1) == 1 &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 5, filter }))
		execvp(argv[0], argv);
	_exit(127);
}

static int is_helper(pid_t tid)
{
	char text[32];
	FILE *comm;
	int is_it;

	snprintf(text, sizeof(text), "/proc/%d/comm", tid);
	comm = fopen(text, "r");
	is_it = comm && fgets(text, sizeof(text), comm) && !strcmp(text, "perf-patcher\n");
	if (comm)
		fclose(comm);
	return is_it;
}

static void strike(const char *victims, pid_t perf, pid_t helper)
{
	if (strstr(victims, "perf"))
		kill(perf, SIGKILL);
	if (strstr(victims, "helper"))
		kill(helper, SIGKILL);
	if (atoi(victims) > 0)
		kill(atoi(victims), SIGUSR1);
}

int main(int argc, char **argv)
{
	const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
	int go[2], status, perf_status = 0, steps = 0;
	pid_t perf, tid;

	if (argc < 4 || pipe(go))
		return 2;
	perf = fork();
	if (!perf)
		run_traced(argv + 3, go[0]);
	if (perf < 0 || ptrace(PTRACE_SEIZE, perf, 0, options) || write(go[1], "", 1) != 1)
		return 2;
	while ((tid = waitpid(-1, &status, __WALL)) > 0) {
		int event = status >> 16;

		if (!WIFSTOPPED(status)) {
			perf_status = tid == perf ? status : perf_status;
			continue;
		}
		if (event == PTRACE_EVENT_SECCOMP && is_helper(tid) && ++steps == atoi(argv[1]))
			strike(argv[2], perf, tid);
		ptrace(PTRACE_CONT, tid, 0, event ? 0 : WSTOPSIG(status));
	}
	printf("%d\n", steps);
	return !!perf_status;
}
