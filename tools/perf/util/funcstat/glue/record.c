// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <sys/resource.h>

#include <builtin.h>
#include "util/bpf_counter.h"
#include "util/callchain.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/evsel_config.h"
#include "util/pmu.h"
#include "util/record.h"

#include "funcstat/analyse/analyse.h"
#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/measure/task-clock.h"
#include "funcstat/glue/messages.h"
#include "funcstat/glue/record.h"
#include "funcstat/glue/setup.h"
#include "funcstat/measure/bpf/sampling.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/keys/keys.h"

/* The filter recognises only a small part of each trap, so warn at one probe sample in 50. */
#define KEPT_PER_PROBE_SAMPLE 50

/* Static, because cmd_record() passes no state from one hook to the next. */
static struct {
	bool is_subcommand;
	struct option *table; /* perf's */
	const struct fst_options *ours;
	struct fst_scope scope;
	struct fst_setup setup;
	struct fst_task_clock clock; /* of running targets */
	struct rlimit descriptors; /* as the command should have it */
	struct evsel *unfiltered; /* the first event that refused the filter */
	int filter_error;
	bool started;
} hook;

int fst_cmd_record(int argc, const char **argv)
{
	hook.is_subcommand = true;
	return cmd_record(argc, argv);
}

void fst_record__add_options(struct option *table, const struct fst_options *ours)
{
	hook.table = table;
	hook.ours = ours;
	fst_options__append(table, ours->table);
}

static bool is_tracing_event(const struct evsel *evsel)
{
	const char *pmu = evsel->pmu ? evsel->pmu->name : "";

	return evsel->core.attr.type == PERF_TYPE_TRACEPOINT || !strcmp(pmu, "kprobe") ||
	       !strcmp(pmu, "uprobe");
}

static const char *why_not_filterable(struct evsel *evsel)
{
	if (is_tracing_event(evsel))
		return "a filter on a tracepoint or probe would hide it from its other users too; count it with perf stat -f";
	if (evsel__is_bpf_output(evsel))
		return "its samples do not pass through the kernel's filter; record it without -f";
	if (!list_empty(&evsel->bpf_filters))
		return "an event takes only one BPF filter; leave out --filter";
	if (evsel->sample_read)
		return "with :S, a kept sample would carry the counts of the dropped ones; leave out :S";
	return NULL;
}

static int check_request(const struct fst_perf_record *perf)
{
	const struct fst_probe_request *request = &hook.ours->request->probe;
	const struct record_opts *opts = perf->opts;
	const struct {
		bool given;
		const char *what;
		const char *reason;
	} refusals[] = {
		{ perf->has_aux_trace, "a hardware trace",
		  "its data do not pass through the kernel's filter; use an address filter instead" },
		{ perf->off_cpu, "--off-cpu",
		  "its samples do not pass through the kernel's filter; perf stat -f gives the time off the CPU" },
		{ fst_option__given(fst_options__find(hook.table, "uid")), "--uid",
		  "use -p or -a" },
		{ opts->inherit_stat, "--stat",
		  "its counts would be those of whole threads; use perf stat -f --per-thread" },
		{ opts->no_samples, "--no-samples", "there would be nothing to keep" },
	};
	struct evsel *evsel;

	for (size_t i = 0; i < FST_ARRAY_SIZE(refusals); i++) {
		if (refusals[i].given)
			return fst_error(-EINVAL, "%s does not work with -f: %s", refusals[i].what,
					 refusals[i].reason);
	}
	if (request->by || fst_array__find(pair, request->pairs, request->nr_pairs, pair->by))
		return fst_error(
			-EINVAL,
			"--by does not work with perf record: a sample cannot carry the value; choose one with --where");
	evlist__for_each_entry(perf->evlist, evsel) {
		const char *reason = why_not_filterable(evsel);

		if (reason)
			return fst_error(-EINVAL, "%s cannot be sampled with -f: %s",
					 evsel__name(evsel), reason);
	}
	return 0;
}

static bool records_stacks(const struct fst_perf_record *perf)
{
	struct evsel *evsel;

	evlist__for_each_entry(perf->evlist, evsel) {
		if (evsel__get_config_term(evsel, CALLGRAPH))
			return true;
	}
	return callchain_param.enabled;
}

static int check_keys(const struct fst_keys *keys)
{
	if (!keys || !fst_array__find(it, keys->programs, keys->nr_programs, it->exit_tests))
		return 0;
	return fst_error(
		-EINVAL,
		"--where cannot test retval in perf record, which keeps a sample before the call returns; use perf stat");
}

static int load_session(const struct fst_perf_record *perf)
{
	struct fst_setup *setup = &hook.setup;
	struct fst_session_options *options = &setup->session_options;

	if (records_stacks(perf) && setup->request->exit_probe == FST_EXIT_RETURN)
		fst_notice("Warning: with --exit-probe=return, call graphs end at the function.");
	options->filters_samples = true;
	options->inherit = !perf->opts->no_inherit && !perf->opts->target.per_thread;
	/* The events keep to -C themselves, and a call may come to those CPUs from another. */
	options->cpus = NULL;
	options->nr_cpus = 0;
	return fst_setup__select(setup)		     ?:
		       fst_setup__plan(setup)	     ?:
		       check_keys(setup->plan->keys) ?:
						       fst_setup__load(setup);
}

