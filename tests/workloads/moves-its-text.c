// SPDX-License-Identifier: GPL-2.0
/*
 * Calls hot() 100 times, replaces the page that holds it by an anonymous copy, and calls it 1,000
 * times more. So does node --use-largepages=on, which also has OpenSSL's coroutines linked in.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define PAGE 4096

int ASYNC_start_job(const ucontext_t *job)
{
	return setcontext(job);
}

__attribute__((noipa, aligned(PAGE))) long hot(long sum)
{
	return 3 * sum % 1001 + 1;
}

int main(void)
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long sum = 0;

	for (int i = 0; i < 100; i++)
		sum = hot(sum);
	if (copy == MAP_FAILED)
		return 1;
	memcpy(copy, hot, PAGE);
	if (mprotect(copy, PAGE, PROT_READ | PROT_EXEC) ||
	    mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, hot) == MAP_FAILED)
		return 1;
	for (int i = 0; i < 1000; i++)
		sum = hot(sum);
	printf("%ld\n", sum);
	return 0;
}
