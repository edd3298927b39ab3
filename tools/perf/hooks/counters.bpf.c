// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the CPUs' counters into each patched thread's own, as bpf/clock.bpf.h does for uprobes:
 *
 *	reading = the CPU's counter + the thread's offset
 *
 * Only the scheduler's hooks move an offset, so the bell's program can be preempted anywhere. A
 * thread is followed from its first ring, and no other switch reads a counter.
 */
#include "counters.h"
#include "internals.h"

#define MAX_ERRNO 4095
#define READ_ATTEMPTS 4
#if defined(__TARGET_ARCH_x86)
#define FIRST_ARGUMENT di
#else
#define FIRST_ARGUMENT x[0]
#endif

const volatile __u32 never;
const volatile __u32 nr_counters;
const volatile __u32 is_pinned; /* read with bpf_perf_event_read */

__u32 generation; /* changes before and after a CPU's counters are replaced */

/* Counter c of CPU n is at n * nr_counters + c. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

/* By slot. perf adds the counts to the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, FST_HOOK_MAX_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct fst_thread_counts));
} threads SEC(".maps");

/* By the task's address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, FST_HOOK_MAX_SLOTS);
	__type(key, __u64);
	__type(value, __u32);
} slots SEC(".maps");

#define ONCE(x) (*(volatile __typeof__(x) *)&(x))

#define for_each_counter(c) \
	_Pragma("unroll") for (__u32 c = 0; c < FST_HOOK_MAX_COUNTERS; c++) if (c < nr_counters)

static __always_inline struct fst_thread_counts *find_thread(void *task)
{
	__u64 key = (__u64)task;
	__u32 *slot = bpf_map_lookup_elem(&slots, &key);

	return slot ? bpf_map_lookup_elem(&threads, slot) : NULL;
}

/* Returns 0 if the read was good. A global function is verified once, not once for each counter. */
__noinline int read_counter(__u32 counter, struct fst_thread_count *thread, struct fst_count *now)
{
	__u32 index = bpf_get_smp_processor_id() * nr_counters + counter;
	struct bpf_perf_event_value value = {};
	__u64 last_enabled;
	long err;

	if (!thread || !now)
		return 1;
	if (is_pinned) {
		*now = (struct fst_count){ bpf_perf_event_read(&counters, index) };
		return now->count >= (__u64)-MAX_ERRNO;
	}
	err = bpf_perf_event_read_value(&counters, index, &value, sizeof(value));
	*now = (struct fst_count){ value.counter, value.enabled, value.enabled - value.running };
	/* After hotplug, or in a pinned group that lost the PMU, reads succeed but time stands. */
	last_enabled = thread->last_enabled;
	thread->last_enabled = value.enabled;
	return err || value.enabled == last_enabled;
}

/* Adds the CPU's counter, times the sign. */
__noinline int move_offset(__u32 counter, struct fst_thread_count *thread, __s64 sign,
			   __u32 is_lost)
{
	struct fst_count now = {};

	if (!thread)
		return 0;
	if (read_counter(counter, thread, &now) || is_lost)
		__sync_fetch_and_add(&thread->offset.failures, 1);
	thread->offset.count += sign * now.count;
	thread->offset.enabled += sign * now.enabled;
	thread->offset.stopped += sign * now.stopped;
	return 0;
}

__noinline int take_reading(__u32 counter, struct fst_thread_count *thread)
{
	struct fst_count now = {};
	int err;

	if (!thread)
		return 0;
	err = read_counter(counter, thread, &now);
	/* A failed reading differs from every one before it, and every one after. */
	if (err)
		__sync_fetch_and_add(&thread->offset.failures, 1);
	thread->rung = (struct fst_count){ thread->offset.count + now.count,
					   thread->offset.enabled + now.enabled,
					   thread->offset.stopped + now.stopped,
					   ONCE(thread->offset.failures) };
	if (err)
		__sync_fetch_and_add(&thread->offset.failures, 1);
	return 0;
}

static __always_inline __u64 nr_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Whether the offsets are for other counters than this CPU's, as after a switch that was unseen. */
static __always_inline bool is_astray(struct fst_thread_counts *thread, __u64 switches)
{
	return ONCE(thread->cpu) != bpf_get_smp_processor_id() + 1 ||
	       ONCE(thread->nr_switches) != switches ||
	       ONCE(thread->generation) != ONCE(generation);
}

