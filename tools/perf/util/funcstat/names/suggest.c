// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <strings.h>

#include "funcstat/base/array.h"
#include "funcstat/base/text.h"
#include "funcstat/names/name.h"
#include "funcstat/names/suggest.h"

#define MAX_LENGTH 128
#define MAX_EDITS 3
#define MIN_CONTAINED 3
#define FAR 100

static int least(int a, int b)
{
	return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and swaps; FAR if there are too many for a's length. */
static int count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
	int limit = least(MAX_EDITS, 1 + a_length / 5), rows[3][MAX_LENGTH + 1];

	if (b_length > MAX_LENGTH || a_length > b_length + limit || b_length > a_length + limit)
		return FAR;
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		int *row = rows[i % 3], *above = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];
		int nearest = row[0] = i;

		for (size_t j = 1; j <= b_length; j++) {
			row[j] = least(least(row[j - 1], above[j]) + 1,
				       above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = least(row[j], before[j - 2] + 1);
			nearest = least(nearest, row[j]);
		}
		if (nearest > limit)
			return FAR;
	}
	return rows[a_length % 3][b_length] <= limit ? rows[a_length % 3][b_length] : FAR;
}

/* The last word outside brackets: get, in ns::Box<int>::get(int). */
static const char *find_last_word(const char *name, size_t *length)
{
	const char *last = name;

	*length = 0;
	for (const char *at = name; *at && *at != ' ';) {
		size_t word = 0;

		while (fst_name__is_word_char(at[word]))
			word++;
		if (word) {
			last = at;
			*length = word;
		}
		at = word ? at + word : fst_name__skip_token(name, at);
	}
	return last;
}

void fst_suggestions__init(struct fst_suggestions *suggestions, const char *wanted)
{
	*suggestions = (struct fst_suggestions){ .wanted = wanted };
	suggestions->last_word = find_last_word(wanted, &suggestions->last_length);
	suggestions->length = suggestions->last_word + suggestions->last_length - wanted;
}

/* Demangling every symbol of a large library takes too long, so look at its words first. */
static bool has_near_word(const struct fst_suggestions *suggestions, const char *symbol)
{
	bool is_full = suggestions->nr == FST_MAX_SUGGESTIONS;
	int to_beat = is_full ? suggestions->best[suggestions->nr - 1].distance : FAR;

	/* A word may end in digits, so any digit may begin the next one's length. */
	for (const char *at = symbol; (at = strpbrk(at, "123456789")); at++) {
		char *word;
		size_t length = strtoul(at, &word, 10);

		if (length <= MAX_LENGTH && strnlen(word, length) == length &&
		    count_edits(suggestions->last_word, suggestions->last_length, word, length) <
			    to_beat)
			return true;
	}
	return false;
}

static int measure_distance(const struct fst_suggestions *suggestions, const char *name,
			    bool scoped)
{
	size_t length = strlen(name), last_length;
	const char *last = scoped ? find_last_word(name, &last_length) : NULL;
	int distance;

	if (scoped)
		length = last + last_length - name;
	distance = count_edits(suggestions->wanted, suggestions->length, name, length);
	if (scoped)
		distance = least(distance,
				 (suggestions->last_word != suggestions->wanted) +
					 count_edits(suggestions->last_word,
						     suggestions->last_length, last, last_length));
	return distance;
}

/* Takes the name. */
static void keep(struct fst_suggestions *suggestions, char *name, int distance)
{
	size_t at = 0;

	for (size_t i = 0; i < suggestions->nr; i++) {
		if (!strcmp(suggestions->best[i].name, name))
			distance = FAR;
		at += suggestions->best[i].distance <= distance;
	}
	if (distance >= FAR || at == FST_MAX_SUGGESTIONS) {
		free(name);
		return;
	}
	if (suggestions->nr == FST_MAX_SUGGESTIONS)
		free(suggestions->best[--suggestions->nr].name);
	memmove(&suggestions->best[at + 1], &suggestions->best[at],
		(suggestions->nr++ - at) * sizeof(suggestions->best[0]));
	suggestions->best[at].name = name;
	suggestions->best[at].distance = distance;
}

/* As other languages' manglings do: __grid_MOD_relax, relax_, grid__relax. */
static bool contains(const struct fst_suggestions *suggestions, const char *text, size_t length)
{
	size_t word = suggestions->last_length;

	if (word < MIN_CONTAINED || suggestions->containing.nr == FST_MAX_SUGGESTIONS)
		return false;
	for (size_t i = 0; i + word <= length; i++) {
		if (same_letter(text[i], *suggestions->last_word) &&
		    !strncasecmp(text + i, suggestions->last_word, word))
			return true;
	}
	return false;
}

void fst_suggestions__offer(struct fst_suggestions *suggestions, const char *symbol, bool is_go)
{
	bool demangle = fst_name__is_mangled(symbol) && !fst_name__is_mangled(suggestions->wanted);
	char *name;

	if (demangle && !contains(suggestions, symbol, strlen(symbol)) &&
	    !has_near_word(suggestions, symbol))
		return;
	name = demangle ? fst_name__display(symbol, is_go, FST_NAME_SIGNATURE) :
			  strndup(symbol, fst_name__parse(symbol, is_go).length);
	if (!name)
		return;
	/* Not among the parameters. */
	if (contains(suggestions, name, demangle ? strcspn(name, "(") : strlen(name)))
		fst_strings__add(&suggestions->containing, "%s", name);
	keep(suggestions, name, measure_distance(suggestions, name, demangle || is_go));
}

void fst_suggestions__visit(const char *name, void *suggestions)
{
	fst_suggestions__offer(suggestions, name, false);
}

char *fst_suggestions__finish(struct fst_suggestions *suggestions)
{
	fst_auto_strings names = {};

	for (size_t i = 0; i < suggestions->nr; i++) {
		if (suggestions->best[i].distance <= suggestions->best[0].distance + 1)
			fst_strings__add(&names, "%s", suggestions->best[i].name);
		free(suggestions->best[i].name);
	}
	suggestions->nr = 0;
	fst_strings__add_all(&names, &suggestions->containing);
	fst_strings__exit(&suggestions->containing);
	return names.nr ? fst_strings__join(&names, ", ") : NULL;
}
