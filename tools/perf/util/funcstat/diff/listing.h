/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that people are shown: those that both reports have, and that one has calls of. */
#ifndef FST_DIFF_LISTING_H
#define FST_DIFF_LISTING_H

#include "funcstat/diff/compare.h"

/* Those that failed the gate come first, and then those whose total cost has changed most. */
struct fst_listing {
	const struct fst_function_change **functions;
	struct fst_strings names; /* theirs, shortened */
};

#define fst_auto_listing __attribute__((cleanup(fst_listing__exit))) struct fst_listing

int fst_listing__init(struct fst_listing *listing, const struct fst_comparison *comparison);
void fst_listing__exit(struct fst_listing *listing);

static inline bool fst_function_change__was_called(const struct fst_function_change *function)
{
	return function->was_called[FST_OLD] || function->was_called[FST_NEW];
}

#endif
