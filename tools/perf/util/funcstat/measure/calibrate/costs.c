// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <sys/param.h>

#include "funcstat/base/array.h"
#include "funcstat/measure/calibrate/costs.h"
#include "source.h"

/*
 * Calibration is a few milliseconds in a tight loop. Where its rounds differ at all, real calls
 * differ from it by more than they do from each other; see Documentation/performance.md.
 */
#define LEAST_ERROR 0.05
/* Whole traps, among many sites and real code, have cost 6% more than calibration's. */
#define NESTED_ERROR 0.05
/* A count below this comes from an occasional interrupt, not from the probes. */
#define LEAST_COST 0.5
/* A call that adds this many includes the kernel's part, and not just the probed instruction. */
#define LEAST_KERNEL_COST 16
/* A cold call is slower by three or four times as much as the part of its hit that is timed. */
#define COLD_FACTOR 8
#define NS_PER_TASK 12
/* Eight slots in each cycle, at 6 GHz. */
#define MOST_PER_NS 48

static int compare_values(const void *a, const void *b)
{
	return fst_compare(*(const float *)a, *(const float *)b);
}

/* All zeros without samples. */
struct summary {
	double lower, median, upper;
	double middle_mean;
};

static struct summary summarise(const struct fst_samples *samples)
{
	unsigned int nr = samples->nr, first = nr / 4, last = nr * 3 / 4;
	float values[FST_MAX_ROUNDS];
	double sum = 0;

	if (!nr)
		return (struct summary){};
	memcpy(values, samples->values, nr * sizeof(*values));
	qsort(values, nr, sizeof(*values), compare_values);
	for (unsigned int i = first; i < nr - first; i++)
		sum += values[i];
	return (struct summary){ values[first], values[nr / 2], values[last],
				 sum / (nr - 2 * first) };
}

struct solver {
	struct fst_costs costs;
	unsigned int traits;
	bool is_probe_time;
};

static int64_t usual(const struct solver *solver, const struct fst_samples *samples)
{
	struct summary summary = summarise(samples);

	if (solver->traits & FST_TRAIT_MISSES)
		return llround(summary.middle_mean * FST_COST_ONE);
	return llround(summary.median) * FST_COST_ONE;
}

static void note_spread(struct solver *solver, const struct fst_samples *samples)
{
	struct summary summary = summarise(samples);
	double middle = fabs(summary.median), range = summary.upper - summary.lower;
	struct fst_costs *costs = &solver->costs;

	if (middle >= LEAST_COST && range > 0)
		costs->error = fmax(costs->error, fmax(range / 2 / middle, LEAST_ERROR));
	if (solver->traits & FST_TRAIT_MISSES)
		costs->slack = fmax(costs->slack, range / 2);
}

static void set(struct fst_costs *costs, enum fst_cost part, int64_t value)
{
	if (!costs->known[part])
		costs->parts[part] = value;
	costs->known[part] = true;
}

static void set_measured(struct solver *solver, enum fst_cost part,
			 const struct fst_samples *samples)
{
	if (samples->nr)
		set(&solver->costs, part, MAX(usual(solver, samples), 0));
}

static void solve_stub(struct solver *solver, const struct fst_samples *inside_samples,
		       const struct fst_samples *whole_samples, const struct fst_stub *stub)
{
	struct fst_costs *costs = &solver->costs;
	int64_t begin = costs->parts[FST_COST_BEGIN], end = costs->parts[FST_COST_END];
	int64_t whole = usual(solver, whole_samples), inside = usual(solver, inside_samples);

	note_spread(solver, whole_samples);
	if (stub->exit == FST_COST_NOTHING)
		return set(costs, stub->entry, whole);
	if (inside_samples->nr)
		note_spread(solver, inside_samples);
	else if (!solver->is_probe_time)
		return;
	else if (costs->known[stub->exit])
		inside = whole - costs->parts[stub->exit] - end;
	else
		inside = (whole + begin - end) / 2;

	set(costs, stub->entry, inside - begin);
	set(costs, stub->exit, whole - inside - end);
}

