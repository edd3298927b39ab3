/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --by and --where for functions. Each call's frame has its own block, so a nested call is counted
 * under its own key, while the cost goes to the outermost call's. A call whose key or filter needs
 * its return is counted only when it ends, so that no total ever falls.
 */
#ifndef FST_KEYS_CALLS_BPF_H
#define FST_KEYS_CALLS_BPF_H

#include "../calls.bpf.h"
#include "strings.bpf.h"

DEFINE_SHARED_ARRAY(key_programs, struct fst_key_program); /* entry 0 is never used */

/* Only the registers' own frame holds them, so they are copied for the functions below. */
static __always_inline void note_registers(struct thread *thread, const struct user_registers *regs,
					   __u64 frame_address)
{
	bpf_probe_read_kernel(thread->keys.registers, sizeof(*regs), regs);
	thread->keys.registers[FST_FRAME_REGISTER] = frame_address;
}

static __always_inline __u64 key_register(const struct thread *thread, __u64 number)
{
	barrier_var(number);
	return number < FST_KEY_REGISTERS ? thread->keys.registers[number] : 0;
}

VERIFIED_ONCE read_operand(struct thread *thread, __u32 number, __u64 i)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	const struct fst_operand *operand;
	__u64 value = 0, size, address;

	if (!config.has_keys || !thread || !program || i >= FST_MAX_OPERANDS)
		return 0;
	operand = &program->operands[i];
	size = operand->size;
	barrier_var(size);
	address = key_register(thread, operand->base);
	if (operand->kind == FST_OPERAND_REGISTER)
		value = address + operand->value;
	else if (operand->kind == FST_OPERAND_CONSTANT)
		value = operand->value;
	else if (operand->kind != FST_OPERAND_MEMORY || size > sizeof(value) ||
		 bpf_probe_read_user(&value, size,
				     (void *)address + operand->value +
					     key_register(thread, operand->index) * operand->scale))
		thread->keys.missing |= 1 << i;
	thread->keys.values[i] = value;
	return 0;
}

/* A comparison with a value that is missing is false, as it was written. */
VERIFIED_ONCE make_test(struct thread *thread, __u32 number, __u64 i)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	const struct fst_test *test;
	__u32 holds, operand;

	if (!config.has_keys || !thread || !program || i >= FST_MAX_TESTS)
		return 0;
	test = &program->filter.tests[i];
	operand = fst_field__operand(&test->field);
	if (thread->keys.missing >> operand & 1) {
		thread->keys.unknown_tests |= 1 << i;
		holds = test->is_negated;
	} else if (test->comparison == FST_MATCHES) {
		holds = string_matches(test, address_of(thread->keys.values));
	} else {
		holds = fst_test__holds(
			test, fst_field__extend(&test->field, thread->keys.values[operand]));
	}
	thread->keys.call.held &= ~(1 << i);
	thread->keys.call.held |= (holds & 1) << i;
	return 0;
}

VERIFIED_ONCE walk_filter(__u32 number, __u32 held, __u32 unknown)
{
	struct fst_key_program *program = array_entry(key_programs, number);

	return config.has_keys && program ? fst_filter__walk(&program->filter, held, unknown) :
					    FST_REJECT;
}

/* The number under which the prefixes map has the whole string, or 0 if there is no room. */
VERIFIED_ONCE string_number(const struct fst_field *field, __u64 record)
{
	struct fst_block_key text = {};
	struct string string = {};

	if (!config.reads_strings)
		return 0;
	find_string(field, record, &string);
	if (!read_text_key(&string, &text))
		atomic_add(counts.unreadable_strings, 1);
	return text.kind == FST_KEY_TEXT ? prefix_number(&text) : 0;
}

VERIFIED_ONCE make_key(struct thread *thread, __u32 number, __u64 i)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	const struct fst_field *field;
	struct fst_block_key *key;
	__u64 value;

	if (!config.has_keys || !thread || !program || i >= FST_MAX_KEYS)
		return 0;
	key = &thread->block_id.key;
	field = &program->keys[i];
	value = thread->keys.values[fst_field__operand(field)];
	if (thread->keys.missing >> fst_field__operand(field) & 1) {
		key->missing |= 1 << i;
	} else if (field->kind < FST_FIELD_FIRST_STRING) {
		key->values[i] = fst_field__key(field, program->formats[i], value);
	} else if (value) {
		key->values[i] = (__u32)string_number(field, address_of(thread->keys.values));
		if (!key->values[i])
			key->kind = FST_KEY_NO_ROOM;
	}
	return 0;
}

/* The same for a process and those that it forks, whose addresses mean the same. */
static __always_inline __u32 current_layout(void)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;

	return (mm->start_stack ^ mm->end_code << 16) * 0x61c8864680b583ebULL >> 32;
}

/* Returns what the filter says so far. Unless that is FST_REJECT, fills in thread->block_id. */
VERIFIED_ONCE examine(struct thread *thread, __u32 number)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	int verdict;

	if (!config.has_keys || !thread || !program)
		return FST_REJECT;
	thread->keys.missing = thread->keys.unknown_tests = thread->keys.call.held = 0;
	for (__u64 i = 0; i < FST_MAX_OPERANDS && i < program->nr_operands; i++)
		read_operand(thread, number, i);
	for (__u64 i = 0; i < FST_MAX_TESTS && i < program->filter.nr_tests; i++)
		make_test(thread, number, i);
	verdict = walk_filter(number, thread->keys.call.held, program->exit_tests);
	if (verdict == FST_REJECT) {
		if (thread->keys.unknown_tests &&
		    walk_filter(number, thread->keys.call.held, thread->keys.unknown_tests) ==
			    FST_UNDECIDED)
			atomic_add(counts.untested, 1);
		return verdict;
	}
	if (program->nr_keys)
		thread->block_id.key.kind = FST_KEY_VALUES;
	for (__u64 i = 0; i < FST_MAX_KEYS && i < program->nr_keys; i++)
		make_key(thread, number, i);
	if (program->has_user_caller)
		thread->block_id.layout = current_layout();
	return verdict;
}

