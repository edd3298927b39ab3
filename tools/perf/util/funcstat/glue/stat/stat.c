// SPDX-License-Identifier: GPL-2.0
/* Sets up, repeats the runs, reports, and decides the exit status. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/stat.h"
#include "util/target.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/budget/duty.h"
#include "funcstat/calls/caller-names.h"
#include "funcstat/glue/events/events.h"
#include "funcstat/glue/messages.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/plan/keys/keys.h"

/* Runs --pre or --post. A signal to stop leaves it running, as it does the command. */
static int run_shell(struct fst_stat *stat, const char *option, const char *text)
{
	const char *argv[] = { "/bin/sh", "-c", text, NULL };
	struct fst_workload shell;
	int err;

	if (!text)
		return 0;
	err = fst_launcher__catch_signals(&stat->launcher);
	err = err ?: fst_workload__run(&shell, &stat->launcher, argv);
	if (err || stat->launcher.stop_signal || !fst_workload__exit_status(&shell))
		return err;
	return fst_error(-ECANCELED, "%s '%s' failed with status %d", option, text,
			 fst_workload__exit_status(&shell));
}

static int init_scope(struct fst_stat *stat, int argc, const char **argv)
{
	int err = fst_scope__init(&stat->scope, stat->perf->target, argc, argv);

	for (size_t i = 0; !err && i < stat->cgroups->nr; i++)
		err = fst_scope__add_cgroups(&stat->scope, stat->cgroups->items[i], false);
	if (!err && stat->config->cgroup_list)
		err = fst_scope__add_cgroups(&stat->scope, stat->config->cgroup_list, true);
	if (!err && stat->config->no_inherit && fst_scope__is_system_wide(&stat->scope))
		return fst_error(-EINVAL, "--no-inherit needs a command, -p or -t as the target");
	stat->scope.is_tree = stat->request->tree;
	if (err || !stat->scope.is_tree)
		return err;
	if (stat->config->no_inherit)
		return fst_error(-EINVAL, "--tree and --no-inherit cannot be used together");
	if (stat->scope.kind != FST_WATCHED_COMMAND && stat->scope.kind != FST_WATCHED_PROCESSES)
		return fst_error(-EINVAL, "--tree needs a command or -p as the target");
	return 0;
}

static int check_control_fd(int fd)
{
	if (fd >= 0 && fcntl(fd, F_GETFD) < 0)
		return fst_error(-EBADF, "--control: descriptor %d is not open", fd);
	return 0;
}

static int start_follower(struct fst_stat *stat)
{
	struct fst_setup *setup = &stat->setup;
	const struct fst_follower_options options = { setup->resolver, setup->plan,
						      &setup->plan_options, setup->session,
						      &setup->tasks };

	if (fst_scope__is_system_wide(&stat->scope))
		return 0;
	return fst_follower__new(&options, &stat->follower);
}

/* Each of these needs to know its functions before the run. */
static int check_any_file(const struct fst_stat *stat)
{
	const char *option = NULL;

	if (stat->request->max_overhead_pct > 0)
		option = "--max-overhead";
	if (stat->request->probe.exit_probe == FST_EXIT_RETURN)
		option = "--exit-probe=return";
	if (stat->request->probe.with_inlined)
		option = "--inline";
	if (fst_plan_options__have_keys(&stat->setup.plan_options))
		option = "--by or --where";
	if (stat->request->probe.callee_depth)
		option = "--callees";
	if (!option || !stat->setup.plan_options.follows_files)
		return 0;
	return fst_error(-EINVAL,
			 "*:NAME does not work with %s; give the file's path in place of *",
			 option);
}

static int prepare_caller_names(struct fst_session_options *options)
{
	const struct fst_keys *keys = options->plan->keys;

	if (!keys || !fst_array__find(it, keys->programs, keys->nr_programs, it->has_user_caller))
		return 0;
	options->name_caller = fst_caller_names__key;
	return fst_caller_names__new(&options->caller_names);
}

/* Returns the index of the event by which --slowest ranks calls. */
static int find_rank_event(const struct fst_stat *stat)
{
	const struct fst_events *events = &stat->events;
	const char *name = stat->request->rank_event;
	int index = name ? fst_events__find(events, name) : 0;

	for (size_t i = 0; !name && i < events->nr; i++) {
		if (events->items[i].source == FST_SOURCE_WALL_TIME)
			index = (int)i;
	}
	if (index < 0)
		return fst_error(-EINVAL,
				 "--slowest: '%s' is not one event; name one as the report does",
				 name);
	if (name && events->items[index].source == FST_SOURCE_NONE)
		return fst_error(
			-EINVAL,
			"--slowest: this machine does not support %s; rank by another event", name);
	return index;
}

