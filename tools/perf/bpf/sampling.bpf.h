/* SPDX-License-Identifier: GPL-2.0 */
/* perf record's filter. The kernel writes a sample only if the program on its event returns 1. */
#ifndef FST_SAMPLING_BPF_H
#define FST_SAMPLING_BPF_H

#include "threads.bpf.h"

static __always_inline enum fst_verdict judge(const struct thread *thread)
{
	if (!thread || !thread->stack.open)
		return FST_SAMPLE_OUTSIDE;
	return thread->busy ? FST_SAMPLE_IN_PROBE : FST_SAMPLE_KEPT;
}

/* Looks at the current task, and at this CPU's interrupt levels but for one. */
static __always_inline enum fst_verdict judge_cpu(enum fst_level but)
{
	enum fst_verdict verdict = judge(find_thread(bpf_get_current_task()));

	for (__u32 level = FST_LEVEL_SOFTIRQ; config.in_kernel && level < FST_NR_LEVELS; level++) {
		__u64 key = fst_interrupt_key(bpf_get_smp_processor_id(), level);

		if (verdict == FST_SAMPLE_OUTSIDE && level != but)
			verdict = judge(find_thread(key));
	}
	return verdict;
}

/* These programs never nest on a CPU, so a plain increment is safe. */
static __always_inline int pass_if_kept(enum fst_verdict verdict)
{
	struct fst_cpu *cpu = this_cpu();

	if (cpu && verdict < FST_NR_VERDICTS)
		cpu->samples[verdict]++;
	return verdict == FST_SAMPLE_KEPT;
}

/* For clocks and hardware events. Calls at their interrupt's own level are only its delivery. */
SEC("perf_event")
int on_interrupt_sample(void *sample)
{
	enum fst_verdict verdict = judge_cpu(current_level());

	use_task_stack(sample);
	/* A probed instruction is stepped in a page of the kernel's, which has no symbols. */
	if (verdict == FST_SAMPLE_KEPT && bpf_get_current_task_btf()->utask->active_uprobe)
		verdict = FST_SAMPLE_IN_PROBE;
	return pass_if_kept(verdict);
}

/* For events that the code itself raises, such as page faults. */
SEC("perf_event")
int on_software_sample(void *sample)
{
	use_task_stack(sample);
	return pass_if_kept(judge_cpu(FST_LEVEL_TASK));
}

#endif
