// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/stat/ceilings.h"

#include <linux/perf_event.h>
#include <linux/sysinfo.h>
#include <math.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "funcstat/base/clock.h"

static const uint64_t configs[FST_NR_OWN_TOTALS] = {
	[FST_OWN_SWITCHES] = PERF_COUNT_SW_CONTEXT_SWITCHES,
	[FST_OWN_MIGRATIONS] = PERF_COUNT_SW_CPU_MIGRATIONS,
	[FST_OWN_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS,
};

/* Or FST_NR_OWN_TOTALS. */
static enum fst_own_total total_of(const struct fst_event *event)
{
	if (fst_source__is_time(event->source))
		return event->source == FST_SOURCE_WALL_TIME ? FST_OWN_WALL_TIME : FST_OWN_CPU_TIME;
	if (fst_source__is_wait(event->source))
		return FST_OWN_WALL_TIME;
	if (event->source == FST_SOURCE_SWITCHES)
		return FST_OWN_SWITCHES;
	if (event->source == FST_SOURCE_MIGRATIONS)
		return FST_OWN_MIGRATIONS;
	if (event->traits & FST_TRAIT_USER_FAULTS ||
	    fst_event__is_named(event->name, "major-faults"))
		return FST_OWN_FAULTS;
	return FST_NR_OWN_TOTALS;
}

void fst_ceiling_meter__init(struct fst_ceiling_meter *meter, struct fst_session *session,
			     const struct fst_session_options *options,
			     const struct fst_tasks *tasks)
{
	*meter = (struct fst_ceiling_meter){ session, options, .read_at = fst_clock__now() };
	fst_session__take_most_threads(session);
	/* These cost the targets a little, and only a budget can scale such counts up. */
	for (size_t i = 0; options->has_budget && i < options->nr_events; i++) {
		enum fst_own_total total = total_of(&options->events[i]);

		if (total < FST_OWN_SWITCHES || total == FST_NR_OWN_TOTALS ||
		    meter->counters[total].nr_fds)
			continue;
		if (fst_task_clock__open_as(&meter->counters[total], configs[total], tasks,
					    options->inherit))
			fst_task_clock__exit(&meter->counters[total]);
	}
}

void fst_ceiling_meter__exit(struct fst_ceiling_meter *meter)
{
	for (int i = 0; i < FST_NR_OWN_TOTALS; i++)
		fst_task_clock__exit(&meter->counters[i]);
}

static double take_most_threads(const struct fst_ceiling_meter *meter)
{
	double most = fst_session__take_most_threads(meter->session) ?: INFINITY;
	struct sysinfo system;

	/* There, the session knows only the threads that it has met at a probe. */
	if (meter->options->system_wide)
		most += sysinfo(&system) ? INFINITY : (double)system.procs;
	return most;
}

static void read_totals(struct fst_ceiling_meter *meter, double threads)
{
	uint64_t now = fst_clock__now(), count;
	double span_ns = (double)(now - meter->read_at);

	meter->read_at = now;
	meter->totals[FST_OWN_WALL_TIME] += (span_ns + 1) * threads;
	meter->totals[FST_OWN_CPU_TIME] += span_ns * fmin(threads, get_nprocs_conf());
	for (int i = FST_OWN_SWITCHES; i < FST_NR_OWN_TOTALS; i++) {
		const struct fst_task_clock *counter = &meter->counters[i];

		meter->totals[i] = counter->nr_fds && !fst_task_clock__read(counter, &count) ?
					   (double)count :
					   INFINITY;
	}
}

void fst_ceiling_meter__read(struct fst_ceiling_meter *meter, struct fst_run *run)
{
	double threads = take_most_threads(meter), before[FST_NR_OWN_TOTALS] = {};
	struct fst_ceiling ceilings[FST_NR_OWN_TOTALS + 1];

	if (run->is_interval)
		memcpy(before, meter->totals, sizeof(before));
	read_totals(meter, threads);
	for (int i = 0; i < FST_NR_OWN_TOTALS; i++) {
		double total = meter->totals[i];

		ceilings[i] =
			(struct fst_ceiling){ isinf(before[i]) ? total : total - before[i], total };
	}
	ceilings[FST_NR_OWN_TOTALS] = (struct fst_ceiling){ INFINITY, INFINITY };
	run->times.most_cpu_ns = (uint64_t)ceilings[FST_OWN_CPU_TIME].own;
	if (run->times.task_clock_ns)
		ceilings[FST_OWN_CPU_TIME].own = (double)run->times.task_clock_ns;
	for (size_t i = 0; i < meter->options->nr_events; i++)
		meter->events[i] = ceilings[total_of(&meter->options->events[i])];
	run->ceilings = meter->events;
	run->most_threads = threads;
}
