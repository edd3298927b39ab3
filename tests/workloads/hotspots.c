// SPDX-License-Identifier: GPL-2.0
/*
 * hotspots [tiny|forever]: main() calls driver() 10 times, which calls heavy() 4 times and light()
 * 20 times. They take 3/4 and 1/4 of the time. Each run adds a line to the file "runs". "tiny" then
 * calls tiny() 100 million times; "forever" repeats until it is killed.
 */
#include <string.h>

#include "workload.h"

#ifndef ROUNDS
#define ROUNDS 500000
#endif

static volatile unsigned long sink;

ALWAYS_INLINE void multiply(long rounds)
{
	unsigned long value = sink;

	for (long i = 0; i < rounds; i++)
		value = value * value + 3;
	sink = value;
}

NOINLINE void heavy(void)
{
	multiply(15L * ROUNDS);
}

NOINLINE void light(void)
{
	multiply(ROUNDS);
}

NOINLINE void tiny(void)
{
	multiply(8);
}

NOINLINE void driver(void)
{
	for (int i = 0; i < 20; i++) {
		if (i % 5 == 0)
			heavy();
		light();
	}
	sink++;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	FILE *runs = fopen("runs", "a");

	if (!runs || fputs("run\n", runs) < 0 || fclose(runs))
		return 1;
	for (long i = 0; i < 10 || !strcmp(mode, "forever"); i++)
		driver();
	for (long i = strcmp(mode, "tiny") ? 0 : 100000000; i > 0; i--)
		tiny();
	return 0;
}
