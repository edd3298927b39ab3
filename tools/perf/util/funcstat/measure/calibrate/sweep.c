// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/calibrate/sweep.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define MIB (1L << 20)
#define LINE 64
/* Where the C library does not know the cache's size, as on arm64. */
#define LEAST_SIZE (32 * MIB)
#define MOST_SIZE (128 * MIB)
#define NEAR_SIZE (MIB / 4)
#define BRANCH_PASSES 4

#ifdef __x86_64__
#define RANDOM_BRANCH "ror %0; jc 1f; nop; 1:"
#else
#define RANDOM_BRANCH "ror %0, %0, #1; tbz %0, #0, 1f; nop; 1:"
#endif

/* More branches than a predictor holds, in more code than the first cache does. */
static __attribute__((noinline)) void branch_at_random(uint64_t bits)
{
	asm volatile(".rept 16384\n" RANDOM_BRANCH "\n.endr" : "+r"(bits)::"cc");
}

static __attribute__((noinline)) void branch_briefly(uint64_t bits)
{
	asm volatile(".rept 4096\n" RANDOM_BRANCH "\n.endr" : "+r"(bits)::"cc");
}

bool fst_sweep__init(struct fst_sweep *sweep, bool all_caches)
{
	long size = all_caches ?
			    MIN(MAX(2 * sysconf(_SC_LEVEL3_CACHE_SIZE), LEAST_SIZE), MOST_SIZE) :
			    MIB;

	*sweep = (struct fst_sweep){ .size = size, .random = 1 };
	sweep->memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (sweep->memory == MAP_FAILED)
		return false;
	/* Huge pages would spare the TLB. */
	madvise(sweep->memory, size, MADV_NOHUGEPAGE);
	madvise(sweep->memory, size, MADV_POPULATE_WRITE);
	return true;
}

static void write_lines(char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += LINE)
		((volatile char *)memory)[at]++;
}

static uint64_t next_random(struct fst_sweep *sweep)
{
	sweep->random = sweep->random * 6364136223846793005 + 1442695040888963407;
	return sweep->random;
}

void fst_sweep__run(struct fst_sweep *sweep)
{
	write_lines(sweep->memory, sweep->size);
	for (int pass = 0; pass < BRANCH_PASSES; pass++)
		branch_at_random(next_random(sweep));
}

void fst_sweep__run_near(struct fst_sweep *sweep)
{
	write_lines(sweep->memory, NEAR_SIZE);
	branch_briefly(next_random(sweep));
}

void fst_sweep__exit(struct fst_sweep *sweep)
{
	munmap(sweep->memory, sweep->size);
}
