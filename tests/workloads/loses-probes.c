// SPDX-License-Identifier: GPL-2.0
/*
 * Follows its arguments in order. hot() has a page to itself.
 *   call      calls hot() 10 times
 *   wait      says "ready", and waits for a line
 *   drop      discards the private copy of hot()'s page
 *   move      replaces that page by an anonymous one, with the same code
 *   rewrite   makes hot() return at once
 */
#include <string.h>

#include "workload.h"

#ifdef __x86_64__
#define RETURN "\x31\xc0\xc3\x90\x90\x90\x90\x90"
#else
#define RETURN "\xc0\x03\x5f\xd6\xc0\x03\x5f\xd6"
#endif

#define OWN_PAGE NOINLINE __attribute__((aligned(WORKLOAD_PAGE), section("own_pages")))

OWN_PAGE void hot(void)
{
	take_page_faults(1);
}

OWN_PAGE void after_hot(void)
{
}

static int move(void)
{
	void *copy = mmap(NULL, WORKLOAD_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(copy, hot, WORKLOAD_PAGE);
	return mprotect(copy, WORKLOAD_PAGE, PROT_READ | PROT_EXEC) ||
	       mremap(copy, WORKLOAD_PAGE, WORKLOAD_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, hot) ==
		       MAP_FAILED;
}

static int rewrite(void)
{
	char *volatile code = (char *)hot;

	if (mprotect(code, WORKLOAD_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC))
		return 1;
	memcpy(code, RETURN, sizeof(RETURN) - 1);
	__builtin___clear_cache(code, code + sizeof(RETURN));
	return mprotect(code, WORKLOAD_PAGE, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
	int failed = 0;

	for (int i = 1; i < argc; i++) {
		for (int calls = 0; !strcmp(argv[i], "call") && calls < 10; calls++)
			hot();
		if (!strcmp(argv[i], "wait"))
			wait_for_go();
		else if (!strcmp(argv[i], "drop"))
			failed |= madvise(hot, WORKLOAD_PAGE, MADV_DONTNEED);
		else if (!strcmp(argv[i], "move"))
			failed |= move();
		else if (!strcmp(argv[i], "rewrite"))
			failed |= rewrite();
	}
	return failed;
}
