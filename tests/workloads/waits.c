// SPDX-License-Identifier: GPL-2.0
/* Calls that wait in known ways, all on one CPU. The argument chooses which. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#include "workload.h"

#define MS 1000000L

static int channel[2];
static volatile int is_over;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

ALWAYS_INLINE void burn(long ms)
{
	long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * MS;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		spin(10000);
}

NOINLINE void nap(long ms)
{
	if (ms)
		nanosleep(&(struct timespec){ .tv_nsec = ms * MS }, NULL);
	BARRIER();
}

/* Returns its own account of its time off the CPU. */
NOINLINE long crowded(void)
{
	long wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);

	burn(30);
	cpu = now(CLOCK_THREAD_CPUTIME_ID) - cpu;
	return now(CLOCK_MONOTONIC) - wall - cpu;
}

static void *crowd(void *unused)
{
	while (!is_over)
		continue;
	return unused;
}

NOINLINE void woken(void)
{
	char byte;

	if (read(channel[0], &byte, 1) != 1)
		abort();
}

static int is_asleep(pid_t tid)
{
	char path[64], text[256] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file))
		abort();
	fclose(file);
	return !strncmp(text + strcspn(text, " "), " 0x63 ", 6);
}

/* Lets the main thread sleep for 20 ms in woken(), then wakes it and keeps the CPU for 30. */
static void *wake_and_stay(void *unused)
{
	while (!is_asleep(getpid()))
		nap(1);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	nap(20);
	if (write(channel[1], "", 1) != 1)
		abort();
	burn(30);
	return unused;
}

static void *stay_asleep(void *tid)
{
	*(volatile pid_t *)tid = gettid();
	woken();
	return NULL;
}

#define NAPPER(name, ms)         \
	NOINLINE void name(void) \
	{                        \
		nap(ms);         \
		BARRIER();       \
	}
NAPPER(before, 1)
NAPPER(longest, 120)
NAPPER(after, 40)

NOINLINE void inner(void)
{
	before();
	after();
	before();
	BARRIER();
}

NOINLINE void request(int sleeps, int faults)
{
	take_page_faults(faults);
	if (!sleeps)
		return;
	before();
	longest();
	inner();
	BARRIER();
}

/* A program that switches stacks is not patched. */
#ifdef FIBER
static ucontext_t main_context, fiber_context;

NOINLINE void suspended(void)
{
	swapcontext(&fiber_context, &main_context);
	BARRIER();
}

static void run_fiber(void)
{
	static char stack[1 << 16];

	getcontext(&fiber_context);
	fiber_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber_context.uc_link = &main_context;
	makecontext(&fiber_context, suspended, 0);
	swapcontext(&main_context, &fiber_context);
	burn(20);
	swapcontext(&main_context, &fiber_context);
}
#endif

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	volatile pid_t tid = 0;
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	/* is_asleep() knows the read by its descriptor. */
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(channel) ||
	    (channel[0] = dup2(channel[0], 0x63)) < 0)
		return 1;
	if (!strcmp(mode, "nap")) {
		for (int i = 0; i < 100; i++)
			nap(i % 20 ? 0 : 20);
	} else if (!strcmp(mode, "crowded")) {
		pthread_create(&thread, NULL, crowd, NULL);
		printf("%ld\n", crowded());
		is_over = 1;
	} else if (!strcmp(mode, "woken")) {
		pthread_create(&thread, NULL, wake_and_stay, NULL);
		woken();
	} else if (!strcmp(mode, "stuck")) {
		pthread_create(&thread, NULL, stay_asleep, (void *)&tid);
		while (!tid || !is_asleep(tid))
			nap(1);
		nap(30);
	} else if (!strcmp(mode, "requests")) {
		request(0, 0);
		request(0, 50);
		request(1, 5);
	}
#ifdef FIBER
	run_fiber();
#endif
	return 0;
}
