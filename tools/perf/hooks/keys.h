/* SPDX-License-Identifier: GPL-2.0 */
/*
 * --by and --where, in the builds with HAS_KEYS; see bpf/keys/calls.bpf.h for the rules.
 *
 * A frame leads to the record of its call's key, which is counted and sampled like any other. The
 * function's own record only says which of them has the outermost call. A call that needs its return
 * value runs in a pending record, and is handed over to a settled one as it ends.
 */
#ifndef FST_HOOKS_KEYS_H
#define FST_HOOKS_KEYS_H

#include "calls.h"

#if HAS_KEYS

#define RECORD_SIZE sizeof(struct fst_keyed_record)
#define LONGEST_CHAIN 256

hot struct fst_keyed_record *keyed(__u32 offset)
{
	return at(offset);
}

hot const struct fst_key_program *key_program(__u32 number)
{
	return (const struct fst_key_program *)(base() + config.key_programs_offset) +
	       (number < config.nr_key_programs ? number : 0);
}

/* The record in state->records that a frame's belongs to. */
hot __u32 function_of(__u32 record)
{
	return record ? keyed(record)->function ?: record : 0;
}

hot bool is_open(__u32 function)
{
	__u32 outermost = keyed(function)->outermost;

	return outermost && keyed(outermost)->record.depth;
}

hot bool is_rejected(__u32 record)
{
	return keyed(record)->key.kind & FST_RECORD_LEFT_OUT;
}

hot bool is_pending(__u32 record)
{
	return keyed(record)->key.kind & FST_RECORD_PENDING;
}

/* Comes before the record's depth is raised. Only an outermost call is timed. */
hot void note_nesting(__u32 function, __u32 offset, bool is_outermost)
{
	struct fst_keyed_record *record = keyed(offset);

	if (record->record.depth)
		return;
	record->has_outermost = is_outermost;
	if (is_outermost)
		keyed(function)->outermost = offset;
	else
		record->record.weight = 0;
}

/* The thunks have saved the registers below `sp`. perf has put each one's place in `value`. */
hot __u64 read_field(const struct fst_key_program *program, const struct fst_field *field, __u64 sp)
{
	const struct fst_operand *operand = &program->operands[fst_field__operand(field)];

	return likely(operand->kind == FST_OPERAND_REGISTER) ? *(__u64 *)(sp + operand->value) :
							       (__u64)operand->value;
}

hot void clear_values(struct fst_record_key *key)
{
	for (int i = 0; i < FST_MAX_KEYS; i++)
		key->values[i] = 0;
}

hot void leave_out(struct fst_record_key *key)
{
	clear_values(key);
	key->held = 0;
	key->kind = (key->kind & FST_RECORD_SETTLED) | FST_RECORD_LEFT_OUT;
}

hot void filter_entry(struct fst_record_key *key, const struct fst_key_program *program, __u64 sp)
{
	__u32 held = 0;
	__u64 verdict;

	for (__u32 i = 0; i < program->filter.nr_tests; i++) {
		const struct fst_test *test = &program->filter.tests[i];
		__u64 value =
			fst_field__extend(&test->field, read_field(program, &test->field, sp));

		held |= (__u32)(program->exit_tests >> i & 1 ? test->is_negated :
							       fst_test__holds(test, value))
			<< i;
	}
	verdict = fst_filter__walk(&program->filter, held, program->exit_tests);
	if (verdict == FST_REJECT) {
		leave_out(key);
	} else if (verdict == FST_UNDECIDED) {
		key->kind = FST_RECORD_PENDING | FST_RECORD_UNDECIDED;
		key->held = held;
	}
}

hot void key_at_entry(struct fst_record_key *key, const struct fst_hook_site *site, __u64 sp)
{
	const struct fst_key_program *program = key_program(site->keys);

	clear_values(key);
	key->held = 0;
	key->context = site->context;
	key->kind = program->exit_keys ? FST_RECORD_PENDING : 0;
	for (__u32 i = 0; i < program->nr_keys; i++) {
		const struct fst_field *field = &program->keys[i];

		key->values[i] =
			fst_field__key(field, program->formats[i], read_field(program, field, sp));
	}
	if (program->filter.nr_tests)
		filter_entry(key, program, sp);
}

