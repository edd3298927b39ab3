// SPDX-License-Identifier: GPL-2.0
/* The text is parsed once for each context. Its entries then differ only in their operands. */
#include "funcstat/plan/keys/keys.h"

#include <bpf/btf.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/names/filter.h"
#include "funcstat/plan/inline/copies.h"
#include "funcstat/plan/refusal.h"

struct compiler {
	struct fst_key_sources sources;
	struct fst_key_program program;
	struct fst_strings names; /* of its operands */
	struct fst_pattern *patterns;
	size_t nr_patterns;
	bool is_filter;
	uint8_t format; /* of the field that was read last */
};

static bool take_suffix(struct fst_filter_parser *parser, const char *suffix)
{
	size_t length = strlen(suffix);

	if (*parser->at != ':' || fst_filter__word_length(parser->at + 1) != length ||
	    strncmp(parser->at + 1, suffix, length))
		return false;
	parser->at += 1 + length;
	return true;
}

/* Those of perf probe. Returns false if there is none. */
static bool take_type(struct fst_filter_parser *parser, struct fst_type *type, bool *is_user)
{
	*is_user = take_suffix(parser, "ustring");
	if (*is_user || take_suffix(parser, "string")) {
		*type = (struct fst_type){ FST_TYPE_STRING, .size = sizeof(uint64_t) };
		return true;
	}
	for (const char *kind = "sux"; *kind; kind++) {
		for (unsigned int size = 0; size <= sizeof(uint64_t); size = 2 * size ?: 1) {
			char suffix[8];

			/* A letter alone keeps the size. */
			snprintf(suffix, sizeof(suffix), "%c%.0u", *kind, 8 * size);
			if (!take_suffix(parser, suffix))
				continue;
			*type = (struct fst_type){ *kind == 'x' ? FST_TYPE_POINTER :
								  FST_TYPE_INTEGER,
						   size		      ?:
							   type->size ?:
									sizeof(uint64_t),
						   .is_signed = *kind == 's' };
			return true;
		}
	}
	return false;
}

static int add_operand(struct compiler *compiler, struct fst_filter_parser *parser,
		       const char *name, struct fst_field *field)
{
	struct fst_strings *names = &compiler->names;
	size_t index = 0;

	if (fst_strings__add(names, "%s", name))
		return -ENOMEM;
	if (names->nr > FST_MAX_OPERANDS)
		return fst_error(-E2BIG,
				 "%s '%s': --by and --where can read %d values between them",
				 parser->option, parser->text, FST_MAX_OPERANDS);
	while (strcmp(names->items[index], name) != 0)
		index++;
	field->offset = index * sizeof(uint64_t);
	compiler->program.nr_operands = names->nr;
	return 0;
}

static int read_suffixes(struct compiler *compiler, struct fst_filter_parser *parser,
			 const char *name, struct fst_type *type, bool *is_user)
{
	const struct fst_function *function = compiler->sources.function;
	int err = 0;

	if (!take_type(parser, type, is_user) && !type->class) {
		*type = (struct fst_type){ FST_TYPE_INTEGER, sizeof(uint64_t), .is_signed = true };
		err = fst_strings__add(
			compiler->sources.notes,
			"%s has no known type, and is read as s64; for an int, write %s:s32", name,
			name);
	}
	if (type->class == FST_TYPE_STRING && function && !strcmp(name, "retval"))
		return fst_filter_parser__complain(parser,
						   "a string can be read only at the entry");
	compiler->format = type->class == FST_TYPE_POINTER ? FST_FORMAT_HEX : FST_FORMAT_PLAIN;
	if (!compiler->is_filter && type->class != FST_TYPE_STRING && take_suffix(parser, "log2"))
		compiler->format = FST_FORMAT_LOG2;
	if (*parser->at != ':')
		return err;
	return fst_filter_parser__complain(
		parser,
		"the types are s8 to s64, u8 to u64, x8 to x64, string and ustring; --by also takes log2 after a number");
}

static int read_field(struct fst_filter_parser *parser, const char *name, struct fst_field *field)
{
	struct compiler *compiler = parser->data;
	const struct fst_function *function = compiler->sources.function;
	bool is_caller = function && !strcmp(name, "caller"), is_user = false;
	struct fst_type type;
	uint32_t size;
	int err;

	if (is_caller && (compiler->is_filter || *parser->at == ':'))
		return fst_filter_parser__complain(parser,
						   "caller is only for --by, and takes no type");
	err = fst_key_sources__type(&compiler->sources, name, &type);
	size = type.size;
	compiler->format = FST_FORMAT_CALLER;
	if (!err && !is_caller)
		err = read_suffixes(compiler, parser, name, &type, &is_user);
	if (err)
		return err;
	*field = (struct fst_field){ .size = type.size,
				     .kind = FST_FIELD_NUMBER,
				     .is_signed = type.is_signed };
	if (type.class == FST_TYPE_STRING)
		field->kind = is_user || !function || function->object ? FST_FIELD_USER_POINTER :
									 FST_FIELD_ANY_POINTER;
	compiler->program.has_user_caller |= is_caller && function->object;
	err = add_operand(compiler, parser, name, field);
	if (!err)
		compiler->program.operands[fst_field__operand(field)].size = size;
	return err;
}

