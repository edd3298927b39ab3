/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What we rely on of the kernel's private structures. CO-RE finds the fields, but cannot tell when
 * their meaning changes. Each item holds for Linux 6.1 to 7.3, unless it names other kernels.
 */
#ifndef FST_BPF_INTERNALS_H
#define FST_BPF_INTERNALS_H

/* The preempt count. 7.x kernels that have FST_WIDE_COUNT_VARIABLE keep its upper fields higher. */
#define FST_SOFTIRQ_OFFSET 0x100
#define FST_HARDIRQ_MASK (0xf << 16)
#define FST_WIDE_HARDIRQ_MASK (0xf << 24)
#define FST_NMI_MASK 0x70f00000 /* in both layouts */
#define FST_WIDE_COUNT_VARIABLE "local_interrupt_disable_state"
/* x86 has the count in a per-CPU variable, which Linux 6.2 to 6.14 keep in a struct. */
#define FST_COUNT_VARIABLE "__preempt_count"
#define FST_COUNT_STRUCT "pcpu_hot"

#ifdef __bpf__
#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The registers that a probe sees are ABI, so they need no relocation. */
#if defined(__TARGET_ARCH_x86)
struct user_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
	__u64 ip, cs, flags, sp, ss;
};
#define GOROUTINE_REGISTER r14
#define FRAME_REGISTER bp
#define RESULT_REGISTER ax
#else
struct user_registers {
	__u64 x[31];
	__u64 sp, ip, pstate;
};
#define GOROUTINE_REGISTER x[28]
#define FRAME_REGISTER x[29]
#define RESULT_REGISTER x[0]
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct cgroup {
	int level;
	struct kernfs_node *kn;
	struct cgroup *ancestors[];
};

