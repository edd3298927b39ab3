// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's own filters cannot help: a BPF program runs before them. So an expression becomes a
 * list of tests, each of which names the next one to make if it holds and if it fails.
 */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <traceevent/event-parse.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/kernel/tracepoint.h"

#define MAX_NESTING 64

struct parser {
	struct fst_tracepoint *tracepoint;
	struct tep_event *format;
	const char *option;
	const char *text;
	const char *at;
	int nesting;
};

/* The branches that leave an expression and lead nowhere yet. Bit 2 * i + j is next[j] of test i. */
struct exits {
	uint64_t when[2];
};

static const struct operator_name {
	const char *text;
	enum fst_operator comparison;
	bool negated;
} operators[] = {
	{ "==", FST_EQUAL, false },  { "!=", FST_EQUAL, true },	      { "<=", FST_GREATER, true },
	{ ">=", FST_LESS, true },    { "<", FST_LESS, false },	      { ">", FST_GREATER, false },
	{ "~", FST_MATCHES, false }, { "&", FST_SHARES_BITS, false },
};

/* What the kernel's filters offer at every tracepoint. A real field of the same name wins. */
static const struct {
	const char *name;
	struct fst_field field;
} generic_fields[] = {
	{ "common_pid", { .kind = FST_FIELD_PID, .size = 4, .is_signed = true } },
	{ "common_cpu", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "cpu", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "CPU", { .kind = FST_FIELD_CPU, .size = 4, .is_signed = true } },
	{ "common_comm", { .kind = FST_FIELD_COMM } },
	{ "comm", { .kind = FST_FIELD_COMM } },
	{ "COMM", { .kind = FST_FIELD_COMM } },
};

static int complain(const struct parser *parser, const char *problem)
{
	if (!*parser->at)
		return fst_error(-EINVAL, "%s '%s': %s, at the end", parser->option, parser->text,
				 problem);
	return fst_error(-EINVAL, "%s '%s': %s, at '%s'", parser->option, parser->text, problem,
			 parser->at);
}

static void skip_spaces(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

static bool take(struct parser *parser, const char *token)
{
	skip_spaces(parser);
	if (strncmp(parser->at, token, strlen(token)))
		return false;
	parser->at += strlen(token);
	return true;
}

static int complain_of_field(const struct parser *parser, const char *name)
{
	fst_auto_strings names = {};
	fst_auto_text *list = NULL;

	for (struct tep_format_field *field = parser->format->format.fields; field;
	     field = field->next)
		fst_strings__add(&names, "%s", field->name);
	fst_strings__add(&names, "common_pid");
	fst_strings__add(&names, "cpu");
	fst_strings__add(&names, "comm");
	list = fst_strings__join(&names, ", ");
	return fst_error(-EINVAL, "%s: %s has no field '%s'; its fields are: %s", parser->option,
			 parser->tracepoint->text, name, list ?: "");
}

static bool is_one_of(const char *type, const char *const *types)
{
	if (!strncmp(type, "const ", 6))
		type += 6;
	for (; *types; types++) {
		if (!strcmp(type, *types))
			return true;
	}
	return false;
}

/* A system call's arguments are all recorded as unsigned registers, whatever their types. */
static void narrow_argument(const char *type, struct fst_field *field)
{
	static const char *const ints[] = { "int",   "pid_t", "clockid_t", "timer_t", "mqd_t",
					    "key_t", "__s32", "rwf_t",	   NULL };
	static const char *const unsigneds[] = { "unsigned int", "unsigned", "u32",	"__u32",
						 "uid_t",	 "gid_t",    "umode_t", NULL };
	static const char *const longs[] = { "long", "off_t", "loff_t", NULL };

	if (is_one_of(type, ints) || is_one_of(type, unsigneds))
		field->size = 4;
	if (is_one_of(type, ints) || is_one_of(type, longs))
		field->is_signed = true;
}

static int convert_field(const struct parser *parser, const struct tep_format_field *from,
			 struct fst_field *field)
{
	bool is_syscall = !strncmp(parser->tracepoint->text, "syscalls:", 9);
	bool is_array = from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);

	*field = (struct fst_field){ .offset = from->offset, .size = from->size };
	if (is_array && strstr(from->type, "char") && !strchr(from->type, '*')) {
		field->kind = strstr(from->type, "__rel_loc")  ? FST_FIELD_REL_LOC :
			      strstr(from->type, "__data_loc") ? FST_FIELD_DATA_LOC :
								 FST_FIELD_CHARS;
	} else if (is_array || from->size < 1 || from->size > 8) {
		return fst_error(-EINVAL, "%s: '%s' of %s is neither a number nor a string, but %s",
				 parser->option, from->name, parser->tracepoint->text, from->type);
	} else if (is_one_of(from->type, (const char *[]){ "char *", NULL })) {
		field->kind = is_syscall ? FST_FIELD_USER_POINTER : FST_FIELD_KERNEL_POINTER;
	} else {
		field->kind = FST_FIELD_NUMBER;
		field->is_signed = !!(from->flags & TEP_FIELD_IS_SIGNED);
		if (is_syscall)
			narrow_argument(from->type, field);
	}
	return 0;
}

