/* SPDX-License-Identifier: GPL-2.0 */
/* The resolve stage: from what the user typed, and the target, to functions and points. */
#ifndef FST_RESOLVE_H
#define FST_RESOLVE_H

#include "funcstat/elf/dwarf-index.h"
#include "funcstat/limits.h"
#include "funcstat/target/target.h"

/* One piece of code that can be called: a function, or one clone or version of it. */
struct fst_body {
	char *symbol;
	struct fst_range range; /* entered at range.start; a kernel function's runtime address */
	bool is_part; /* a .part clone: arriving from the function itself is no new call */
};

/* What one block of the report measures. No entry address is in two functions. */
struct fst_function {
	char *name;
	char *key; /* tells same-named functions apart, or NULL */
	char *object_name; /* the object's name, "kernel", or a module's name */
	struct fst_object *object; /* NULL in the kernel */
	struct fst_body *bodies;
	size_t nr_bodies; /* 0 if it is only inlined */
	struct fst_inlined *copies; /* the inlined ones that are to be measured */
	size_t nr_copies;
	bool may_lack_copies; /* some of the DWARF is missing */
	bool from_glob; /* may be left out, with a reason, instead of failing the run */
	struct fst_strings notes; /* facts: the clones, the IFUNC's implementation, aliases */
	struct fst_strings warnings; /* what the numbers lack: inlined copies, a shared body */
};

static inline uint64_t fst_function__address(const struct fst_function *function)
{
	return function->nr_bodies ? function->bodies[0].range.start : function->copies[0].address;
}

/* What every function without an object really is. */
struct fst_kernel_function {
	struct fst_function function;
	struct fst_ksyms *ksyms;
	const struct fst_ksym **symbols; /* one for each body */
};

static inline const struct fst_kernel_function *
fst_kernel_function__of(const struct fst_function *function)
{
	return (const struct fst_kernel_function *)function;
}

/* A place in user code that is not a function's entry or exit: a source line or an SDT marker. */
struct fst_point {
	struct fst_object *object;
	uint64_t address;
	uint64_t semaphore_offset; /* file offset of an SDT marker's semaphore, or 0 */
	const char *arguments; /* a marker's, as its note has them; else NULL */
};

enum fst_endpoint_kind {
	FST_ENDPOINT_ENTRY,
	FST_ENDPOINT_RETURN,
	FST_ENDPOINT_POINTS,
	FST_ENDPOINT_TRACEPOINT,
};

/* What --start or --stop names. */
struct fst_endpoint {
	enum fst_endpoint_kind kind;
	struct fst_function **functions; /* ENTRY and RETURN; the resolver owns each */
	size_t nr_functions;
	struct fst_point *points;
	size_t nr_points;
	struct fst_tracepoint *tracepoint; /* see tracepoint.h */
};

struct fst_pair {
	char *name; /* A..B, or its label */
	const char *by; /* or NULL */
	const char *where; /* or NULL */
	struct fst_endpoint start;
	struct fst_endpoint stop;
	struct fst_strings warnings;
};

struct fst_pair_spec {
	const char *start;
	const char *stop;
	const char *by; /* or NULL */
	const char *where; /* or NULL */
	const char *label; /* or NULL */
};

/* Everything that one run measures. The resolver owns it. */
struct fst_selection {
	struct fst_function **functions; /* of -f, in the order asked for */
	size_t nr_functions;
	struct fst_pair *pairs;
	size_t nr_pairs;
	struct fst_strings left_out; /* "NAME: reason", for matches of a glob */
};

struct fst_resolver;

int fst_resolver__new(const struct fst_search_scope *scope, struct fst_resolver **resolver);
void fst_resolver__delete(struct fst_resolver *resolver);

/* Adds one argument of -f, FUNC[,FUNC...], to the selection. */
int fst_resolver__add_functions(struct fst_resolver *resolver, const char *text);
/* A function that is named twice, here or by -f, is the same struct fst_function both times. */
int fst_resolver__add_pair(struct fst_resolver *resolver, const struct fst_pair_spec *spec);
const struct fst_selection *fst_resolver__selection(const struct fst_resolver *resolver);
/* Whether run_nothing kept an IFUNC's implementation from being known, to us or the planner. */
bool fst_resolver__withheld_ifuncs(const struct fst_resolver *resolver);
/* Visits the names that a FUNC matches, measurable or not, in user code. For completion. */
int fst_resolver__visit_names(struct fst_resolver *resolver, const char *text,
			      void (*visit)(const char *name, void *data), void *data);

