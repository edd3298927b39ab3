// SPDX-License-Identifier: GPL-2.0
#include "funcstat/measure/attach-notes.h"

#include "funcstat/base/array.h"

int fst_causes__add(struct fst_causes *causes, const char *reason, const char *name)
{
	struct fst_cause *cause =
		fst_array__find(known, causes->items, causes->nr, !strcmp(known->reason, reason));

	if (!cause) {
		char *copy = strdup(reason);

		cause = copy ? fst_array__push(causes->items, causes->nr) : NULL;
		if (!cause) {
			free(copy);
			return -ENOMEM;
		}
		cause->reason = copy;
	}
	return fst_strings__add(&cause->names, "%s", name);
}

void fst_causes__exit(struct fst_causes *causes)
{
	fst_array__for_each(cause, causes->items, causes->nr) {
		free(cause->reason);
		fst_strings__exit(&cause->names);
	}
	free(causes->items);
	*causes = (struct fst_causes){};
}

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
		to->kinds |= other->kinds;
	}
	fst_array__for_each(cause, from->unpatched.items, from->unpatched.nr) {
		for (size_t i = 0; i < cause->names.nr; i++) {
			if (fst_causes__add(&notes->unpatched, cause->reason,
					    cause->names.items[i]))
				return -ENOMEM;
		}
	}
	notes->tick_ns = notes->tick_ns ?: from->tick_ns;
	notes->walks_from_signals |= from->walks_from_signals;
	return fst_strings__add_all(&notes->left_out, &from->left_out);
}

void fst_attach_notes__exit(struct fst_attach_notes *notes)
{
	for (size_t i = 0; i < notes->nr_contexts; i++)
		fst_strings__exit(&notes->contexts[i].warnings);
	fst_strings__exit(&notes->left_out);
	fst_causes__exit(&notes->unpatched);
	free(notes->contexts);
	*notes = (struct fst_attach_notes){};
}
