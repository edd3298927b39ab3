// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's side of the patch engine. It counts each thread's switches, migrations and software
 * events, and publishes to the hooks which thread runs on each CPU; see published.h.
 *
 * Any thread that rings the doorbell is a target: only a patched process has one.
 */
#include "guard.h"
#include "internals.h"
#include "lines.bpf.h"

#define PR_TSC_SIGSEGV 2
#define CLONE_SETTLS 0x80000
#define TASK_TRACED 0x8
/* A debugger may let a thread go a few times before it has stopped them all. */
#define TRACED_STOPS_TOLD 8
/* Waking perf for each thread that ends would cost a server more than the hooks do. */
#define ENDED_BATCH_BYTES 1024

const volatile __u32 never;

/* The bit for a thread that may not read the clock moves between kernels, so perf finds it by trying. */
__u64 no_tsc_flag;
__u32 trying;
__u64 flags_without_tsc = ~0ULL, flags_with_tsc;
__u32 pid_level; /* of perf's pid namespace */
__u32 own_process; /* perf's, in the first pid namespace */

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct fst_published));
} published SEC(".maps");

/* By the task's address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, FST_HOOK_MAX_SLOTS);
	__type(key, __u64);
	__type(value, __u32);
} slots SEC(".maps");

/* perf takes a slot from `ended`, reads its results, and puts it in `free_slots`. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 32 * FST_HOOK_MAX_SLOTS);
} ended SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, FST_HOOK_MAX_SLOTS);
	__type(value, __u32);
} free_slots SEC(".maps");

/* Threads, of any process, that another tracer has stopped. The helper reads this. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} traced SEC(".maps");

/* By the start times of the thread and its tracer. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u32);
} traced_stops SEC(".maps");

/* How often count_event() has run, since the kernel can skip it without a trace. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, FST_HOOK_MAX_COUNTERS);
	__type(key, __u32);
	__type(value, __u64);
} event_runs SEC(".maps");

static __always_inline struct fst_published *get_published(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&published, &zero);
}

static __always_inline struct fst_thread_totals *thread_at(struct fst_published *all, __u64 slot)
{
	barrier_var(slot);
	return &all->threads[slot % FST_HOOK_MAX_SLOTS];
}

static __always_inline struct fst_thread_totals *find_thread(struct fst_published *all, void *task)
{
	__u64 key = (__u64)task;
	__u32 *slot = bpf_map_lookup_elem(&slots, &key);

	return slot ? thread_at(all, *slot) : NULL;
}

static __always_inline bool lacks_tsc(struct task_struct *task)
{
	return task->thread_info.flags & no_tsc_flag;
}

/* Tells the hooks that the thread runs here, and that its totals may have changed. */
static __always_inline void publish(struct fst_published *all, struct fst_thread_totals *thread,
				    struct task_struct *task)
{
	__u64 word = __sync_add_and_fetch(&thread->word, FST_WORD_STEP);

	fill_line(line_of(all, thread), thread, lacks_tsc(task) ? FST_WORD_STEP : word);
}

/* The hooks must look the thread up afresh. */
static __always_inline void withdraw(struct fst_published *all, struct fst_thread_totals *thread)
{
	empty_line(all, thread);
	if (thread)
		__sync_fetch_and_add(&thread->word, FST_WORD_STEP);
}

static __always_inline __u64 nr_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Some kernels do not report every switch. The scheduler's own count shows which were missed. */
static __always_inline void count_switches(struct fst_thread_totals *thread, __u64 now,
					   __u64 expected)
{
	if (now - thread->nr_switches != expected)
		thread->totals[FST_TOTAL_UNSEEN]++;
	thread->totals[FST_TOTAL_SWITCHES] += now - thread->nr_switches;
	thread->nr_switches = now;
}

