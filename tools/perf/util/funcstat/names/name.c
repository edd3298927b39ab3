// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "funcstat/base/array.h"
#include "funcstat/names/name.h"

#define OPERATOR "operator"

static bool is_word(const char *word, size_t length, const char *expected)
{
	return length == strlen(expected) && !strncmp(word, expected, length);
}

static bool is_suffix_word(const char *word, size_t length)
{
	static const char *const words[] = {
		"constprop",  "isra",  "part",	"llvm",	  "lto_priv", "cold", "specialized",
		"localalias", "clone", "ifunc", "__uniq", "__part",   "warm",
	};

	return fst_array__find_in(known, words, is_word(word, length, *known));
}

/* Takes one .WORD, .WORD.N or .N off the end. */
static bool strip_suffix(const char *symbol, bool is_go, struct fst_name *name)
{
	const char *end = symbol + name->length, *dot = memrchr(symbol, '.', name->length);
	bool numbered = dot && isdigit((unsigned char)dot[1]) &&
			strspn(dot + 1, "0123456789ABCDEF") == (size_t)(end - dot - 1);

	if (numbered) {
		end = dot;
		dot = memrchr(symbol, '.', end - symbol);
	}
	if (!dot || dot == symbol || !is_suffix_word(dot + 1, end - dot - 1)) {
		/* A nested function, or a static that was renamed: not the same code as another. */
		if (numbered && !is_go && end > symbol && (!dot || fst_name__is_mangled(symbol)))
			name->length = end - symbol;
		return false;
	}
	/* main.part and main.clone are ordinary Go names. */
	if (is_go && !numbered)
		return false;

	name->length = dot - symbol;
	if (is_word(dot + 1, end - dot - 1, "cold") || is_word(dot + 1, end - dot - 1, "warm") ||
	    is_word(dot + 1, end - dot - 1, "__part")) {
		name->is_cold = true;
		name->warm_length = name->length;
	} else {
		name->is_clone = true;
		name->is_part |= is_word(dot + 1, end - dot - 1, "part");
	}
	return true;
}

struct fst_name fst_name__parse(const char *symbol, bool is_go)
{
	struct fst_name name = { .length = strlen(symbol) };

	name.warm_length = name.length;
	while (strip_suffix(symbol, is_go, &name))
		;
	return name;
}

size_t fst_name__closure_parent(const char *demangled)
{
	const char *last = strrchr(demangled, ':');

	if (!last || last == demangled || last[-1] != ':' || strchr(last, '>'))
		return 0;
	/* The older mangling, and v0. */
	if (strcmp(last, ":{{closure}}") && strncmp(last, ":{closure#", strlen(":{closure#")))
		return 0;
	return last - 1 - demangled;
}

bool fst_name__is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

bool fst_name__is_one_everywhere(const char *symbol)
{
	if (!fst_name__is_mangled(symbol) || strstr(symbol, "_GLOBAL__N"))
		return false;
	for (const char *at = symbol; *at;) {
		char *end;
		size_t length = *at >= '1' && *at <= '9' ? strtoul(at, &end, 10) : 0;

		if (*at == 'L' && at[1] >= '1' && at[1] <= '9')
			return false;
		at = length ? end + strnlen(end, length) : at + 1;
	}
	return true;
}

struct demangled {
	char text[4096];
	size_t length;
	jmp_buf too_long;
};

/* Back-references let a short symbol expand without bound. These demanglers allocate nothing. */
static void append(const char *text, size_t length, void *context)
{
	struct demangled *out = context;

	if (length >= sizeof(out->text) - out->length)
		longjmp(out->too_long, 1);
	memcpy(out->text + out->length, text, length);
	out->length += length;
}

static bool demangle_into(struct demangled *out, const char *symbol, enum fst_name_form form)
{
	static const int cxx_options[] = {
		[FST_NAME_SHORT] = DMGL_ANSI,
		[FST_NAME_SIGNATURE] = DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP,
		[FST_NAME_FULL] = DMGL_ANSI | DMGL_PARAMS,
	};

	if (setjmp(out->too_long))
		return false;
	/* Rust's older mangling is valid C++ too, so Rust comes first. */
	out->length = 0;
	if (rust_demangle_callback(symbol, form == FST_NAME_FULL ? DMGL_VERBOSE : 0, append, out))
		return true;
	out->length = 0;
	return cplus_demangle_v3_callback(symbol, cxx_options[form], append, out);
}

char *fst_name__demangle(const char *symbol, size_t length, enum fst_name_form form)
{
	char *bare = fst_name__is_mangled(symbol) ? strndup(symbol, length) : NULL;
	struct demangled out;
	bool done = bare && demangle_into(&out, bare, form);

	free(bare);
	return done ? strndup(out.text, out.length) : NULL;
}

char *fst_name__display(const char *symbol, bool is_go, enum fst_name_form form)
{
	size_t length = fst_name__parse(symbol, is_go).length;

	return fst_name__demangle(symbol, length, form) ?: strndup(symbol, length);
}

bool fst_name__is_word_char(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_' || (c & 0x80);
}

/* The length of `operator<<` and its like, whose signs open and separate nothing; or 0. */
static size_t operator_length(const char *start, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "()",  "[]",	 "<",  ">",  "," };
	size_t length = strlen(OPERATOR);

	if (*at != 'o' || strncmp(at, OPERATOR, length) ||
	    (at > start && (fst_name__is_word_char(at[-1]) || at[-1] == '.')))
		return 0;
	length += at[length] == ' ';
	for (size_t i = 0; i < FST_ARRAY_SIZE(signs); i++) {
		if (!strncmp(at + length, signs[i], strlen(signs[i])))
			return length + strlen(signs[i]);
	}
	return 0;
}

const char *fst_name__skip_token(const char *start, const char *at)
{
	size_t depth = 0;

	do {
		size_t length = operator_length(start, at);

		/* Rust's fn() -> T and Go's <-chan T. */
		if (!length && (!strncmp(at, "->", 2) || !strncmp(at, "<-chan", 6)))
			length = 2;
		if (!length && strchr("(<[{", *at))
			depth++;
		else if (!length && depth && strchr(")>]}", *at))
			depth--;
		at += length ?: 1;
	} while (depth && *at);
	return at;
}
