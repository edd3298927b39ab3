/* SPDX-License-Identifier: GPL-2.0 */
/* From a copy of a thread's stacks, to the functions that it was in. */
#ifndef FST_CALLS_UNWIND_H
#define FST_CALLS_UNWIND_H

#include "funcstat/calls/callers.h"
#include "funcstat/kernel/symbols.h"
#include "funcstat/target/target.h"
#include "single.h"

/* A process's files, held open in case they are deleted or replaced. */
struct fst_layout {
	struct fst_placed_file *files;
	size_t nr;
};

/* All zeros is a new one. */
struct fst_unwinder {
	struct fst_object **objects;
	size_t nr_objects;
	struct fst_ksyms ksyms; /* has no root until it is read */
};

void fst_unwinder__exit(struct fst_unwinder *unwinder);

/* The file of a mapping that the thread has or had, or NULL. The unwinder keeps it open. */
struct fst_object *fst_unwinder__object(struct fst_unwinder *unwinder, pid_t tid,
					const struct fst_mapping *mapping);

/* Replaces a layout, which starts as all zeros. Free its `files` when done. */
void fst_unwinder__lay_out(struct fst_unwinder *unwinder, pid_t tid,
			   const struct fst_mapping *mappings, size_t nr,
			   struct fst_layout *layout);
int fst_unwinder__unwind(struct fst_unwinder *unwinder, const struct fst_layout *layout,
			 const struct fst_stack_copy *stack, struct fst_callers *callers);

#endif
