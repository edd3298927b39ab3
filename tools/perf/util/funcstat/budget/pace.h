/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps patches within --max-overhead by timing fewer calls, while all are counted. Constants are in
 * pace.c, and `earned` is as in credit.h. With the costs of struct fst_sampling_costs:
 *
 *	timing all	until the sum of spent - earned passes FST_FIRST_CREDIT_NS
 *	sampling	until the sum of counting - CLOSE_CALL * earned passes TRANSIENT_NS
 *	over		credit.h pays for the patches too, and so takes them out between bursts
 *
 * Neither sum falls below -FST_SAVING_NS * rate. From the second phase on, over the last MEMORY_NS or so:
 *
 *	period = timing / max((earned - counting) / 2, LEAST_SHARE * earned), from 2 to longest
 *	longest = NEGLIGIBLE * timing / counting, from LONGEST_PERIOD to LONGEST_DEAR_PERIOD
 */
#ifndef FST_BUDGET_PACE_H
#define FST_BUDGET_PACE_H

#include "funcstat/base/text.h"
#include "funcstat/budget/credit.h"

enum fst_pace_phase {
	FST_PACE_TIMING_ALL,
	FST_PACE_SAMPLING,
	FST_PACE_OVER,
};

struct fst_pace_sums {
	double earned_ns, spent_ns, counting_ns, timing_ns;
};

struct fst_pace {
	bool keeps_calls_exact; /* it is never over */

	enum fst_pace_phase phase;
	uint32_t period; /* one call in this many is timed */
	double debt_ns; /* the present phase's sum */
	struct fst_pace_sums recent, whole;
};

void fst_pace__init(struct fst_pace *pace, bool keeps_calls_exact);
/* For a stretch in which calls could begin. */
void fst_pace__step(struct fst_pace *pace, const struct fst_credit *credit,
		    const struct fst_usage *from, const struct fst_usage *to);
/* Whether counting alone has cost more than the budget, and the warning that says so. */
bool fst_pace__has_overrun(const struct fst_pace *pace);
int fst_pace__warn(const struct fst_pace *pace, const struct fst_credit *credit,
		   struct fst_strings *warnings);

#endif
