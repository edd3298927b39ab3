// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>

#include "funcstat/base/array.h"
#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"

/* Words of a demangled name that the mangled one abbreviates. */
#define ABBREVIATED                                                                              \
	"operator std allocator basic_string basic_istream basic_ostream basic_iostream lambda " \
	"closure anonymous namespace unsigned signed char short int long float double void bool const"

/* The longest word outside brackets that mangling keeps. */
static char *find_needle(const char *name)
{
	const char *best = "", *at = name;
	size_t best_length = 0;

	while (*at && strncmp(at, "operator", strlen("operator"))) {
		size_t length = 0;

		/* A return type, or "thunk to", came before the name. */
		if (*at == ' ')
			return strdup("");
		while (fst_name__is_word_char(at[length]) && !(at[length] & 0x80))
			length++;
		if (length > best_length && !memmem(ABBREVIATED, strlen(ABBREVIATED), at, length)) {
			best = at;
			best_length = length;
		}
		/* Rust encodes a word that is not ASCII. */
		if (at[length] & 0x80)
			return strdup("");
		at = length ? at + length : fst_name__skip_token(name, at);
		if (at[-1] == ')')
			break;
	}
	return strndup(best, best_length);
}

/* The star of f(char *) or (*T).M, and the brackets of operator[], are no wildcards. */
static bool is_wildcard(const char *name, const char *at)
{
	const char *before = at;

	if (*at == '[')
		return at[1] != ']' && strncmp(at, "[abi:", 5) && strncmp(at, "[...]", 5) &&
		       strchr(at, ']');
	if (*at != '*' || at == name)
		return *at == '*' || *at == '?';
	if (at[-1] == '(' && fst_name__is_word_char(at[1]))
		return false;
	while (before > name && (before[-1] == ' ' || before[-1] == '*'))
		before--;
	at += strspn(at, "* ");
	return !(before > name && (fst_name__is_word_char(before[-1]) || before[-1] == '>') &&
		 *at && strchr(",)>&", *at));
}

static int make_glob(struct fst_name_pattern *pattern)
{
	char *glob = malloc(2 * strlen(pattern->name) + 1), *end = glob;
	bool any = false;

	if (!glob)
		return -ENOMEM;
	for (const char *at = pattern->name; *at; at++) {
		if (is_wildcard(pattern->name, at))
			any = true;
		else if (*at == '*' || *at == '[' || *at == '\\')
			*end++ = '\\';
		*end++ = *at;
	}
	*end = '\0';
	if (any)
		pattern->glob = glob;
	else
		free(glob);
	return 0;
}

static void split_version(struct fst_name_pattern *pattern)
{
	char *at = strchr(pattern->name, '@');

	if (!at || at == pattern->name || strchr(at, '/'))
		return;
	*at++ = '\0';
	at += *at == '@';
	/* perf report's name for the stub that leads to the function. */
	if (strcmp(at, "plt"))
		pattern->version = at;
}

int fst_name_pattern__init(struct fst_name_pattern *pattern, const char *name)
{
	const char *clone;
	struct fst_name parsed;

	name += strncmp(name, "::", 2) ? 0 : 2;
	clone = strstr(name, " [clone .");
	*pattern = (struct fst_name_pattern){ .name = strndup(name, clone ? (size_t)(clone - name) :
									    strlen(name)) };
	if (pattern->name)
		split_version(pattern);
	if (!pattern->name || make_glob(pattern))
		return -ENOMEM;
	parsed = fst_name__parse(pattern->name, false);
	if (parsed.is_cold) {
		pattern->warm = strndup(pattern->name, parsed.warm_length);
		if (!pattern->warm)
			return -ENOMEM;
	}
	pattern->spelling = fst_spelling__canonical(pattern->name);
	pattern->needle = find_needle(pattern->warm ?: pattern->name);
	return pattern->spelling && pattern->needle ? 0 : -ENOMEM;
}

void fst_name_pattern__exit(struct fst_name_pattern *pattern)
{
	free(pattern->name);
	free(pattern->spelling);
	free(pattern->glob);
	free(pattern->needle);
	free(pattern->warm);
}

static enum fst_match better(enum fst_match a, enum fst_match b)
{
	return a > b ? a : b;
}

static enum fst_match compare(const struct fst_name_pattern *pattern, const char *name, bool is_go)
{
	if (pattern->as_glob)
		return fnmatch(pattern->glob, name, 0) ? FST_MATCH_NONE : FST_MATCH_FULLY;
	return better(fst_spelling__compare(pattern->name, name, is_go),
		      fst_spelling__compare(pattern->spelling, name, is_go));
}

