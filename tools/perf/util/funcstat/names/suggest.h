/* SPDX-License-Identifier: GPL-2.0 */
/* The names nearest to one that was not found. */
#ifndef FST_NAMES_SUGGEST_H
#define FST_NAMES_SUGGEST_H

#include <stdbool.h>
#include <stddef.h>

#include "funcstat/base/text.h"

#define FST_MAX_SUGGESTIONS 5

struct fst_suggestions {
	const char *wanted; /* borrowed */
	size_t length; /* up to any parameters */
	const char *last_word; /* within wanted */
	size_t last_length;
	struct {
		char *name;
		int distance;
	} best[FST_MAX_SUGGESTIONS];
	size_t nr;
	struct fst_strings containing; /* the first names that have the last word within them */
};

void fst_suggestions__init(struct fst_suggestions *suggestions, const char *wanted);
/* Of equally near names, the earlier wins. */
void fst_suggestions__offer(struct fst_suggestions *suggestions, const char *symbol, bool is_go);
/* The same, as a visitor of plain names. */
void fst_suggestions__visit(const char *name, void *suggestions);
/* Returns "a, b, c", the nearest and then those that contain it; or NULL. Frees the rest. */
char *fst_suggestions__finish(struct fst_suggestions *suggestions);

#endif
