// SPDX-License-Identifier: GPL-2.0
/*
 * counted MODE N: functions whose instructions can be counted by eye, the same on both
 * architectures.
 *
 *   leaf(n)       2n + 1, of which n are conditional branches; its loop begins at its entry
 *   nested(n)     6, and leaf(n) twice
 *   recursive(n)  7n + 3, in n + 1 calls
 *   tail(n)       2, and a jump to leaf(n + 1)
 *   split(n)      1, and a jump to split.part.0, which has 3 if n is 0. Otherwise that has 7, and
 *                 calls relay(), whose 1 is a jump to split(n - 1)
 */
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

#define FUNCTION(name, x86, arm64)                                                           \
	__asm__(".text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name ":\n" \
		".cfi_startproc\n" CODE(x86, arm64) "\n.cfi_endproc\n.size " name ", . - " name)
#ifdef __x86_64__
#define CODE(x86, arm64) x86
#else
#define CODE(x86, arm64) arm64
#endif
#define COUNT_DOWN(name, callee)                                                                   \
	FUNCTION(name,                                                                             \
		 "test %rdi, %rdi\njz 1f\npush %rdi\ndec %rdi\ncall " callee "\npop %rdi\n1: ret", \
		 "cmp x0, 0\nb.eq 1f\nstr x30, [sp, -16]!\nsub x0, x0, 1\nbl " callee              \
		 "\nldr x30, [sp], 16\n1: ret")

FUNCTION("leaf", "1: sub $1, %rdi\njnz 1b\nret", "1: subs x0, x0, 1\nb.ne 1b\nret");
FUNCTION("nested", "push %rdi\ncall leaf\nmov (%rsp), %rdi\ncall leaf\npop %rdi\nret",
	 "stp x0, x30, [sp, -16]!\nbl leaf\nldr x0, [sp]\nbl leaf\nldp x0, x30, [sp], 16\nret");
COUNT_DOWN("recursive", "recursive");
FUNCTION("tail", "inc %rdi\njmp leaf", "add x0, x0, 1\nb leaf");
FUNCTION("split", "jmp split.part.0", "b split.part.0");
COUNT_DOWN("split.part.0", "relay");
FUNCTION("relay", "jmp split", "b split");

void leaf(long n), nested(long n), recursive(long n), tail(long n);
void split_part(long n) __asm__("split.part.0");

static void *in_thread(void *n)
{
	leaf((long)n);
	return NULL;
}

NOINLINE void forks(long n)
{
	if (!fork()) {
		leaf(n);
		_exit(0);
	}
	wait(NULL);
	BARRIER();
}

/* leaf(n) runs 7 times: here, in two threads, in two children, here again, and after an exec. */
static void spread_out(long n, char **argv)
{
	char *again[] = { argv[0], "leaf", argv[2], NULL };
	pthread_t threads[2];
	pid_t pid;

	leaf(n);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, in_thread, (void *)n);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	forks(n);
	posix_spawn(&pid, argv[0], NULL, NULL, again, NULL);
	wait(NULL);
	leaf(n);
	again[1] = "leaf-and-fork";
	execv(argv[0], again);
}

int main(int argc, char **argv)
{
	size_t (*volatile length_of)(const char *) = strlen;
	long n = argc > 2 ? atol(argv[2]) : 1;

	if (!strcmp(argv[1], "spread"))
		spread_out(n, argv);
	if (!strncmp(argv[1], "leaf", 4))
		leaf(n);
	if (!strcmp(argv[1], "leaf-and-fork") && !fork())
		_exit(0);
	if (!strcmp(argv[1], "orphan") && !fork())
		return getchar();
	for (int i = 0; !strcmp(argv[1], "all") && i < 10; i++) {
		nested(n);
		recursive(n);
		tail(n);
		split_part(n);
	}
	for (long i = 0; !strcmp(argv[1], "strlen") && i < n; i++) {
		BARRIER();
		if (strlen(argv[0]) != length_of(argv[0]))
			return 1;
	}
	if (!strcmp(argv[1], "orphan"))
		leaf(n);
	else
		wait(NULL);
	return 0;
}