enum cgroup_subsys_id {
	perf_event_cgrp_id,
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct dentry {
	struct {
		const unsigned char *name;
	} d_name;
};

struct inode {
	unsigned long i_ino;
	long long i_size;
};

struct file {
	struct inode *f_inode;
	struct {
		struct dentry *dentry;
	} f_path;
};

struct mm_struct {
	struct file *exe_file;
	unsigned long start_code; /* of the executable's first segment of code */
	unsigned long end_code;
	unsigned long start_stack;
	struct {
		struct xol_area *xol_area;
	} uprobes_state;
};

struct arch_uprobe {
	bool simulate; /* arm64 */
};

struct uprobe_task {
	struct arch_uprobe *auprobe;
	struct uprobe *active_uprobe;
	unsigned long vaddr;
};

struct rq {
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct thread_info {
	unsigned long flags;
	struct {
		__u32 count;
	} preempt;
};

struct perf_event_context {
	int nr_events;
};

struct signal_struct {
	int nr_threads;
};

struct task_struct {
	struct thread_info thread_info;
	struct {
		__u64 exec_start;
		struct cfs_rq *cfs_rq;
	} se;
	struct mm_struct *mm;
	unsigned int ptrace;
	int prio;
	int exit_code;
	int tgid;
	char comm[16];
	struct task_struct *parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct {
		__u64 last_arrival; /* on rq.clock */
		__u64 last_queued; /* likewise; 0 unless it is waiting on a run queue */
		__u64 run_delay; /* all such waits that are over */
	} sched_info;
	struct completion *vfork_done;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_time;
	__u64 self_exec_id;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct css_set *cgroups;
	struct perf_event_context *perf_event_ctxp;
	struct uprobe_task *utask;
};

/* Before Linux 6.2, one context for hardware events and one for the rest. */
struct task_struct___two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
};

struct fetch_insn {
	unsigned long immediate;
};

struct probe_arg {
	struct fetch_insn *code;
};

struct trace_uprobe {
	struct {
		unsigned int nr_args; /* C wants a member before a flexible array */
		struct probe_arg args[];
	} tp;
};

struct uprobe_dispatch_data {
	struct trace_uprobe *tu;
};

struct bpf_array {
	void *ptrs[0];
};

struct bpf_event_entry {
	struct perf_event *event;
};

enum perf_event_state {
	PERF_EVENT_STATE_ACTIVE = 1,
};

struct perf_event {
	enum perf_event_state state;
	struct {
		__u64 value;
	} count;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

/* The verifier lets no pointer be passed as a number, but takes a swap of its bytes for one. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = be64 %0; %0 = be64 %0" : "+r"(address));
	return address;
}

/* On x86, naming the per-CPU variable would need CONFIG_KALLSYMS_ALL, so it is found by offset. */
static __always_inline __u32 preempt_count(__s64 from_runqueue)
{
	struct task_struct *task = bpf_get_current_task_btf();
#if defined(__TARGET_ARCH_x86)
	__u32 count = 0;

	if (from_runqueue)
		bpf_probe_read_kernel(&count, sizeof(count),
				      (void *)BPF_CORE_READ(task->se.cfs_rq, rq) + from_runqueue);
	return count;
#else
	return task->thread_info.preempt.count;
#endif
}

/* Changes whenever the scheduler picks the task, and not while it is being switched out. */
static __always_inline __u64 current_exec_start(void)
{
	return bpf_get_current_task_btf()->se.exec_start;
}

static __always_inline struct perf_event_context *perf_context(struct task_struct *task)
{
	struct task_struct___two_contexts *old = (void *)task;

	if (bpf_core_field_exists(old->perf_event_ctxp))
		return old->perf_event_ctxp[1];
	return task->perf_event_ctxp;
}

/*
 * All sites share one tracefs event, since each event takes a tenth of a second to remove, and so
 * they share one cookie. But each definition has the site's number as a constant argument, and
 * during a hit the kernel's uprobe_dispatcher() points to the definition. Unlike looking up the
 * address with bpf_find_vma(), this needs no lock that another thread could be holding.
 */
static __always_inline __u32 site_number(struct task_struct *task)
{
	struct uprobe_dispatch_data *dispatch = (void *)task->utask->vaddr;

	/* Since Linux 6.2 these are plain loads, and not three calls of a helper. */
	if (bpf_ksym_exists(bpf_rdonly_cast)) {
		struct trace_uprobe *probe =
			bpf_core_cast(dispatch, struct uprobe_dispatch_data)->tu;

		return bpf_core_cast(&probe->tp.args[0], struct probe_arg)->code->immediate;
	}
	return BPF_CORE_READ(dispatch, tu, tp.args[0].code, immediate);
}

/* arm64 emulates a probed nop since Linux 6.13. */
static __always_inline bool emulates_nop(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
	return false;
#else
	return bpf_core_field_exists(task->utask->auprobe) && task->utask->auprobe->simulate;
#endif
}

/* Since Linux 6.2. */
static __always_inline bool can_peek_events(void)
{
	return bpf_ksym_exists(bpf_rdonly_cast) && bpf_core_field_exists(struct bpf_array, ptrs) &&
	       !bpf_core_field_offset(struct bpf_event_entry, event);
}

/* A software event's count is always up to date in memory. Returns 0 if the read was good. */
static __always_inline int peek_event(void *map, __u32 slot, __u64 *count)
{
	void *entries = bpf_core_cast(map, struct bpf_array)->ptrs, *entry;
	struct perf_event *event;

	/* An entry begins with a pointer, so its type also serves to load one. A failed load gives 0. */
	entries += (slot & 0xffffff) * sizeof(void *); /* the verifier needs a bound */
	entry = bpf_core_cast(entries, struct bpf_event_entry)->event;
	event = bpf_core_cast(entry, struct bpf_event_entry)->event;
	*count = *(__u64 *)&event->count;
	return event->state != PERF_EVENT_STATE_ACTIVE;
}

/* For the arguments of sched_switch, which has had the old task's state since Linux 5.18. */
static __always_inline bool is_blocking(__u64 *args)
{
	return !(bool)args[0] && (__u32)args[3];
}

static __always_inline bool is_preempted_by(__u64 *args, __u32 process)
{
	const struct task_struct *next = (void *)args[2];

	return next->tgid == process && !is_blocking(args);
}

/* With CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED. */
static __always_inline bool has_run_delay(void)
{
	struct task_struct *task = NULL;

	return bpf_core_field_exists(task->sched_info.run_delay) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* A task's time on run queues. sched_switch comes before the scheduler adds the latest wait. */
static __always_inline __u64 run_delay_of(struct task_struct *task)
{
	__u64 since;

	if (!has_run_delay())
		return 0;
	since = task->sched_info.last_queued;
	return task->sched_info.run_delay + (since ? task->se.cfs_rq->rq->clock - since : 0);
}

#endif /* __bpf__ */
#endif
