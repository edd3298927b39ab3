/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks' own instructions on x86-64. */
#ifndef FST_HOOKS_CPU_H
#define FST_HOOKS_CPU_H

#include "compiler.h"

#define QUICK_CONVENTION __attribute__((no_caller_saved_registers))

hot __u64 base(void)
{
	__u64 address;

	asm("lea fst_runtime(%%rip), %0" : "=r"(address));
	return address;
}

hot __u64 tls(void)
{
	__u64 address = 0;

	if (likely(config.has_fsbase))
		asm volatile("rdfsbase %0" : "=r"(address));
	return address;
}

/* Waits for all earlier instructions, and holds back all later ones. */
hot void fence(void)
{
	asm volatile("lfence" ::: "memory");
}

/* It may overtake any instruction since the last fence. */
hot __u64 glimpse_ticks(void)
{
	__u32 low, high;

	asm volatile("rdtsc" : "=a"(low), "=d"(high)::"memory");
	return (__u64)high << 32 | low;
}

/* As a trampoline does. The frame address is in our own frame, and so below the caller's. */
hot void call_nothing(void)
{
	asm volatile(".irp hook, %c1, %c2\n"
		     "lea -128(%%rsp), %%rsp; push %%rdi; mov %0, %%edi\n"
		     "call fst_doorbell + \\hook\n"
		     "pop %%rdi; lea 128(%%rsp), %%rsp\n"
		     ".endr" ::"b"(config.gauge_site),
		     "i"(FST_HOOK_ENTER), "i"(FST_HOOK_EXIT)
		     : "memory");
}

#endif
