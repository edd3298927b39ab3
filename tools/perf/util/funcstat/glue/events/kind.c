// SPDX-License-Identifier: GPL-2.0
#include "funcstat/glue/events/kind.h"

#include <fcntl.h>
#include <linux/string.h>
#include <traceevent/event-parse.h>

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/base/text.h"
#include "funcstat/base/tracefs.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/waits.h"
#include "util/evsel.h"
#include "util/pmu.h"

/* The architectural event number of retired instructions. */
#ifdef __aarch64__
#define RAW_INSTRUCTIONS 0x08
#else
#define RAW_INSTRUCTIONS 0xc0
#endif

#define CACHE_EVENT(cache, op, result)                                    \
	(PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##op << 8 | \
	 PERF_COUNT_HW_CACHE_RESULT_##result << 16)
#define MISS_RATIO(cache, op, name)                                                               \
	{                                                                                         \
		PERF_TYPE_HW_CACHE, CACHE_EVENT(cache, op, MISS), CACHE_EVENT(cache, op, ACCESS), \
			"of all " name " accesses"                                                \
	}

static const struct ratio {
	u32 type;
	u64 numerator;
	u64 denominator;
	const char *unit;
} ratios[] = {
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES,
	  "insn per cycle" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES,
	  "of all cycles, frontend idle" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES,
	  "of all cycles, backend idle" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	  "of all branches" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES,
	  "of all cache refs" },
	MISS_RATIO(L1D, READ, "L1-dcache"),
	MISS_RATIO(L1I, READ, "L1-icache"),
	MISS_RATIO(LL, READ, "LL-cache"),
	MISS_RATIO(DTLB, READ, "dTLB cache"),
	MISS_RATIO(ITLB, READ, "iTLB cache"),
};

static const struct tep_event *tracepoint_of(struct evsel *evsel)
{
	return evsel->core.attr.type == PERF_TYPE_TRACEPOINT ? evsel__tp_format(evsel) : NULL;
}

static bool is_tracepoint(struct evsel *evsel, const char *system, const char *name_prefix)
{
	const struct tep_event *tracepoint = tracepoint_of(evsel);

	return tracepoint && !strcmp(tracepoint->system, system) &&
	       strstarts(tracepoint->name, name_prefix);
}

static bool is_duration(struct evsel *evsel)
{
	return evsel__tool_event(evsel) == TOOL_PMU__EVENT_DURATION_TIME;
}

static bool counts_whole_core(struct evsel *evsel)
{
	struct perf_pmu *pmu = evsel->pmu;

	/* With SMT, the top-down formulas up to Cascade Lake take a thread's share of such counts. */
	if (evsel->collect_stat)
		return false;
	return evsel->percore || (pmu && pmu->is_core && evsel->core.attr.type == pmu->type &&
				  (evsel->core.attr.config & perf_pmu__format_bits(pmu, "any")));
}

static const char *why_not_chargeable(struct evsel *evsel)
{
	struct perf_pmu *pmu;

	if (evsel__is_tool(evsel))
		return is_duration(evsel) ?
			       NULL :
			       "it is known only for a whole command; use task-clock, or cycles:u and cycles:k";
	pmu = evsel__find_pmu(evsel);
	if (pmu && pmu->is_uncore)
		return "it counts for a whole core, package or device (uncore, energy), not for a "
		       "thread; measure it with plain 'perf stat -a'";
	if (counts_whole_core(evsel))
		return "it counts for all threads of a core; drop its 'any' or 'percore' term";
	if (pmu && !perf_pmu__is_software(pmu) && !pmu->is_core &&
	    perf_pmu__file_exists(pmu, "nr_addr_filters"))
		return "it records a trace, and counts nothing";
	if (evsel__match(evsel, SOFTWARE, SW_CGROUP_SWITCHES))
		return "the kernel counts it between two threads, and the wrong one would pay; "
		       "use context-switches";
	if (is_tracepoint(evsel, "sched", "sched_stat_"))
		return "the kernel reports it late, often while another thread runs; "
		       "use sleep_time and runqueue_time";
	return NULL;
}

int fst_evsel__check(struct evsel *evsel)
{
	const char *reason = why_not_chargeable(evsel);

	if (reason)
		return fst_error(-EINVAL, "%s%s cannot be charged to a call: %s",
				 evsel__name(evsel),
				 evsel->collect_stat ? ", which a metric needs," : "", reason);
	if (!list_empty(&evsel->bpf_filters) || (evsel->filter && !tracepoint_of(evsel)))
		return fst_error(
			-EINVAL,
			"--filter cannot apply to %s: only tracepoints' counts can be filtered",
			evsel__name(evsel));
	return 0;
}

enum fst_source fst_evsel__source(struct evsel *evsel)
{
	if (is_duration(evsel))
		return FST_SOURCE_WALL_TIME;
	if (fst_evsel__wait_source(evsel))
		return fst_evsel__wait_source(evsel);
	/* The kernel's clocks ignore :u and :k too. */
	if (evsel__is_clock(evsel))
		return FST_SOURCE_CPU_TIME;
	/* A retirement latency comes from samples, not from a counter. */
	if (evsel->retire_lat)
		return FST_SOURCE_NONE;
	/* Switches and migrations happen in the kernel, so with :u they are a real counter's zero. */
	if (evsel->core.attr.exclude_kernel)
		return FST_SOURCE_COUNTER;
	if (evsel__match(evsel, SOFTWARE, SW_CONTEXT_SWITCHES))
		return FST_SOURCE_SWITCHES;
	if (evsel__match(evsel, SOFTWARE, SW_CPU_MIGRATIONS))
		return FST_SOURCE_MIGRATIONS;
	return FST_SOURCE_COUNTER;
}

