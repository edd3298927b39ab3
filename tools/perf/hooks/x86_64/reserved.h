/* SPDX-License-Identifier: GPL-2.0 */
/* The registers in which the hooks count their own work on x86-64; see own-work.h. */
#ifndef FST_HOOKS_RESERVED_H
#define FST_HOOKS_RESERVED_H

#include "compiler.h"

struct run;

struct executed {
	__u64 instructions;
	__u64 branches;
};

/* One register has both counts. */
#define BRANCH_SHIFT 28

struct reserved {
	__u64 executed;
	struct run *run;
};

hot struct executed unpack(__u64 executed)
{
	return (struct executed){ executed % (1 << BRANCH_SHIFT), executed >> BRANCH_SHIFT };
}

hot struct executed executed_in(struct reserved reserved)
{
	return unpack(reserved.executed);
}

hot struct reserved swap_reserved(struct reserved next)
{
	struct reserved last;

	asm volatile("mov %%r15, %0; mov %%r14, %1; mov %2, %%r15; mov %3, %%r14"
		     : "=&r"(last.executed), "=&r"(last.run)
		     : "r"(next.executed), "r"(next.run)
		     : "memory");
	return last;
}

hot struct run *this_run(void)
{
	struct run *run;

	asm("mov %%r14, %0" : "=r"(run));
	return run;
}

/* Returns what the hook had executed when BPF read the counters. */
hot struct executed ring_counter_bell(__u64 slot)
{
	__u64 executed;

	asm volatile("call fst_counter_bell; mov %%r15, %0"
		     : "=r"(executed)
		     : "D"(slot)
		     : "memory");
	return unpack(executed);
}

hot __u64 read_pmc(__u32 index, struct executed *executed)
{
	__u32 low, high;
	__u64 before;

	asm volatile("mov %%r15, %0; lfence; rdpmc; lfence"
		     : "=&r"(before), "=a"(low), "=d"(high)
		     : "c"(index)
		     : "memory");
	*executed = unpack(before + 2);
	return (__u64)high << 32 | low;
}

#endif
