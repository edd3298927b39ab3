/* SPDX-License-Identifier: GPL-2.0 */
/* What an engine learns about a plan only as it attaches. The plan itself is never changed. */
#ifndef FST_MEASURE_ATTACH_NOTES_H
#define FST_MEASURE_ATTACH_NOTES_H

#include "funcstat/base/text.h"

struct fst_context_notes {
	size_t context;
	bool refused; /* it could not be probed, and so has no block */
	struct fst_strings warnings;
};

/* All zeros is none. */
struct fst_attach_notes {
	struct fst_context_notes *contexts; /* only those that have any */
	size_t nr_contexts;
	struct fst_strings left_out; /* "NAME: reason", like the plan's */
};

/* Gives empty notes for a context that has none. */
const struct fst_context_notes *fst_attach_notes__find(const struct fst_attach_notes *notes,
						       size_t context);
/* The same, to write to until the next call. Returns NULL without memory. */
struct fst_context_notes *fst_attach_notes__edit(struct fst_attach_notes *notes, size_t context);
int fst_attach_notes__add_all(struct fst_attach_notes *notes, const struct fst_attach_notes *from);
void fst_attach_notes__exit(struct fst_attach_notes *notes);

#endif
