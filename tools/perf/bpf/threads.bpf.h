/* SPDX-License-Identifier: GPL-2.0 */
/* Which tasks are targets, and what comes before and after every hit in one. */
#ifndef FST_THREADS_BPF_H
#define FST_THREADS_BPF_H

#include "drift.bpf.h"
#include "stacks.bpf.h"

#define GOLDEN_RATIO_64 0x61c8864680b583ebULL
#define TARGET_MARK_BITS 12

/* Set for good once a key with this hash has been in the map of threads. */
__u8 target_marks[1 << TARGET_MARK_BITS];

static __always_inline struct thread *find_thread(__u64 key)
{
	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline __u8 *target_mark(__u64 key)
{
	__u64 hash = address_of((void *)key) * GOLDEN_RATIO_64;

	return &target_marks[hash >> (64 - TARGET_MARK_BITS)];
}

/* For hooks that every task runs: a clear mark saves most of them the lookup. */
static __always_inline struct thread *find_unlikely_thread(__u64 key)
{
	return READ_ONCE(*target_mark(key)) ? find_thread(key) : NULL;
}

static __always_inline void count_birth(void)
{
	__u32 live = __sync_fetch_and_add(&counts.live_threads, 1) + 1;

	if (live > READ_ONCE(counts.most_threads))
		WRITE_ONCE(counts.most_threads, live);
}

static __always_inline struct dormant_thread *find_dormant(__u64 key)
{
	return config.has_gates ? bpf_map_lookup_elem(&dormant, &key) : NULL;
}

static __always_inline void end_dormant(__u64 key)
{
	if (config.has_gates && !bpf_map_delete_elem(&dormant, &key))
		atomic_add(counts.live_threads, -1);
}

/* task is NULL for an interrupt level. */
static __always_inline struct thread *add_thread(__u64 key, struct task_struct *task)
{
	struct dormant_thread *before = find_dormant(key);
	struct thread *thread;

	WRITE_ONCE(*target_mark(key), true);
	if (!bpf_map_update_elem(&threads, &key, &blank_thread, BPF_NOEXIST) &&
	    !switches.calibrating && !before)
		count_birth();
	thread = find_thread(key);
	if (thread && task) {
		thread->tid = tid_of(task);
		thread->start_time = BPF_CORE_READ(task, start_time);
	}
	/* User space lists the dormant threads first, and so cannot miss this one. */
	if (thread && before) {
		thread->translator = before->translator;
		thread->arm_seq = before->arm_seq;
		bpf_map_delete_elem(&dormant, &key);
	}
	return thread;
}

/* The running task's state, if it is a target. */
static __always_inline struct thread *wake_current(void)
{
	__u64 key = bpf_get_current_task();
	struct thread *thread = find_thread(key);

	if (thread || !find_dormant(key))
		return thread;
	thread = add_thread(key, (void *)key);
	if (!thread)
		miss(FST_MISS_NO_THREAD);
	return thread;
}

static __always_inline enum fst_level level_of(__u32 count)
{
	if (count & FST_NMI_MASK)
		return FST_LEVEL_NMI;
	if (count & config.hardirq_mask)
		return FST_LEVEL_HARDIRQ;
	return count & FST_SOFTIRQ_OFFSET ? FST_LEVEL_SOFTIRQ : FST_LEVEL_TASK;
}

static __always_inline enum fst_level current_level(void)
{
	return level_of(preempt_count(config.preempt_count_from_runqueue));
}

/* The command counts from the middle of its exec, as with perf's enable_on_exec. */
static __always_inline bool is_before_exec(const struct thread *thread)
{
	return thread->awaits_exec &&
	       thread->seeded_in_exec == bpf_get_current_task_btf()->self_exec_id;
}

/* An interrupt counts if the task that it interrupted is a target, as it does for perf. */
static __always_inline struct thread *target_at(enum fst_level level)
{
	__u64 key = bpf_get_current_task();
	struct thread *thread = find_thread(key);

	if (thread ? is_before_exec(thread) : !switches.everyone && !find_dormant(key))
		return NULL;
	if (level != FST_LEVEL_TASK) {
		key = fst_interrupt_key(bpf_get_smp_processor_id(), level);
		thread = find_thread(key);
	}
	if (!thread)
		thread = add_thread(key, level == FST_LEVEL_TASK ? (void *)key : NULL);
	if (!thread)
		miss(FST_MISS_NO_THREAD);
	return thread;
}

static __always_inline void hit_reset(struct thread *thread)
{
	thread->has_now = thread->began = thread->ended = thread->cut = 0;
	if (wants_single_calls())
		thread->hidden_caller = thread->streamed = thread->kept = thread->in_uprobe = 0;
	if (config.has_results)
		thread->keys.has_result = false;
	thread->instructions_ahead = thread->branches_ahead = 0;
}

/* A task's exit and the end of the run may both come to finish its calls; one of them gets to. */
static __always_inline bool claim_thread(struct thread *thread)
{
	if (__sync_lock_test_and_set(&thread->claimed, 1))
		return false;
	WRITE_ONCE(thread->busy, true);
	hit_reset(thread);
	cut_wait(thread);
	return true;
}

static __always_inline void release_thread(struct thread *thread, __u64 key)
{
	WRITE_ONCE(thread->busy, false);
	__sync_lock_test_and_set(&thread->claimed, 0);
	if (READ_ONCE(thread->to_delete))
		bpf_map_delete_elem(&threads, &key);
}

/* Returns the state that the hit belongs to, now busy, or NULL if the hit does not count. */
static __always_inline struct thread *hit_begin(enum fst_level level)
{
	struct thread *thread = switches.active ? target_at(level) : NULL;

	if (!thread)
		return NULL;
	if (thread->busy) {
		miss(FST_MISS_REENTERED);
		return NULL;
	}
	/* User space clears `active`, interrupts every CPU, and then waits for `busy` to clear. */
	WRITE_ONCE(thread->busy, true);
	if (!switches.active) {
		WRITE_ONCE(thread->busy, false);
		return NULL;
	}
	if (!thread->stack.id)
		stack_renew(&thread->stack);
	if (!thread->stack.open)
		thread->frozen = false;
	clock_check_running(thread);
	hit_reset(thread);
	return thread;
}

static __always_inline void hit_charge(struct thread *thread, __u32 cost)
{
	if (config.nr_pairs && (thread->triggers.starts | thread->triggers.stops))
		pairs_trigger(thread);
	clock_charge_calls(thread, cost, 1, thread->began, thread->ended);
	if (config.streams_calls && thread->streamed)
		clock_charge(thread, FST_COST_STREAM, thread->streamed);
	if (config.nr_slots && thread->kept)
		clock_charge(thread, FST_COST_KEEP, thread->kept);
	if (thread->stack.open)
		note_doubt(thread, cost);
	watch_drift(thread, cost);
}

static __always_inline void hit_release(struct thread *thread)
{
	barrier();
	WRITE_ONCE(thread->busy, false);
}

static __always_inline void hit_end(struct thread *thread, __u32 cost)
{
	hit_charge(thread, cost);
	hit_release(thread);
}

#endif
