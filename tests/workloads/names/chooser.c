// SPDX-License-Identifier: GPL-2.0
/*
 * Calls the IFUNC chosen() 40 times. Its resolver, a constructor and main() each append a letter to
 * the file "trace", which shows how often they ran outside a sandbox.
 */
#include <fcntl.h>
#include <sys/syscall.h>

#include "workload.h"

static void leave_trace(const char *letter)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "trace", O_WRONLY | O_CREAT | O_APPEND, 0644);

	if (fd >= 0)
		syscall(SYS_write, fd, letter, 1);
}

STATIC_NOINLINE void passed_over(void)
{
	take_page_faults(1);
}

STATIC_NOINLINE void picked(void)
{
	take_page_faults(2);
}

static volatile int wants_second = 1;

static void (*choose(void))(void)
{
	leave_trace("r");
	return wants_second ? picked : passed_over;
}

void chosen(void) __attribute__((ifunc("choose")));

__attribute__((constructor)) static void construct(void)
{
	leave_trace("c");
}

int main(void)
{
	leave_trace("m");
	for (int i = 0; i < 40; i++)
		chosen();
	return 0;
}
