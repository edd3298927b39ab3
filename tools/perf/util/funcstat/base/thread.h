/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FST_THREAD_H
#define FST_THREAD_H

#include <pthread.h>
#include <signal.h>

/* With all signals blocked, since they are the main thread's. Returns 0 or a negative errno. */
static inline int fst_thread__start(pthread_t *thread, void *(*run)(void *data), void *data)
{
	sigset_t all, usual;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	err = pthread_create(thread, NULL, run, data);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return -err;
}

#endif
