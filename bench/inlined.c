// SPDX-License-Identifier: GPL-2.0
/* Two functions of over 100 us, between other work of their holder. INLINING is their attribute. */
#include <stdint.h>
#include <stdio.h>

#define CALLS 200

static volatile long turns = 120000;
static uint32_t table[1024];

static inline __attribute__((INLINING)) uint64_t multiply(uint64_t value, long count)
{
	for (long i = 0; i < count; i++)
		value = value * value + 3;
	return value;
}

static inline __attribute__((INLINING)) uint64_t chase(uint32_t at, long count)
{
	for (long i = 0; i < count; i++)
		at = table[at];
	return at;
}

int main(void)
{
	uint64_t value = 1;

	for (int i = 0; i < 1024; i++)
		table[i] = (i * 5 + 1) % 1024;
	for (int call = 0; call < CALLS; call++) {
		value = multiply(value, turns);
		for (long i = turns / 4; i; i--)
			value = value * value + 5;
		value += chase(value % 1024, turns);
	}
	printf("%lu\n", value);
	return 0;
}
