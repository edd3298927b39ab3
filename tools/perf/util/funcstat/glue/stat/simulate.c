// SPDX-License-Identifier: GPL-2.0
/* --simulate: the same names, runs and report, with Valgrind in the place of the probes. */
#include <poll.h>
#include <sys/wait.h>

#include "util/evlist.h"
#include "util/evsel.h"
#include "util/parse-events.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/simulate/simulation.h"

#define DEFAULT_EVENTS                                                                                \
	"instructions,branches,branch-misses,L1-dcache-loads,L1-dcache-load-misses,cache-references," \
	"cache-misses"

/* Any other is refused, so a new option cannot be ignored by mistake. */
/* clang-format off */
static const char *const supported[] = {
	"all-user", "append", "big-num", "event", "fail-above", "field-separator", "func", "html",
	"json-output", "log-fd", "markdown", "max-time", "null", "output", "post", "pre", "quiet",
	"repeat", "save-new", "save-old", "scale", "simulate", "sync", "table", "verbose", NULL,
};
/* clang-format on */

#define CACHE(cache, op, result)                                                             \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##op << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16
#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event

static const struct {
	uint32_t type;
	uint32_t config;
	unsigned int costs;
} simulated[] = {
	{ HARDWARE(INSTRUCTIONS), FST_SIM(IR) },
	{ HARDWARE(BRANCH_INSTRUCTIONS), FST_SIM(BC) | FST_SIM(BI) },
	{ HARDWARE(BRANCH_MISSES), FST_SIM(BCM) | FST_SIM(BIM) },
	{ HARDWARE(CACHE_REFERENCES), FST_SIM(I1MR) | FST_SIM(D1MR) | FST_SIM(D1MW) },
	{ HARDWARE(CACHE_MISSES), FST_SIM(ILMR) | FST_SIM(DLMR) | FST_SIM(DLMW) },
	{ CACHE(L1D, READ, ACCESS), FST_SIM(DR) },
	{ CACHE(L1D, READ, MISS), FST_SIM(D1MR) },
	{ CACHE(L1D, WRITE, ACCESS), FST_SIM(DW) },
	{ CACHE(L1D, WRITE, MISS), FST_SIM(D1MW) },
	{ CACHE(L1I, READ, MISS), FST_SIM(I1MR) },
	{ CACHE(LL, READ, ACCESS), FST_SIM(D1MR) },
	{ CACHE(LL, READ, MISS), FST_SIM(DLMR) },
	{ CACHE(LL, WRITE, ACCESS), FST_SIM(D1MW) },
	{ CACHE(LL, WRITE, MISS), FST_SIM(DLMW) },
};

int fst_stat__check_simulation(const struct fst_stat *stat, bool has_command)
{
	const struct option *option = fst_options__in_effect_but(stat->table, supported);

	if (stat->client->chooses_functions)
		return fst_error(-EINVAL,
				 "--simulate does not work with drill; name functions with "
				 "perf funcstat --simulate -f");
	if (option)
		return fst_error(
			-EINVAL,
			"--%s does not work with --simulate, which gives only the totals of "
			"whole functions, in a command that it runs to its end",
			option->long_name);
	return has_command ? 0 : fst_error(-EINVAL, "--simulate needs a command to run");
}

/* A hybrid machine has the kind of core in the upper half of the config. */
static unsigned int costs_of(const struct perf_event_attr *attr)
{
	for (size_t i = 0; !attr->exclude_user && i < FST_ARRAY_SIZE(simulated); i++) {
		if (attr->type == simulated[i].type &&
		    (uint32_t)attr->config == simulated[i].config)
			return simulated[i].costs;
	}
	return 0;
}

static int add_default_events(struct evlist *evlist)
{
	struct parse_events_error error;
	int err;

	parse_events_error__init(&error);
	err = fst_compat__parse_events(evlist, DEFAULT_EVENTS, NULL, &error);
	parse_events_error__exit(&error);
	return err ? fst_error(-EINVAL, "perf could not set up the events " DEFAULT_EVENTS) : 0;
}

static int choose_events(struct fst_stat *stat)
{
	const struct fst_event_options *options = &stat->perf->events;
	struct fst_events *events = &stat->events;
	int err = 0;

	options->config->hybrid_merge = true;
	if (!options->evlist->core.nr_entries && !options->config->null_run)
		err = add_default_events(options->evlist);
	err = err ?: fst_events__init(events, options);
	for (size_t i = 0; !err && i < events->nr_parts; i++) {
		const struct fst_event_part *part = &events->parts[i];
		unsigned int costs = costs_of(&part->evsel->core.attr);

		if (!costs)
			return fst_error(
				-EINVAL,
				"--simulate cannot count %s; it has, for user code only, " DEFAULT_EVENTS
				", and the other loads, stores and misses of L1-dcache and LLC",
				events->items[part->item].name);
		stat->simulation->events[part->item] = costs;
	}
	stat->simulation->nr_events = events->nr;
	return err;
}

