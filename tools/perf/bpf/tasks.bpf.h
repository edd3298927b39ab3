/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks on a task's life: seeding, birth, switches, exec and exit. */
#ifndef FST_TASKS_BPF_H
#define FST_TASKS_BPF_H

#include "user.bpf.h"

#define CLONE_THREAD 0x10000

/* Run by user space on one task at a time, to make it a target. */
SEC("iter/task")
int seed_thread(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	struct thread *thread;

	use_task_stack(iterator);
	if (!task)
		return 0;
	counts.pid_level = bpf_get_current_task_btf()->thread_pid->level;
	counts.own_process = bpf_get_current_pid_tgid() >> 32;
	thread = add_thread((__u64)task, task);
	if (thread && switches.seed_unpatched) {
		thread->unpatched = true;
	} else if (thread) {
		thread->awaits_exec = switches.seed_awaits_exec;
		thread->calibrates = switches.calibrating;
		thread->seeded_in_exec = task->self_exec_id;
		note_tracer(thread, task);
		counts.seeded++;
	}
	return 0;
}

static __always_inline int nr_perf_events(struct task_struct *task)
{
	struct perf_event_context *context = perf_context(task);

	return context ? BPF_CORE_READ(context, nr_events) : 0;
}

/*
 * A fork copies the parent's perf events early and comes here late. Probes that were placed in
 * between have reached the child neither way, nor its own children until the guard has seen to it.
 */
static __always_inline bool may_lack_probes(struct thread *parent, struct task_struct *task)
{
	__u16 arm_seq = READ_ONCE(guard.arm_seq);
	bool awaits_guard =
		parent->birth && (__s16)(parent->birth - READ_ONCE(guard.births_seen)) > 0;
	bool lacks_probes = awaits_guard || arm_seq & 1;

	if (!lacks_probes && (parent->birth || arm_seq != parent->arm_seq))
		lacks_probes = nr_perf_events(task) != nr_perf_events(bpf_get_current_task_btf()) ||
			       arm_seq != (__u16)READ_ONCE(guard.arm_seq);
	parent->arm_seq = arm_seq;
	if (!awaits_guard)
		parent->birth = 0;
	return lacks_probes;
}

static __always_inline void ask_for_probes(struct thread *child)
{
	atomic_add(guard.births_sent, FST_BIRTH_STEP);
	if (!send_alert((struct fst_alert){ FST_ALERT_BORN, child->tid })) {
		atomic_add(guard.births_seen, FST_BIRTH_STEP);
		miss(FST_MISS_CHILD);
	}
	/* After the alert, so that this counts all that the guard sees ahead of it. */
	child->birth = READ_ONCE(guard.births_sent) - 1;
}

static __always_inline bool add_dormant(struct thread *parent, struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct dormant_thread child = {};

	child.start_time = BPF_CORE_READ(task, start_time);
	child.tid = tid_of(task);
	child.translator = parent->translator;
	child.arm_seq = parent->arm_seq;
	if (bpf_map_update_elem(&dormant, &key, &child, BPF_NOEXIST))
		return false;
	count_birth();
	return true;
}

SEC("tp_btf/task_newtask")
int on_new_task(__u64 *args)
{
	__u64 key = args[0];
	struct task_struct *task = (void *)key;
	struct thread *stale = find_unlikely_thread(key), *parent, *child = NULL;
	struct dormant_thread *stale_dormant = find_dormant(key);
	bool is_dormant, lacks_probes;

	use_task_stack(args);
	/* If the kernel skipped on_task_end(), a dead task's state would pass to this one. */
	if (stale && stale->start_time != task->start_time)
		bpf_map_delete_elem(&threads, &key);
	if (stale_dormant && stale_dormant->start_time != task->start_time)
		end_dormant(key);
	parent = config.inherit ? wake_current() : NULL;
	if (!parent || parent->awaits_exec)
		return 0;
	/* The child must be in a map before may_lack_probes() looks, or the guard could pass it by. */
	is_dormant = config.has_gates && !parent->unpatched && (args[1] & CLONE_THREAD) &&
		     add_dormant(parent, task);
	if (!is_dormant)
		child = add_thread(key, task);
	atomic_add(counts.births, 1);
	lacks_probes = config.scoped && may_lack_probes(parent, task);
	if (is_dormant && !lacks_probes)
		return 0;
	child = child ?: add_thread(key, task);
	if (!child) {
		miss(FST_MISS_CHILD);
		return 0;
	}
	child->unpatched = parent->unpatched;
	if (!config.scoped)
		return 0;
	child->translator = parent->translator;
	child->arm_seq = parent->arm_seq;
	if (lacks_probes)
		ask_for_probes(child);
	return 0;
}

