// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/debug.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/drill/drill.h"
#include "funcstat/glue/drill/hotspots.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/measure/features.h"
#include "funcstat/report/format.h"

/* The user has not chosen these functions, so their uprobes never cost more than this. */
#define COMMAND_OVERHEAD_PCT 25
#define RUNNING_OVERHEAD_PCT 5
#define FEW_SAMPLES 100
#define MAX_OWN_ARGUMENTS 20
#define SECONDS "2" /* for a target that has no end */

struct pick {
	const struct fst_function *function;
	const struct fst_hotspot *hotspot;
};

static struct drill {
	const struct fst_drill_request *request;
	struct fst_hotspots hotspots;
	struct pick *picks;
	size_t nr_picks;
	struct fst_strings left_out;
	size_t nr_passed_over;
	uint64_t period_passed_over;
} drill;

static double share_of(uint64_t period)
{
	return 100.0 * period / drill.hotspots.period;
}

static int add_pick(const struct fst_function *function, void *hotspot)
{
	return fst_array__add(drill.picks, drill.nr_picks, ((struct pick){ function, hotspot }));
}

/* Returns NULL, or why the function cannot be measured. The caller frees *refusal. */
static const char *try_to_pick(struct fst_resolver *resolver, struct fst_hotspot *hotspot,
			       char **refusal)
{
	size_t nr_before = drill.nr_picks;
	int err;

	if (hotspot->obstacle)
		return hotspot->obstacle;
	if (hotspot->in_kernel && !fst_feature__works(FST_FEATURE_FENTRY) &&
	    !fst_feature__works(FST_FEATURE_KPROBES))
		return "this kernel allows neither fentry nor kprobes";
	err = fst_resolver__try_add(resolver, hotspot->where, hotspot->name, hotspot->is_inlined,
				    add_pick, hotspot, refusal);
	if (!err && drill.nr_picks > nr_before)
		return NULL;
	return err && *refusal ? *refusal : "it cannot be probed";
}

static int leave_out(const struct fst_hotspot *hotspot, const char *reason)
{
	if (drill.left_out.nr < drill.request->top)
		return fst_strings__add(&drill.left_out, "%s, with %.1f%% of the samples: %s",
					hotspot->label, share_of(hotspot->period), reason);
	drill.nr_passed_over++;
	drill.period_passed_over += hotspot->period;
	return 0;
}

static int pick_functions(struct fst_resolver *resolver)
{
	const struct fst_hotspots *hotspots = &drill.hotspots;
	uint64_t nr_wanted = drill.request->top;
	fst_auto_text *reasons = NULL;
	int err = 0;

	for (size_t i = 0; !err && nr_wanted && i < hotspots->nr; i++) {
		fst_auto_text *refusal = NULL;
		const char *reason = try_to_pick(resolver, hotspots->items[i], &refusal);

		if (reason)
			err = leave_out(hotspots->items[i], reason);
		else
			nr_wanted--;
	}
	if (!err && drill.nr_passed_over)
		err = fst_strings__add(&drill.left_out, "%zu more, with %.1f%% of the samples",
				       drill.nr_passed_over, share_of(drill.period_passed_over));
	if (err)
		return fst_error(err, "out of memory");
	if (drill.nr_picks)
		return 0;
	reasons = fst_strings__join(&drill.left_out, "\n  ");
	return fst_error(-ENOENT, "none of the sampled functions can be measured:\n  %s",
			 reasons ?: "");
}

static void fill_argv(const char **argv, const struct fst_stat *stat, const char *path,
		      bool with_callers)
{
	static const char *timer[] = { "sleep", SECONDS, NULL };
	static const char *const start[] = { "/proc/self/exe",	   "record",	     "--quiet",
					     "--no-buildid-cache", "--no-bpf-event", "-o" };
	const struct fst_scope *scope = &stat->scope;
	const char **next = mempcpy(argv, start, sizeof(start));

	*next++ = path;
	/* Few programs keep frame pointers. Each sample then holds a stack, so take fewer. */
	if (with_callers) {
		*next++ = "--call-graph=dwarf";
		*next++ = "--freq=499";
	}
	if (stat->config->no_inherit)
		*next++ = "--no-inherit";
	if (fst_scope__option(scope))
		*next++ = fst_scope__option(scope);
	if (fst_scope__option(scope) && scope->text)
		*next++ = scope->text;
	*next++ = "--";
	for (const char **word = scope->argv ?: timer; *word; word++)
		*next++ = *word;
}

