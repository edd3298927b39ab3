// SPDX-License-Identifier: GPL-2.0
#include "funcstat/budget/exempt.h"

/* A function with this many times fewer calls than the busiest may fit in the budget without it. */
#define RARER 8

void fst_exempt__init(struct fst_exempt *exempt, const struct fst_session_options *options)
{
	*exempt = (struct fst_exempt){ .plan = options->plan,
				       .contexts = options->has_exempt ? FST_ALL_EXEMPT : 0 };
}

void fst_exempt__mark(struct fst_exempt *exempt, struct fst_session *session)
{
	for (size_t i = 0; exempt->contexts && i < exempt->plan->nr_contexts; i++)
		exempt->calls[i] = fst_session__calls(session, i);
}

void fst_exempt__drop_busiest(struct fst_exempt *exempt, struct fst_session *session)
{
	const struct fst_plan *plan = exempt->plan;
	uint64_t calls[FST_MAX_EXEMPT] = {};
	size_t busiest = 0;

	for (size_t i = 0; i < plan->nr_contexts; i++) {
		if (exempt->contexts >> i & 1)
			calls[i] = fst_session__calls(session, i) - exempt->calls[i];
		if (calls[i] > calls[busiest])
			busiest = i;
	}
	if (!calls[busiest] || !plan->contexts[busiest].function->object)
		exempt->contexts = 0;
	for (size_t i = 0; exempt->contexts && i < plan->nr_contexts; i++) {
		if (calls[i] * RARER >= calls[busiest] && plan->contexts[i].function->object)
			exempt->contexts &= ~(1ULL << i);
	}
}