/* As end_wait() in bpf/waits/waits.bpf.h. */
static __always_inline void add_absence(struct fst_thread_totals *thread, struct task_struct *task,
					__u64 away)
{
	__s64 queued =
		thread->run_delay == FST_PREEMPTED ? away : run_delay_of(task) - thread->run_delay;

	thread->totals[FST_TOTAL_OFF_CPU] += away;
	if (queued > 0)
		thread->totals[FST_TOTAL_RUNQUEUE] += fst_waits__split(away, queued).runqueue_ns;
}

static __always_inline void switch_in(struct fst_thread_totals *thread, struct task_struct *task)
{
	__u32 cpu = bpf_get_smp_processor_id();

	count_switches(thread, nr_switches(task), 0);
	if (thread->off_since)
		add_absence(thread, task, bpf_ktime_get_ns() - thread->off_since);
	thread->totals[FST_TOTAL_MIGRATIONS] += cpu != thread->cpu;
	thread->off_since = 0;
	thread->cpu = cpu;
}

static __always_inline __u64 scheduler_clock(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info.last_arrival) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	return task->se.cfs_rq->rq->clock;
}

/* For a thread that we saw leave but not come back. The scheduler has noted when it did. */
static __always_inline void recover_arrival(struct fst_thread_totals *thread,
					    struct task_struct *task)
{
	__u32 cpu = bpf_get_smp_processor_id();
	__s64 away = -1;

	if (bpf_core_field_exists(task->sched_info.last_arrival) && thread->left_at)
		away = task->sched_info.last_arrival - thread->left_at;
	if (away < 0)
		thread->totals[FST_TOTAL_UNSEEN]++;
	else
		add_absence(thread, task, away);
	thread->totals[FST_TOTAL_MIGRATIONS] += cpu != thread->cpu;
	thread->off_since = 0;
	thread->cpu = cpu;
}

/* For a thread that is found running. */
static __always_inline void catch_up(struct fst_thread_totals *thread, struct task_struct *task)
{
	/* In this order, so that being preempted in between shows nothing amiss. */
	__u64 seen = *(volatile __u64 *)&thread->nr_switches;
	__u64 now = nr_switches(task);

	if (!thread->off_since && (now == seen || *(volatile __u64 *)&thread->nr_switches != seen))
		return;
	if (thread->off_since)
		recover_arrival(thread, task);
	switch_in(thread, task);
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
	struct upid *numbers = task->thread_pid->numbers;

	return BPF_CORE_READ(numbers + pid_level, nr);
}

static __always_inline void note_traced_stop(struct task_struct *task)
{
	union {
		char text[FST_COMM_SIZE];
		__u64 start;
	} tracer = {}, strace = { "strace" }, patcher = { FST_PATCHER_NAME };
	__u64 key = task->start_time + task->parent->start_time;
	__u32 tid = tid_of(task), first = 1, *stops;

	/* These set no breakpoints. */
	BPF_CORE_READ_STR_INTO(&tracer.text, task, parent, comm);
	if (tracer.start == strace.start || tracer.start == patcher.start)
		return;
	stops = bpf_map_lookup_elem(&traced_stops, &key);
	if (!stops)
		bpf_map_update_elem(&traced_stops, &key, &first, BPF_ANY);
	else if (*stops < TRACED_STOPS_TOLD)
		++*stops;
	else
		return;
	bpf_ringbuf_output(&traced, &tid, sizeof(tid), BPF_RB_FORCE_WAKEUP);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *prev = (void *)args[1], *next = (void *)args[2];
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread;

	if (!all)
		return 0;
	if (args[3] & TASK_TRACED)
		note_traced_stop(prev);
	thread = find_thread(all, prev);
	withdraw(all, thread);
	if (thread) {
		if (thread->off_since)
			recover_arrival(thread, prev);
		count_switches(thread, nr_switches(prev), 1);
		/* perf's own wake-ups are not the call's doing. */
		thread->totals[FST_TOTAL_SWITCHES] -= is_preempted_by(args, own_process);
		thread->off_since = bpf_ktime_get_ns();
		thread->left_at = scheduler_clock(prev);
		thread->run_delay = is_blocking(args) ? run_delay_of(prev) : FST_PREEMPTED;
		if (!has_run_delay() && is_blocking(args))
			all->lacks_run_delay = true;
	}
	thread = find_thread(all, next);
	if (thread) {
		switch_in(thread, next);
		publish(all, thread, next);
	}
	return 0;
}

