// SPDX-License-Identifier: GPL-2.0
/*
 * self-aware copy: runs hot() from a copy of its code, where no probe is known.
 * self-aware SIGNAL: calls hot(), and dies of that signal.
 */
#include <signal.h>
#include <string.h>

#include "workload.h"

#define CODE_SIZE 64

NOINLINE long hot(long value)
{
	return value + 1;
}

int main(int argc, char **argv)
{
	char *copy = mmap(NULL, WORKLOAD_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc > 1 && atoi(argv[1])) {
		hot(0);
		raise(atoi(argv[1]));
	}
	memcpy(copy, (void *)hot, CODE_SIZE);
	__builtin___clear_cache(copy, copy + CODE_SIZE);
	puts(((long (*)(long))copy)(1) == 2 ? "OK" : "wrong");
}
