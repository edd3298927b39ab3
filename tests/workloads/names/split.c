// SPDX-License-Identifier: GPL-2.0
/*
 * A function in three parts, laid out as BOLT does. It is called 30 times: 10 return from each
 * part, and those through the warm or the cold one call work(), which takes 2 page faults.
 */
#include "workload.h"

void route(long way);

NOINLINE void work(void)
{
	take_page_faults(2);
}

#define PART(name, code) ".type " name ",@function\n" name ":\n" code ".size " name ",.-" name "\n"

/* clang-format off */
__asm__(".text\n.globl route\n"
	PART("route", "push %rbx; mov %rdi,%rbx; test %rbx,%rbx; jnz route.warm; pop %rbx; ret\n")
	".p2align 6\n"
	PART("route.warm", "cmp $1,%rbx; jne route.cold.0; call work; add $0,%rbx; pop %rbx; ret\n")
	".p2align 6\n"
	PART("route.cold.0", "call work; add $0,%rbx; pop %rbx; ret\n")
	".p2align 6\n");
/* clang-format on */

int main(void)
{
	for (int i = 0; i < 30; i++)
		route(i % 3);
	return 0;
}
