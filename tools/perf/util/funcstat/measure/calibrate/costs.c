// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/calibrate/costs.h"
#include "source.h"

/*
 * Calibration is a few milliseconds in a tight loop. Where its rounds differ at all, real calls
 * differ from it by more than they do from each other; see Documentation/performance.md.
 */
#define LEAST_ERROR 0.05
/* A count below this comes from an occasional interrupt, not from the probes. */
#define LEAST_COST 0.5

static int compare_values(const void *a, const void *b)
{
	return fst_compare(*(const float *)a, *(const float *)b);
}

static double quartile(struct fst_samples samples, unsigned int which)
{
	qsort(samples.values, samples.nr, sizeof(*samples.values), compare_values);
	return samples.nr ? samples.values[samples.nr * which / 4] : 0;
}

static int64_t median(const struct fst_samples *samples)
{
	return llround(quartile(*samples, 2));
}

static int64_t median_from_0(const struct fst_samples *samples)
{
	return llround(fmax(quartile(*samples, 2), 0));
}

static double error_of(const struct fst_samples *samples)
{
	double middle = fabs(quartile(*samples, 2));
	double range = quartile(*samples, 3) - quartile(*samples, 1);

	if (middle < LEAST_COST || range == 0)
		return 0;
	return fmax(range / 2 / middle, LEAST_ERROR);
}

static void set(struct fst_costs *costs, enum fst_cost part, int64_t value)
{
	if (!costs->known[part])
		costs->parts[part] = value;
	costs->known[part] = true;
}

static void solve_stub(struct fst_costs *costs, const struct fst_samples *inside_samples,
		       const struct fst_samples *whole_samples, const struct fst_stub *stub)
{
	int64_t begin = costs->parts[FST_COST_BEGIN], end = costs->parts[FST_COST_END];
	int64_t whole = median(whole_samples), inside = median(inside_samples);

	costs->error = fmax(costs->error, error_of(whole_samples));
	if (stub->exit == FST_COST_NOTHING)
		return set(costs, stub->entry, whole);
	if (inside_samples->nr)
		costs->error = fmax(costs->error, error_of(inside_samples));
	else if (costs->known[stub->exit]) /* FST_PROBE_TIME, where no event is a time */
		inside = whole - costs->parts[stub->exit] - end;
	else
		inside = (whole + begin - end) / 2;

	set(costs, stub->entry, inside - begin);
	set(costs, stub->exit, whole - inside - end);
}

struct fst_costs fst_costs__solve(const struct fst_event_samples *samples,
				  const struct fst_stubs *stubs, unsigned int traits)
{
	int64_t accounting = median_from_0(&samples->accounting);
	int64_t reading = median_from_0(&samples->reading);
	struct fst_costs costs = { .gauge_ns = median(&samples->gauge_ns) };

	set(&costs, FST_COST_BEGIN, reading < accounting ? reading : accounting);
	set(&costs, FST_COST_END, accounting - costs.parts[FST_COST_BEGIN]);
	/* The hook's work before it stops the clock, and after it starts it, make one reading. */
	set(&costs, FST_COST_SWITCH, reading);
	set(&costs, FST_COST_STREAM, median_from_0(&samples->streaming));
	set(&costs, FST_COST_KEEP, median_from_0(&samples->keeping));
	set(&costs, FST_COST_GAUGE, median_from_0(&samples->gauging));
	set(&costs, FST_COST_FIRST_STEP, !!(traits & FST_TRAIT_USER_FAULTS));

	for (size_t i = 0; i < stubs->nr; i++) {
		if (samples->whole[i].nr)
			solve_stub(&costs, &samples->inside[i], &samples->whole[i],
				   &stubs->items[i]);
	}
	return costs;
}

int64_t fst_costs__whole(const struct fst_costs *costs, const struct fst_stub *stub)
{
	const int64_t *parts = costs->parts;

	if (stub->exit == FST_COST_NOTHING)
		return parts[stub->entry];
	return parts[stub->entry] + parts[FST_COST_BEGIN] + parts[stub->exit] + parts[FST_COST_END];
}
