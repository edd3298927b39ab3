// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/patch/keys.h"

#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/keys.h"
#include "funcstat/plan/keys/keys.h"

size_t fst_hook_keys__nr_programs(const struct fst_patch_plan *plan)
{
	return plan->keys ? plan->keys->nr_programs + 1 : 0;
}

void fst_hook_keys__write_programs(struct fst_key_program *to, const struct fst_patch_plan *plan)
{
	size_t nr = plan->keys->nr_programs;

	for (size_t i = 0; i < nr; i++) {
		to[i] = plan->keys->programs[i];
		/* A function with any other operand has no patches. */
		fst_array__for_each(operand, to[i].operands, to[i].nr_operands) {
			if (fst_operand__hook_offset(operand, &operand->value))
				operand->kind = FST_OPERAND_REGISTER;
		}
	}
	/* It does the work of a real one, but always finds the same key. */
	to[nr] = to[nr - 1];
	to[nr].is_stub = true;
	fst_array__for_each(operand, to[nr].operands, to[nr].nr_operands)
		*operand = (struct fst_operand){ .kind = FST_OPERAND_CONSTANT };
}

static void *at(const struct fst_hook_memory *memory, __u32 offset)
{
	return fst_hook_memory__at(memory, offset & -FST_ARENA_UNIT);
}

struct fst_keyed_walk fst_keyed_walk__begin(const struct fst_hook_memory *memory,
					    const struct fst_hook_state *state)
{
	__u32 offset = memory->runtime->config.nr_key_programs ? state->key_table : 0;
	const struct fst_key_table *table = at(memory, offset);
	__u32 nr = offset ? __atomic_load_n(&table->nr, __ATOMIC_ACQUIRE) : 0;

	return (struct fst_keyed_walk){ memory, table->first, MIN(nr, 2 * FST_MAX_KEYED_BLOCKS) };
}

struct fst_keyed_record *fst_keyed_walk__next(struct fst_keyed_walk *walk)
{
	struct fst_keyed_record *record = at(walk->memory, walk->next);

	if (!walk->nr_left || !walk->next)
		return NULL;
	walk->nr_left--;
	walk->next = record->next;
	return record;
}

void fst_hook_keys__forget(const struct fst_hook_memory *memory, const struct fst_hook_state *state)
{
	__u32 offset = memory->runtime->config.nr_key_programs ? state->key_table : 0;
	struct fst_key_table *table = at(memory, offset);

	if (!offset || !table->nr)
		return;
	memset(table->buckets, 0, sizeof(table->buckets));
	table->nr = 0;
	/* Another function may get the record, and this one would seem open whenever that is. */
	for (size_t i = 0; i < memory->runtime->config.nr_contexts; i++) {
		__u32 function = state->records[i];

		if (function)
			((struct fst_keyed_record *)at(memory, function))->outermost = 0;
	}
}

/* NULL for calibration's contexts, and for any that a target has made up. */
static const struct fst_key_program *program_of(const struct fst_plan *plan, size_t context)
{
	return context < plan->nr_contexts ? fst_plan__key_program(plan, &plan->contexts[context]) :
					     NULL;
}

void fst_keyed_record__settle(struct fst_keyed_record *record,
			      const struct fst_session_options *options)
{
	const struct fst_key_program *program = program_of(options->plan, record->key.context);
	struct fst_record_key *key = &record->key;
	__u64 *tallies = record->record.tallies;

	if (!program || !(key->kind & FST_RECORD_PENDING))
		return;
	tallies[FST_CALLS] -= MIN(tallies[FST_CALLS_RETURNED], tallies[FST_CALLS]);
	tallies[FST_CALLS_OUTERMOST] = tallies[FST_CALLS] && record->has_outermost;
	/* Even one that is left empty must be cleared. */
	tallies[FST_CALLS_RETURNED] = !tallies[FST_CALLS];
	if ((key->kind & FST_RECORD_UNDECIDED) &&
	    fst_filter__walk(&program->filter, key->held, 0) != FST_ACCEPT)
		key->kind |= FST_RECORD_LEFT_OUT;
	key->kind = (key->kind & ~FST_RECORD_PENDING) | FST_RECORD_SETTLED | FST_RECORD_NO_RESULT;
}

void fst_keyed_record__identify(const struct fst_keyed_record *record,
				const struct fst_session_options *options,
				const volatile struct fst_thread_totals *thread,
				struct fst_identity *id)
{
	const struct fst_key_program *program = program_of(options->plan, id->context);
	struct fst_raw_keys raw = { .tid = (pid_t)thread->tid, .time = thread->began_at };

	if (!program)
		return;
	if (record->key.kind & FST_RECORD_OVERFLOW) {
		*id = (struct fst_identity){ id->context, .cpu = -1, .tid = -1, .overflow = true };
		return;
	}
	memcpy(raw.values, record->key.values, sizeof(raw.values));
	raw.missing = record->key.kind & FST_RECORD_NO_RESULT ? program->exit_keys : 0;
	fst_identity__set_keys(id, options, &raw);
}
