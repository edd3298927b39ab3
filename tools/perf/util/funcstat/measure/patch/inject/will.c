// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/inject/will.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/thread.h"

/* The kernel clears the "tid address" of every thread that ends, except a process's last. */
#define NR_THREADS 2

struct fst_will {
	volatile __u32 *word;
	pthread_t threads[NR_THREADS];
	int nr_threads;
	sem_t ready;
	sem_t revoked;
	int err;
};

static void *await_death(void *data)
{
	struct fst_will *will = data;
	int *own_address = NULL;

	/* perf enters its targets' mount namespaces, which threads that share this cannot. */
	unshare(CLONE_FS);
	if (prctl(PR_GET_TID_ADDRESS, &own_address))
		will->err = -errno;
	else
		syscall(SYS_set_tid_address, will->word);
	sem_post(&will->ready);
	TEMP_FAILURE_RETRY(sem_wait(&will->revoked));
	/* For pthread_join(). */
	if (own_address)
		syscall(SYS_set_tid_address, own_address);
	return NULL;
}

int fst_will__new(volatile __u32 *word, struct fst_will **result)
{
	struct fst_will *will = calloc(1, sizeof(*will));
	int err = 0;

	*result = will;
	if (!will)
		return -ENOMEM;
	will->word = word;
	sem_init(&will->ready, 0, 0);
	sem_init(&will->revoked, 0, 0);
	while (will->nr_threads < NR_THREADS &&
	       !(err = fst_thread__start(&will->threads[will->nr_threads], await_death, will)))
		will->nr_threads++;
	for (int i = 0; i < will->nr_threads; i++)
		TEMP_FAILURE_RETRY(sem_wait(&will->ready));
	return err ?: will->err;
}

void fst_will__delete(struct fst_will *will)
{
	for (int i = 0; will && i < will->nr_threads; i++)
		sem_post(&will->revoked);
	for (int i = 0; will && i < will->nr_threads; i++)
		pthread_join(will->threads[i], NULL);
	free(will);
}
