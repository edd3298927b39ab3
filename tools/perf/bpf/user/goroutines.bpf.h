/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Frame addresses in user code, which must get lower as calls nest.
 *
 * In Go a flow of control has two stacks. The runtime and C run on the thread's system stack on
 * behalf of a goroutine, and C can call back onto the goroutine's. So an address has a level in its
 * top byte, which falls by one each time that the open calls change from one stack to the other.
 */
#ifndef FST_GOROUTINES_BPF_H
#define FST_GOROUTINES_BPF_H

#include "../stacks.bpf.h"

#define LEVEL_SHIFT 56
#define TOP_LEVEL 0xff /* odd, as all of a goroutine's are */
/* Of C and Go in turn, that one panic is seen to unwind at once. */
#define MAX_UNWOUND_LEVELS 4

/* The start of Go's runtime.g, which compiled code relies on too. */
struct goroutine {
	__u64 stack_bottom;
	__u64 stack_top;
	__u64 go_guard;
	__u64 system_guard; /* all ones, unless this is a thread's system or signal stack */
	__u64 panic;
	__u64 defer;
	__u64 machine; /* a runtime.m, which starts with the address of its system stack's g */
	__u64 saved_sp;
};

static __always_inline __u64 innermost_level(struct thread *thread)
{
	struct frame *top = top_frame(lane_of(thread, USER_LANE));

	return top ? top->address >> LEVEL_SHIFT : TOP_LEVEL;
}

static __always_inline bool is_on_system_stack(struct thread *thread)
{
	return !(innermost_level(thread) & 1);
}

static __always_inline __u64 with_level(struct thread *thread, __u64 address, bool on_goroutine)
{
	__u64 level = innermost_level(thread);

	level -= (level ^ on_goroutine) & 1;
	return level << LEVEL_SHIFT | (address & ((1ULL << LEVEL_SHIFT) - 1));
}

/* Places a signal stack below all others, since a handler runs inside what it interrupted. */
static __always_inline __u64 frame_address(struct thread *thread, struct task_struct *task,
					   __u64 address)
{
	/* Remembered, because SS_AUTODISARM clears it while a handler runs. */
	if (task->sas_ss_size) {
		thread->signal_stack = task->sas_ss_sp;
		thread->signal_stack_size = task->sas_ss_size;
	}
	if (address - thread->signal_stack - 1 < thread->signal_stack_size)
		address -= thread->signal_stack;
	return config.has_go ? with_level(thread, address, false) : address;
}

/* A word at a time: on Linux 6.1, the deepest calls leave these functions 32 bytes of stack each. */
#define read_word(to, from) bpf_probe_read_user(&(to), sizeof(__u64), from)

/* While a goroutine runs, the system stack holds only the C that called back into it. */
VERIFIED_ONCE leave_system_stack(struct thread *thread, __u64 goroutine)
{
	__u64 word;

	if (!thread || !is_on_system_stack(thread) ||
	    read_word(word, &((struct goroutine *)goroutine)->machine) ||
	    read_word(word, (void *)word) || read_word(word, &((struct goroutine *)word)->saved_sp))
		return 0;
	return frames_leave(thread, USER_LANE, with_level(thread, word, false), FST_CALLS_UNWOUND,
			    FST_CALLS_UNWOUND);
}

VERIFIED_ONCE take_up_goroutine(struct thread *thread, __u64 goroutine)
{
	struct fst_place place = { .process = current_process(), .address = goroutine };

	if (!thread)
		return 0;
	/* During a callback the thread runs no other goroutine, and the C below it needs its frames. */
	if (!is_on_system_stack(thread)) {
		if (thread->stack.goroutine)
			stack_suspend(thread, thread->stack.goroutine);
		stack_resume(thread, &place);
	}
	thread->stack.goroutine = goroutine;
	return 0;
}

/* Makes an address on the goroutine's own stack relative to its top, since Go moves it. */
VERIFIED_ONCE place_in_goroutine(struct thread *thread, __u64 goroutine, __u32 lands,
				 __u64 *address)
{
	__u64 top;

	if (!thread || !address || read_word(top, &((struct goroutine *)goroutine)->stack_top))
		return -1;
	*address -= top + 1;
	for (int i = 0; lands && i < MAX_UNWOUND_LEVELS; i++) {
		if (!has_frames_down_from(thread, USER_LANE, with_level(thread, *address, true)))
			break;
		frames_leave(thread, USER_LANE, with_level(thread, *address, true),
			     FST_CALLS_UNWOUND, FST_CALLS_UNWOUND);
		leave_system_stack(thread, goroutine);
	}
	*address = with_level(thread, *address, true);
	return 0;
}

/* Returns 1 for the g of a thread's system or signal stack, 0 for a goroutine's, or -1. */
VERIFIED_ONCE is_system_stack(__u64 goroutine)
{
	__u64 guard;

	return read_word(guard, &((struct goroutine *)goroutine)->system_guard) ? -1 :
										  guard != ~0ULL;
}

/* Takes up the goroutine's stack, and turns the address into a frame address. */
static __always_inline int follow_goroutine(struct thread *thread, const struct fst_site *site,
					    __u64 goroutine, __u64 *address)
{
	int is_system = is_system_stack(goroutine);

	if (is_system < 0)
		return -1;
	if (!is_system ||
	    ((site->flags & FST_SITE_LEAVES) && thread->stack.goroutine != goroutine)) {
		leave_system_stack(thread, goroutine);
		if (thread->stack.goroutine != goroutine)
			take_up_goroutine(thread, goroutine);
	}
	if (!is_system)
		return place_in_goroutine(thread, goroutine, site->roles & FST_ROLE_LAND, address);
	*address = frame_address(thread, bpf_get_current_task_btf(), *address);
	return 0;
}

#endif
