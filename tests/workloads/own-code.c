// SPDX-License-Identifier: GPL-2.0
/*
 * own-code [CALLS [wait]]: calls getppid(), and hot(), tight1() and tight2() CALLS times each. Then
 * prints the kind of probe that it finds at the entry of each of the three. No jump fits in a tight
 * one. LOCKS and WALKS make it import what a program that locks its memory, or a profiler, does.
 */
#include "workload.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

void hot(void), tight1(void), tight2(void);

#define FUNCTION(name, code)                                                              \
	".globl " #name "\n.type " #name ", @function\n" #name ":\n.cfi_startproc\n" code \
	"ret\n.cfi_endproc\n.size " #name ", . - " #name "\n"

__asm__(".text\n" FUNCTION(tight1, "") FUNCTION(tight2, "")
		FUNCTION(hot, "mov $1, %eax\nmov $2, %eax\n.rept 100\nimul %rax, %rax\n.endr\n"));

#ifdef LOCKS
void *imports[] = { mlockall };
#elif defined(WALKS)
void *imports[] = { sigaction, setitimer, backtrace };
#endif

static const char *probe_at(void (*function)(void))
{
	unsigned char first = *(const volatile unsigned char *)function;

	return first == 0xe9 ? "patch" : first == 0xcc ? "uprobe" : "none";
}

int main(int argc, char **argv)
{
	long calls = argc > 1 ? atol(argv[1]) : 7;

	if (argc > 2)
		wait_for_go();
	getppid();
	for (long i = 0; i < calls; i++) {
		hot();
		tight1();
		tight2();
	}
	printf("%s %s %s\n", probe_at(hot), probe_at(tight1), probe_at(tight2));
	return 0;
}
