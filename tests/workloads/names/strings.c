// SPDX-License-Identifier: GPL-2.0
/* strings [wait]: 700 calls of strlen(), 300 of memcpy() and 200 of memmove(). Needs -O0 -fno-builtin. */
#include <string.h>
#include <wchar.h>

#include "workload.h"

int main(int argc, char **argv __attribute__((unused)))
{
	char from[64] = "seven..", to[64];
	size_t total = 0;

	if (argc > 1)
		wait_for_go();
	for (int i = 0; i < 700; i++)
		total += strlen(from);
	for (int i = 0; i < 300; i++)
		memcpy(to, from, sizeof(to));
	for (int i = 0; i < 200; i++)
		memmove(to, to + 1, 8);
	/* 50 calls of a function that nothing has bound by the time a test attaches. */
	for (int i = 0; i < 50; i++)
		total += wcsnlen(L"", 4);
	_exit(total != 4900);
}
