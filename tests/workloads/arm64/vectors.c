// SPDX-License-Identifier: GPL-2.0
/* Stops itself while a thread has SVE's registers full. A system call there would clear them. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "workload.h"

static volatile int is_full, may_go;

NOINLINE long counted(long value)
{
	return value * 3;
}

static void *hold_vectors(void *unused)
{
	long lost;

	__asm__ volatile(".arch_extension sve\n"
			 "ptrue p1.b; dup z1.b, #1; mov w0, #1; str w0, %1\n"
			 "1: yield; ldr w0, %2; cbz w0, 1b\n"
			 "cmpne p2.b, p1/z, z1.b, #0; cntp x0, p1, p2.b; cntb %0; sub %0, %0, x0"
			 : "=r"(lost), "=Q"(is_full)
			 : "Q"(may_go)
			 : "x0", "v1", "cc");
	printf("%ld lanes lost\n", counted(lost) / 3);
	return unused;
}

int main(void)
{
	pthread_t thread;

	/* The newest thread is the first that perf would borrow. */
	if (pthread_create(&thread, NULL, hold_vectors, NULL))
		return 1;
	while (!is_full)
		sched_yield();
	kill(getpid(), SIGSTOP);
	may_go = 1;
	return pthread_join(thread, NULL);
}
