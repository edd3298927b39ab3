// SPDX-License-Identifier: GPL-2.0
/* A function that calls two others, of about 100 ns and 1 us. Each waits for the one before. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define STEP(value) __asm__ volatile("imul %0, %0" : "+r"(value))
#define FUNCTION(name, steps)                                                             \
	__attribute__((noipa)) uint64_t name(uint64_t value)                              \
	{                                                                                 \
		_Pragma("GCC unroll 4096") for (int i = 0; i < (steps); i++) STEP(value); \
		return value;                                                             \
	}

FUNCTION(brief, 100)
FUNCTION(lengthy, 1000)

__attribute__((noipa)) uint64_t of_brief(uint64_t value)
{
	for (int i = 0; i < 20; i++)
		value = brief(value);
	return value;
}

__attribute__((noipa)) uint64_t of_lengthy(uint64_t value)
{
	for (int i = 0; i < 20; i++)
		value = lengthy(value);
	return value;
}

int main(int argc, char **argv)
{
	uint64_t value = 3;

	for (long i = argc > 1 ? atol(argv[1]) : 0; i > 0; i--)
		value = of_lengthy(of_brief(value));
	printf("%lu\n", value);
	return 0;
}
