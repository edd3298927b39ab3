/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks' own instructions on arm64. */
#ifndef FST_HOOKS_CPU_H
#define FST_HOOKS_CPU_H

#include "compiler.h"

/* The thunks have saved every register by then. */
#define QUICK_CONVENTION

hot __u64 base(void)
{
	__u64 address;

	asm("adr %0, fst_runtime" : "=r"(address));
	return address;
}

hot __u64 tls(void)
{
	__u64 address;

	asm volatile("mrs %0, tpidr_el0" : "=r"(address));
	return address;
}

hot __u64 stack_pointer(void)
{
	__u64 address;

	asm volatile("mov %0, sp" : "=r"(address));
	return address;
}

/* Later instructions are fetched afresh, which is how the kernel orders its own reading. */
hot void fence(void)
{
	asm volatile("isb" ::: "memory");
}

/* It may overtake any instruction since the last fence. */
hot __u64 glimpse_ticks(void)
{
	__u64 ticks;

	asm volatile("mrs %0, cntvct_el0" : "=r"(ticks)::"memory");
	return ticks;
}

/* As a trampoline does. The frame address is in our own frame, and so below the caller's. */
hot void call_nothing(void)
{
	register __u64 site asm("x1") = config.gauge_site;

	asm volatile(".irp hook, %c1, %c2\n"
		     "stp x0, x30, [sp, #-16]!\n"
		     "mov x0, %0\n"
		     "bl fst_doorbell + \\hook\n"
		     "ldp x0, x30, [sp], #16\n"
		     ".endr" ::"r"(site),
		     "i"(FST_HOOK_ENTER), "i"(FST_HOOK_EXIT)
		     : "memory");
}

#endif
