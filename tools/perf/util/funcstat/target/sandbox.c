// SPDX-License-Identifier: GPL-2.0
/* A child in which a target's loader and IFUNC resolvers can run without any effect. */
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/filter.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "funcstat/base/array.h"
#include "funcstat/base/seccomp.h"
#include "funcstat/target/target.h"

#define NOBODY 65534
#define TIME_LIMIT_S 10
#define BIT(capability) (1U << (capability))

#ifdef __aarch64__
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), PERMIT

static int restrict_system_calls(void)
{
	/* clang-format off */
	static struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_AUDIT_ARCH, 1, 0),
		REFUSE,
		LOAD(nr),
		ALLOW(read), ALLOW(pread64), ALLOW(lseek), ALLOW(close), ALLOW(fstat),
		ALLOW(newfstatat), ALLOW(statx), ALLOW(faccessat), ALLOW(readlinkat), ALLOW(getcwd),
		ALLOW(mmap), ALLOW(mprotect), ALLOW(munmap), ALLOW(brk), ALLOW(uname),
		ALLOW(set_tid_address), ALLOW(set_robust_list), ALLOW(rseq), ALLOW(getrandom),
		ALLOW(execveat), ALLOW(exit), ALLOW(exit_group),
#ifdef __x86_64__
		ALLOW(stat), ALLOW(access), ALLOW(readlink), ALLOW(arch_prctl),
#endif
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
		LOAD(args[2]),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE | O_CREAT | O_TRUNC, 1, 0),
		PERMIT,
		REFUSE,
	};
	/* clang-format on */
	struct sock_fprog program = { FST_ARRAY_SIZE(filter), filter };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/*
 * Becomes nobody, if we may still trace and kill such a process. The right to read any file stays,
 * or the loader would not find the libraries that the real command will.
 */
static int drop_privileges(void)
{
	const uint32_t to_switch =
		BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_SYS_PTRACE) | BIT(CAP_KILL);
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2], kept[2] = {};
	int reader;

	if (syscall(SYS_capget, &header, held))
		return -1;
	if ((held[0].effective & to_switch) == to_switch && !prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0)) {
		/* These fail in a user namespace that has no such user. */
		syscall(SYS_setgroups, 0, NULL);
		syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
		syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	}
	/* Executing another user's file may take the second. Only the ambient one outlasts exec. */
	kept[0].permitted = held[0].permitted & (BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE));
	kept[0].effective = kept[0].inheritable = kept[0].permitted;
	if (syscall(SYS_capset, &header, kept))
		return -1;
	reader = kept[0].permitted & BIT(CAP_DAC_READ_SEARCH) ? CAP_DAC_READ_SEARCH :
								CAP_DAC_OVERRIDE;
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, reader, 0, 0);
	return 0;
}

static int enter_root_and_directory(const struct fst_program *program)
{
	if (program->root_fd != FST_OUR_ROOT && (fchdir(program->root_fd) || chroot(".")))
		return -1;
	/* The directory may be gone, and matters only to relative search paths. */
	return program->directory && chdir(program->directory) && errno != ENOENT &&
	       errno != EACCES;
}

/* It must not read the command's input, or any other of our descriptors. */
static void close_on_exec_all(void)
{
	if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_CLOEXEC)) {
		for (int fd = 0; fd < 1024; fd++)
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
}

static void run_child(const struct fst_program *program, int fd, const char *const *argv,
		      const char *const *environment)
{
	const struct rlimit no_core = {};
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	close_on_exec_all();
	/* The terminal's signals must not reach it. The alarm survives exec, and ends a resolver that hangs. */
	setsid();
	alarm(TIME_LIMIT_S);
	if (!setrlimit(RLIMIT_CORE, &no_core) && !ptrace(PTRACE_TRACEME, 0, NULL, NULL) &&
	    !enter_root_and_directory(program) && !drop_privileges() &&
	    !prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) && !restrict_system_calls())
		syscall(SYS_execveat, fd, "", argv, environment, AT_EMPTY_PATH);
	syscall(SYS_exit_group, 127);
}

/* Only what steers the loader and the C library: LD_AUDIT and its like would run other code. */
static void choose_environment(const struct fst_program *program, const char *chosen[static 5])
{
	static const char *const names[] = { "GLIBC_TUNABLES", "LD_LIBRARY_PATH", "LD_PRELOAD",
					     "LD_HWCAP_MASK" };

	for (size_t i = 0; i < FST_ARRAY_SIZE(names); i++) {
		const char *value = fst_program__getenv(program, names[i]);

		if (value)
			*chosen++ = value - strlen(names[i]) - 1;
	}
	*chosen = NULL;
}

static int wait_for_stop(pid_t *pid)
{
	int status = 0;
	pid_t found;

	do
		found = waitpid(*pid, &status, __WALL);
	while (found < 0 && errno == EINTR);
	if (found > 0 && WIFSTOPPED(status))
		return WSTOPSIG(status);
	*pid = 0;
	return 0;
}

pid_t fst_sandbox__start(const struct fst_program *program, const struct fst_object *executable,
			 const char *argument)
{
	const char *argv[] = { executable->path, argument, NULL }, *environment[5];
	pid_t pid;

	choose_environment(program, environment);
	pid = fork();
	if (pid < 0)
		return -errno;
	if (!pid)
		run_child(program, executable->fd, argv, environment);
	if (wait_for_stop(&pid) == SIGTRAP &&
	    !ptrace(PTRACE_SETOPTIONS, pid, NULL, (void *)PTRACE_O_EXITKILL))
		return pid;
	fst_sandbox__end(pid);
	return -EPERM;
}

int fst_sandbox__resume(pid_t *pid)
{
	return *pid > 0 && !ptrace(PTRACE_CONT, *pid, NULL, NULL) ? wait_for_stop(pid) : 0;
}

void fst_sandbox__end(pid_t pid)
{
	if (pid <= 0 || kill(pid, SIGKILL))
		return;
	while (wait_for_stop(&pid))
		;
}
