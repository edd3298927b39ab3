/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --slowest: the stacks at each open call's longest sleep. They are copied as the thread blocks,
 * since its memory cannot be read when it comes back.
 *
 * Open calls began at different times, so a stack has a list of sleeps, newest first, in which each
 * is shorter than all that are older. A call's longest is the oldest of those since its beginning.
 */
#ifndef FST_SLEEPS_BPF_H
#define FST_SLEEPS_BPF_H

#include "single/stack-copy.bpf.h"

#define LONGEST_SLEEP_LIST 8

struct listed_sleep {
	__u32 older;
	__u32 charged; /* as in struct stack */
	struct fst_sleep sleep;
};

/* Entry 0 is never used, and means none. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct listed_sleep);
} sleep_pool SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, FST_MAX_SLEEPS);
	__type(value, __u32);
} free_sleeps SEC(".maps");

__u32 last_sleep;

static __always_inline struct listed_sleep *sleep_at(__u32 index)
{
	return index ? array_entry(sleep_pool, index) : NULL;
}

static __always_inline __u32 new_sleep(void)
{
	__u32 index = 0;

	if (!bpf_map_pop_elem(&free_sleeps, &index) || READ_ONCE(last_sleep) >= FST_MAX_SLEEPS)
		return index;
	index = __sync_fetch_and_add(&last_sleep, 1) + 1;
	return index <= FST_MAX_SLEEPS ? index : 0;
}

static __always_inline void free_sleep(__u32 index)
{
	if (index)
		bpf_map_push_elem(&free_sleeps, &index, 0);
}

/* Notes a sleep whose stacks are not in the list. */
static __always_inline void miss_sleep(struct sleeps *sleeps, __u64 began, __u64 length)
{
	sleeps->last_missed = began;
	if (length > sleeps->longest_missed)
		sleeps->longest_missed = length;
}

/* Returns the newest that is left, or NULL. */
static __always_inline struct listed_sleep *drop_sleeps_up_to(struct sleeps *sleeps, __u64 length)
{
	for (int i = 0; i < LONGEST_SLEEP_LIST; i++) {
		struct listed_sleep *newest = sleep_at(sleeps->newest);
		__u32 index = sleeps->newest;

		if (!newest || newest->sleep.length > length)
			return newest;
		sleeps->newest = newest->older;
		sleeps->nr--;
		free_sleep(index);
	}
	return NULL;
}

/* For the running task, as it blocks. */
VERIFIED_ONCE begin_sleep(struct thread *thread)
{
	struct listed_sleep *listed;
	struct sleeps *sleeps;

	if (!config.nr_slots || !thread)
		return 0;
	sleeps = &thread->stack.sleeps;
	if (!sleeps->current)
		sleeps->current = new_sleep();
	listed = sleep_at(sleeps->current);
	if (!listed)
		return 0;
	listed->charged = thread->stack.charged;
	listed->sleep.began = thread->frozen_at;
	copy_stacks(&listed->sleep.stack, true);
	return 0;
}

VERIFIED_ONCE end_sleep(struct thread *thread, __u64 length)
{
	struct listed_sleep *listed, *longer;
	struct sleeps *sleeps;

	/* A probe that blocks, as on a lock under PREEMPT_RT, may be in the middle of the list. */
	if (!config.nr_slots || !thread || (thread->busy && !thread->claimed))
		return 0;
	sleeps = &thread->stack.sleeps;
	longer = drop_sleeps_up_to(sleeps, length);
	if (longer && longer->sleep.began >= sleeps->last_entry)
		return 0;
	listed = sleep_at(sleeps->current);
	if (!listed || listed->sleep.began != thread->frozen_at ||
	    sleeps->nr >= LONGEST_SLEEP_LIST) {
		miss_sleep(sleeps, thread->frozen_at, length);
		return 0;
	}
	listed->sleep.length = length;
	listed->older = sleeps->newest;
	sleeps->newest = sleeps->current;
	sleeps->current = 0;
	sleeps->nr++;
	return 0;
}

/* When the stack's last call has ended. */
VERIFIED_ONCE forget_sleeps(struct thread *thread)
{
	if (!config.nr_slots || !thread)
		return 0;
	drop_sleeps_up_to(&thread->stack.sleeps, ~0ULL);
	free_sleep(thread->stack.sleeps.current);
	thread->stack.sleeps = (struct sleeps){};
	return 0;
}

/* Gives a slot the longest sleep of thread->call, if that is known. */
VERIFIED_ONCE keep_sleep(struct thread *thread, __u32 slot)
{
	struct listed_sleep *longest = NULL;
	struct fst_slow_call *slow;
	struct sleeps *sleeps;
	__u32 index;

	if (!config.nr_slots || !thread)
		return 0;
	slow = array_entry(slow_calls, slot);
	if (!slow)
		return 0;
	slow->sleep.length = 0;
	sleeps = &thread->stack.sleeps;
	index = sleeps->newest;
	for (int i = 0; i < LONGEST_SLEEP_LIST; i++) {
		struct listed_sleep *listed = sleep_at(index);

		if (!listed || listed->sleep.began < thread->call.start.time)
			break;
		longest = listed;
		index = listed->older;
	}
	if (!longest || (sleeps->last_missed >= thread->call.start.time &&
			 sleeps->longest_missed > longest->sleep.length))
		return 0;
	/* A callee's sleep has displaced the function's own. */
	if (config.self && thread->call.context >= config.nr_pairs &&
	    longest->charged != thread->call.context)
		return 0;
	bpf_probe_read_kernel(&slow->sleep, sizeof(slow->sleep), &longest->sleep);
	return 0;
}

#endif