static int parse_keys(struct compiler *compiler, const char *by)
{
	struct fst_filter_parser parser = { "--by", by, by, read_field, .data = compiler };
	struct fst_key_program *program = &compiler->program;

	do {
		int err;

		if (program->nr_keys == FST_MAX_KEYS)
			return fst_error(-E2BIG, "--by '%s': it takes at most %d keys", by,
					 FST_MAX_KEYS);
		err = fst_filter_parser__field(&parser, &program->keys[program->nr_keys]);
		if (err)
			return err;
		program->formats[program->nr_keys++] = compiler->format;
	} while (fst_filter_parser__take(&parser, ","));
	return *parser.at ? fst_filter_parser__complain(&parser, "expected a comma") : 0;
}

static int parse(struct compiler *compiler, const char *by, const char *where)
{
	struct fst_filter_parser parser = { "--where", where, where, read_field, .data = compiler };
	int err = by ? parse_keys(compiler, by) : 0;

	compiler->is_filter = true;
	if (err || !where)
		return err;
	return fst_filter_parser__compile(&parser, &compiler->program.filter, &compiler->patterns,
					  &compiler->nr_patterns);
}

static bool needs_return(const struct fst_key_program *program, const struct fst_field *field)
{
	return program->operands[fst_field__operand(field)].kind >= FST_OPERAND_RESULT;
}

static int add_program(struct fst_keys *keys, struct fst_key_program *program, uint16_t *number)
{
	for (size_t i = 0; i < program->nr_keys; i++)
		program->exit_keys |= needs_return(program, &program->keys[i]) << i;
	for (size_t i = 0; i < program->filter.nr_tests; i++)
		program->exit_tests |=
			(uint32_t)needs_return(program, &program->filter.tests[i].field) << i;
	for (*number = 1; *number < keys->nr_programs; ++*number) {
		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is all zeros. */
		if (!memcmp(&keys->programs[*number], program, sizeof(*program)))
			return 0;
	}
	if (keys->nr_programs > FST_MAX_KEY_PROGRAMS)
		return fst_error(
			-E2BIG,
			"--by and --where differ in over %d places; measure fewer functions",
			FST_MAX_KEY_PROGRAMS);
	return fst_array__add(keys->programs, keys->nr_programs, *program);
}

static int add_entry(struct fst_keys *keys, const struct compiler *compiler, size_t nth,
		     uint16_t *number)
{
	struct fst_key_program program = compiler->program;
	int err = 0;

	for (size_t i = 0; !err && i < compiler->names.nr; i++)
		err = fst_key_sources__operand(&compiler->sources, nth, compiler->names.items[i],
					       &program.operands[i]);
	return err ?: add_program(keys, &program, number);
}

static int add_holder(struct fst_keys *keys, const struct fst_copy *copy,
		      struct fst_key_program *program, size_t operand)
{
	int64_t index = 0;

	if (fst_strings__add(&keys->holders, "%s", copy->holder))
		return -ENOMEM;
	while (strcmp(keys->holders.items[index], copy->holder) != 0)
		index++;
	program->operands[operand] = (struct fst_operand){ ~index, .kind = FST_OPERAND_CONSTANT };
	program->has_user_caller = false;
	fst_array__for_each(key, program->keys, program->nr_keys) {
		if (fst_field__operand(key) == operand)
			key->size = sizeof(uint64_t);
	}
	return 0;
}

int fst_keys__at_crossing(struct fst_keys *keys, const struct fst_context *context,
			  const struct fst_crossing *crossing, bool is_patch, uint16_t *number,
			  char **refusal)
{
	struct fst_key_program program;
	int err = 0;

	*number = 0;
	if (!context->key_programs || crossing->step < FST_STEP_BEGIN)
		return 0;
	program = keys->programs[context->key_programs[context->function->nr_bodies]];
	for (size_t i = 0; !err && i < context->key_names.nr; i++) {
		const char *name = context->key_names.items[i];
		struct fst_storage place;

		if (!strcmp(name, "caller")) {
			err = add_holder(keys, crossing->copy, &program, i);
			continue;
		}
		place = fst_crossing__argument(crossing, is_patch, name, &keys->cache);
		if (!place.kind)
			return fst_refuse(refusal,
					  "its %s is not known where the copy in %s begins: %s",
					  name, crossing->copy->place, place.why);
		program.operands[i] = fst_operand__at(context->function->object->arch, place,
						      program.operands[i].size);
	}
	return err ?: add_program(keys, &program, number);
}

