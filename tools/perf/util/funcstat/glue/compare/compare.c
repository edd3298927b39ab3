// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/debug.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/clock.h"
#include "funcstat/base/log.h"
#include "funcstat/base/progress.h"
#include "funcstat/glue/compare/compare.h"
#include "funcstat/glue/compare/worker.h"

#define DEFAULT_LIMIT "2"
#define DEFAULT_TIME_NS (25 * FST_NS_PER_S)
#define FEWEST_PAIRS 6
#define FEWEST_SIMULATED_PAIRS 2
/* The reports of all runs are in memory. */
#define MOST_PAIRS 2000

#define RUNS_ITS_COMMANDS "compare measures the two commands that it runs"
#define NEEDS_WHOLE_RUNS "it compares whole runs"
#define PRINTS_AS_DIFF "it prints as diff does; see -j, --markdown, --html and --save-new"

static const struct {
	const char *name;
	const char *reason;
} refused[] = {
	{ "all-cpus", RUNS_ITS_COMMANDS },
	{ "cgroup", RUNS_ITS_COMMANDS },
	{ "control", NEEDS_WHOLE_RUNS },
	{ "cpu", "run it under taskset to choose CPUs" },
	{ "field-separator", PRINTS_AS_DIFF },
	{ "for-each-cgroup", RUNS_ITS_COMMANDS },
	{ "hist", PRINTS_AS_DIFF },
	{ "interval-print", NEEDS_WHOLE_RUNS },
	{ "metric-only", PRINTS_AS_DIFF },
	{ "per-call", NEEDS_WHOLE_RUNS },
	{ "pid", RUNS_ITS_COMMANDS },
	{ "slowest", NEEDS_WHOLE_RUNS },
	{ "table", PRINTS_AS_DIFF },
	{ "tid", RUNS_ITS_COMMANDS },
	{ "timeout", NEEDS_WHOLE_RUNS "; --max-time limits them all" },
	{ "trace-json", NEEDS_WHOLE_RUNS },
};

struct contest {
	struct fst_stat *stat;
	struct fst_launcher launcher;
	struct fst_worker workers[FST_NR_SIDES];
	char pairing[48];
	uint64_t began_at;
	size_t nr_pairs;

	struct fst_output output;
	struct fst_output page;
	struct fst_output files[FST_NR_SIDES];

	/* As of the last look. */
	struct fst_saved *saved[FST_NR_SIDES];
	struct fst_comparison *comparison;
};

/* Static, because cmd_stat() passes no state to the client. */
static struct fst_compare_request *request;
static bool was_signalled;

static int check_request(const struct fst_stat *stat, int argc)
{
	int nr_runs = stat->config->run_count;

	for (size_t i = 0; i < FST_ARRAY_SIZE(refused); i++) {
		if (fst_option__is_in_effect(fst_options__find(stat->table, refused[i].name)))
			return fst_error(-EINVAL, "--%s does not work with compare: %s",
					 refused[i].name, refused[i].reason);
	}
	if (argc != FST_NR_SIDES)
		return fst_error(-EINVAL, "compare needs two commands, each as one word: "
					  "perf funcstat compare -f FUNC -- 'OLD ARGS' 'NEW ARGS'");
	if (!nr_runs || nr_runs > MOST_PAIRS)
		return fst_error(-EINVAL, "compare's -r takes from 2 to %d pairs", MOST_PAIRS);
	if (nr_runs > 1 && request->max_time_ns)
		return fst_error(-EINVAL, "-r and --max-time cannot be used together");
	request->diff.json = stat->config->json_output;
	return fst_diff_request__check(&request->diff);
}

/* Both commands do the same job, so more calls at the same cost each are a regression too. */
static int complete_limits(const struct fst_stat *stat, struct fst_diff_request *diff)
{
	size_t nr;

	if (!diff->nr_limits)
		fst_diff_request__add_limit(
			&(struct option){ .value = diff },
			stat->config->null_run ? "calls=" DEFAULT_LIMIT : DEFAULT_LIMIT, 0);
	nr = diff->nr_limits;
	if (fst_array__find(limit, diff->limits, nr, limit->statistic == FST_TOTAL))
		nr = 0;
	for (size_t i = 0; !diff->is_bad && i < nr; i++) {
		struct fst_limit limit = diff->limits[i], *total;

		if (limit.names_statistic)
			continue;
		total = fst_array__push(diff->limits, diff->nr_limits);
		if (total)
			*total = (struct fst_limit){ .statistic = FST_TOTAL, .pct = limit.pct };
		diff->is_bad =
			!total || (limit.event && fst_text__set(&total->event, "%s", limit.event));
	}
	return diff->is_bad ? fst_error(-ENOMEM, "out of memory") : 0;
}

