/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Adds each absence from the CPU to the waits of the thread's stack. A thread that was preempted
 * has been on a run queue all along. For one that blocked, the scheduler's own total of such time
 * tells when it was woken, so no hook on wake-ups is needed.
 */
#ifndef FST_WAITS_BPF_H
#define FST_WAITS_BPF_H

#include "single/sleeps.bpf.h"

/* After clock_freeze(), with the arguments of sched_switch. */
static __always_inline void begin_wait(struct thread *thread, __u64 *args)
{
	/* A hold is left out of the calls altogether. */
	thread->is_waiting = !thread->awaited_group;
	thread->run_delay = FST_PREEMPTED;
	if (!is_blocking(args))
		return;
	thread->run_delay = run_delay_of((void *)args[1]);
	if (!has_run_delay())
		counts.lacks_run_delay = true;
	if (config.nr_slots && switches.active && !thread->busy)
		begin_sleep(thread);
}

/* `run_delay` is the task's by now. */
VERIFIED_ONCE end_wait(struct thread *thread, __u64 now, __u64 run_delay)
{
	struct fst_waits waits;
	__s64 queued;

	if (!thread || !thread->is_waiting)
		return 0;
	thread->is_waiting = false;
	queued = run_delay - thread->run_delay;
	if (thread->run_delay == FST_PREEMPTED)
		queued = now - thread->frozen_at;
	waits = fst_waits__split(now - thread->frozen_at, queued > 0 ? queued : 0);
	fst_waits__add(&thread->stack.waits, &waits, 1);
	if (config.nr_slots && waits.sleep_ns)
		end_sleep(thread, waits.sleep_ns);
	return 0;
}

/* For calls that are ended while their thread is away. Whether it has been woken is not known. */
static __always_inline void cut_wait(struct thread *thread)
{
	if (thread->frozen)
		end_wait(thread, bpf_ktime_get_ns(), thread->run_delay);
}

/* For a coroutine, once its clock has been resumed. */
static __always_inline void end_suspension(struct thread *thread)
{
	struct stack *stack = &thread->stack;
	__u64 length = thread->read_at - stack->suspended_at;

	stack->waits.sleep_ns += length;
	if (config.nr_slots)
		miss_sleep(&stack->sleeps, stack->suspended_at, length);
}

static __always_inline void add_waits(__u32 index, const struct fst_waits *waits)
{
	struct fst_accumulator *block;

	if (!(waits->sleep_ns | waits->runqueue_ns))
		return;
	block = array_entry(blocks, index);
	if (!block)
		return;
	atomic_add(block->waits.sleep_ns, waits->sleep_ns);
	atomic_add(block->waits.runqueue_ns, waits->runqueue_ns);
}

#endif
