/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The programs on tracepoints. All are deferred: see measure/bpf/deferred-prog.h. The first
 * constant has the pairs that the tracepoint starts in its low half, and those that it stops in its
 * high half. The second is 0, or for a stub of calibration's, its context plus 1.
 */
#ifndef FST_TRACEPOINT_BPF_H
#define FST_TRACEPOINT_BPF_H

#include "functions.bpf.h"

/* Anything else would hide the hit from every perf event on the tracepoint, in any process. */
#define LET_OTHERS_SEE 1

DEFINE_SHARED_ARRAY(filters, struct fst_filter); /* by pair */

static __always_inline __u64 read_number(const struct fst_field *field, __u64 record)
{
	__u64 value = 0, size = field->size;

	if (field->kind == FST_FIELD_CPU)
		return bpf_get_smp_processor_id();
	if (field->kind == FST_FIELD_PID)
		return (__u32)bpf_get_current_pid_tgid();
	barrier_var(size);
	if (size <= sizeof(value))
		bpf_probe_read_kernel(&value, size, (void *)record + field->offset);
	return fst_field__extend(field, value);
}

/* Returns what comes after the test. */
VERIFIED_ONCE run_test(__u32 pair, __u64 index, __u64 record)
{
	struct fst_filter *filter = array_entry(filters, pair);
	struct fst_test *test;
	bool holds;

	if (!filter || index >= FST_MAX_TESTS)
		return FST_REJECT;
	test = &filter->tests[index];
	if (test->comparison == FST_MATCHES)
		holds = string_matches(test, record);
	else
		holds = fst_test__holds(test, read_number(&test->field, record));
	return holds ? test->next[true] : test->next[false];
}

/* Returns 0 if the pair's --where rejects the record. Otherwise fills in its --by, if it has one. */
VERIFIED_ONCE examine_record(__u32 pair, __u64 record, struct fst_block_key *key)
{
	struct fst_filter *filter = array_entry(filters, pair);
	struct string string = {};
	__u32 next = 0;

	if (!filter || !key)
		return 0;
	if (filter->nr_tests) {
		for (int i = 0; i < FST_MAX_TESTS && next < FST_MAX_TESTS; i++)
			next = run_test(pair, next, record);
		if (next != FST_ACCEPT)
			return 0;
	}

	if (filter->key.kind >= FST_FIELD_FIRST_STRING) {
		find_string(&filter->key, record, &string);
		if (!read_text_key(&string, key))
			atomic_add(counts.unreadable_strings, 1);
	} else if (filter->key.kind) {
		key->kind = filter->key.is_signed ? FST_KEY_SIGNED : FST_KEY_UNSIGNED;
		key->number = read_number(&filter->key, record);
	}
	return 1;
}

static __always_inline void stub_hit(__u32 context, bool starts, __u32 cost)
{
	struct thread *thread = kernel_state.stub_cost == cost ? hit_begin(current_level()) : NULL;

	if (!thread)
		return;
	if (starts)
		call_begin(thread, context, false);
	else
		call_end(thread, context, 1, FST_CALLS_RETURNED, false);
	hit_end(thread, cost);
}

/* Returns the thread, with its triggers set, or NULL if there is nothing more to do. */
static __always_inline struct thread *tracepoint_begin(__u32 cost, bool may_have_trapped)
{
	__u32 triggers = copy_constant(0), stub = copy_constant(1);
	struct thread *thread;

	if (stub) {
		stub_hit(stub - 1, triggers & 1, cost);
		return NULL;
	}
	if (switches.calibrating)
		return NULL;
	thread = hit_begin(may_have_trapped ? level_under_breakpoint() : current_level());
	if (thread)
		thread->triggers =
			(struct fst_triggers){ .starts = triggers, .stops = triggers >> 16 };
	return thread;
}

SEC("?fst_deferred_prog")
int on_raw_tracepoint(void *arguments)
{
	struct thread *thread = tracepoint_begin(FST_COST_RAW_TRACEPOINT, false);

	use_task_stack(arguments);
	if (thread)
		hit_end(thread, FST_COST_RAW_TRACEPOINT);
	return 0;
}

/* A kprobe or a uprobe that perf probe has made. */
SEC("?fst_deferred_prog")
int on_dynamic_probe(void *regs)
{
	struct thread *thread = tracepoint_begin(FST_COST_TRACEPOINT, true);

	use_task_stack(regs);
	if (thread)
		hit_end(thread, FST_COST_TRACEPOINT);
	return LET_OTHERS_SEE;
}

VERIFIED_ONCE trigger_with_record(struct thread *thread, __u32 pair, __u64 record)
{
	bool ignored;

	if (!thread)
		return 0;
	ignored = (thread->triggers.starts >> pair & 1) &&
		  !examine_record(pair, record, &thread->block_id.key);
	pair_trigger(thread, pair, ignored);
	thread->block_id.key = (struct fst_block_key){};
	return 0;
}

SEC("?fst_deferred_prog")
int on_tracepoint(void *record)
{
	struct thread *thread = tracepoint_begin(FST_COST_TRACEPOINT, false);
	__u32 number = copy_constant(0);

	use_task_stack(record);
	if (!thread)
		return LET_OTHERS_SEE;
	for (__u32 pair = 0; pair < FST_MAX_PAIRS; pair++) {
		if ((number | number >> 16) >> pair & 1)
			trigger_with_record(thread, pair, address_of(record));
	}
	thread->triggers = (struct fst_triggers){};
	hit_end(thread, FST_COST_TRACEPOINT);
	return LET_OTHERS_SEE;
}

#endif
