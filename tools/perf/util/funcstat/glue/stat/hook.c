// SPDX-License-Identifier: GPL-2.0
/* Lets perf stat parse the command line, then decides whether it is ours, and whether it is valid. */
#include <builtin.h>
#include "util/cgroup.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/stat.h"
#include "util/target.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/waits.h"
#include "funcstat/glue/messages.h"
#include "funcstat/glue/stat/recorded.h"
#include "funcstat/glue/stat/state.h"

#define MIN_TIMEOUT_MS 10

/* clang-format off */
static const char *const supported[] = {
	"all-cpus", "all-kernel", "all-user", "append", "big-num", "cgroup", "control", "cpu",
	"cputype", "delay", "detailed", "event", "field-separator", "filter", "for-each-cgroup",
	"hybrid-merge", "interval-clear", "interval-count", "interval-print", "json-output",
	"log-fd", "metric-no-group", "metric-no-merge", "metric-no-threshold", "metric-only",
	"metrics", "no-aggr", "no-csv-summary", "no-inherit", "no-merge", "null", "output",
	"per-thread", "pfm-events", "pid", "post", "pre", "quiet", "repeat", "scale", "summary",
	"sync", "table", "td-level", "tid", "timeout", "topdown", "transaction", "verbose",
};
/* clang-format on */

#define USE_PER_CPU "use -A for a block per CPU, or -C to choose CPUs"
#define OWN_COUNTERS "it counts through BPF in its own way"

static const struct {
	const char *name;
	const char *reason;
} refused[] = {
	{ "affinity", "counters are read by the calling thread, wherever perf runs" },
	{ "bpf-attr-map", OWN_COUNTERS },
	{ "bpf-counters", OWN_COUNTERS },
	{ "bpf-prog", "a BPF program makes no calls of its own; use it without -f" },
	{ "iostat", "uncore counters cannot be charged to a thread" },
	{ "per-cache", USE_PER_CPU },
	{ "per-cluster", USE_PER_CPU },
	{ "per-core", USE_PER_CPU },
	{ "per-die", USE_PER_CPU },
	{ "per-node", USE_PER_CPU },
	{ "per-socket", USE_PER_CPU },
	{ "percore-show-thread", "a core's other threads are never charged to a call" },
	{ "pmu-filter", "name the PMU in each event, or use --cputype" },
	{ "record-tpebs", "retirement latencies are sampled for the whole run, not for a call" },
	{ "smi-cost", "its counters belong to the CPU, not to a thread" },
	{ "tpebs-mode", "retirement latencies are sampled for the whole run, not for a call" },
};

/* Static, because cmd_stat() passes no state from fst_stat__main() to the hooks. */
static struct {
	const struct fst_stat_client *client; /* NULL under plain perf stat */
	struct option *table; /* perf's */
	const struct fst_options *ours;
	parse_opt_cb *parse_cgroups;
	parse_opt_cb *parse_events;
	bool has_waits; /* among the events */
	struct fst_strings cgroups;
	bool cgroups_withheld;
} hook;

int fst_stat__main(int argc, const char **argv, const struct fst_stat_client *client)
{
	hook.client = client;
	return cmd_stat(argc, argv);
}

/* perf gives each name of -G to one event of an earlier -e. We need no -e, and only the names. */
static int note_cgroups(const struct option *option, const char *list, int unset)
{
	const struct evlist *evlist = *(struct evlist **)option->value;
	bool ours = hook.client || fst_stat_request__has_probes(hook.ours->request);

	if (fst_strings__add(&hook.cgroups, "%s", list))
		return -1;
	if (!ours && evlist->core.nr_entries)
		return hook.parse_cgroups(option, list, unset);
	hook.cgroups_withheld = true;
	return 0;
}

static int note_events(const struct option *option, const char *list, int unset)
{
	fst_auto_text *respelt = list ? fst_waits__respell(list) : NULL;

	if (!respelt)
		return list ? -1 : hook.parse_events(option, list, unset);
	hook.has_waits |= strcmp(respelt, list) != 0;
	return hook.parse_events(option, respelt, unset);
}