/* Unlike fst_setup__init(), this needs no privilege. *:NAME is taken, to be refused by name. */
static int select_functions(struct fst_stat *stat)
{
	struct fst_setup *setup = &stat->setup;
	int err;

	*setup = (struct fst_setup){
		.request = &stat->request->probe,
		.scope = &stat->scope,
		.search = { .argv = stat->scope.argv, .follows_files = true },
	};
	err = fst_resolver__new(&setup->search, &setup->resolver);
	err = err ?: fst_resolver__check_command(setup->resolver);
	err = err ?: stat->client->select ? stat->client->select(stat) : fst_setup__select(setup);
	stat->simulation->resolver = setup->resolver;
	return err ?: fst_simulation__plan(stat->simulation);
}

int fst_stat__set_up_simulation(struct fst_stat *stat)
{
	int err;

	stat->simulation = calloc(1, sizeof(*stat->simulation));
	if (!stat->simulation)
		return -ENOMEM;
	err = fst_valgrind__check() ?: choose_events(stat) ?: select_functions(stat);
	stat->subject = (struct fst_subject){
		.plan = &stat->simulation->plan,
		.events = stat->events.items,
		.nr_events = stat->events.nr,
		.watched = stat->scope.kind,
		.target = stat->scope.text,
		.is_simulated = true,
	};
	fst_machine__read(&stat->subject.machine);
	return err ?: fst_stat__open_outputs(stat);
}

void fst_stat__end_simulation(struct fst_stat *stat)
{
	if (stat->simulation)
		fst_simulation__exit(stat->simulation);
	free(stat->simulation);
}

/* The counts come as the command ends. Ctrl-C has reached it too, so that is worth waiting for. */
static int wait_for_end(struct fst_stat *stat, struct fst_valgrind *valgrind)
{
	struct fst_launcher *launcher = &stat->launcher;
	struct pollfd fds[] = {
		{ .fd = launcher->signal_fd, .events = POLLIN },
		{ .fd = valgrind->fd, .events = POLLIN },
	};
	int err = 0;

	while (!err && fst_workload__is_running(&stat->command) &&
	       (!launcher->stop_signal || launcher->from_keyboard)) {
		if (poll(fds, FST_ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
			return fst_error(-EIO, "cannot wait: %m");
		fst_launcher__read_signals(launcher);
		err = fst_valgrind__serve(valgrind);
	}
	return err;
}

static int add_run(struct fst_stat *stat, struct fst_valgrind *valgrind,
		   struct fst_analysis *analysis, uint64_t began_at)
{
	const struct fst_workload *command = &stat->command;
	struct fst_run run = { .times.elapsed_ns = fst_clock__now() - began_at };
	struct fst_totals *totals = NULL;
	int err = fst_valgrind__finish(valgrind) ?:
			  fst_simulation__count(stat->simulation, valgrind, command->pid, &totals);

	/* It may have died of an instruction that Valgrind does not know. */
	if (!err)
		fst_valgrind__show_log(valgrind, command->pid,
				       WIFSIGNALED(command->status) && !stat->launcher.stop_signal ?
					       FST_LOG_NOTICE :
					       FST_LOG_VERBOSE);
	run.totals = totals;
	err = err ?: fst_analysis__add(analysis, &run);
	fst_totals__delete(totals);
	return err ?: 1;
}

int fst_stat__simulate(struct fst_stat *stat, struct fst_analysis *analysis, bool keep_partial)
{
	struct fst_valgrind valgrind;
	unsigned int costs = 0;
	uint64_t began_at = fst_clock__now();
	int ret;

	for (size_t i = 0; i < stat->simulation->nr_events; i++)
		costs |= stat->simulation->events[i];
	ret = fst_valgrind__init(&valgrind, costs, stat->scope.argv);
	ret = ret   ?:
		      fst_workload__prepare(&stat->command, &stat->launcher,
					    (const char **)valgrind.argv.items);
	ret = ret ?: fst_workload__release(&stat->command);
	stat->command.name = stat->scope.argv[0];
	ret = ret ?: fst_output__begin(&stat->output, !stat->config->json_output);
	ret = ret ?: wait_for_end(stat, &valgrind);
	if (!ret && stat->command.ended && (keep_partial || !stat->launcher.stop_signal))
		ret = add_run(stat, &valgrind, analysis, began_at);
	fst_valgrind__exit(&valgrind);
	return ret;
}