static bool splits_waits(const struct fst_events *events)
{
	return events->are_defaults && !fst_array__find(event, events->items, events->nr,
							fst_source__is_wait(event->source));
}

static int load_session(struct fst_stat *stat)
{
	const struct fst_stat_request *request = stat->request;
	struct fst_session_options *options = &stat->setup.session_options;
	enum aggr_mode mode = stat->config->aggr_mode;
	int err, rank_event = find_rank_event(stat);

	if (rank_event < 0)
		return rank_event;
	options->events = stat->events.items;
	options->nr_events = stat->events.nr;
	options->pmu = stat->counters;
	options->inherit = !stat->config->no_inherit;
	options->split = mode == AGGR_NONE   ? FST_SPLIT_CPU :
			 mode == AGGR_THREAD ? FST_SPLIT_THREAD :
					       FST_SPLIT_NONE;
	options->raw = request->raw;
	options->self = request->self;
	options->has_budget = request->max_overhead_pct > 0;
	options->has_exempt = stat->client->exempts_rare_functions && options->has_budget &&
			      !options->plan->patches &&
			      options->plan->nr_contexts <= FST_MAX_EXEMPT &&
			      options->plan->nr_contexts > 1;
	options->keeps_calls_exact = stat->has_default_budget;
	options->max_calls = request->max_calls;
	options->single = (struct fst_single_options){
		.stream = request->per_call || request->trace_json,
		.nr_slowest = request->nr_slowest,
		.rank_event = rank_event,
		.min_duration_ns = request->min_duration_ns,
	};

	stat->subject = (struct fst_subject){
		.plan = stat->setup.plan,
		.events = options->events,
		.nr_events = options->nr_events,
		.watched = stat->scope.kind,
		.target = stat->scope.text,
		.self = options->self,
		.splits_waits = splits_waits(&stat->events),
		.user_probe = stat->request->user_probe,
		.by_cpu = options->split == FST_SPLIT_CPU,
		.by_thread = options->split == FST_SPLIT_THREAD,
		.by_cgroup = stat->scope.nr_cgroups > 0,
	};
	fst_machine__read(&stat->subject.machine);
	err = prepare_caller_names(options)	    ?:
		      fst_setup__load(&stat->setup) ?:
						      start_follower(stat);
	return err ?: fst_single_calls__new(stat, &stat->single_calls);
}

/* The first --pre may be what builds the program, so it runs before names are looked up. */
static int set_up(struct fst_stat *stat, int argc, const char **argv)
{
	struct fst_event_options events = stat->perf->events;
	struct fst_setup *setup = &stat->setup;
	int err;

	events.needs_duration = fst_stat_request__has_single_calls(stat->request);
	events.needed = stat->request->rank_event;
	events.more_defaults = stat->client->more_default_events;
	stat->control_fd = stat->config->ctl_fd;
	err = init_scope(stat, argc, argv) ?: check_control_fd(stat->control_fd);
	err = err ?: check_control_fd(stat->config->ctl_fd_ack);
	err = err ?: run_shell(stat, "--pre", stat->perf->pre);
	if (err || stat->launcher.stop_signal)
		return err;
	if (stat->request->simulate)
		return fst_stat__set_up_simulation(stat);
	err = fst_setup__init(setup, &stat->request->probe, &stat->scope, true);
	err = err ?: fst_events__init(&stat->events, &events);
	err = err ?: fst_stat__check_callees(stat);
	/* Early, so that drill does not record a whole run and then fail on an event. */
	err = err ?: fst_events__open_counters(&stat->events, &stat->counters);
	if (!err)
		err = stat->client->select ? stat->client->select(stat) : fst_setup__select(setup);
	if (err || stat->launcher.stop_signal)
		return err;
	setup->plan_options.only_calls = !stat->events.nr && !stat->request->max_calls;
	setup->plan_options.leaves_out_unpatched = stat->client->chooses_functions;
	fst_stat__choose_user_probe(stat);
	err = check_any_file(stat) ?: fst_setup__plan(setup) ?: fst_stat__open_outputs(stat);
	return err ?: load_session(stat);
}

static int report_runs(struct fst_stat *stat, struct fst_analysis *analysis, int nr_done)
{
	const struct perf_stat_config *config = stat->config;
	struct fst_results *results;
	int err = fst_analysis__finish(analysis, &results);

	if (err)
		return err;
	if (config->run_count > 1 && nr_done < config->run_count)
		err = fst_strings__add(&results->warnings, "only %d of %d runs were made", nr_done,
				       config->run_count);
	if (!err && (!config->interval || config->summary))
		return fst_stat__deliver(stat, results);
	/* Intervals without a summary still get their page. */
	if (!err && stat->page.file)
		err = fst_metrics__add(&stat->events, results) ?:
								 fst_stat__write_page(stat, results);
	fst_results__delete(results);
	return err;
}