static bool is_pointer(const struct fst_field *field)
{
	return field->kind == FST_FIELD_KERNEL_POINTER || field->kind == FST_FIELD_USER_POINTER;
}

static int find_field(const struct parser *parser, const char *name, struct fst_field *field)
{
	const struct tep_format_field *real = tep_find_field(parser->format, name);

	if (real)
		return convert_field(parser, real, field);
	for (size_t i = 0; i < FST_ARRAY_SIZE(generic_fields); i++) {
		if (!strcmp(name, generic_fields[i].name)) {
			*field = generic_fields[i].field;
			return 0;
		}
	}
	return complain_of_field(parser, name);
}

static int parse_field(struct parser *parser, struct fst_field *field)
{
	size_t length = 0;
	char name[128];
	int err;

	skip_spaces(parser);
	while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_')
		length++;
	if (!length)
		return complain(parser, "expected the name of a field");
	snprintf(name, sizeof(name), "%.*s", (int)length, parser->at);
	err = find_field(parser, name, field);
	if (err)
		return err;
	parser->at += length;
	if (is_pointer(field) && take(parser, ".ustring"))
		field->kind = FST_FIELD_USER_POINTER;
	if (!strncmp(parser->at, ".function", 9))
		return complain(parser,
				"comparing with a function is not supported; use its addresses");
	return 0;
}

static void set_position(struct fst_positions *positions, size_t position)
{
	positions->words[position / 64] |= 1ULL << (position % 64);
}

/* Takes [...] and returns what follows it, or NULL if it is not closed. */
static const char *compile_class(struct fst_pattern *pattern, size_t position, const char *at,
				 const char *end)
{
	bool members[256] = {};
	bool negated = ++at < end && *at == '!';
	const char *first = at += negated;

	while (at < end && (*at != ']' || at == first)) {
		unsigned char low = *at++, high = low;

		if (end - at >= 2 && at[0] == '-' && at[1] != ']') {
			high = at[1];
			at += 2;
		}
		for (int c = low; c <= high; c++)
			members[c] = true;
	}
	if (at == end)
		return NULL;
	for (int c = 0; c < 256; c++) {
		if (members[c] != negated)
			set_position(&pattern->advancing[c], position);
	}
	return at + 1;
}

static bool compile_pattern(struct fst_pattern *pattern, const char *at, const char *end,
			    bool is_glob)
{
	size_t position = 0;

	while (at < end) {
		const char *after_class;

		if (is_glob && *at == '*') {
			set_position(&pattern->staying, position);
			at++;
			continue;
		}
		if (position == FST_MAX_PATTERN)
			return false;
		if (is_glob && *at == '?') {
			for (int c = 0; c < 256; c++)
				set_position(&pattern->advancing[c], position);
			at++;
		} else if (is_glob && *at == '[' &&
			   (after_class = compile_class(pattern, position, at, end))) {
			at = after_class;
		} else {
			at += is_glob && *at == '\\' && at + 1 < end;
			set_position(&pattern->advancing[(unsigned char)*at++], position);
		}
		position++;
	}
	set_position(&pattern->final, position);
	return true;
}

static int parse_string(struct parser *parser, struct fst_test *test, bool *negated)
{
	struct fst_tracepoint *tracepoint = parser->tracepoint;
	bool quoted = *parser->at == '"' || *parser->at == '\'';
	bool is_glob = test->comparison == FST_MATCHES;
	const char *start = parser->at + quoted;
	const char *end = quoted ? strchr(start, *parser->at) : start + strcspn(start, " \t\n()&|");
	struct fst_pattern *pattern;

	if (!is_glob && test->comparison != FST_EQUAL)
		return complain(parser, "strings are compared with ==, != or ~");
	if (!end)
		return complain(parser, "the quote is not closed");
	if (!quoted && end == start)
		return complain(parser, "expected a string");
	if (is_glob && start < end && *start == '!') {
		*negated = true;
		start++;
	}
	test->comparison = FST_MATCHES;
	test->value = tracepoint->nr_patterns;
	pattern = fst_array__push(tracepoint->patterns, tracepoint->nr_patterns);
	if (!pattern)
		return -ENOMEM;
	if (!compile_pattern(pattern, start, end, is_glob))
		return complain(parser, "the string is longer than 255 characters");
	parser->at = end + quoted;
	return 0;
}

