// SPDX-License-Identifier: GPL-2.0
/* The program that the benchmark points every tool at. It times itself, and prints nanoseconds. */
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 15
#define CALLS_PER_THREAD 100
#define CALLS_PER_BATCH 4000
#define TURNS 301
#define CALLS_PER_TURN 200
#define NESTED_CALLS 100
#define MAX_SAMPLES 20000

typedef void function(long);

/* In functions.S. Each twin is the same code, left unprobed or given to a rival. */
function leaf_push, leaf_push_twin, leaf_endbr, leaf_endbr_twin, many_0;
function work, work_twin, outer, outer_twin, wide, wide_twin, with_jump, without_jump;
long link_chain(long links, long last), link_chain_twin(long links, long last);
/* In library.c. */
function library_leaf;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values, long nr)
{
	qsort(values, nr, sizeof(*values), compare);
	return values[nr / 2];
}

static double time_calls(function *call, long argument, long calls)
{
	double start = now();

	for (long i = 0; i < calls; i++)
		call(argument);
	return (now() - start) / (double)calls;
}

static void pin(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static double typical_batch(function *call, long calls)
{
	double times[BATCHES];

	for (int i = 0; i < BATCHES; i++)
		times[i] = time_calls(call, 0, calls);
	return median(times, BATCHES);
}

/*
 * The two take turns too short for the machine's speed to change. Of the turn with the median
 * ratio, this prints the rival's time and returns the other.
 */
static double against(function *call, function *rival)
{
	struct {
		double ratio, time;
	} turns[TURNS];

	for (int i = 0; i < TURNS; i++) {
		turns[i].time = time_calls(call, 0, CALLS_PER_TURN);
		turns[i].ratio = turns[i].time / time_calls(rival, 0, CALLS_PER_TURN);
	}
	qsort(turns, TURNS, sizeof(*turns), compare);
	printf("rival %f\n", turns[TURNS / 2].time / turns[TURNS / 2].ratio);
	return turns[TURNS / 2].time;
}

struct caller {
	pthread_t thread;
	pthread_barrier_t *start;
	long cpu;
	double time;
};

static void *call_on_cpu(void *data)
{
	struct caller *caller = data;

	pin(caller->cpu);
	pthread_barrier_wait(caller->start);
	caller->time = typical_batch(leaf_push, CALLS_PER_BATCH);
	return NULL;
}

static double call_on_cpus(long nr)
{
	struct caller callers[nr];
	pthread_barrier_t start;
	double sum = 0;

	pthread_barrier_init(&start, NULL, nr);
	for (long i = 0; i < nr; i++) {
		callers[i] = (struct caller){ .start = &start, .cpu = i };
		pthread_create(&callers[i].thread, NULL, call_on_cpu, &callers[i]);
	}
	for (long i = 0; i < nr; i++) {
		pthread_join(callers[i].thread, NULL);
		sum += callers[i].time;
	}
	return sum / (double)nr;
}

static long rounds_for(double nanoseconds)
{
	double times[BATCHES];

	for (int i = 0; i < BATCHES; i++)
		times[i] = time_calls(work_twin, 10000, 10);
	return (long)(nanoseconds * 10000 / median(times, BATCHES));
}

/* The twin's median, from calls that alternate with the probed function's. */
static double median_of_twin(function *probed, function *twin, long rounds, long calls)
{
	static double times[MAX_SAMPLES], clocks[MAX_SAMPLES];

	for (long i = 0; i < calls; i++) {
		probed(rounds);
		times[i] = time_calls(twin, rounds, 1);
		clocks[i] = -now();
		clocks[i] += now();
	}
	return median(times, calls) - median(clocks, calls);
}

static double time_chain(long (*chain)(long, long), long links)
{
	double start = now();
	long last = 3;

	for (int i = 0; i < CALLS_PER_BATCH; i++)
		last = chain(links, last);
	return (now() - start) / CALLS_PER_BATCH;
}

/* The twin's time for a call, from batches that alternate with the probed function's. */
static double chain_of(double nanoseconds)
{
	double link = time_chain(link_chain_twin, 50), times[TURNS / 4];
	long links, nr = sizeof(times) / sizeof(*times);

	for (int i = 0; i < BATCHES; i++)
		link = fmin(link, time_chain(link_chain_twin, 50));
	links = lround(nanoseconds / (link / 50));
	for (long i = 0; i < nr; i++) {
		time_chain(link_chain, links);
		times[i] = time_chain(link_chain_twin, links);
	}
	return median(times, nr);
}

/* How long each of some processes takes, which call the function once. */
static double spawn(long nr)
{
	double start = now();

	for (long i = 0; i < nr; i++) {
		pid_t child = fork();

		if (!child) {
			execl("/proc/self/exe", "subject", "silent", NULL);
			_exit(1);
		}
		waitpid(child, NULL, 0);
	}
	return (now() - start) / (double)nr;
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

static void start_sleepers(long nr)
{
	pthread_t thread;

	while (nr--) {
		if (pthread_create(&thread, NULL, sleep_for_ever, NULL))
			exit(1);
	}
}

/* Calls until its input ends, beside sleeping threads. Returns its longest stop. */
static double be_live(long threads)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	double last, longest = 0;

	start_sleepers(threads - 1);
	/* So that only a stop keeps it waiting. */
	pin(0);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 2 });
	puts("waiting");
	fflush(stdout);
	for (last = now(); !poll(&input, 1, 0); last = now()) {
		leaf_push(0);
		usleep(100);
		longest = fmax(longest, now() - last);
	}
	return longest;
}

