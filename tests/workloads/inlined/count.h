/* SPDX-License-Identifier: GPL-2.0 */
/* With -DCOUNTS, a program prints how often each line with a COUNT() ran. */
#include <stdio.h>

#ifdef COUNTS
static long counts[4096];

#define COUNT(name) counts[__LINE__]++

__attribute__((destructor)) static void print_counts(void)
{
	for (int line = 0; line < 4096; line++) {
		if (counts[line])
			printf("line %d %ld\n", line, counts[line]);
	}
}
#else
#define COUNT(name) ((void)0)
#endif
