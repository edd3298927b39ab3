// SPDX-License-Identifier: GPL-2.0
/*
 * obedient: prints "ready PID TID", where TID is a second thread's, then follows orders from
 * standard input until its end. It answers order number N with "done N".
 *   call COUNT     calls hot(), which takes 2 page faults, COUNT times
 *   second COUNT   the same in the second thread
 *   thread COUNT   the same in a new thread
 *   fork COUNT     the same in a new process
 *   cpu CPU        moves to that CPU
 *   look           prints "probed" or "clean", as hot()'s code differs from the file's or not
 *   stay           calls stay(), which takes 5 faults and returns only at the next line
 *   exit STATUS
 * forwarder() can end in a tail call to middle(), which ends in one to callee():
 *   jump COUNT     calls forwarder() so that it does, which takes 3 faults in all
 *   skip COUNT     so that it calls callee() in the ordinary way, with no fault
 *   crowd COUNT    jumps in four threads and a child at once, COUNT times each
 *   linger COUNT   jumps once, and stays in callee() while the second thread calls that
 *   callee COUNT   calls callee() itself
 *   elsewhere COUNT  the same in the second thread
 *   look 1         looks at callee()'s code
 *   realtime       moves to SCHED_FIFO
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

extern const char __executable_start[];
static sem_t ordered, obeyed;
static long second_count, second_tid;
static void *(*second_job)(void *count);

#define LOOKED_AT_BYTES 256
#define LOOKED_AT NOINLINE __attribute__((aligned(LOOKED_AT_BYTES)))

LOOKED_AT void hot(void)
{
	take_page_faults(2);
}

LOOKED_AT void stay(void)
{
	char line[8];

	take_page_faults(5);
	puts("staying");
	if (!fgets(line, sizeof(line), stdin))
		exit(0);
}

static void *call(void *count)
{
	for (long i = 0; i < (long)count; i++)
		hot();
	return NULL;
}

static void in_second_thread(void *(*job)(void *count), long count)
{
	second_job = job;
	second_count = count;
	sem_post(&ordered);
	sem_wait(&obeyed);
}

static void *call_callee(void *count);

LOOKED_AT void callee(long faults, long lingers)
{
	take_page_faults(faults);
	if (lingers)
		in_second_thread(call_callee, lingers);
	BARRIER();
}

LOOKED_AT void middle(long lingers)
{
	take_page_faults(1);
	callee(2, lingers);
}

LOOKED_AT void forwarder(long jumps, long lingers)
{
	if (jumps)
		return middle(lingers);
	callee(0, 0);
	BARRIER();
}

static void *call_callee(void *count)
{
	for (long i = 0; i < (long)count; i++)
		callee(0, 0);
	return NULL;
}

static void *jump(void *count)
{
	for (long i = 0; i < (long)count; i++)
		forwarder(1, 0);
	return NULL;
}

static void jump_in_a_crowd(long count)
{
	pthread_t threads[4];

	if (!fork())
		_exit(jump((void *)count) != NULL);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, jump, (void *)count);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	wait(NULL);
}

static void *second_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "second");
	second_tid = gettid();
	for (;;) {
		sem_post(&obeyed);
		sem_wait(&ordered);
		second_job((void *)second_count);
	}
	return unused;
}

static void look(const char *code)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	char original[LOOKED_AT_BYTES / 2];

	if (pread(fd, original, sizeof(original), code - __executable_start) != sizeof(original))
		abort();
	puts(memcmp(code, original, sizeof(original)) ? "probed" : "clean");
	close(fd);
}

static int obey_for_tail_calls(const char *order, long number)
{
	if (!strcmp(order, "jump")) {
		jump((void *)number);
	} else if (!strcmp(order, "skip")) {
		while (number--)
			forwarder(0, 0);
	} else if (!strcmp(order, "crowd")) {
		jump_in_a_crowd(number);
	} else if (!strcmp(order, "linger")) {
		forwarder(1, number);
	} else if (!strcmp(order, "callee")) {
		call_callee((void *)number);
	} else if (!strcmp(order, "elsewhere")) {
		in_second_thread(call_callee, number);
	} else {
		return !strcmp(order, "realtime") &&
		       !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	}
	return 1;
}

static void obey(const char *order, long number)
{
	pthread_t thread;
	cpu_set_t set;

	if (!strcmp(order, "call")) {
		call((void *)number);
	} else if (!strcmp(order, "second")) {
		in_second_thread(call, number);
	} else if (!strcmp(order, "thread")) {
		pthread_create(&thread, NULL, call, (void *)number);
		pthread_join(thread, NULL);
	} else if (!strcmp(order, "fork")) {
		if (!fork())
			_exit(call((void *)number) != NULL);
		wait(NULL);
	} else if (!strcmp(order, "cpu")) {
		CPU_ZERO(&set);
		CPU_SET(number, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			abort();
	} else if (!strcmp(order, "look")) {
		look(number ? (const char *)callee : (const char *)hot);
	} else if (!strcmp(order, "stay")) {
		stay();
	} else if (!obey_for_tail_calls(order, number)) {
		exit(number);
	}
}

int main(void)
{
	char line[64], order[16];
	pthread_t second;

	setvbuf(stdout, NULL, _IOLBF, 0);
	sem_init(&ordered, 0, 0);
	sem_init(&obeyed, 0, 0);
	pthread_create(&second, NULL, second_thread, NULL);
	sem_wait(&obeyed);
	printf("ready %d %ld\n", getpid(), second_tid);
	for (int done = 1; fgets(line, sizeof(line), stdin); done++) {
		long number = 0;

		if (sscanf(line, "%15s %ld", order, &number) >= 1)
			obey(order, number);
		printf("done %d\n", done);
	}
	return 0;
}
