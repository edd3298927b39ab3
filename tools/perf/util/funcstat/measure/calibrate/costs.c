// SPDX-License-Identifier: GPL-2.0
/*
 * For each routine:
 *
 *	inside = entry + BEGIN
 *	whole  = entry + BEGIN + exit + END
 *
 * and BEGIN + END is the accounting, of which BEGIN is taken to be one reading.
 */
#include <math.h>
#include <stdlib.h>

#include "funcstat/measure/calibrate/costs.h"

/*
 * A rehearsal is a few milliseconds in a tight loop. Where its rounds differ at all, real calls
 * differ from it by more than they do from each other; see Documentation/performance.md.
 */
#define LEAST_ERROR 0.05
/* Below this a count is no cost, only a rounding of the odd interrupt. */
#define LEAST_COST 0.5

static int compare_values(const void *a, const void *b)
{
	float left = *(const float *)a, right = *(const float *)b;

	return (left > right) - (left < right);
}

/* The median, since some rounds are preempted or interrupted. */
static int64_t typical(struct fst_samples *samples)
{
	if (!samples->nr)
		return 0;
	qsort(samples->values, samples->nr, sizeof(*samples->values), compare_values);
	return llroundf(samples->values[samples->nr / 2]);
}

/* Of sorted samples: half the distance between the quartiles, as a fraction of the median. */
static double spread(const struct fst_samples *samples)
{
	const float *values = samples->values;
	double middle = fabsf(values[samples->nr / 2]);
	double range = values[samples->nr * 3 / 4] - values[samples->nr / 4];

	if (middle < LEAST_COST || range == 0)
		return 0;
	return fmax(range / 2 / middle, LEAST_ERROR);
}

static int64_t clamp(int64_t value, int64_t most)
{
	return value < 0 ? 0 : value > most ? most : value;
}

static void set(struct fst_costs *costs, enum fst_cost part, int64_t value)
{
	if (!costs->known[part])
		costs->parts[part] = value;
	costs->known[part] = true;
}

static void solve_routine(struct fst_costs *costs, struct fst_samples *inside_samples,
			  struct fst_samples *whole_samples, const struct fst_stub *routine)
{
	int64_t begin = costs->parts[FST_COST_BEGIN], end = costs->parts[FST_COST_END];
	int64_t whole = typical(whole_samples), inside = typical(inside_samples);

	costs->error = fmax(costs->error, spread(whole_samples));
	if (routine->exit == FST_COST_NOTHING)
		return set(costs, routine->entry, whole);
	if (inside_samples->nr)
		costs->error = fmax(costs->error, spread(inside_samples));
	else if (costs->known[routine->exit]) /* FST_PROBE_TIME, where no event is a time */
		inside = whole - costs->parts[routine->exit] - end;
	else
		inside = (whole + begin - end) / 2;

	set(costs, routine->entry, inside - begin);
	set(costs, routine->exit, whole - inside - end);
}

void fst_costs__solve(struct fst_costs *costs, struct fst_event_samples *samples,
		      const struct fst_stubs *routines, unsigned int traits)
{
	int64_t accounting = clamp(typical(&samples->accounting), INT64_MAX);
	int64_t reading = clamp(typical(&samples->reading), INT64_MAX);

	*costs = (struct fst_costs){};
	set(costs, FST_COST_BEGIN, clamp(reading, accounting));
	set(costs, FST_COST_END, accounting - costs->parts[FST_COST_BEGIN]);
	set(costs, FST_COST_GAUGE, clamp(typical(&samples->gauging), INT64_MAX));
	costs->gauge_ns = typical(&samples->gauge_ns);
	/* The hook's work before it stops the clock, and after it starts it, make one reading. */
	set(costs, FST_COST_SWITCH, reading);
	set(costs, FST_COST_FIRST_STEP, !!(traits & FST_TRAIT_USER_FAULTS));
	set(costs, FST_COST_STREAM, clamp(typical(&samples->streaming), INT64_MAX));
	set(costs, FST_COST_KEEP, clamp(typical(&samples->keeping), INT64_MAX));

	for (size_t i = 0; i < routines->nr; i++) {
		if (samples->whole[i].nr)
			solve_routine(costs, &samples->inside[i], &samples->whole[i],
				      &routines->items[i]);
	}
}
