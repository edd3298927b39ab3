/* SPDX-License-Identifier: GPL-2.0 */
/* The program that user space runs through BPF_PROG_TEST_RUN, to end calls and to calibrate. */
#ifndef FST_CONTROL_BPF_H
#define FST_CONTROL_BPF_H

#include "tasks.bpf.h"

#define MAX_REPETITIONS 64

/* Runs on the CPU in question, since no other can read its counters. */
static __always_inline int freeze_cpu(void)
{
	freeze_if_in_call(find_thread(bpf_get_current_task()));
	for (__u32 level = FST_LEVEL_SOFTIRQ; level < FST_NR_LEVELS; level++)
		freeze_if_in_call(
			find_thread(fst_interrupt_key(bpf_get_smp_processor_id(), level)));
	return 0;
}

static __always_inline int finish_thread(__u64 key)
{
	struct thread *thread = find_thread(key);

	if (!thread)
		return 0;
	if (READ_ONCE(thread->busy) || !claim_thread(thread))
		return FST_TRY_AGAIN;
	stack_finish(thread, FST_CALLS_UNFINISHED);
	thread->frozen = false;
	release_thread(thread, key);
	return 0;
}

static __always_inline int finish_suspended(struct fst_place place)
{
	struct thread *thread = array_entry(spare_thread, 0);

	if (!thread)
		return 0;
	thread->frozen = true;
	hit_reset(thread);
	stack_resume(thread, &place);
	stack_finish(thread, FST_CALLS_UNFINISHED);
	return 0;
}

VERIFIED_ONCE calibrate_part(struct thread *thread, __u64 request)
{
	if (request == FST_CALIBRATE_GAUGE)
		return measure_drift();
	if (request == FST_CALIBRATE_STREAM)
		return stream_call(thread);
	if (request == FST_CALIBRATE_KEEP)
		return keep_call(thread, fst_rank__of(bpf_ktime_get_ns()));
	clock_freeze(thread);
	return clock_thaw(thread);
}

/* Calibration's way to cost the parts that it cannot time apart otherwise. */
static __always_inline int calibrate(__u64 request, __u64 argument)
{
	struct thread *thread = hit_begin(FST_LEVEL_TASK);
	int answer = 0;

	if (!thread)
		return 0;
	if (request == FST_CALIBRATE_BEGIN) {
		call_begin(thread, argument, false);
	} else if (request == FST_CALIBRATE_END) {
		call_end(thread, argument, 1, FST_CALLS_RETURNED, false);
	} else {
		for (__u64 i = 0; i < MAX_REPETITIONS && i < argument; i++)
			answer += calibrate_part(thread, request);
	}
	hit_release(thread);
	return answer;
}

SEC("?fst_deferred_prog")
int control(struct bpf_raw_tracepoint_args *call)
{
	__u64 request = call->args[0], first = call->args[1], second = call->args[2];

	use_task_stack(call);
	switch (request) {
	case FST_FREEZE_CPU:
		return freeze_cpu();
	case FST_FINISH_THREAD:
		return finish_thread(first);
	case FST_FINISH_SUSPENDED:
		return finish_suspended((struct fst_place){ first, second });
	default:
		return calibrate(request, first);
	}
}

#endif
