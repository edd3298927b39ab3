/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a symbol is what a NAME means. */
#ifndef FST_NAMES_PATTERN_H
#define FST_NAMES_PATTERN_H

#include <stdbool.h>

/* How Go's symbols begin a generic's type argument, and what its tracebacks put for them all. */
#define FST_GO_SHAPE "go.shape."
#define FST_GO_ANY_TYPES "[...]"

/* Of the symbols in a file, only those that match best are taken. */
enum fst_match {
	FST_MATCH_NONE,
	FST_MATCH_UNQUALIFIED, /* hot for ns::hot */
	FST_MATCH_NEARLY, /* get() for get() const; main.T.M for main.(*T).M */
	FST_MATCH_FULLY,
};

struct fst_name_pattern {
	char *name; /* less any version */
	const char *version; /* follows the name in its storage; or NULL */
	char *spelling; /* the name, with types as the demangler spells them */
	char *glob; /* for fnmatch(), or NULL if the name has no wildcard */
	char *needle; /* is in every symbol that matches, however it is mangled */
	char *warm; /* the name less .cold, or NULL */
	bool as_glob; /* the caller's choice: operator* and f(char *) are first tried as they are */
};

int fst_name_pattern__init(struct fst_name_pattern *pattern, const char *name);
void fst_name_pattern__exit(struct fst_name_pattern *pattern);
enum fst_match fst_name_pattern__match(const struct fst_name_pattern *pattern, const char *symbol,
				       bool is_go);
/* For a Rust closure, how well the function that it is in matches. */
enum fst_match fst_name_pattern__match_closure(const struct fst_name_pattern *pattern,
					       const char *symbol);

/* spelling.c */

/* Rewrites `const char *` as `char const *`, and so on. Returns a new string, or NULL. */
char *fst_spelling__canonical(const char *name);
/* Compares, letting `given` leave out template arguments, inline namespaces and ABI tags. */
enum fst_match fst_spelling__compare(const char *given, const char *name, bool is_go);
/* Takes out of a name, in place, all that may be left out. */
void fst_spelling__simplify(char *name, bool is_go);
/* In place: Rust's <T as Trait>::m becomes T::m, and Go's p.(*T).M p.T.M. False if neither. */
bool fst_spelling__plain_method(char *name, bool is_go);

#endif
