// SPDX-License-Identifier: GPL-2.0
#include "funcstat/diff/listing.h"

#include "funcstat/base/array.h"
#include "funcstat/report/abridge.h"

static bool has_regressed(const struct fst_function_change *function)
{
	return fst_array__find(row, function->rows, function->nr_rows,
			       fst_row_change__outcome(row) == FST_REGRESSED);
}

/* By CPU time, or else by the first event. A change within the noise has none. */
static double effect_of(const struct fst_function_change *function)
{
	const struct fst_row_change *row =
		fst_array__find(it, function->rows, function->nr_rows,
				!strcmp(it->rows[FST_NEW]->quantity.name, "task-clock")) ?:
			fst_array__find(it, function->rows, function->nr_rows, !it->counts_calls);
	const struct fst_change *total = &(row ?: function->rows)->changes[FST_TOTAL];

	if (isnan(total->pct) || total->is_noise)
		return 0;
	return fabs(total->values[FST_NEW] - total->values[FST_OLD]);
}

static int compare_effects(const void *left, const void *right)
{
	const struct fst_function_change *a = *(const struct fst_function_change *const *)left;
	const struct fst_function_change *b = *(const struct fst_function_change *const *)right;

	return fst_compare(has_regressed(b), has_regressed(a)) ?:
		       fst_compare(effect_of(b), effect_of(a)) ?:
								 fst_compare(a, b);
}

int fst_listing__init(struct fst_listing *listing, const struct fst_comparison *comparison)
{
	size_t nr = 0;
	int err = 0;

	*listing = (struct fst_listing){ .functions = calloc(comparison->nr_functions + 1,
							     sizeof(*listing->functions)) };
	if (!listing->functions)
		return -ENOMEM;
	fst_array__for_each(function, comparison->functions, comparison->nr_functions) {
		if (function->sides[FST_OLD] && function->sides[FST_NEW] && function->nr_rows &&
		    fst_function_change__was_called(function))
			listing->functions[nr++] = function;
	}
	fst_array__sort(listing->functions, nr, compare_effects);
	for (size_t i = 0; !err && i < nr; i++)
		err = fst_strings__append(&listing->names,
					  strdup(listing->functions[i]->sides[FST_NEW]->name));
	return err ?: fst_names__abridge(listing->names.items, nr, FST_NAME_WIDTH);
}

void fst_listing__exit(struct fst_listing *listing)
{
	free(listing->functions);
	fst_strings__exit(&listing->names);
}