/* The parser would take drill's --top for the start of --topdown, so the two change tables. */
static void put_top_first(struct option *table)
{
	struct option *ours = fst_options__find(table, "top");
	struct option *perfs = fst_options__find(table, "topdown"), moved;

	if (!ours || !perfs)
		return;
	moved = *perfs;
	*perfs = *ours;
	*ours = moved;
	perfs->set = NULL; /* it is not one of perf's, to be checked */
}

void fst_stat__add_options(struct option *table, const struct fst_options *ours)
{
	struct option *cgroup = fst_options__find(table, "cgroup");
	struct option *event = fst_options__find(table, "event");

	hook.table = table;
	hook.ours = hook.client ? hook.client->options : ours;
	hook.parse_cgroups = cgroup->callback;
	cgroup->callback = note_cgroups;
	hook.parse_events = event->callback;
	event->callback = note_events;
	fst_options__append(table, hook.ours->table);
	put_top_first(table);
	fst_recorded__watch(table);
}

/* Without -f after all, a -G that came before any event fails as it does in perf. */
static void fail_withheld_cgroups(void)
{
	static const char *const usage[] = { "perf stat [<options>] [<command>]", NULL };
	struct evlist *none = evlist__new();
	struct option option = { .value = &none };

	if (none)
		hook.parse_cgroups(&option, hook.cgroups.items[0], 0);
	evlist__put(none);
	parse_options_usage(usage, hook.table, "G", 1);
}

/* An option that a newer perf has added is in neither list, and so is refused. */
static const char *reason_to_refuse(const char *name)
{
	if (fst_array__find_in(known, supported, !strcmp(name, *known)))
		return NULL;
	for (size_t i = 0; i < FST_ARRAY_SIZE(refused); i++) {
		if (!strcmp(name, refused[i].name))
			return refused[i].reason;
	}
	return "it is not implemented for functions";
}

static int check_each_option(const struct perf_stat_config *config)
{
	for (const struct option *option = hook.table; option->type != OPTION_END; option++) {
		const char *reason;

		if (!fst_option__given(option) || !option->long_name)
			continue;
		reason = reason_to_refuse(option->long_name);
		if (reason)
			return fst_error(-EINVAL, "--%s does not work with -f: %s",
					 option->long_name, reason);
	}
	if (!config->scale)
		return fst_error(
			-EINVAL,
			"--no-scale does not work with -f: each call is scaled as it ends; ask for fewer events instead");
	return 0;
}

static bool given(const char *long_name)
{
	return fst_option__given(fst_options__find(hook.table, long_name));
}

static int check_combinations(const struct fst_perf_stat *perf, bool has_command)
{
	const struct perf_stat_config *config = perf->events.config;
	int delay = perf->target->initial_delay;
	bool ends_itself = has_command || config->timeout || config->times;
	const struct {
		bool broken;
		const char *message;
	} rules[] = {
		{ perf->output_name && perf->log_fd,
		  "--output and --log-fd cannot be used together" },
		{ perf->log_fd < 0, "--log-fd takes a descriptor above 0" },
		{ config->csv_sep && config->json_output, "-x and -j cannot be used together" },
		{ config->csv_sep && perf->big_num_asked, "-B and -x cannot be used together" },
		{ config->run_count < 0, "-r takes a number of runs, or 0 to repeat for ever" },
		{ config->run_count != 1 && !ends_itself, "-r needs a command or --timeout" },
		{ config->walltime_run_table && config->run_count <= 1, "--table needs -r" },
		{ config->times && !config->interval, "--interval-count needs -I" },
		{ config->times < 0, "--interval-count takes a number above 0" },
		{ config->interval_clear && !config->interval, "--interval-clear needs -I" },
		{ config->timeout && config->interval,
		  "--timeout and -I cannot be used together; use --interval-count" },
		{ config->timeout && config->timeout < MIN_TIMEOUT_MS,
		  "--timeout must be at least 10 ms" },
		{ delay < 0 && config->ctl_fd < 0, "-D -1 needs --control, to enable counting" },
		{ (given("no-aggr") || given("no-merge")) && given("per-thread"),
		  "-A and --per-thread cannot be used together" },
		{ given("min-duration") && !fst_stat_request__has_single_calls(hook.ours->request),
		  "--min-duration needs --per-call, --trace-json or --slowest; it never changes totals" },
		{ hook.cgroups.nr && config->cgroup_list,
		  "--cgroup and --for-each-cgroup cannot be used together" },
	};

	for (size_t i = 0; i < FST_ARRAY_SIZE(rules); i++) {
		if (rules[i].broken)
			return fst_error(-EINVAL, "%s", rules[i].message);
	}
	return 0;
}