static void announce(const struct fst_scope *scope)
{
	struct stat input;

	if (!scope->argv) {
		fst_notice("Recording for " SECONDS
			   " seconds to find the hottest functions, then measuring them.");
		return;
	}
	fst_notice("The command runs twice: to find its hottest functions, then to measure them. "
		   "--input saves the first run.");
	if (!fstat(STDIN_FILENO, &input) && S_ISFIFO(input.st_mode))
		fst_notice(
			"Standard input is a pipe: what the first run reads, the second does not get.");
}

/* Records into `path`. After a signal to stop, perf record is left in stat->command. */
static int run_record(struct fst_stat *stat, const char *path, bool with_callers)
{
	const char **argv;
	off_t input_at;
	int err;

	if (stat->scope.nr_cgroups)
		return fst_error(-EINVAL,
				 "for cgroups, run perf record -G first, and give --input");
	err = fst_resolver__check_command(stat->setup.resolver) ?: fst_stat__open_outputs(stat);
	if (err)
		return err;
	argv = calloc(MAX_OWN_ARGUMENTS + stat->scope.argc, sizeof(*argv));
	if (!argv)
		return fst_error(-ENOMEM, "out of memory");
	fill_argv(argv, stat, path, with_callers);
	announce(&stat->scope);
	input_at = lseek(STDIN_FILENO, 0, SEEK_CUR);
	err = fst_workload__run(&stat->command, &stat->launcher, argv);
	stat->command.name = "perf record";
	free(argv);
	if (err || stat->launcher.stop_signal)
		return err;
	if (input_at >= 0)
		lseek(STDIN_FILENO, input_at, SEEK_SET);
	/* perf record passes its command's status on. */
	if (fst_workload__exit_status(&stat->command))
		fst_notice("The recorded run ended with status %d.",
			   fst_workload__exit_status(&stat->command));
	err = fst_stat__between_runs(stat);
	stat->command = (struct fst_workload){};
	return err;
}

/* The file has no name, so it cannot be replaced, and is removed even if perf is killed. */
static int record_and_read(struct fst_stat *stat, struct fst_hotspot_options *options)
{
	FILE *file = tmpfile();
	char path[64];
	int err;

	if (!file)
		return fst_error(-EIO, "cannot make a temporary file: %m; give --input");
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fileno(file));
	options->path = path;
	options->name = "the recording";
	err = run_record(stat, path, options->children);
	if (!err && !stat->launcher.stop_signal)
		err = fst_hotspots__read(&drill.hotspots, options, stat->setup.resolver);
	options->path = NULL;
	fclose(file);
	return err;
}

static int select_hottest(struct fst_stat *stat)
{
	struct fst_hotspot_options options = {
		.path = drill.request->input,
		.name = drill.request->input,
		.dsos = drill.request->dsos,
		.symbols = drill.request->symbols,
		.children = drill.request->children,
	};
	int err;

	if (fst_stat_request__has_probes(stat->request))
		return fst_error(
			-EINVAL,
			"drill chooses the functions; narrow them with --symbols, or use perf funcstat -f");
	stat->has_default_budget = !stat->request->max_overhead_pct;
	if (stat->has_default_budget)
		stat->request->max_overhead_pct = stat->scope.kind == FST_WATCHED_COMMAND ?
							  COMMAND_OVERHEAD_PCT :
							  RUNNING_OVERHEAD_PCT;
	stat->input = options.path;
	err = options.path ? fst_hotspots__read(&drill.hotspots, &options, stat->setup.resolver) :
			     record_and_read(stat, &options);
	if (err || stat->launcher.stop_signal)
		return err;
	if (drill.hotspots.nr_samples < FEW_SAMPLES &&
	    fst_strings__add(&drill.hotspots.warnings,
			     "the recording has only %" PRIu64
			     " samples, so their shares are rough",
			     drill.hotspots.nr_samples))
		return fst_error(-ENOMEM, "out of memory");
	return pick_functions(stat->setup.resolver);
}

static const struct fst_function *function_of(const struct fst_stat *stat,
					      const struct fst_block *block)
{
	return stat->setup.plan->contexts[block->id.context].function;
}

