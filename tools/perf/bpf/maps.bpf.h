/* SPDX-License-Identifier: GPL-2.0 */
/* The maps and globals. User space sizes them to the run. */
#ifndef FST_MAPS_BPF_H
#define FST_MAPS_BPF_H

#include "internals.h"
#include "state.h"

/*
 * The verifier checks a global function once, not at every call, which keeps loading quick. In
 * return it must assume that pointer arguments may be NULL, and wants an integer result.
 * Linux 6.12 allows calls only 8 deep, the program and callbacks included, and that is all used.
 */
#define VERIFIED_ONCE __attribute__((noinline)) int

#define READ_ONCE(x) (*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))
#define atomic_add(x, value) ((void)__sync_fetch_and_add(&(x), value))

/* In a deferred program: a constant that user space sets for each copy that it loads. */
#define copy_constant(index)                                                                \
	({                                                                                  \
		__u64 __value;                                                              \
		asm volatile("%0 = %1" : "=r"(__value) : "i"(FST_CONSTANT_MARK + (index))); \
		(__u32) __value;                                                            \
	})

#define for_each_event(e) for (__u64 e = 0; e < FST_MAX_EVENTS && e < config.nr_events; e++)

/*
 * For loops that every call goes through. Each of the first events gets its own copy of the body,
 * from which the verifier cuts all that does not apply to it. The last copy loops over the rest.
 */
#define UNROLLED_EVENTS 5
#define UNROLLED _Pragma("unroll")
#define END_OF_COPY(copy) ((copy) < UNROLLED_EVENTS ? (copy) + 1 : FST_MAX_EVENTS)
/* clang-format off */
#define for_each_event_unrolled(e)                                     \
	UNROLLED for (__u64 copy = 0; copy <= UNROLLED_EVENTS; copy++) \
		for (__u64 e = copy; e < END_OF_COPY(copy) && e < config.nr_events; e++)
/* clang-format on */

const volatile struct fst_config config;
volatile struct fst_switches switches;
struct fst_counts counts;
__u64 blank_thread[LARGEST_THREAD / sizeof(__u64)];
struct fst_guard_state guard;

/*
 * Every program begins with this. Since Linux 6.13 (commit a76ab5731e32) a program's stack may be
 * per CPU, although nothing keeps a second task out of a uprobe program that was preempted. A
 * program with a tail call keeps the task's stack. The verifier deletes this one, so it is free.
 */
static __always_inline void use_task_stack(void *context)
{
	if (config.never)
		bpf_tail_call(context, NULL, 0);
}

#define DEFINE_SHARED_ARRAY(name, value_type)      \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);  \
		__uint(map_flags, BPF_F_MMAPABLE); \
		__uint(max_entries, 1);            \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")

#define DEFINE_HASH(name, key_type, size, entries)    \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_HASH);      \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__uint(max_entries, entries);         \
		__uint(key_size, sizeof(key_type));   \
		__uint(value_size, size);             \
	} name SEC(".maps")

/* User space reads these through mmap: a lookup by system call would make other probes miss. */
DEFINE_SHARED_ARRAY(cpus, struct fst_cpu);
DEFINE_SHARED_ARRAY(sites, struct fst_site);
DEFINE_SHARED_ARRAY(contexts, struct fst_context_config);
DEFINE_SHARED_ARRAY(blocks, struct fst_accumulator);
DEFINE_SHARED_ARRAY(sums, struct fst_accumulator_sums);
DEFINE_SHARED_ARRAY(pages, struct fst_bucket_page);
DEFINE_SHARED_ARRAY(tail_groups, struct fst_tail_group);
DEFINE_SHARED_ARRAY(slow_calls, struct fst_slow_call);

/* An array whose values are as long as the run's events need. */
#define DEFINE_FITTED_ARRAY(name)                  \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);  \
		__uint(map_flags, BPF_F_MMAPABLE); \
		__uint(max_entries, 1);            \
		__uint(key_size, sizeof(__u32));   \
		__uint(value_size, sizeof(__u64)); \
	} name SEC(".maps")

/* For each core type and each enum fst_cost, the cost in each event. */
DEFINE_FITTED_ARRAY(costs);
/* Stands in for the thread of a suspended stack. */
DEFINE_FITTED_ARRAY(spare_thread);

/*
 * Not task storage: before Linux 6.2 its lookups fail while another is preempted on that CPU, which
 * would look like a task that is no target.
 */
DEFINE_HASH(threads, __u64, sizeof(struct thread), FST_MAX_THREADS);
/* A thread that finds this full gets its whole state at once. */
DEFINE_HASH(dormant, __u64, sizeof(struct dormant_thread), FST_MAX_THREADS / 4);
DEFINE_HASH(suspended, struct fst_place, sizeof(struct stack), FST_MAX_SUSPENDED);
DEFINE_HASH(records, __u64, sizeof(struct record), 2 * FST_MAX_THREADS);
DEFINE_HASH(chunks, struct chunk_key, CHUNK_FRAMES * sizeof(struct frame),
	    FST_MAX_FRAMES / CHUNK_FRAMES);
DEFINE_HASH(block_ids, struct fst_block_id, sizeof(__u32), 1);

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__uint(key_size, sizeof(struct fst_place));
	__uint(value_size, sizeof(struct dropped_call));
} dropped SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, FST_ALERT_RING_SIZE);
} alerts SEC(".maps");

#define array_entry(map, index)                        \
	({                                             \
		__u32 __index = (index);               \
		bpf_map_lookup_elem(&(map), &__index); \
	})

/*
 * Linux 6.1 takes no key or value from memory that a global function was passed. Keys are copied to
 * the stack; values, which are too large for that, go in blank and are then filled.
 */
static __always_inline int insert_copy(void *map, const void *key, const void *value, __u32 size,
				       __u64 flags)
{
	void *place;

	if (bpf_map_update_elem(map, key, &blank_thread, flags))
		return -1;
	place = bpf_map_lookup_elem(map, key);
	return place ? bpf_probe_read_kernel(place, size, value) : -1;
}

static __always_inline struct fst_cpu *this_cpu(void)
{
	return array_entry(cpus, bpf_get_smp_processor_id());
}

static __always_inline struct event_clock *clock_of(struct thread *thread, __u64 e)
{
	return (struct event_clock *)((void *)thread + config.clocks_offset) + e;
}

static __always_inline void miss(enum fst_miss reason)
{
	atomic_add(counts.misses[reason], 1);
}

/* Wakes the guard thread. Returns false if the ring is full. */
static __always_inline bool send_alert(struct fst_alert alert)
{
	return !bpf_ringbuf_output(&alerts, &alert, sizeof(alert), BPF_RB_FORCE_WAKEUP);
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	void *number = pid->numbers;
	int tid = 0;

	if (BPF_CORE_READ(pid, level) < counts.pid_level)
		return 0;
	number += counts.pid_level * bpf_core_type_size(struct upid);
	bpf_core_read(&tid, sizeof(tid), &((struct upid *)number)->nr);
	return tid;
}

/* Differs between processes, between the programs that one executes, and when a pid is reused. */
static __always_inline __u64 current_process(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->group_leader->start_time + task->self_exec_id + ((__u64)task->tgid << 40);
}

#endif