static int check_request(const struct fst_perf_stat *perf, int argc, const char **argv)
{
	int err = check_each_option(perf->events.config);

	if (err)
		return err;
	if (!hook.client && argc && (!strcmp(argv[0], "record") || !strcmp(argv[0], "report")))
		return fst_error(
			-EINVAL,
			"perf stat %s does not work with -f: use -j -o FILE to keep a report, or ./%s for a program of that name",
			argv[0], argv[0]);
	return check_combinations(perf, argc > 0);
}

/* Counters are shared by all cgroups; the BPF code tells them apart. */
static void strip_cgroups(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		cgroup__put(evsel->cgrp);
		evsel->cgrp = NULL;
	}
	nr_cgroups = 0;
}

static int run(const struct fst_perf_stat *perf, int argc, const char **argv)
{
	const struct fst_stat_client plain = { .options = hook.ours };
	fst_auto_strings recorded = {};
	struct fst_stat stat = {
		.perf = perf,
		.config = perf->events.config,
		.client = hook.client ?: &plain,
		.request = hook.ours->request,
		.cgroups = &hook.cgroups,
		.table = hook.table,
		.recorded = &recorded,
	};

	fst_messages__init();
	if (fst_recorded__collect(hook.table, &recorded))
		return fst_error(FST_EXIT_FAILURE, "out of memory");
	if (check_request(perf, argc, argv) ||
	    (stat.request->simulate && fst_stat__check_simulation(&stat, argc > 0)))
		return FST_EXIT_USAGE;
	strip_cgroups(perf->events.evlist);
	return (stat.client->run ?: fst_stat__run)(&stat, argc, argv);
}

bool fst_stat__take_over(const struct fst_perf_stat *perf, int argc, const char **argv, int *status)
{
	bool chooses = hook.client && hook.client->select;
	int wanted = fst_options__wanted(chooses ? NULL : hook.ours->table, hook.ours->request);
	bool taken = true;

	if (wanted > 0 || (!wanted && chooses)) {
		*status = run(perf, argc, argv);
	} else if (wanted < 0) {
		*status = FST_EXIT_USAGE;
	} else if (hook.client) {
		*status = fst_error(FST_EXIT_USAGE,
				    "nothing to measure: give -f FUNC, or --start and --stop");
	} else if (hook.has_waits) {
		*status =
			fst_error(FST_EXIT_USAGE, FST_SLEEP_TIME
				  " and " FST_RUNQUEUE_TIME " need -f FUNC, or --start and --stop");
	} else if (hook.cgroups_withheld) {
		fail_withheld_cgroups();
		*status = FST_EXIT_USAGE;
	} else {
		/* perf stat record parses the rest of the line with the same table. */
		fst_options__withdraw(hook.ours->table,
				      "perf stat record cannot store functions' counts");
		taken = false;
	}
	fst_options__find(hook.table, "cgroup")->callback = hook.parse_cgroups;
	fst_options__find(hook.table, "event")->callback = hook.parse_events;
	fst_strings__exit(&hook.cgroups);
	return taken;
}