static bool is_raw_core_event(struct evsel *evsel)
{
	u32 type = evsel->core.attr.type;

	return type == PERF_TYPE_RAW || (type >= PERF_TYPE_MAX && evsel->core.is_pmu_core);
}

static bool counts_instructions(struct evsel *evsel)
{
	return evsel__match(evsel, HARDWARE, HW_INSTRUCTIONS) ||
	       (is_raw_core_event(evsel) && evsel->core.attr.config == RAW_INSTRUCTIONS);
}

/* The numbers differ between makers, so this goes by their names, of which the last is NULL. */
static bool has_vendor_name(struct evsel *evsel, const char *const *names)
{
	for (; is_raw_core_event(evsel) && *names; names++) {
		const char *name = evsel__name(evsel), *found = strcasestr(name, *names);

		if (found && (found == name || found[-1] == '/') &&
		    strchr(":/", found[strlen(*names)]))
			return true;
	}
	return false;
}

#define IS_NAMED(evsel, ...) has_vendor_name(evsel, (const char *const[]){ __VA_ARGS__, NULL })

static bool counts_branches(struct evsel *evsel)
{
	return evsel__match(evsel, HARDWARE, HW_BRANCH_INSTRUCTIONS) ||
	       IS_NAMED(evsel, "branches", "branch-instructions", "br_inst_retired.all_branches",
			"ex_ret_brn", "br_retired");
}

static bool counts_cycles(struct evsel *evsel)
{
	return evsel__match(evsel, HARDWARE, HW_CPU_CYCLES) ||
	       evsel__match(evsel, HARDWARE, HW_REF_CPU_CYCLES) ||
	       evsel__match(evsel, HARDWARE, HW_BUS_CYCLES) ||
	       IS_NAMED(evsel, "cycles", "cpu-cycles", "ref-cycles", "bus-cycles", "cpu_cycles",
			"cpu_clk_unhalted.thread", "cpu_clk_unhalted.ref_tsc", "ls_not_halted_cyc",
			"slots", "topdown.slots");
}

/* What running cold does to the probes' part. An event that is not known may be anything. */
static unsigned int cold_traits(struct evsel *evsel)
{
	if (counts_instructions(evsel) || counts_branches(evsel))
		return 0;
	if (counts_cycles(evsel))
		return FST_TRAIT_CYCLES;
	if (evsel__match(evsel, HARDWARE, HW_BRANCH_MISSES) || IS_NAMED(evsel, "branch-misses"))
		return FST_TRAIT_MISSES;
	return FST_TRAIT_MISSES | FST_TRAIT_CACHES;
}

static bool counts_minor_faults(struct evsel *evsel)
{
	return evsel__match(evsel, SOFTWARE, SW_PAGE_FAULTS) ||
	       evsel__match(evsel, SOFTWARE, SW_PAGE_FAULTS_MIN) ||
	       (is_tracepoint(evsel, "exceptions", "page_fault_user") && !evsel->filter);
}

unsigned int fst_evsel__traits(struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->core.attr;
	unsigned int traits = 0;

	if (is_duration(evsel) || evsel__is_clock(evsel))
		return FST_TRAIT_TIME;
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	    attr->type != PERF_TYPE_BREAKPOINT)
		traits |= FST_TRAIT_MULTIPLEXED | cold_traits(evsel);
	if (attr->exclude_user)
		return traits;
	if (counts_instructions(evsel) && !attr->exclude_host)
		traits |= FST_TRAIT_USER_INSTRUCTIONS;
	if (counts_branches(evsel) && !attr->exclude_host)
		traits |= FST_TRAIT_USER_BRANCHES;
	if (counts_minor_faults(evsel))
		traits |= FST_TRAIT_USER_FAULTS;
	return traits;
}

const char *fst_evsel__ratio_unit(struct evsel *numerator, struct evsel *denominator)
{
	const struct perf_event_attr *a = &numerator->core.attr, *b = &denominator->core.attr;

	if (a->exclude_user != b->exclude_user || a->exclude_kernel != b->exclude_kernel ||
	    evsel__find_pmu(numerator) != evsel__find_pmu(denominator))
		return NULL;
	for (size_t i = 0; i < FST_ARRAY_SIZE(ratios); i++) {
		if (__evsel__match(numerator, ratios[i].type, ratios[i].numerator) &&
		    __evsel__match(denominator, ratios[i].type, ratios[i].denominator))
			return ratios[i].unit;
	}
	return NULL;
}

bool fst_evsel__has_core_type(struct evsel *evsel)
{
	return evsel->pmu && evsel__is_hybrid(evsel);
}

static bool is_defined_in(struct evsel *evsel, const char *file)
{
	const struct tep_event *tracepoint = tracepoint_of(evsel);
	fst_auto_text *definitions = NULL;
	char name[512];

	if (!tracepoint ||
	    fst_tracefs__slurp(fst_tracefs__open(O_RDONLY, "%s", file), &definitions))
		return false;
	snprintf(name, sizeof(name), ":%s/%s ", tracepoint->system, tracepoint->name);
	return strstr(definitions, name);
}

bool fst_evsel__is_uprobe(struct evsel *evsel)
{
	return is_defined_in(evsel, "uprobe_events");
}

bool fst_evsel__is_dynamic_probe(struct evsel *evsel)
{
	return is_defined_in(evsel, "dynamic_events");
}
