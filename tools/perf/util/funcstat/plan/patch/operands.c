// SPDX-License-Identifier: GPL-2.0
/* The hooks read only what their thunks have saved, and the return address: none of it can fault. */
#include "funcstat/base/array.h"
#include "funcstat/plan/keys/keys.h"
#include "funcstat/plan/patch/patch.h"

bool fst_operand__hook_offset(const struct fst_operand *operand, __s64 *offset)
{
	static const struct {
		uint8_t place;
		int16_t offset;
	} saved[] = FST_HOOK_SAVED_REGISTERS;
	__typeof__(&*saved) found = fst_array__find_in(it, saved, it->place == operand->base);

	if (operand->kind == FST_OPERAND_REGISTER && !operand->value && found) {
		*offset = found->offset;
		return true;
	}
	if (operand->kind != FST_OPERAND_MEMORY || operand->base != FST_FRAME_REGISTER ||
	    operand->value >= 0 || operand->value != -FST_RETURN_ADDRESS_SIZE)
		return false;
	*offset = 0;
	return true;
}

const char *fst_key_program__why_needs_uprobes(const struct fst_key_program *program)
{
	__s64 offset;

	if (fst_key_program__reads_strings(program))
		return "only BPF can read a string without the risk of a fault";
	fst_array__for_each(operand, program->operands, program->nr_operands) {
		if (operand->kind == FST_OPERAND_UNKNOWN)
			return "one of its clones lacks a value for --by or --where";
		if (operand->kind == FST_OPERAND_CONSTANT || operand->kind == FST_OPERAND_RESULT ||
		    fst_operand__hook_offset(operand, &offset))
			continue;
		return operand->kind == FST_OPERAND_REGISTER ?
			       "patches read only the argument registers, and a copy has its argument elsewhere" :
			       "only BPF can read an argument on the stack without the risk of a fault";
	}
	return NULL;
}

const char *fst_context__why_keys_need_uprobes(const struct fst_context *context,
					       const struct fst_keys *keys)
{
	const char *why = NULL;

	for (size_t i = 0; !why && context->key_programs && i < context->function->nr_bodies; i++)
		why = fst_key_program__why_needs_uprobes(&keys->programs[context->key_programs[i]]);
	return why;
}