/* Since Linux 6.16: a second chance to see a thread come back. */
SEC("?raw_tp/sched_exit_tp")
int on_resume(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread = all ? find_thread(all, task) : NULL;

	if (all && !thread)
		empty_line(all, NULL);
	if (thread && (thread->off_since || thread->nr_switches != nr_switches(task))) {
		switch_in(thread, task);
		publish(all, thread, task);
	}
	return 0;
}

static __always_inline struct fst_thread_totals *add_thread(struct fst_published *all,
							    struct task_struct *task)
{
	struct fst_thread_totals *thread;
	__u64 key = (__u64)task;
	__u32 slot;

	if (bpf_map_pop_elem(&free_slots, &slot)) {
		if (all->last_slot >= FST_HOOK_MAX_SLOTS)
			return NULL;
		slot = __sync_add_and_fetch(&all->last_slot, 1);
		if (slot >= FST_HOOK_MAX_SLOTS)
			return NULL;
	}
	/* The totals and the sequence number go on from the slot's last thread. */
	thread = thread_at(all, slot);
	thread->word |= slot;
	thread->off_since = thread->ended_at = 0;
	thread->began_at = bpf_ktime_get_ns();
	thread->signal_stack_size = 0;
	thread->tid = tid_of(task);
	bpf_get_current_comm(thread->comm, sizeof(thread->comm));
	if (bpf_map_update_elem(&slots, &key, &slot, BPF_ANY))
		return NULL;
	thread->cpu = bpf_get_smp_processor_id();
	thread->nr_switches = nr_switches(task);
	return thread;
}

static __always_inline void note_signal_stack(struct fst_thread_totals *thread,
					      struct task_struct *task)
{
	/* SS_AUTODISARM forgets the stack while a handler runs on it. */
	if (!task->sas_ss_size)
		return;
	thread->signal_stack = task->sas_ss_sp;
	thread->signal_stack_size = task->sas_ss_size;
}

/* A hook could not tell which thread runs it. */
SEC("uprobe")
int on_doorbell(struct user_registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread;

	/* Keeps the program on the task's own stack; see use_task_stack(). */
	if (never)
		bpf_tail_call(regs, NULL, 0);
	if (!all)
		return 0;
	thread = find_thread(all, task) ?: add_thread(all, task);
	if (!thread) {
		all->refusals[FST_NO_FREE_SLOT] = true;
		refuse_doorbell(all, regs);
		return 0;
	}
	if (lacks_tsc(task))
		all->refusals[FST_NO_TSC] = true;
	thread->borrows_stack = task->vfork_done != NULL;
	thread->hooks = regs->ip & -4096ULL;
	note_signal_stack(thread, task);
	catch_up(thread, task);
	answer_doorbell(all, thread, regs);
	publish(all, thread, task);
	return 0;
}

static __always_inline void user_registers_of(struct task_struct *task, __u64 *ip, __u64 *sp)
{
	struct user_registers *regs = (void *)bpf_task_pt_regs(task);

	bpf_probe_read_kernel(ip, sizeof(*ip), &regs->ip);
	bpf_probe_read_kernel(sp, sizeof(*sp), &regs->sp);
}

