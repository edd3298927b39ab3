/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the running thread by its thread pointer and its page of stack, since arm64 has no register
 * for the CPU's number, and only some C libraries have rseq.
 *
 * Each slot has a line, whose word is 0 unless BPF has seen the thread come onto a CPU. The line's
 * owner is one of the thread's words, kept until the thread starts a task that shares its thread
 * pointer. A process remembers, in memory that a fork wipes, the owner that the doorbell named for
 * each thread pointer and page. While that owner stands, no other thread can have both.
 */
#ifndef FST_HOOKS_LOOKUP_H
#define FST_HOOKS_LOOKUP_H

#include "memory.h"

/* The word is 0 unless the owner stands. */
hot struct place place_of(__u64 owner)
{
	const volatile struct fst_cpu_line *line = &published->cpus[slot_of(owner)];

	return (struct place){ line, line->owner == owner ? line->word : 0 };
}

/* As with a hint, each is scrambled with its key. The newest is first. */
hot __u64 *owners_for(__u64 key)
{
	return ((struct fst_hints *)(base() - FST_RUNTIME_OFFSET))
		->owners[key >> (64 - FST_OWNER_SET_BITS)];
}

/* BPF answers with the owner, scrambled with a question that no other thread has asked. */
hot __u64 ask_for_owner(void)
{
	__u64 question = (count_in_arena(questions) + 1) * fst_stack_factor;

	fst_doorbell(question);
	return published->answers[question >> (64 - FST_DOORBELL_ANSWER_BITS)] ^ question;
}

cold struct place ring_doorbell(__u64 key)
{
	__u64 *owners = owners_for(key), owner = 0;
	struct place place = {};

	for (int i = 0; i < MAX_TRIES && !place.word; i++) {
		owner = ask_for_owner();
		place = place_of(owner);
		charge_doorbell(place.word);
	}
	/* A child of vfork runs on after it has given the stack back. */
	if (!place.word || !slot_of(owner) || published->threads[slot_of(owner)].borrows_stack)
		return place;
	for (int way = FST_OWNER_WAYS - 1; way; way--)
		ONCE(owners[way]) = ONCE(owners[way - 1]);
	ONCE(owners[0]) = owner ^ key;
	return place;
}

hot struct place find_thread(void)
{
	__u64 key = hint_key(stack_pointer()), *owners = owners_for(key);

	for (int way = 0; way < FST_OWNER_WAYS; way++) {
		struct place place = place_of(ONCE(owners[way]) ^ key);

		if (likely(place.word))
			return place;
	}
	return ring_doorbell(key);
}

#endif
