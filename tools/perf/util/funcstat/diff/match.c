// SPDX-License-Identifier: GPL-2.0
/* Finds each function again after a rebuild, which moves addresses and may rename files. */
#include "funcstat/base/array.h"
#include "funcstat/diff/compare.h"

/* Each is tried on what the stricter ones left over. */
enum strictness {
	SAME_FILE_AND_KEY,
	SAME_KEY,
	SAME_NAME, /* for a function that had a namesake in only one of the builds */
	NR_STRICTNESSES,
};

struct candidate {
	const struct fst_saved_function *function;
	enum fst_side side;
	long index;
};

/* A pair's keys are values of a field, even if they look like addresses. */
static bool has_address_key(const struct fst_saved_function *function)
{
	return function->key && !strncmp(function->key, "0x", 2) &&
	       !fst_saved_function__is_pair(function);
}

static const char *stable_key(const struct fst_saved_function *function)
{
	return has_address_key(function) ? "0x" : function->match_key ?: "";
}

static int compare_names(const struct fst_saved_function *a, const struct fst_saved_function *b,
			 enum strictness strictness)
{
	int order = strcmp(a->name, b->name);

	if (!order && strictness <= SAME_KEY)
		order = strcmp(stable_key(a), stable_key(b));
	if (!order && strictness == SAME_FILE_AND_KEY)
		order = strcmp(a->object, b->object);
	return order;
}

static double address_of(const struct fst_saved_function *function)
{
	return has_address_key(function) ? strtoull(function->key, NULL, 16) : 0;
}

static int compare_candidates(const void *left, const void *right, void *strictness)
{
	const struct candidate *a = left, *b = right;
	int order = compare_names(a->function, b->function, *(enum strictness *)strictness);

	return order				     ?:
		       fst_compare(a->side, b->side) ?:
		       fst_compare(address_of(a->function), address_of(b->function));
}

/* The group's old functions come first. Namesakes that only addresses tell apart keep their order. */
static bool can_pair_up(const struct candidate *group, size_t nr, enum strictness strictness)
{
	const struct fst_saved_function *old = group[0].function, *new = group[nr - 1].function;

	if (nr % 2 || group[nr / 2 - 1].side != FST_OLD || group[nr / 2].side != FST_NEW)
		return false;
	if (strictness == SAME_NAME)
		return nr == 2 && !fst_saved_function__is_pair(old) && (!old->key || !new->key);
	return nr == 2 || has_address_key(old);
}

/* Returns how many candidates are left, at the array's start. */
static size_t pair_up(struct candidate *candidates, size_t nr, enum strictness strictness,
		      long *partners)
{
	size_t nr_left = 0;

	qsort_r(candidates, nr, sizeof(*candidates), compare_candidates, &strictness);
	for (size_t first = 0, size; first < nr; first += size) {
		struct candidate *group = &candidates[first];

		for (size = 1; first + size < nr; size++) {
			if (compare_names(group->function, group[size].function, strictness))
				break;
		}
		if (can_pair_up(group, size, strictness)) {
			for (size_t i = 0; i < size / 2; i++)
				partners[group[size / 2 + i].index] = group[i].index;
		} else {
			memmove(&candidates[nr_left], group, size * sizeof(*group));
			nr_left += size;
		}
	}
	return nr_left;
}

int fst_saved__match(const struct fst_saved *old, const struct fst_saved *new, long *partners)
{
	struct candidate *candidates =
		calloc(old->nr_functions + new->nr_functions + 1, sizeof(*candidates));
	size_t nr = 0;

	if (!candidates)
		return -ENOMEM;
	for (size_t i = 0; i < old->nr_functions; i++)
		candidates[nr++] = (struct candidate){ &old->functions[i], FST_OLD, i };
	for (size_t i = 0; i < new->nr_functions; i++) {
		candidates[nr++] = (struct candidate){ &new->functions[i], FST_NEW, i };
		partners[i] = -1;
	}
	for (enum strictness strictness = 0; strictness < NR_STRICTNESSES; strictness++)
		nr = pair_up(candidates, nr, strictness, partners);
	free(candidates);
	return 0;
}
