// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/attach-notes.h"

#include "funcstat/base/array.h"

static struct fst_context_notes *lookup(const struct fst_attach_notes *notes, size_t context)
{
	for (size_t i = 0; i < notes->nr_contexts; i++) {
		if (notes->contexts[i].context == context)
			return &notes->contexts[i];
	}
	return NULL;
}

const struct fst_context_notes *fst_attach_notes__find(const struct fst_attach_notes *notes,
						       size_t context)
{
	static const struct fst_context_notes none;

	return lookup(notes, context) ?: &none;
}

struct fst_context_notes *fst_attach_notes__edit(struct fst_attach_notes *notes, size_t context)
{
	struct fst_context_notes *found =
		lookup(notes, context) ?: fst_array__push(notes->contexts, notes->nr_contexts);

	if (found)
		found->context = context;
	return found;
}

int fst_attach_notes__add_all(struct fst_attach_notes *notes, const struct fst_attach_notes *from)
{
	for (size_t i = 0; i < from->nr_contexts; i++) {
		const struct fst_context_notes *other = &from->contexts[i];
		struct fst_context_notes *to = fst_attach_notes__edit(notes, other->context);

		if (!to || fst_strings__add_all(&to->warnings, &other->warnings))
			return -ENOMEM;
		to->refused |= other->refused;
	}
	return fst_strings__add_all(&notes->left_out, &from->left_out);
}

void fst_attach_notes__exit(struct fst_attach_notes *notes)
{
	for (size_t i = 0; i < notes->nr_contexts; i++)
		fst_strings__exit(&notes->contexts[i].warnings);
	fst_strings__exit(&notes->left_out);
	free(notes->contexts);
	*notes = (struct fst_attach_notes){};
}
