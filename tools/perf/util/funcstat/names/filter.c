// SPDX-License-Identifier: GPL-2.0
/* An expression becomes a list of tests, each of which names the next if it holds and if it fails. */
#include "funcstat/names/filter.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"

#define MAX_NESTING 64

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

int fst_filter_parser__complain(const struct fst_filter_parser *parser, const char *problem)
{
	if (!*parser->at)
		return fst_error(-EINVAL, "%s '%s': %s, at the end", parser->option, parser->text,
				 problem);
	return fst_error(-EINVAL, "%s '%s': %s, at '%s'", parser->option, parser->text, problem,
			 parser->at);
}

static void skip_spaces(struct fst_filter_parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

bool fst_filter_parser__take(struct fst_filter_parser *parser, const char *token)
{
	skip_spaces(parser);
	if (strncmp(parser->at, token, strlen(token)))
		return false;
	parser->at += strlen(token);
	return true;
}

size_t fst_filter__word_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

int fst_filter_parser__field(struct fst_filter_parser *parser, struct fst_field *field)
{
	char name[128];
	size_t length;

	skip_spaces(parser);
	length = fst_filter__word_length(parser->at);
	if (!length)
		return fst_filter_parser__complain(parser, "expected the name of a field");
	snprintf(name, sizeof(name), "%.*s", (int)length, parser->at);
	parser->at += length;
	return parser->read_field(parser, name, field);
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

static int parse_string(struct fst_filter_parser *parser, struct fst_test *test, bool *negated)
{
	bool quoted = *parser->at == '"' || *parser->at == '\'';
	bool is_glob = test->comparison == FST_MATCHES;
	const char *start = parser->at + quoted;
	const char *end = quoted ? strchr(start, *parser->at) : start + strcspn(start, " \t\n()&|");
	struct fst_pattern *pattern;

	if (!is_glob && test->comparison != FST_EQUAL)
		return fst_filter_parser__complain(parser, "strings are compared with ==, != or ~");
	if (!end)
		return fst_filter_parser__complain(parser, "the quote is not closed");
	if (!quoted && end == start)
		return fst_filter_parser__complain(parser, "expected a string");
	if (is_glob && start < end && *start == '!') {
		*negated = true;
		start++;
	}
	test->comparison = FST_MATCHES;
	test->value = *parser->nr_patterns;
	pattern = fst_array__push(*parser->patterns, *parser->nr_patterns);
	if (!pattern)
		return -ENOMEM;
	if (!compile_pattern(pattern, start, end, is_glob))
		return fst_filter_parser__complain(parser,
						   "the string is longer than 255 characters");
	parser->at = end + quoted;
	return 0;
}

static int parse_number(struct fst_filter_parser *parser, struct fst_test *test)
{
	struct fst_field other = test->field;
	bool negative = *parser->at == '-';
	uint64_t value;
	char *end;

	if (test->comparison == FST_MATCHES)
		return fst_filter_parser__complain(parser,
						   "~ is for strings, and this field is a number");
	if (!strncmp(parser->at, "CPUS", 4))
		return fst_filter_parser__complain(
			parser, "lists of CPUs are not supported; use -C, or < and >");
	if (!isdigit((unsigned char)parser->at[negative]))
		return fst_filter_parser__complain(parser, "expected a number");
	errno = 0;
	value = negative ? (uint64_t)strtoll(parser->at, &end, 0) : strtoull(parser->at, &end, 0);
	if (isalnum((unsigned char)*end))
		return fst_filter_parser__complain(parser, "expected a number");

	/* -1 and 0xffffffff are the same int. */
	other.is_signed = negative;
	if (errno || fst_field__extend(&other, value) != value)
		return fst_filter_parser__complain(parser, "the number does not fit in the field");
	test->value = fst_field__extend(&test->field, value);
	parser->at = end;
	return 0;
}

static int parse_test(struct fst_filter_parser *parser, struct exits *exits)
{
	struct fst_filter *filter = parser->filter;
	const struct operator_name *found;
	struct fst_test *test;
	bool negated;
	int err;

	if (filter->nr_tests == FST_MAX_TESTS)
		return fst_filter_parser__complain(parser, "more than 32 comparisons");
	test = &filter->tests[filter->nr_tests];
	err = fst_filter_parser__field(parser, &test->field);
	if (err)
		return err;
	found = fst_array__find_in(known, operators, fst_filter_parser__take(parser, known->text));
	if (!found)
		return fst_filter_parser__complain(parser, "expected one of == != < <= > >= & ~");
	test->comparison = found->comparison;
	negated = found->negated;

	skip_spaces(parser);
	if (fst_field__is_pointer(&test->field) && isdigit((unsigned char)*parser->at) &&
	    test->comparison != FST_MATCHES)
		test->field.kind = FST_FIELD_NUMBER;
	err = test->field.kind >= FST_FIELD_FIRST_STRING ? parse_string(parser, test, &negated) :
							   parse_number(parser, test);
	test->is_negated = negated;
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

static int parse_chain(struct fst_filter_parser *parser, bool is_and, struct exits *exits);

static int parse_operand(struct fst_filter_parser *parser, struct exits *exits)
{
	bool negated = false;
	int err;

	while (fst_filter_parser__take(parser, "!"))
		negated = !negated;
	if (!fst_filter_parser__take(parser, "(")) {
		err = parse_test(parser, exits);
	} else if (++parser->nesting > MAX_NESTING) {
		err = fst_filter_parser__complain(parser, "too many parentheses");
	} else {
		err = parse_chain(parser, false, exits);
		if (!err && !fst_filter_parser__take(parser, ")"))
			err = fst_filter_parser__complain(parser, "expected &&, || or )");
		parser->nesting--;
	}
	if (!err && negated)
		*exits = (struct exits){ { exits->when[true], exits->when[false] } };
	return err;
}

/* A && B goes on to B when A holds, and A || B when it fails. The other branches leave. */
static int parse_chain(struct fst_filter_parser *parser, bool is_and, struct exits *exits)
{
	struct fst_filter *filter = parser->filter;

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
	} while (fst_filter_parser__take(parser, is_and ? "&&" : "||"));
	return 0;
}

int fst_filter_parser__compile(struct fst_filter_parser *parser, struct fst_filter *filter,
			       struct fst_pattern **patterns, size_t *nr_patterns)
{
	struct exits exits;
	int err;

	parser->filter = filter;
	parser->patterns = patterns;
	parser->nr_patterns = nr_patterns;
	err = parse_chain(parser, false, &exits);
	if (err)
		return err;
	if (*parser->at)
		return fst_filter_parser__complain(parser, "expected && or ||");
	lead_to(filter, exits.when[true], FST_ACCEPT);
	lead_to(filter, exits.when[false], FST_REJECT);
	return 0;
}
