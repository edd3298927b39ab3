/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the running thread by the number of its CPU. */
#ifndef FST_HOOKS_LOOKUP_H
#define FST_HOOKS_LOOKUP_H

#include "memory.h"

hot __u32 cpu_number(void)
{
	/* Linux keeps the number in this descriptor's limit. */
	const __u32 cpu_segment = 15 * 8 + 3;
	__u64 number = 0;

	if (likely(config.has_rdpid))
		asm volatile("rdpid %0" : "=r"(number)::"memory");
	else
		asm volatile("lsl %1, %k0" : "+r"(number) : "r"(cpu_segment) : "cc", "memory");
	return number % FST_HOOK_MAX_CPUS;
}

/* The word is 0 unless this thread is the one that the line names. */
hot struct place look_up(void)
{
	__u32 cpu = cpu_number();
	const volatile struct fst_cpu_line *line = &published->cpus[cpu];
	__u64 word = line->word;

	if (unlikely(line->tls != tls() || cpu_number() != cpu || line->word != word))
		word = 0;
	return (struct place){ line, word };
}

cold struct place ring_doorbell(void)
{
	struct place place = look_up();

	for (int i = 0; i < MAX_TRIES && !place.word; i++) {
		fst_doorbell(tls());
		place = look_up();
		charge_doorbell(place.word);
	}
	return place;
}

hot struct place find_thread(void)
{
	struct place place = look_up();

	return likely(place.word) ? place : ring_doorbell();
}

#endif
