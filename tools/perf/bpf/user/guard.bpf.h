/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What needs the guard thread: translators, debuggers, crashes, gates, and tail callees, whose sites
 * are armed when a measured call jumps there. Only user space can place a uprobe, so the thread is held
 * meanwhile. That takes three programs, which run in turn in one hit:
 *
 *	on_uprobe	asks the guard thread, and leaves the thread busy
 *	on_hold		waits; it can sleep, and so cannot read counters
 *	on_release	takes the wait out of the thread's open calls
 */
#ifndef FST_GUARD_BPF_H
#define FST_GUARD_BPF_H

#include "../threads.bpf.h"

#define LONGEST_HOLD_NS 1000000000
#define YIELD_PERIOD_NS 100000
#define MOST_LOOPS (1 << 23)
#define MAX_RT_PRIO 100
/* Awaited at a gate of *:NAME, so that the wait is taken out of the open calls too. */
#define NO_GROUP FST_MAX_TAIL_GROUPS
#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20
#define WORD(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* Only a filter: target/translator.c has the last word. */
static __always_inline bool is_named_like_translator(struct task_struct *task)
{
	const void *name = BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name);
	__u32 start[2] = {};

	bpf_probe_read_kernel_str(start, sizeof(start), name);
	return start[0] == WORD('v', 'a', 'l', 'g') || start[0] == WORD('q', 'e', 'm', 'u') ||
	       start[0] == WORD('r', 'r', 0, 0);
}

/* thread is NULL if the task is no target. */
static __always_inline void note_exec(struct thread *thread, struct task_struct *task)
{
	__u32 pid;

	if (!config.in_user_code || (config.scoped && !thread) || !is_named_like_translator(task))
		return;
	pid = tid_of(task);
	if (thread)
		thread->translator = pid;
	/* Before the alert, so that this counts all that the guard examines ahead of it. */
	atomic_add(guard.execs_sent, 1);
	if (!send_alert((struct fst_alert){ FST_ALERT_EXEC, pid }))
		atomic_add(guard.execs_examined, 1);
}

/* Not inline: on Linux 6.1, on_uprobe() and its callees have no stack to spare for an alert. */
VERIFIED_ONCE report_tracer(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fst_alert alert = { FST_ALERT_TRACED };

	BPF_CORE_READ_STR_INTO(&alert.tracer, task, parent, comm);
	if (thread)
		thread->tracer_noted = send_alert(alert);
	return 0;
}

static __always_inline void note_tracer(struct thread *thread, struct task_struct *task)
{
	if (task->ptrace && !thread->tracer_noted && config.in_user_code)
		report_tracer(thread);
}

/*
 * Under -a a target has no state until its first hit. Where other processes have the probes too, a
 * stray breakpoint can kill one of those.
 */
static __always_inline void note_crash(bool is_target, struct task_struct *task)
{
	__u64 signal = task->exit_code & 0x7f;

	if (!config.in_user_code || !switches.run || signal >= FST_NR_CRASH_SIGNALS ||
	    !(FST_CRASH_SIGNALS >> signal & 1))
		return;
	if (is_target || switches.everyone || (!config.scoped && signal == FST_SIGTRAP))
		BPF_CORE_READ_STR_INTO(&guard.crashed[signal], task, group_leader, comm);
}

/*
 * A process that has dropped or rewritten its code has lost the probes in it. Before Linux 6.16 its
 * memory is gone by now. A page that cannot be read is swapped out, or has not been run since.
 */
VERIFIED_ONCE check_entries(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	__u64 inode, size, code;

	if (!mm || task->exit_code & 0x7f || task->group_leader != task)
		return 0;
	inode = mm->exe_file->f_inode->i_ino;
	size = mm->exe_file->f_inode->i_size;
	code = mm->start_code;
	for (__u32 i = 0; i < FST_NR_WATCHED_ENTRIES && i < guard.nr_watched; i++) {
		struct fst_watched_entry *entry = &guard.watched[i];
		struct fst_entry_code now;
		__u32 state;

		if (entry->inode != inode || entry->size != size ||
		    bpf_probe_read_user(&now.site, 4, (void *)code + entry->site_offset) ||
		    bpf_probe_read_user(&now.window, 4, (void *)code + entry->window_offset))
			continue;
		state = fst_entry_code__state(now, &entry->plan);
		/* perf clears this before it takes the probes out. */
		if (state != FST_ENTRY_PROBED && switches.active) {
			entry->state = state;
			break;
		}
	}
	return 0;
}

