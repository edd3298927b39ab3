// SPDX-License-Identifier: GPL-2.0
/*
 * Built with BTI and signed returns, as a LIBRARY and as a program that uses it. Debian 12's start
 * files have no landing pads, so it does without them. It calls both files' functions through
 * pointers, and then prints which of "bt" and "wr" the kernel shows for their pages.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long function(long);
function library_leaf, library_caller;

#define FUNCTIONS(prefix)                                       \
	__attribute__((noipa)) long prefix##_leaf(long value)   \
	{                                                       \
		return value * 3;                               \
	}                                                       \
	__attribute__((noipa)) long prefix##_caller(long value) \
	{                                                       \
		function *volatile leaf = prefix##_leaf;        \
                                                                \
		return leaf(value) + 1;                         \
	}

#ifdef LIBRARY
FUNCTIONS(library)

/* For a gate, in place of _init. */
__attribute__((constructor)) static void start(void)
{
	__asm__ volatile("");
}
#else
FUNCTIONS(program)

static void print_flags(function *code)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	unsigned long start, end;
	int is_inside = 0;
	char line[512];

	while (fgets(line, sizeof(line), smaps)) {
		if (sscanf(line, "%lx-%lx", &start, &end) == 2)
			is_inside = (unsigned long)code - start < end - start;
		else if (is_inside && strstr(line, "VmFlags:"))
			printf("%s%s\n", strstr(line, " bt ") ? "bt" : "",
			       strstr(line, " wr ") ? " wr" : "");
	}
	fclose(smaps);
}

void _start(void)
{
	function *volatile callers[] = { program_caller, library_caller };

	for (long i = 0; i < 20; i++) {
		if (callers[i % 2](i) != 3 * i + 1)
			abort();
	}
	print_flags(program_caller);
	print_flags(library_caller);
	exit(0);
}
#endif
