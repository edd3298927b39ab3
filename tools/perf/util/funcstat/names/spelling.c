// SPDX-License-Identifier: GPL-2.0
/* The ways in which people's spelling of a name differs from the demangler's. */
#include <stdint.h>

#include "funcstat/base/array.h"
#include "funcstat/base/text.h"
#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

static bool starts_with_word(const char *text, const char *word)
{
	return fst_text__starts(text, word) && !fst_name__is_word_char(text[strlen(word)]);
}

/* Writes what a typedef at the start of a type stands for, and returns its length; or 0. */
static size_t write_typedef(const char *at, FILE *out)
{
	static const char *const typedefs[][2] = {
		{ "size_t", "unsigned long" },	   { "ssize_t", "long" },
		{ "ptrdiff_t", "long" },	   { "uintptr_t", "unsigned long" },
		{ "uint64_t", "unsigned long" },   { "int64_t", "long" },
		{ "uint32_t", "unsigned int" },	   { "int32_t", "int" },
		{ "uint16_t", "unsigned short" },  { "int16_t", "short" },
		{ "uint8_t", "unsigned char" },	   { "int8_t", "signed char" },
		{ "string", "std::basic_string" }, { "string_view", "std::basic_string_view" },
	};
	size_t prefix = fst_text__starts(at, "std::") ? strlen("std::") : 0;

	if (starts_with_word(at, "unsigned") &&
	    !fst_name__is_word_char(*skip_spaces(at + strlen("unsigned")))) {
		fputs("unsigned int", out);
		return strlen("unsigned");
	}
	for (size_t i = 0; i < FST_ARRAY_SIZE(typedefs); i++) {
		if (starts_with_word(at + prefix, typedefs[i][0])) {
			fputs(typedefs[i][1], out);
			return prefix + strlen(typedefs[i][0]);
		}
	}
	return 0;
}

char *fst_spelling__canonical(const char *name)
{
	uint64_t owed_const = 0; /* a bit for each level of brackets, the innermost lowest */
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	for (const char *at = name; *at;) {
		char c = *at++;

		if ((owed_const & 1) && strchr("*&,)>", c)) {
			fputs(" const", out);
			owed_const &= ~1ULL;
		}
		fputc(c, out);
		if (c == '(' || c == '<')
			owed_const <<= 1;
		else if (c == ')' || c == '>')
			owed_const >>= 1;
		if (!strchr("(<,", c))
			continue;
		at = skip_spaces(at);
		if (c == '(' && fst_text__starts(at, "void)"))
			at += strlen("void");
		if (starts_with_word(at, "const")) {
			owed_const |= 1;
			at = skip_spaces(at + strlen("const"));
		}
		at += write_typedef(at, out);
	}
	fclose(out);
	return text;
}

/* Whether the '<' at `at` belongs to the name of an operator. */
static bool is_operator_sign(const char *name, const char *at)
{
	size_t length = strlen("operator");

	at -= at > name && at[-1] == '<';
	return (size_t)(at - name) >= length && fst_text__starts(at - length, "operator");
}

/* go.shape.int is the code for int. Go 1.18 and 1.19 end it with its place in the list: int_0. */
static size_t shape_length(const char *given, const char *name, const char *at)
{
	size_t digits = *at == '_' ? strspn(at + 1, "0123456789") : 0;

	if (fst_text__starts(at, FST_GO_SHAPE) && !fst_text__starts(given, FST_GO_SHAPE))
		return strlen(FST_GO_SHAPE);
	if (digits && *given != '_' && (at[1 + digits] == ',' || at[1 + digits] == ']') &&
	    strstr(name, FST_GO_SHAPE))
		return 1 + digits;
	return 0;
}

/* The length of what may be left out at this point of a name, unless `given` has it too; or 0. */
static size_t optional_length(const char *given, const char *name, const char *at, bool is_go)
{
	static const char *const scopes[] = { "(anonymous namespace)::", "__cxx11::", "__1::" };
	const char *end;

	for (size_t i = 0; i < FST_ARRAY_SIZE(scopes); i++) {
		if (fst_text__starts(at, scopes[i]) && !fst_text__starts(given, scopes[i]))
			return strlen(scopes[i]);
	}
	if (is_go && shape_length(given, name, at))
		return shape_length(given, name, at);
	if (fst_text__starts(at, "::<") && !fst_text__starts(given, "::<"))
		return *given == '<' ? 2 : fst_name__skip_token(name, at + 2) - at;
	if ((*at == '[' && *given != '[' && (is_go || fst_text__starts(at, "[abi:"))) ||
	    (*at == '<' && *given != '<' && at > name && !is_operator_sign(name, at)))
		return fst_name__skip_token(name, at) - at;
	if (*given != '>' ||
	    !(fst_text__starts(at, ", std::allocator<") || fst_text__starts(at, ", std::less<") ||
	      fst_text__starts(at, ", std::char_traits<") || fst_text__starts(at, ", std::hash<") ||
	      fst_text__starts(at, ", std::default_delete<")))
		return 0;
	for (end = at; *end && *end != '>';)
		end = fst_name__skip_token(name, end);
	return end - at;
}

enum fst_match fst_spelling__compare(const char *given, const char *name, bool is_go)
{
	const char *at = name;

	for (;;) {
		size_t optional;

		given = skip_spaces(given);
		at = skip_spaces(at);
		if (is_go && *at == '[' && fst_text__starts(given, FST_GO_ANY_TYPES))
			given += strlen(FST_GO_ANY_TYPES);
		optional = optional_length(given, name, at, is_go);
		if (optional) {
			at += optional;
			continue;
		}
		if (!*given || *given != *at)
			break;
		given++;
		at++;
	}
	if (*given)
		return FST_MATCH_NONE;
	if (!*at)
		return FST_MATCH_FULLY;
	/* Go's name for the assembly behind a function; or qualifiers after the parameters. */
	if (is_go ? !strcmp(at, ".abi0") :
		    at > name + 1 && at[-1] == ' ' && at[-2] == ')' && !strpbrk(at, ":()"))
		return FST_MATCH_NEARLY;
	return FST_MATCH_NONE;
}

static void cut(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

void fst_spelling__simplify(char *name, bool is_go)
{
	for (char *at = name; *at;) {
		size_t optional = optional_length("", name, at, is_go);

		if (optional)
			cut(at, at + optional);
		else
			at++;
	}
}

bool fst_spelling__plain_method(char *name, bool is_go)
{
	char *open = is_go ? strstr(name, "(*") : *name == '<' ? name : NULL;
	char *end = open ? (char *)fst_name__skip_token(name, open) : NULL;
	char *type_end;

	if (!open || !*end)
		return false;
	type_end = open + 1;
	while (type_end < end - 1 && !fst_text__starts(type_end, " as "))
		type_end = (char *)fst_name__skip_token(name, type_end);
	if (type_end > end - 1)
		return false;
	cut(type_end, end);
	cut(open, open + (is_go ? 2 : 1));
	return true;
}
