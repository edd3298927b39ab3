/* SPDX-License-Identifier: GPL-2.0 */
/* Hands single calls to user space: all of them through a ring buffer, or the slowest in slots. */
#ifndef FST_SINGLE_BPF_H
#define FST_SINGLE_BPF_H

#include "blocks.bpf.h"
#include "single/sleeps.bpf.h"

/* Waking the reader costs the target an interrupt, so it happens only as the ring passes a mark. */
#define WAKE_MARK (FST_CALL_RING_SIZE / 8)
#define RING_HEADER 8
#define CLAIM_ATTEMPTS 4

struct fst_single_state single_state;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, FST_CALL_RING_SIZE);
} call_ring SEC(".maps");

static __always_inline bool wants_single_calls(void)
{
	return config.streams_calls || config.nr_slots;
}

/* Noted now, because an unfinished call is ended from another task. */
VERIFIED_ONCE note_start(struct thread *thread, struct fst_call_start *start)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!wants_single_calls() || !thread || !start)
		return 0;
	if (!thread->pid || !thread->tid)
		thread->pid = tid_of(BPF_CORE_READ(task, group_leader));
	start->time = clock_of(thread, config.duration_event)->now.count;
	thread->stack.sleeps.last_entry = start->time;
	start->pid = thread->pid;
	start->tid = thread->tid ?: tid_of(task);
	bpf_get_current_comm(start->comm, sizeof(start->comm));
	return 0;
}

/* Takes thread->delta as the call's value of one event. */
VERIFIED_ONCE note_value(struct thread *thread, __u64 e)
{
	__u64 value;

	if (!wants_single_calls() || !thread || e >= FST_MAX_EVENTS)
		return 0;
	thread->call.values[e] = value_of(&thread->delta, &value) ? value : FST_VALUE_UNKNOWN;
	thread->call.scaled[e / 64] &= ~(1ULL << e % 64);
	if (thread->delta.enabled != thread->delta.running)
		thread->call.scaled[e / 64] |= 1ULL << e % 64;
	return 0;
}

VERIFIED_ONCE stream_call(struct thread *thread)
{
	__u64 size = offsetof(struct fst_call, values) + config.nr_events * sizeof(__u64), filled;
	bool wakes;

	if (!config.streams_calls || !thread)
		return 0;
	filled = bpf_ringbuf_query(&call_ring, BPF_RB_AVAIL_DATA);
	wakes = filled % WAKE_MARK + RING_HEADER + size >= WAKE_MARK;
	if (bpf_ringbuf_output(&call_ring, &thread->call, size,
			       wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		atomic_add(single_state.dropped, 1);
	thread->streamed++;
	return 0;
}

static long find_lowest_slot(__u64 slot, struct thread **searcher)
{
	struct thread *thread = *searcher;
	__u64 rank;

	slot = (__u32)slot;
	barrier_var(slot);
	if (slot >= FST_MAX_SLOTS)
		return 1;
	rank = READ_ONCE(single_state.ranks[slot]);
	if (!(rank & FST_RANK_BUSY) && rank < thread->lowest_rank) {
		thread->lowest_rank = rank;
		thread->lowest_slot = slot;
	}
	return !rank;
}

/*
 * Puts thread->call in place of the quickest call in the slots. Whatever is left out raises
 * highest_left_out, from which user space can tell whether its list is the true one.
 */
VERIFIED_ONCE keep_call(struct thread *thread, __u64 rank)
{
	struct fst_slow_call *slow = NULL;
	__u64 slot = 0;

	if (!config.nr_slots || !thread)
		return 0;
	for (int attempt = 0; !slow && attempt < CLAIM_ATTEMPTS; attempt++) {
		thread->lowest_rank = rank;
		bpf_loop(config.nr_slots, find_lowest_slot, &thread, 0);
		slot = thread->lowest_slot;
		if (thread->lowest_rank == rank || slot >= FST_MAX_SLOTS)
			break;
		if (__sync_val_compare_and_swap(&single_state.ranks[slot], thread->lowest_rank,
						rank | FST_RANK_BUSY) == thread->lowest_rank)
			slow = array_entry(slow_calls, slot);
	}
	raise_to(&single_state.highest_left_out, slow ? thread->lowest_rank : rank);
	if (!slow)
		return 0;

	bpf_probe_read_kernel(&slow->call, sizeof(slow->call), &thread->call);
	slow->stack.nr_kernel_frames = slow->stack.nr_pages = 0;
	if (thread->call.end != FST_CALLS_UNFINISHED)
		copy_stacks(&slow->stack, config.in_kernel && !thread->in_uprobe);
	slow->stack.hidden_caller = thread->hidden_caller;
	keep_sleep(thread, slot);
	__sync_lock_test_and_set(&single_state.ranks[slot], rank);
	thread->kept++;
	return 0;
}

/* After note_value() for every event. */
static __always_inline void offer_call(struct thread *thread, const struct record *record,
				       __u32 context, __u32 end)
{
	struct fst_call *call = &thread->call;
	__u64 duration = call->values[config.duration_event];
	__u64 value = call->values[config.rank_event];

	if (thread->calibrates || duration < config.min_duration ||
	    (config.has_results && record->block == NO_BLOCK))
		return;
	call->start = record->start;
	call->end_time = clock_of(thread, config.duration_event)->now.count;
	call->block = record->block;
	call->waits = record->waits;
	call->context = context;
	call->end = end;
	call->start_cpu = record->cpu;
	call->end_cpu = end == FST_CALLS_UNFINISHED ? -1 : bpf_get_smp_processor_id();
	if (config.streams_calls)
		stream_call(thread);
	/* A call without any of the event is not among those with the most. */
	if (config.rank_event != config.duration_event && (!value || value == FST_VALUE_UNKNOWN))
		return;
	if (config.nr_slots && fst_rank__of(value) > single_state.highest_left_out)
		keep_call(thread, fst_rank__of(value));
}

#endif
