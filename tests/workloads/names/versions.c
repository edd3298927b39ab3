// SPDX-License-Identifier: GPL-2.0
/* A library with two versions of turn(), and one function with two names. With -DCALLER, its user. */
#include "workload.h"

#ifdef CALLER

void turn(void), old_turn(void), left(void), port(void);
__asm__(".symver old_turn, turn@V1");

int main(void)
{
	for (int i = 0; i < 10; i++) {
		old_turn();
		turn();
		turn();
		left();
		port();
	}
	return 0;
}

#else

__attribute__((symver("turn@V1"))) NOINLINE void first_turn(void)
{
	take_page_faults(1);
}

__attribute__((symver("turn@@V2"))) NOINLINE void second_turn(void)
{
	take_page_faults(2);
}

NOINLINE void left(void)
{
	take_page_faults(3);
}

void port(void) __attribute__((alias("left")));

#endif
