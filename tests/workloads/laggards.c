// SPDX-License-Identifier: GPL-2.0
/*
 * laggards MODE: serve(N) takes N page faults, and sleeps for N times 30 ms.
 *
 *	mixed	200 quick calls, and through a caller each of its own: 3 in a thread, 2 in a child, 1
 *	stuck	a call that the program exits in
 *	flood N	N calls of leaf(), as fast as they go
 */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

NOINLINE void serve(long level)
{
	if (level < 0)
		_exit(0);
	take_page_faults(level);
	if (level)
		usleep(level * 30000);
	BARRIER();
}

NOINLINE void leaf(void)
{
	BARRIER();
}

NOINLINE void *from_thread(void *unused)
{
	prctl(PR_SET_NAME, "=odd,\"\033[1m\n");
	serve(3);
	BARRIER();
	return unused;
}

NOINLINE void from_child(void)
{
	serve(2);
	BARRIER();
}

NOINLINE void from_main(void)
{
	serve(1);
	BARRIER();
}

/* Without a hardware access flag, a probe cannot read a page that a child has not yet touched. */
static void touch_outer_frames(void)
{
	for (volatile char *at = __builtin_frame_address(0); at < (char *)environ; at++)
		(void)*at;
}

static void mixed(void)
{
	pthread_t thread;

	for (int i = 0; i < 100; i++)
		serve(0);
	from_main();
	pthread_create(&thread, NULL, from_thread, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		touch_outer_frames();
		from_child();
		/* The stack must be named from the program that made the call. */
		execlp("true", "true", NULL);
		_exit(1);
	}
	wait(NULL);
	for (int i = 0; i < 100; i++)
		serve(0);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[argc - 1], "wait"))
		wait_for_go();
	if (!strcmp(argv[1], "mixed"))
		mixed();
	if (!strcmp(argv[1], "stuck"))
		serve(-1);
	for (long i = strcmp(argv[1], "flood") ? 0 : atol(argv[2]); i > 0; i--)
		leaf();
	puts("OK");
	return 0;
}
