// SPDX-License-Identifier: GPL-2.0
#include "funcstat/report/abridge.h"

#include <ctype.h>
#include <errno.h>

#include "funcstat/base/array.h"
#include "funcstat/base/text.h"

#define GAP "..."
#define GAP_WIDTH ((int)sizeof(GAP) - 1)
#define DEEPEST_KEPT 3
#define NUMBER_WIDTH 4

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* How far `operator<<`, `operator()` or `->` reaches from here, since those are no brackets. */
static size_t operator_length(const char *at)
{
	const size_t word = strlen("operator");

	if (fst_text__starts(at, "->"))
		return 2;
	if (!fst_text__starts(at, "operator"))
		return 0;
	return word + (fst_text__starts(at + word, "()") ? 2 : strspn(at + word, "<>=-"));
}

/* Just past the bracket that closes the one at `at`, or the text's end. */
static const char *skip_group(const char *at)
{
	int depth = 0;

	do {
		size_t length = operator_length(at);

		if (!length)
			depth += !!strchr("<({", *at) - !!strchr(">)}", *at);
		at += length ?: 1;
	} while (*at && depth > 0);
	return at;
}

/* Past one character, or a whole operator or pair of brackets. */
static const char *skip_unit(const char *at)
{
	size_t length = operator_length(at);

	return length || !strchr("<({", *at) ? at + (length ?: 1) : skip_group(at);
}

/*
 * Without the namespaces inside brackets, and with GAP for the arguments that are nested deeper than
 * `levels`. Rust's <Type as Trait> follows no name, and is no list of arguments.
 */
static void put_pruned(FILE *out, const char *at, const char *end, int levels, bool is_inside)
{
	for (const char *start = at, *next; at < end; at = next) {
		bool follows_name = at > start && !strchr(" :,&*", at[-1]);
		const char *word_end = at;

		while (word_end < end && is_word(*word_end))
			word_end++;
		next = word_end > at && !operator_length(at) ? word_end : skip_unit(at);
		next = next < end ? next : end;
		if (is_inside && word_end > at && fst_text__starts(word_end, "::") &&
		    (islower((unsigned char)*at) || *at == '_')) {
			next = word_end + 2;
		} else if (!strchr("<(", *at) || next - at <= 2 + GAP_WIDTH) {
			fwrite(at, 1, next - at, out);
		} else {
			fputc(*at, out);
			if (follows_name && !levels)
				fputs(GAP, out);
			else
				put_pruned(out, at + 1, next - 1, levels - follows_name, true);
			fputc(next[-1], out);
		}
	}
}

static char *prune(const char *name, int levels)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	put_pruned(out, name, name + strlen(name), levels, false);
	fclose(out);
	return text;
}

/* The first `::` outside brackets, or NULL. */
static const char *first_scope_end(const char *at)
{
	while (*at && !fst_text__starts(at, "::"))
		at = skip_unit(at);
	return *at ? at : NULL;
}

static const char *drop_scopes(const char *name, int width)
{
	const char *end;

	while (fst_text__width(name) > width && (end = first_scope_end(name)))
		name = end + 2;
	return name;
}

static const char *next_character(const char *at, int *width)
{
	return at + fst_put__character(NULL, at, width);
}

static char *cut_middle(const char *text, int width)
{
	int head = 0, rest = fst_text__width(text), passed = 0;
	const char *end = text, *tail;
	char *cut = NULL;

	if (rest <= width)
		return strdup(text);
	while (*end && head < (width - GAP_WIDTH) / 2)
		end = next_character(end, &head);
	for (tail = end; *tail && rest - passed + GAP_WIDTH > width;)
		tail = next_character(tail, &passed);
	fst_text__set(&cut, "%.*s" GAP "%s", (int)(end - text), text, tail);
	return cut;
}

char *fst_name__abridge(const char *name, int width)
{
	fst_auto_text *pruned = NULL;

	if (fst_text__width(name) <= width || !strstr(name, "::"))
		return cut_middle(name, width);
	for (int levels = DEEPEST_KEPT; levels >= 0; levels--) {
		free(pruned);
		pruned = prune(name, levels);
		if (!pruned || fst_text__width(pruned) <= width)
			break;
	}
	return pruned ? cut_middle(drop_scopes(pruned, width), width) : NULL;
}

struct renaming {
	char *whole;
	char *brief;
	size_t index;
	int number; /* among the names that have come to look alike, or 0 */
};

static int compare_renamings(const void *left, const void *right)
{
	const struct renaming *a = left, *b = right;

	return strcmp(a->brief, b->brief) ?: strcmp(a->whole, b->whole);
}

static void number_lookalikes(struct renaming *all, size_t nr)
{
	qsort(all, nr, sizeof(*all), compare_renamings);
	for (size_t first = 0, end; first < nr; first = end) {
		for (end = first + 1; end < nr && !strcmp(all[end].brief, all[first].brief);)
			end++;
		if (!strcmp(all[first].whole, all[end - 1].whole))
			continue;
		for (size_t i = first; i < end; i++)
			all[i].number = i == first ? 1 :
						     all[i - 1].number + !!strcmp(all[i].whole,
										  all[i - 1].whole);
	}
}

int fst_names__abridge(char **names, size_t nr, int width)
{
	struct renaming *all = calloc(nr + 1, sizeof(*all));
	int err = all ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < nr; i++) {
		all[i] = (struct renaming){ names[i], fst_name__abridge(names[i], width), i, 0 };
		err = all[i].brief ? 0 : -ENOMEM;
	}
	if (!err)
		number_lookalikes(all, nr);
	for (struct renaming *it = all; !err && it < all + nr; it++) {
		fst_auto_text *brief =
			it->number ? cut_middle(it->brief, width - NUMBER_WIDTH) : NULL;

		if (it->number)
			err = brief ? fst_text__set(&it->brief, "%s #%d", brief, it->number) :
				      -ENOMEM;
	}
	for (struct renaming *it = all; all && it < all + nr; it++) {
		free(err ? it->brief : it->whole);
		if (!err)
			names[it->index] = it->brief;
	}
	free(all);
	return err;
}

char *fst_sentence__abridge(const char *text)
{
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	for (const char *at = text, *end; out && *at; at = end) {
		const char *quote = fst_text__starts(at, " '") ? strchr(at + 2, '\'') : NULL;
		char *word, *brief = NULL;

		end = quote ?: skip_unit(at);
		while (*at != ' ' && *end && *end != ' ')
			end = skip_unit(end);
		word = strndup(at, end - at);
		if (word && !quote && strstr(word, "::"))
			brief = fst_name__abridge(word, FST_NAME_WIDTH);
		fputs(brief ?: word ?: "", out);
		free(brief);
		free(word);
	}
	if (out)
		fclose(out);
	return result;
}
