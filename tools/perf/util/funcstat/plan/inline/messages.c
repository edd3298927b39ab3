// SPDX-License-Identifier: GPL-2.0
/* Tells the user which copies are measured, and which are in doubt. */
#include "funcstat/base/array.h"
#include "funcstat/plan/inline/copies.h"

#define MAX_LISTED 5

size_t fst_copies__count(const struct fst_copies *copies, enum fst_copy_verdict verdict)
{
	size_t nr = 0;

	fst_array__for_each(copy, copies->items, copies->nr)
		nr += copy->verdict == verdict;
	return nr;
}

/* Without `like`, those that are measured. Returns a new string, or NULL. */
static char *list_places(const struct fst_copies *copies, const struct fst_copy *like, size_t *nr)
{
	fst_auto_strings places = {};

	*nr = 0;
	fst_array__for_each(copy, copies->items, copies->nr) {
		if (like ? copy->verdict != like->verdict || copy->why != like->why :
			   copy->verdict == FST_COPY_LEFT_OUT)
			continue;
		++*nr;
		if (fst_strings__add(&places, "%s", copy->place))
			return NULL;
	}
	return fst_strings__abridge(&places, MAX_LISTED);
}

static int warn(const struct fst_copies *copies, const struct fst_copy *like,
		struct fst_strings *warnings)
{
	size_t nr;
	fst_auto_text *places = list_places(copies, like, &nr);

	if (!places)
		return -ENOMEM;
	return fst_strings__add(
		warnings,
		"%zu inlined %s %s, in %s: %s; for an exact count, rebuild with the function marked noinline",
		nr, nr == 1 ? "copy is" : "copies are",
		like->verdict == FST_COPY_LEFT_OUT ? "left out" : "approximate", places, like->why);
}

int fst_copies__describe(const struct fst_copies *copies, struct fst_strings *notes,
			 struct fst_strings *warnings)
{
	size_t nr;
	fst_auto_text *places = list_places(copies, NULL, &nr);
	int err = 0;

	if (nr)
		err = places ? fst_strings__add(notes, "includes %zu inlined %s, in %s", nr,
						nr == 1 ? "copy" : "copies", places) :
			       -ENOMEM;
	fst_array__for_each(copy, copies->items, copies->nr) {
		if (!err && copy->why &&
		    copy == fst_array__find(first, copies->items, copies->nr,
					    first->why == copy->why &&
						    first->verdict == copy->verdict))
			err = warn(copies, copy, warnings);
	}
	return err;
}
