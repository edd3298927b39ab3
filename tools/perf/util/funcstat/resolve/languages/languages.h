/* SPDX-License-Identifier: GPL-2.0 */
/* Where a compiler puts a function's work under another symbol than the function's own. */
#ifndef FST_RESOLVE_LANGUAGES_H
#define FST_RESOLVE_LANGUAGES_H

#include "funcstat/code/code.h"
#include "funcstat/elf/dwarf-index.h"
#include "funcstat/names/pattern.h"
#include "funcstat/resolve/resolve.h"

/* rust-async.c */

/* How well the pattern names the function whose async body the symbol is, if it is one. */
enum fst_match fst_rust__match_async_body(const struct fst_name_pattern *pattern,
					  struct fst_image *image, const struct fst_symbol *symbol);
/* The same for a function in DWARF, which may have no symbol. */
enum fst_match fst_rust__match_async_origin(const struct fst_name_pattern *pattern,
					    const struct fst_origin *origin);
/* Tells each of these bodies, and the function that makes its future, of the other. */
int fst_rust__describe_async(struct fst_image *image, struct fst_function **functions, size_t nr);

/* go-generics.c */

/* The generic's code, if the symbol is only a wrapper that calls it; else the symbol itself. */
const struct fst_symbol *fst_go__unwrap(struct fst_image *image, const struct fst_symbol *symbol);
/* Warns if the pattern has type arguments, and the function serves other types too. */
int fst_go__warn_of_shape(const struct fst_name_pattern *pattern, struct fst_function *function);

/* openmp.c */

int fst_openmp__warn_of_regions(struct fst_image *image, struct fst_function **functions,
				size_t nr);

/* source-names.c */

struct fst_addresses {
	uint64_t *items;
	size_t nr;
};

/*
 * Where the code is of the functions that DWARF gives this name. Unless `everywhere`, it reads only
 * the units of languages whose symbols we cannot demangle.
 */
int fst_source_name__find(struct fst_object *object, const char *name, bool everywhere,
			  struct fst_addresses *found);

#endif