hot void key_at_end(struct fst_record_key *key, const struct fst_keyed_record *pending,
		    bool has_result, __u64 result)
{
	const struct fst_key_program *program = key_program(pending->program);
	__u32 held = pending->key.held, kind = pending->key.kind;

	for (int i = 0; i < FST_MAX_KEYS; i++)
		key->values[i] = pending->key.values[i];
	key->held = 0;
	key->context = pending->key.context;
	key->kind = FST_RECORD_SETTLED | (kind & FST_RECORD_OVERFLOW) |
		    (has_result ? 0 : FST_RECORD_NO_RESULT);
	for (__u32 i = 0; has_result && !(kind & FST_RECORD_OVERFLOW) && i < program->nr_keys;
	     i++) {
		if (program->exit_keys >> i & 1)
			key->values[i] =
				fst_field__key(&program->keys[i], program->formats[i], result);
	}
	if (!(kind & FST_RECORD_UNDECIDED))
		return;
	for (__u32 i = 0; has_result && i < program->filter.nr_tests; i++) {
		const struct fst_test *test = &program->filter.tests[i];

		if (program->exit_tests >> i & 1)
			held = (held & ~(1U << i)) |
			       (__u32)fst_test__holds(test, fst_field__extend(&test->field, result))
				       << i;
	}
	if (fst_filter__walk(&program->filter, held, 0) == FST_ACCEPT)
		return;
	leave_out(key);
	key->kind |= has_result ? 0 : FST_RECORD_NO_RESULT;
}

hot __u32 *bucket_for(const struct fst_hook_state *state, const struct fst_record_key *key)
{
	__u64 hash = key->held ^ (__u64)key->context << 32 ^ (__u64)key->kind << 48;

	for (int i = 0; i < FST_MAX_KEYS; i++)
		hash += key->values[i] * (0xc2b2ae3d27d4eb4f + 0x632be59bd9b4e01aULL * i);
	return &((struct fst_key_table *)at(state->key_table))
			->buckets[hash * 0x9e3779b97f4a7c15 >> (64 - FST_KEY_TABLE_BITS)];
}

/* Returns 0 if the key has no record yet. */
hot __u32 find_keyed(const struct fst_hook_state *state, const struct fst_record_key *key)
{
	__u32 offset = likely(state->key_table) ? *bucket_for(state, key) : 0;

	for (int i = 0; offset && i < LONGEST_CHAIN; i++, offset = keyed(offset)->next_in_bucket) {
		const struct fst_record_key *known = &keyed(offset)->key;
		__u64 difference = (known->held ^ key->held) | (known->context ^ key->context) |
				   (known->kind ^ key->kind);

		for (int j = 0; j < FST_MAX_KEYS; j++)
			difference |= known->values[j] ^ key->values[j];
		if (likely(!difference))
			return offset;
	}
	return 0;
}

/* One that an earlier thread left, or a new one. Half the arena is kept for all else. */
hot __u32 take_record(struct fst_key_table *table, bool has_values)
{
	__u32 *link = table->nr ? &keyed(table->last)->next : &table->first;

	if (has_values && table->nr >= FST_MAX_KEYED_BLOCKS)
		return 0;
	if (!*link && (!has_values || ONCE(arena->used) < config.arena_mask / 2))
		*link = allocate(RECORD_SIZE);
	return *link;
}