static int open_outputs(struct contest *contest)
{
	const struct fst_perf_stat *perf = contest->stat->perf;
	const char *html = contest->stat->request->html;
	const char *paths[] = { perf->output_name, html, request->save[FST_OLD],
				request->save[FST_NEW] };
	int err = 0;

	contest->output.file = stdout;
	if (perf->output_name || perf->log_fd)
		err = fst_output__open(&contest->output, perf->output_name, perf->log_fd,
				       perf->append);
	if (!err && html)
		err = fst_page__open(&contest->page, html);
	for (size_t i = 0; !err && i < FST_NR_SIDES; i++) {
		if (request->save[i])
			err = fst_output__open(&contest->files[i], request->save[i], 0, false);
	}
	for (size_t i = 0; !err && i < FST_ARRAY_SIZE(paths); i++) {
		if (paths[i] && fst_array__find(other, paths, i,
						*other && fst_path__is_same_file(*other, paths[i])))
			err = fst_error(
				-EINVAL,
				"two outputs go to the file %s; give each a file of its own",
				paths[i]);
	}
	return err;
}

static int start(struct contest *contest, const char **commands)
{
	int err = 0;

	contest->began_at = fst_clock__now();
	snprintf(contest->pairing, sizeof(contest->pairing), "%d-%" PRIu64, getpid(),
		 contest->began_at);
	for (enum fst_side side = 0; !err && side < FST_NR_SIDES; side++) {
		struct fst_worker *worker = &contest->workers[side];

		*worker = (struct fst_worker){ .side = side,
					       .text = commands[side],
					       .pairing = contest->pairing };
		err = fst_worker__start(worker, contest->stat, side ? contest->workers : NULL);
	}
	return err					      ?:
		       fst_launcher__init(&contest->launcher) ?:
		       fst_launcher__catch_signals(&contest->launcher);
}

static void forget_look(struct contest *contest)
{
	fst_comparison__delete(contest->comparison);
	contest->comparison = NULL;
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		fst_saved__delete(contest->saved[i]);
		contest->saved[i] = NULL;
	}
}

/* Compares the runs so far. */
static int look(struct contest *contest)
{
	int err = 0;

	forget_look(contest);
	for (size_t i = 0; !err && i < FST_NR_SIDES; i++) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/self/fd/%d", contest->workers[i].reports);
		err = fst_saved__read_as(path, request->save[i] ?: "", &contest->saved[i]);
	}
	return err   ?:
		       fst_comparison__new(contest->saved[FST_OLD], contest->saved[FST_NEW],
					   request->diff.limits, request->diff.nr_limits,
					   &contest->comparison);
}

static int cut_reports(struct contest *contest, const off_t *sizes)
{
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		if (ftruncate(contest->workers[i].reports, sizes[i]))
			return fst_error(-EIO, "cannot drop a run: %m");
	}
	return 0;
}

/*
 * The order is that of the Thue-Morse sequence: each side is first as often, a steady drift cancels,
 * and there is no period for a neighbour to fall in with. Half a pair is dropped.
 */
static int run_pair(struct contest *contest)
{
	struct fst_worker *workers = contest->workers;
	int first = __builtin_parityl(contest->nr_pairs), err;
	off_t sizes[FST_NR_SIDES];

	for (size_t i = 0; i < FST_NR_SIDES; i++)
		sizes[i] = lseek(workers[i].reports, 0, SEEK_END);
	err = fst_worker__take_turn(&workers[first], &contest->launcher) ?:
		      fst_worker__take_turn(&workers[!first], &contest->launcher);
	return err ? cut_reports(contest, sizes) ?: err : 0;
}

/* Commands that need only one CPU get the same one. Others keep all that perf may use. */
static void share_a_cpu(struct contest *contest)
{
	const struct fst_worker *workers = contest->workers;
	int cpu = sched_getcpu();
	cpu_set_t *set;
	size_t size;

	if (cpu < 0 || workers[FST_OLD].is_parallel || workers[FST_NEW].is_parallel ||
	    contest->stat->request->simulate)
		return;
	set = CPU_ALLOC(cpu + 1);
	if (!set)
		return;
	size = CPU_ALLOC_SIZE(cpu + 1);
	CPU_ZERO_S(size, set);
	CPU_SET_S(cpu, size, set);
	/* A command has the affinity of the thread that forks it. */
	if (!sched_setaffinity(workers[FST_OLD].pid, size, set) &&
	    !sched_setaffinity(workers[FST_NEW].pid, size, set))
		fst_verbose("Both commands run on CPU %d.", cpu);
	CPU_FREE(set);
}

/* The first pair only shows whether there will be anything to judge. */
static int warm_up(struct contest *contest)
{
	int err;

	fst_progress__show("Warming up");
	err = run_pair(contest) ?: look(contest) ?: cut_reports(contest, (off_t[FST_NR_SIDES]){});
	forget_look(contest);
	if (!err)
		share_a_cpu(contest);
	return err;
}

