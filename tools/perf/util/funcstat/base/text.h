/* SPDX-License-Identifier: GPL-2.0 */
/* Lists of strings, and making a target's text safe to show. */
#ifndef FST_TEXT_H
#define FST_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void fst_text__free(char **text)
{
	free(*text);
}

/* For variables that are freed when they go out of scope. They need an initial value. */
#define fst_auto_text __attribute__((cleanup(fst_text__free))) char
#define fst_auto_strings __attribute__((cleanup(fst_strings__exit))) struct fst_strings

static inline bool fst_text__starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Takes the suffix off, if the text ends with it. */
bool fst_text__cut(char *text, const char *suffix);
/* Replaces *text, which is NULL or allocated. Without memory it becomes NULL: -ENOMEM. */
__attribute__((format(printf, 2, 3))) int fst_text__set(char **text, const char *fmt, ...);

/* An ordered set of strings that it owns. All zeros is the empty one. */
struct fst_strings {
	char **items;
	size_t nr;
};

/* Adds the text unless it is there already. */
__attribute__((format(printf, 2, 3))) int fst_strings__add(struct fst_strings *strings,
							   const char *fmt, ...);
/* For a plain list, with repeats. Takes the text, and fails if that is NULL. */
int fst_strings__append(struct fst_strings *strings, char *text);
int fst_strings__add_all(struct fst_strings *strings, const struct fst_strings *from);
bool fst_strings__has(const struct fst_strings *strings, const char *text);
/* Whether one of them differs from the text in its digits at most. */
bool fst_strings__has_like(const struct fst_strings *strings, const char *text);
/* Returns a new string, or NULL without memory. */
char *fst_strings__join(const struct fst_strings *strings, const char *separator);
/* "a, b and 3 more". Returns a new string, or NULL. */
char *fst_strings__abridge(const struct fst_strings *strings, size_t most);
void fst_strings__exit(struct fst_strings *strings);

/*
 * Returns a copy in valid UTF-8, with control characters and stray bytes spelt \xNN, or NULL
 * without memory. keep_layout keeps newlines and tabs.
 */
char *fst_text__printable(const char *text, bool keep_layout);
/* The length of the printable character at `at`, or 0. Independent of the locale. */
size_t fst_text__printable_length(const char *at);

/* Prints text with that spelling, and returns the columns that it took. */
int fst_put__text(FILE *out, const char *text);
/* The same without printing. */
int fst_text__width(const char *text);
/* Prints the first character and returns its length. Adds its columns to *width, unless NULL. */
size_t fst_put__character(FILE *out, const char *text, int *width);

#endif
