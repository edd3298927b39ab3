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

NOINLINE void hot(void)
{
	take_page_faults(2);
}

NOINLINE void stay(void)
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

static void *second_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "second");
	second_tid = gettid();
	for (;;) {
		sem_post(&obeyed);
		sem_wait(&ordered);
		call((void *)second_count);
	}
	return unused;
}

static void look(void)
{
	const char *code = (const char *)hot;
	int fd = open("/proc/self/exe", O_RDONLY);
	char original[64];

	if (pread(fd, original, sizeof(original), code - __executable_start) != sizeof(original))
		abort();
	puts(memcmp(code, original, sizeof(original)) ? "probed" : "clean");
	close(fd);
}

static void obey(const char *order, long number)
{
	pthread_t thread;
	cpu_set_t set;

	if (!strcmp(order, "call")) {
		call((void *)number);
	} else if (!strcmp(order, "second")) {
		second_count = number;
		sem_post(&ordered);
		sem_wait(&obeyed);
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
		look();
	} else if (!strcmp(order, "stay")) {
		stay();
	} else {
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