/* Returns 1 if the run was added to the analysis, and 0 if a signal came first. */
static int run_once(struct fst_stat *stat, struct fst_analysis *analysis, bool is_first,
		    bool keep_partial)
{
	if (!is_first) {
		int err = run_shell(stat, "--pre", stat->perf->pre) ?:
				  fst_setup__check_files(&stat->setup);

		if (err || stat->launcher.stop_signal)
			return err;
		if (!stat->simulation)
			fst_session__reset(stat->setup.session);
	}
	if (stat->perf->sync)
		sync();
	return (stat->simulation ? fst_stat__simulate : fst_stat__measure)(stat, analysis,
									   keep_partial);
}

/* As in perf stat, --post follows only a run that succeeded. */
static int run_post(struct fst_stat *stat)
{
	if (stat->launcher.stop_signal || fst_workload__exit_status(&stat->command))
		return 0;
	return run_shell(stat, "--post", stat->perf->post);
}

int fst_stat__between_runs(struct fst_stat *stat)
{
	return run_post(stat) ?: run_shell(stat, "--pre", stat->perf->pre);
}

static bool should_stop(struct fst_stat *stat)
{
	return stat->launcher.stop_signal ||
	       (fst_scope__has_ended(&stat->scope) &&
		!(stat->scope.is_tree && fst_follower__has_targets(stat->follower) > 0));
}

/* Whatever goes wrong in a later run, the earlier ones are reported. */
static int run_and_report(struct fst_stat *stat, int nr_runs, bool is_first)
{
	struct fst_analysis *analysis;
	int nr_done = 0, err = fst_analysis__new(&stat->subject, &analysis);

	if (err)
		return err;
	stat->report.has_status = false;
	do {
		if (nr_runs > 1)
			fst_verbose("[ perf stat: executing run #%d ... ]", nr_done + 1);
		err = run_once(stat, analysis, is_first && !nr_done, !nr_done);
		if (err <= 0)
			break;
		nr_done++;
		fst_stat__note_status(stat);
		err = run_post(stat);
	} while (!err && nr_done < nr_runs && !should_stop(stat));
	if (nr_done)
		err = report_runs(stat, analysis, nr_done) ?: err;
	fst_analysis__delete(analysis);
	return err;
}

static int run_all(struct fst_stat *stat)
{
	int nr_runs = stat->config->run_count;
	int err = run_and_report(stat, nr_runs ?: 1, true);

	while (!err && !nr_runs && !should_stop(stat))
		err = run_and_report(stat, 1, false);
	return err;
}

/*
 * We never signal the command. After Ctrl-C or an error we wait for it, or the shell would take the
 * terminal back while it runs. After any other signal to stop, we exit and leave it running.
 */
static int await_exit_status(struct fst_stat *stat)
{
	struct fst_launcher *launcher = &stat->launcher;
	struct fst_workload *command = &stat->command;

	while (fst_workload__is_running(command) &&
	       (!launcher->stop_signal || launcher->from_keyboard))
		fst_workload__wait(command, launcher, -1);
	if (fst_workload__is_running(command))
		fst_notice("'%s' runs on as process %d, without probes.", command->name,
			   command->pid);
	else if (command->pid && (!launcher->stop_signal || stat->config->run_count == 1))
		return fst_workload__exit_status(command);
	return launcher->stop_signal ? 128 + launcher->stop_signal : 0;
}

int fst_stat__run(struct fst_stat *stat, int argc, const char **argv)
{
	int status, err = fst_launcher__init(&stat->launcher) ?: set_up(stat, argc, argv);

	if (!err && !stat->launcher.stop_signal)
		err = run_all(stat);
	err = fst_single_calls__finish(stat->single_calls) ?: err;
	fst_single_calls__delete(stat->single_calls);
	err = fst_messages__conclude(fst_stat__close_outputs(stat) ?: err);
	fst_stat__end_simulation(stat);
	fst_setup__exit(&stat->setup);
	fst_follower__delete(stat->follower);
	bpf_pmu__delete(stat->counters);
	fst_events__exit(&stat->events);

	status = await_exit_status(stat);
	fst_scope__exit(&stat->scope);
	fst_launcher__exit(&stat->launcher);
	return err ? FST_EXIT_FAILURE : status;
}
