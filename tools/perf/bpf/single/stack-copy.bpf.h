/* SPDX-License-Identifier: GPL-2.0 */
/* Copies the running task's stacks, for user space to unwind. */
#ifndef FST_STACK_COPY_BPF_H
#define FST_STACK_COPY_BPF_H

#include "maps.bpf.h"

extern int LINUX_KERNEL_VERSION __kconfig;

/* Older kernels take vmalloc's lock to check such a copy, which can deadlock except in a uprobe. */
static __always_inline bool copies_from_user_anywhere(void)
{
	return LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 5, 0) ||
	       (LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 1, 39) &&
		LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 2, 0));
}

static __always_inline void copy_stacks(struct fst_stack_copy *copy, bool with_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct user_registers *regs = (void *)copy->registers;
	long size = 0;

	copy->nr_kernel_frames = copy->nr_pages = 0;
	if (with_kernel)
		size = bpf_get_task_stack(task, copy->kernel_frames, sizeof(copy->kernel_frames),
					  0);
	if (size > 0)
		copy->nr_kernel_frames = (__u64)size / sizeof(__u64);

	if (with_kernel && !copies_from_user_anywhere())
		return;
	if (!task->mm || bpf_probe_read_kernel(regs, sizeof(*regs), (void *)bpf_task_pt_regs(task)))
		return;
	copy->address = regs->sp & -(__u64)FST_STACK_PAGE;
	for (__u64 i = 0; i < FST_STACK_PAGES; i++) {
		if (bpf_probe_read_user(copy->pages[i], FST_STACK_PAGE,
					(void *)copy->address + i * FST_STACK_PAGE))
			break;
		copy->nr_pages++;
	}
}

#endif
