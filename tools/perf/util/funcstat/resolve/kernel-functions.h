/* SPDX-License-Identifier: GPL-2.0 */
/* The running kernel's functions, its modules' included. */
#ifndef FST_RESOLVE_KERNEL_FUNCTIONS_H
#define FST_RESOLVE_KERNEL_FUNCTIONS_H

#include "funcstat/kernel/symbols.h"
#include "funcstat/resolve/resolve.h"

/* Reads nothing until it is asked something. It starts as all zeros, but for ksyms.root. */
struct fst_kernel {
	struct fst_ksyms ksyms;
	char *modules;
	struct fst_kernel_function **functions;
	size_t nr_functions;
};

/* Also frees every function that was found. */
void fst_kernel__exit(struct fst_kernel *kernel);

/* Whether a WHERE is "kernel" or a loaded module. Cheap. */
bool fst_kernel__is_place(struct fst_kernel *kernel, const char *where);

struct fst_kernel_matches {
	struct fst_function **functions; /* the caller frees only the array, after a failure too */
	size_t nr_functions;
};

/*
 * Finds a name, a glob or [addr=]0xADDRESS in one module, or with NULL or "kernel" in the kernel and all modules. A function that is found twice is the same struct both times. Matches of a glob that
 * cannot be probed go to left_out, as "NAME: reason".
 *
 * Returns -ENOENT if the kernel knows no such name. Other errors come with a refusal: the
 * function was inlined, or cannot be probed.
 */
int fst_kernel__find(struct fst_kernel *kernel, const char *where, const char *name,
		     struct fst_kernel_matches *matches, struct fst_strings *left_out,
		     char **refusal);

/* Visits the name of each function, for suggestions. The names last as long as the kernel. */
void fst_kernel__for_each_name(struct fst_kernel *kernel, const char *where,
			       void (*visit)(const char *name, void *data), void *data);

#endif
