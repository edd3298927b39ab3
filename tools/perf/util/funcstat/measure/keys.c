// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/keys.h"

#include "funcstat/base/array.h"
#include "funcstat/kernel/symbols.h"
#include "funcstat/names/name.h"
#include "funcstat/plan/keys/keys.h"

static struct fst_key text_key(const char *text)
{
	return fst_key__of_text(text, strlen(text));
}

static struct fst_key kernel_caller(const struct fst_function *function, uint64_t address)
{
	const struct fst_ksyms *ksyms = fst_kernel_function__of(function)->ksyms;
	size_t after = fst_array__bisect(it, ksyms->items, ksyms->nr, it->address < address);
	const struct fst_ksym *symbol = after ? &ksyms->items[after - 1] : NULL;

	/* The last symbol has no end, and code that was loaded since lies above it. */
	if (!symbol || !symbol->is_code || after == ksyms->nr)
		return (struct fst_key){ FST_KEY_HEX, .number = address };
	return fst_key__of_text(symbol->name, fst_name__parse(symbol->name, false).length);
}

static struct fst_key caller_key(const struct fst_session_options *options,
				 const struct fst_function *function,
				 const struct fst_raw_keys *raw, uint64_t address)
{
	const struct fst_strings *holders = &options->plan->keys->holders;

	if (!function->object)
		return kernel_caller(function, address);
	if (~address < holders->nr)
		return text_key(holders->items[~address]);
	if (!options->name_caller)
		return (struct fst_key){ FST_KEY_HEX, .number = address };
	return options->name_caller(options->caller_names, raw->tid, raw->time, address);
}

void fst_identity__set_keys(struct fst_identity *id, const struct fst_session_options *options,
			    const struct fst_raw_keys *raw)
{
	const struct fst_context *context = &options->plan->contexts[id->context];
	const struct fst_key_program *program = fst_plan__key_program(options->plan, context);

	for (size_t i = 0; program && i < program->nr_keys; i++) {
		const struct fst_field *field = &program->keys[i];
		struct fst_key *key = &id->keys[i];

		*key = (struct fst_key){ field->is_signed ? FST_KEY_SIGNED : FST_KEY_UNSIGNED,
					 .number = raw->values[i] };
		if (raw->missing >> i & 1)
			*key = text_key(program->exit_keys >> i & 1 ? "(no return)" :
								      "(unreadable)");
		else if (field->kind >= FST_FIELD_FIRST_STRING && !key->number)
			*key = text_key("(null)");
		else if (field->kind >= FST_FIELD_FIRST_STRING)
			key->kind = FST_KEY_VALUES;
		else if (program->formats[i] == FST_FORMAT_CALLER)
			*key = caller_key(options, context->function, raw, key->number);
		else if (program->formats[i] == FST_FORMAT_HEX)
			key->kind = FST_KEY_HEX;
		else if (program->formats[i] == FST_FORMAT_LOG2)
			key->kind = field->is_signed ? FST_KEY_SIGNED_LOG2 : FST_KEY_LOG2;
	}
}
