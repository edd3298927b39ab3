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

#include "stacks.bpf.h"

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

/* While a goroutine runs, the system stack holds only the C that called back into it. */
VERIFIED_ONCE leave_system_stack(struct thread *thread, __u64 machine)
{
	struct goroutine *system;
	__u64 sp;

	if (!thread || !is_on_system_stack(thread) ||
	    bpf_probe_read_user(&system, sizeof(system), (void *)machine) ||
	    bpf_probe_read_user(&sp, sizeof(sp), &system->saved_sp))
		return 0;
	return frames_leave(thread, USER_LANE, with_level(thread, sp, false), FST_CALLS_UNWOUND,
			    FST_CALLS_UNWOUND);
}

static __always_inline void take_up_goroutine(struct thread *thread, __u64 goroutine)
{
	struct fst_place place = { .process = current_process(), .address = goroutine };

	/* During a callback the thread runs no other goroutine, and the C below it needs its frames. */
	if (!is_on_system_stack(thread)) {
		if (thread->stack.goroutine)
			stack_suspend(thread, thread->stack.goroutine);
		stack_resume(thread, &place);
	}
	thread->stack.goroutine = goroutine;
}

/* Takes up the goroutine's stack, and turns the address into a frame address. */
VERIFIED_ONCE follow_goroutine(struct thread *thread, const struct fst_site *site, __u64 goroutine,
			       __u64 *address)
{
	struct goroutine g;
	bool is_system, switches_stack;
	__u64 depth;

	if (!thread || !site || !address || bpf_probe_read_user(&g, sizeof(g), (void *)goroutine))
		return -1;
	is_system = g.system_guard != ~0ULL;
	switches_stack = thread->stack.goroutine != goroutine &&
			 (!is_system || (site->flags & FST_SITE_LEAVES));
	if (switches_stack || !is_system)
		leave_system_stack(thread, g.machine);
	if (switches_stack)
		take_up_goroutine(thread, goroutine);
	if (is_system) {
		*address = frame_address(thread, bpf_get_current_task_btf(), *address);
		return 0;
	}

	/* Counted from the stack's top, since Go moves it. */
	depth = *address - g.stack_top - 1;
	for (int i = 0; i < MAX_UNWOUND_LEVELS && (site->roles & FST_ROLE_LAND); i++) {
		if (!has_frames_down_from(thread, USER_LANE, with_level(thread, depth, true)))
			break;
		frames_leave(thread, USER_LANE, with_level(thread, depth, true), FST_CALLS_UNWOUND,
			     FST_CALLS_UNWOUND);
		leave_system_stack(thread, g.machine);
	}
	*address = with_level(thread, depth, true);
	return 0;
}

#endif