static __always_inline bool freeze_if_in_call(struct thread *thread)
{
	if (!thread || !(thread->stack.open || thread->busy) || thread->frozen)
		return false;
	clock_freeze(thread);
	return true;
}

static __always_inline void thaw(struct thread *thread, struct task_struct *task)
{
	clock_thaw(thread);
	end_wait(thread, thread->thawed_at, run_delay_of(task));
}

/* Between two tasks that are in no call, this is at most two lookups, and reads no counter. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct thread *prev = find_unlikely_thread(args[1]), *next;

	use_task_stack(args);
	if (prev && switches.active)
		clock_check_running(prev);
	if (prev)
		prev->made_way = is_preempted_by(args, counts.own_process);
	if (freeze_if_in_call(prev))
		begin_wait(prev, args);
	next = find_unlikely_thread(args[2]);
	if (!next || !switches.active)
		return 0;
	if (next->frozen)
		thaw(next, (void *)args[2]);
	else if (next->stack.open)
		next->stack.missed_switches++;
	return 0;
}

/* On sched_exit_tp, since Linux 6.16: a second chance to see a target come back. */
SEC("raw_tp")
int on_resume(void *hook)
{
	struct thread *thread = find_unlikely_thread(bpf_get_current_task());

	use_task_stack(hook);
	if (thread && thread->frozen && switches.active)
		thaw(thread, bpf_get_current_task_btf());
	return 0;
}

/* Calls that an unknown jump left long ago must not pass for unfinished, with all that followed. */
static __always_inline void drop_dead_frames(struct thread *thread, struct task_struct *task)
{
	struct user_registers *regs = (void *)bpf_task_pt_regs(task);
	__u64 sp = 0;

	if (thread->stack.goroutine || bpf_probe_read_kernel(&sp, sizeof(sp), &regs->sp))
		return;
	frames_leave(thread, USER_LANE, frame_address(thread, task, sp) - 1, FST_LOST_NO_EXIT,
		     FST_LOST_NO_EXIT);
}

/* A kernel function or a pair goes on through exec, but the old program's functions cannot. */
SEC("?fst_deferred_prog")
int on_exec(void *hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = wake_current();

	use_task_stack(hook);
	note_exec(thread, task);
	if (!thread)
		return 0;
	thread->tid = tid_of(task);
	thread->awaits_exec = false;
	thread->has_step_page = thread->has_switched = false;
	thread->signal_stack_size = 0;
	/* The kernel takes a task's perf events away when it gains privilege, and our probes too. */
	if (config.scoped && switches.active && !perf_context(task))
		miss(FST_MISS_SETUID);

	thread = hit_begin(FST_LEVEL_TASK);
	if (!thread)
		return 0;
	frames_leave(thread, USER_LANE, ALL_FRAMES, FST_CALLS_UNFINISHED, FST_CALLS_UNFINISHED);
	thread->stack.goroutine = 0;
	hit_release(thread);
	return 0;
}

/*
 * On sched_process_exit. A dying task still calls kernel functions after that, so when those are
 * measured its state stays until this runs again, on sched_process_free.
 */
SEC("?fst_deferred_prog")
int on_task_end(struct bpf_raw_tracepoint_args *hook)
{
	__u64 key = hook->args[0];
	struct thread *thread = find_thread(key);
	bool is_current = key == bpf_get_current_task();

	use_task_stack(hook);
	if (is_current)
		note_crash(thread || find_dormant(key), bpf_get_current_task_btf());
	end_dormant(key);
	if (!thread)
		return 0;
	if (config.in_user_code && is_current && READ_ONCE(guard.nr_watched) && !thread->birth &&
	    !thread->awaits_exec)
		check_entries();
	if (!thread->to_delete && !thread->calibrates && (!is_current || !config.in_kernel))
		atomic_add(counts.live_threads, -1);
	thread->exited = true;
	thread->to_delete = !is_current || !config.in_kernel;
	if (!claim_thread(thread))
		return 0;
	if (is_current && switches.active)
		clock_check_running(thread);
	if (is_current && thread->stack.open)
		drop_dead_frames(thread, bpf_get_current_task_btf());
	stack_finish(thread, FST_CALLS_UNFINISHED);
	release_thread(thread, key);
	return 0;
}

#endif
