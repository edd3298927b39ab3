// SPDX-License-Identifier: GPL-2.0
/*
 * chilly FUNCTION CALLS KIB CHILDREN: calls a function that does next to nothing, where probes cost
 * more than they do in a tight loop: after writing to that much memory, and beside idle children.
 * `nothing` is empty, `fault` takes a page fault, and `busy_caller` calls four empty functions 50 times each.
 */
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

#define EMPTY(name)                                       \
	NOINLINE void name(void)                          \
	{                                                 \
		__asm__ volatile(".rept 12; nop; .endr"); \
	}

EMPTY(nothing)
EMPTY(callee_1)
EMPTY(callee_2)
EMPTY(callee_3)
EMPTY(callee_4)

NOINLINE void fault(void)
{
	take_page_faults(1);
}

NOINLINE void busy_caller(void)
{
	for (int i = 0; i < 50; i++) {
		callee_1();
		callee_2();
		callee_3();
		callee_4();
	}
	BARRIER();
}

int main(int argc, char **argv)
{
	size_t size = argc == 5 ? atol(argv[3]) << 10 : 0;
	static char memory[64 << 20];
	char byte;
	int alive[2];

	if (argc != 5 || size > sizeof(memory) || pipe(alive))
		return 2;
	for (int child = 0; child < atoi(argv[4]); child++) {
		if (fork())
			continue;
		close(alive[1]);
		_exit(read(alive[0], &byte, 1));
	}
	for (int call = 0; call < atoi(argv[2]); call++) {
		for (size_t line = 0; line < size / 64; line++)
			((volatile char *)memory)[line * 64] += call;
		if (!strcmp(argv[1], "nothing"))
			nothing();
		else if (!strcmp(argv[1], "fault"))
			fault();
		else
			busy_caller();
	}
	close(alive[1]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