static __always_inline void count_event(__u32 counter)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	__u64 *runs = bpf_map_lookup_elem(&event_runs, &counter);
	struct fst_thread_totals *thread = all ? find_thread(all, task) : NULL;
	__u64 total = FST_TOTAL_COUNTER + counter, ip = 0, sp, word;
	struct fst_cpu_line *line;

	if (runs)
		__sync_fetch_and_add(runs, 1);
	if (!thread)
		return;
	/* The hooks fault on their own memory, and their doorbell traps. */
	user_registers_of(task, &ip, &sp);
	if (ip - thread->hooks < FST_HOOK_CODE_SIZE)
		return;
	barrier_var(total);
	if (total < FST_NR_TOTALS)
		__sync_fetch_and_add(&thread->totals[total], 1);
	word = __sync_add_and_fetch(&thread->word, FST_WORD_STEP);
	/* In the middle of a switch, the line may be the next thread's already. */
	line = line_of(all, thread);
	if (!((line->word ^ word) % FST_HOOK_MAX_SLOTS))
		line->word = word;
}

/* On a software event with a period of 1. The cookie is the counter's number. */
SEC("perf_event")
int on_software_event(void *event)
{
	count_event(bpf_get_attach_cookie(event));
	return 0;
}

/* Returning 0 would hide the tracepoint from every other user of perf events. */
SEC("tracepoint")
int on_tracepoint(void *event)
{
	count_event(bpf_get_attach_cookie(event));
	return 1;
}

SEC("raw_tp/signal_deliver")
int on_signal(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread = all && task->sas_ss_size ? find_thread(all, task) : NULL;

	if (thread) {
		note_signal_stack(thread, task);
		catch_up(thread, task);
		publish(all, thread, task);
	}
	return 0;
}

/* A child of vfork has its parent's thread pointer and stack, and may run before the parent has slept. */
SEC("raw_tp/task_newtask")
int on_new_task(struct bpf_raw_tracepoint_args *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread = all ? find_thread(all, task) : NULL;

	if (thread) {
		if (!(hook->args[1] & CLONE_SETTLS))
			disown_line(all, thread);
		catch_up(thread, task);
		publish(all, thread, task);
	}
	return 0;
}

static __always_inline void try_tsc_flag(struct task_struct *task, struct user_registers *regs)
{
	struct user_registers call;

	if (bpf_probe_read_kernel(&call, sizeof(call), regs) || !is_tsc_trial(&call, trying))
		return;
	pid_level = task->thread_pid->level;
	own_process = task->tgid;
	if (tsc_mode_of(&call) == PR_TSC_SIGSEGV)
		flags_without_tsc &= task->thread_info.flags;
	else
		flags_with_tsc |= task->thread_info.flags;
}

/* PR_SET_TSC and strict seccomp make the clock's reading fault, and only a system call can ask for either. */
SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_thread_totals *thread;
	struct fst_published *all;

	if (trying)
		try_tsc_flag(task, (void *)hook->args[0]);
	all = lacks_tsc(task) ? get_published() : NULL;
	thread = all ? find_thread(all, task) : NULL;
	if (all && line_of(all, thread)->word != FST_WORD_STEP)
		withdraw(all, thread);
	return 0;
}

static __always_inline int end_thread(bool is_exit)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_published *all = get_published();
	struct fst_thread_totals *thread = all ? find_thread(all, task) : NULL;
	__u64 key = (__u64)task, ip, sp = 0;
	__u32 slot;

	if (!thread)
		return 0;
	if (is_exit)
		user_registers_of(task, &ip, &sp);
	catch_up(thread, task);
	bpf_map_delete_elem(&slots, &key);
	thread->last_sp = sp;
	withdraw(all, thread);
	disown_line(all, thread);
	thread->ended_at = bpf_ktime_get_ns();
	slot = thread->word % FST_HOOK_MAX_SLOTS;
	bpf_ringbuf_output(&ended, &slot, sizeof(slot),
			   bpf_ringbuf_query(&ended, BPF_RB_AVAIL_DATA) < ENDED_BATCH_BYTES ?
				   BPF_RB_NO_WAKEUP :
				   BPF_RB_FORCE_WAKEUP);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *hook)
{
	return end_thread(true);
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *hook)
{
	return end_thread(false);
}

char LICENSE[] SEC("license") = "GPL";
