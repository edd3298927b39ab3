// SPDX-License-Identifier: GPL-2.0
/*
 * How many times more CPU time the targets used than they would have unprobed:
 *
 *	slowdown = cpu / (cpu - cost)
 *
 * The cost is the calibrated one. In cold code a probe costs more, and the greater its share, the
 * more that moves the factor. So a large one is a lower bound, taken at the low end of the cost.
 */
#include <errno.h>
#include <math.h>

#include "funcstat/analyse/runs.h"
#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"

#define WORTH_A_WARNING 1.1
/* Below this, a cost that was half as much again would add under a seventh to the factor. */
#define SURE_SHARE 0.2
#define COST_ERROR 0.1
/* A target that mostly sleeps does not feel so little. */
#define LEAST_COST_NS (10.0 * FST_NS_PER_MS)

static double cpu_time(const struct fst_times *times)
{
	return (double)(times->task_clock_ns ?: times->most_cpu_ns);
}

static bool is_lower_bound(const struct fst_times *times, double cost_ns)
{
	return !times->task_clock_ns || cost_ns > SURE_SHARE * cpu_time(times);
}

/* As it is beside many processes, each of which makes every hit dearer. */
static bool is_cost_in_doubt(const struct fst_analysis *analysis)
{
	double cost = 0, error = 0;

	fst_array__for_each(block_runs, analysis->blocks, analysis->nr_blocks) {
		for (size_t i = 0; i < analysis->subject.nr_events; i++) {
			if (!(analysis->subject.events[i].traits & FST_TRAIT_TIME))
				continue;
			cost += block_runs->events[i].cost;
			error += block_runs->events[i].cost_error;
		}
	}
	return error > cost / 2;
}

static double factor_of(const struct fst_run_facts *run, double cost_ns)
{
	double share = fmin(cost_ns / cpu_time(&run->times), 1);

	if (share > SURE_SHARE)
		share = fmax(share * (1 - COST_ERROR), SURE_SHARE) *
			(1 - FST_UNFENCED_ERROR * fmin((double)run->unfenced_ns / cost_ns, 1));
	return 1 / (1 - share);
}

static const char *remedy(const struct fst_analysis *analysis)
{
	if (analysis->subject.plan->tree)
		return "that leaves the tree's times high, so take the function's own total from a run without --callees";
	return analysis->has_budget ? "lower --max-overhead, or measure a caller" :
				      "use --max-overhead or --max-calls, or measure a caller";
}

int fst_report_slowdown(const struct fst_analysis *analysis, const struct fst_run_facts *run,
			struct fst_results *results)
{
	const struct fst_times *times = &run->times;
	double probe_ns = (double)run->probe_time_ns,
	       cost_ns = probe_ns + (double)run->gate_time_ns;
	bool is_bound = is_lower_bound(times, cost_ns) || is_cost_in_doubt(analysis);
	fst_auto_text *why = NULL;
	int tenths;

	results->slowdown = cpu_time(times) ? factor_of(run, cost_ns) : NAN;
	/* No remedy below does anything about the gates. */
	if (!cpu_time(times) || analysis->explains_slowdown ||
	    factor_of(run, probe_ns) <= WORTH_A_WARNING ||
	    probe_ns < fmin(LEAST_COST_NS, (WORTH_A_WARNING - 1) * (double)times->elapsed_ns))
		return 0;
	if (fst_explain_slowdown(analysis, &why))
		return -ENOMEM;
	/* In whole numbers, so that it reads the same in every locale. */
	tenths = (int)floor(10 * results->slowdown + (is_bound ? 1e-6 : 0.5));
	return fst_strings__add(
		&results->warnings,
		"the probes slowed the %s by a factor of %s %d.%d, in CPU time; %s%s",
		results->watched == FST_WATCHED_COMMAND ? "command" : "target",
		is_bound ? "at least" : "about", tenths / 10, tenths % 10, remedy(analysis),
		why ?: "");
}
