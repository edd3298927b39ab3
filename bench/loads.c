// SPDX-License-Identifier: GPL-2.0
/*
 * loads KIND MILLISECONDS NANOSECONDS: uses about so much CPU time, most of it in calls of hot() that
 * take about so long, and prints how many it made. The work is fixed before the first call, so
 * probes do not change it.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_PHASES 7
#define NR_NAPS 300
#define NAP_US 500
#define NR_THREADS 3
#define NR_CHILDREN 40
#define NR_TRIALS 9
#define TRIAL_ROUNDS 200000

static long rounds;

static inline __attribute__((always_inline)) unsigned long multiply(unsigned long value, long times)
{
	while (times-- > 0)
		asm volatile("imul %0, %0" : "+r"(value));
	return value;
}

__attribute__((noipa)) unsigned long hot(unsigned long value)
{
	return multiply(value, rounds);
}

/* Each call is followed by so many times its length of other work. */
static long call(long calls, double between)
{
	long other = (long)(between * (double)rounds);
	unsigned long value = 3;

	for (long i = 0; i < calls; i++)
		value = multiply(hot(value), other);
	return calls;
}

static long steady(long units)
{
	return call(units * 4 / 5, 0.25);
}

/* The rate of calls changes fivefold. */
static long phased(long units)
{
	long calls = 0;

	for (int i = 0; i < NR_PHASES; i++)
		calls += i % 2 ? call(units / NR_PHASES / 5, 4) : call(units / NR_PHASES, 0);
	return calls;
}

static long sleepy(long units)
{
	long calls = 0;

	for (int i = 0; i < NR_NAPS; i++) {
		calls += steady(units / NR_NAPS);
		usleep(NAP_US);
	}
	return calls;
}

static void *run_thread(void *units)
{
	return (void *)steady((long)units);
}

static long threaded(long units)
{
	pthread_t threads[NR_THREADS];
	long calls = 0;

	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&threads[i], NULL, run_thread, (void *)(units / NR_THREADS));
	for (int i = 0; i < NR_THREADS; i++) {
		void *made;

		pthread_join(threads[i], &made);
		calls += (long)made;
	}
	return calls;
}

static void *spin(void *unused)
{
	for (;;)
		multiply(3, TRIAL_ROUNDS);
	return unused;
}

/* A second thread is busy all along, and makes no calls. */
static long spinner(long units)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin, NULL);
	return steady(units);
}

static long forking(long units)
{
	long each = units / NR_CHILDREN * 4 / 5;

	for (int i = 0; i < NR_CHILDREN; i++) {
		if (!fork())
			_exit(call(each, 0.25) != each);
		wait(NULL);
	}
	return each * NR_CHILDREN;
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double round_ns(void)
{
	double fastest = 1e9;

	for (int i = 0; i < NR_TRIALS; i++) {
		double start = cpu_ns(), took;

		multiply(3, TRIAL_ROUNDS);
		took = cpu_ns() - start;
		fastest = took < fastest ? took : fastest;
	}
	return fastest / TRIAL_ROUNDS;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		long (*run)(long units);
	} kinds[] = { { "steady", steady },	{ "phased", phased },	{ "sleepy", sleepy },
		      { "threaded", threaded }, { "spinner", spinner }, { "forking", forking } };

	for (size_t i = 0; argc == 4 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (strcmp(argv[1], kinds[i].name))
			continue;
		rounds = (long)(atof(argv[3]) / round_ns());
		printf("result %ld\n", kinds[i].run((long)(atof(argv[2]) * 1e6 / atof(argv[3]))));
		return 0;
	}
	fputs("usage: loads KIND MILLISECONDS NANOSECONDS\n", stderr);
	return 2;
}
