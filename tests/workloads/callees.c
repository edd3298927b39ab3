// SPDX-License-Identifier: GPL-2.0
/* Trees of calls with known page faults. Each root is called ROUNDS times. */
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#include "workload.h"

#define ROUNDS 10

static volatile int never, always = 1;
static volatile size_t length = 100;
static char from[100], to[100];
static __thread jmp_buf way_out;

NOINLINE void leaf(long faults)
{
	take_page_faults(faults);
}

NOINLINE void left(void)
{
	leaf(1);
	leaf(1);
	take_page_faults(1);
}

/* Ends in a tail call. */
NOINLINE void right(void)
{
	take_page_faults(2);
	leaf(5);
}

NOINLINE void pointed_at(void)
{
	take_page_faults(3);
}

NOINLINE void uncalled(void)
{
	BARRIER();
}

NOINLINE __attribute__((cold)) void rare(void)
{
	take_page_faults(6);
}

static void (*volatile pointer)(void) = pointed_at;

NOINLINE void top(void)
{
	left();
	right();
	leaf(4);
	pointer();
	if (never)
		uncalled();
	if (always) {
		rare();
		BARRIER();
	}
	take_page_faults(1);
}

NOINLINE void imports(void)
{
	memcpy(to, from, length);
	getppid();
	getppid();
	BARRIER();
}

NOINLINE void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	leaf(1);
	BARRIER();
}

void ping(int levels);

NOINLINE void pong(int levels)
{
	ping(levels - 1);
	take_page_faults(2);
}

NOINLINE void ping(int levels)
{
	if (levels)
		pong(levels);
	leaf(1);
	BARRIER();
}

NOINLINE void thrower(void)
{
	leaf(2);
	longjmp(way_out, 1);
}

NOINLINE void catcher(void)
{
	if (!setjmp(way_out))
		thrower();
	leaf(1);
	BARRIER();
}

static void *run(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		top();
		left();
		leaf(7);
		imports();
		descend(3);
		ping(2);
		catcher();
	}
	return unused;
}

/* With an argument, a second thread does the same. */
int main(int argc, char **argv)
{
	pthread_t thread;

	/* Threads that meet their process's first uprobe together can be one page fault out. */
	if (argc > 1)
		leaf(0);
	if (argc > 1 && pthread_create(&thread, NULL, run, argv))
		return 1;
	run(NULL);
	return argc > 1 && pthread_join(thread, NULL);
}