/* Not inline: on Linux 6.1 the deepest chain of calls leaves on_uprobe() 64 bytes of stack. */
static __noinline bool is_taken(const struct user_registers *regs, __u32 condition)
{
#if defined(__TARGET_ARCH_x86)
	__u32 flags = regs->flags, carry = flags & 1, parity = flags >> 2 & 1;
	__u32 zero = flags >> 6 & 1, sign = flags >> 7 & 1, overflow = flags >> 11 & 1;
	/* jo, jb, je, jbe, js, jp, jl and jle. The opcode after each is its opposite. */
	__u32 met = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		    parity << 5 | (sign ^ overflow) << 6 | ((sign ^ overflow) | zero) << 7;

	return !condition || ((met >> (condition >> 1 & 7) ^ condition) & 1);
#else
	return true;
#endif
}

VERIFIED_ONCE note_group_hit(__u32 number)
{
	struct fst_tail_group *group = array_entry(tail_groups, number);

	if (group && __sync_add_and_fetch(&group->idle_hits, 1) % FST_IDLE_HITS == 0)
		send_alert((struct fst_alert){ FST_ALERT_IDLE, number });
	return 0;
}

VERIFIED_ONCE site_tail(struct thread *thread, __u32 number, __u64 address)
{
	struct fst_tail_group *group = array_entry(tail_groups, number);
	struct frame *top = thread ? top_frame(lane_of(thread, USER_LANE)) : NULL;
	__u32 state;

	if (!group || !top || top->address > address)
		return 0;
	leave_tail_group(top);
	top->flags |= number << FRAME_GROUP_SHIFT;
	group->idle_hits = 0;
	/* The guard sets the state and then reads the count, so one of us sees the other. */
	atomic_add(group->calls_inside, 1);
	state = __sync_val_compare_and_swap(&group->state, FST_TAIL_DISARMED, FST_TAIL_REQUESTED);
	if (state == FST_TAIL_ARMED)
		return 0;
	if (state == FST_TAIL_DISARMED && !send_alert((struct fst_alert){ FST_ALERT_ARM, number }))
		__sync_val_compare_and_swap(&group->state, FST_TAIL_REQUESTED, FST_TAIL_DISARMED);
	thread->awaited_group = number;
	return 0;
}

/* A system call leaves its arguments in their registers. */
static __always_inline bool has_mapped_code(const struct user_registers *regs)
{
#if defined(__TARGET_ARCH_x86)
	return (regs->dx & PROT_EXEC) && !(regs->r10 & MAP_ANONYMOUS);
#else
	return (regs->x[2] & PROT_EXEC) && !(regs->x[3] & MAP_ANONYMOUS);
#endif
}

static __always_inline __u64 gate_argument(const struct user_registers *regs, __u32 flags)
{
#if defined(__TARGET_ARCH_x86)
	__u64 c_path = READ_ONCE(regs->di), go_path = READ_ONCE(regs->ax);
	__u64 path = flags & FST_SITE_GO_EXEC ? go_path : c_path, descriptor = READ_ONCE(regs->r8);
#else
	__u64 path = READ_ONCE(regs->x[0]), descriptor = READ_ONCE(regs->x[4]);
#endif

	return flags & FST_SITE_BEFORE_EXEC ? path : descriptor;
}

