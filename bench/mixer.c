// SPDX-License-Identifier: GPL-2.0
/* A command of about 0.1 s, nearly all in mix(), whose work is in proportion to ROUNDS. */
#include <stdint.h>
#include <stdio.h>

#ifndef ROUNDS
#define ROUNDS 1000
#endif
#define CALLS 400
#define SLOTS 2048

static uint64_t slots[SLOTS];

__attribute__((noipa)) uint64_t mix(uint64_t state)
{
	for (long round = 0; round < ROUNDS; round++) {
		state = state * 6364136223846793005ULL + slots[state >> 53] + 1;
		slots[round % SLOTS] ^= state >> 17;
	}
	return state;
}

int main(void)
{
	uint64_t state = 0;

	for (int call = 0; call < CALLS; call++)
		state = mix(state);
	printf("%llx\n", (unsigned long long)state);
	return 0;
}