typedef int (*fst_marker_visitor)(const char *name, const struct fst_point *point, void *data);
/* Visits the markers that [WHERE:]sdt_GLOB matches. Returns how many; 0 for any other text. */
int fst_resolver__visit_markers(struct fst_resolver *resolver, const char *text,
				fst_marker_visitor visit, void *data);

/* For files that turn up during the run. */

/* The names of -f; see sought.h. Those of *:NAME are selected only by the next function. */
const struct fst_sought *fst_resolver__sought(const struct fst_resolver *resolver);
/*
 * Makes a resolver for one file, with what *:NAME finds there selected, and what it must refuse left
 * out. Delete it after a failure too.
 */
int fst_resolver__of_late_file(const struct fst_resolver *resolver,
			       const struct fst_late_file *file, struct fst_resolver **late);
struct fst_object *fst_resolver__late_file(const struct fst_resolver *resolver);

/* For functions that a recording names. */

/* Fails, with a message, if the command cannot be started. */
int fst_resolver__check_command(struct fst_resolver *resolver);
/* Opens a file as the target sees it, without adding it to the target. Logs nothing. */
int fst_resolver__open(struct fst_resolver *resolver, const char *path, struct fst_object **object);
/*
 * Selects WHERE:NAME as a glob would, and shows each match to take(). Logs no error: *reason is a
 * new string of one printable line that says why it failed, or NULL.
 */
int fst_resolver__try_add(struct fst_resolver *resolver, char *where, char *name, bool with_inlined,
			  int (*take)(const struct fst_function *function, void *data), void *data,
			  char **reason);
/* A FUNC that names this function. Returns a new string, or NULL. */
char *fst_resolver__spell(struct fst_resolver *resolver, const struct fst_function *function);
/* Where the code at a file offset is entered: a cold part belongs to its function. */
int fst_object__entry_for(struct fst_object *object, uint64_t offset, uint64_t *start,
			  bool *has_symbol);

/* For --callees. These log nothing. */

/*
 * The function that is entered at an address, which is not selected by this; or -ENOENT. `called_as`
 * is the symbol by which the caller imports it, or NULL.
 */
int fst_resolver__callee(struct fst_resolver *resolver, struct fst_object *object, uint64_t entry,
			 const char *called_as, struct fst_function **function);
/* Gives a key to each function that its name and its object's do not identify. */
int fst_resolver__assign_keys(struct fst_resolver *resolver);

/* What the planner asks about the target's code. These log nothing. */

/* The executables and libraries of the target, in the loader's order; NULL past the last. */
struct fst_object *fst_resolver__object(struct fst_resolver *resolver, size_t index);
/* The library that dlopen(soname) would load in the target, or NULL. */
struct fst_object *fst_resolver__library(struct fst_resolver *resolver, const char *soname);
/* A variable's value, or "", in the program that links the object. NULL if a script may set it. */
const char *fst_resolver__getenv(struct fst_resolver *resolver, const struct fst_object *object,
				 const char *name);
/* A program in the target's PATH, or NULL. It does not become part of the target. */
struct fst_object *fst_resolver__program(struct fst_resolver *resolver, const char *name);
/* The name of the translator (target/translator.h) that a command of the target's is, or NULL. */
const char *fst_resolver__translator(struct fst_resolver *resolver, const char *command);
/* Where the loader binds an import of `from`; for an IFUNC, the implementation that runs. */
int fst_resolver__bind(struct fst_resolver *resolver, struct fst_object *from, const char *symbol,
		       struct fst_object **object, struct fst_range *range);
/* The implementation that the IFUNC resolver at this address picks, as for IRELATIVE. */
int fst_resolver__ifunc(struct fst_resolver *resolver, struct fst_object *object, uint64_t address,
			struct fst_range *range);

#endif