VERIFIED_ONCE site_gate(struct thread *thread, __u32 flags, __u64 argument)
{
	struct fst_alert alert = { FST_ALERT_GATE, .site_flags = flags };

	if (!thread || thread->unpatched || ((flags & FST_SITE_SWITCHES) && thread->has_switched))
		return 0;
	alert.number = thread->tid;
	alert.argument = argument;
	thread->has_switched |= !!(flags & FST_SITE_SWITCHES);
	alert.ticket = __sync_add_and_fetch(&guard.last_ticket, 1);
	if (send_alert(alert))
		thread->ticket = alert.ticket;
	else if (!config.follows_files)
		miss(FST_MISS_GATE);
	if (config.follows_files && thread->ticket)
		thread->awaited_group = NO_GROUP;
	return 0;
}

static __always_inline __u64 gate_place(__u64 ticket)
{
	barrier_var(ticket);
	return ticket % FST_GATE_ANSWERS;
}

static __always_inline bool is_gate_shut(__u32 ticket)
{
	return ticket && (__s32)(READ_ONCE(guard.answers[gate_place(ticket)]) - ticket) < 0;
}

/* Falls by the CPU time that passes while the clock is paused. 0 if no event counts that. */
static __always_inline __u64 cpu_time_shift(const struct thread *thread)
{
	for_each_event(e) {
		if (config.events[e].source == FST_SOURCE_CPU_TIME)
			return thread->stack.shift[e].count;
	}
	return 0;
}

/* In place of the end of the hit. */
VERIFIED_ONCE begin_hold(struct thread *thread, __u64 address)
{
	if (!thread)
		return 0;
	thread->hold.address = address;
	thread->hold.cpu_time_shift = cpu_time_shift(thread);
	thread->hold.since = bpf_ktime_get_ns();
	thread->has_now = false;
	clock_pause(thread);
	thread->hold.missed_switches = thread->stack.missed_switches;
	atomic_add(guard.nr_held, 1);
	return 0;
}

struct wait {
	__u64 deadline;
	__u64 next_yield;
	__u64 execs; /* that must have been examined */
	__u64 address; /* any that is mapped */
	__u64 last_turn;
	__u64 switches; /* of the thread, by then */
	__u64 cpu_ns; /* of the turns that had no switch */
	__u32 group;
	__u32 ticket;
	__u32 heartbeat;
	__u32 is_over;
};

static long keep_waiting(__u32 nth, struct wait *wait)
{
	struct fst_tail_group *group = array_entry(tail_groups, wait->group);
	struct task_struct *task = bpf_get_current_task_btf();
	/* A real-time thread has deadlines, and could starve the guard. A lock can make it one. */
	bool awaits_group =
		group && READ_ONCE(group->state) == FST_TAIL_REQUESTED && task->prio >= MAX_RT_PRIO;
	__u64 now = bpf_ktime_get_ns(), nr_switches = task->nvcsw + task->nivcsw;
	char byte;

	if (nr_switches == wait->switches)
		wait->cpu_ns += now - wait->last_turn;
	wait->last_turn = now;
	wait->switches = nr_switches;
	wait->is_over = !switches.active || (READ_ONCE(guard.execs_examined) >= wait->execs &&
					     !awaits_group && !is_gate_shut(wait->ticket));
	if (config.follows_files && wait->ticket && wait->heartbeat != READ_ONCE(guard.heartbeat)) {
		wait->heartbeat = READ_ONCE(guard.heartbeat);
		wait->deadline = now + LONGEST_HOLD_NS;
	}
	if (wait->is_over || now > wait->deadline)
		return 1;
	/*
	 * BPF has no way to sleep, but this lets the scheduler in on any kernel. It is done seldom,
	 * since a thread that is preempted inside it has the mmap lock, which the guard needs.
	 */
	if (now >= wait->next_yield) {
		bpf_copy_from_user_task(&byte, 1, (void *)wait->address, task, 0);
		wait->next_yield = bpf_ktime_get_ns() + YIELD_PERIOD_NS;
	}
	return 0;
}

static long keep_looping(__u32 nth, struct wait *wait)
{
	return bpf_loop(MOST_LOOPS, keep_waiting, wait, 0) < MOST_LOOPS;
}

