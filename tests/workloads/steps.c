// SPDX-License-Identifier: GPL-2.0
/*
 * Acts out its arguments, for contexts between two events:
 *
 *	N	N page faults		(N	getpgid(N)		)	getsid(0)
 *	/PATH	chdir(PATH)		=NAME	takes that name		mark	an SDT marker
 *	locked	3 page faults under a mutex		parse	5 between two lines
 */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>

#include "workload.h"

static volatile int stage;

NOINLINE void locked(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	take_page_faults(1);
	pthread_mutex_lock(&mutex);
	take_page_faults(3);
	pthread_mutex_unlock(&mutex);
	take_page_faults(1);
}

NOINLINE void parse(void)
{
	take_page_faults(2);
	stage = 1; /* first line */
	take_page_faults(5);
	stage = 2; /* last line */
	take_page_faults(2);
}

static void act(const char *step)
{
	if (*step == '(')
		syscall(SYS_getpgid, atoi(step + 1));
	else if (*step == ')')
		syscall(SYS_getsid, 0);
	else if (*step == '/')
		syscall(SYS_chdir, step);
	else if (*step == '=')
		syscall(SYS_prctl, PR_SET_NAME, step + 1);
	else if (!strcmp(step, "mark"))
		STAP_PROBE(steps, mark);
	else if (!strcmp(step, "locked"))
		locked();
	else if (!strcmp(step, "parse"))
		parse();
	else
		take_page_faults(atoi(step));
}

/* Before the arena is mapped, so that only its pages are left to fault. */
__attribute__((constructor(101))) static void page_in_everything(void)
{
	mlockall(MCL_CURRENT);
	munlockall();
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		act(argv[i]);
	return 0;
}
