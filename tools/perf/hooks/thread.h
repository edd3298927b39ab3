/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the running thread's state, and reads its clocks. */
#ifndef FST_HOOKS_THREAD_H
#define FST_HOOKS_THREAD_H

#include "lookup.h"

hot __u64 read_ticks(void)
{
	fence();
	return glimpse_ticks();
}

/* The word is 0 if the thread cannot be measured. */
hot struct place locate(void)
{
	struct place place = find_thread();

	if (unlikely(!slot_of(place.word)))
		place.word = 0;
	return place;
}

hot bool is_current(__u64 word)
{
	return published->threads[slot_of(word)].word == word;
}

/*
 * Finds the thread without the CPU's number, which is slow to read. If is_current() holds for the
 * answer, then the thread that last had this thread pointer and this page of stack has been running ever
 * since. No other can have both meanwhile. A child of vfork leaves no hint, as it runs on after
 * giving them back.
 */
hot __u64 hinted_word(__u64 address)
{
	return *hint_for(address) ^ hint_key(address);
}

cold __u32 new_state(__u64 word)
{
	__u32 offset = allocate(sizeof(struct fst_hook_state) + config.nr_contexts * sizeof(__u32));
	__u32 chunk = offset ? allocate(FST_ARENA_UNIT) : 0;
	struct fst_hook_state *state = at(offset);

	if (!chunk)
		return 0;
	state->top = chunk + sizeof(struct fst_hook_frame);
	state->random = word * 0x9e3779b97f4a7c15 | 1;
	((struct fst_hook_frame *)at(state->top))->address = FST_BASE_FRAME;
	return offset;
}

/* The first level that is not busy. NULL without memory. */
cold struct fst_hook_state *find_state(__u64 word)
{
	__u32 *link = &arena->states[slot_of(word)];

	for (int level = 0; level < FST_HOOK_LEVELS; level++) {
		struct fst_hook_state *state;

		if (!*link) {
			__u32 offset = new_state(word);

			/* A signal handler may have made one meanwhile. */
			if (!ONCE(*link))
				*link = offset;
		}
		if (!*link)
			break;
		state = at(*link);
		if (!state->busy)
			return state;
		link = &state->next_level;
	}
	return NULL;
}

cold void copy_totals(struct fst_hook_state *state, __u64 word)
{
	const volatile struct fst_thread_totals *thread = &published->threads[slot_of(word)];

	for (__u32 i = 0; i < config.nr_totals; i++)
		state->now.totals[i] = thread->totals[i];
	state->signal_stack = thread->signal_stack;
	state->signal_stack_size = thread->signal_stack_size;
	state->now.word = word;
}

/* One run of a hook. */
struct hit {
	struct place place;
	struct fst_hook_state *state;
	__u64 address; /* the frame address */
};

/* Returns false if the hook must do nothing. */
hot bool hit_begin(struct hit *hit, __u64 address)
{
	struct fst_hook_state *state;
	__u32 offset;

	hit->place = locate();
	if (unlikely(!hit->place.word))
		return false;
	offset = arena->states[slot_of(hit->place.word)];
	state = at(offset);
	if (unlikely(!offset || state->busy)) {
		state = find_state(hit->place.word);
		if (!state)
			return false;
	}
	note_thread(slot_of(hit->place.word), at(arena->states[slot_of(hit->place.word)]));
	/* perf clears `active`, and then waits for `busy` to clear. */
	ONCE(state->busy) = address;
	barrier();
	if (unlikely(!live.active)) {
		state->busy = 0;
		return false;
	}
	if (unlikely(state->now.word != hit->place.word))
		copy_totals(state, hit->place.word);
	/* Wherever the signal stack is, its frames are inside those of the thread's own. */
	if (unlikely(address - state->signal_stack < state->signal_stack_size))
		address -= state->signal_stack;
	else if (hinted_word(address) != hit->place.word &&
		 !published->threads[slot_of(hit->place.word)].borrows_stack)
		*hint_for(address) = hit->place.word ^ hint_key(address);
	state->hits++;
	hit->state = state;
	hit->address = address;
	return true;
}

hot void hit_end(struct hit *hit)
{
	barrier();
	ONCE(hit->state->busy) = 0;
}

hot __s64 cost_of(const struct fst_hook_state *state, enum fst_hook_cost cost)
{
	return (__s32)(live.costs[cost] + state->drift[cost]);
}

hot void charge(struct fst_hook_state *state, enum fst_hook_cost cost)
{
	state->now.overhead += cost_of(state, cost);
}

/* Without a consistent reading, the open calls are lost, as after a switch that was not seen. */
cold void read_clocks_again(struct fst_hook_state *state)
{
	for (int i = 0; i < MAX_TRIES; i++) {
		struct place place = locate();

		if (!place.word)
			break;
		copy_totals(state, place.word);
		state->now.ticks = read_ticks();
		if (place.line->word == place.word)
			return;
	}
	state->now.word = 0;
	state->now.totals[FST_TOTAL_UNSEEN] = ~state->hits;
}

/* Brings state->now up to date. Returns false if the totals have changed since hit_begin(). */
hot bool read_clocks(struct fst_hook_state *state, struct place place)
{
	/* The word goes to 0 when the thread loses the right to rdtsc. */
	if (likely(place.line->word == place.word)) {
		state->now.ticks = read_ticks();
		if (likely(place.line->word == place.word))
			return true;
	}
	read_clocks_again(state);
	return false;
}

#endif