/* Also holds a translator at its first instruction, until the guard has taken its probes away. */
SEC("?uprobe.s")
int on_hold(struct user_registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 execs = READ_ONCE(guard.execs_sent);
	struct wait wait = { .address = regs->sp };
	struct thread *thread;
	struct fst_cpu *cpu;

	use_task_stack(regs);
	if (READ_ONCE(guard.execs_examined) < execs && is_named_like_translator(task))
		wait.execs = execs;
	thread = config.has_gates || READ_ONCE(guard.nr_held) ?
			 find_thread(bpf_get_current_task()) :
			 NULL;
	/* perf can be a target, and would wait for itself. */
	if (thread && (thread->awaited_group || thread->ticket) &&
	    tid_of(BPF_CORE_READ(task, group_leader)) != config.own_pid) {
		wait.group = thread->awaited_group;
		wait.ticket = thread->ticket;
		thread->ticket = 0;
	}
	if (!(wait.execs | wait.group | wait.ticket))
		return 0;
	if (!READ_ONCE(guard.unanswered)) {
		wait.switches = task->nvcsw + task->nivcsw;
		wait.last_turn = bpf_ktime_get_ns();
		wait.next_yield = wait.last_turn + YIELD_PERIOD_NS;
		wait.deadline = wait.next_yield + LONGEST_HOLD_NS;
		/* The longest single loop would be over in a fraction of that. */
		bpf_loop(MOST_LOOPS, keep_looping, &wait, 0);
		if (!wait.is_over)
			WRITE_ONCE(guard.unanswered, true);
	}
	cpu = config.has_gates && wait.ticket ? this_cpu() : NULL;
	if (cpu)
		atomic_add(cpu->gate_ns, wait.cpu_ns);
	/* perf learns from the records of mappings whether that has cost any calls. */
	if (config.follows_files && is_gate_shut(wait.ticket))
		WRITE_ONCE(guard.given_up[gate_place(wait.ticket)], wait.ticket);
	else if (switches.active && is_gate_shut(wait.ticket))
		miss(FST_MISS_GATE);
	return 0;
}

VERIFIED_ONCE end_hold(struct thread *thread)
{
	struct fst_cpu *cpu = this_cpu();
	__u64 held_ns;

	if (!thread || !cpu)
		return 0;
	/* A switch that was missed while the clock stood still has cost the calls nothing. */
	clock_check_running(thread);
	thread->stack.missed_switches = thread->hold.missed_switches;
	held_ns = bpf_ktime_get_ns() - thread->hold.since;
	thread->stack.held_ns += held_ns;
	clock_resume(thread);
	thread->hold.cpu_time_shift -= cpu_time_shift(thread);
	if (thread->hold.cpu_time_shift && thread->hold.cpu_time_shift < held_ns)
		held_ns = thread->hold.cpu_time_shift;
	if (thread->awaited_group == NO_GROUP)
		atomic_add(cpu->gate_ns, held_ns);
	else
		atomic_add(cpu->held_ns, held_ns);
	atomic_add(guard.nr_held, -1);
	return 0;
}

SEC("?fst_deferred_prog")
int on_release(struct user_registers *regs)
{
	struct thread *thread =
		READ_ONCE(guard.nr_held) ? find_thread(bpf_get_current_task()) : NULL;
	struct fst_tail_group *group;

	use_task_stack(regs);
	if (!thread || !thread->awaited_group)
		return 0;
	end_hold(thread);
	group = array_entry(tail_groups, thread->awaited_group);
	if (group && READ_ONCE(group->state) != FST_TAIL_ARMED && switches.active) {
		hit_reset(thread);
		thread->cut = true;
		frames_leave(thread, USER_LANE, thread->hold.address, FST_LOST_NO_EXIT,
			     FST_CALLS_RETURNED);
		if (config.nr_pairs)
			pairs_trigger(thread);
	}
	thread->awaited_group = 0;
	hit_release(thread);
	return 0;
}

#endif