static void solve_parts(struct solver *solver, const struct fst_event_samples *samples)
{
	struct fst_costs *costs = &solver->costs;
	int64_t accounting = MAX(usual(solver, &samples->accounting), 0);

	/* The hook's work before it stops the clock, and after it starts it, make one reading. */
	set_measured(solver, FST_COST_SWITCH, &samples->reading);
	if (samples->accounting.nr && samples->reading.nr) {
		set(costs, FST_COST_BEGIN, MIN(costs->parts[FST_COST_SWITCH], accounting));
		set(costs, FST_COST_END, accounting - costs->parts[FST_COST_BEGIN]);
	}
	set_measured(solver, FST_COST_STREAM, &samples->streaming);
	set_measured(solver, FST_COST_KEEP, &samples->keeping);
	set_measured(solver, FST_COST_GAUGE, &samples->gauging);
	set(costs, FST_COST_FIRST_STEP, solver->traits & FST_TRAIT_USER_FAULTS ? FST_COST_ONE : 0);
}

/* Bounds what a warm calibration leaves out. */
static void solve_doubts(struct solver *solver, const struct fst_event_samples *samples,
			 const struct fst_stubs *stubs, const struct fst_costs *time)
{
	struct fst_costs *costs = &solver->costs;
	double whole = fst_costs__whole(costs, &stubs->items[0]);
	double whole_ns = fmax(fst_costs__whole(time, &stubs->items[0]), 1);
	double coldest = whole;
	bool lacks_samples = false;

	for (size_t i = 0; i < stubs->nr; i++)
		lacks_samples |= !costs->known[stubs->items[i].entry];
	for (int reach = 0; (solver->traits & FST_TRAIT_MISSES) && reach < FST_NR_SWEEPS; reach++) {
		lacks_samples |= !samples->cold[reach].nr;
		costs->excess[reach] = fmax(summarise(&samples->cold[reach]).upper - coldest, 0);
		coldest += costs->excess[reach];
	}
	if (solver->traits & FST_TRAIT_TIME)
		costs->per_ns = 1;
	else if (whole + costs->excess[FST_SWEEP_NEAR] >= LEAST_KERNEL_COST)
		costs->per_ns = (whole + costs->excess[FST_SWEEP_NEAR]) / whole_ns;
	if (samples->took_turns && whole >= LEAST_KERNEL_COST)
		costs->error = fmax(costs->error, LEAST_ERROR);
	if (lacks_samples && (solver->traits & FST_TRAIT_MULTIPLEXED))
		costs->slack = MOST_PER_NS * whole_ns;
}

struct fst_costs fst_costs__solve(const struct fst_event_samples *samples,
				  const struct fst_stubs *stubs, unsigned int traits,
				  const struct fst_costs *time)
{
	struct solver solver = { .traits = traits, .is_probe_time = !time };

	solve_parts(&solver, samples);
	for (size_t i = 0; i < stubs->nr; i++) {
		if (samples->whole[i].nr)
			solve_stub(&solver, &samples->inside[i], &samples->whole[i],
				   &stubs->items[i]);
	}
	if (time) {
		solve_doubts(&solver, samples, stubs, time);
	} else {
		solver.costs.gauge_ns = llround(summarise(&samples->gauge_ns).median);
		solver.costs.warm_ns = llround(summarise(&samples->warm_ns).median);
	}
	return solver.costs;
}

double fst_costs__whole(const struct fst_costs *costs, const struct fst_stub *stub)
{
	const int64_t *parts = costs->parts;
	int64_t whole = parts[stub->entry];

	if (stub->exit != FST_COST_NOTHING)
		whole += parts[FST_COST_BEGIN] + parts[stub->exit] + parts[FST_COST_END];
	return (double)whole / FST_COST_ONE;
}

double fst_costs__error(const struct fst_costs *costs, unsigned int traits,
			const struct fst_sums *sums, const struct fst_doubt *doubt)
{
	double nested = (double)doubt->hits / 2, calls = nested + (double)sums->calls;
	double error = costs->error ? costs->error + NESTED_ERROR * nested / calls : 0;
	double ns = NS_PER_TASK * (double)doubt->tasks, counted = 1;
	double near = fmin((double)doubt->near_gaps_ns / FST_NEAR_GAP_NS, calls);
	double far = fmin((double)doubt->far_gaps_ns / FST_FAR_GAP_NS, calls);
	double excess = near * costs->excess[FST_SWEEP_NEAR] + far * costs->excess[FST_SWEEP_FAR];
	double misses = calls * costs->slack + excess * (calls + nested) / (2 * calls);

	if (traits & (FST_TRAIT_TIME | FST_TRAIT_CYCLES))
		ns += COLD_FACTOR * (double)doubt->cold_ns;
	if (sums->running < sums->enabled)
		counted = (double)sums->running / (double)sums->enabled;
	return fabs((double)sums->cost) * error + counted * (misses + ns * costs->per_ns);
}
