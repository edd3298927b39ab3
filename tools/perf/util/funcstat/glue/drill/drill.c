// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/debug.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/drill/advice.h"
#include "funcstat/glue/drill/drill.h"
#include "funcstat/glue/drill/stand-ins.h"
#include "funcstat/glue/stat/state.h"
#include "funcstat/measure/features.h"
#include "funcstat/plan/patch/hazards.h"
#include "funcstat/report/abridge.h"
#include "funcstat/report/printers.h"

/* The user has not chosen these functions, so their uprobes never cost more than this. */
#define COMMAND_OVERHEAD_PCT 25
#define RUNNING_OVERHEAD_PCT 5
#define FEW_SAMPLES 100
#define MOST_SPARE_PICKS 12
#define MAX_OWN_ARGUMENTS 20
#define SECONDS "2" /* for a target that has no end */

struct pick {
	const struct fst_function *function;
	const struct fst_hotspot *hotspot;
	const struct fst_hotspot *short_callee; /* that it stands in for, or NULL */
	bool is_spare; /* it may have been running already, and then is not reported */
};

static struct drill {
	const struct fst_drill_request *request;
	struct fst_hotspots hotspots;
	struct pick *picks;
	size_t nr_picks;
	struct fst_strings left_out;
	size_t nr_passed_over;
	uint64_t period_passed_over;
	bool has_uprobes;
	bool is_running; /* the targets were, before the run */
} drill;

static double share_of(uint64_t period)
{
	return 100.0 * period / drill.hotspots.period;
}

