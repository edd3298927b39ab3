// SPDX-License-Identifier: GPL-2.0
/*
 * family: hot() takes one page fault, and is called once by the first thread, 10 times by each of 3
 * threads, 100 times by each of 2 children, 1,000 times by a grandchild, and 2,000 times by a
 * program that was spawned: 3,231 in all. It is the first thing that each of them does.
 */
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include "workload.h"

NOINLINE void hot(void)
{
	take_page_faults(1);
}

static void *call(void *count)
{
	for (long i = 0; i < (long)count; i++)
		hot();
	return NULL;
}

static void fork_caller(long count, long grandchild_count)
{
	if (fork())
		return;
	call((void *)count);
	if (grandchild_count)
		fork_caller(grandchild_count, 0);
	wait(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_t threads[3];

	if (argc > 1) {
		call((void *)atol(argv[1]));
		return 0;
	}
	hot();
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, call, (void *)10);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	fork_caller(100, 0);
	fork_caller(100, 1000);
	if (posix_spawn(NULL, argv[0], NULL, NULL, (char *[]){ argv[0], "2000", NULL }, NULL))
		return 1;
	while (wait(NULL) > 0)
		continue;
	puts("OK");
	return 0;
}
