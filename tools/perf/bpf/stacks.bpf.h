/* SPDX-License-Identifier: GPL-2.0 */
/* Moves a thread from one stack to another, for coroutines and goroutines. */
#ifndef FST_STACKS_BPF_H
#define FST_STACKS_BPF_H

#include "frames.bpf.h"
#include "pairs.bpf.h"

static __always_inline bool stack_is_in_use(const struct stack *stack)
{
	return stack->open || stack->lanes[USER_LANE].depth || stack->lanes[KERNEL_LANE].depth;
}

/* Gives the thread an empty stack. Whatever records and chunks the old one had stay under its id. */
static __always_inline void stack_renew(struct stack *stack)
{
	stack->id = __sync_fetch_and_add(&counts.last_stack_id, 1) + 1;
	stack->open = 0;
	if (config.sole_record)
		sole_record(stack)->depth = 0;
	stack->charged = FST_NO_CONTEXT;
	if (config.nr_slots)
		stack->sleeps = (struct sleeps){};
	for (int lane = 0; lane < NR_LANES; lane++)
		stack->lanes[lane].depth = stack->lanes[lane].spilled = 0;
	__builtin_memset(stack->ignored_starts, 0, sizeof(stack->ignored_starts));
	__builtin_memset(stack->kept, 0, sizeof(stack->kept));
}

static long delete_kept_record(__u64 slot, struct stack **stack)
{
	__u16 *kept = &(*stack)->kept[slot % KEPT_RECORDS];

	if (*kept)
		delete_record(*stack, *kept - 1);
	*kept = 0;
	return 0;
}

/* Ends all the calls on the thread's stack in the same way, and frees what it holds. */
static __always_inline void stack_finish(struct thread *thread, __u32 end)
{
	struct stack *stack = &thread->stack;

	frames_leave(thread, KERNEL_LANE, ALL_FRAMES, end, end);
	frames_leave(thread, USER_LANE, ALL_FRAMES, end, end);
	pairs_finish(thread, end);
	bpf_loop(KEPT_RECORDS, delete_kept_record, &stack, 0);
}

VERIFIED_ONCE stack_suspend(struct thread *thread, __u64 name)
{
	struct fst_place place = { .process = current_process(), .address = name };

	if (!thread || !stack_is_in_use(&thread->stack))
		return 0;
	clock_pause(thread);
	thread->stack.suspended_at = thread->read_at;
	if (!counts.has_suspended)
		counts.has_suspended = true;

	/* A stack that already has this name was abandoned; it stays, to end as unfinished. */
	if (insert_copy(&suspended, &place, &thread->stack, config.stack_size, BPF_NOEXIST))
		stack_finish(thread, FST_LOST_NO_MEMORY);
	stack_renew(&thread->stack);
	return 0;
}

/* Returns 1 if a stack was suspended under this name, and is now the thread's. */
VERIFIED_ONCE stack_resume(struct thread *thread, struct fst_place *name)
{
	struct fst_place place;
	struct stack *stack;

	if (!thread || !name)
		return 0;
	place = *name;
	stack = bpf_map_lookup_elem(&suspended, &place);
	if (!stack)
		return 0;
	/* Calls that are still open here were left without being suspended, as by setcontext. */
	stack_finish(thread, FST_CALLS_UNWOUND);
	bpf_probe_read_kernel(&thread->stack, config.stack_size, stack);
	bpf_map_delete_elem(&suspended, &place);
	clock_resume(thread);
	end_suspension(thread);
	return 1;
}

#endif