/* Tries the whole name, then what follows each of its scopes. */
static enum fst_match compare_scopes(const struct fst_name_pattern *pattern, const char *name,
				     bool is_go)
{
	enum fst_match match = compare(pattern, name, is_go);

	for (const char *at = name; !match && *at; at = fst_name__skip_token(name, at)) {
		size_t length = is_go ? *at == '.' || *at == '/' : strncmp(at, "::", 2) ? 0 : 2;

		/* A thunk to f, or a lambda in f, is not f. */
		if (*at == ' ')
			break;
		if (length && compare(pattern, at + length, is_go))
			return FST_MATCH_UNQUALIFIED;
	}
	return match;
}

/* Takes the name, which may be NULL. */
static enum fst_match match_source_name(const struct fst_name_pattern *pattern, char *name,
					bool is_go)
{
	enum fst_match match = name ? compare_scopes(pattern, name, is_go) : FST_MATCH_NONE;

	if (name && match != FST_MATCH_FULLY && fst_spelling__plain_method(name, is_go)) {
		enum fst_match plain = compare_scopes(pattern, name, is_go);

		/* Beside a method of T, Go's (*T).M is only a wrapper. */
		if (is_go && !pattern->as_glob && plain == FST_MATCH_FULLY)
			plain = FST_MATCH_NEARLY;
		match = better(match, plain);
	}
	if (name && match != FST_MATCH_FULLY && pattern->as_glob) {
		fst_spelling__simplify(name, is_go);
		match = better(match, compare_scopes(pattern, name, is_go));
	}
	free(name);
	return match;
}

static bool equals(const char *name, const char *symbol, size_t length)
{
	return name && strlen(name) == length && !strncmp(name, symbol, length);
}

static bool matches_as_spelt(const struct fst_name_pattern *pattern, const char *symbol,
			     size_t length, bool is_go)
{
	const char *warm = is_go ? NULL : pattern->warm;
	bool matches;
	char *base;

	if (!pattern->as_glob)
		return !strcmp(pattern->name, symbol) || equals(pattern->name, symbol, length) ||
		       (warm && !strcmp(warm, symbol));
	/* Otherwise *parse* would match every function with a parser among its parameters. */
	if (fst_name__is_mangled(symbol) && !fst_name__is_mangled(pattern->name))
		return false;
	if (!fnmatch(pattern->glob, symbol, 0))
		return true;
	base = symbol[length] ? strndup(symbol, length) : NULL;
	matches = base && !fnmatch(pattern->glob, base, 0);
	free(base);
	return matches;
}

enum fst_match fst_name_pattern__match(const struct fst_name_pattern *pattern, const char *symbol,
				       bool is_go)
{
	enum fst_match match;
	struct fst_name name;

	if (!strstr(symbol, pattern->needle))
		return FST_MATCH_NONE;
	name = fst_name__parse(symbol, is_go);
	if (name.is_cold)
		return FST_MATCH_NONE;
	if (matches_as_spelt(pattern, symbol, name.length, is_go))
		return FST_MATCH_FULLY;
	if (!fst_name__is_mangled(symbol))
		return is_go ? match_source_name(pattern, strdup(symbol), true) : FST_MATCH_NONE;

	match = match_source_name(pattern, fst_name__demangle(symbol, name.length, FST_NAME_SHORT),
				  false);
	if (match != FST_MATCH_FULLY && strchr(pattern->name, '('))
		match = better(match, match_source_name(pattern,
							fst_name__demangle(symbol, name.length,
									   FST_NAME_SIGNATURE),
							false));
	if (!match && !pattern->as_glob &&
	    (strchr(pattern->name, ' ') || strstr(pattern->name, "::h")))
		match = match_source_name(
			pattern, fst_name__demangle(symbol, name.length, FST_NAME_FULL), false);
	return match;
}

enum fst_match fst_name_pattern__match_closure(const struct fst_name_pattern *pattern,
					       const char *symbol)
{
	struct fst_name parsed;
	size_t length;
	char *name;

	if (!fst_name__is_mangled(symbol) || !strstr(symbol, pattern->needle) ||
	    (strncmp(symbol, "_RNC", 4) && !strstr(symbol, "$closure$")))
		return FST_MATCH_NONE;
	parsed = fst_name__parse(symbol, false);
	name = parsed.is_cold ? NULL : fst_name__demangle(symbol, parsed.length, FST_NAME_SHORT);
	length = name ? fst_name__closure_parent(name) : 0;
	if (!length) {
		free(name);
		return FST_MATCH_NONE;
	}
	name[length] = '\0';
	return match_source_name(pattern, name, false);
}
