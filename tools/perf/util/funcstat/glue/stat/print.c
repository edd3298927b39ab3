// SPDX-License-Identifier: GPL-2.0
/* Opens the files that perf stat -f writes, and prints results to them. */
#include <sys/stat.h>
#include <unistd.h>

#include "util/debug.h"
#include "util/stat.h"

#include "funcstat/base/array.h"
#include "funcstat/base/log.h"
#include "funcstat/glue/compat.h"
#include "funcstat/glue/events/events.h"
#include "funcstat/glue/stat/state.h"

static int open_report(struct fst_stat *stat)
{
	const struct perf_stat_config *config = stat->config;
	const struct fst_perf_stat *perf = stat->perf;
	const char *separator = config->csv_sep;
	int err = fst_output__open(&stat->output, quiet ? NULL : perf->output_name, perf->log_fd,
				   perf->append);

	if (err)
		return err;
	stat->report = (struct fst_report){
		.out = stat->output.file,
		.format = config->json_output ? FST_FORMAT_JSON :
			  separator	      ? FST_FORMAT_CSV :
						FST_FORMAT_TEXT,
		.separator = separator && !strcmp(separator, "\\t") ? "\t" : separator,
		.big_num = config->big_num && !separator,
		.metric_only = config->metric_only,
		.run_table = config->walltime_run_table,
		.interval_clear = config->interval_clear,
		.no_csv_summary = config->no_csv_summary,
		.shows_all = verbose > 0,
		.syscall_name = fst_compat__syscall_name,
		.self = stat->request->self,
		.options = stat->recorded,
		.hist = stat->request->hist,
		.hist_event = stat->request->hist_event,
	};
	if (config->interval_clear && !isatty(fileno(stat->output.file)))
		return fst_error(-EINVAL, "--interval-clear needs the report to go to a terminal");
	if (stat->request->html)
		err = fst_page__open(&stat->page, stat->request->html);
	return err ?: fst_report__check(&stat->report, stat->events.items, stat->events.nr);
}

static const char *report_option(const struct fst_output *output)
{
	if (output->path)
		return "-o";
	return output->file == stderr ? "standard error" : "--log-fd";
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Writers of one regular file would overwrite each other; a terminal, pipe or device can be shared.
 * All outputs exist by now, so inodes can be compared, whatever the spelling or link.
 */
static int refuse_shared_file(const struct fst_stat *state)
{
	struct {
		const char *option;
		const char *path;
		struct stat status;
	} files[] = {
		{ .option = report_option(&state->output) },
		{ .option = "--html", .path = state->request->html },
		{ .option = "--per-call", .path = state->per_call_output.path },
		{ .option = "--trace-json", .path = state->trace_output.path },
	};
	struct stat input = {};

	if (state->input && stat(state->input, &input))
		input = (struct stat){};
	for (size_t i = 0; i < FST_ARRAY_SIZE(files); i++) {
		struct stat *status = &files[i].status;

		if (i ? !files[i].path || stat(files[i].path, status) :
			fstat(fileno(state->output.file), status))
			continue;
		if (is_same_file(status, &input))
			return fst_error(
				-EINVAL,
				"%s would overwrite %s, the recording of --input; give it a file of its own",
				files[i].option, state->input);
		for (size_t j = 0; j < i; j++) {
			if (is_same_file(status, &files[j].status))
				return fst_error(
					-EINVAL,
					"two outputs, %s and %s, go to the file %s; give each a file of its own",
					files[j].option, files[i].option, files[i].path);
		}
	}
	return 0;
}

int fst_stat__open_outputs(struct fst_stat *stat)
{
	const struct fst_stat_request *request = stat->request;
	int err;

	if (stat->output.file)
		return 0;
	/* From here on there are files and probes to clean up. */
	err = fst_launcher__catch_signals(&stat->launcher) ?: open_report(stat);
	if (!err && request->per_call_file)
		err = fst_output__open(&stat->per_call_output, request->per_call_file, 0, false);
	if (!err && request->trace_json)
		err = fst_output__open(&stat->trace_output, request->trace_json, 0, false);
	return err ?: refuse_shared_file(stat);
}

int fst_stat__close_outputs(struct fst_stat *stat)
{
	int err = fst_output__close(&stat->per_call_output);

	err = fst_output__close(&stat->trace_output) ?: err;
	fst_output__close(&stat->page);
	return fst_output__close(&stat->output) ?: err;
}

int fst_stat__write_page(struct fst_stat *stat, const struct fst_results *results)
{
	const struct fst_slowest_calls *slowest;

	return fst_single_calls__slowest(stat->single_calls, &slowest) ?:
		       fst_page__write_results(&stat->page, &stat->report, results, slowest);
}

void fst_stat__note_status(struct fst_stat *stat)
{
	struct fst_report *report = &stat->report;

	if (!stat->command.ended || (report->has_status && report->status))
		return;
	report->status = fst_workload__exit_status(&stat->command);
	report->has_status = true;
}

int fst_stat__print(struct fst_stat *stat, struct fst_results *results)
{
	int err = quiet ? 0 : fst_report__print(&stat->report, results);

	if (stat->page.file && !results->is_interval)
		err = fst_stat__write_page(stat, results) ?: err;
	return err;
}

int fst_stat__deliver(struct fst_stat *stat, struct fst_results *results)
{
	int err = fst_metrics__add(&stat->events, results);

	if (results->is_interval)
		fst_stat__note_status(stat);
	err = err ?: (stat->client->print ?: fst_stat__print)(stat, results);
	fst_results__delete(results);
	return err;
}