static int parse_number(struct parser *parser, struct fst_test *test)
{
	struct fst_field other = test->field;
	bool negative = *parser->at == '-';
	uint64_t value;
	char *end;

	if (test->comparison == FST_MATCHES)
		return complain(parser, "~ is for strings, and this field is a number");
	if (!strncmp(parser->at, "CPUS", 4))
		return complain(parser, "lists of CPUs are not supported; use -C, or < and >");
	if (!isdigit((unsigned char)parser->at[negative]))
		return complain(parser, "expected a number");
	errno = 0;
	value = negative ? (uint64_t)strtoll(parser->at, &end, 0) : strtoull(parser->at, &end, 0);
	if (isalnum((unsigned char)*end))
		return complain(parser, "expected a number");

	/* -1 and 0xffffffff are the same int. */
	other.is_signed = negative;
	if (errno || fst_field__extend(&other, value) != value)
		return complain(parser, "the number does not fit in the field");
	test->value = fst_field__extend(&test->field, value);
	parser->at = end;
	return 0;
}

static int parse_test(struct parser *parser, struct exits *exits)
{
	struct fst_filter *filter = &parser->tracepoint->filter;
	const struct operator_name *found;
	struct fst_test *test;
	bool negated;
	int err;

	if (filter->nr_tests == FST_MAX_TESTS)
		return complain(parser, "more than 32 comparisons");
	test = &filter->tests[filter->nr_tests];
	err = parse_field(parser, &test->field);
	if (err)
		return err;
	found = fst_array__find_in(known, operators, take(parser, known->text));
	if (!found)
		return complain(parser, "expected one of == != < <= > >= & ~");
	test->comparison = found->comparison;
	negated = found->negated;

	skip_spaces(parser);
	if (is_pointer(&test->field) && isdigit((unsigned char)*parser->at) &&
	    test->comparison != FST_MATCHES)
		test->field.kind = FST_FIELD_NUMBER;
	err = test->field.kind >= FST_FIELD_FIRST_STRING ? parse_string(parser, test, &negated) :
							   parse_number(parser, test);
	exits->when[negated] = 1ULL << (2 * filter->nr_tests);
	exits->when[!negated] = 2ULL << (2 * filter->nr_tests);
	filter->nr_tests++;
	return err;
}

static void lead_to(struct fst_filter *filter, uint64_t branches, unsigned int next)
{
	for (unsigned int bit = 0; bit < 2 * FST_MAX_TESTS; bit++) {
		if (branches >> bit & 1)
			filter->tests[bit / 2].next[bit % 2] = next;
	}
}

static int parse_chain(struct parser *parser, bool is_and, struct exits *exits);

static int parse_operand(struct parser *parser, struct exits *exits)
{
	bool negated = false;
	int err;

	while (take(parser, "!"))
		negated = !negated;
	if (!take(parser, "(")) {
		err = parse_test(parser, exits);
	} else if (++parser->nesting > MAX_NESTING) {
		err = complain(parser, "too many parentheses");
	} else {
		err = parse_chain(parser, false, exits);
		if (!err && !take(parser, ")"))
			err = complain(parser, "expected &&, || or )");
		parser->nesting--;
	}
	if (!err && negated)
		*exits = (struct exits){ { exits->when[true], exits->when[false] } };
	return err;
}

/* A && B goes on to B when A holds, and A || B when it fails. The other branches leave. */
static int parse_chain(struct parser *parser, bool is_and, struct exits *exits)
{
	struct fst_filter *filter = &parser->tracepoint->filter;

	*exits = (struct exits){};
	do {
		struct exits operand = {};
		int err;

		lead_to(filter, exits->when[is_and], filter->nr_tests);
		err = is_and ? parse_operand(parser, &operand) :
			       parse_chain(parser, true, &operand);
		if (err)
			return err;
		exits->when[is_and] = operand.when[is_and];
		exits->when[!is_and] |= operand.when[!is_and];
	} while (take(parser, is_and ? "&&" : "||"));
	return 0;
}

int fst_tracepoint__compile(struct fst_tracepoint *tracepoint, struct tep_event *format,
			    const char *by, const char *where)
{
	struct parser key = { tracepoint, format, "--by", by, by, 0 };
	struct parser parser = { tracepoint, format, "--where", where, where, 0 };
	int err = by ? parse_field(&key, &tracepoint->filter.key) : 0;
	struct exits exits;

	if (!err && by && *key.at)
		return complain(&key, "expected just one field");
	if (err || !where)
		return err;
	err = parse_chain(&parser, false, &exits);
	if (err)
		return err;
	if (*parser.at)
		return complain(&parser, "expected && or ||");
	lead_to(&tracepoint->filter, exits.when[true], FST_ACCEPT);
	lead_to(&tracepoint->filter, exits.when[false], FST_REJECT);
	return 0;
}
