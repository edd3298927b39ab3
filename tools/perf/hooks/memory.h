/* SPDX-License-Identifier: GPL-2.0 */
/* Where the hooks' memory is, and what leads into it. */
#ifndef FST_HOOKS_MEMORY_H
#define FST_HOOKS_MEMORY_H

#include "arena.h"
#include "cpu.h"
#include "own-work.h"

/* A debugger's single steps change the word each time, so no retry may go on for ever. */
#define MAX_TRIES 4

#define live (*(const volatile struct fst_hook_control *)&fst_runtime.control)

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

/* Where the thread runs, for as long as the line holds the word. */
struct place {
	const volatile struct fst_cpu_line *line;
	__u64 word;
};

hot __u32 slot_of(__u64 word)
{
	return word % FST_HOOK_MAX_SLOTS;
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

hot void charge_doorbell(__u64 word)
{
	struct fst_hook_state *state = at(arena->states[slot_of(word)]);

	note_ring();
	if (state != at(0))
		state->now.overhead += live.costs[FST_HOOK_COST_DOORBELL];
}

#endif
