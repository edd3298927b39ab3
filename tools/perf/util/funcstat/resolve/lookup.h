/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The resolver's own state, and the steps from one FUNC to functions. A step that fails leaves the
 * reason in resolver->refusal; the calls of resolve.h log it or return it.
 */
#ifndef FST_LOOKUP_H
#define FST_LOOKUP_H

#include <elfutils/libdw.h>

#include "funcstat/base/array.h"
#include "funcstat/base/refusal.h"
#include "funcstat/kernel/symbols.h"
#include "funcstat/names/name.h"
#include "funcstat/names/pattern.h"
#include "funcstat/names/spec.h"
#include "funcstat/resolve/resolve.h"
#include "funcstat/resolve/sought.h"
#include "funcstat/target/target.h"

/* A function of user code, with what it takes to name it among the others. */
struct fst_user_function {
	struct fst_function function;
	struct fst_symbol symbol; /* that gave it its name; all zeros without one */
	char *source; /* a static's source file, or NULL */
	bool always_keyed;
};

/* The kernel's and its modules' functions, read when asked for. Set ksyms.root, and zero the rest. */
struct fst_kernel {
	struct fst_ksyms ksyms;
	char *modules;
	struct fst_kernel_function **functions;
	size_t nr_functions;
};

struct fst_resolver {
	struct fst_target target;
	struct fst_kernel kernel;
	struct fst_selection selection;
	struct fst_user_function **user_functions;
	size_t nr_user_functions;
	char *refusal; /* why the last lookup failed */
	struct fst_sought sought;
	struct fst_object *any_file; /* what the WHERE of *:NAME stands for just now, or NULL */
	bool follows_files;
	bool inspect_only;
	bool run_nothing;
	bool with_inlined;
	bool user_only; /* a bare name is never the kernel's */
};

/* The search for one FUNC. */
struct fst_lookup {
	struct fst_resolver *resolver;
	const struct fst_spec *spec;
	struct fst_name_pattern pattern;
	enum fst_match match; /* how well the functions that were taken match */
	struct fst_objects places; /* what WHERE names */
	struct fst_function **functions;
	size_t nr_functions;
	size_t nr_left_out;
};

#define fst_auto_lookup __attribute__((cleanup(fst_lookup__exit))) struct fst_lookup

/* A symbol that matches. */
struct fst_candidate {
	const struct fst_symbol *symbol;
	struct fst_name name;
	uintptr_t unit; /* which of the statics of its name it belongs to; 0 for a global */
	char *source;
	bool unit_is_certain;
	bool in_source; /* in the source file that was asked for */
};

/* resolver.c */

int fst_resolver__select(struct fst_resolver *resolver, struct fst_function *function);
struct fst_spec_reader fst_resolver__reader(struct fst_resolver *resolver, const char *text);
/* Gives each FUNC of an argument to take(), until one fails. */
int fst_resolver__read_specs(struct fst_resolver *resolver, const char *text,
			     int (*take)(struct fst_resolver *, const struct fst_spec *,
					 void *data),
			     void *data);
void fst_pair__exit(struct fst_pair *pair);

/* lookup.c */

/* Finds at least one function, or leaves one out, or says why not. Always needs __exit(). */
int fst_lookup__run(struct fst_lookup *lookup, struct fst_resolver *resolver,
		    const struct fst_spec *spec);
void fst_lookup__exit(struct fst_lookup *lookup);
/* A file of the target's wins over a module of the same name. */
bool fst_lookup__is_kernel_place(struct fst_resolver *resolver, const char *where);
/* The files that a WHERE names, or with NULL those that bare names are looked up in. */
int fst_lookup__objects(struct fst_resolver *resolver, const char *where,
			struct fst_objects *objects);

/* group.c */

bool fst_lookup__is_exported(const struct fst_lookup *lookup, struct fst_object *object);
/* Takes the object's best matches, if they are at least this good. */
int fst_lookup__take(struct fst_lookup *lookup, struct fst_object *object, enum fst_match least);
/* Takes the functions that DWARF gives the name; see fst_source_name__find(). */
int fst_lookup__take_source_name(struct fst_lookup *lookup, struct fst_object *object,
				 bool everywhere);
