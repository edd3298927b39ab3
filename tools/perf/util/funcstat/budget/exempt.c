// SPDX-License-Identifier: GPL-2.0
#include "funcstat/budget/exempt.h"

/* One with a smaller part of the busiest's calls may fit in the budget once that has gone. */
#define LEAST_PART 8

void fst_exempt__init(struct fst_exempt *sparing, const struct fst_session_options *options)
{
	*sparing = (struct fst_exempt){ .plan = options->separable ? options->plan : NULL };
}

void fst_exempt__look(struct fst_exempt *sparing, struct fst_session *session)
{
	for (size_t i = 0; sparing->plan && i < sparing->plan->nr_contexts; i++)
		sparing->calls[i] = fst_session__calls(session, i);
}

bool fst_exempt__choose(struct fst_exempt *sparing, struct fst_session *session)
{
	const struct fst_plan *plan = sparing->plan;
	uint64_t calls[FST_MAX_SPARED] = {};
	size_t busiest = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (!(sparing->frequent >> i & 1))
			calls[i] = fst_session__calls(session, i) - sparing->calls[i];
		if (calls[i] > calls[busiest])
			busiest = i;
	}
	if (!calls[busiest] || !plan->contexts[busiest].function->object)
		return false;
	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (calls[i] * LEAST_PART >= calls[busiest] && plan->contexts[i].function->object)
			sparing->frequent |= 1ULL << i;
	}
	return true;
}
