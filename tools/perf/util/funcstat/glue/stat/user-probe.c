// SPDX-License-Identifier: GPL-2.0
/* Whether a run's options and machine allow patches. The planner and the helper decide the rest. */
#include <api/fs/fs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/evsel.h"
#include "util/stat.h"
#include "util/target.h"

#include "funcstat/glue/events/kind.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/patch/patch.h"
#include "published.h"

static const char *obstacle_in_options(const struct fst_stat *stat)
{
	const struct fst_stat_request *request = stat->request;

	if (request->user_probe == FST_USER_PROBE_UPROBE)
		return "--user-probe asks for them";
	if (request->probe.exit_probe != FST_EXIT_AUTO)
		return "--exit-probe asks for them";
	if (fst_scope__is_system_wide(&stat->scope))
		return "-a, -C and -G measure processes that nobody has named";
	if (stat->scope.kind == FST_WATCHED_THREADS || stat->config->no_inherit)
		return "a patch cannot leave some threads out, as -t and --no-inherit do";
	if (stat->setup.plan_options.follows_files)
		return "*:NAME adds functions during the run, and patches are planned before it";
	if (request->probe.nr_pairs)
		return "--start and --stop need them";
	if (request->self && fst_plan_options__have_keys(&stat->setup.plan_options))
		return "--self with --by or --where needs them";
	if (fst_stat_request__has_single_calls(request))
		return "--per-call, --trace-json and --slowest need them";
	return stat->config->aggr_mode == AGGR_NONE ? "-A needs them" : NULL;
}

static const char *obstacle_in_events(const struct fst_stat *stat)
{
	const struct fst_events *events = &stat->events;

	for (size_t i = 0; i < events->nr_parts; i++) {
		struct evsel *evsel = events->parts[i].evsel;

		if (events->items[events->parts[i].item].source != FST_SOURCE_COUNTER)
			continue;
		if (evsel->filter || fst_evsel__is_dynamic_probe(evsel))
			return "patches count no filtered event, kprobe or uprobe";
	}
	if (stat->counters && bpf_pmu__nr_counters(stat->counters) > FST_HOOK_MAX_COUNTERS)
		return "there are more events than patches count";
	if (stat->counters && bpf_pmu__is_hybrid(stat->counters))
		return "patches read no counter on hybrid CPUs, and -e can leave those out";
	return NULL;
}

static bool is_clock_source(const char *wanted)
{
	char *name = NULL;
	size_t size;
	bool is_it = !sysfs__read_str("devices/system/clocksource/clocksource0/current_clocksource",
				      &name, &size) &&
		     size == strlen(wanted) + 1 && !memcmp(name, wanted, size - 1);

	free(name);
	return is_it;
}

const char *fst_patches__obstacle_in_machine(bool reads_clock)
{
	bool is_x86 = FST_ARCH_NATIVE == FST_ARCH_X86_64;

	if (getpagesize() != FST_PAGE_SIZE)
		return "the kernel's pages are not of 4 KB, which patches need";
	if (!reads_clock || is_clock_source(is_x86 ? "tsc" : "arch_sys_counter"))
		return NULL;
	return is_x86 ? "the kernel's clock is not the TSC, which patches read" :
			"the kernel's clock is not the generic timer, which patches read";
}

/* Asked last, since each names --user-probe=patch as the remedy. */
static const char *obstacle_by_default(const struct fst_stat *stat)
{
	if (stat->request->user_probe != FST_USER_PROBE_AUTO)
		return NULL;
	if (stat->scope.nr_pids)
		return "a running process is stopped for patches only under --user-probe=patch";
	if (!fst_feature__works(FST_FEATURE_FOLLOW_CHILDREN))
		return "this kernel would probe the loader of every process for them, which only --user-probe=patch allows";
	return NULL;
}

void fst_stat__choose_user_probe(struct fst_stat *stat)
{
	struct fst_plan_options *options = &stat->setup.plan_options;
	const char *obstacle = obstacle_in_options(stat) ?: obstacle_in_events(stat);

	obstacle = obstacle ?: fst_patches__obstacle_in_machine(stat->events.nr);
	options->why_no_patches = obstacle ?: obstacle_by_default(stat);
	options->patches = !options->why_no_patches;
	for (size_t i = 0; i < stat->events.nr; i++)
		options->counts_instructions |=
			!!(stat->events.items[i].traits &
			   (FST_TRAIT_USER_INSTRUCTIONS | FST_TRAIT_USER_BRANCHES));
	options->is_continuous = stat->request->max_overhead_pct <= 0 &&
				 !stat->request->max_calls && stat->control_fd < 0 &&
				 (!stat->scope.nr_pids || stat->config->run_count == 1);
}
