/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the running thread's state, and reads its clocks. */
#ifndef FST_HOOKS_THREAD_H
#define FST_HOOKS_THREAD_H

#include <stdbool.h>
#include <stddef.h>

#include "arena.h"
#include "runtime.h"

#define hot static inline __attribute__((always_inline))
#define cold static __attribute__((noinline, cold))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define barrier() asm volatile("" ::: "memory")
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))

/* A debugger's single steps change the word each time, so no retry may go on for ever. */
#define MAX_TRIES 4

extern const struct fst_runtime fst_runtime __attribute__((visibility("hidden")));
void fst_doorbell(__u64 tls) __attribute__((visibility("hidden")));

#define config (fst_runtime.config)
#define live (*(const volatile struct fst_hook_control *)&fst_runtime.control)

hot __u64 base(void)
{
	__u64 address;

	asm("lea fst_runtime(%%rip), %0" : "=r"(address));
	return address;
}

#define published ((const volatile struct fst_published *)(base() - sizeof(struct fst_published)))
#define hints (((struct fst_hints *)(base() - FST_RUNTIME_OFFSET))->hints)
#define arena ((struct fst_arena *)(base() + config.arena_offset))

hot void *at(__u32 offset)
{
	return fst_arena__at(arena, config.arena_mask, offset);
}

/* Returns 0 if the arena is full. */
hot __u32 allocate(__u32 size)
{
	__u64 offset;

	size = (size + FST_ARENA_UNIT - 1) & -FST_ARENA_UNIT;
	offset = sizeof(*arena) + __atomic_fetch_add(&arena->used, size, __ATOMIC_RELAXED);
	return offset + size <= config.arena_mask ? offset : 0;
}

/* An atomic operation on a fixed place, since a split lock could raise SIGBUS. */
#define count_in_arena(field) __atomic_fetch_add(&arena->field, 1, __ATOMIC_RELAXED)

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

hot __u64 read_ticks(void)
{
	fence();
	return glimpse_ticks();
}

/* Where the thread runs, for as long as the line holds the word. */
struct place {
	const volatile struct fst_cpu_line *line;
	__u64 word;
};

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

hot __u32 slot_of(__u64 word)
{
	return word % FST_HOOK_MAX_SLOTS;
}

/* The word is 0 if the thread cannot be measured. */
cold struct place ring_doorbell(void)
{
	struct place place = look_up();

	for (int i = 0; i < MAX_TRIES && !place.word; i++) {
		struct fst_hook_state *state;

		fst_doorbell(tls());
		place = look_up();
		state = at(arena->states[slot_of(place.word)]);
		if (state != at(0))
			state->now.overhead += live.costs[FST_HOOK_COST_DOORBELL];
	}
	return place;
}

hot struct place locate(void)
{
	struct place place = look_up();

	if (unlikely(!place.word))
		place = ring_doorbell();
	if (unlikely(!slot_of(place.word)))
		place.word = 0;
	return place;
}

const __u64 fst_stack_factor = 0x9e3779b97f4a7c15, fst_tls_factor = 0xc2b2ae3d27d4eb4f;

hot __u64 stack_hash(__u64 address)
{
	return (address >> 12) * fst_stack_factor;
}

hot __u64 *hint_for(__u64 address)
{
	return &hints[stack_hash(address) >> (64 - FST_HINT_BITS)];
}

/* A hint is a word that is scrambled with this, so it is written whole and fits no other thread. */
hot __u64 hint_key(__u64 address)
{
	return stack_hash(address) ^ tls() * fst_tls_factor;
}

hot bool is_current(__u64 word)
{
	return published->threads[slot_of(word)].word == word;
}

/*
 * Finds the thread without the CPU's number, which is slow to read. If is_current() holds for the
 * answer, then the thread that last had this fs base and this page of stack has been running ever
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