static __always_inline void clear_block_key(struct thread *thread)
{
	thread->block_id.key = (struct fst_block_key){};
	thread->block_id.layout = 0;
}

/* Turns thread->block_id into the block of the call that is about to begin. */
VERIFIED_ONCE choose_keyed_block(struct thread *thread, __u32 context)
{
	struct frame_keys *call;

	if (!config.has_keys || !thread)
		return 0;
	call = &thread->keys.call;
	call->is_keyed = true;
	/* A call that will be turned away must not use up a block. */
	call->block = is_in_scope(thread) ? choose_block(thread, context) : plain_block(context);
	thread->keys.counted_in = call->counts_at_end ? NO_BLOCK : call->block;
	clear_block_key(thread);
	return 0;
}

/* Comes before frames_enter(), after note_registers(). end_keyed_entry() must follow. */
VERIFIED_ONCE begin_keyed_entry(struct thread *thread, __u32 context, __u32 number)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	struct frame_keys *call;
	int verdict;

	if (!config.has_keys || !thread || !program)
		return 0;
	call = &thread->keys.call;
	verdict = examine(thread, number);
	thread->keys.is_rejected = verdict == FST_REJECT;
	if (verdict == FST_REJECT)
		return 0;
	call->counts_at_end = verdict == FST_UNDECIDED || program->exit_keys;
	call->is_untested =
		verdict == FST_UNDECIDED && walk_filter(number, call->held, 0) == FST_REJECT;
	return choose_keyed_block(thread, context);
}

static __always_inline void end_keyed_entry(struct thread *thread)
{
	thread->keys.call = (struct frame_keys){};
	thread->keys.is_rejected = false;
}

static __always_inline __u64 exit_value(const struct thread *thread,
					const struct fst_key_program *program,
					const struct fst_field *field)
{
	return program->operands[fst_field__operand(field)].kind == FST_OPERAND_RESULT ?
		       thread->keys.result :
		       thread->keys.return_ip;
}

/* Returns the test's bit, if it holds. */
VERIFIED_ONCE test_result(struct thread *thread, __u32 number, __u64 i)
{
	struct fst_key_program *program = array_entry(key_programs, number);
	const struct fst_test *test;

	if (!config.has_results || !thread || !program || i >= FST_MAX_TESTS)
		return 0;
	test = &program->filter.tests[i];
	return fst_test__holds(test, fst_field__extend(&test->field, thread->keys.result)) << i;
}

VERIFIED_ONCE add_result_to_key(struct thread *thread, __u32 number, __u64 i)
{
	struct fst_key_program *program = array_entry(key_programs, number);

	if (!config.has_results || !thread || !program || i >= FST_MAX_KEYS ||
	    !(program->exit_keys >> i & 1))
		return 0;
	thread->block_id.key.missing &= ~(1 << i);
	thread->block_id.key.values[i] =
		fst_field__key(&program->keys[i], program->formats[i],
			       exit_value(thread, program, &program->keys[i]));
	return 0;
}

/* Moves a call that is returning from the block for no return value to its own. */
VERIFIED_ONCE take_result(struct thread *thread, struct frame *frame)
{
	struct fst_context_config *context;
	struct fst_key_program *program;
	struct fst_accumulator *block;
	__u32 held = 0;
	int index;

	if (!config.has_results || !thread || !frame || !frame->keys.counts_at_end)
		return 0;
	context = array_entry(contexts, frame->context);
	program = context ? array_entry(key_programs, context->keys) : NULL;
	block = array_entry(blocks, frame->keys.block);
	if (!program || !block)
		return 0;
	/* The lookup is no part of the call. */
	clock_read(thread);
	for (__u64 i = 0; i < FST_MAX_TESTS && i < program->filter.nr_tests; i++)
		held |= test_result(thread, context->keys, i);
	held = (held & program->exit_tests) | (frame->keys.held & ~program->exit_tests);
	frame->keys.is_untested = false;
	if (walk_filter(context->keys, held, 0) != FST_ACCEPT) {
		frame->keys.block = NO_BLOCK;
		return 0;
	}
	if (!program->exit_keys || frame->keys.block < config.first_keyed_block)
		return 0;
	thread->block_id = block->id;
	for (__u64 i = 0; i < FST_MAX_KEYS; i++)
		add_result_to_key(thread, context->keys, i);
	index = keyed_block(thread);
	frame->keys.block = index < 0 ? plain_block(frame->context) : (__u32)index;
	clear_block_key(thread);
	return 0;
}

/* Comes before call_end(), which counts in the record's block. */
VERIFIED_ONCE end_keyed_call(struct thread *thread, struct frame *frame)
{
	struct record *record;

	if (!config.has_keys || !thread || !frame || !frame->keys.is_keyed)
		return 0;
	if (frame->keys.counts_at_end)
		atomic_add(counts.uncounted, -1);
	if (frame->keys.is_untested)
		atomic_add(counts.untested, 1);
	record = find_record(&thread->stack, frame->context);
	if (!record)
		return 0;
	record->block = frame->keys.is_untested ? NO_BLOCK : frame->keys.block;
	if (frame->keys.counts_at_end) {
		tally(record->block, FST_CALLS, 1);
		tally(record->block, FST_CALLS_OUTERMOST, record->depth == 1);
	}
	return 0;
}

#endif