static __always_inline void settle(struct fst_thread_counts *thread, struct task_struct *task)
{
	thread->generation = ONCE(generation);
	thread->nr_switches = nr_switches(task);
	thread->cpu = bpf_get_smp_processor_id() + 1;
}

static __always_inline void freeze(struct fst_thread_counts *thread, __u64 switches)
{
	bool is_lost = is_astray(thread, switches);

	/* perf reads the offsets from another CPU, and only while this is even. */
	__sync_fetch_and_add(&thread->sequence, 1);
	for_each_counter(c) move_offset(c, &thread->counts[c], 1, is_lost);
	thread->cpu = 0;
	__sync_fetch_and_add(&thread->sequence, 1);
}

static __always_inline void thaw(struct fst_thread_counts *thread, struct task_struct *task)
{
	bool is_lost = thread->cpu;

	__sync_fetch_and_add(&thread->sequence, 1);
	settle(thread, task);
	for_each_counter(c) move_offset(c, &thread->counts[c], -1, is_lost);
	__sync_fetch_and_add(&thread->sequence, 1);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
	struct fst_thread_counts *thread = find_thread(prev);

	/* The scheduler has counted this switch already. */
	if (thread)
		freeze(thread, nr_switches(prev) - 1);
	thread = find_thread(next);
	if (thread)
		thaw(thread, next);
	return 0;
}

/* Since Linux 6.16: a second chance to see a thread come back. */
SEC("raw_tp/sched_exit_tp")
int on_resume(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_thread_counts *thread = find_thread(task);

	if (thread && (!thread->cpu || thread->nr_switches != nr_switches(task)))
		thaw(thread, task);
	return 0;
}

/* On an exit and an exec. The offsets then hold the counts at the end of the open calls. */
SEC("raw_tp")
int on_end(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_thread_counts *thread = find_thread(task);
	__u64 key = (__u64)task;

	if (!thread)
		return 0;
	bpf_map_delete_elem(&slots, &key);
	if (thread->task == address_of(task))
		freeze(thread, nr_switches(task));
	return 0;
}

static __always_inline struct fst_thread_counts *add_thread(struct task_struct *task, __u32 slot)
{
	struct fst_thread_counts *thread = bpf_map_lookup_elem(&threads, &slot);
	__u64 key = (__u64)task;

	if (!thread || bpf_map_update_elem(&slots, &key, &slot, BPF_ANY))
		return NULL;
	thread->task = address_of(task);
	return thread;
}

SEC("uprobe")
int on_ring(struct user_registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_thread_counts *thread;

	/* Keeps the program on the task's own stack; see use_task_stack(). */
	if (never)
		bpf_tail_call(regs, NULL, 0);
	thread = find_thread(task) ?: add_thread(task, regs->FIRST_ARGUMENT);
	if (!thread)
		return 0;
	thread->hooks = regs->ip - FST_COUNTER_BELL_OFFSET;
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		__u64 sequence = ONCE(thread->sequence);

		/* The offsets are then wrong, but by the same amount for all later readings. */
		if (is_astray(thread, nr_switches(task)) && ONCE(thread->sequence) == sequence) {
			for_each_counter(c)
				__sync_fetch_and_add(&thread->counts[c].offset.failures, 1);
			settle(thread, task);
		}
		for_each_counter(c) take_reading(c, &thread->counts[c]);
		if (ONCE(thread->sequence) == sequence) {
			thread->rung_faults = thread->faults;
			thread->rings++;
			break;
		}
	}
	return 0;
}

/* As struct bpf_perf_event_data. */
struct sample {
	struct user_registers regs;
	__u64 period;
	__u64 address;
};

/* On page faults in user mode. The hooks' memory is mapped as they first touch it. */
SEC("perf_event")
int on_fault(struct sample *sample)
{
	struct fst_thread_counts *thread = find_thread(bpf_get_current_task_btf());

	if (thread && sample->regs.ip - thread->hooks < FST_HOOK_CODE_SIZE &&
	    sample->address - thread->hooks >= FST_HOOK_CODE_SIZE)
		thread->faults++;
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