static void show_progress(const struct contest *contest, uint64_t limit_ns)
{
	char line[128];

	if (contest->stat->config->run_count > 1)
		snprintf(line, sizeof(line), "Pair %zu of %d", contest->nr_pairs + 1,
			 contest->stat->config->run_count);
	else
		snprintf(line, sizeof(line),
			 "Pair %zu, after %" PRIu64 " s of at most %" PRIu64 "%s",
			 contest->nr_pairs + 1,
			 (fst_clock__now() - contest->began_at) / FST_NS_PER_S,
			 limit_ns / FST_NS_PER_S,
			 !contest->comparison		  ? "" :
			 contest->comparison->nr_failures ? "; a regression is likely" :
							    "; not sure yet");
	fst_progress__show(line);
}

/* Each look is a chance to be misled by noise, so they come further and further apart. */
static int run_pairs(struct contest *contest)
{
	size_t nr_asked = contest->stat->config->run_count;
	size_t fewest = contest->stat->request->simulate ? FEWEST_SIMULATED_PAIRS : FEWEST_PAIRS;
	size_t next_look = nr_asked > 1 ? nr_asked : fewest;
	uint64_t limit_ns = request->max_time_ns ?: DEFAULT_TIME_NS, first_at = fst_clock__now();

	for (;;) {
		uint64_t now;
		bool is_last;
		int err;

		show_progress(contest, limit_ns);
		err = run_pair(contest);
		if (err)
			return err == -EINTR && contest->nr_pairs > 1 ? look(contest) : err;
		contest->nr_pairs++;
		now = fst_clock__now();
		if (nr_asked > 1)
			is_last = contest->nr_pairs == nr_asked;
		else
			is_last = contest->nr_pairs == MOST_PAIRS ||
				  (contest->nr_pairs >= fewest &&
				   now - contest->began_at + (now - first_at) / contest->nr_pairs >
					   limit_ns);
		if (!is_last && contest->nr_pairs < next_look)
			continue;
		err = look(contest);
		if (err || is_last || contest->comparison->is_sure)
			return err;
		next_look += 2 + next_look / 8 * 2;
	}
}

static int save_reports(struct contest *contest)
{
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		struct fst_output *file = &contest->files[i];
		int err = fst_output__begin(file, false);

		if (err)
			return err;
		if (file->file && fst_worker__copy(contest->workers[i].reports, file->file))
			return fst_error(-EIO, "cannot write to %s: %m", request->save[i]);
	}
	return 0;
}

static int conclude(struct contest *contest)
{
	/* A file that cannot be written does not cost the user the verdict. */
	int status, err = save_reports(contest);

	request->diff.strict = true;
	if (!quiet && fst_output__begin(&contest->output, false))
		return FST_GATE_BAD_INPUT;
	status = fst_diff_request__conclude(&request->diff, contest->comparison,
					    quiet ? NULL : contest->output.file, &contest->page);
	return err ? FST_GATE_BAD_INPUT : status;
}

static int finish(struct contest *contest)
{
	int err = fst_output__close(&contest->output);

	fst_output__close(&contest->page);
	forget_look(contest);
	for (size_t i = 0; i < FST_NR_SIDES; i++) {
		err = fst_output__close(&contest->files[i]) ?: err;
		fst_worker__dismiss(&contest->workers[i]);
	}
	for (size_t i = 0; i < FST_NR_SIDES; i++)
		fst_worker__exit(&contest->workers[i]);
	fst_launcher__exit(&contest->launcher);
	return err;
}

static int compare(struct fst_stat *stat, int argc, const char **argv)
{
	struct contest contest = { .stat = stat, .launcher.signal_fd = -1 };
	int status = FST_GATE_BAD_INPUT;
	int err = check_request(stat, argc) ?: complete_limits(stat, &request->diff);

	err = err ?: open_outputs(&contest) ?: start(&contest, argv);
	err = err ?: warm_up(&contest) ?: run_pairs(&contest);
	fst_progress__clear();
	if (!err)
		status = conclude(&contest);
	was_signalled = contest.launcher.stop_signal;
	if (was_signalled)
		status = 128 + contest.launcher.stop_signal;
	return finish(&contest) ? FST_GATE_BAD_INPUT : status;
}

int fst_compare__main(int argc, const char **argv, const struct fst_options *options,
		      struct fst_compare_request *compare_request)
{
	const struct fst_stat_client client = {
		.options = options,
		.run = compare,
	};
	int status;

	request = compare_request;
	status = fst_stat__main(argc, argv, &client);
	fst_diff_request__exit(&request->diff);
	/* It is also the status of SIGHUP, which compare() has then seen. */
	return status == FST_EXIT_USAGE && !was_signalled ? FST_GATE_BAD_INPUT : status;
}