int fst_record__prepare(const struct fst_perf_record *perf, int argc, const char **argv)
{
	int err, wanted = fst_options__wanted(hook.ours->table, hook.ours->request);

	if (!wanted && !hook.is_subcommand)
		return 0;
	fst_messages__init();
	if (!wanted)
		return fst_error(-EINVAL,
				 "nothing to sample in: give -f FUNC, or --start and --stop");
	if (wanted < 0)
		return wanted;
	getrlimit(RLIMIT_NOFILE, &hook.descriptors);
	err = check_request(perf);
	err = err ?: fst_scope__init(&hook.scope, &perf->opts->target, argc, argv);
	err = err ?: fst_setup__init(&hook.setup, &hook.ours->request->probe, &hook.scope, false);
	return fst_messages__conclude(err ?: load_session(perf));
}

static int filter_event(struct evsel *evsel, int cpu_index __maybe_unused, int fd)
{
	int err = fst_sampling__filter_event(hook.setup.session, &evsel->core.attr, fd);

	if (err && !hook.unfiltered) {
		hook.unfiltered = evsel;
		hook.filter_error = err;
	}
	return err;
}

static int release_event(struct evsel *evsel)
{
	evsel->bpf_counter_ops = NULL;
	return 0;
}

/*
 * A thread inherits an event with the filter that it has at the time, so the filter must follow
 * each open at once. perf calls install_pe at just that point.
 */
void fst_record__configure(struct evlist *evlist)
{
	static struct bpf_counter_ops ops = { .install_pe = filter_event,
					      .destroy = release_event };
	struct evsel *evsel;

	if (!hook.setup.session)
		return;
	evlist__for_each_entry(evlist, evsel) {
		if (evsel__is_dummy_event(evsel))
			continue;
		fst_sampling__prepare_event(&evsel->core.attr);
		evsel->bpf_counter_ops = &ops;
	}
}

int fst_record__start(struct evlist *evlist)
{
	pid_t child = evlist->workload.pid;
	struct evsel *evsel;
	int err;

	if (!hook.setup.session)
		return 0;
	evlist__for_each_entry(evlist, evsel)
		release_event(evsel);
	if (hook.unfiltered)
		return fst_feature__require(FST_FEATURE_OVERFLOW_FILTER, "filter samples") ?:
			       fst_error(hook.filter_error, "cannot filter the samples of %s: %s",
					 evsel__name(hook.unfiltered),
					 strerror(-hook.filter_error));
	if (child > 0)
		prlimit(child, RLIMIT_NOFILE, &hook.descriptors, NULL);
	err = fst_setup__follow(&hook.setup, child) ?: fst_session__start(hook.setup.session);
	hook.started = !err;
	if (!err && hook.scope.kind != FST_WATCHED_COMMAND) {
		bool has_clock = hook.scope.nr_pids &&
				 !fst_task_clock__open(&hook.clock, &hook.setup.tasks,
						       hook.setup.session_options.inherit);

		fst_session__watch_overhead(hook.setup.session, has_clock ? &hook.clock : NULL);
	}
	return err;
}

void fst_record__stop(void)
{
	if (hook.started)
		fst_session__stop(hook.setup.session);
}

static void warn_about(const char *subject, const struct fst_strings *warnings)
{
	for (size_t i = 0; i < warnings->nr; i++)
		fst_notice("Warning: %s%s%s", subject, *subject ? ": " : "", warnings->items[i]);
}

static void print_summary(const struct fst_results *results, uint64_t written)
{
	struct fst_sample_counts samples = fst_sampling__counts(hook.setup.session);
	double calls = 0, lost = 0;

	for (size_t i = 0; i < results->nr_blocks; i++) {
		calls += results->blocks[i].calls[FST_ROW_CALLS].value;
		lost += results->blocks[i].calls[FST_ROW_LOST].value;
	}
	fst_notice("[ perf record: Kept %" PRIu64 " samples from %.0f call%s, dropped %" PRIu64
		   " outside and %" PRIu64 " in the probes ]",
		   samples.kept, calls, calls == 1 ? "" : "s", samples.outside, samples.in_probes);
	fst_array__for_each(block, results->blocks, results->nr_blocks) {
		if (!block->from_glob || block->calls[FST_ROW_CALLS].value || !calls)
			warn_about(block->function, &block->warnings);
	}
	warn_about("left out", &results->left_out);
	warn_about("", &results->warnings);
	if (lost)
		fst_notice("Warning: samples that came after a lost call may have been kept");
	if (samples.in_probes * KEPT_PER_PROBE_SAMPLE > samples.kept + KEPT_PER_PROBE_SAMPLE)
		fst_notice(
			"Warning: the calls are short, so many kept samples are in the kernel's handling of the probes; name a caller, or add --all-user");
	if (written > samples.kept)
		fst_notice(
			"Warning: %" PRIu64
			" samples got past the filter, in a thread that was born as its event was opened; record again",
			written - samples.kept);
}

static void summarise(uint64_t written)
{
	struct fst_subject subject = { .plan = hook.setup.plan, .watched = hook.scope.kind };
	struct fst_totals *totals = NULL;
	struct fst_results *results;

	if (!fst_session__read(hook.setup.session, &totals) &&
	    !fst_analyse(&subject, &(struct fst_run){ .totals = totals }, &results)) {
		print_summary(results, written);
		fst_results__delete(results);
	}
	fst_totals__delete(totals);
}

void fst_record__finish(uint64_t written)
{
	fst_record__stop();
	if (hook.started)
		summarise(written);
	fst_setup__exit(&hook.setup);
	fst_task_clock__exit(&hook.clock);
	fst_scope__exit(&hook.scope);
	hook.started = false;
}