static int add_pick(const struct fst_function *function, void *hotspot)
{
	return fst_array__add(drill.picks, drill.nr_picks,
			      ((struct pick){ function, .hotspot = hotspot }));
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

/* Returns whether it has picked a caller in the hotspot's place. */
static bool pick_stand_in(struct fst_resolver *resolver, const struct fst_hotspot *hotspot)
{
	bool is_wanted = drill.has_uprobes && !drill.request->symbols && hotspot->nr_callers;
	struct fst_hotspot *caller = is_wanted && fst_hotspot__is_short(hotspot) ?
					     fst_hotspot__long_caller(hotspot, drill.is_running) :
					     NULL;
	fst_auto_text *refusal = NULL;
	size_t nr_before = drill.nr_picks;

	if (!caller || try_to_pick(resolver, caller, &refusal))
		return false;
	for (size_t i = nr_before; i < drill.nr_picks; i++)
		drill.picks[i].short_callee = hotspot;
	return true;
}

static int pick_functions(struct fst_resolver *resolver)
{
	const struct fst_hotspots *hotspots = &drill.hotspots;
	bool skips_frames = drill.request->children && !drill.request->symbols;
	uint64_t nr_wanted = drill.request->top, nr_spare = 0;
	fst_auto_text *reasons = NULL;
	int err = 0;

	for (size_t i = 0; !err && nr_wanted && i < hotspots->nr; i++) {
		struct fst_hotspot *hotspot = hotspots->items[i];
		bool is_spare = skips_frames && drill.is_running && nr_spare < MOST_SPARE_PICKS &&
				fst_hotspot__may_be_running(hotspot);
		fst_auto_text *refusal = NULL;
		size_t nr_before = drill.nr_picks;
		const char *reason;

		if (skips_frames && hotspot->is_start_up)
			continue;
		reason = pick_stand_in(resolver, hotspot) ?
				 NULL :
				 try_to_pick(resolver, hotspot, &refusal);
		for (size_t j = nr_before; j < drill.nr_picks; j++)
			drill.picks[j].is_spare = is_spare;
		if (reason)
			err = leave_out(hotspot, reason);
		else if (is_spare)
			nr_spare++;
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
		      const struct fst_hotspot_options *options)
{
	static const char *timer[] = { "sleep", SECONDS, NULL };
	static const char *const start[] = { "/proc/self/exe",	   "record",	     "--quiet",
					     "--no-buildid-cache", "--no-bpf-event", "-o" };
	const struct fst_scope *scope = &stat->scope;
	const char **next = mempcpy(argv, start, sizeof(start));

	*next++ = path;
	/* Few programs keep frame pointers. Each sample then holds a stack, so take fewer. */
	if (options->children || options->wants_callers) {
		*next++ = options->children ? "--call-graph=dwarf" : "--call-graph=dwarf,2048";
		*next++ = options->children ? "--freq=499" : "--freq=1499";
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
	if (scope->kind != FST_WATCHED_COMMAND) {
		fst_notice(
			"Recording for as long as the command takes, to find the hottest functions, then measuring them.");
		return;
	}
	fst_notice("The command runs twice: to find its hottest functions, then to measure them. "
		   "--input saves the first run.");
	if (!fstat(STDIN_FILENO, &input) && S_ISFIFO(input.st_mode))
		fst_notice(
			"Standard input is a pipe: what the first run reads, the second does not get.");
}

/* Records into `path`. After a signal to stop, perf record is left in stat->command. */
static int run_record(struct fst_stat *stat, const char *path,
		      const struct fst_hotspot_options *options)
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
	fill_argv(argv, stat, path, options);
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
	err = run_record(stat, path, options);
	if (!err && !stat->launcher.stop_signal)
		err = fst_hotspots__read(&drill.hotspots, options, stat->setup.resolver);
	options->path = NULL;
	fclose(file);
	return err;
}

static bool will_have_uprobes(struct fst_stat *stat)
{
	struct fst_object *object;
	unsigned int hazards = 0;

	fst_stat__choose_user_probe(stat);
	if (!stat->setup.plan_options.patches)
		return true;
	for (size_t i = 0; (object = fst_resolver__object(stat->setup.resolver, i)); i++)
		hazards |= fst_object__hazards(object);
	return fst_hazards__obstacle(hazards, false);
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
	drill.is_running = stat->scope.kind != FST_WATCHED_COMMAND;
	drill.has_uprobes = will_have_uprobes(stat);
	options.wants_callers = drill.has_uprobes && !options.symbols;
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

static bool is_first_of_its_hotspot(const struct pick *pick)
{
	return pick == fst_array__find(other, drill.picks, drill.nr_picks,
				       other->function == pick->function &&
					       other->hotspot == pick->hotspot);
}

static int add_share(const struct fst_stat *stat, struct fst_block *block)
{
	fst_auto_strings callees = {};
	fst_auto_text *list = NULL;
	uint64_t period = 0;
	bool is_shared = false;
	int err = 0;

	fst_array__for_each(pick, drill.picks, drill.nr_picks) {
		const struct fst_hotspot *callee = pick->short_callee;

		if (pick->function != function_of(stat, block))
			continue;
		/* Under --children two parts of one function may be on the same stack. */
		if (is_first_of_its_hotspot(pick) && (!drill.request->children || !period))
			period += pick->hotspot->period;
		if (callee && !drill.request->children)
			period += callee->period;
		if (callee && !err)
			err = fst_strings__add(&callees, "%s", callee->label);
		is_shared |= !!fst_array__find(other, drill.picks, drill.nr_picks,
					       other->hotspot == pick->hotspot &&
						       other->function != pick->function);
	}
	block->samples_pct = share_of(period);
	list = fst_strings__join(&callees, ", ");
	if (!err && callees.nr)
		err = fst_strings__add(
			&block->notes,
			"it is measured in place of %s, whose calls are too short for uprobes, and has those samples too",
			list ?: "");
	if (!err && is_shared)
		err = fst_strings__add(
			&block->warnings,
			"its share of samples is that of all functions of this name");
	return err;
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

static bool needs_budget(const struct fst_stat *stat, const struct fst_block *block)
{
	return stat->request->max_overhead_pct > 0 &&
	       (block->calls[FST_ROW_CALLS].estimated || stat->scope.kind != FST_WATCHED_COMMAND);
}

static bool allows_tree(const struct fst_stat *stat, const struct fst_block *block)
{
	const struct fst_function *function = function_of(stat, block);

	return function->object && !function->nr_copies && !stat->scope.nr_cgroups &&
	       !needs_budget(stat, block);
}

static int put_command(FILE *out, const struct fst_stat *stat, const struct fst_block *block,
		       const char *options)
{
	const struct fst_function *function = function_of(stat, block);
	fst_auto_text *spec = fst_resolver__spell(stat->setup.resolver, function);

	if (!spec)
		return -ENOMEM;
	fputs("perf funcstat", out);
	put_option(out, "-f", spec);
	if (function->nr_bodies && function->nr_copies)
		fputs(" --inline", out);
	fprintf(out, " %s", options);
	if (needs_budget(stat, block))
		fprintf(out, " --max-overhead %g", stat->request->max_overhead_pct);
	put_scope(out, stat);
	return 0;
}

/* Where nothing stands out, the hottest function still gets a command. */
static int put_advice(const struct fst_stat *stat, const struct fst_results *results)
{
	const struct fst_block **blocks = fst_results__by_cost(results, false);
	FILE *out = stat->report.out;
	bool is_first = true, has_blamed_machine = false;
	int err = blocks ? 0 : -ENOMEM;

	for (size_t i = 0; !err && blocks[i]; i++) {
		struct fst_finding findings[FST_MOST_FINDINGS];
		bool has_tree = allows_tree(stat, blocks[i]);
		size_t nr = fst_block__findings(results, blocks[i], has_tree, findings);
		fst_auto_text *name = fst_name__abridge(blocks[i]->function, FST_NAME_WIDTH);

		if (!blocks[i]->calls[FST_ROW_CALLS].value)
			continue;
		if (is_first)
			fputs(" For a closer look:\n\n", out);
		if (!nr && is_first)
			findings[nr++] = (struct fst_finding){
				"has the most samples, and nothing else stands out",
				.options = has_tree ? "--callees" : "--hist --slowest 3"
			};
		is_first = false;
		for (size_t j = 0; !err && j < nr; j++) {
			if (findings[j].is_of_machine && has_blamed_machine)
				continue;
			has_blamed_machine |= findings[j].is_of_machine;
			fst_put__textf(out, "   # %s %s\n   ", name ?: "", findings[j].text);
			err = put_command(out, stat, blocks[i], findings[j].options);
			fputs("\n\n", out);
		}
	}
	free(blocks);
	return err;
}

static int note_findings(const struct fst_stat *stat, const struct fst_results *results,
			 struct fst_block *block)
{
	struct fst_finding findings[FST_MOST_FINDINGS];
	size_t nr = fst_block__findings(results, block, allows_tree(stat, block), findings);
	int err = 0;

	for (size_t i = 0; !err && i < nr; i++)
		err = fst_strings__add(&block->notes, "it %s; measure it with %s", findings[i].text,
				       findings[i].options);
	return err;
}

static bool was_already_running(const struct fst_stat *stat, const struct fst_results *results,
				const struct fst_block *block)
{
	return fst_array__find(pick, drill.picks, drill.nr_picks,
			       pick->is_spare && pick->function == function_of(stat, block)) &&
	       !fst_array__find(other, results->blocks, results->nr_blocks,
				other->id.context == block->id.context &&
					other->calls[FST_ROW_CALLS].value);
}

static int print_with_shares(struct fst_stat *stat, struct fst_results *results)
{
	bool has_advice = !quiet && !results->is_interval && stat->report.format == FST_FORMAT_TEXT;
	struct fst_block *kept = calloc(results->nr_blocks + 1, sizeof(*kept));
	int err = kept ? fst_strings__add_all(&results->left_out, &drill.left_out) : -ENOMEM;
	struct fst_results shown;
	size_t nr_kept = 0;

	err = err ?: fst_strings__add_all(&results->warnings, &drill.hotspots.warnings);
	fst_array__for_each(block, results->blocks, results->nr_blocks) {
		err = err ?: add_share(stat, block);
		if (!err && !has_advice)
			err = note_findings(stat, results, block);
		if (!err && !was_already_running(stat, results, block))
			kept[nr_kept++] = *block;
		else if (!err && !results->is_interval)
			err = fst_strings__add(&results->left_out, "%s: it was already running",
					       block->function);
	}
	shown = *results;
	shown.blocks = kept;
	shown.nr_blocks = nr_kept;
	err = err ? fst_error(err, "out of memory") : fst_stat__print(stat, &shown);
	if (!err && has_advice && put_advice(stat, &shown))
		err = fst_error(-ENOMEM, "out of memory");
	free(kept);
	return err;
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
