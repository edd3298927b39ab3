// SPDX-License-Identifier: GPL-2.0
/* Functions whose faults follow their arguments, results and callers. argv[1] picks the calls. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "workload.h"

struct box {
	long width, height, depth;
};

static jmp_buf landing;
static volatile long sink;

/* Its first instructions change the registers that its arguments come in. */
NOINLINE int work(int pages, unsigned char kind, const char *name, long offset, void *place,
		  short last)
{
	take_page_faults(pages);
	sink = kind + offset + last + !name + !place;
	return pages > 4 ? -pages : pages;
}

NOINLINE void light(void)
{
	work(1, 200, "light", -9, NULL, 6);
	BARRIER();
}

NOINLINE void heavy(void)
{
	work(5, 7, "a heavy one, with a name that is longer than one piece", 1000, (void *)0xabc,
	     -6);
	BARRIER();
}

NOINLINE long many(long a, double x, long b, long c, long d, long e, long f, int seventh)
{
	return a + (long)x + b + c + d + e + f + seventh;
}

NOINLINE double odd(struct box box, double ratio)
{
	return ratio * (double)box.width;
}

NOINLINE int descend(int depth)
{
	take_page_faults(1);
	if (depth)
		sink = descend(depth - 1);
	return 10 * depth;
}

NOINLINE int give_up(int how)
{
	take_page_faults(1);
	if (how == 1)
		longjmp(landing, 1);
	if (how == 2)
		_exit(0);
	return 3;
}

NOINLINE int forward(int pages)
{
	return work(pages, 0, NULL, 0, NULL, 0);
}

NOINLINE long echo(long value)
{
	return value;
}

ALWAYS_INLINE void folded(int pages)
{
	take_page_faults(pages);
	BARRIER();
}

NOINLINE void first_holder(void)
{
	folded(1);
}

NOINLINE void second_holder(void)
{
	folded(2);
}

NOINLINE void order(int *items, const char *name)
{
	DTRACE_PROBE3(shop, order, *items, name, -3);
	take_page_faults(*items);
	DTRACE_PROBE(shop, served);
}

static void *call_work(void *unused)
{
	for (int i = 0; i < 30; i++)
		i % 3 ? light() : heavy();
	return unused;
}

static void call_from_family(char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, call_work, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		call_work(NULL);
		execl(argv[0], argv[0], "work", NULL);
	}
	wait(NULL);
}

static void call_others(void)
{
	for (int i = 0; i < 10; i++) {
		int items = 1 + i % 2;

		many(1, 2, 3, 4, 5, 6, 7, -items);
		odd((struct box){ 1, 2, 3 }, 0.5);
		descend(2);
		forward(5 * items);
		first_holder();
		first_holder();
		second_holder();
		order(&items, items == 1 ? "tea" : "cake");
	}
	work(0, 0, (char *)8, 0, NULL, 0);
}

static void read_zeros(void)
{
	static char buffer[4096];
	void *volatile nowhere = (void *)8;
	int fd = open("/dev/zero", O_RDONLY);

	for (int i = 0; i < 30; i++)
		sink = read(fd, buffer, i % 3 ? 77 : 3333);
	for (int i = 0; i < 4; i++)
		sink = read(fd, nowhere, 55);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "work";

	/* A probe cannot fault the strings in. */
	sink = *(volatile const char *)"light" + *(volatile const char *)"tea";
	if (!strcmp(mode, "attach"))
		wait_for_go();
	if (!strcmp(mode, "family")) {
		call_from_family(argv);
	} else if (!strcmp(mode, "others")) {
		call_others();
	} else if (!strcmp(mode, "zeros")) {
		read_zeros();
	} else if (!strcmp(mode, "echo")) {
		for (long i = 0, values = atol(argv[3]); i < atol(argv[2]); i++)
			echo(i % values);
	} else if (!strcmp(mode, "give-up")) {
		for (volatile int i = 0; i < 9; i++) {
			if (!setjmp(landing))
				give_up(i % 3 == 0);
		}
		give_up(2);
	} else {
		call_work(NULL);
	}
	return 0;
}