/* Whether a file of this unit is the source file that was given. */
bool fst_source__matches(const char *given, Dwarf_Die *unit, const char *file);
/* Whether a function is declared in that file, or compiled as part of it. */
bool fst_source__has(const char *given, Dwarf_Die *function);

/* function.c */

/* Makes one function of the symbols, which share a name, or of a range that has none. */
int fst_lookup__add_symbols(struct fst_lookup *lookup, struct fst_object *object,
			    const struct fst_candidate *members, size_t nr);
int fst_lookup__add_range(struct fst_lookup *lookup, struct fst_object *object,
			  const struct fst_range *range);
/* Makes a function of one inlined copy. NULL without memory. */
struct fst_user_function *fst_lookup__add_inlined(struct fst_lookup *lookup,
						  struct fst_object *object, const char *name,
						  const struct fst_inlined *copy);
void fst_function__exit(struct fst_function *function);
void fst_user_function__delete(struct fst_user_function *user);

/* kernel-functions.c */

/* Also frees every function that was found. */
void fst_kernel__exit(struct fst_kernel *kernel);

/* Whether a WHERE is "kernel" or a loaded module. Cheap. */
bool fst_kernel__is_place(struct fst_kernel *kernel, const char *where);

/*
 * Finds a name, a glob or [addr=]0xADDRESS in one module, or with NULL or "kernel" in the kernel
 * and all modules. A function that is found twice is the same struct both times.
 * Matches of a glob that cannot be probed go to the selection's left_out, as "NAME: reason".
 *
 * Returns -ENOENT if the kernel knows no such name. Other errors come with a refusal: the
 * function was inlined, or cannot be probed.
 */
int fst_lookup__take_kernel(struct fst_lookup *lookup, const char *where);

/* Visits the name of each function, for suggestions. The names last as long as the kernel. */
void fst_kernel__for_each_name(struct fst_kernel *kernel, const char *where,
			       void (*visit)(const char *name, void *data), void *data);

/* address.c */

int fst_lookup__take_address(struct fst_lookup *lookup, struct fst_object *object,
			     enum fst_address_kind kind, uint64_t value);

/* inlined.c */

/* Warns of the object's inlined copies of what was found; or, with_inlined, adds them. */
int fst_lookup__finish_inlined(struct fst_lookup *lookup, struct fst_object *object);
/* Takes the functions that are only inlined. Unless `whole`, it gives up early on large DWARF. */
int fst_lookup__take_inlined(struct fst_lookup *lookup, struct fst_object *object, bool whole);

/* copies.c */

/* A symbol for the copy's function, made up if DWARF has none. Returns a new string, or NULL. */
char *fst_inlined__symbol(const struct fst_inlined *copy);
/* Gives a copy to the function, or with NULL to the one of that symbol, which may be new. */
int fst_lookup__add_copy(struct fst_lookup *lookup, struct fst_object *object,
			 struct fst_function *function, const char *symbol,
			 const struct fst_inlined *copy);

/* Makes the inlined call on a line the endpoint, if there is one. */
int fst_lookup__take_inlined_call(struct fst_resolver *resolver, struct fst_object *object,
				  const char *file, int line, struct fst_endpoint *endpoint);

/* not-found.c */

/* Say why nothing was found, and return an error. */
int fst_lookup__fail(struct fst_lookup *lookup, bool in_kernel);
int fst_lookup__fail_place(struct fst_resolver *resolver, const char *where);
char *fst_objects__list(const struct fst_objects *objects);

/* line.c and sdt.c */

/* Each adds the object's points to the endpoint. `near` collects what might have been meant. */
int fst_line__find(struct fst_object *object, const char *file, int line,
		   struct fst_endpoint *endpoint, struct fst_strings *warnings, int near[2]);
int fst_sdt__find(struct fst_object *object, const char *marker, struct fst_endpoint *endpoint,
		  struct fst_strings *near);

int fst_endpoint__add_point(struct fst_endpoint *endpoint, const struct fst_point *point);

#endif
