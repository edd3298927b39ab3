/* SPDX-License-Identifier: GPL-2.0 */
/* The names of -f, kept to ask whether a file that turns up during the run has them too. */
#ifndef FST_RESOLVE_SOUGHT_H
#define FST_RESOLVE_SOUGHT_H

#include "funcstat/elf/object.h"
#include "funcstat/names/pattern.h"
#include "funcstat/names/spec.h"

/* The WHERE that stands for every file. */
#define FST_ANY_FILE "*"

enum fst_reach {
	FST_IN_ONE_FILE, /* it has a WHERE, or is an address */
	FST_IN_FIRST_FILE, /* a bare name */
	FST_IN_ANY_FILE,
};

struct fst_sought_name {
	struct fst_spec spec;
	struct fst_name_pattern pattern;
	enum fst_reach reach;
};

struct fst_sought {
	struct fst_sought_name *items;
	size_t nr;
};

/* Keeps a copy of the spec. */
int fst_sought__add(struct fst_sought *sought, const struct fst_spec *spec);
void fst_sought__exit(struct fst_sought *sought);
bool fst_sought__has(const struct fst_sought *sought, enum fst_reach reach);
/*
 * Whether a symbol of the file has the name; a bare one is taken only from a library's exports. A
 * file without it is seldom read beyond its tables of strings.
 */
bool fst_sought_name__is_in(const struct fst_sought_name *name, struct fst_object *object);

#endif