/* The copies' own program has only the operands' sizes. Patches' crossings are not yet final. */
static int add_copies(struct fst_keys *keys, struct compiler *compiler, struct fst_context *context)
{
	struct fst_crossings *crossings = &context->copies->for_uprobes;
	int err =
		add_program(keys, &compiler->program, &context->key_programs[compiler->sources.nr]);

	err = err ?: fst_strings__add_all(&context->key_names, &compiler->names);
	fst_array__for_each(crossing, crossings->items, crossings->nr)
		err = err   ?:
			      fst_keys__at_crossing(keys, context, crossing, false, &crossing->keys,
						    compiler->sources.refusal);
	return err;
}

/* Each function has the same patterns, since it has the same text. */
static int keep_patterns(struct fst_keys *keys, struct compiler *compiler)
{
	struct fst_filter *filter = &compiler->program.filter;
	size_t first = compiler->sources.function ? 0 : keys->nr_patterns;
	int err = 0;

	for (size_t i = 0; i < filter->nr_tests; i++)
		filter->tests[i].value += filter->tests[i].comparison == FST_MATCHES ? first : 0;
	for (size_t i = keys->nr_patterns - first; !err && i < compiler->nr_patterns; i++)
		err = fst_array__add(keys->patterns, keys->nr_patterns, compiler->patterns[i]);
	return err;
}

static int read_signatures(struct fst_keys *keys, struct fst_key_sources *sources,
			   const struct fst_context *context, bool is_needed)
{
	const struct fst_function *function = context->function;
	int err = 0;

	sources->nr = function ? function->nr_bodies : context->pair->start.nr_points;
	sources->arch = !function	 ? context->pair->start.points->object->arch :
			function->object ? function->object->arch :
					   FST_ARCH_NATIVE;
	sources->signatures = calloc(sources->nr + 1, sizeof(*sources->signatures));
	if (!sources->signatures)
		return -ENOMEM;
	for (size_t i = 0; !err && is_needed && i < sources->nr; i++)
		err = function ? fst_signature__of_body(&sources->signatures[i], function, i,
							&keys->vmlinux) :
				 fst_signature__of_marker(&sources->signatures[i], sources->arch,
							  context->pair->start.points[i].arguments);
	return err;
}

static int compile(struct fst_keys *keys, struct compiler *compiler, struct fst_context *context,
		   const char *by, const char *where)
{
	struct fst_key_sources *sources = &compiler->sources;
	/* A library's DWARF can take a second to unpack. */
	int err = read_signatures(keys, sources, context,
				  where || !context->function || strcmp(by, "caller") != 0);

	err = err ?: parse(compiler, by, where) ?: keep_patterns(keys, compiler);
	if (err)
		return err;
	context->key_programs = calloc(sources->nr + 1, sizeof(*context->key_programs));
	if (!context->key_programs)
		return -ENOMEM;
	context->by = by;
	for (size_t i = 0; !err && i < sources->nr; i++)
		err = add_entry(keys, compiler, i, &context->key_programs[i]);
	return err || !context->copies ? err : add_copies(keys, compiler, context);
}

int fst_plan__add_keys(struct fst_plan *plan, struct fst_context *context, const char *by,
		       const char *where, char **refusal)
{
	struct compiler compiler = {
		.sources = { context->function, context->copies, .notes = &context->key_notes,
			     .warnings = &context->warnings, .refusal = refusal }
	};
	int err;

	if (!by && !where)
		return 0;
	if (!plan->keys) {
		plan->keys = calloc(1, sizeof(*plan->keys));
		if (!plan->keys || !fst_array__push(plan->keys->programs, plan->keys->nr_programs))
			return -ENOMEM;
	}
	err = compile(plan->keys, &compiler, context, by, where);
	for (size_t i = 0; compiler.sources.signatures && i < compiler.sources.nr; i++)
		fst_signature__exit(&compiler.sources.signatures[i]);
	free(compiler.sources.signatures);
	free(compiler.patterns);
	fst_strings__exit(&compiler.names);
	return err;
}

void fst_keys__delete(struct fst_keys *keys)
{
	if (!keys)
		return;
	btf__free(keys->vmlinux);
	fst_strings__exit(&keys->holders);
	free(keys->cache.text);
	free(keys->patterns);
	free(keys->programs);
	free(keys);
}

bool fst_key_program__reads_strings(const struct fst_key_program *program)
{
	return fst_array__find(key, program->keys, program->nr_keys,
			       key->kind >= FST_FIELD_FIRST_STRING) ||
	       fst_array__find(test, program->filter.tests, program->filter.nr_tests,
			       test->comparison == FST_MATCHES);
}