/* The whole run over its median millisecond, which a drifting clock speed cancels out of. */
static double run_steadily(long milliseconds)
{
	static double times[MAX_SAMPLES];
	long rounds = rounds_for(1000);
	double sum = 0;

	for (long i = 0; i < milliseconds; i++)
		sum += times[i] = time_calls(work, rounds, 1000);
	return sum / (double)milliseconds / median(times, milliseconds);
}

static int ping[2], pong[2], own[2];

static void round_trip(long byte)
{
	if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
		exit(1);
}

static void trip_without_switch(long byte)
{
	if (write(own[1], &byte, 1) != 1 || read(own[0], &byte, 1) != 1)
		exit(1);
}

/* On one CPU, where a round trip is two switches and little else: the worst case for a hook. */
static double ping_pong(void)
{
	char byte;

	pin(0);
	if (pipe(ping) || pipe(pong) || pipe(own))
		exit(1);
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}
	return against(round_trip, trip_without_switch);
}

static double call_and_wait(long calls)
{
	double time = time_calls(leaf_push, 0, calls);

	library_leaf(0);
	puts("waiting");
	fflush(stdout);
	getchar();
	return time;
}

static void *call_and_stay(void *all_called)
{
	time_calls(leaf_push, 0, CALLS_PER_THREAD);
	pthread_barrier_wait(all_called);
	pause();
	return NULL;
}

static double call_in_threads(long nr)
{
	static pthread_barrier_t all_called;
	pthread_t thread;

	pthread_barrier_init(&all_called, NULL, nr + 1);
	for (long i = 0; i < nr; i++) {
		if (pthread_create(&thread, NULL, call_and_stay, &all_called))
			exit(1);
	}
	pthread_barrier_wait(&all_called);
	return call_and_wait(1);
}

static double run(const char *mode, long number)
{
	if (!strcmp(mode, "leaf_push"))
		return typical_batch(leaf_push, CALLS_PER_BATCH);
	if (!strcmp(mode, "leaf_endbr"))
		return typical_batch(leaf_endbr, CALLS_PER_BATCH);
	if (!strcmp(mode, "leaf_push_twins"))
		return against(leaf_push, leaf_push_twin);
	if (!strcmp(mode, "leaf_endbr_twins"))
		return against(leaf_endbr, leaf_endbr_twin);
	if (!strcmp(mode, "jump_twins"))
		return against(with_jump, without_jump);
	if (!strcmp(mode, "jump"))
		return time_calls(with_jump, 1, 1);
	if (!strcmp(mode, "many_0"))
		return typical_batch(many_0, CALLS_PER_BATCH);
	if (!strcmp(mode, "library_leaf"))
		return typical_batch(library_leaf, 1000L * CALLS_PER_BATCH);
	if (!strcmp(mode, "cpus") && number > 0)
		return call_on_cpus(number);
	if (!strcmp(mode, "work") && number > 0)
		return median_of_twin(work, work_twin, rounds_for((double)number),
				      50000000 / number);
	if (!strcmp(mode, "nested"))
		return median_of_twin(outer, outer_twin, rounds_for(1e6 / NESTED_CALLS), 100);
	if (!strcmp(mode, "wide"))
		return median_of_twin(wide, wide_twin, rounds_for(1000), 200);
	if (!strcmp(mode, "chain"))
		return chain_of((double)number);
	if (!strcmp(mode, "long"))
		return typical_batch(leaf_push, 250L * CALLS_PER_BATCH);
	if (!strcmp(mode, "spawn"))
		return spawn(number);
	if (!strcmp(mode, "live"))
		return be_live(number);
	if (!strcmp(mode, "silent"))
		_exit(time_calls(leaf_push, 0, 1) < 0);
	if (!strcmp(mode, "steady"))
		return run_steadily(number);
	if (!strcmp(mode, "ping-pong"))
		return ping_pong();
	if (!strcmp(mode, "threads"))
		return call_in_threads(number);
	if (!strcmp(mode, "idle")) {
		start_sleepers(number);
		return call_and_wait(1);
	}
	if (!strcmp(mode, "wait"))
		return call_and_wait(number);
	return time_calls(leaf_push, 0, 1);
}

int main(int argc, char **argv)
{
	/* For a tool that can only attach to a running process. */
	if (getenv("SUBJECT_WAITS"))
		getchar();
	printf("result %f\n",
	       run(argc > 1 ? argv[1] : "once", argc > 2 ? strtol(argv[2], NULL, 10) : 0));
	return 0;
}
