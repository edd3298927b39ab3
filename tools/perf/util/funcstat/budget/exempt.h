/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chooses the functions that are exempt from --max-overhead: they are called so rarely that they
 * keep their probes between bursts, and stay exact. All begin exempt, and none becomes so again.
 */
#ifndef FST_BUDGET_EXEMPT_H
#define FST_BUDGET_EXEMPT_H

#include "funcstat/measure/session.h"

/* Each function's probes take a tracefs event or two, and those are slow to remove. */
#define FST_MAX_EXEMPT 16
#define FST_ALL_EXEMPT UINT64_MAX

struct fst_exempt {
	const struct fst_plan *plan;
	/* A bit for each. Bits beyond the plan's stay set, so it is 0 only if exempting is off. */
	uint64_t contexts;
	uint64_t calls[FST_MAX_EXEMPT]; /* at the last mark */
};

void fst_exempt__init(struct fst_exempt *exempt, const struct fst_session_options *options);
void fst_exempt__mark(struct fst_exempt *exempt, struct fst_session *session);
/*
 * Ends the exemption of the functions that were called most since the mark. If that would not help,
 * because none was called or the busiest is the kernel's, it turns exempting off.
 */
void fst_exempt__drop_busiest(struct fst_exempt *exempt, struct fst_session *session);

#endif
