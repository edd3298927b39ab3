/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between the perf of Linux 6.12 and that of 7.2. The glue is written for the
 * newer one where a macro can give the older one its shape.
 */
#ifndef FST_GLUE_COMPAT_H
#define FST_GLUE_COMPAT_H

#include <math.h>

#include "util/callchain.h"
#include "util/cgroup.h"
#include "util/cpumap.h"
#include "util/evlist.h"
#include "util/machine.h"
#include "util/metricgroup.h"
#include "util/parse-events.h"
#include "util/session.h"
#include "util/stat.h"
#include "util/syscalltbl.h"

#if __has_include("util/tool_pmu.h")

#include "util/tool_pmu.h"

#include "funcstat/elf/object.h"

/* It prints a ratio only if a metric names it, so metrics.c works out the usual ones. */
#define FST_PERF_KNOWS_RATIOS false
#define fst_compat__print_ratios(config, evsel, value, output) ((void)0)
#define fst_compat__lend_duration(ns) ((void)(ns))
#define fst_compat__print_metrics(config, evsel, printed, output) \
	perf_stat__print_shadow_stats_metricgroup(config, evsel, 0, printed, NULL, output)
#define fst_compat__metrics_of(config, evsel) \
	((void)(config), metricgroup__lookup(&(evsel)->evlist->metric_events, evsel, false))
typedef enum metric_threshold_classify fst_metric_color;

#define fst_compat__parse_events(evlist, text, cputype, error) \
	__parse_events(evlist, text, cputype, (cputype) != NULL, error, false, false, false)
#define fst_compat__parse_metrics(config, evlist, cputype, ...) \
	metricgroup__parse_groups(evlist, (cputype) ?: "all", (cputype) != NULL, __VA_ARGS__)
#define fst_compat__expand_cgroups(evlist, patterns) evlist__expand_cgroup(evlist, patterns, false)

#define FST_SAMPLE_PARAMETERS struct perf_sample *sample
#define FST_SAMPLE_EVSEL sample->evsel
#define fst_compat__set_up_callchains(session, sample_type) \
	callchain_param_setup(sample_type, perf_session__e_machine(session, NULL))
#define fst_compat__resolve_callchain(thread, cursor, evsel, sample, depth) \
	((void)(evsel), thread__resolve_callchain(thread, cursor, sample, NULL, NULL, depth))

static inline const char *fst_compat__syscall_name(int number)
{
	return syscalltbl__name(FST_ARCH_NATIVE == FST_ARCH_X86_64 ? EM_X86_64 : EM_AARCH64,
				number);
}

#else

#define evlist__put evlist__delete
#define evsel__tp_format(evsel) ((evsel)->tp_format)
#define TOOL_PMU__EVENT_DURATION_TIME PERF_TOOL_DURATION_TIME

#define FST_PERF_KNOWS_RATIOS true
#define fst_compat__print_ratios(config, evsel, value, output) \
	perf_stat__print_shadow_stats(config, evsel, value, 0, output, NULL)
/* Its formulas take the duration from a global, which plain perf stat sets anew for each run. */
#define fst_compat__lend_duration(ns) (walltime_nsecs_stats = (struct stats){ .mean = (ns) })
#define fst_compat__print_metrics(config, evsel, printed, output)                          \
	perf_stat__print_shadow_stats_metricgroup(config, evsel, 0, printed, NULL, output, \
						  &(config)->metric_events)
#define fst_compat__metrics_of(config, evsel) \
	metricgroup__lookup(&(config)->metric_events, evsel, false)
typedef const char *fst_metric_color;

#define fst_compat__parse_events(evlist, text, cputype, error) \
	__parse_events(evlist, text, cputype, error, false, false, false)
#define fst_compat__parse_metrics(config, evlist, cputype, ...) \
	metricgroup__parse_groups(evlist, (cputype) ?: "all", __VA_ARGS__, &(config)->metric_events)
#define fst_compat__expand_cgroups(evlist, patterns) \
	evlist__expand_cgroup(evlist, patterns, NULL, false)

#define FST_SAMPLE_PARAMETERS struct perf_sample *sample, struct evsel *evsel_of_sample
#define FST_SAMPLE_EVSEL evsel_of_sample
#define fst_compat__set_up_callchains(session, sample_type) \
	callchain_param_setup(sample_type, perf_env__arch(&(session)->header.env))
#define fst_compat__resolve_callchain(thread, cursor, evsel, sample, depth) \
	thread__resolve_callchain(thread, cursor, evsel, sample, NULL, NULL, depth)

static inline const char *fst_compat__syscall_name(int number)
{
	static struct syscalltbl *table;

	table = table ?: syscalltbl__new();
	return table ? syscalltbl__name(table, number) : NULL;
}

#endif
#endif
