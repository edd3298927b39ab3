// SPDX-License-Identifier: GPL-2.0
/*
 * perf test -w funcstat MODE: programs whose counts are known. The link exports every
 * fst_workload_* function, so that they can be named in a stripped perf too.
 */
#include "funcstat/glue/tests.h"

#include <linux/kernel.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps the function whole, apart from its twins, and every call to it. */
#define MEASURED __attribute__((noipa, used))
#define BARRIER() __asm__ volatile("" ::: "memory")

#define NR_THREADS 4
#define NR_CHILDREN 2

void fst_workload_hot(char *pages);
void fst_workload_recurse(int depth);
void fst_workload_block(void);
void fst_workload_begin(void);
void fst_workload_end(void);
void fst_workload_tail(void);
void fst_workload_inside(void);
void fst_workload_outside(void);

/* At least the size of a page, everywhere. */
#define STRIDE (64 * 1024L)

static char *map_pages(long count)
{
	char *pages = mmap(NULL, count * STRIDE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	madvise(pages, count * STRIDE, MADV_NOHUGEPAGE);
	return pages;
}

/* A sanitizer's own memory would fault too. */
__attribute__((always_inline, no_sanitize_address)) static inline void touch(char *pages,
									     long count)
{
	for (long i = 0; i < count; i++)
		*(volatile char *)(pages + i * STRIDE) = 1;
}

MEASURED __attribute__((no_sanitize_address)) void fst_workload_faults(long count)
{
	char *pages = map_pages(count);

	touch(pages, count);
	munmap(pages, count * STRIDE);
}

MEASURED __attribute__((no_sanitize_address)) void fst_workload_hot(char *pages)
{
	touch(pages, 3);
}

MEASURED void fst_workload_recurse(int depth)
{
	if (depth > 1)
		fst_workload_recurse(depth - 1);
	BARRIER();
}

static long voluntary_switches(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nvcsw;
}

/* A short sleep can be over before the thread has left the CPU. */
MEASURED void fst_workload_block(void)
{
	long before = voluntary_switches();

	do
		usleep(1000);
	while (voluntary_switches() == before);
}

MEASURED void fst_workload_begin(void)
{
	BARRIER();
}

MEASURED void fst_workload_end(void)
{
	BARRIER();
}

MEASURED void fst_workload_tail(void)
{
	fst_workload_end();
}

static __always_inline void spin_for_10_ms(void)
{
	clock_t end = clock() + CLOCKS_PER_SEC / 100;

	while (clock() < end) {
		for (int i = 0; i < 100000; i++)
			BARRIER();
	}
}

MEASURED void fst_workload_inside(void)
{
	spin_for_10_ms();
}

MEASURED void fst_workload_outside(void)
{
	spin_for_10_ms();
}

static void *call_hot_250_times(void *unused __maybe_unused)
{
	char *pages = map_pages(3 * 250);

	for (int i = 0; i < 250; i++)
		fst_workload_hot(pages + 3 * i * STRIDE);
	return NULL;
}

/* A first call would otherwise be charged the fault that maps its code. */
static void map_code(void)
{
	(void)*(volatile const char *)fst_workload_hot;
	(void)*((volatile const char *)fst_workload_hot + 255);
}

static int run_calls(void)
{
	map_code();
	call_hot_250_times(NULL);
	for (int i = 0; i < 10; i++) {
		fst_workload_recurse(100);
		fst_workload_block();
		fst_workload_tail();
	}
	return 0;
}

static int run_threads(void)
{
	pthread_t threads[NR_THREADS];
	int status, failed = 0;

	for (int i = 0; i < NR_CHILDREN; i++) {
		pid_t pid = fork();

		if (pid < 0)
			return 1;
		if (!pid) {
			map_code();
			call_hot_250_times(NULL);
			_exit(0);
		}
	}
	map_code();
	for (int i = 0; i < NR_THREADS; i++) {
		if (pthread_create(&threads[i], NULL, call_hot_250_times, NULL))
			return 1;
	}
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < NR_CHILDREN; i++)
		failed |= wait(&status) < 0 || status;
	return failed;
}

static int run_syscalls(void)
{
	for (int i = 0; i < 321; i++)
		getpriority(PRIO_PROCESS, 0);
	return 0;
}

/* 100 regions of 5 faults each, with 7 between one and the next. */
static int run_regions(void)
{
	fst_workload_faults(1);
	for (int i = 0; i < 100; i++) {
		fst_workload_begin();
		fst_workload_faults(5);
		fst_workload_end();
		fst_workload_faults(7);
	}
	return 0;
}

static int run_samples(void)
{
	for (int i = 0; i < 20; i++) {
		fst_workload_inside();
		fst_workload_outside();
	}
	return 0;
}

__asm__(".pushsection .rodata\n"
	"fst_pmu_program: .incbin \"pmu-program\"\n"
	"fst_pmu_program_end:\n"
	".popsection");
extern __attribute__((visibility("hidden"))) const char fst_pmu_program[], fst_pmu_program_end[];

/* Writes out tests/programs/pmu-program.c, ready to run. */
static int write_program(void)
{
	return fwrite(fst_pmu_program, fst_pmu_program_end - fst_pmu_program, 1, stdout) != 1 ||
	       fflush(stdout);
}

static int run(int argc, const char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} modes[] = {
		{ "calls", run_calls },	      { "threads", run_threads },
		{ "syscalls", run_syscalls }, { "regions", run_regions },
		{ "samples", run_samples },   { "pmu-program", write_program },
	};

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (argc <= 1 && !strcmp(argc ? argv[0] : "calls", modes[i].name))
			return modes[i].run();
	}
	fputs("usage: perf test -w funcstat [MODE]\nmodes:", stderr);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		fprintf(stderr, " %s", modes[i].name);
	fputc('\n', stderr);
	return 2;
}

struct test_workload fst_workload = { .name = "funcstat", .func = run };
