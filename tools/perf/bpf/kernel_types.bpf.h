/* SPDX-License-Identifier: GPL-2.0 */
/* The few kernel fields that the programs read. CO-RE finds them in the running kernel. */
#ifndef FST_KERNEL_TYPES_BPF_H
#define FST_KERNEL_TYPES_BPF_H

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
#else
struct user_registers {
	__u64 x[31];
	__u64 sp, ip, pstate;
};
#define GOROUTINE_REGISTER x[28]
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

struct uprobes_state {
	struct xol_area *xol_area;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
};

struct mm_struct {
	struct file *exe_file;
	struct uprobes_state uprobes_state;
};

struct arch_uprobe {
	bool simulate; /* arm64 */
};

struct uprobe_task {
	struct arch_uprobe *auprobe;
	struct uprobe *active_uprobe;
	unsigned long vaddr;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 exec_start;
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	struct {
		__u32 count;
	} preempt;
};

struct perf_event_context {
	int nr_events;
};

struct task_struct {
	struct thread_info thread_info;
	struct sched_entity se;
	struct mm_struct *mm;
	unsigned int ptrace;
	int prio;
	int exit_code;
	int tgid;
	char comm[16];
	struct task_struct *parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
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

struct trace_probe {
	unsigned int nr_args;
	struct probe_arg args[];
};

struct trace_uprobe {
	struct trace_probe tp;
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

typedef struct {
	__u64 value;
} local64_t;

struct perf_event {
	enum perf_event_state state;
	local64_t count;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

#endif
