// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "funcstat/base/clock.h"
#include "funcstat/budget/pace.h"
#include "funcstat/measure/totals.h"

/*
 * Exact calls are worth this many budgets: bursts cost something too, and can be far off, and a
 * function that waits on its own results hides much of the counting.
 */
#define CLOSE_CALL 4
/* A phase of dense calls that costs less than this, as at start-up, is let pass. */
#define TRANSIENT_NS (50.0 * FST_NS_PER_MS)
#define MEMORY_NS (20.0 * FST_NS_PER_MS)
/* Of what is earned, for timing, however little the counting leaves. */
#define LEAST_SHARE 0.1
#define LONGEST_PERIOD 128
/* It is longer where timing is so dear, as with a trap, that it would add over 1/8 to the counting. */
#define NEGLIGIBLE 8
#define LONGEST_DEAR_PERIOD 4096

void fst_pace__init(struct fst_pace *pace, bool keeps_calls_exact)
{
	*pace = (struct fst_pace){ keeps_calls_exact, .period = 1 };
}

static void add(struct fst_pace_sums *sums, double kept, const struct fst_pace_sums *more)
{
	sums->earned_ns = kept * sums->earned_ns + more->earned_ns;
	sums->spent_ns = kept * sums->spent_ns + more->spent_ns;
	sums->counting_ns = kept * sums->counting_ns + more->counting_ns;
	sums->timing_ns = kept * sums->timing_ns + more->timing_ns;
}

static uint32_t period_for(const struct fst_pace_sums *sums)
{
	double allowed_ns =
		fmax((sums->earned_ns - sums->counting_ns) / 2, LEAST_SHARE * sums->earned_ns);
	double longest = floor(NEGLIGIBLE * sums->timing_ns / fmax(sums->counting_ns, 1));

	longest = fmin(fmax(longest, LONGEST_PERIOD), LONGEST_DEAR_PERIOD);
	return fmin(fmax(ceil(sums->timing_ns / fmax(allowed_ns, 1)), 2), longest);
}

void fst_pace__step(struct fst_pace *pace, const struct fst_credit *credit,
		    const struct fst_usage *from, const struct fst_usage *to)
{
	struct fst_pace_sums step = {
		.earned_ns = fst_credit__earned(credit, from, to),
		.spent_ns = (double)to->hooks.spent_ns - (double)from->hooks.spent_ns,
		.counting_ns = (double)to->hooks.counting_ns - (double)from->hooks.counting_ns,
		.timing_ns = (double)to->hooks.timing_ns - (double)from->hooks.timing_ns,
	};
	bool times_all = pace->phase == FST_PACE_TIMING_ALL;

	add(&pace->whole, 1, &step);
	/* By the calls' cost and not by the clock, so that a lull keeps the period of the last rush. */
	add(&pace->recent, exp(-fmax(step.timing_ns, 0) / MEMORY_NS), &step);
	pace->recent.earned_ns = fmin(pace->recent.earned_ns, MEMORY_NS);
	pace->debt_ns += times_all ? step.spent_ns - step.earned_ns :
				     step.counting_ns - CLOSE_CALL * step.earned_ns;
	pace->debt_ns = fmax(pace->debt_ns, -credit->rate * FST_SAVING_NS);
	if (times_all && step.spent_ns > 0 && pace->debt_ns > FST_FIRST_CREDIT_NS) {
		pace->phase = FST_PACE_SAMPLING;
		pace->debt_ns = 0;
	} else if (!times_all && pace->debt_ns > TRANSIENT_NS && !pace->keeps_calls_exact) {
		pace->phase = FST_PACE_OVER;
	}
	if (pace->phase != FST_PACE_TIMING_ALL)
		pace->period = period_for(&pace->recent);
}

bool fst_pace__has_overrun(const struct fst_pace *pace)
{
	return pace->phase == FST_PACE_OVER ||
	       (pace->phase == FST_PACE_SAMPLING &&
		pace->whole.counting_ns >
			pace->whole.earned_ns / FST_SPENT_SHARE + FST_FIRST_CREDIT_NS);
}

int fst_pace__warn(const struct fst_pace *pace, const struct fst_credit *credit,
		   struct fst_strings *warnings)
{
	/* As in analyse/slowdown.c, a large factor is taken at the low end of the cost. */
	const double sure_part = 0.25;
	double own_ns = fmax(pace->whole.earned_ns, 1) / credit->rate;
	double cost_ns = pace->whole.counting_ns;
	bool is_bound = cost_ns > sure_part * own_ns;
	double unpaid_ns = is_bound ? FST_UNFENCED_ERROR * cost_ns : 0;
	/* In whole numbers, so that it reads the same in every locale. */
	int hundredths =
		100 + (int)lround(fmax(100 * (cost_ns - unpaid_ns) / (own_ns + unpaid_ns), 1));
	const char *outcome = "so calls are estimated from bursts; raise --max-overhead";

	if (!fst_pace__has_overrun(pace))
		return 0;
	if (pace->phase != FST_PACE_OVER)
		outcome =
			pace->keeps_calls_exact ?
				"but went on so that calls are exact; give --max-overhead for bursts" :
				"but went on so that calls are exact; lower --max-overhead for bursts";
	return fst_strings__add(
		warnings,
		"counting alone was over the budget, slowing the target by a factor of %s %d.%02d, %s, or measure a caller",
		is_bound ? "at least" : "about", hundredths / 100, hundredths % 100, outcome);
}
