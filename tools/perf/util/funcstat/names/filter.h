/* SPDX-License-Identifier: GPL-2.0 */
/* The grammar of --where, whatever its fields are those of. */
#ifndef FST_NAMES_FILTER_H
#define FST_NAMES_FILTER_H

#include <stdbool.h>
#include <stddef.h>

#include "keys/filter.h"

struct fst_filter_parser {
	const char *option;
	const char *text;
	const char *at;
	/* Describes a field. `at` is after its name, and must be moved past any suffix. */
	int (*read_field)(struct fst_filter_parser *parser, const char *name,
			  struct fst_field *field);
	void *data;
	/* The parser's own. */
	struct fst_filter *filter;
	struct fst_pattern **patterns;
	size_t *nr_patterns;
	int nesting;
};

/* Compiles all the text. The patterns are an array of base/array.h. Logs the errors. */
int fst_filter_parser__compile(struct fst_filter_parser *parser, struct fst_filter *filter,
			       struct fst_pattern **patterns, size_t *nr_patterns);
int fst_filter_parser__field(struct fst_filter_parser *parser, struct fst_field *field);
/* Skips spaces, and then the token if that is next. */
bool fst_filter_parser__take(struct fst_filter_parser *parser, const char *token);
/* Logs the problem, with the place. Returns -EINVAL. */
int fst_filter_parser__complain(const struct fst_filter_parser *parser, const char *problem);
size_t fst_filter__word_length(const char *text);

static inline bool fst_field__is_pointer(const struct fst_field *field)
{
	return field->kind == FST_FIELD_KERNEL_POINTER || field->kind == FST_FIELD_USER_POINTER ||
	       field->kind == FST_FIELD_ANY_POINTER;
}

#endif
