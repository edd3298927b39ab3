/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chooses the functions that go under the overhead budget. The others keep their probes, and so
 * stay exact. Sets of contexts have a bit for each.
 */
#ifndef FST_BUDGET_EXEMPT_H
#define FST_BUDGET_EXEMPT_H

#include "funcstat/measure/session.h"

/* Each function's probes take a tracefs event or two, and those are slow to remove. */
#define FST_MAX_SPARED 16

struct fst_exempt {
	const struct fst_plan *plan; /* NULL once all functions share one fate */
	uint64_t frequent;
	uint64_t calls[FST_MAX_SPARED]; /* at the last look */
};

void fst_exempt__init(struct fst_exempt *sparing, const struct fst_session_options *options);
/* Forgets the calls so far. */
void fst_exempt__look(struct fst_exempt *sparing, struct fst_session *session);
/*
 * Adds the functions that were called most since the last look to the frequent ones. Returns false
 * if that would not help: none was called, or the busiest is the kernel's.
 */
bool fst_exempt__choose(struct fst_exempt *sparing, struct fst_session *session);

#endif