static int add_share(const struct fst_stat *stat, struct fst_block *block)
{
	uint64_t period = 0;
	bool is_shared = false;

	for (size_t i = 0; i < drill.nr_picks; i++) {
		const struct pick *pick = &drill.picks[i];

		if (pick->function != function_of(stat, block))
			continue;
		/* Under --children two parts of one function may be on the same stack. */
		if (!drill.request->children)
			period += pick->hotspot->period;
		else if (!period)
			period = pick->hotspot->period;
		is_shared |= (i && pick[-1].hotspot == pick->hotspot) ||
			     (i + 1 < drill.nr_picks && pick[1].hotspot == pick->hotspot);
	}
	block->samples_pct = share_of(period);
	return is_shared ? fst_strings__add(
				   &block->warnings,
				   "its share of samples is that of all functions of this name") :
			   0;
}

static void put_option(FILE *out, const char *option, const char *value)
{
	if (!value)
		return;
	fprintf(out, " %s ", option);
	fst_put__shell_word(out, value);
}

static void put_scope(FILE *out, const struct fst_stat *stat)
{
	const struct fst_scope *scope = &stat->scope;

	put_option(out, "--pre", stat->perf->pre);
	put_option(out, "--post", stat->perf->post);
	if (scope->kind == FST_WATCHED_SYSTEM)
		fputs(" -a", out);
	else if (scope->kind != FST_WATCHED_COMMAND)
		put_option(out, fst_scope__option(scope), scope->text);
	for (size_t i = 0; i < stat->cgroups->nr; i++)
		put_option(out, "-G", stat->cgroups->items[i]);
	for (size_t i = 0; scope->argv && scope->argv[i]; i++) {
		fputs(i ? " " : " -- ", out);
		fst_put__shell_word(out, scope->argv[i]);
	}
}

static const struct pick *hottest_called(const struct fst_stat *stat,
					 const struct fst_results *results, bool *is_estimated)
{
	for (size_t i = 0; i < drill.nr_picks; i++) {
		for (size_t j = 0; j < results->nr_blocks; j++) {
			const struct fst_row *calls = &results->blocks[j].calls[FST_ROW_CALLS];

			*is_estimated = calls->estimated;
			if (calls->value &&
			    function_of(stat, &results->blocks[j]) == drill.picks[i].function)
				return &drill.picks[i];
		}
	}
	return NULL;
}

static int suggest_closer_look(const struct fst_stat *stat, const struct fst_results *results)
{
	bool is_estimated = false;
	const struct pick *pick = hottest_called(stat, results, &is_estimated);
	FILE *out = stat->report.out;
	fst_auto_text *spec = NULL;

	if (!pick)
		return 0;
	spec = fst_resolver__spell(stat->setup.resolver, pick->function);
	if (!spec)
		return fst_error(-ENOMEM, "out of memory");
	fputs(" For a closer look:\n\n   perf funcstat", out);
	put_option(out, "-f", spec);
	if (pick->function->nr_bodies && pick->function->nr_copies)
		fputs(" --inline", out);
	fputs(" --hist --slowest 3", out);
	if (stat->request->max_overhead_pct > 0 &&
	    (is_estimated || stat->scope.kind != FST_WATCHED_COMMAND))
		fprintf(out, " --max-overhead %g", stat->request->max_overhead_pct);
	put_scope(out, stat);
	fputs("\n\n", out);
	return 0;
}

static int print_with_shares(struct fst_stat *stat, struct fst_results *results)
{
	int err = fst_strings__add_all(&results->left_out, &drill.left_out) ?:
			  fst_strings__add_all(&results->warnings, &drill.hotspots.warnings);

	for (size_t i = 0; !err && i < results->nr_blocks; i++)
		err = add_share(stat, &results->blocks[i]);
	if (err)
		return fst_error(err, "out of memory");
	err = fst_stat__print(stat, results);
	if (err || quiet || results->is_interval || stat->report.format != FST_FORMAT_TEXT)
		return err;
	return suggest_closer_look(stat, results);
}

int fst_drill__main(int argc, const char **argv, const struct fst_options *options,
		    const struct fst_drill_request *request)
{
	const struct fst_stat_client client = {
		.options = options,
		.more_default_events = "cache-references,cache-misses",
		.exempts_rare_functions = true,
		.chooses_functions = true,
		.select = select_hottest,
		.print = print_with_shares,
	};
	int status;

	drill.request = request;
	status = fst_stat__main(argc, argv, &client);
	fst_hotspots__exit(&drill.hotspots);
	fst_strings__exit(&drill.left_out);
	free(drill.picks);
	return status;
}