/* Returns 0 without memory. A key for which there is no room loses its values. */
static __attribute__((noinline)) __u32
add_keyed(struct fst_hook_state *state, struct fst_record_key *key, __u32 function, __u32 program)
{
	struct fst_keyed_record *record;
	struct fst_key_table *table;
	__u32 offset, *bucket;

	if (!state->key_table)
		state->key_table = allocate(sizeof(*table));
	if (!state->key_table)
		return 0;
	table = at(state->key_table);
	offset = take_record(table,
			     key_program(program)->nr_keys &&
				     !(key->kind & (FST_RECORD_LEFT_OUT | FST_RECORD_OVERFLOW)));
	if (!offset) {
		clear_values(key);
		key->kind |= FST_RECORD_OVERFLOW;
		offset = find_keyed(state, key);
		if (offset)
			return offset;
		offset = take_record(table, false);
	}
	if (!offset)
		return 0;
	record = keyed(offset);
	bucket = bucket_for(state, key);
	for (int i = 0; i < FST_MAX_KEYS; i++)
		record->key.values[i] = key->values[i];
	record->key.held = key->held;
	record->key.context = key->context;
	record->key.kind = key->kind;
	record->function = function;
	record->program = program;
	record->next_in_bucket = *bucket;
	/* perf may be reading the list, and a signal handler may jump out of here. */
	__atomic_store_n(&table->nr, table->nr + 1, __ATOMIC_RELEASE);
	table->last = offset;
	barrier();
	*bucket = offset;
	return offset;
}

/* The record for a call that begins, or 0 if it is new and may not or cannot be added. */
hot __u32 record_at_entry(struct fst_hook_state *state, const struct fst_hook_site *site,
			  __u32 function, __u64 sp, bool may_add)
{
	struct fst_record_key key;
	__u32 offset;

	if (!site->keys)
		return function;
	key_at_entry(&key, site, sp);
	offset = find_keyed(state, &key);
	if (unlikely(!offset) && may_add)
		offset = add_keyed(state, &key, function, site->keys);
	return offset && key_program(site->keys)->is_stub ? function : offset;
}

/* The same for a pending call that ends. */
hot __u32 record_at_end(struct fst_hook_state *state, __u32 pending, bool has_result, __u64 result,
			bool may_add)
{
	struct fst_record_key key;
	__u32 offset;

	key_at_end(&key, keyed(pending), has_result, result);
	offset = find_keyed(state, &key);
	if (unlikely(!offset) && may_add)
		offset = add_keyed(state, &key, keyed(pending)->function, keyed(pending)->program);
	return offset;
}

hot __u64 read_result(__u64 sp)
{
	return *(__u64 *)(sp + FST_HOOK_SAVED_RESULT);
}

/* Counts the innermost of a pending record's calls in a settled one. */
hot void count_settled(__u32 from, struct fst_record *settled)
{
	const struct fst_keyed_record *pending = keyed(from);

	settled->tallies[FST_CALLS]++;
	settled->tallies[FST_CALLS_OUTERMOST] +=
		pending->has_outermost & (pending->record.depth == 1);
	if (unlikely(pending->record.next_weight > settled->next_weight))
		settled->next_weight = pending->record.next_weight;
}

/* Hands an open call over, with its start. Returns the record in which it must now end. */
static __attribute__((noinline)) __u32 settle(struct fst_hook_state *state, __u32 from,
					      bool has_result)
{
	struct fst_record *pending = at(from), *settled;
	__u32 to = record_at_end(state, from, has_result, state->result, true);

	if (!to || !pending->depth) {
		count_in_arena(no_memory);
		return from;
	}
	settled = at(to);
	count_settled(from, settled);
	settled->depth = 1;
	settled->weight = pending->depth == 1 ? pending->weight : 0;
	if (settled->weight) {
		resume_call(settled, &pending->start);
		hand_over_counts(pending, settled);
	}
	pending->depth--;
	pending->tallies[FST_CALLS_RETURNED]++;
	return to;
}

#else
#define RECORD_SIZE sizeof(struct fst_record)
#define function_of(record) (record)
#define is_open(function) (((struct fst_record *)at(function))->depth != 0)
#define is_rejected(record) false
#define is_pending(record) false
#define note_nesting(function, offset, is_outermost) ((void)0)
#define record_at_entry(state, site, function, sp, may_add) ((void)(sp), (function))
#define record_at_end(state, pending, has_result, result, may_add) ((void)(result), 0)
#define read_result(sp) ((void)(sp), 0)
#define count_settled(from, settled) ((void)0)
#define settle(state, from, has_result) (from)
#endif

hot bool is_inlined_call(const struct fst_hook_frame *frame, __u32 function)
{
	return function_of(frame->record) == function && (frame->flags & FST_HOOK_INLINED);
}

#endif
