// SPDX-License-Identifier: GPL-2.0
/* Functions that would notice a return probe, and some that would not. */
#include <assert.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/wait.h>

#include "workload.h"

static volatile long sink;

NOINLINE long leaf(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
	return sink;
}

NOINLINE long calls_leaf(long rounds)
{
	return leaf(rounds) + 1;
}

NOINLINE long recurses(long levels)
{
	if (levels)
		sink += recurses(levels - 1);
	return sink;
}

NOINLINE void *reads_return_address(void)
{
	return __builtin_return_address(0);
}

NOINLINE void *reads_through_frame(void)
{
	return ((void *volatile *)__builtin_frame_address(0))[1];
}

NOINLINE void *callers_return_address(void)
{
	return (*(void *volatile *volatile *)__builtin_frame_address(0))[1];
}

NOINLINE void *has_nosy_callee(void)
{
	void *address = callers_return_address();

	BARRIER();
	return address;
}

static long (*volatile pointer)(long) = leaf;

NOINLINE long calls_pointer(void)
{
	return pointer(1) + 1;
}

NOINLINE long calls_library(void)
{
	return getppid() + 1;
}

int main(void);

static int is_in_main(void *address)
{
	return (size_t)((char *)address - (char *)main) < 4096;
}

int main(void)
{
	static jmp_buf landing;
	int status;

	for (volatile int round = 0; round < 10; round++) {
		calls_leaf(3);
		recurses(99);
		calls_pointer();
		calls_library();
		assert(is_in_main(reads_return_address()));
		assert(is_in_main(reads_through_frame()));
		assert(is_in_main(has_nosy_callee()));
		assert(dlsym(RTLD_NEXT, "puts"));
		if (!setjmp(landing))
			longjmp(landing, 1);
		/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
		if (!vfork())
			_exit(3);
		wait(&status);
		assert(WEXITSTATUS(status) == 3);
	}
	puts("OK");
}
