// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into perf. Counts the steps by which its helper changes a target, and after step
 * $KILL_AT sends SIGKILL to those that $KILL names: "perf", "helper" or both.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long after_step(long result)
{
	const char *step = getenv("KILL_AT"), *victims = getenv("KILL");
	static int steps;
	int error = errno;
	char name[16];

	prctl(PR_GET_NAME, name);
	if (strcmp(name, "perf-patcher"))
		return result;
	if (!step || !victims) {
		FILE *file = fopen("steps", "w");

		fprintf(file, "%d\n", ++steps);
		fclose(file);
	} else if (++steps == atoi(step)) {
		if (strstr(victims, "perf"))
			kill(getppid(), SIGKILL);
		if (strstr(victims, "helper"))
			kill(getpid(), SIGKILL);
	}
	errno = error;
	return result;
}

long ptrace(int request, pid_t pid, void *address, void *data)
{
	long (*real)(int, pid_t, void *, void *) = dlsym(RTLD_NEXT, "ptrace");

	return after_step(real(request, pid, address, data));
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	return after_step(syscall(SYS_pwrite64, fd, bytes, size, offset));
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
	__attribute__((alias("pwrite")));
