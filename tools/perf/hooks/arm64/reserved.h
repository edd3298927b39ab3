/* SPDX-License-Identifier: GPL-2.0 */
/* The registers in which the hooks count their own work on arm64; see own-work.h. */
#ifndef FST_HOOKS_RESERVED_H
#define FST_HOOKS_RESERVED_H

#include "compiler.h"

struct run;

struct executed {
	__u64 instructions;
	__u64 branches;
};

struct reserved {
	struct executed executed;
	struct run *run;
};

hot struct executed executed_in(struct reserved reserved)
{
	return reserved.executed;
}

hot struct reserved swap_reserved(struct reserved next)
{
	struct reserved last;

	asm volatile("mov %0, x28; mov %1, x27; mov %2, x26; mov x28, %3; mov x27, %4; mov x26, %5"
		     : "=&r"(last.executed.instructions), "=&r"(last.executed.branches),
		       "=&r"(last.run)
		     : "r"(next.executed.instructions), "r"(next.executed.branches), "r"(next.run)
		     : "memory");
	return last;
}

hot struct run *this_run(void)
{
	struct run *run;

	asm("mov %0, x26" : "=r"(run));
	return run;
}

hot struct executed ring_counter_bell(__u64 slot)
{
	struct executed executed;

	asm volatile("mov x0, %2; bl fst_counter_bell; mov %0, x28; mov %1, x27"
		     : "=r"(executed.instructions), "=r"(executed.branches)
		     : "r"(slot)
		     : "x0", "x30", "memory");
	return executed;
}

#endif
