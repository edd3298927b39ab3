/* SPDX-License-Identifier: GPL-2.0 */
/* Building blocks for C and C++ programs whose counts are known. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The function keeps its name and its own code, and every call of it in the source happens. */
#ifdef __clang__
#define NOINLINE __attribute__((noinline, used, weak))
#define STATIC_NOINLINE static __attribute__((noinline, used))
#else
#define NOINLINE __attribute__((noipa, used))
#define STATIC_NOINLINE static NOINLINE
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* After a call, stops it from becoming a jump. In an empty function, keeps the calls to it. */
#define BARRIER() __asm__ volatile("" ::: "memory")

#define WORKLOAD_PAGE 4096L
#define WORKLOAD_ARENA_PAGES (1L << 18)

static char *workload_arena;
static long workload_pages_used;

/* Takes exactly @count page faults, and makes no call. Threads may share it; 2^18 in all. */
ALWAYS_INLINE void take_page_faults(long count)
{
	long first = __atomic_fetch_add(&workload_pages_used, count, __ATOMIC_RELAXED);

	if (first + count > WORKLOAD_ARENA_PAGES)
		__builtin_trap();
	for (long page = first; page < first + count; page++)
		*(volatile char *)(workload_arena + page * WORKLOAD_PAGE) = 1;
}

/* Runs @rounds turns of a loop that touches no memory. */
ALWAYS_INLINE void spin(long rounds)
{
	for (long i = 0; i < rounds; i++)
		BARRIER();
}

/* Prints "ready", then waits for a line or the end of input: the moment for a test to attach. */
static inline void wait_for_go(void)
{
	char byte;

	puts("ready");
	fflush(stdout);
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		continue;
}

__attribute__((constructor)) static void workload_map_arena(void)
{
	size_t size = WORKLOAD_ARENA_PAGES * WORKLOAD_PAGE;

	workload_arena = (char *)mmap(NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (workload_arena == MAP_FAILED)
		abort();
	madvise(workload_arena, size, MADV_NOHUGEPAGE);
	/* The counter's own page faults here, not in the measured function. */
	take_page_faults(1);
}

#endif
